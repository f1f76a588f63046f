"""What the engines and tracing cost, and whether their numbers are true."""

import statistics
import subprocess
from collections.abc import Iterator

from figures import Figure
from harness import DWELL, TARGETS, Target, build, folded, share
from servers import loaded_mariadb, loaded_redis, output_of, slowdown

ENGINES = "ptrace", "perf"
PERF_LIMITS = [
    ("perf engine, by default", "collect engine perf", 2.0),
    ("perf engine, at `-r 100`", "collect engine perf; collect rate 100", 5.0),
]
PTRACE_LIMIT = "ptrace engine, at `-r 100`", "collect engine ptrace; collect rate 100", 5.0


def lost_us(target: Target, *command: object) -> float:
    """For each of a second's 1,000 samples, beyond what the machine's own interrupts take."""

    def in_a_second(*words: object) -> int:
        before = int(target.ask())
        output_of(*words)
        return int(target.ask()) - before

    extras = [in_a_second(*command) - in_a_second("sleep", 1) for _ in range(5)]
    return statistics.median(extras) / 1000 / 1000


def engine_pause() -> Iterator[Figure]:
    with Target(build("gaps.c")) as target:
        own = [DWELL, "header", "-p", target.pid, "-d", 1, "-r", 1000, "--engine"]
        stopped, clocked = (lost_us(target, *own, engine) for engine in ENGINES)
        perf = "perf record -e cpu-clock -F 1000 --call-graph dwarf -o gaps.data -p".split()
        peer = lost_us(target, *perf, target.pid, "sleep", 1)
    yield Figure(
        "time that a running thread loses to a sample",
        f"perf engine {clocked:.0f} µs, ptrace {stopped:.0f} µs; `perf record` {peer:.0f} µs",
        "half of ptrace's",
        clocked <= stopped / 2,
    )


def agreement(what: str, pid: int) -> Iterator[Figure]:
    found = {
        engine: folded("-p", pid, "-d", 15, "-r", 300, "--state", "running", "--engine", engine)
        for engine in ("auto", *ENGINES)
    }
    for engine in "auto", "ptrace":
        names = {name for stack in found[engine] for name in stack}
        shares = {name: (share(found[engine], name), share(found["perf"], name)) for name in names}
        worst = max(names, key=lambda name: abs(shares[name][0] - shares[name][1]))
        first, second = (100 * part for part in shares[worst])
        yield Figure(
            f"{what}: the function whose share of CPU time two engines agree on least",
            f"`{worst}`: {engine} {first:.1f}%, perf {second:.1f}%",
            "2 points",
            abs(first - second) <= 2,
        )


def engine_shares() -> Iterator[Figure]:
    with Target(build("shares.c"), "phases", 5000) as target:
        yield from agreement("three phases", target.pid)
    with loaded_mariadb("oltp_read_only", 100000) as (pid, _):
        yield from agreement("MariaDB", pid)
    with loaded_redis() as (pid, _):
        yield from agreement("Redis", pid)


def engines() -> Iterator[Figure]:
    with loaded_mariadb("oltp_read_only", 100000) as (pid, statements):
        limits = [*PERF_LIMITS, PTRACE_LIMIT]
        yield from slowdown("MariaDB, 64 clients, read-only", pid, statements, limits)
    with loaded_redis() as (pid, commands):
        yield from slowdown("Redis, 50 clients", pid, commands, PERF_LIMITS)


def beside_strace() -> Iterator[Figure]:
    """The program times itself, so that neither tool's start counts."""
    command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1k", "count=100k"]

    def call_ns(*tool: object) -> float:
        words = [str(word) for word in (*tool, *command)]
        runs = [subprocess.run(words, capture_output=True, text=True).stderr for _ in range(3)]
        seconds = (float(text.split("copied, ")[1].split()[0]) for text in runs)
        return statistics.median(seconds) * 1e9 / (2 * 102400)

    alone = call_ns()
    own = call_ns(DWELL, "syscalls", "--trace", "syscalls", "--") - alone
    peer = call_ns("strace", "-f", "-c") - alone
    yield Figure(
        "cost of tracing one system call",
        f"{own:,.0f} ns; `strace -f -c` {peer:,.0f} ns",
        "a tenth",
        own <= peer / 10,
    )


def event_totals() -> Iterator[Figure]:
    command = ["gcc", "-O2", "-D_GNU_SOURCE", "-c", "-o", "/dev/null", str(TARGETS / "stuck.c")]
    perf = ["perf", "stat", "-x,", "-e", "page-faults", *command]
    theirs = int(subprocess.run(perf, capture_output=True, text=True).stderr.split(",")[0])
    own = sum(folded("--events", "page-faults", "--metric", "page-faults", "--", *command).values())
    yield Figure(
        "gcc's page faults",
        f"{own:,}; `perf stat` {theirs:,}",
        "within 5%",
        abs(own - theirs) <= 0.05 * theirs,
    )
