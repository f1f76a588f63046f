"""Where the default engine calls on the kernel's clock, or spares some of a crowd."""

import contextlib
import math
import signal
import sqlite3
import subprocess
import time

import pytest
from harness import (
    Target,
    build,
    cpu_seconds,
    dwell,
    folded,
    rows,
    running_seconds,
    share,
    start_dwell,
    wait_until,
)

RUNNING = "-e", "test.1.dwell", "--state", "running"
QUEUED = "-e", "test.1.dwell", "--state", "cpu-wait"


@contextlib.contextmanager
def crowd(work, count):
    """Old enough to be spared."""
    with Target(build("frequent.c"), work, count) as target:
        time.sleep(1)
        yield target


def test_frequent_system_calls_do_not_get_the_time_of_the_code_before_them(as_root):
    """The call has about a hundredth of the time, and a stop from another CPU mostly ends in it."""
    with Target(build("frequent.c"), "ask", 1) as target:
        dwell("record", "-p", target.pid, "-d", 3, "-r", 300)
    stacks = folded(*RUNNING)
    assert share(stacks, "compute") > 0.8 and share(stacks, "[incomplete]") < 0.01


def test_nor_do_they_for_a_user_who_may_not_have_the_clock(nobody):
    with nobody.target(build("frequent.c"), "ask", 1) as target:
        nobody.dwell("record", "-p", target.pid, "-d", 3, "-r", 300)
    stacks = folded("-e", nobody.folder / "test.1.dwell", "--state", "running")
    assert share(stacks, "compute") > 0.8


def test_a_thread_that_only_computes_needs_no_clock(spinner):
    header = rows("header", "-p", spinner.pid, "-d", 0.5)[0]
    assert header["kernel_samples"] == 0 < header["stops"]


def test_most_of_a_crowd_is_spared_and_its_shares_stay_true(as_root):
    with crowd("yield", 32) as target:
        dwell("record", "-p", target.pid, "-d", 4, "-r", 200)
    header = rows("header", "-e", "test.1.dwell")[0]
    assert header["stops"] < 8 * header["ticks"] < header["spared"]
    result = dwell("functions", *QUEUED)
    assert "rougher than any ±" in result.stderr
    assert "rougher than any ±" not in dwell("functions", *RUNNING).stderr
    queued = folded(*QUEUED)
    in_turn = share(queued, "yield_usually") + share(queued, "yield_seldom", "sched_yield")
    assert share(queued, "yield_usually") / in_turn == pytest.approx(0.75, abs=0.1)
    states = folded("-e", "test.1.dwell", "--thread", "busy", "--states")
    assert share(states, "[running]") + share(states, "[cpu-wait]") > 0.995
    assert share(states, "[incomplete]") < 0.002
    assert share(folded(*RUNNING), "compute") > 0.6
    sampled, counted = running_seconds("test.1.dwell")
    assert sampled == pytest.approx(counted, abs=0.4)


def test_a_crowd_does_not_run_where_it_is_queued(as_root):
    """After 3 s of CPU time, the clock has seen nearly every thread."""
    with crowd("serve", 128) as target:
        front = start_dwell("record", "-p", target.pid, "-r", 500)
        start, start_s = time.monotonic(), cpu_seconds(target.pid)
        wait_until(lambda: cpu_seconds(target.pid) > start_s + 3, "the clock has seen them", 140)
        seen_s = time.monotonic() - start
        wait_until(lambda: cpu_seconds(target.pid) > start_s + 5, "they have run on", 140)
        front.send_signal(signal.SIGINT)
        front.communicate()
    assert share(folded(*RUNNING, "--from", seen_s), "compute") > 0.8


@pytest.mark.parametrize("engine", ["auto", "perf"])
def test_a_large_crowd_has_no_more_running_time_than_it_had(as_root, engine):
    with crowd("yield", 256) as target:
        dwell("record", "-p", target.pid, "-d", 3, "-r", 100, "--engine", engine)
    sampled, counted = running_seconds("test.1.dwell")
    assert sampled < counted + 0.5


def check_relay(path):
    header = rows("header", "-e", path)[0]
    sampled, counted = running_seconds(path)
    error = math.sqrt(counted / header["rate_achieved"])
    assert sampled == pytest.approx(counted, abs=max(4 * error, 0.2 * counted))
    all_us = sum(folded("-e", path, "--thread", "runner").values())
    assert all_us / 1e6 == pytest.approx(64 * header["duration"], rel=0.002)


@pytest.mark.parametrize("engine", ["auto", "perf"])
def test_threads_that_hand_work_on_keep_their_running_time(as_root, engine):
    """On two CPUs, the ticks alone find about 60% of it."""
    with Target(build("relay.c")) as target:
        dwell("record", "-p", target.pid, "-d", 4, "-r", 200, "--engine", engine)
    check_relay("test.1.dwell")


def test_and_so_they_do_without_the_clock(nobody):
    with nobody.target(build("relay.c")) as target:
        nobody.dwell("record", "-p", target.pid, "-d", 4, "-r", 200)
    check_relay(nobody.folder / "test.1.dwell")


def test_reports_say_when_running_time_is_missing(spinner):
    dwell("record", "-p", spinner.pid, "-d", 1, "-r", 500)
    with contextlib.closing(sqlite3.connect("test.1.dwell")) as db, db:
        db.execute("PRAGMA user_version = 1")
        db.execute("UPDATE usage SET user_us = 2000000")
    notice = "of the running time that the kernel counted"
    assert notice in dwell("functions", "-e", "test.1.dwell").stderr
    assert notice not in dwell("functions", "-e", "test.1.dwell", "--from", 0.9).stderr


def test_no_spared_thread_keeps_a_stack_from_before_a_mark(as_root):
    with crowd("yield", 32) as target:
        front = start_dwell(target.pid, stdin=subprocess.PIPE)
        print("collect rate 20; collect on; wait 1; echo", file=front.stdin, flush=True)
        front.stdout.readline()
        target.ask()
        front.communicate("wait 0.1; mark after; wait 1; collect off; save\n")
    assert rows("header", "-e", "test.1.dwell")[0]["spared"] > 0
    assert share(folded(*QUEUED, "--phase", "after"), "yield_usually") < 0.1


def test_young_threads_are_not_spared():
    program, start = build("frequent.c"), time.monotonic()
    with Target(program, "nap", 48) as target:
        header = rows("header", "-p", target.pid, "-d", 0.3, "-r", 100)[0]
        is_young = time.monotonic() - start < 0.98
    assert header["ticks"] > 0 and (header["spared"] == 0 or not is_young)


def test_most_brief_waits_are_spared_a_copy_and_callers_keep_their_shares():
    with crowd("nap", 48) as target:
        dwell("record", "-p", target.pid, "-d", 3, "-r", 100)
    header = rows("header", "-e", "test.1.dwell")[0]
    assert header["spared"] > 8 * header["ticks"]
    stacks = folded("-e", "test.1.dwell", "--thread", "busy", "--state", "syscall")
    usual, seldom = share(stacks, "nap_usually"), share(stacks, "nap_seldom")
    assert usual / (usual + seldom) == pytest.approx(0.75, abs=0.08)


def test_a_wait_that_lasts_gets_its_own_stack():
    with crowd("nap", 48) as target:
        front = start_dwell(target.pid, stdin=subprocess.PIPE)
        print("collect rate 100; collect on; wait 0.5; echo", file=front.stdin, flush=True)
        front.stdout.readline()
        target.ask()
        target.wait_until_blocked()
        front.communicate("wait 1; collect off; save\n")
    header = rows("header", "-e", "test.1.dwell")[0]
    window = "--from", header["duration"] - 0.5, "--focus", "napper"
    assert (
        header["spared"] > 0 and share(folded("-e", "test.1.dwell", *window), "nap_for_good") == 1
    )


@pytest.mark.parametrize("work", ["yield", "nap"])
def test_the_ptrace_engine_spares_nothing(work):
    with crowd(work, 32) as target:
        header = rows("header", "-p", target.pid, "-d", 0.5, "-r", 100, "--engine", "ptrace")[0]
    assert header["spared"] == header["kernel_samples"] == 0 < header["ticks"]


def test_without_the_clock_a_crowd_gets_whole_stacks_by_stops(nobody):
    with nobody.target(build("frequent.c"), "yield", 32) as target:
        result = nobody.dwell("summary", "-p", target.pid, "-d", 0.5, "-r", 100)
    assert "100% of stacks complete" in result.stdout and "perf_event" not in result.stderr
