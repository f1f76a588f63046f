"""What one sample costs the target and dwell, beside eu-stack and gdb."""

import resource
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from figures import Figure
from harness import Target, build, children_of, proc_status, rows, start_dwell

GDB = ["gdb", "-nx", "-batch", "-ex", "thread apply all bt", "-p"]


def run_quietly(*command: object) -> None:
    words = [str(word) for word in command]
    subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def pauses_us(target: Target) -> list[float]:
    return sorted(int(ns) / 1000 for ns in target.ask().split())


def pause() -> Iterator[Figure]:
    small = build("deep.c")
    large = build(
        "deep.c",
        "-O2 -g -Wl,--whole-archive -l:libcapstone.a -l:libsqlite3.a " "-Wl,--no-whole-archive -lm",
    )
    for program in small, large:
        with Target(program, 30, 0) as target:
            own: list[float] = []
            peer: list[float] = []
            for _ in range(5):
                rows("header", "-p", target.pid, "-d", 1, "-r", 100)
                own += pauses_us(target)
                for _ in range(20):
                    run_quietly("eu-stack", "-p", target.pid)
                peer += pauses_us(target)
            run_quietly(*GDB, target.pid)
            gdb_us = max(pauses_us(target))
        median, peer_median = statistics.median(own), statistics.median(peer)
        yield Figure(
            f"pause, 30 frames deep, {program.stat().st_size >> 10} KiB binary",
            f"median {median:.0f} µs, p99 {statistics.quantiles(own, n=100)[98]:.0f} µs; "
            f"eu-stack {peer_median:.0f} µs; gdb {gdb_us:,.0f} µs",
            "a third of eu-stack's",
            median <= peer_median / 3,
        )


def idle_switches(target: Target) -> int:
    idle = (status for status in target.statuses() if status["Name"] == "idle")
    return sum(int(status["voluntary_ctxt_switches"]) for status in idle)


def sweep() -> Iterator[Figure]:
    with Target(build("deep.c"), 30, 1000) as target:
        target.wait_until_blocked(running=1)
        before = idle_switches(target)
        header = rows("header", "-p", target.pid, "-d", 10, "-r", 100)[0]
        woken = idle_switches(target) - before
        start_s = children_cpu_s()
        for _ in range(10):
            run_quietly("eu-stack", "-q", "-p", target.pid)
        peer_ms = (children_cpu_s() - start_s) * 100
        start_s = children_cpu_s()
        run_quietly(*GDB, target.pid)
        gdb_ms = (children_cpu_s() - start_s) * 1000
    own_ms = header["dwell_cpu"] / header["ticks"] * 1000
    yield Figure("blocked threads woken, of 1,000, in 10 s", str(woken), "none", woken == 0)
    yield Figure(
        "CPU for a sweep of 1,000 blocked threads and a busy one",
        f"{own_ms:.2f} ms; `eu-stack -q` {peer_ms:.0f} ms; gdb {gdb_ms:.0f} ms",
        "1/25 of `eu-stack -q`",
        own_ms <= peer_ms / 25,
    )


def resident_mb(pid: int) -> float:
    """Both of dwell's processes, with their shared libraries counted twice."""
    return sum(int(proc_status(p)["VmRSS"].split()[0]) for p in [pid, *children_of(pid)]) / 1024


def memory() -> Iterator[Figure]:
    with Target(build("deep.c"), 30, 1000) as target:
        recording = start_dwell("record", "-p", target.pid, "-r", 100, "-d", 62)
        time.sleep(10)
        early = resident_mb(recording.pid)
        time.sleep(50)
        late = resident_mb(recording.pid)
        recording.communicate()
    yield Figure(
        "memory for that target",
        f"{early:.1f} MB after 10 s, {late:.1f} MB after 60 s",
        "under 50 MB, and flat",
        late < 50 and late - early < 1,
    )


def wall_ms(*command: object, runs: int = 15, check: bool = True) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run(
            [str(word) for word in command],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            check=check,
        )
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def flight_recorder() -> Iterator[Figure]:
    """An hour at 100 Hz is 360,000 ticks. Threads come and go, so that ids have to be used again."""
    with Target(build("shares.c"), "churn") as target:
        front = start_dwell("record", "-p", target.pid, "-r", 5000, "--keep", 3, "-o", "kept.dwell")
        sizes = []
        for _ in range(8):
            time.sleep(10)
            memory_kb = int(proc_status(children_of(front.pid)[0])["RssAnon"].split()[0])
            sizes.append((memory_kb, Path("kept.dwell").stat().st_size // 1024))
        front.terminate()
        front.communicate()
    ticks = rows("header", "-e", "kept.dwell")[0]["ticks"]
    for what, first, last in zip(["memory", "file"], sizes[1], sizes[-1]):
        yield Figure(
            f"flight recorder's {what}, a quarter into {ticks:,} ticks and at their end",
            f"{first:,} and {last:,} KiB",
            "flat",
            last <= 1.15 * first,
        )
