"""What real servers lose while they are sampled, as their load generators measure it."""

import contextlib
import math
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from figures import Figure
from harness import DWELL, Target, build, folded, rows, running_seconds, share, wait_until

BLOCK_S = 0.4
PAIRS = 40

# A label, the commands that set dwell up, and the percentage that may be lost.
Limits = Sequence[tuple[str, str, float]]
USUAL_LIMITS: Limits = [("by default", "", 2), ("at `-r 100`", "collect rate 100", 5)]


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


@contextlib.contextmanager
def background(*command: object) -> Iterator[int]:
    words = [str(word) for word in command]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process.pid
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def dialogue(*command: object) -> Iterator[Callable[[str], str]]:
    """A program that answers each line with one."""
    words, pipe = [str(word) for word in command], subprocess.PIPE
    with subprocess.Popen(
        words, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True
    ) as process:

        def tell(line: str) -> str:
            assert process.stdout
            print(line, file=process.stdin, flush=True)
            return str(process.stdout.readline())

        yield tell


@contextlib.contextmanager
def mariadb(folder: Path) -> Iterator[int]:
    data = [f"--datadir={folder}/data", f"--user={folder.owner()}"]
    output_of(
        "mariadb-install-db", "--no-defaults", *data, "--auth-root-authentication-method=normal"
    )
    tuning = ["--innodb-flush-log-at-trx-commit=0", "--innodb-buffer-pool-size=512M"]
    access = [f"--socket={folder}/socket", "--skip-networking"]
    with background("/usr/sbin/mariadbd", "--no-defaults", *data, *access, *tuning) as pid:
        wait_until((folder / "socket").exists, "MariaDB listens")
        query(folder, "CREATE DATABASE sbtest")
        output_of(*sysbench(folder, "oltp_read_only", 100000), "prepare")
        yield pid


def query(folder: Path, sql: str) -> str:
    return output_of("mariadb", "--no-defaults", "-uroot", "-S", folder / "socket", "-Nse", sql)


def sysbench(folder: Path, workload: str, size: int) -> list[str]:
    access = [f"--mysql-socket={folder}/socket", "--mysql-user=root"]
    return ["sysbench", workload, *access, f"--table-size={size}", "--threads=64", "--time=3600"]


def throughput(progress: Callable[[], int]) -> float:
    start, start_s = progress(), time.monotonic()
    time.sleep(BLOCK_S)
    return (progress() - start) / (time.monotonic() - start_s)


def slowdown(
    what: str, pid: int, progress: Callable[[], int], limits: Limits = USUAL_LIMITS
) -> Iterator[Figure]:
    """Paired blocks in random order, so that a drifting load favours neither side."""
    for label, setup, limit in limits:
        losses = []
        Path("load.dwell").unlink(missing_ok=True)
        with dialogue(DWELL, pid) as tell:
            tell(f"{setup}; collect on; wait 2; collect off; functions > /dev/null; echo")
            for pair in range(PAIRS):
                rates = {}
                for sampled in random.Random(pair).sample([False, True], 2):
                    tell(f"collect {'on' if sampled else 'off'}; wait 50ms; echo")
                    rates[sampled] = throughput(progress)
                losses.append(100 * (1 - rates[True] / rates[False]))
            tell("collect off; save load.dwell; echo")
        mean = statistics.mean(losses)
        margin = 2.02 * statistics.stdev(losses) / math.sqrt(PAIRS)
        header = rows("header", "-e", "load.dwell")[0]
        yield Figure(
            f"{what}, {label}",
            f"loses {mean:.1f} ± {margin:.1f}%, at {header['rate_achieved']:.0f} Hz; "
            f"pause p99 {header['pause_p99'] * 1e6:.0f} µs",
            f"{limit}%",
            mean <= limit,
        )


@contextlib.contextmanager
def loaded_mariadb(workload: str, size: int) -> Iterator[tuple[int, Callable[[], int]]]:
    """Its pid, and a way to ask how many statements it has served. A disk would add noise."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name, mariadb(Path(name)) as pid:
        client = ["mariadb", "--no-defaults", "-uroot", "-S", f"{name}/socket", "-Nsn"]
        with background(*sysbench(Path(name), workload, size), "run"), dialogue(*client) as ask:
            time.sleep(3)
            yield pid, lambda: int(ask("SHOW GLOBAL STATUS LIKE 'Questions';").split()[1])


def database() -> Iterator[Figure]:
    for what, workload, size in [
        ("read-only", "oltp_read_only", 100000),
        ("one hot row", "oltp_update_index", 1),
    ]:
        with loaded_mariadb(workload, size) as (pid, statements):
            yield from slowdown(f"MariaDB, 64 clients, {what}", pid, statements)


def running_total() -> Iterator[Figure]:
    """Each thread waits for the one before, so a CPU less leaves them all blocked."""
    with loaded_mariadb("oltp_update_index", 1) as (pid, _):
        no_clock = "setpriv", "--bounding-set=-perfmon,-sys_admin"
        for engine, limits in ("auto", ()), ("auto", no_clock), ("perf", ()), ("ptrace", ()):
            way = f"{engine} engine{' without the clock' if limits else ''}"
            path = f"{way}.dwell"
            output_of(*limits, DWELL, "record", "-p", pid, "-d", 10, "--engine", engine, "-o", path)
            sampled, counted = running_seconds(path)
            yield Figure(
                f"MariaDB's running time with one hot row, {way}",
                f"{100 * sampled / counted:.0f}% of the kernel's count",
                "within 5%",
                abs(sampled / counted - 1) <= 0.05,
            )


def cpu_shares() -> Iterator[Figure]:
    """Its threads are preempted in `send`, and found queued there, far more than they run there."""
    with loaded_mariadb("oltp_read_only", 100000) as (pid, _):
        output_of("perf", "record", "-o", "perf.data", "-a", "-g", "-F", 1000, "sleep", 5)
        report = output_of(
            "perf",
            "report",
            "-i",
            "perf.data",
            "--comm",
            "mariadbd",
            "--sort",
            "comm,sym",
            "-g",
            "none",
        )
        stacks = folded("-p", pid, "-d", 20, "-r", 100, "--state", "running")
    lines = [line.split() for line in report.splitlines() if "%" in line]
    in_send = next(float(words[0][:-1]) for words in lines if words[-1] == "__x64_sys_sendto")
    truth = in_send / sum(float(words[1][:-1]) for words in lines)
    found = share(stacks, "vio_write")
    yield Figure(
        "a saturated MariaDB's CPU time in `send`",
        f"{100 * found:.0f}%, against perf's {100 * truth:.0f}%",
        "within 5 points",
        abs(found - truth) <= 0.05,
    )


@contextlib.contextmanager
def loaded_redis() -> Iterator[tuple[int, Callable[[], int]]]:
    socket = Path("redis.socket").resolve()

    def commands() -> int:
        found = re.search(
            r"total_commands_processed:(\d+)", output_of("redis-cli", "-s", socket, "info")
        )
        assert found
        return int(found[1])

    with background("redis-server", "--port", 0, "--unixsocket", socket, "--save", "") as pid:
        wait_until(socket.exists, "Redis listens")
        with background(
            "redis-benchmark", "-s", socket, "-t", "set", "-n", 2 * 10**9, "-r", 10**5
        ):
            time.sleep(1)
            yield pid, commands


def redis() -> Iterator[Figure]:
    with loaded_redis() as (pid, commands):
        yield from slowdown("Redis, 50 clients", pid, commands)


def pipeline() -> Iterator[Figure]:
    with Target(build("pipeline.c")) as target:
        what = "40 threads of pread and condition variables"
        yield from slowdown(what, target.pid, lambda: int(target.ask()))
