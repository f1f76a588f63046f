"""Runs the benchmarks named on the command line, or all. Fails if a target is missed."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator

import accuracy
import commands
import counting
import java
import jit
import logs
import overhead
import page
import python
import reports
import safety
import sampling
import scale
import servers
import stacks
import unnoticed
from figures import Figure

BENCHMARKS: list[Callable[[], Iterator[Figure]]] = [
    sampling.pause,
    sampling.sweep,
    sampling.memory,
    sampling.flight_recorder,
    commands.prompt,
    commands.controls,
    commands.one_shot,
    commands.whole_job,
    scale.throng,
    scale.ten_times,
    accuracy.phases,
    accuracy.states,
    accuracy.false_deadlocks,
    servers.database,
    servers.redis,
    servers.pipeline,
    servers.cpu_shares,
    servers.running_total,
    overhead.false_alarms,
    overhead.planted,
    unnoticed.rates,
    unnoticed.cpython,
    safety.stack_coverage,
    safety.rare_transfers,
    stacks.differential,
    stacks.naming,
    java.java,
    jit.jit,
    python.python,
    counting.engine_pause,
    counting.engines,
    counting.engine_shares,
    counting.beside_strace,
    counting.event_totals,
    reports.reports,
    reports.beside_perf,
    page.large_page,
    logs.beside_pt_pmp,
]


def main(names: list[str]) -> int:
    known = {benchmark.__name__: benchmark for benchmark in BENCHMARKS}
    if not known.keys() >= set(names):
        print("the benchmarks are:", *known, file=sys.stderr)
        return 2
    missed = 0
    print("| What | Measured | Target | |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in names or known:
            for figure in known[name]():
                print(figure, flush=True)
                missed += not figure.met
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
