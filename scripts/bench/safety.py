"""What it costs in stacks not to stop unsafe threads, and what stops still do to rare calls."""

from collections.abc import Iterator

from figures import Figure
from harness import Target, build, build_java, folded, java_homes, share
from servers import loaded_mariadb, loaded_redis
from torture import sample

ATTACH_COUNT = 20


def measure_coverage(what: str, pid: int) -> Figure:
    stacks = folded("-p", pid, "-d", 10, "--engine", "ptrace", "--state", "running")
    coverage = 1 - share(stacks, "[not stopped]")
    return Figure(
        f"Running time with a stack under `--engine ptrace`: {what}",
        f"{100 * coverage:.1f}%",
        "99%",
        coverage >= 0.99,
    )


def stack_coverage() -> Iterator[Figure]:
    with loaded_redis() as (pid, _):
        yield measure_coverage("Redis", pid)
    for workload, row_count in ("oltp_read_only", 100000), ("oltp_update_index", 1):
        with loaded_mariadb(workload, row_count) as (pid, _):
            yield measure_coverage(f"MariaDB, {workload}", pid)
    java = java_homes()[0] / "bin" / "java"
    with Target(java, "-Xmx32m", "-cp", build_java("Scenes.java"), "Scenes", "gzip") as target:
        yield measure_coverage("a JVM that gzips to a socket", target.pid)


def rare_transfers() -> Iterator[Figure]:
    for scenario in "rare-write", "rare-send":
        truncated_count = sum(
            sample(build("torture_rare.c"), [scenario], 2, rate_hz=100)[scenario][1]
            for _ in range(ATTACH_COUNT)
        )
        yield Figure(
            f"Truncated calls, with 1 MiB every 50 ms and no retry: {scenario}",
            f"{truncated_count} in {ATTACH_COUNT} attaches of 2 s at 100 Hz",
            "0",
            truncated_count == 0,
        )
