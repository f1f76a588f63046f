"""A program that dwell starts is as its user's shell would have started it."""

import os
import resource
import signal
import subprocess

from harness import Target, build, dwell, folded, is_running, rows, share, start_dwell


def test_exit_statuses():
    dwell("record", "--", "true")
    dwell("record", "--", "sh", "-c", "exit 7", status=7)
    dwell("record", "--", "sh", "-c", "kill -TERM $$", status=128 + signal.SIGTERM)
    dwell("record", "-d", 0.05, "--", "sh", "-c", "sleep 0.3; exit 3", status=3)
    assert "No such file" in dwell("record", "-o", "x.dwell", "--", "/no/such", status=1).stderr
    assert not os.path.exists("x.dwell")


def test_it_keeps_its_input_and_output():
    assert dwell("record", "--", "cat", input="the same\n").stdout == "the same\n"


def test_it_inherits_what_it_would_have(monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", os.environ["ASAN_OPTIONS"] + ":disable_coredump=0")

    def set_up():
        signal.signal(signal.SIGPIPE, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        resource.setrlimit(resource.RLIMIT_NOFILE, (300, 600))

    for probe in (
        ["grep", "-E", "^(Sig[BI]|Umask|NSsid|NSpgid|Cpus_a)", "/proc/self/status"],
        ["env"],
        ["cat", "/proc/self/limits", "/proc/self/timerslack_ns"],
        ["ls", "/proc/self/fd"],
        ["grep", "-E", "^(policy|prio)", "/proc/self/sched"],
    ):
        plain = subprocess.check_output(probe, preexec_fn=set_up, text=True)
        assert dwell("record", "--", *probe, preexec_fn=set_up).stdout == plain


def test_it_is_sampled_from_its_first_instructions():
    lingering = ["gdb", "-nx", "-batch", "-ex", "shell sleep 1"]
    stacks = folded(
        "-r", 10000, "-d", 0.5, "--follow", "off", "--ignore", "wait4", "--", *lingering
    )
    assert any("ld-linux" in frame or "_dl_" in frame for stack in stacks for frame in stack)
    assert share(stacks, "[incomplete]") < 0.05


def test_children_and_orphans_are_followed():
    script = "(sleep 0.4 &); tail -f /dev/null & sleep 0.5; kill $!"
    names = [row["name"] for row in rows("threads", "--", "sh", "-c", script) if row["wall"] > 0.2]
    assert sorted(names) == ["sh", "sleep", "sleep", "tail"]
    assert len(rows("threads", "--follow", "off", "--", "sh", "-c", script)) == 1


def test_follow_takes_in_existing_and_future_descendants():
    with Target(build("lifecycle.c"), "workers") as target:
        existing = int(target.ask())
        assert len(rows("threads", "-p", target.pid)) == 1
        front = start_dwell(target.pid, stdin=subprocess.PIPE)
        print("collect follow on; collect on; wait 0.1; echo on", file=front.stdin, flush=True)
        front.stdout.readline()
        future = int(target.ask())
        front.communicate("wait 0.1\n")
    assert {row["pid"] for row in rows("threads", "-e", "test.1.dwell")} == {
        target.pid,
        existing,
        future,
    }


def test_it_runs_on_when_dwell_is_ended():
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGKILL:
        front = start_dwell(
            "record", "--", "sh", "-c", "echo $$; read x; echo alive", stdin=subprocess.PIPE
        )
        pid = int(front.stdout.readline())
        front.send_signal(number)
        front.wait()
        assert is_running(pid)
        assert front.communicate("\n")[0] == "alive\n"
