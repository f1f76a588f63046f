"""The first screen says why it is slow or stuck, and does not cry wolf."""

import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from harness import (
    DWELL,
    PATIENCE_S,
    ROOT,
    Target,
    build,
    children_of,
    dwell,
    folded,
    proc_status,
    rows,
    share,
    thread_ids,
    wait_until,
)

IN_NAMESPACE = ["unshare", "--map-root-user", "--pid", "--fork"]


def example(name):
    return Target(build(str(ROOT / "doc" / "examples" / name)), 600)


def stuck(mode, *prefix):
    return Target(*prefix, build("stuck.c"), mode)


def summary(target, *options, seconds=0.5):
    return dwell("summary", "-p", target.pid, "-d", seconds, *options).stdout


def verdict(*source):
    return rows("summary", *source)[0]["verdict"]


def tid_of(target, name):
    return next(
        tid for tid in thread_ids(target.pid) if proc_status(target.pid, tid)["Name"] == name
    )


def test_a_convoy_behind_popen(ledgerd):
    screen = dwell("record", "-p", ledgerd.pid, "-d", 1.5, "-r", 100).stdout
    audit = tid_of(ledgerd, "audit")
    assert screen == dwell("summary", "-e", "test.1.dwell").stdout
    assert re.search(r"active threads wait for mutex ledger_lock\.", screen)
    assert re.search(rf'holder is [a-z ]*thread {audit} "audit"', screen)
    assert re.search(
        r'read pipe with child "sh -c sleep 0.05; df /" \(\d+\), in poll_stats', screen
    )
    assert "30 on pool_ready" in screen and "DEADLOCK" not in screen
    assert len(screen.splitlines()) <= 24
    plain, blamed = (
        folded("-e", "test.1.dwell", "--thread", "worker", "--state", "lock-wait", *more)
        for more in ([], ["--blame"])
    )
    assert sum(plain.values()) == sum(blamed.values())
    # On a full machine, workers too hold the lock for long, as they wait for a CPU.
    assert share(plain, "post_entry") == 1 and share(blamed, "audit", "poll_stats") > 0.3
    assert share(plain, "audit") == 0


def test_time_in_a_library_goes_to_its_caller():
    with example("telemetry.c") as target:
        screen = summary(target, "-r", 500)
        assert "too few to say where" in summary(target, "-r", 2)
    assert re.search(
        r"CPU time is in format_sample \(telemetry.c:\d+\) < encode, mostly inside snprintf", screen
    )


def test_a_hang_names_its_locks_and_holders():
    with example("transfers.c") as target:
        wait_until(lambda: "DEADLOCK" in summary(target, seconds=0.2), "it has hung")
        screen = summary(target)
        locks = dwell("locks", "-p", target.pid, "-d", 0.2).stdout
    assert "\nDEADLOCK: 2 threads wait for each other." in screen and locks.startswith("DEADLOCK")
    pairs = re.findall(
        r'thread (\d+) "teller" waits for mutex accounts\[[01]\].lock, held by thread (\d+)', screen
    )
    assert len(pairs) == 2 and pairs[0] == pairs[1][::-1]
    assert "14 more threads wait behind" in screen


@pytest.mark.parametrize("prefix", [[], IN_NAMESPACE], ids=["host", "namespace"])
@pytest.mark.parametrize(
    "mode, words",
    [
        ("ring", "5 threads wait for each other"),
        ("self", "a lock that it holds itself"),
        ("orphan", "exited while holding a lock"),
    ],
)
def test_deadlocks(mode, words, prefix):
    with stuck(mode, *prefix) as target:
        pid = children_of(target.pid)[0] if prefix else target.pid
        dwell("record", "-p", pid, "-d", 0.4)
    assert re.search(f"^DEADLOCK: .*{words}", dwell("summary", "-e", "test.1.dwell").stdout, re.M)


def test_a_deadlock_across_processes_through_file_locks():
    with stuck("files") as target:
        screen = summary(target, "--follow", "on", seconds=2)
    assert "DEADLOCK: 2 threads" in screen and f"file lock {os.getcwd()}/a" in screen


def test_what_only_looks_like_a_deadlock():
    with stuck("timed") as target:
        assert verdict("-p", target.pid, "-d", 0.4) == "hung"
    with stuck("healthy") as target:
        output = dwell(
            "-c",
            "collect rate 1000; collect on" + "; wait 0.1; summary; collect reset" * 10,
            target.pid,
        ).stdout
    assert "DEADLOCK" not in output and "mutex locks[0]" in output


def test_a_chain_of_a_lock_and_a_join():
    with stuck("chain") as target:
        target.wait_until_blocked()
        reader, writer, worker = (tid_of(target, name) for name in ("reader", "writer", "worker"))
        chain = dwell("thread", reader, "-blockedby", "-p", target.pid).stdout
        blocked = dwell("thread", writer, "-blocks", "-p", target.pid).stdout
        syncs = rows("syncs", "-p", target.pid)
        stacks = folded("-p", target.pid, "-d", 0.2, "--thread", "reader", "--blame")
    assert [int(line.split()[1]) for line in chain.splitlines()] == [reader, writer, worker]
    assert blocked.startswith(
        f'thread {reader} "reader" waits for rwlock table, held by thread {writer}'
    )
    assert {(row["kind"], row["waiter"], row["holder"]) for row in syncs} == {
        ("rwlock", reader, writer),
        ("join", writer, worker),
    }
    assert share(stacks, "slow_work") == 1


@pytest.mark.parametrize("flags, name", [("-O2 -g", "pool.mu"), ("-O2", "pool")])
def test_locks_have_names_and_holders(flags, name):
    with Target(build("states.cc", flags)) as target:
        target.wait_until_blocked(running=1)
        locks = {
            (row["kind"], row["lock"]): row["holder"]
            for row in rows("locks", "-p", target.pid, "-d", 0.2)
        }
    first = f'thread {target.pid} "states"'
    assert locks["mutex", name] == locks["rwlock", "shared_mutex"] == first
    assert [holder for (kind, _), holder in locks.items() if kind == "stdio"] == [first]
    assert locks["futex", "word"] == "not recorded" and locks["condition", "never"] is None


def test_musl_locks_are_classified_and_have_no_owner():
    with Target(build("stuck.c", "-O2 -g", "musl-gcc"), "self") as target:
        (lock,) = rows("locks", "-p", target.pid, "-d", 0.2)
    assert (lock["kind"], lock["holder"]) == ("mutex", "not recorded")


def test_many_futexes_of_one_call_site_are_one_row():
    with stuck("rows") as target:
        target.wait_until_blocked()
        (lock,) = rows("locks", "-p", target.pid, "-d", 0.2)
    assert lock["lock"] == "(12 in wait_on_own_condition)" and lock["threads"] == pytest.approx(12)


def test_syscalls_name_peers_and_count_wakeups():
    with stuck("peer") as target:
        before = int(proc_status(target.pid, tid_of(target, "napper"))["voluntary_ctxt_switches"])
        screen = dwell("record", "-p", target.pid, "-d", 1.5).stdout
        naps = (
            int(proc_status(target.pid, tid_of(target, "napper"))["voluntary_ctxt_switches"])
            - before
        )
    lightest_first = reversed(rows("syscalls", "-e", "test.1.dwell"))
    calls = {row["caller"].split()[0]: row for row in lightest_first}
    assert re.fullmatch(r"127.0.0.1:\d+", calls["await_answer"]["on"])
    assert re.fullmatch(r"client 127.0.0.1 on :\d+", calls["await_request"]["on"])
    assert (
        calls["await_answer"]["longest"] >= 1.5 and calls["await_answer"]["wakeups_per_second"] == 0
    )
    assert 0.4 * naps < calls["sleep_ns"]["wakeups_per_second"] * 1.5 <= naps
    assert "Most waiting is in read 127.0.0.1:" in screen


def test_kernel_frames(spinner):
    stacks = folded("-p", spinner.pid, "-d", 0.1, "--kernel", "--thread", "idle")
    assert all(stack[-1].endswith("_[k]") and "futex" in " ".join(stack[-3:]) for stack in stacks)


def test_idle_stopped_and_starved():
    with Target(build("deep.c"), 0, 20) as target:
        target.wait_until_blocked()
        assert verdict("-p", target.pid, "-d", 0.3) == "idle"
        os.kill(target.pid, signal.SIGSTOP)
        assert verdict("-p", target.pid, "-d", 0.3) == "stopped"
    with Target(build("shares.c"), "crowd") as target:
        assert verdict("-p", target.pid, "-d", 0.5) == "cpu-starved"


def test_throttling_and_pressure_are_told_from_what_was_recorded(experiment, shell_command):
    sql = "PRAGMA user_version = 1; UPDATE pressure SET throttled_us = length_us / 2, memory_us = length_us / 4"
    shell_command(
        f'/usr/bin/python3 -c \'import sqlite3; db = sqlite3.connect("{experiment}"); db.executescript("{sql}"); db.commit()\''
    )
    screen = dwell("summary", "-e", experiment).stdout
    assert "Throttled by its cgroup" in screen and "waiting for memory 25% of the time" in screen


def test_states():
    with Target(build("shares.c"), "mix") as target:
        threads = {row["name"]: row for row in rows("states", "-L", "-p", target.pid, "-d", 1)}
        repeated = dwell("prstat", "-m", "100ms", 3, "-p", target.pid).stdout
    for row in threads.values():
        assert sum(row[key] for key in ("usr", "sys", "dfl", "lck", "slp", "lat")) == pytest.approx(
            100
        )
        assert row["trp"] is row["scl"] is None
    assert (
        threads["spinner"]["usr"] + threads["spinner"]["lat"] > 90
        and threads["spinner"]["vcx"] < 10
    )
    assert threads["sleeper"]["slp"] == 100 and 30 < threads["worker"]["vcx"] < 130
    assert repeated.split()[:13] == "PID USR SYS TRP TFL DFL LCK SLP LAT VCX ICX SCL SIG".split()
    assert repeated.count("NLWP") == 3


def test_views_that_refresh_keep_to_the_time_that_is_given(ledgerd):
    for interval, most in (0, 100_000), (0.1, 3), (1000, 1):
        assert (
            1
            <= dwell("states", interval, "-d", 0.3, "-p", ledgerd.pid).stdout.count("ledgerd")
            <= most
        )
    assert "ledgerd" not in dwell("states", 0.1, 2, "--from", 1000, "-p", ledgerd.pid).stdout
    line = f"TERM=xterm {shlex.quote(str(DWELL))} top -p {ledgerd.pid} -d 0.5"
    subprocess.check_output(["script", "-qec", line, "/dev/null"], input=b"", timeout=PATIENCE_S)


def test_top(ledgerd):
    def tmux(*words):
        return subprocess.check_output(
            ["tmux", "-u", "-S", "tmp/tmux", "-f", "/dev/null", *words], text=True
        )

    def press(keys, expected):
        tmux("send-keys", *keys)
        try:
            wait_until(lambda: re.search(expected, tmux("capture-pane", "-p")), "the screen fits")
        except TimeoutError:
            pytest.fail(f"no {expected} in\n{tmux('capture-pane', '-p')}")

    line = f"{shlex.quote(str(DWELL))} top -p {ledgerd.pid} -s 0.3; echo $? > status; sleep 600"
    tmux("new-session", "-d", "-x", "140", "-y", "30", line)
    try:
        press([""], r"collection is on[\s\S]*worker")
        press(["3", "s"], r"locks by lock.*\n.*\n.*holder\n.*mutex ledger_lock .*audit")
        press(["Enter"], r"#\d+ +post_entry \(ledgerd.c")
        press(["Enter", "4"], "Most waiting is for a lock")
        tmux("resize-window", "-x", "30", "-y", "6")
        press(["1"], "dwell top: threads")
        tmux("resize-window", "-x", "140", "-y", "50")
        # Any of the ten other threads may tie with the spare ones, and come after them.
        press(["c"], r"collection is off(.*\n){32,}.*spare")
        tmux("send-keys", "q")
        wait_until(lambda: Path("status").exists() and Path("status").read_text(), "it has left")
        assert Path("status").read_text() == "0\n"
    finally:
        tmux("kill-server")
    assert "needs a terminal" in dwell("top", "-p", ledgerd.pid, status=2).stderr


def test_a_condition_in_the_middle_of_a_request_is_not_idling():
    with stuck("turns") as target:
        screen = summary(target, "-r", 500, seconds=1)
    assert "Probably waiting for a lock of the program's own" in screen and "a guess" in screen


def test_a_spin_lock_is_not_taken_for_work():
    with stuck("spin") as target:
        assert re.search("for a spin lock: .* spin in spin_twice", summary(target))


def test_a_wait_in_a_signal_handler_is_pointed_out():
    with stuck("handler") as target:
        target.wait_until_blocked()
        assert re.search("in a signal handler. If .* in interrupt_itself", summary(target))


def test_a_standard_template_with_a_lambda_is_not_the_programs_own():
    Path("waits.cc").write_text(
        """#include <condition_variable>
        #include <cstdio>
        std::mutex mutex; std::condition_variable condition; bool done;
        int main() { puts("ready"); fflush(stdout);
            std::unique_lock<std::mutex> lock(mutex); condition.wait(lock, [] { return done; }); }"""
    )
    with Target(build(str(Path("waits.cc").resolve()))) as target:
        target.wait_until_blocked()
        stacks = folded("-p", target.pid, "-d", 0.1, "--fold", "system")
    assert [stack[-1] for stack in stacks] == ["main"]
