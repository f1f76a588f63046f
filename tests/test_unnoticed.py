"""The target cannot tell that it is being watched."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
import torture
from harness import (
    DWELL,
    IS_ARM,
    SLOWNESS,
    Target,
    build,
    children_of,
    dwell,
    folded,
    is_running,
    proc_status,
    rows,
    share,
    start_dwell,
    wait_until,
)


def sampling(target, *options):
    """Returns once dwell is sampling at 1,000 Hz. It ends when it is sent the end of its input."""
    front = start_dwell(target.pid, *options, stdin=subprocess.PIPE)
    print("collect rate 1000; collect on; echo on", file=front.stdin, flush=True)
    assert front.stdout.readline() == "on\n"
    return front


def anomalies_in(counts):
    assert all(calls > 0 for calls, _ in counts.values()), counts
    return {name: anomalies for name, (_, anomalies) in counts.items() if anomalies}


@pytest.mark.parametrize("program", torture.PROGRAMS)
def test_torture_one_at_a_time(program):
    for scenario in torture.scenarios_of(program):
        assert not anomalies_in(torture.sample(torture.build_program(program), [scenario], 0.25))


@pytest.mark.parametrize("program", torture.PROGRAMS)
def test_torture_all_at_once_on_an_oversubscribed_machine(program):
    with torture.oversubscribed():
        assert not anomalies_in(torture.sample(torture.build_program(program), [], 1.5))


@pytest.mark.parametrize(
    "repair, program, scenario",
    [
        ("eintr", "torture_waits.c", "epoll-timeout"),
        ("eintr", "torture_waits.c", "socket-timeout"),
        ("transfer", "torture_transfers.c", "devices"),
    ],
)
def test_torture_fails_without_each_repair(repair, program, scenario):
    crippled = DWELL.parent / f"dwell-without-{repair}"
    wait_until(
        lambda: torture.sample(build(program), [scenario], 0.5, crippled)[scenario][1],
        "it is noticed",
    )


def test_random_kills_of_dwell(tmp_path):
    torture.kill_at_random(max(40 // SLOWNESS, 10), tmp_path)


def test_a_timeout_keeps_its_length():
    with Target(build("lifecycle.c"), "epoll") as target:
        front = sampling(target)
        result, elapsed_ms = map(int, target.ask().split())
        front.communicate()
    assert result == 0 and 500 <= elapsed_ms < 700


@pytest.mark.parametrize("call", ["run", "load", "allocate"])
def test_a_call_that_starts_afresh_at_each_stop_gets_to_its_end(as_root, call):
    with Target(build("abandoned.c")) as target:
        front = sampling(target)
        assert target.ask(call) == "0"
        front.communicate()
    assert share(folded("-e", "test.1.dwell"), "compute") > 0, "it was never stopped again"


def submit_under_dwell(interface, path):
    with Target(build("submitter.c")) as target:
        front = sampling(target)
        reads, short_reads = map(int, target.ask(f"{interface} {path}").split())
        front.communicate()
    assert reads > 10
    return short_reads, folded("-e", "test.1.dwell", "--state", "running")


@pytest.mark.parametrize("interface", ["ring", "list"])
def test_a_thread_that_submits_long_reads_of_a_device_is_stopped_only_once(interface):
    short_reads, _ = submit_under_dwell(interface, "/dev/urandom")
    assert short_reads <= 1


@pytest.mark.parametrize("interface", ["ring", "list"])
def test_a_thread_that_submits_reads_of_a_file_is_still_stopped(interface):
    Path("data").write_bytes(bytes(1 << 18))
    short_reads, stacks = submit_under_dwell(interface, "data")
    assert short_reads == 0 and share(stacks, f"read_by_{interface}") > 0.5


@pytest.mark.parametrize("engine", ["auto", "ptrace", "perf"])
def test_the_kernels_workers_are_counted_but_never_stopped(as_root, engine):
    with Target(build("workers.c")) as target:
        wait_until(lambda: len(target.statuses()) >= 5, "the workers have started")
        target.wait_until_blocked(running=1)
        dwell("record", "-p", target.pid, "-d", 1, "-o", "all.dwell", "--engine", engine)
    workers = ["-e", "all.dwell", "--thread", "iou-*"]
    assert share(folded(*workers, "--state", "running"), "[kernel worker]") > 0.5
    assert set(folded(*workers, "--state", "syscall")) == {("[kernel worker]",)}
    assert not rows("syscalls", *workers)
    idle = next(
        line for line in dwell("summary", *workers).stdout.split("\n") if "idle thr" in line
    )
    assert "in io_sq_thread" in idle and "_worker" in idle


def test_the_targets_exit_status_reaches_its_parent():
    chance = random.Random(1)
    for number in range(10):
        with Target(build("lifecycle.c"), "exit") as target:
            front = sampling(target)
            print("wait 0.05; mark sampled; echo", file=front.stdin, flush=True)
            front.stdout.readline()
            time.sleep(chance.uniform(0, 0.05))
            target.ask()
            assert target.process.wait(timeout=5) == 7
            front.communicate("wait\n")
        assert share(folded("-e", f"test.{number + 1}.dwell"), "spinner") > 0.5


def test_stop_and_cont_from_outside():
    with Target(build("lifecycle.c"), "exit") as target:

        def all_stopped():
            return all(status["State"][0] == "T" for status in target.statuses())

        front = sampling(target)
        for _ in range(20):
            os.kill(target.pid, signal.SIGSTOP)
            wait_until(all_stopped, "all threads have stopped")
            time.sleep(0.01)
            assert all(status["State"][0] in "Tt" for status in target.statuses())
            os.kill(target.pid, signal.SIGCONT)
            wait_until(
                lambda: not any(s["State"][0] == "T" for s in target.statuses()), "all go on"
            )
        front.communicate()
        os.kill(target.pid, signal.SIGSTOP)
        wait_until(all_stopped, "all threads have stopped")
        stacks = folded("-p", target.pid, "-d", 0.1, "--states")
        assert all_stopped()
    assert share(stacks, "[stopped]") == 1 and share(stacks, "spinner") == pytest.approx(0.75)


@pytest.mark.parametrize("turns, work_us", [(8, 100000), (150, 300)])
def test_programs_that_exec_each_other(turns, work_us):
    first, second = (build("lifecycle.c", f"-O2 -g -DWORK={name}") for name in ("ping", "pong"))
    dwell("record", "-r", 2000, "--", first, "exec", second, turns, work_us, status=7, timeout=120)
    stacks = folded("-e", "test.1.dwell")
    assert share(stacks, "ping", "pong") == 0
    if turns < 10:
        # Of each other, since on a slow machine much of the time goes into the execs.
        ping, pong = share(stacks, "ping"), share(stacks, "pong")
        assert ping + pong > 0.3 and ping / (ping + pong) == pytest.approx(0.5, abs=0.2)


def test_a_vfork_parent_waits_on_disk_and_ctrl_c_ends_dwell_at_once():
    with Target(build("lifecycle.c"), "vfork") as target:
        wait_until(lambda: any(s["State"][0] == "D" for s in target.statuses()), "it has vforked")
        front = start_dwell("record", "-p", target.pid, "-r", 1000)
        wait_until(
            lambda: "parent" in dwell("threads", "-e", "test.1.dwell", status=None).stdout,
            "it records",
        )
        front.send_signal(signal.SIGINT)
        front.communicate(timeout=5)
    stacks = folded("-e", "test.1.dwell", "--thread", "parent", "--states")
    # On Arm, that function's return address is in a register, and it was called through a pointer.
    assert share(stacks, "vfork" if IS_ARM else "vfork_slowly", "[disk-wait]") == 1


def test_forks_of_a_large_process_finish():
    with Target(build("lifecycle.c"), "fork") as target:
        front = sampling(target)
        assert target.ask() == "10"
        front.communicate()


def test_a_process_whose_first_thread_has_exited():
    with Target(build("lifecycle.c"), "leaderless") as target:
        wait_until(
            lambda: proc_status(target.pid)["State"][0] == "Z", "the first thread has exited"
        )
        stacks = folded("-p", target.pid, "-d", 0.2, "--threads")
    assert {stack[0] for stack in stacks} == {"heir", "spinner"}
    assert share(stacks, "[incomplete]") == 0


def test_two_dwells_get_along():
    with Target(build("torture_transfers.c"), "write-pipe", "devices") as target:
        fronts = [sampling(target) for _ in range(2)]
        for front in fronts:
            print("wait 1", file=front.stdin, flush=True)
        for front in fronts:
            front.communicate()
            assert front.returncode == 0
        assert not anomalies_in(torture.counts_of(target))
    for path in "test.1.dwell", "test.2.dwell":
        assert share(folded("-e", path), "repeat") > 0.3


def test_gdb_can_come_and_go(spinner):
    front = sampling(spinner)

    def gdb_has_visited():
        command = ["gdb", "-nx", "-batch", "-ex", "thread apply all bt", "-p", str(spinner.pid)]
        return "descend" in subprocess.run(command, capture_output=True, text=True).stdout

    wait_until(gdb_has_visited, "gdb has attached")
    front.communicate("mark after; wait 0.2\n")
    assert spinner.is_free()
    assert share(folded("-e", "test.1.dwell", "--states"), "[stopped]") > 0
    after = folded("-e", "test.1.dwell", "--phase", "after", "--thread", "busy")
    # On Arm, a thread that is read through /proc in a leaf may have no callers.
    assert share({s: us for s, us in after.items() if not IS_ARM or len(s) > 2}, "descend") == 1


def test_a_long_write_holds_neither_dwell_nor_its_collector():
    """The rest of the write waits for a reader that comes only after dwell has left."""
    size = 1 << 28
    program = f"import os; print('ready', flush=True); input(); os._exit(os.write(1, bytes({size})) != {size})"
    with Target("/usr/bin/python3", "-c", program) as target:
        print(file=target.process.stdin, flush=True)
        pipe, received = target.process.stdout.fileno(), 0
        wait_until(lambda: "pipe_write" in Path(f"/proc/{target.pid}/wchan").read_text(), "full")
        front = sampling(target)
        collector = children_of(front.pid)[0]
        while received < size // 2:
            received += len(os.read(pipe, 1 << 16))
        front.communicate(timeout=10)
        wait_until(lambda: not is_running(collector), "the collector has left")
        while chunk := os.read(pipe, 1 << 16):
            received += len(chunk)
        assert received == size and target.process.wait() == 0


def test_a_closed_or_full_output_holds_no_thread(spinner):
    front = start_dwell("-c", "collect rate 1000; collect on" + "; where" * 2000, spinner.pid)
    wait_until(lambda: "pipe" in Path(f"/proc/{front.pid}/wchan").read_text(), "its output is full")
    spinner.ask()
    wait_until(lambda: len(spinner.ask().split()) > 0, "the target is still sampled, and runs")
    front.kill()
    front.communicate()


def test_it_all_works_unprivileged(nobody):
    with nobody.target(
        build("torture_transfers.c"), "write-pipe", "read-vmin", "sendfile"
    ) as target:
        options = ["-p", target.pid, "-d", 1, "-r", 1000, "--state", "syscall"]
        output = nobody.dwell("functions", *options).stdout
        assert not anomalies_in(torture.counts_of(target))
    # Its waits have whole stacks, though it is never stopped.
    assert "write_all" in output and "[incomplete]" not in output.split("write_all")[0]
    assert (
        "nanosleep"
        in nobody.dwell("functions", "--", "sh", "-c", f"sleep {0.2 * SLOWNESS}; :").stdout
    )


def test_a_setuid_child_keeps_its_privilege(nobody):
    program = nobody.take("/usr/bin/id")
    program.chmod(0o4755)
    script = f"for i in $(seq 200); do {program} -u; done"
    assert nobody.dwell("record", "-r", 5000, "--", "bash", "-c", script).stdout == "0\n" * 200
