"""Where a stop could harm the target, dwell does without it, and says so."""

import ctypes
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
import torture
from harness import (
    DWELL,
    SLOWNESS,
    Target,
    build,
    dwell,
    folded,
    rows,
    share,
    start_dwell,
    thread_ids,
    wait_until,
)

pytestmark = pytest.mark.plain_only
PTRACE = ctypes.CDLL(None).ptrace
PTRACE_SEIZE, PTRACE_INTERRUPT, PTRACE_DETACH, WAIT_ALL = 0x4206, 0x4207, 17, 0x40000000
RUNNABLE = ["--state", "running,cpu-wait"]
WRITER = """
    #include <stdio.h>
    #include <unistd.h>
    static char block[1 << 18];
    __attribute__((noinline)) void compute(void) { for (volatile int i = 0; i < 300000; i++); }
    int main(int argc, char **argv)
    {
        FILE *reader = popen("cat >/dev/null", "w");
        puts("ready");
        fflush(stdout);
        for (;; compute())
            if (argc > 1 ? !fwrite(block, sizeof block, 1, reader)
                         : write(fileno(reader), block, sizeof block) != sizeof block)
                return 1;
    }"""


@pytest.fixture
def account(as_root):
    with torture.open_account(is_unprivileged=True) as account:
        yield account


def build_source(name, text, *flags):
    Path(name).write_text(text)
    return build(str(Path(name).resolve()), *flags)


def record(target, *options):
    dwell("record", "-p", target.pid, "-d", 0.7, "-r", 300, "-o", "e.dwell", "--force", *options)
    return folded("-e", "e.dwell", *RUNNABLE)


@pytest.mark.parametrize("program", torture.PROGRAMS)
def test_torture_as_an_ordinary_user(account, program):
    path = account.install(torture.build_program(program))
    counts = torture.sample(path, [], 1, account.profiler, **account.options)
    assert all(calls > 0 and anomalies == 0 for calls, anomalies in counts.values()), counts


@pytest.mark.serial
def test_a_setuid_program_keeps_its_privilege_only_by_a_repair(account):
    program = account.install(build("torture_setuid.c"))
    without_repair = account.install(DWELL.parent / "dwell-without-eintr")

    def count_anomalies(profiler):
        counts = torture.sample(program, [], 1, profiler, rate_hz=10000, **account.options)
        return counts["setuid-exec"][1]

    wait_until(lambda: count_anomalies(without_repair), "a stop has fallen into an exec")
    assert count_anomalies(account.profiler) + count_anomalies(account.profiler) == 0


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["kill", "stop"])
def test_a_signal_to_dwell_and_its_collector(account, number):
    torture.signal_both_at_random(max(12 // SLOWNESS, 4), number, account)


def freeze_tracer_in_a_hold(target):
    """Returns the id of the thread that traces `target`, which is left in a ptrace stop."""
    frozen_tids = []

    def find_tracer():
        return max(int(status["TracerPid"]) for status in target.statuses())

    def try_freezing():
        if tracer := find_tracer():
            assert PTRACE(PTRACE_SEIZE, tracer, None, None) == 0
            assert PTRACE(PTRACE_INTERRUPT, tracer, None, None) == 0
            os.waitpid(tracer, WAIT_ALL)
            if find_tracer():
                frozen_tids.append(tracer)
            else:
                PTRACE(PTRACE_DETACH, tracer, None, None)
        return frozen_tids

    wait_until(try_freezing, "the collector was frozen while it held a thread")
    return frozen_tids[0]


def test_a_stop_that_discards_the_watchdogs_first_signal(spinner):
    """The tracer is held until a SIGCONT is pending, as if it were starved."""
    front = start_dwell("record", "-p", spinner.pid, "-r", 10000, "--engine", "ptrace")
    tracer = freeze_tracer_in_a_hold(spinner)
    time.sleep(0.1)
    os.kill(tracer, signal.SIGSTOP)
    PTRACE(PTRACE_DETACH, tracer, None, None)
    time.sleep(0.05)
    wait_until(lambda: torture.is_released(spinner.pid), "the thread is released", 4)
    front.send_signal(signal.SIGINT)
    assert "has died" not in front.communicate()[1]


def test_a_frozen_collector_is_killed_and_its_tracee_released(spinner):
    front = start_dwell("record", "-p", spinner.pid, "-r", 10000, "--engine", "ptrace")
    _, status = os.waitpid(freeze_tracer_in_a_hold(spinner), WAIT_ALL)
    assert os.WTERMSIG(status) == signal.SIGKILL
    wait_until(spinner.is_free, "the thread is released")
    assert "the collector process has died" in front.communicate()[1]


@pytest.mark.serial
def test_a_starved_dwell_stops_no_thread(account):
    with Target(account.install(build("deep.c")), 1, 0, **account.options) as target:
        command = ["nice", "-n", "19", account.profiler, "functions", "-p", target.pid, "-d", 1]
        with torture.oversubscribed():
            result = subprocess.run(
                [str(word) for word in command], capture_output=True, text=True, **account.options
            )
    assert "[not stopped]" in result.stdout and "descend" not in result.stdout
    assert "give it a higher priority" in result.stderr


@pytest.mark.sanitized
def test_a_thread_in_blocking_writes_is_counted_and_the_report_says_how_to_get_its_stack(as_root):
    with Target(build_source("writer.c", WRITER)) as target:
        assert share(record(target, "--engine", "ptrace"), "[not stopped]") > 0.5
        assert rows("header", "-e", "e.dwell")[0]["stops"] == 0
        notices = dwell("functions", "-e", "e.dwell").stderr
        assert "a stop could truncate; `--engine perf`" in notices
        for engine in "perf", "auto":
            record(target, "--engine", engine)
            assert share(folded("-e", "e.dwell", "--state", "running"), "compute") > 0.2
            assert rows("header", "-e", "e.dwell")[0]["stops"] == 0
        assert target.is_free()


@pytest.mark.sanitized
def test_a_thread_that_writes_through_stdio_is_still_stopped():
    with Target(build_source("writer.c", WRITER), "stdio") as target:
        stacks = record(target, "--engine", "ptrace")
        assert share(stacks, "[not stopped]") < 0.5 and share(stacks, "compute") > 0
        assert rows("header", "-e", "e.dwell")[0]["repairs_impossible"] == 0


def test_the_main_thread_of_node_is_stopped_beside_a_libuv_loop():
    with Target("node", "-e", "console.log('ready'); for (;;);") as target:
        assert share(record(target, "--engine", "ptrace"), "[not stopped]") < 0.5


def test_a_jvm_that_blocks_in_socket_writes_is_still_stopped():
    Path("Sender.java").write_text(
        """
        import java.net.*;
        public class Sender {
            public static void main(String[] args) throws Exception {
                ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                Socket client = new Socket(server.getInetAddress(), server.getLocalPort());
                client.setSendBufferSize(1 << 16);
                new Thread(() -> {
                    try (Socket peer = server.accept()) {
                        for (byte[] bytes = new byte[1 << 15]; ; Thread.sleep(2))
                            peer.getInputStream().read(bytes);
                    } catch (Exception error) {}
                }).start();
                System.out.println("ready");
                for (byte[] bytes = new byte[1 << 18]; ; client.getOutputStream().write(bytes))
                    new java.util.Random().nextBytes(bytes);
            }
        }"""
    )
    with Target("java", "Sender.java") as target:
        wait_until(
            lambda: "Socket$SocketOutputStream.write" in dwell("pmp", "-p", target.pid).stdout,
            "it writes",
        )
        record(target, "--engine", "ptrace")
    assert (
        share(
            folded("-e", "e.dwell", "--state", "syscall"),
            "java.net.Socket$SocketOutputStream.write",
        )
        > 0
    )
    running = folded("-e", "e.dwell", *RUNNABLE, "--thread", "main")
    assert share(running, "[not stopped]") < 0.5


@pytest.mark.parametrize("flags", ["address", "address -static-libasan", "leak -static-liblsan"])
def test_leak_sanitizer_can_attach(flags):
    program = build("torture_leaks.c", f"-O2 -fsanitize={flags}")
    calls, anomalies = torture.sample(program, [], 0.5)["leak-check"]
    assert calls > 0 and anomalies == 0


def run_on_affected_kernel(*words):
    """Runs dwell where the kernel seems to be 6.12.43. Returns the files that it has opened."""
    Path("osrelease").write_text("6.12.43+deb13-amd64\n")
    script = 'mount --bind osrelease /proc/sys/kernel/osrelease && exec "$@"'
    strace = ["strace", "-f", "--seccomp-bpf", "--trace=open,openat,openat2", "-o", "opened"]
    command = ["unshare", "--mount", "sh", "-c", script, "sh", *strace, DWELL, *words]
    environment = {**os.environ, "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":detect_leaks=0"}
    result = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, check=True, env=environment
    )
    return result, Path("opened").read_text()


@pytest.mark.sanitized
@pytest.mark.parametrize("engine", ["auto", "perf"])
def test_the_syscall_file_is_never_read_on_an_affected_kernel(as_root, ledgerd, engine):
    result, opened = run_on_affected_kernel(
        "locks", "-p", ledgerd.pid, "-d", 1.5, "-r", 50, "--engine", engine
    )
    assert "/wchan" in opened
    assert not [tid for tid in thread_ids(ledgerd.pid) if f"/{tid}/syscall" in opened]
    if engine == "perf":
        assert "upgrade to Linux" in result.stderr
    else:
        assert "ledger_lock" in result.stdout and "audit" in result.stdout


@pytest.mark.parametrize("program", ["torture_waits.c", "torture_transfers.c", "torture_sockets.c"])
def test_torture_on_an_affected_kernel(as_root, program):
    with Target(build(program)) as target:
        run_on_affected_kernel(
            "header", "-p", target.pid, "-d", 1, "-r", 1000, "--engine", "ptrace"
        )
        counts = torture.counts_of(target)
    assert all(calls > 0 and anomalies == 0 for calls, anomalies in counts.values()), counts
