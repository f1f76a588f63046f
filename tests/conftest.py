import os
import platform
import shutil
import signal
import subprocess
import tempfile
import uuid
from collections import Counter
from pathlib import Path

import pytest
from harness import DWELL, ROOT, Target, build, dwell, folded, wait_until

pytest_plugins = ["tiers"]

NOBODY = 65534
LEFT_OUT = Counter()

# Run in the background or under nohup, the tests would hand these on as ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
for number in signal.SIGHUP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU:
    signal.signal(number, signal.SIG_DFL)


def pytest_collection_modifyitems(config, items):
    """Deselects what is marked `only_on` another processor, and says why."""
    for item in list(items):
        mark = item.get_closest_marker("only_on")
        if mark and mark.args[0] != platform.machine():
            items.remove(item)
            config.hook.pytest_deselected(items=[item])
            LEFT_OUT[f"only on {mark.args[0]}: {mark.kwargs['reason']}"] += 1


def pytest_sessionfinish(session):
    """An xdist worker sends its counts to the controller, which collects no tests itself."""
    if hasattr(session.config, "workeroutput"):
        session.config.workeroutput["deselected"] = dict(LEFT_OUT)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    # Every worker collects the same tests. One that has crashed has no output.
    for reason, count in getattr(node, "workeroutput", {}).get("deselected", {}).items():
        LEFT_OUT[reason] = count


def pytest_terminal_summary(terminalreporter):
    for reason, count in LEFT_OUT.items():
        terminalreporter.write_line(f"DESELECTED [{count}] {reason}")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test has its own folder and home, and fails if a sanitizer has spoken in any process."""
    reports = Path(tempfile.mkdtemp(prefix="sanitizer"))
    reports.chmod(0o777)
    (tmp_path / "tmp").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    # `dwell control` must not reach the dwell of a test that runs concurrently.
    monkeypatch.setenv("DWELL_GROUP", str(uuid.uuid4()))
    monkeypatch.setenv("G_DEBUG", "fatal-criticals")
    monkeypatch.setenv("G_SLICE", "always-malloc")
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)
    for name in "ASAN_OPTIONS", "UBSAN_OPTIONS":
        monkeypatch.setenv(name, f"log_path={reports}/report:print_stacktrace=1")
    yield
    found = [path.read_text() for path in reports.iterdir()]
    shutil.rmtree(reports)
    assert not [text for text in found if "ERROR" in text or "runtime error" in text], found[0]


@pytest.fixture
def ledgerd():
    with Target(build(str(ROOT / "doc" / "examples" / "ledgerd.c")), 600) as target:
        wait_until(
            lambda: [status["Name"] for status in target.statuses()].count("ledgerd") == 1,
            "its threads have named themselves",
        )
        yield target


@pytest.fixture
def spinner():
    with Target(build("deep.c"), 3, 2) as target:
        target.wait_until_blocked(running=1)
        yield target


@pytest.fixture
def experiment(spinner):
    def catch_it_running():  # on a full machine, so few samples may all find it queued
        dwell("record", "-p", spinner.pid, "-d", 0.2, "-o", "saved.dwell", "--force")
        return folded("-e", "saved.dwell", "--state", "running")

    wait_until(catch_it_running, "a sample has found it on a CPU")
    return Path("saved.dwell")


@pytest.fixture
def kernel_without(monkeypatch):
    """From now on, programs do not find these files of a thread's. NAME=0 reads as zeros."""

    def mask(*files):
        shim = build("lacking.c", "-O2 -shared -fPIC")
        monkeypatch.setenv("LACKING", " ".join(["", *files, ""]))
        monkeypatch.setenv("LD_PRELOAD", str(shim))
        monkeypatch.setenv("ASAN_OPTIONS", os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0")

    return mask


@pytest.fixture
def as_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


class Nobody:
    """Runs things as an unprivileged user, from a folder that this user can reach."""

    def __init__(self, folder):
        self.folder = folder
        self.options = dict(user=NOBODY, group=NOBODY, extra_groups=[], cwd=folder)
        self.options["env"] = {**os.environ, "TMPDIR": str(folder), "HOME": str(folder)}
        self.program = self.take(DWELL)

    def take(self, path):
        return Path(shutil.copy(path, self.folder))

    def target(self, program, *words):
        return Target(self.take(program), *words, **self.options)

    def dwell(self, *words, status=0):
        return dwell(*words, status=status, executable=self.program, **self.options)


@pytest.fixture
def nobody(as_root):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chmod(folder, 0o777)
        yield Nobody(Path(folder))


@pytest.fixture
def shell_command():
    return lambda line: subprocess.run(
        line, shell=True, check=True, capture_output=True, text=True
    ).stdout
