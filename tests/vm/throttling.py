"""
No command freezes a thread of a throttled cgroup on a kernel with the delayed dequeue bug; see
doc/kernels.md. A frozen thread survives SIGKILL, so this runs only in the virtual machine.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from harness import SLOWNESS, build, dwell, thread_ids

assert os.path.ismount("/job"), "this is for `make test-vm` only"

CGROUP_ROOT = Path("/sys/fs/cgroup")
WORKER_COUNT = 8
# A healthy worker runs at least every few periods of 100 ms.
PROGRESS_TIMEOUT_S = 5 * SLOWNESS
COMMAND_TIMEOUT_S = 60 * SLOWNESS

COMMANDS = {
    # Under emulation one pause can exceed the budget, and suspend stops. A fixed rate has none.
    "summary": ("summary", "-d", 5, "-r", 20),
    "where": ("-c", "attach {pid}" + "; where; wait 0.03" * 50),
    "pmp": ("pmp", "-i", 50, "-s", 0.03),
    **{
        f"record-{engine}": ("record", "-d", 5, "-r", 100, "--engine", engine)
        for engine in ("auto", "ptrace", "perf")
    },
}

READ_SYSCALL_FILES = """
import os, sys, time
fds = [os.open(f"/proc/{tid}/syscall", os.O_RDONLY) for tid in sys.argv[1:]]
while True:
    for fd in fds:
        os.pread(fd, 256, 0)
    time.sleep(0.005)
"""


class ThrottledPool:
    """The process of throttled_pool.c, limited to 30% of a CPU by a cgroup of its own."""

    def __init__(self, pid):
        self.pid = pid
        self.worker_tids = [tid for tid in thread_ids(pid) if tid != pid]
        assert len(self.worker_tids) == WORKER_COUNT
        (CGROUP_ROOT / "cgroup.subtree_control").write_text("+cpu")
        self.cgroup = Path(tempfile.mkdtemp(dir=CGROUP_ROOT))
        self.cgroup.chmod(0o755)
        (self.cgroup / "cpu.max").write_text("30000 100000")
        (self.cgroup / "cgroup.procs").write_text(str(pid))

    def count_throttled_periods(self):
        lines = (self.cgroup / "cpu.stat").read_text().splitlines()
        return int(dict(line.split() for line in lines)["nr_throttled"])

    def read_run_time_ns(self, tid):
        return int(Path(f"/proc/{self.pid}/task/{tid}/schedstat").read_text().split()[0])

    def find_frozen_workers(self):
        """Returns the tids that get no CPU time in the next PROGRESS_TIMEOUT_S."""
        pending = {tid: self.read_run_time_ns(tid) for tid in self.worker_tids}
        deadline = time.monotonic() + PROGRESS_TIMEOUT_S
        while pending and time.monotonic() < deadline:
            time.sleep(0.1)
            pending = {tid: ns for tid, ns in pending.items() if self.read_run_time_ns(tid) == ns}
        return list(pending)


@contextmanager
def start_pool(program, **options):
    """Unlike harness.Target, it does not wait for the exit, which a frozen worker prevents."""
    process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
    try:
        assert process.stdout.readline() == b"ready\n"
        yield ThrottledPool(process.pid)
    finally:
        process.kill()


def run_watching_pool(pool, command, **options):
    """
    Runs `command` until it exits, a worker freezes or COMMAND_TIMEOUT_S passes. Returns the frozen
    tids, the exit status (None if it was killed) and the output.
    """
    deadline = time.monotonic() + COMMAND_TIMEOUT_S
    with tempfile.TemporaryFile("w+") as output:
        streams = dict(stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        process = subprocess.Popen(command, process_group=0, **streams, **options)
        while True:
            exit_status = process.poll()
            frozen_tids = pool.find_frozen_workers()
            if frozen_tids or exit_status is not None or time.monotonic() > deadline:
                break
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        output.seek(0)
        return frozen_tids, exit_status, output.read()


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize("user", ["root", "nobody"])
def test_no_worker_freezes(nobody, user, name):
    Path("/proc/sys/kernel/yama/ptrace_scope").write_text("0")
    Path("/proc/sys/kernel/perf_event_paranoid").write_text("2")
    options = nobody.options if user == "nobody" else {"cwd": nobody.folder}
    with start_pool(nobody.take(build("throttled_pool.c")), **options) as pool:
        arguments = [str(word).format(pid=pool.pid) for word in COMMANDS[name]]
        if "-c" not in arguments:
            arguments += ["-p", str(pool.pid)]
        frozen_tids, exit_status, output = run_watching_pool(
            pool, [nobody.program, *arguments], **options
        )
        assert not frozen_tids
        assert exit_status == 0, output
        assert pool.count_throttled_periods() >= 10
    if name.startswith("record"):
        output = dwell("export", "folded", "-e", nobody.folder / "test.1.dwell").stdout
    assert "run_worker" in output


def test_reading_the_syscall_file_freezes_a_worker():
    """The control: the kernel has the bug. It is last, since it damages the scheduler's state."""
    with start_pool(build("throttled_pool.c")) as pool:
        assert not pool.find_frozen_workers()
        reader = [sys.executable, "-c", READ_SYSCALL_FILES, *map(str, pool.worker_tids)]
        frozen_tids, _, output = run_watching_pool(pool, reader)
        assert frozen_tids, output
