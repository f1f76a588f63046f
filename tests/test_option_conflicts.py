"""An option is either honoured or refused, and a file that is named twice is read once."""

import os
import shutil
from pathlib import Path

import pytest
from harness import ROOT, dwell, folded

pytestmark = pytest.mark.quick

DATA = ROOT / "tests" / "data"
SETTINGS = ["--rate 5", "--budget 1%", "--follow on", "--keep 5s", "--limit 1M", "--kernel"]
SETTINGS += ["--engine perf", "--events page-faults", "--trace main", "--latency"]


@pytest.fixture(autouse=True)
def copy_inputs():
    shutil.copyfile(DATA / "format-2.dwell", "in.dwell")
    shutil.copyfile(DATA / "gdb.log", "in.log")


def get_refusal(command):
    result = dwell("-c", command, status=2)
    assert not result.stdout
    return result.stderr


@pytest.mark.parametrize(
    "command",
    ["functions -e in.dwell", "pmp in.log", "archive in.dwell", "diff in.dwell in.dwell"],
)
def test_settings_are_refused_where_nothing_is_collected(command):
    for option in SETTINGS:
        assert f"{option.split()[0]} does not go with" in get_refusal(f"{command} {option}")


def test_every_command_that_reads_an_experiment_refuses_a_rate():
    commands = """annotate callers calls calltree disasm header lines locks objects overhead pmp
        save states summary syncs syscalls threads timeline where archive""".split()
    for command in *commands, "thread 1", "export folded", "sql 'SELECT 1'", "diff 0..1 1..2":
        assert "--rate does not go with" in get_refusal(f"{command} -e in.dwell -r 5")


# No process can have this pid, and the refusal comes before any attempt to attach.
@pytest.mark.parametrize(
    "command, option",
    [
        ("functions -p 99999999 --latency", "--latency"),
        ("functions -e in.dwell --debug-path x", "--debug-path"),
        ("functions -e in.dwell --phase a --phase b", "--phase"),
        ("functions -e in.dwell -o a -o b", "--output"),
        ("header -e in.dwell --thread x", "--thread"),
        ("header -e in.dwell --from 1", "--from"),
        ("where -p 99999999 -r 5", "--rate"),
        ("where -e in.dwell --blame", "--blame"),
        ("pmp -p 99999999 --trace main", "--trace"),
        ("pmp -e in.dwell -i 5", "--iterations"),
        ("pmp in.log --blame", "--blame"),
        ("diff in.dwell in.dwell -p 99999999", "--pid"),
        ("diff 0..1 1..2 -e in.dwell --to 1", "--to"),
        ("archive in.dwell -d 1", "--duration"),
        ("archive in.dwell --redact -o r --source-map a=b", "--source-map"),
        ("save a.dwell -o b.dwell -e in.dwell", "-o"),
        ("calls -e in.dwell --threads --callers", "--callers"),
        ("syscalls -e in.dwell --by thread --sort longest", "--sort"),
        ("thread 1 -e in.dwell --blocks --blockedby", "--blockedby"),
        ("overhead -p 99999999 --collector true --engine perf", "--engine"),
        ("trace main -d 1", "--duration"),
        ("trace main -o out", "--output"),
        ("sql -e in.dwell -r 5", "QUERY"),
        ("trace --latency", "--latency"),
        ("when --once", "--once"),
        ("when every 1s { echo } -o out", "--output"),
        ("collect rate 5 --format json", "--format"),
        ("control --to 99999999", "--to"),
    ],
)
def test_an_option_with_no_effect_is_refused(command, option):
    assert option in get_refusal(command)
    assert sorted(os.listdir()) == ["in.dwell", "in.log", "tmp"]


def test_the_shell_takes_a_process_or_an_experiment():
    assert "--pid does not go" in dwell("-e", "in.dwell", "-p", 99999999, status=2).stderr


def test_header_is_unaffected_by_the_shells_filters():
    filtered = dwell("-c", "filter --thread none --metric none; header", "in.dwell")
    assert filtered.stdout == dwell("header", "-e", "in.dwell").stdout


def test_where_honours_fold():
    assert "#0   main " not in dwell("where", "-e", "in.dwell").stdout
    assert "#0   main " in dwell("where", "-e", "in.dwell", "--fold", "system").stdout


def test_a_file_that_is_named_twice_is_read_once():
    os.symlink("in.dwell", "symlink.dwell")
    os.link("in.dwell", "hardlink.dwell")
    names = "in.dwell", "in.dwell", "symlink.dwell", "hardlink.dwell", Path("in.dwell").absolute()
    assert folded("-e", *names) == folded("-e", "in.dwell")
    result = dwell("-c", "open in.dwell symlink.dwell; export folded")
    assert result.stdout == dwell("export", "folded", "-e", "in.dwell").stdout
    assert "symlink.dwell is the same file as in.dwell" in result.stderr
    assert dwell("pmp", "in.log", "./in.log").stdout == dwell("pmp", "in.log").stdout
