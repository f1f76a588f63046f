"""Commands from start to end, through each way in, beside the peers that do the same job."""

import shlex
import shutil
import statistics
import time
from collections.abc import Iterator, Sequence

import pexpect  # type: ignore[import]
from figures import Figure
from harness import DWELL, TARGETS, Target, build
from sampling import GDB, wall_ms
from servers import dialogue, loaded_mariadb

# Whatever is neither a report, which reports.py times, nor as long as the user asks.
CONTROLS = [
    *["help", "help events", "echo", "set", "alias", "filter", "history", "source /dev/null"],
    *["collect on", "mark here", "collect status", "collector status", "where", "threads"],
    *["syncs", "thread PID", "when", "snapshot %t.dwell"],
    *["trace tick", "calls", "trace off", "collect off", "save --force saved.dwell"],
    *["collect reset", "detach", "open saved.dwell", "symbolize saved.dwell", "attach PID"],
]


def typed_ms(source: object, lines: Sequence[str], runs: int) -> list[float]:
    """For each line, in a shell that is already there."""
    times: list[list[float]] = [[] for _ in lines]
    with dialogue(DWELL, source) as tell:
        tell("echo")
        for _ in range(runs):
            for line, found in zip(lines, times):
                start = time.perf_counter()
                assert tell(f"{line} > /dev/null; echo"), line
                found.append(1000 * (time.perf_counter() - start))
    return [statistics.median(found) for found in times]


def ways_in_ms(line: str, option: str, source: object, runs: int) -> tuple[float, float, float]:
    """As a one-shot, in a script, and in the shell."""
    return (
        wall_ms(DWELL, *shlex.split(line), option, source, runs=runs),
        wall_ms(DWELL, "-c", line, source, runs=runs),
        typed_ms(source, [line], runs)[0],
    )


def prompt() -> Iterator[Figure]:
    times = []
    for _ in range(20):
        start = time.perf_counter()
        with pexpect.spawn(str(DWELL)) as shell:
            shell.expect_exact("(dwell) ")
            times.append(1000 * (time.perf_counter() - start))
    median = statistics.median(times)
    yield Figure("until the prompt appears", f"{median:.0f} ms", "20 ms", median < 20)


def controls() -> Iterator[Figure]:
    with Target(build("counted.c")) as target:
        lines = [line.replace("PID", str(target.pid)) for line in CONTROLS]
        times = sorted(zip(typed_ms(target.pid, lines, 3), CONTROLS), reverse=True)
    yield Figure(
        f"{len(CONTROLS)} other commands in the shell",
        f"median {times[len(times) // 2][0]:.1f} ms; slowest "
        + ", ".join(f"`{line}` {ms:.0f} ms" for ms, line in times[:3]),
    )


def snapshot(what: str, pid: int, factor: int) -> Figure:
    """At equal detail: every thread, with lines and inlined frames."""
    one_shot, script, shell = ways_in_ms("where", "-p", pid, 15)
    pmp = wall_ms(DWELL, "pmp", "-p", pid)
    # It fails if any one thread of a busy server cannot be unwound.
    peer = wall_ms("eu-stack", "-i", "-s", "-p", pid, runs=7, check=False)
    gdb, pt_pmp = wall_ms(*GDB, pid, runs=1), wall_ms("pt-pmp", "-p", pid, runs=1)
    return Figure(
        f"every stack of {what}",
        f"`where` {one_shot:.0f} ms, in a script {script:.0f}, again in the shell {shell:.1f}; "
        f"`pmp` {pmp:.0f}; `eu-stack -i -s` {peer:.0f}, gdb {gdb:,.0f}, pt-pmp {pt_pmp:,.0f}",
        f"{factor} times eu-stack's speed",
        factor * max(one_shot, pmp) <= peer,
    )


def one_shot() -> Iterator[Figure]:
    for threads, factor in (64, 2), (1000, 10):
        with Target(build("deep.c"), 30, threads) as target:
            yield snapshot(f"{threads:,} threads", target.pid, factor)
    with loaded_mariadb("oltp_update_index", 1) as (pid, _):
        yield snapshot("MariaDB with 64 busy clients", pid, 2)
    spy = shutil.which("py-spy")
    if spy:
        with Target("/usr/bin/python3", TARGETS / "scenes.py", "blocked") as target:
            own = wall_ms(DWELL, "where", "-p", target.pid)
            peer = wall_ms(spy, "dump", "--native", "--pid", target.pid)
        yield Figure(
            "every stack of a Python program",
            f"`where` {own:.0f} ms; `py-spy dump --native` {peer:.0f}",
        )


def whole_job() -> Iterator[Figure]:
    """Starts a program, records its stacks, and lists its functions."""
    program = ["/bin/gzip", "-c", "-9", str(DWELL.parent / "tests" / "unit" / "synthesize")]
    jobs = {
        "alone": "%s",
        "dwell": f"{DWELL} record --force -o job.dwell -- %s; {DWELL} functions -e job.dwell",
        "perf": "perf record -F 100 --call-graph dwarf -o job.data %s; perf report -i job.data --stdio --no-inline",
        "gprofng": "gprofng collect app -O job.er %s; gprofng display text -functions job.er",
    }
    times = {
        tool: wall_ms("sh", "-ec", job % shlex.join(program), runs=5) for tool, job in jobs.items()
    }
    alone = times.pop("alone")
    yield Figure(
        f"time added to {alone:.0f} ms of gzip, to record it and list its functions",
        ", ".join(f"{tool} {ms - alone:.0f} ms" for tool, ms in times.items()),
        "half the best peer's",
        2 * (times["dwell"] - alone) <= min(times["perf"], times["gprofng"]) - alone,
    )
