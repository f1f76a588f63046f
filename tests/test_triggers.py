"""`when`: its conditions, its blocks, and where it fires."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import Target, build, dwell, rows, start_dwell
from test_prompt import OFF, ON, enter, leave, terminal  # noqa: F401


@pytest.fixture
def moody():
    with Target(build("moods.c")) as target:
        target.wait_until_blocked()
        yield target


def listed(script):
    return json.loads(dwell("-c", f"{script}\nwhen --format json").stdout)["rows"]


def test_conditions_as_people_write_them():
    conditions = (
        "every 10s|Every 500 ms|timer 2|AFTER 1min|signal USR1|sig usr2|SIGUSR1|signal 12|cpu>150%"
        "|CPU >= 150 %|cpu below 5|memory > 2G|rss>=512 MiB|free < 200M|free memory under 1g"
        "|heap > 90%|Java heap over 80"
        "|8 threads lock-wait|1 thread in Disk_Wait|8+ threads lock-wait, cond-wait|lock-wait >= 8"
        "|threads running < 1|stuck 5s|stuck for 5 min worker*|stuck 5 main|in 'a{2}'|deadlock|exit"
    ).split("|")
    found = listed("\n".join(f"when {condition} {{echo}}" for condition in conditions))
    assert [row["condition"] for row in found] == [text.replace("'", "") for text in conditions]
    assert [row["holdoff"] for row in found] == 8 * [0] + 19 * [60] + [0]


def test_listing_and_deleting():
    three = "when exit { echo a }; when --once exit { echo b }; when exit { echo c } --holdoff 2"
    found = listed(three + "; when delete 1")
    assert [(row["number"], row["once"], row["holdoff"], row["commands"]) for row in found] == [
        (2, True, 0, "echo b"),
        (3, False, 2, "echo c"),
    ]
    assert listed(three + "; when delete all") == []
    assert "no trigger 4" in dwell("-c", three + "; when delete 4", status=1).stderr


@pytest.mark.parametrize(
    "line, message",
    [
        ("when cpu > 150%", "{ COMMANDS }"),
        ("when it rains { echo }", "'it rains' is not a condition"),
        ("when every 0 { echo }", "at least 10ms"),
        ("when signal TERM { echo }", "USR1 or USR2"),
        ("when cpu > lots { echo }", "not a percentage"),
        ("when 8 threads asleep { echo }", "unknown state 'asleep'"),
        ("when in ( { echo }", "regular expression"),
        ("when exit { echo; svae x }", "unknown command 'svae'"),
        ("when exit { where --deep }", "no option '--deep'"),
        ("when exit { when after 1 { when nothing { echo } } }", "not a condition"),
        ("alias oops svae; when exit { oops }", "unknown command 'svae'"),
        ("when exit { echo", "'{' is not closed"),
        ("when exit { echo } > file", "inside the braces"),
        ("when cpu > 5 --thread a { echo }", "--thread goes with"),
    ],
)
def test_a_slip_is_refused_when_the_trigger_is_set(line, message):
    assert message in dwell("-c", line, status=2).stderr
    assert os.listdir() == ["tmp"]


def test_limits():
    assert "nested deeper" in dwell("-c", 99 * "when exit {" + 99 * "}", status=1).stderr
    assert "100 triggers" in dwell("-c", 101 * "when exit { echo };", status=1).stderr
    assert "stdin:2: a '{' is not closed" in dwell(input="\nwhen exit {\n\n", status=2).stderr
    assert "1000 lines" in dwell(input="when exit {" + 2000 * "\n", status=2).stderr


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_blocks_nest_and_span_lines(ending):
    script = """\ufeffWHEN after 0 {  # it's a } comment
        echo 'a } b' | tr a A; echo kept > file

        when after 0 { !echo ${HOME} | wc -l
            !cat file; quit 3 }
    }
    wait 1h > elsewhere
    echo never
    """
    Path("steps").write_bytes(script.replace("\n", ending).encode())
    assert dwell("-f", "steps", status=3).stdout == "A } b\n1\nkept\n"


def test_a_script_that_does_not_wait_is_told_so():
    assert "put `wait` after them" in dwell("-c", "when every 1s { echo }").stderr


def test_triggers_do_not_fire_inside_each_other():
    script = (
        "when every 10ms { echo in; wait 50ms; echo out; when delete 1; when after 0 { quit } }"
    )
    assert dwell("-c", script + "; when after 0 { echo other }; wait 1h").stdout in (
        "other\nin\nout\n",
        "in\nout\nother\n",
    )


def test_a_failure_does_not_end_the_watch_but_fails_the_script():
    script = "when every 10ms { !echo >> count; !test $(wc -l < count) = 3; quit }; wait 1h"
    assert dwell("-c", script, status=1).stderr.count("trigger 1 (every 10ms) failed") == 2


def test_the_holdoff():
    script = "when free > 1K { echo once }; when free < 1K { echo never }; wait 0.35"
    assert dwell("-c", script).stdout == "once\n"
    script = "when free > 1K --holdoff 0 { !echo >> count; !test $(wc -l < count) = 2; quit 0 }"
    dwell("-c", script + "; wait 1h")


def test_a_signal_while_piped_input_is_idle():
    with start_dwell(stdin=subprocess.PIPE) as process:
        print("when signal USR1 {\n echo one }; when signal USR2 { quit 4 }", file=process.stdin)
        print("echo set", file=process.stdin, flush=True)
        assert process.stdout.readline() == "set\n"
        for _ in range(2):
            process.send_signal(signal.SIGUSR1)
            assert process.stdout.readline() == "one\n"
        process.send_signal(signal.SIGUSR2)
        assert process.wait() == 4


def test_triggers_fire_while_a_unix_command_runs():
    Path("await").write_text("until [ -e sign ]; do sleep 0.01; done; echo seen")
    assert dwell("-c", "when after 0 { echo > sign }; !sh await").stdout == "seen\n"


@pytest.mark.parametrize(
    "condition, mood, collection, cause",
    [
        ("cpu > 1%", "burn", "off", "% of a CPU"),
        ("memory > 50M", "grow", "off", "resident"),
        ("4 threads lock-wait", "queue", "off", "4 threads"),
        ("stuck 100ms", "queue", "off", '"queuer" waits for mutex gate'),
        ("stuck 100ms queu*", "queue", "on", '"queuer" waits for mutex gate'),
        ("in ^burn$", "burn", "off", "was seen in burn"),
        ("in ^burn$", "burn", "on", "was seen in burn"),
    ],
)
def test_a_condition_fires_once_it_holds_and_not_before(moody, condition, mood, collection, cause):
    script = f"""collect {collection}
        when {condition} {{ echo fired; quit }}
        wait 0.1; echo calm; wait"""
    with start_dwell("-c", script, moody.pid) as process:
        assert process.stdout.readline() == "calm\n"
        moody.ask(mood)
        output, notices = process.communicate()
    assert (output, process.returncode) == ("fired\n", 0)
    assert cause in notices


def test_a_function_is_named_in_an_incomplete_stack_too():
    with Target(build("oddities.c"), "blocked") as target:
        told = dwell("-c", "when in ^fiber_body$ { quit }; wait", target.pid).stderr
    assert "was seen in fiber_body" in told


def test_watching_wakes_no_blocked_thread_and_takes_none_for_stuck(moody):
    before = [status["voluntary_ctxt_switches"] for status in moody.statuses()]
    script = "when stuck 1ms { echo stuck }; when deadlock { echo deadlock }; wait 1.1"
    assert dwell("-c", script, moody.pid).stdout == ""
    assert [status["voluntary_ctxt_switches"] for status in moody.statuses()] == before
    assert os.listdir() == ["tmp"] and not os.listdir("tmp")


def test_the_same_deadlock_or_stuck_wait_fires_once():
    script = """when deadlock --holdoff 0.8 { echo deadlock; when after 1.5 { quit } }
        when stuck 1ms --holdoff 0.8 { echo stuck }; wait"""
    with Target(build("stuck.c"), "self") as target:
        dwell("-c", "when 1 thread lock-wait { quit }; wait", target.pid)
        result = dwell("-c", script, target.pid)
    assert sorted(result.stdout.split()) == ["deadlock", "stuck"]
    assert "DEADLOCK: a thread waits for a lock that it holds itself" in result.stderr


@pytest.mark.parametrize("mode", ["healthy", "timed"])
def test_contention_is_no_deadlock(mode):
    with Target(build("stuck.c"), mode) as target:
        assert dwell("-c", "when deadlock { echo fired }; wait 0.7", target.pid).stdout == ""


@pytest.mark.parametrize("waiting", ["attach {}; collect on; wait", "record -p {}"])
def test_at_exit_the_experiment_can_still_be_saved(moody, waiting):
    script = "when exit { save last.dwell }; when after 50ms { where > /dev/null; echo begun }; "
    with start_dwell("-c", script + waiting.format(moody.pid)) as process:
        assert process.stdout.readline() == "begun\n"
        moody.ask("exit")
        process.communicate()
    assert process.returncode == 0
    assert "idler" in {row["name"] for row in rows("threads", "-e", "last.dwell")}


@pytest.mark.parametrize("body", ["quit", "detach", "collect off; quit"])
def test_a_trigger_can_end_a_recording(moody, body):
    dwell("-c", f"when after 50ms {{ where; {body} }}; record -p {moody.pid} -o made.dwell")
    assert rows("threads", "-e", "made.dwell") and moody.is_free()


def test_a_trigger_cannot_take_a_recordings_experiment_away(moody, experiment):
    script = f"when after 0 {{ detach; open {experiment} }}; record -p {moody.pid} -o made.dwell"
    assert "`record` is under way" in dwell("-c", script, status=1).stderr
    assert experiment.exists()


def test_at_the_prompt(terminal, moody):  # noqa: F811
    shell = terminal(moody.pid)
    shell.expect(OFF)
    enter(shell, "when signal USR1 {", "> ")
    enter(shell, "collect on", "> ")
    assert "trigger 1 is set" in enter(shell, "}")
    enter(shell, "when signal USR2 { wait 1h }")
    shell.send("echo ha")
    shell.expect("echo ha")
    shell.kill(signal.SIGUSR1)
    shell.expect(ON + "echo ha")
    shell.kill(signal.SIGUSR2)
    shell.expect("collecting: ")
    shell.sendintr()
    shell.expect(ON + "echo ha")
    assert "half" in enter(shell, "lf", ON)
    enter(shell, "when exit {", "> ")
    shell.sendintr()
    shell.expect(ON)
    assert "when signal USR1 { collect on; }" in enter(shell, "history", ON)
    leave(shell)
