"""Runs self-checking targets under dwell. As a program, it is the long run of `make torture`."""

import contextlib
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import (
    DWELL,
    Target,
    build,
    children_of,
    dwell,
    is_running,
    proc_status,
    start_dwell,
    thread_ids,
    wait_until,
)

PROGRAMS = [
    "torture_waits.c",
    "torture_transfers.c",
    "torture_signals.c",
    "torture_sockets.c",
    "torture_tracing.c",
    "torture_async.c",
    "torture_leaks.c",
]
SEED = int(os.environ.get("TORTURE_SEED", "1"))
CALL_COUNT = 10_000
# Each call of these takes milliseconds.
REDUCED_CALL_COUNTS = {"sigprof": 1000, "io_uring-worker": 1000, "popen": 1000}
NOBODY = 65534

Counts = dict[str, tuple[int, int]]


def counts_of(target: Target) -> Counts:
    """Calls and anomalies by scenario."""
    fields = [entry.split() for entry in target.ask().split(",") if entry]
    assert fields, "the target has died"
    return {name: (int(calls), int(anomalies)) for name, calls, anomalies in fields}


def build_program(program: str) -> Path:
    return build(program, "-O2 -g -fsanitize=address" if "leaks" in program else "-O2 -g")


def scenarios_of(program: str) -> list[str]:
    with Target(build_program(program), stderr=subprocess.DEVNULL) as target:
        return list(counts_of(target))


def sample(
    program: Path,
    scenarios: list[str],
    seconds: float,
    profiler: Path = DWELL,
    rate_hz: int = 1000,
    **options: Any,
) -> Counts:
    """The counts for the time under dwell. A scenario that ends up stuck fails."""
    with Target(program, *scenarios, **options) as target:
        before = counts_of(target)
        command = [profiler, "header", "-p", str(target.pid), "-r", rate_hz, "-d", seconds]
        command += ["--engine", "ptrace"]  # which spares no thread
        command += ["--follow", "on"] if "setuid" in program.name else []
        words = [str(word) for word in command]

        def attach_and_sample() -> bool:
            result = subprocess.run(words, capture_output=True, text=True, **options)
            # LeakSanitizer is a tracer too, during each of its checks.
            assert result.returncode == 0 or "already traced" in result.stderr, result.stderr
            return result.returncode == 0

        wait_until(attach_and_sample, "dwell could attach")
        after = counts_of(target)
        if not any(anomalies for _, anomalies in after.values()):
            wait_for_progress(target)
            if "leaks" not in program.name:  # which traces itself
                wait_until(target.is_free, "the target is let go")
    return {
        name: (calls - before[name][0], anomalies) for name, (calls, anomalies) in after.items()
    }


def wait_for_progress(target: Target, *timeout_s: float) -> None:
    before = counts_of(target)
    wait_until(
        lambda: all(now != before[name] for name, now in counts_of(target).items()),
        "every scenario has moved on",
        *timeout_s,
    )


class Account:
    """Runs programs as the current user or as nobody, from copies that this user can reach."""

    def __init__(self, directory: Path, is_unprivileged: bool) -> None:
        directory.chmod(0o777)
        self.directory = directory
        self.options: dict[str, Any] = {}
        if is_unprivileged:
            environment = {**os.environ, "TMPDIR": str(directory), "HOME": str(directory)}
            self.options = dict(user=NOBODY, group=NOBODY, extra_groups=[], env=environment)
            self.options["cwd"] = directory
        self.profiler = self.install(DWELL)

    def install(self, program: Path) -> Path:
        if "setuid" in program.name:
            Path(shutil.copy(program, self.directory / f"{program.name}-setuid")).chmod(0o4755)
        return Path(shutil.copy(program, self.directory))


@contextlib.contextmanager
def open_account(is_unprivileged: bool) -> Iterator[Account]:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        yield Account(Path(directory), is_unprivileged)


@contextlib.contextmanager
def oversubscribed() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for _ in range(2 * (os.cpu_count() or 1)):
            stack.enter_context(Target(build("deep.c"), 1, 0))
        yield


def kill_at_random(rounds: int, folder: Path) -> None:
    """Ends or suspends dwell at random moments. The target must go on, and each file open."""
    chance = random.Random(SEED)
    signals = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL, signal.SIGSTOP]
    scenarios = ["write-pipe", "send-recv", "devices"]
    with Target(build("torture_transfers.c"), *scenarios) as target:
        for number in range(rounds):
            path = folder / f"killed{number}.dwell"
            front = start_dwell("record", "-p", target.pid, "-r", 1000, "-o", path)
            wait_until(lambda: path.exists() and path.stat().st_size, "the recording has begun")
            collector = children_of(front.pid)[0]
            time.sleep(chance.uniform(0, 0.06))
            chosen = chance.choice(signals)
            if number % 4 == 3:
                os.kill(collector, chance.choice(signals[:3]))
            chance.choice([os.kill, os.killpg])(front.pid, chosen)
            if chosen == signal.SIGSTOP:
                wait_for_progress(target)
                front.kill()
            front.communicate()
            wait_until(lambda: not is_running(collector), "the collector has left")
            assert target.is_free(), f"round {number}: the target is dead, stopped or traced"
            counts = counts_of(target)
            assert not any(anomalies for _, anomalies in counts.values()), (number, counts)
            dwell("header", "-e", path)
            path.unlink()


def is_released(pid: int) -> bool:
    return all(proc_status(pid, tid)["State"][0] != "t" for tid in thread_ids(pid))


def signal_both_at_random(rounds: int, number: int, account: Account) -> None:
    """Sends dwell and its collector that signal together. No stream or thread may suffer."""
    chance = random.Random(SEED)
    watchdog_kill_s = 5
    options = {**account.options, "cwd": account.directory}
    with Target(account.install(build("torture_streams.c")), **account.options) as target:
        pids = [target.pid, *children_of(target.pid)]
        for index in range(rounds):
            script = "collect follow on; collect engine ptrace; "
            script += "collect rate 2000; collect on; echo on; wait"
            front = start_dwell("-c", script, target.pid, executable=account.profiler, **options)
            assert front.stdout and front.stdout.readline() == "on\n", front.communicate()
            collector = children_of(front.pid)[0]
            time.sleep(chance.uniform(0, 0.02))
            os.kill(front.pid, number)
            os.kill(collector, number)
            try:
                if number == signal.SIGSTOP:
                    time.sleep(0.01)
                    wait_for_progress(target, watchdog_kill_s - 1)
                    for pid in pids:
                        wait_until(lambda: is_released(pid), "no thread is held", 2)
            finally:
                if number == signal.SIGSTOP:
                    os.kill(collector, signal.SIGKILL)
                front.kill()
                front.communicate()
            wait_until(lambda: not is_running(collector), "the collector has died")
            for path in account.directory.glob("test.*"):
                path.unlink()
            wait_for_progress(target)
            counts = counts_of(target)
            assert not any(anomalies for _, anomalies in counts.values()), (index, counts)


def run_scenario(what: str, account: Account, program: Path, scenario: str) -> int:
    """Attaches anew every second or two, since each dwell must first learn what is unsafe."""
    total_calls, total_anomalies, attach_count = 0, 0, 0
    while total_calls < REDUCED_CALL_COUNTS.get(scenario, CALL_COUNT):
        seconds = 0.5 if attach_count < 2 else 3
        counts = sample(program, [scenario], seconds, account.profiler, **account.options)
        total_calls += counts[scenario][0]
        total_anomalies += counts[scenario][1]
        attach_count += 1
    print(
        f"{what:18} {scenario:16} {attach_count:>3} attaches {total_calls:>10,} calls",
        f"{total_anomalies:>4} anomalies",
        flush=True,
    )
    return total_anomalies


def run_long(what: str, account: Account, worker_count: int) -> int:
    jobs = []
    for program in [*PROGRAMS, *(["torture_setuid.c"] if os.geteuid() == 0 else [])]:
        path = account.install(build_program(program))
        jobs += [(path, scenario) for scenario in scenarios_of(program)]
    with ThreadPoolExecutor(worker_count) as pool:
        return sum(pool.map(lambda job: run_scenario(what, account, *job), jobs))


def main() -> int:
    failures = 0
    for user in ["root", "nobody"] if os.geteuid() == 0 else ["user"]:
        with open_account(user == "nobody") as account:
            failures += run_long(f"{user}, idle", account, 1)
            with oversubscribed():
                failures += run_long(f"{user}, saturated", account, 4)
            for number in signal.SIGKILL, signal.SIGSTOP:
                signal_both_at_random(1000, number, account)
                print(f"{user}: 1,000 {number.name}s of dwell and its collector: no harm")
    with tempfile.TemporaryDirectory() as folder:
        kill_at_random(1000, Path(folder))
    print("1,000 kills of dwell: the target ran on unharmed, and every file opened")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
