"""The interactive shell, on a pseudo-terminal."""

import os
import signal
import time
from pathlib import Path

import pexpect
import pytest
from harness import DWELL, PATIENCE_S, Target, build, dwell, is_running, rows

OFF, ON = r"(?<!\] )\(dwell\) ", r"\[on\] \(dwell\) "


@pytest.fixture
def terminal():
    started = []

    def start(*words, program=DWELL):
        environment = {**os.environ, "TERM": "dumb", "PS1": "sh> "}
        arguments = [str(word) for word in words]
        started.append(
            pexpect.spawn(
                str(program),
                arguments,
                encoding="utf-8",
                timeout=PATIENCE_S,
                env=environment,
                dimensions=(50, 200),
            )
        )
        return started[-1]

    yield start
    for child in started:
        child.close(force=True)


def enter(shell, line, prompt=OFF):
    shell.sendline(line)
    shell.expect("\n")
    shell.expect(prompt)
    return shell.before


def leave(shell):
    shell.sendeof()
    shell.expect(pexpect.EOF)
    shell.close()
    assert shell.exitstatus == 0


def test_collection_goes_on_at_the_prompt_and_ctrl_c_ends_only_the_command(terminal, spinner):
    shell = terminal(spinner.pid)
    shell.expect(OFF)
    assert "test.1.dwell" in enter(shell, "collect on", ON)
    shell.sendline("wait 1h")
    shell.expect("collecting: ")
    shell.sendintr()
    shell.expect(ON)
    shell.send("half a line")
    shell.sendintr()
    shell.expect(ON)
    assert "descend" in enter(shell, "func", ON)
    assert "write out" in enter(shell, "h", ON)
    enter(shell, "collect off")
    leave(shell)
    assert rows("header", "-e", "test.1.dwell")[0]["duration"] > 0.25
    assert spinner.is_free()


def test_ctrl_c_in_the_middle_of_typing_always_brings_the_prompt_back(terminal):
    """It throws away the keys that dwell has been told of, and is just about to read."""
    shell = terminal()
    shell.expect(OFF)
    shell.delaybeforesend = None
    for count in range(300):
        shell.send("half a line " * 20)
        time.sleep(count * 1e-6)
        shell.sendintr()
        shell.expect(OFF)
    leave(shell)


def test_completion(terminal, spinner):
    shell = terminal(spinner.pid)
    shell.expect(OFF)
    enter(shell, "where")
    for typed, completed in [
        ("functi", "functions "),
        ("collect sta", "collect status "),
        ("functions --foc", "--focus "),
        ("functions --focus watch_the", "watch_the_clock "),
        ("functions --state lock", "lock-wait "),
        ("attach dwell-coll", "dwell-collector "),
    ]:
        shell.send(typed + "\t")
        shell.expect_exact(completed)
        shell.sendintr()
        shell.expect(OFF)


def test_history_and_the_startup_file(terminal):
    Path(".dwellrc").write_text("alias hello echo from the file\n")
    shell = terminal()
    shell.expect(OFF)
    assert "from the file" in enter(shell, "hello")
    leave(shell)
    shell = terminal()
    shell.expect(OFF)
    assert "1  hello" in enter(shell, "history")
    dwell("-c", "hello", status=2)


def test_the_prompt_tells_of_the_targets_exit(terminal):
    with Target(build("lifecycle.c"), "exit") as target:
        shell = terminal(target.pid)
        shell.expect(OFF)
        enter(shell, "collect on; wait 0.1", ON)
        target.ask()
        shell.expect("has exited")
        shell.expect(OFF)
        assert "spinner" in enter(shell, "functions")


def test_a_program_run_from_the_prompt_gets_the_terminal_when_it_needs_it(terminal):
    shell = terminal()
    shell.expect(OFF)
    shell.sendline("run sh -c 'read word; echo got $word'; wait")
    shell.expect("started sh")
    shell.sendline("this")
    shell.expect("got this")
    shell.expect("exited with status 0")
    shell.expect(OFF)
    assert "back" in enter(shell, "echo back")


def test_a_recorded_program_keeps_job_control_and_ctrl_c(terminal):
    shell = terminal("--norc", "-i", program="/bin/bash")
    shell.expect("sh> ")
    script = (
        'trap "echo caught" INT; echo started; while read w || :; do [ "$w" = end ] && exit 5; done'
    )
    shell.sendline(f"{DWELL} record -r 1000 -- sh -c '{script}'")
    shell.expect("started\r")
    shell.sendcontrol("z")
    shell.expect("Stopped")
    shell.sendline("fg")
    shell.expect("record -r")
    shell.sendline("nothing")
    shell.expect("nothing")
    while shell.expect(["caught\r", pexpect.TIMEOUT], timeout=0.3):
        shell.sendintr()
    shell.sendline("end")
    shell.expect("the experiment is in")
    shell.sendline("echo status $?")
    shell.expect("status 5")


def test_a_hangup_closes_the_experiment(terminal, spinner):
    shell = terminal(spinner.pid)
    shell.expect(OFF)
    enter(shell, "collect on; wait 0.1", ON)
    shell.kill(signal.SIGHUP)
    shell.expect(pexpect.EOF)
    assert rows("header", "-e", "test.1.dwell")[0]["duration"] >= 0.1
    assert is_running(spinner.pid)
