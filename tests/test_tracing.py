"""Events, exact counts and the perf engine, on a workload whose counts are known."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import (
    Target,
    build,
    build_java,
    children_of,
    dwell,
    folded,
    java_homes,
    rows,
    share,
    start_dwell,
    wait_until,
)
from test_numbers import margin

pytestmark = pytest.mark.usefixtures("as_root")

ROUNDS = 2000
NO_LIMIT = "--budget", "100%"
NAPS, SIGNALS = 30, 7


def record(*options, rounds=ROUNDS):
    Path("e.dwell").unlink(missing_ok=True)
    return dwell("record", "-o", "e.dwell", *options, "--", build("counted.c"), rounds)


def calls_by(key, *options, command="calls"):
    return {row[key]: row for row in rows(command, "-e", "e.dwell", *options)}


def perf_count(event, rounds):
    """None where perf cannot count it."""
    command = ["perf", "stat", "-x,", "-e", event, build("counted.c"), str(rounds)]
    count = subprocess.run(command, capture_output=True, text=True).stderr.split(",")[0]
    return int(count) if count.isdigit() else None


def test_calls_are_exact_in_late_threads_and_children():
    told = record("--trace", "tick,na*,flee", *NO_LIMIT).stderr
    assert "a call of tick will cost about" in told
    counts = {name: row["calls"] for name, row in calls_by("function").items()}
    assert counts == {"tick": 4 * ROUNDS, "nap": NAPS, "flee": NAPS}
    by_thread = rows("calls", "-e", "e.dwell", "--by", "thread", "--focus", "^tick$")
    assert sorted(row["calls"] for row in by_thread) == [ROUNDS, ROUNDS, 2 * ROUNDS]
    callers = calls_by("caller", "--by", "caller", "--focus", "^tick$")
    # The child may be gone before its mappings are read.
    counts = {name.split()[0]: row["calls"] for name, row in callers.items() if name}
    assert counts.keys() == {"work", "late"} and counts["work"] == 2 * ROUNDS
    assert sum(folded("-e", "e.dwell", "--metric", "calls").values()) == 4 * ROUNDS + 2 * NAPS


def test_trace_in_the_shell_counts_only_while_collection_is_on():
    with Target(build("counted.c")) as target:
        shell = start_dwell(target.pid, stdin=subprocess.PIPE)
        for line in "collect budget 100%; trace tick", "collect off", "collect on", "trace off":
            print(f"{line}; echo", file=shell.stdin, flush=True)
            shell.stdout.readline()
            assert target.ask("100") == "done"
        output, _ = shell.communicate("calls --format json\n")
    # The child's quarter is left out, since an attached process is not followed.
    assert [row["calls"] for row in json.loads(output)["rows"]] == [600]


def time_calls(target, functions):
    """The target's answers. It works until a call is timed, since that takes a second probe."""
    shell, answers = start_dwell(target.pid, stdin=subprocess.PIPE), []

    def tell(line):
        print(f"{line}; echo", file=shell.stdin, flush=True)
        shell.stdout.readline()

    def has_timed():
        answers.append(target.ask("1"))
        tell("save --force e.dwell")
        return any(row["timed"] for row in rows("calls", "-e", "e.dwell"))

    tell(f"collect budget 100%; trace {functions} --latency")
    wait_until(has_timed, "a call is timed")
    shell.communicate()
    return answers


def test_latency_of_a_function_that_ends_in_a_jump_and_of_one_that_never_returns():
    with Target(build("counted.c")) as target:
        naps = NAPS * len(time_calls(target, "nap flee"))
    found = calls_by("function")
    assert found["nap"]["calls"] == naps and 0 < found["nap"]["timed"] <= naps
    assert found["nap"]["p50"] >= 0.002 * 0.95
    assert (found["flee"]["calls"], found["flee"]["timed"], found["flee"]["p50"]) == (naps, 0, None)
    histogram = rows("calls", "-e", "e.dwell", "--histogram")
    assert sum(row["calls"] for row in histogram) == found["nap"]["timed"]


def test_exceptions_pass_through_a_timed_function():
    with Target(build("thrower.cc")) as target:
        answers = time_calls(target, "bank::check")
    assert set(answers) == {"200 caught"}
    [row] = rows("calls", "-e", "e.dwell")
    assert row["calls"] == 400 * len(answers) and row["timed"] > 0


def test_go_survives_being_timed():
    with Target(build("gopher.go", "")) as target:
        dwell("calls", "-p", target.pid, "-d", 0.5, "--trace", "main.*", "--latency")
        assert target.is_free()


def test_a_hot_probe_backs_off_and_says_from_when():
    told = record("--trace", "tick", rounds=10**6).stderr
    assert "tick is called too often for the budget of 2%" in told
    [row] = rows("calls", "-e", "e.dwell")
    assert 0 < row["calls"] < 4 * 10**6 and row["partial_from"] > 0 and row["per_second"] is None


def code_of(pid):
    start, end = next(
        [int(word, 16) for word in line.split()[0].split("-")]
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
        if " r-xp " in line
    )
    with open(f"/proc/{pid}/mem", "rb") as memory:
        return os.pread(memory.fileno(), end - start, start)


def test_a_killed_collector_leaves_the_code_as_it_was():
    with Target(build("counted.c")) as target:
        before = code_of(target.pid)
        front = start_dwell("record", "-p", target.pid, "--trace", "tick")
        wait_until(lambda: code_of(target.pid) != before, "the kernel has set the probe")
        os.kill(children_of(front.pid)[0], signal.SIGKILL)
        front.communicate()
        wait_until(lambda: code_of(target.pid) == before, "the kernel has removed it")
        assert target.ask("10") == "done"


def test_a_wrong_name_is_refused_before_the_program_runs():
    result = dwell("record", "--trace", "tock", "--", build("counted.c"), 1, status=1)
    assert "has no function 'tock'" in result.stderr and result.stdout == ""
    assert "no system call 'opn'" in dwell("-c", "trace syscalls opn", status=2).stderr
    assert "no event 'cylces'" in dwell("-c", "collect events cylces", status=2).stderr


def test_java_methods_are_only_sampled():
    java = java_homes()[0] / "bin" / "java"
    with Target(java, "-cp", build_java("Scenes.java"), "Scenes", "blocked") as target:
        told = dwell("calls", "-p", target.pid, "--trace", "Scenes.main", status=1).stderr
    assert "only sampling is offered" in told


def test_system_calls_are_exact_although_stops_restart_some():
    record("--trace", "syscalls", "-r", 1000)
    found = calls_by("syscall", command="syscalls")
    assert found["getppid"]["calls"] == 2 * ROUNDS
    sleeps = found["clock_nanosleep"]
    assert sleeps["calls"] == NAPS and sleeps["p50"] >= 0.002 * 0.95
    assert "restart_syscall" not in found
    assert "clock_nanosleep took" in dwell("syscalls", "-e", "e.dwell").stdout
    threads = rows("states", "-e", "e.dwell")
    assert sum(row["sig"] for row in threads) == SIGNALS
    # The child has a row only if a tick has found it.
    assert (
        ROUNDS < sum(row["scl"] for row in threads) <= sum(row["calls"] for row in found.values())
    )
    assert "kept" not in dwell("header", "-e", "e.dwell").stdout

    record("--trace", "syscalls,getppid")
    assert list(calls_by("syscall", command="syscalls")) == ["getppid"]


def test_event_totals_agree_with_perf_stat():
    record("--events", "page-faults,syscalls:sys_enter_getppid", rounds=5000)
    faults = folded("-e", "e.dwell", "--metric", "page-faults")
    assert sum(faults.values()) == pytest.approx(perf_count("page-faults", 5000), rel=0.05)
    asked = folded("-e", "e.dwell", "--metric", "syscalls:sys_enter_getppid")
    assert sum(asked.values()) == pytest.approx(10000, abs=1)
    assert all("late" in stack or stack[0] == "[incomplete]" for stack in asked)
    assert "page-faults" in dwell("lines", "-e", "e.dwell", "--metric", "cs", status=1).stderr


def test_events_have_stacks_and_dbx_can_ask_for_them():
    with Target(build("counted.c")) as target:
        shell = start_dwell(target.pid, stdin=subprocess.PIPE)
        setup = "collector hwprofile counter page-faults; collector hwprofile on; collector enable"
        print(f"{setup}; echo", file=shell.stdin, flush=True)
        shell.stdout.readline()
        assert target.ask("5000") == "done"
        output, _ = shell.communicate("summary --metric page-faults --format json\n")
    assert json.loads(output)["rows"][0]["in"].startswith("touch")


def test_hardware_events_are_counted_or_the_lack_of_a_pmu_is_named():
    rounds = 10**5
    truth = perf_count("cycles", rounds)
    told = record("--events", "cycles", rounds=rounds).stderr
    assert folded("-e", "e.dwell")
    if truth is None:
        assert "no hardware counters" in told and "sampling by the clock goes on" in told
        assert "Not here: this machine has no hardware counters" in dwell("help", "events").stdout
    else:
        cycles = folded("-e", "e.dwell", "--metric", "cycles")
        # Cycles vary from run to run, far more than any error of dwell's would.
        assert truth / 3 < sum(cycles.values()) < 3 * truth and share(cycles, "late") > 0.3


def test_the_perf_engine_never_stops_a_thread_and_has_true_shares():
    with Target(build("shares.c"), "phases", 5000) as target:
        before = [int(ns) for ns in target.ask().split()]
        dwell("record", "-p", target.pid, "-d", 2, "-r", 500, "--engine", "perf", "-o", "e.dwell")
        spent = [int(ns) - start for ns, start in zip(target.ask().split(), before)]
    [header] = rows("header", "-e", "e.dwell")
    assert header["stops"] == 0 and header["kernel_samples"] > 0
    stacks = folded("-e", "e.dwell", "--thread", "phases")
    unknown = share(stacks, "[incomplete]")
    for name, ns in zip(["alpha", "beta", "rest"], spent):
        truth = ns / sum(spent)
        error = margin(truth, header["ticks"])
        assert truth - unknown - error <= share(stacks, name) <= truth + error
    running = folded("-e", "e.dwell", "--thread", "phases", "--state", "running")
    assert share(running, "[incomplete]") < 0.25


def test_the_perf_engine_shows_kernel_frames_and_gives_queued_time_no_stack():
    with Target("sh", "-c", "echo ready; exec dd if=/dev/zero of=/dev/null bs=1M") as target:
        stacks = folded("-p", target.pid, "-d", 1, "--engine", "perf", "--kernel")
    assert any(frame.endswith("read_[k]") for stack in stacks for frame in stack)
    with Target(build("shares.c"), "crowd") as target:
        queued = folded("-p", target.pid, "-d", 1, "--engine", "perf", "--state", "cpu-wait")
    assert share(queued, "[queued]") > 0.9


def test_without_root_there_are_breakpoints_or_a_message_that_names_the_setting(nobody):
    program = nobody.take(build("counted.c"))
    options = "--trace", "tick", "--events", "cs", *NO_LIMIT, "--format", "json", "-o", "calls"
    told = nobody.dwell("calls", *options, "--", program, 500, status=None).stderr
    paranoia = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    assert ("cannot count cs: kernel.perf_event_paranoid" in told) == (paranoia > 1)
    if "cannot count the calls of tick" in told:
        assert paranoia > 2 and told.count("kernel.perf_event_paranoid") >= 2
    else:
        assert "a hardware breakpoint" in told
        assert json.loads((nobody.folder / "calls").read_text())["rows"][0]["calls"] == 2000
    told = nobody.dwell("record", "--trace", "syscalls", "--", program, 1).stderr
    assert "takes root" in told and "sampling by the clock goes on" in told


def test_a_redacted_copy_keeps_the_counts_and_not_the_names():
    record("--trace", "flee", "--events", "page-faults", rounds=1)
    dwell("archive", "e.dwell", "--redact", "-o", "r.dwell")
    assert b"flee" not in Path("r.dwell").read_bytes()
    assert [row["calls"] for row in rows("calls", "-e", "r.dwell")] == [NAPS]
    assert folded("-e", "r.dwell", "--metric", "page-faults")
