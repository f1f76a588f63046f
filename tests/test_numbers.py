"""The numbers must be true. Bounds follow from the number of samples, or from the kernel's counts."""

import contextlib
import math
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import (
    Target,
    build,
    children_of,
    cpu_seconds,
    dwell,
    folded,
    hold_back,
    proc_status,
    rows,
    running_seconds,
    share,
    start_dwell,
    thread_ids,
    wait_until,
)

STATES = ["running", "cpu_wait", "lock_wait", "cond_wait", "syscall", "disk_wait", "stopped"]
# Even a spinner waits for a page now and then, while the kernel moves it.
ALWAYS = pytest.approx(1, abs=0.03)


def margin(truth, samples):
    return 0.02 + 4.5 * math.sqrt(truth * (1 - truth) / samples)


def runnable(row):
    return (row["running"] + row["cpu_wait"]) / row["wall"]


def kernel_runnable_ns(target):
    stats = {
        tid: Path(f"/proc/{tid}/schedstat").read_text().split() for tid in thread_ids(target.pid)
    }
    return {tid: int(run) + int(queued) for tid, (run, queued, _) in stats.items()}


def sampled_and_true(target, seconds, rate):
    """Each thread's row, with the share of the time that the kernel says it was runnable."""
    before, start = kernel_runnable_ns(target), time.monotonic_ns()
    found = rows("threads", "-p", target.pid, "-d", seconds, "-r", rate)
    after, elapsed = kernel_runnable_ns(target), time.monotonic_ns() - start
    return {row["name"]: (row, (after[row["tid"]] - before[row["tid"]]) / elapsed) for row in found}


def test_spinner_sleeper_and_worker():
    with Target(build("shares.c"), "mix") as target:
        threads = sampled_and_true(target, 2, 500)
    assert runnable(threads["spinner"][0]) == ALWAYS
    assert threads["sleeper"][0]["syscall"] == threads["sleeper"][0]["wall"]
    worker, truth = threads["worker"]
    assert runnable(worker) == pytest.approx(truth, abs=margin(truth, 1000))
    for row, _ in threads.values():
        assert sum(row[state] for state in STATES) == pytest.approx(row["wall"])
        assert row["wall"] == pytest.approx(worker["wall"], abs=1e-5)


def test_work_on_every_boundary_of_the_sampling_rate():
    with Target(build("shares.c"), "rhythm") as target:
        worker, truth = sampled_and_true(target, 5, 100)["worker"]
    assert runnable(worker) == pytest.approx(truth, abs=margin(truth, 500))


@pytest.mark.parametrize("phase_us, rate", [(50, 250), (5000, 1000)])
def test_shares_match_what_the_thread_times_itself(phase_us, rate):
    with Target(build("shares.c"), "phases", phase_us) as target:
        before = [int(ns) for ns in target.ask().split()]
        stacks = folded("-p", target.pid, "-d", 2, "-r", rate, "--thread", "phases")
        spent = [int(ns) - start for ns, start in zip(target.ask().split(), before)]
    for name, ns in zip(["alpha", "beta", "rest"], spent):
        truth = ns / sum(spent)
        assert share(stacks, name) == pytest.approx(truth, abs=margin(truth, 2 * min(rate, 250)))


def test_sixteen_spinners_on_one_core():
    with Target(build("shares.c"), "crowd") as target:
        before_s, start = cpu_seconds(target.pid), time.monotonic()
        stacks = folded("-p", target.pid, "-d", 3, "-r", 100, "--thread", "spinner", "--states")
        of_core = (cpu_seconds(target.pid) - before_s) / (time.monotonic() - start)
    assert share(stacks, "[running]") == pytest.approx(of_core / 16, abs=0.025)
    assert share(stacks, "[running]") + share(stacks, "[cpu-wait]") == ALWAYS
    assert share(stacks, "[not sampled]") == 0


def test_a_stop_that_comes_in_the_middle_of_a_tick_is_counted_once():
    with Target(build("shares.c"), "crowd") as target:
        dwell("record", "-p", target.pid, "-d", 1, "-r", 1000)
    duration = rows("header", "-e", "test.1.dwell")[0]["duration"]
    for row in rows("threads", "-e", "test.1.dwell"):
        assert row["wall"] == pytest.approx(duration, abs=1e-5)


def test_a_woken_thread_waits_for_the_cpu_inside_its_wait_call():
    with Target(build("shares.c"), "starved") as target:
        stacks = folded("-p", target.pid, "-d", 2, "-r", 200, "--thread", "starved", "--states")
        innocent_us = int(target.ask().split()[0]) / 1000
    # It can also lose its CPU in the system call that unlocks the mutex.
    assert (
        share(stacks, "[cpu-wait]") > 0.8 and share(stacks, "pthread_cond_wait", "[cpu-wait]") > 0.3
    )
    truth = min(innocent_us / sum(stacks.values()), 1)
    assert share(stacks, "innocent") < truth + margin(truth, 400)


def test_time_in_which_dwell_is_starved_keeps_its_weight_and_is_reported():
    with Target(build("deep.c"), 3, 0) as target:
        script = (
            "collect on; mark quiet; wait 0.5; mark starved; echo now; wait 1; collect off; save"
        )
        front = start_dwell("-c", script, target.pid)
        front.stdout.readline()
        collector = children_of(front.pid)[0]
        # Not SIGSTOP, which the collector's watchdog undoes if a thread is being held.
        tids = [tid for tid in thread_ids(collector) if tid != collector]
        hold_back(next(tid for tid in tids if proc_status(tid)["Name"] == "dwell-collector"), 0.5)
        front.communicate()
    header = rows("header", "-e", "test.1.dwell")[0]
    assert header["late_max"] > 0.4
    assert "came late" in dwell("header", "-e", "test.1.dwell").stdout
    starved = rows("threads", "-e", "test.1.dwell", "--phase", "starved", "--thread", "busy")[0]
    assert starved["wall"] > 0.99
    assert rows("threads", "-e", "test.1.dwell")[0]["wall"] == pytest.approx(header["duration"])


def test_awkward_and_changing_names():
    with Target(build("shares.c"), "names") as target:
        front = start_dwell(target.pid, stdin=subprocess.PIPE)
        print("collect on; wait 0.3; echo now", file=front.stdin, flush=True)
        front.stdout.readline()
        target.ask()
        front.communicate("where > /dev/null; wait 0.2; collect off; save\n")
    threads = {row["name"]: row for row in rows("threads", "-e", "test.1.dwell")}
    assert runnable(threads["a) S (b"]) == ALWAYS
    assert threads["two\nlines"]["state"] == "syscall"
    assert "before" not in threads
    assert threads["after"]["wall"] == pytest.approx(threads["shares"]["wall"])
    stacks = folded("-e", "test.1.dwell", "--threads")
    assert share(stacks, "before") > 0 and share(stacks, "after") > 0


def test_threads_that_start_and_end():
    with Target(build("shares.c"), "churn") as target:
        found = rows("threads", "-p", target.pid, "-d", 1, "-r", 500)
    steady = next(row["wall"] for row in found if row["name"] == "worker")
    brief = [
        row for row in found if row["tid"] not in [row["tid"] for row in found if row["wall"] > 0.9]
    ]
    assert len(brief) > 50
    assert 0.5 < sum(row["wall"] for row in brief) / steady < 1.1


def test_time_with_collection_off_is_not_counted(spinner):
    start = time.monotonic()
    script = "collect on; wait 0.2; collect off; wait 1; collect on; wait 0.2; collect off; save"
    dwell("-c", script, spinner.pid)
    elapsed = time.monotonic() - start
    header = rows("header", "-e", "test.1.dwell")[0]
    assert header["periods"] == 2
    assert 0.4 <= header["duration"] <= elapsed - 1
    for row in rows("threads", "-e", "test.1.dwell"):
        assert row["wall"] == pytest.approx(header["duration"])


def test_all_seven_states():
    with Target(build("states.cc")) as target:
        target.wait_until_blocked(running=1)
        threads = {
            row["name"]: (row["state"], row["on"].split(" ")[0])
            for row in rows("threads", "-p", target.pid)
        }
        os.kill(target.pid, signal.SIGSTOP)
        wait_until(lambda: proc_status(target.pid)["State"][0] == "T", "it has stopped")
        assert rows("threads", "-p", target.pid)[0]["state"] == "stopped"
    assert threads.pop("spin")[0] in ("running", "cpu-wait")
    assert threads.pop("vfork")[0] == "disk-wait"
    assert threads.pop("states") == ("syscall", "read")
    assert threads == {
        "mutex": ("lock-wait", "mutex"),
        "timed mutex": ("lock-wait", "mutex"),
        "read lock": ("lock-wait", "rwlock"),
        "write lock": ("lock-wait", "rwlock"),
        "stdio": ("lock-wait", "stdio"),
        "flock": ("lock-wait", "file"),
        "futex": ("lock-wait", "futex"),
        "condition": ("cond-wait", "condition"),
        "future": ("cond-wait", "condition"),
        "semaphore": ("cond-wait", "semaphore"),
        "barrier": ("cond-wait", "barrier"),
        "join": ("cond-wait", "join"),
    }


def test_blocked_threads_are_never_woken():
    with Target(build("deep.c"), 5, 300) as target:
        target.wait_until_blocked(running=1)

        def switches():
            return [s["voluntary_ctxt_switches"] for s in target.statuses() if s["Name"] == "idle"]

        before = switches()
        stacks = folded("-p", target.pid, "-d", 0.5, "-r", 200, "--thread", "idle")
        assert switches() == before
    assert share(stacks, "idle", "pthread_cond_wait") == 1


def test_the_budget_lowers_the_rate_and_says_so_but_an_explicit_rate_is_kept_to():
    with Target(build("shares.c"), "crowd") as target:
        result = dwell("functions", "-p", target.pid, "-d", 1.5, "--budget", "0.05%")
        kept = rows("header", "-p", target.pid, "-d", 1, "-r", 100)[0]
    assert "within the budget" in result.stderr
    assert kept["over_budget"] == 0 and kept["rate_asked"] == pytest.approx(100, abs=0.1)


def test_one_of_many_dormant_threads_is_seen_when_it_wakes():
    """After a long calm they are no longer asked one by one."""
    with Target(build("shares.c"), "dormant") as target:
        front = start_dwell(target.pid, stdin=subprocess.PIPE)
        print("collect rate 500; collect on; wait 0.6; echo calm", file=front.stdin, flush=True)
        front.stdout.readline()
        worked_s = int(target.ask()) / 1e9
        front.communicate("wait 0.1\n")
    (first,) = rows("threads", "-e", "test.1.dwell", "--thread", "shares")
    assert first["running"] + first["cpu_wait"] == pytest.approx(worked_s, abs=0.04)


def test_shares_stay_true_when_a_great_pool_is_thinned():
    """A look stands for about 50 ticks of 2 ms, so nearly 200 of them fall in `doze`."""
    with Target(build("throng.c"), 4000, 400, 1000) as target:
        front = start_dwell(target.pid, stdin=subprocess.PIPE)
        totals = []
        for line in "collect rate 500; collect on; wait 1.5; mark steady", "wait 4; mark end":
            print(f"{line}; echo", file=front.stdin, flush=True)
            front.stdout.readline()
            totals.append(sum(int(ns) for ns in target.ask().split()) / 1000)
        front.communicate("collect off; save\n")
    result = dwell("functions", "-e", "test.1.dwell")
    assert "looked at only about every" in result.stderr
    stacks = folded("-e", "test.1.dwell", "--phase", "steady")
    at_work = sum(us for stack, us in stacks.items() if {"compute", "doze"} & set(stack))
    assert at_work == pytest.approx(totals[1] - totals[0], rel=0.5)
    duration = rows("header", "-e", "test.1.dwell")[0]["duration"]
    walls = [row["wall"] for row in rows("threads", "-e", "test.1.dwell")]
    assert walls == pytest.approx([duration] * 4002, abs=1e-5)


def test_a_new_thread_is_found_behind_many_old_ones():
    with Target(build("throng.c"), 500, 0, 0) as target:
        front = start_dwell(target.pid, stdin=subprocess.PIPE)
        print("collect on; wait 0.2; echo", file=front.stdin, flush=True)
        front.stdout.readline()
        target.ask("grow")
        output, _ = front.communicate("pmp --thread newcomer -l 1\n")
    assert sum(int(line.split()[0]) for line in output.splitlines()) == 1


def test_the_kernels_count_has_the_last_moments_of_a_thread():
    script = "import time\nwhile time.process_time() < 1.9: pass"
    dwell("record", "-r", 100, "--", sys.executable, "-c", script)
    assert running_seconds("test.1.dwell")[1] == pytest.approx(1.9, abs=0.15)


def test_the_kernels_count_holds_for_threads_that_each_run_little():
    def run_ns():
        return sum(int(Path(f"/proc/{tid}/schedstat").read_text().split()[0]) for tid in tids)

    with Target(build("throng.c"), 200, 400, 1000) as target:
        tids = thread_ids(target.pid)
        front = start_dwell(target.pid, stdin=subprocess.PIPE)
        print(
            "collect rate 100; collect on; wait 0.2; where > /dev/null; echo",
            file=front.stdin,
            flush=True,
        )
        front.stdout.readline()
        before_ns = run_ns()
        time.sleep(1)
        used_s = (run_ns() - before_ns) / 1e9
        front.communicate("collect off; save\n")
    query = "SELECT sum(user_seconds + system_seconds) AS used FROM threads"
    assert rows("sql", query, "-e", "test.1.dwell")[0]["used"] > 0.9 * used_s


@pytest.mark.parametrize("engine", ["ptrace", "perf"])
def test_a_server_is_not_starved_of_requests_by_the_look_at_it(engine, as_root):
    """Its client has the last CPU, and so does dwell when it starts."""
    cpus = os.sched_getaffinity(0)

    def start_beside_client():
        os.sched_setaffinity(0, {max(cpus)})
        os.sched_setaffinity(0, cpus)

    with contextlib.ExitStack() as stack:
        for cpu in sorted(cpus)[1:-1]:
            stack.enter_context(Target("taskset", "-c", cpu, build("deep.c"), 1, 0))
        target = stack.enter_context(Target(build("shares.c"), "served"))
        words = "-p", target.pid, "-d", 2, "-r", 500, "--engine", engine
        dwell("record", *words, preexec_fn=start_beside_client)
    (server,) = rows("threads", "-e", "test.1.dwell", "--thread", "server")
    query = "SELECT sum(user_seconds + system_seconds) AS used FROM threads"
    used_s = rows("sql", query, "-e", "test.1.dwell")[0]["used"]
    assert server["running"] == pytest.approx(used_s, abs=0.2 * server["wall"])
