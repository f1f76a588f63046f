"""Building and running the targets and dwell. The tests and the benchmarks both use this."""

import ctypes
import fcntl
import hashlib
import json
import os
import platform
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
DWELL = Path(os.environ.get("DWELL", ROOT / "build" / "dwell")).resolve()
TARGETS = ROOT / "tests" / "targets"
BUILT = Path(os.environ.get("BUILT_TARGETS", ROOT / "build" / "targets"))
IS_ARM = platform.machine() == "aarch64"
PATIENCE_S = int(os.environ.get("PATIENCE_S", "60"))
# How many times its usual share of a run a brief state may take, as under emulation.
SLOWNESS = int(os.environ.get("SLOWNESS", "1"))

Row = dict[str, Any]


def create_directory_once(directory: Path, populate: Callable[[Path], object]) -> None:
    """Unless directory exists, calls populate on a temporary one and renames that to directory.

    Concurrent callers wait for the first, and a failed or killed build leaves no partial result.
    """
    if directory.exists():
        return
    directory.parent.mkdir(parents=True, exist_ok=True)
    with directory.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not directory.exists():
            temporary = directory.with_suffix(".tmp")
            shutil.rmtree(temporary, ignore_errors=True)
            temporary.mkdir()
            populate(temporary)
            temporary.rename(directory)


def build(source: str, flags: str = "-O2 -g", compiler: str = "") -> Path:
    """Compiles a target, unless it has been compiled this way since it last changed."""
    path = TARGETS / source
    compiler = (
        compiler or {".c": "gcc", ".cc": "g++", ".rs": "/usr/bin/rustc", ".go": "go"}[path.suffix]
    )
    if compiler == "gcc" and "-m32" in flags:
        compiler = "x86_64-linux-gnu-gcc"  # Debian's own, which gcc-multilib is for
    # These spellings of C23 and C++23 are known to the older compilers that also build targets.
    flags += {".c": " -std=gnu2x", ".cc": " -std=gnu++2b"}.get(path.suffix, "")
    recipe = (compiler + flags).encode() + path.read_bytes()
    recipe += b"".join(header.read_bytes() for header in sorted(path.parent.glob("*.h")))
    recipe += path.name.encode()

    def compile_into(directory: Path) -> None:
        output = str(directory / path.stem)
        if path.suffix == ".go":
            command = [compiler, "build", *shlex.split(flags), "-o", output, str(path)]
        else:
            native = [] if path.suffix == ".rs" else ["-D_GNU_SOURCE", "-pthread"]
            command = [compiler, *native, str(path), *shlex.split(flags), "-o", output]
        subprocess.run(command, check=True, env={**os.environ, "GOCACHE": str(BUILT / "go")})

    output_directory = BUILT / hashlib.sha256(recipe).hexdigest()[:12]
    create_directory_once(output_directory, compile_into)
    return output_directory / path.stem


def java_homes() -> list[Path]:
    """Debian's JDK, or those in JAVA_HOMES."""
    usual = ":".join(
        str(path) for path in sorted(Path("/usr/lib/jvm").glob("java-[1-9][0-9]-openjdk-*"))[:1]
    )
    return [Path(home) for home in os.environ.get("JAVA_HOMES", usual).split(":")]


def build_java(source: str) -> Path:
    """Compiles it for Java 8 and later, and returns the class path."""
    path = TARGETS / source
    output = BUILT / hashlib.sha256(path.read_bytes()).hexdigest()[:12]
    command = "javac --release 8 -encoding utf8 -Xlint:all,-options -Werror".split()
    create_directory_once(
        output, lambda directory: subprocess.run([*command, "-d", directory, path], check=True)
    )
    return output


def wait_until(condition: Callable[[], object], what: str, patience_s: float = PATIENCE_S) -> None:
    deadline = time.monotonic() + patience_s
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.005)


def proc_status(pid: int, tid: int = 0) -> dict[str, str]:
    text = Path(f"/proc/{pid}/task/{tid or pid}/status").read_text(errors="replace")
    return {key: value.strip() for key, _, value in (s.partition(":") for s in text.split("\n"))}


def cpu_seconds(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # the id that clock_getcpuclockid gives


def thread_ids(pid: int) -> list[int]:
    return sorted(int(name) for name in os.listdir(f"/proc/{pid}/task"))


def children_of(pid: int) -> list[int]:
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def is_running(pid: int) -> bool:
    try:
        return proc_status(pid)["State"][0] != "Z" or len(thread_ids(pid)) > 1
    except OSError:
        return False


class Target:
    """A running target that has said "ready". Leaving its `with` block ends it."""

    def __init__(self, *command: object, **options: Any) -> None:
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
            **options,
        )
        self.pid = self.process.pid
        line = self.read()
        assert "ready" in line, line

    def read(self) -> str:
        assert self.process.stdout
        return str(self.process.stdout.readline()).strip()

    def ask(self, line: str = "") -> str:
        print(line, file=self.process.stdin, flush=True)
        return self.read()

    def statuses(self) -> list[dict[str, str]]:
        found = []
        for tid in thread_ids(self.pid):
            try:
                found.append(proc_status(self.pid, tid))
            except OSError:
                pass
        return found

    def wait_until_blocked(self, running: int = 0) -> None:
        """Those that are left running have been at it long enough to be where they will stay."""

        def is_under_way(tid: str) -> bool:
            fields = Path(f"/proc/{self.pid}/task/{tid}/stat").read_bytes().rpartition(b")")[2]
            return any(int(ticks) for ticks in fields.split()[11:13])

        def settled() -> bool:
            busy = [status["Pid"] for status in self.statuses() if status["State"][0] == "R"]
            return len(busy) <= running and all(map(is_under_way, busy))

        wait_until(settled, "the target's threads have blocked")

    def is_free(self) -> bool:
        """Whether it is alive, and none of its threads is traced or stopped."""
        return self.process.poll() is None and all(
            status["TracerPid"] == "0" and status["State"][0] not in "Tt"
            for status in self.statuses()
        )

    def close(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()
        for stream in (self.process.stdin, self.process.stdout):
            if stream:
                stream.close()

    def __enter__(self) -> "Target":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def command_line(words: Sequence[object]) -> list[str]:
    return [str(DWELL), *(str(word) for word in words)]


def dwell(
    *words: object, status: int | None = 0, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Runs dwell to its end, and checks its exit status."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("timeout", 5 * PATIENCE_S)
    result = subprocess.run(command_line(words), capture_output=True, encoding="utf-8", **options)
    assert status is None or result.returncode == status, (result.returncode, result.stderr)
    return result


def start_dwell(*words: object, **options: Any) -> "subprocess.Popen[str]":
    """Starts dwell in the background, in a process group of its own."""
    options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    return subprocess.Popen(command_line(words), encoding="utf-8", process_group=0, **options)


def hold_back(tid: int, seconds: float) -> None:
    """Stops that one thread, as a starved machine would."""
    seize, interrupt, detach, any_thread = 0x4206, 0x4207, 17, 0x40000000
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(seize, tid, None, None) == ptrace(interrupt, tid, None, None) == 0
    os.waitpid(tid, any_thread)
    time.sleep(seconds)
    ptrace(detach, tid, None, None)
    time.sleep(0.02)


def rows(command: str, *words: object, **options: Any) -> list[Row]:
    found: list[Row] = json.loads(dwell(command, "--format", "json", *words, **options).stdout)[
        "rows"
    ]
    return found


def folded(*words: object, **options: Any) -> dict[tuple[str, ...], int]:
    """Microseconds by stack, the root first."""
    lines = dwell("export", "folded", *words, **options).stdout.splitlines()
    return {tuple(s.split(";")): int(us) for s, _, us in (line.rpartition(" ") for line in lines)}


def share(stacks: dict[tuple[str, ...], int], *frames: str) -> float:
    """The part of the time whose stacks hold all of these frames."""
    matching = sum(us for stack, us in stacks.items() if all(frame in stack for frame in frames))
    return matching / sum(stacks.values())


def running_seconds(path: str) -> tuple[float, float]:
    """By the samples, and by the kernel's count."""
    query = "SELECT sum(user_seconds + system_seconds) AS used FROM threads"
    sampled = sum(folded("-e", path, "--state", "running").values()) / 1e6
    return sampled, rows("sql", query, "-e", path)[0]["used"]


def stacks_now(*words: object, **options: Any) -> dict[int, list[Row]]:
    """Each thread's frames, the leaf first."""
    threads: dict[int, list[Row]] = {}
    for row in rows("where", *words, **options):
        threads.setdefault(row["tid"], []).append(row)
    return threads


def synthesize(path: str, seconds: int, threads: int, functions: int) -> str:
    """Writes the made-up experiment of tests/unit/synthesize.c."""
    tool = DWELL.parent / "tests" / "unit" / "synthesize"
    subprocess.run([str(word) for word in (tool, path, seconds, threads, functions)], check=True)
    return path


def compare_with_libunwind(pid: int, stops: int, steps: int = 0) -> dict[str, float]:
    """The figures of tests/unit/differential.c."""
    tool = DWELL.parent / "tests" / "unit" / "differential"
    output = subprocess.check_output([str(word) for word in (tool, pid, stops, steps)], text=True)
    return {key: float(value) for key, value in (item.split("=") for item in output.split())}
