"""Ten times the usual size in every direction: time and memory may grow no faster than the job."""

import contextlib
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from figures import Figure
from harness import (
    Target,
    build,
    children_of,
    cpu_seconds,
    folded,
    proc_status,
    start_dwell,
    synthesize,
)
from servers import output_of

# For a size, what dwell is to be started on.
Source = Callable[[int], contextlib.AbstractContextManager[object]]
UNIT_MB = 10


@contextlib.contextmanager
def running(*command: object) -> Iterator[int]:
    with Target(*command) as target:
        yield target.pid


def threads(count: int) -> contextlib.AbstractContextManager[int]:
    return running(build("throng.c"), count, 0, 0)


def processes(count: int) -> contextlib.AbstractContextManager[int]:
    return running("sh", "-c", f"for i in $(seq {count}); do sleep 999 & done; echo ready; wait")


def libraries(count: int) -> contextlib.AbstractContextManager[int]:
    """Each has a thread, and 20 mappings."""
    for number in range(count):
        shutil.copy(build("plugin.c", "-O2 -g -shared -fPIC -DWORK=work"), f"{number}.so")
    return running(build("loader.c"), "many", count)


def depth(frames: int) -> contextlib.AbstractContextManager[int]:
    return running(build("deep.c"), frames, 0)


def debug_data(megabytes: int) -> contextlib.AbstractContextManager[int]:
    """One unit of ten megabytes, all of it static, is linked in over and over."""
    members = "".join(f"int member{n};" for n in range(40))
    Path("bulk.c").write_text(
        "".join(f"struct s{n} {{{members}}};\n" for n in range(17500))
        + "".join(
            f"__attribute__((used)) static int f{n}(void) {{return {n};}}\n" for n in range(2000)
        )
    )
    output_of("gcc", "-g", "-fno-eliminate-unused-debug-types", "-c", "bulk.c")
    main = build("chain.c", "-O2 -g -c")
    output_of("gcc", "-pthread", *["bulk.o"] * (megabytes // UNIT_MB), main, "-o", "bulk")
    return running("./bulk")


def functions(count: int) -> contextlib.AbstractContextManager[str]:
    return contextlib.nullcontext(synthesize(f"{count}-functions.dwell", 180, 64, count))


def seconds(count: int) -> contextlib.AbstractContextManager[str]:
    return contextlib.nullcontext(synthesize(f"{count}-seconds.dwell", count, 64, 5000))


def cost_of_job(source: object, commands: str) -> tuple[float, float]:
    """Seconds of CPU and megabytes at the peak, for the shell and its collector."""
    front = start_dwell(source, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
    print(f"{commands} > /dev/null; echo done", file=front.stdin, flush=True)
    assert front.stdout and front.stdout.readline() == "done\n", commands
    pids = [front.pid, *children_of(front.pid)]
    cpu_s = sum(cpu_seconds(pid) for pid in pids)
    peak_mb = sum(int(proc_status(pid)["VmHWM"].split()[0]) for pid in pids) / 1000
    front.communicate("collect reset\n")
    return cpu_s, peak_mb


def ten_times() -> Iterator[Figure]:
    record = "collect rate 100; collect on; wait 2; summary"
    directions: list[tuple[str, Source, int, str]] = [
        ("threads", threads, 1000, record),
        ("processes", processes, 100, f"collect follow on; {record}"),
        ("libraries", libraries, 150, record),
        ("frames deep", depth, 400, record),
        ("MB of debug data", debug_data, 100, "where"),
        ("functions", functions, 5000, "summary"),
        ("s of 64 busy threads", seconds, 180, "summary"),
    ]
    for what, source, usual, commands in directions:
        costs = []
        for size in usual, 10 * usual:
            with source(size) as operand:
                costs.append(cost_of_job(operand, commands))
        (small_s, small_mb), (large_s, large_mb) = costs
        yield Figure(
            f"{usual:,} and {10 * usual:,} {what}",
            f"{small_s:.2f} and {large_s:.2f} s of CPU, {small_mb:.0f} and {large_mb:.0f} MB",
            "at most tenfold",
            large_s <= 10 * small_s and large_mb <= 10 * small_mb,
        )


def throng() -> Iterator[Figure]:
    for jobs in 0, 200:
        with Target(build("throng.c"), 10000, jobs, 1000) as target:
            front = start_dwell(target.pid, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
            assert front.stdout
            readings = []
            for line in "collect rate 100; collect on; wait 5; mark steady", "wait 30; mark end":
                print(f"{line}; echo", file=front.stdin, flush=True)
                front.stdout.readline()
                cpu_s = cpu_seconds(children_of(front.pid)[0])
                readings.append((cpu_s, sum(int(ns) for ns in target.ask().split()) / 1e9))
            front.communicate("collect off; save --force throng.dwell\n")
        cpu_s, worked_s = (after - before for before, after in zip(*readings))
        stacks = folded("-e", "throng.dwell", "--phase", "steady")
        seen_s = sum(us for stack, us in stacks.items() if {"compute", "doze"} & set(stack)) / 1e6
        yield Figure(
            f"10,000 threads at 100 Hz, with {jobs} jobs a second that wake the stillest",
            f"{cpu_s / 30:.1%} of a core; {seen_s:.0f} s seen at work, of {worked_s:.0f} s",
            "10%",
            cpu_s / 30 < 0.1 and abs(seen_s - worked_s) <= 0.4 * worked_s,
        )
