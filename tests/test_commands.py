"""Batches, one-shots and their output."""

import csv
import io
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import DWELL, ROOT, Target, build, dwell, folded, rows, share

SAVED = ROOT / "tests" / "data" / "format-1.dwell"


def command_names():
    return re.findall(r"^  ([a-z]+)  +(?!\[|-c|COMMAND)", dwell("help").stdout, re.M)


def test_every_example_in_help_runs(tmp_path):
    # Under a name of its own, so that no other process can answer to it.
    name = f"ledger{os.getpid()}"
    program = shutil.copy(build(str(ROOT / "doc" / "examples" / "ledgerd.c")), name)
    with Target(f"./{program}", 600) as target:
        for command in sorted(set(command_names()) - {"top"}):  # which test_diagnosis.py runs
            examples = dwell("help", command).stdout.split("\nExamples\n")[1].splitlines()
            assert examples
            for number, example in enumerate(examples):
                folder = tmp_path / f"{command}{number}"
                folder.mkdir()
                shutil.copy(SAVED, folder / "test.1.dwell")
                example = example.replace("4130", str(target.pid))
                dwell("-c", re.sub(r"ledgerd\b(?!\.)", name, example), cwd=folder)


def test_the_ways_in_agree(spinner):
    script = Path("steps")
    script.write_text(f"#!{DWELL} -f\npmp --thread idle\n")
    script.chmod(0o755)
    expected = dwell("pmp", "-p", spinner.pid, "--thread", "idle").stdout
    assert re.fullmatch(r"      2 \S*pthread_cond_wait,idle,\S+\n", expected)
    assert dwell("-c", "pmp --thread idle", spinner.pid).stdout == expected
    assert dwell("-f", script, spinner.pid).stdout == expected
    assert dwell(script, spinner.pid).stdout == expected
    assert dwell(spinner.pid, input="pmp --thread idle\n").stdout == expected
    assert subprocess.check_output(["./steps", str(spinner.pid)], text=True) == expected
    assert sorted(os.listdir()) == ["steps", "tmp"] and not os.listdir("tmp")


@pytest.mark.parametrize(
    "script",
    [
        b"\xef\xbb\xbfecho a\r\n\r\n  ECHO   b  \r\n",
        b"echo a\recho b",
        b"# note\n\techo a ;; echo 'b' # more\n",
    ],
)
def test_scripts_as_people_save_them(script):
    Path("steps").write_bytes(script)
    assert dwell("-f", "steps").stdout == "a\nb\n"


def test_a_utf16_script_is_named_as_such():
    Path("steps").write_text("echo a\n", encoding="utf-16")
    assert "UTF-16" in dwell("-f", "steps", status=2).stderr


def test_a_script_stops_at_its_first_failure_and_names_the_line():
    Path("steps").write_text("echo a\n\nopen missing.dwell\necho b\n")
    result = dwell("-f", "steps", status=1)
    assert result.stdout == "a\n"
    assert "steps:3: cannot open missing.dwell" in result.stderr


@pytest.mark.parametrize(
    "line, message",
    [
        ("func", "write out functions"),
        ("nonsense", "unknown command 'nonsense'"),
        ("functions", "nothing to report on"),
        ("functions --form json", "has no option '--form'"),
        ("functions --format", "needs a value"),
        ("functions --format xml", "text, json, csv"),
        ("functions --state asleep", "unknown state 'asleep'"),
        ("functions --focus '('", "--focus"),
        ("functions --from 2 --to 1", "later than"),
        ("functions -e a -p 1", "does not go with"),
        ("wait 5parsecs", "not a duration"),
        ("wait 99999999h", "longer than the limit"),
        ("collect rate 0", "from 1 to 10000"),
        ("collect budget lots", "not a percentage"),
        ("collect on off", "takes no value"),
        ("echo 'open", "quote is not closed"),
        ("echo a >", "needs a file"),
        ("export", "usage: export"),
    ],
)
def test_bad_usage_names_its_cause(line, message):
    assert message in dwell("-c", line, status=2).stderr


def test_a_script_that_sources_itself_is_refused():
    Path("loop").write_text("source loop\n")
    assert "nested deeper" in dwell("-f", "loop", status=1).stderr


def test_redirection_pipes_and_aliases():
    script = "echo a > f; echo b >> f; echo c | tr c d; !cat f; alias two 'echo x; echo'; two y; alias echo=echo z; echo"
    assert dwell("-c", script).stdout == "d\na\nb\nx\ny\nz\n"
    assert "exited with status 3" in dwell("-c", "echo | exit 3", status=1).stderr
    assert "No space left" in dwell("-c", "echo a > /dev/full", status=1).stderr


def test_a_failing_command_leaves_its_output_file_alone():
    Path("kept").write_text("precious\n")
    dwell("functions", "-e", "missing.dwell", "-o", "kept", status=1)
    dwell("-c", "functions -e missing.dwell > new", status=1)
    assert Path("kept").read_text() == "precious\n" and not Path("new").exists()


def test_an_ambiguous_name_lists_the_candidates():
    program = "./" + shutil.copy(build("deep.c"), f"twin{os.getpid()}")
    with Target(program, 0, 0) as first, Target(program, 0, 0) as second:
        message = dwell("pmp", "-p", program[2:], status=1).stderr
        both = rows("threads", "-p", first.pid, "-p", second.pid)
    assert str(first.pid) in message and str(second.pid) in message
    assert {row["pid"] for row in both} == {first.pid, second.pid}


def test_functions_counts_recursion_once_and_agrees_with_folded(experiment):
    functions = {row["function"]: row for row in rows("functions", "-e", experiment)}
    stacks = folded("-e", experiment)
    del functions["clock_gettime"]  # the C library and the vDSO each have one
    for name, row in functions.items():
        total = sum(us for stack, us in stacks.items() if name in stack)
        own = sum(us for stack, us in stacks.items() if stack[-1] == name)
        assert (row["total_wall"], row["own_wall"]) == pytest.approx((total / 1e6, own / 1e6))
    assert functions["descend"]["total_cpu"] > 0 and functions["idle"]["total_cpu"] == 0
    table = list(
        csv.DictReader(io.StringIO(dwell("functions", "-e", experiment, "--format", "csv").stdout))
    )
    assert {row["function"] for row in table} >= functions.keys()


def test_filters(spinner):
    script = "collect on; mark one; wait 0.2; mark two; wait 0.2; collect off; save"
    dwell("-c", script, spinner.pid)

    def total(*filters):
        return sum(folded("-e", "test.1.dwell", *filters).values())

    whole = total()
    assert total("--thread", "idle") == total("--thread", "i*") == whole / 2
    assert total("--thread", spinner.pid) == total("--syscall", "read") == whole / 4
    assert total("--state", "running,cpu-wait") == total("--focus", "^desc") == whole / 4
    assert total("--ignore", "descend") == whole * 3 / 4
    assert total("--from", "100ms", "--to", "0.3") == 4 * 200000
    assert total("--phase", "one") + total("--phase", "two") == pytest.approx(whole, rel=0.2)
    assert total("-e", shutil.copy("test.1.dwell", "copy.dwell")) == 2 * whole
    kept = dwell("-c", "filter --thread idle; export folded; filter clear", "test.1.dwell").stdout
    assert kept == dwell("export", "folded", "-e", "test.1.dwell", "--thread", "idle").stdout
    assert (
        "no mark named" in dwell("functions", "-e", "test.1.dwell", "--phase", "x", status=1).stderr
    )
    assert (
        "no thread has"
        in dwell("functions", "-e", "test.1.dwell", "--thread", "x", status=1).stderr
    )


def test_a_system_call_goes_by_its_usual_name_and_a_slip_is_refused():
    assert (
        folded("-e", SAVED, "--syscall", "READ") == folded("-e", SAVED, "--syscall", "read") != {}
    )
    assert folded("-e", SAVED, "--syscall", "pread") == {}
    assert "no system call 'raed'" in dwell("syscalls", SAVED, "--syscall", "raed", status=1).stderr
    assert "--syscall sendto" in dwell("callers", "sendto", SAVED, status=1).stderr


def test_experiments_need_not_each_have_an_option():
    assert folded(SAVED, SAVED) == folded("-e", SAVED, SAVED) == folded("-e", SAVED, "-e", SAVED)


def test_reports_work_in_the_middle_of_a_collection(spinner):
    script = "set format json; collect on; wait 0.1; header; wait 0.1; header; collect reset; collect status"
    output = dwell("-c", script, spinner.pid).stdout
    first, second, status = (json.loads(part + "]}")["rows"][0] for part in output.split("]}")[:3])
    assert second["duration"] >= first["duration"] + 0.1 >= 0.2
    assert status["collection"] == "on" and status["collected"] < second["duration"]


def test_pmp_takes_pt_pmp_options(spinner):
    result = dwell(
        "pmp", "--pid", spinner.pid, "-i", 3, "-s", 0, "-l", 1, "-d", "gdb", "--readnever"
    )
    lines = result.stdout.splitlines()
    assert sum(int(line[:7]) for line in lines) == 12
    assert int(lines[0][:7]) == 6 and not any("," in line for line in lines)


def test_where_picks_frames_and_threads(spinner):
    frames = rows("where", 2, spinner.pid, "-p", spinner.pid)
    assert [(row["tid"], row["frame"]) for row in frames] == [(spinner.pid, 0), (spinner.pid, 1)]
    assert "no thread 999999" in dwell("where", 999999, "-p", spinner.pid, status=1).stderr


def test_a_targets_names_stay_text():
    with Target(build("shares.c"), "names") as target:
        dwell("record", "-p", target.pid, "-d", 0.1, "-o", "n.dwell")
    for command in (
        ["threads"],
        ["where"],
        ["export", "folded", "--threads"],
        ["threads", "--format", "csv"],
    ):
        output = dwell(*command, "-e", "n.dwell").stdout
        assert "\x1b" not in output and "two\\x0alines" in output
    names = [row["name"] for row in csv.DictReader(io.StringIO(output))]
    assert "'=\\x1b[31m\\xff\"<b>,;" in names
    assert share(folded("-e", "n.dwell", "--threads"), '=\\x1b[31m\\xff"<b>,:') > 0


def test_a_decimal_comma_locale_changes_nothing(shell_command):
    shell_command("localedef -i de_DE -f UTF-8 ./de_DE.UTF-8")
    german = {**os.environ, "LOCPATH": os.getcwd(), "LC_ALL": "de_DE.UTF-8"}
    for form in "text", "json", "csv":
        command = ["functions", "-e", SAVED, "--to", "0.25", "--format", form]
        assert dwell(*command, env=german).stdout == dwell(*command).stdout


def test_a_pipe_whose_reader_has_left_is_no_failure(spinner):
    dwell("-c", f"alias both 'wait 0.1; where -p {spinner.pid}'; both | true")


def test_where_and_thread_take_a_threads_name(ledgerd):
    source = "-p", ledgerd.pid
    found = rows("where", 2, "aud*", *source)
    assert [(row["thread"], row["frame"]) for row in found] == [("audit", 0), ("audit", 1)]
    assert dwell("thread", "audit", *source).stdout.startswith(f'thread {found[0]["tid"]} "audit"')
    assert "threads are named '*'" in dwell("thread", "*", *source, status=1).stderr
    for command in "where", "thread":
        assert "`threads` lists them" in dwell(command, "nobody", *source, status=1).stderr
