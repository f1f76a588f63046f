"""What `make install` leaves: the program, its man page, completion and example scripts."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pexpect
import pytest
from harness import DWELL, PATIENCE_S, ROOT, Target, build, dwell, rows, wait_until
from test_commands import SAVED, command_names


def make(goal, stage):
    """Uses DWELL as it is, from a private build directory so that concurrent calls do not race."""
    clean = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    with tempfile.TemporaryDirectory() as build_directory:
        program = Path(build_directory, "dwell")
        program.symlink_to(DWELL)
        words = [f"BUILD={build_directory}", f"--old-file={program}", f"DESTDIR={stage}"]
        subprocess.run(
            ["make", "-s", "-C", ROOT, goal, *words, "PREFIX=/opt/x"], check=True, env=clean
        )


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    stage = tmp_path_factory.mktemp("stage")
    make("install", stage)
    return stage / "opt" / "x"


@pytest.fixture
def on_path(prefix, monkeypatch):
    monkeypatch.setenv("PATH", f"{prefix / 'bin'}:{os.environ['PATH']}")


def test_uninstall_removes_what_install_made_and_no_more():
    stage = Path("a stage").absolute()
    make("install", stage)
    version = subprocess.check_output([stage / "opt/x/bin/dwell", "--version"], text=True)
    assert f"## {version.split()[1]}\n" in (ROOT / "CHANGELOG.md").read_text()
    notes = stage / "opt/x/share/doc/dwell/notes"
    notes.touch()
    make("uninstall", stage)
    assert [path for path in stage.rglob("*") if path.is_file()] == [notes]


def test_the_man_page_says_all_that_help_does(prefix):
    shown = subprocess.run(
        ["man", "--warnings", "-M", prefix / "share/man", "dwell"],
        env={**os.environ, "MANWIDTH": "2000", "LC_ALL": "C.UTF-8"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert not shown.stderr
    page = " ".join(shown.stdout.replace("`", "").split())
    for command in command_names():
        for line in dwell("help", command).stdout.replace("`", "").splitlines():
            if line not in ("Options", "Examples"):
                assert " ".join(line.removeprefix("usage:").split()) in page


@pytest.fixture(params=["bash", "zsh"])
def tab(request, prefix, on_path):
    """Types a line and a tab into a real shell, and returns the words that a command would get."""
    if request.param == "bash":
        command = "bash --norc"
        setup = f"source {prefix}/share/bash-completion/completions/dwell"
    else:
        command = "zsh -f"
        setup = f"fpath+={prefix}/share/zsh/site-functions; autoload compinit; compinit -uD"
    shell = pexpect.spawn(
        command, env={**os.environ, "TERM": "dumb"}, encoding="utf-8", timeout=PATIENCE_S
    )
    shell.sendline(f"set -o emacs; {setup}; show() {{ printf '<%s>' \"$@\"; echo; }}; show ready")
    shell.expect("<ready>")

    def complete(line):
        shell.sendline(f"{line}\t\x01show ")
        shell.expect(r"<dwell>(.*?)\r\n")
        return shell.match[1][1:-1].split("><")

    yield complete
    shell.close(force=True)


def test_completion(tab):
    shutil.copy(SAVED, "my saved.dwell")
    for typed, last in {
        "summ": "summary",
        "--vers": "--version",
        "my": "my saved.dwell",
        "help calltr": "calltree",
        "export speed": "speedscope",
        "functions --form": "--format",
        "functions --format js": "json",
        "functions --format=js": "--format=json",
        "functions --state running,lock": "running,lock-wait",
        "functions --state 'lock": "lock-wait",
        "functions -e my": "my saved.dwell",
        "functions -r my": "my",
        "record -- cat my": "my saved.dwell",
        "callers -e my\\ saved.dwell post_e": "post_entry",
    }.items():
        assert tab(f"dwell {typed}")[-1] == last, typed


def test_a_completed_name_is_never_run(tab):
    name = f"z{os.getpid() % 10**5}:$(: >x)"
    with Target(Path(shutil.copy(build("deep.c"), name)).absolute(), 0, 0):
        for words in "", "pmp -p ":
            assert tab(f"dwell {words}{name.split(':')[0]}")[-1] == name
    assert not Path("x").exists()


@pytest.fixture
def example(prefix, on_path, ledgerd):
    def start(name):
        script = prefix / "share/doc/dwell/examples" / name
        return subprocess.Popen([script, str(ledgerd.pid)], stdout=subprocess.PIPE, text=True)

    return start


def test_the_triage_example(example):
    front = example("triage")
    assert "mutex ledger_lock" in front.communicate()[0].split("\nLocks:\n")[1]
    assert front.returncode == 0 and Path("triage.html").stat().st_size


def test_the_flight_recorder_example(example, ledgerd):
    front = example("flight-recorder")
    assert front.stdout.readline() == "recording\n"
    front.send_signal(signal.SIGUSR1)
    wait_until(lambda: list(Path().glob("asked-*.dwell")), "there is a snapshot")
    ledgerd.close()
    front.communicate()
    assert front.returncode == 0
    assert "audit" in [row["name"] for row in rows("threads", "-e", *Path().glob("exit-*.dwell"))]


def test_the_lock_pileups_example(example, ledgerd):
    front = example("lock-pileups")
    notes = Path("pileups.txt")
    wait_until(lambda: notes.exists() and ",serve," in notes.read_text(), "it has seen a pile-up")
    ledgerd.close()
    front.communicate()
    assert front.returncode == 0
