"""How long reports take, on a long recording and a short one, and beside `perf report`."""

import os
import shlex
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from commands import typed_ms
from figures import Figure
from harness import DWELL, rows, synthesize
from servers import loaded_mariadb, output_of

REPORTS = [
    *["summary", "functions", "callers", "calltree", "calltree --bottom-up", "calltree --threads"],
    *["lines", "objects", "locks", "syscalls", "states", "threads", "timeline", "pmp", "header"],
    *["diff ..5 5..", "sql 'SELECT function, sum(seconds) FROM samples GROUP BY 1'"],
]
EXPORTS = [f"export {name}" for name in "folded html svg pprof speedscope callgrind".split()]


def cost_of(*command: object) -> tuple[float, float]:
    """Seconds, and megabytes at the peak."""
    start, null = time.monotonic(), subprocess.DEVNULL
    process = subprocess.Popen([str(word) for word in command], stdout=null, stderr=null)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0, command
    return time.monotonic() - start, usage.ru_maxrss / 1000


def slowest(what: str, path: str, lines: list[str], runs: int, limit_s: float = 0) -> Figure:
    """Each as a one-shot and in a script, and the slowest also in a shell that is already there."""
    costs = {
        line: [
            cost_of(DWELL, *way)
            for _ in range(runs)
            for way in ([*shlex.split(line), "-e", path], ["-c", line, path])
        ]
        for line in lines
    }
    times = {line: statistics.median(s for s, _ in found) for line, found in costs.items()}
    worst = max(times, key=lambda line: times[line])
    peak = max(mb for found in costs.values() for _, mb in found)
    return Figure(
        f"{len(lines)} {what}",
        f"median {statistics.median(times.values()):.3f} s; slowest `{worst}` {times[worst]:.3f} s, "
        f"in the shell {typed_ms(path, [worst], runs)[0] / 1000:.3f}; at most {peak:.0f} MB",
        f"{limit_s} s and 500 MB" if limit_s else "",
        not limit_s or (times[worst] <= limit_s and peak <= 500),
    )


def reports() -> Iterator[Figure]:
    path, spans = synthesize("long.dwell", 1800, 64, 5000), 1800 * 100 * 64
    size = Path(path).stat().st_size / spans
    yield Figure("a span on disk", f"{size:.1f} bytes", "32 bytes", size <= 32)
    yield slowest(f"reports on {spans:,} spans", path, REPORTS, 1, 2)
    yield slowest("exports of those", path, EXPORTS, 1)


def beside_perf() -> Iterator[Figure]:
    with loaded_mariadb("oltp_read_only", 100000) as (pid, _):
        output_of(DWELL, "record", "-p", pid, "-d", 10, "-r", 100, "-o", "short.dwell")
        stops = rows("header", "-e", "short.dwell")[0]["stops"]
        # The server has about 1.3 CPUs, so this gives perf as many samples.
        output_of(
            "perf",
            "record",
            "-o",
            "perf.data",
            "--call-graph",
            "dwarf",
            "-F",
            stops // 13,
            "-p",
            pid,
            "sleep",
            10,
        )
    yield slowest("reports on 10 s of a saturated MariaDB", "short.dwell", REPORTS, 3, 0.05)
    others = [*EXPORTS, "export trace", "disasm do_command"]
    yield slowest("exports and listings of that", "short.dwell", others, 3)
    theirs = output_of("perf", "script", "-i", "perf.data", "-F", "tid", "-G").count("\n")
    speed = (
        cost_of("perf", "report", "-i", "perf.data", "--stdio", "--no-inline")[0]
        / cost_of(DWELL, "calltree", "-e", "short.dwell")[0]
    )
    size = Path("perf.data").stat().st_size / Path("short.dwell").stat().st_size
    what = f"`calltree` on {stops:,} stops against `perf report` on {theirs:,} samples, for each"
    speed, size = speed * stops / theirs, size * stops / theirs
    yield Figure(
        what,
        f"{speed:.0f} times faster and {size:.0f} times smaller",
        "10 and 50 times",
        speed >= 10 and size >= 50,
    )
