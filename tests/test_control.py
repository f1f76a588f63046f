"""`control`: commands sent to a running dwell."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import NOBODY
from harness import (
    DWELL,
    PATIENCE_S,
    Target,
    build,
    children_of,
    dwell,
    is_running,
    rows,
    start_dwell,
    wait_until,
)
from test_prompt import OFF, ON, enter, leave, terminal  # noqa: F401


@pytest.fixture
def idler():
    with Target(build("moods.c")) as target:
        yield target


@pytest.fixture
def start():
    started = []

    def start_one(*words):
        pid = int(dwell("control", "start", *words).stdout)
        started.append((pid, os.pidfd_open(pid)))
        return pid

    yield start_one
    for pid, handle in started:
        try:
            signal.pidfd_send_signal(handle, signal.SIGTERM)
        except ProcessLookupError:
            pass
        os.close(handle)
        wait_until(lambda pid=pid: not is_running(pid), "dwell has left")


def names_of(pid):
    # ls passes over a descriptor that is closed meanwhile.
    links = subprocess.run(["ls", "-l", f"/proc/{pid}/fd"], capture_output=True, text=True).stdout
    found = re.findall(r" 00010000 .* (\d+) @(dwell/\S+)", Path("/proc/net/unix").read_text())
    return [name for inode, name in found if f"socket:[{inode}]" in links]


def test_output_notices_and_status_come_back(start, idler):
    pid = start("-p", idler.pid)
    assert rows("control") == [{"dwell": pid, "pid": idler.pid, "name": "moods"}]
    assert "recording into test.1.dwell" in dwell("control", "mark load; collect on").stderr
    assert dwell("control", "echo a | tr a b; !echo c").stdout == "b\nc\n"
    assert dwell("control", "echo", "a; b").stdout == "a; b\n"
    assert "unknown command" in dwell("control", "nonsense", status=2).stderr
    assert "status 3" in dwell("control", "!exit 3", status=1).stderr
    assert "control start --" in dwell("control", "run true", status=1).stderr
    assert "longer than the limit" in dwell("control", 70000 * "x", status=2).stderr
    dwell("control", "wait 50ms; mark end; quit")
    assert rows("threads", "-e", "test.1.dwell", "--phase", "load")
    assert "no dwell of yours" in dwell("control", "echo", status=1).stderr
    assert idler.is_free()


def test_choosing_among_several(start, idler, spinner):
    first, second = start("-p", idler.pid), start("-p", spinner.pid)
    message = dwell("control", "quit", status=1).stderr
    assert "--to" in message and str(first) in message and str(spinner.pid) in message
    for to, expected in (first, first), (spinner.pid, second), ("moods", first):
        assert int(dwell("control", "--to", to, "!echo $PPID").stdout) == expected
    assert "no dwell of yours is '1'" in dwell("control", "--to", 1, "echo", status=1).stderr


def test_a_start_that_fails_says_why_and_leaves_nothing():
    assert "no process is named" in dwell("control", "start", "-p", "no such", status=1).stderr
    assert "needs -p" in dwell("control", "start", status=2).stderr
    assert os.listdir() == ["tmp"]


def test_it_leaves_with_its_target(start, idler):
    pid = start("-p", idler.pid)
    dwell("control", "collect on; wait 10ms; when exit { save last.dwell }")
    idler.ask("exit")
    wait_until(lambda: not is_running(pid), "dwell has left")
    assert rows("threads", "-e", "last.dwell")


def test_it_can_start_a_program(start):
    start("--", "sh", "-c", "echo begun; until [ -e sign ]; do sleep 0.01; done")
    try:
        assert "on" in dwell("control", "collect status").stdout.split()
        wait_until(lambda: "begun" in next(Path().glob("dwell-*.log")).read_text(), "it has begun")
    finally:
        Path("sign").touch()


def test_paths_are_the_senders(start, idler):
    start("-p", idler.pid)
    for name in "a", "b":
        Path(name).mkdir()
    dwell("control", "collect on; wait 10ms", cwd="a")
    dwell("control", "save copy.dwell; pmp > stacks; when after 0 { echo > later }", cwd="b")
    wait_until(Path("b/later").exists, "the trigger has fired")
    assert "idle" in dwell("control", "functions; quit").stdout
    assert os.listdir("a") == ["test.1.dwell"]
    assert sorted(os.listdir("b")) == ["copy.dwell", "later", "stacks"]


def test_a_recorded_program_can_mark_its_own_phases():
    script = f"until {DWELL} control --to $$ mark load; do :; done; ls -l /proc/$$/fd; sleep 0.1"
    assert "socket:" not in dwell("record", "--follow", "off", "--", "sh", "-c", script).stdout
    assert "load" in dwell("header", "-e", "test.1.dwell").stdout


def test_a_scripts_unix_command_can_send_too():
    Path("load").write_text(f"until {DWELL} control echo hello; do :; done")
    assert dwell("-c", "!sh load").stdout == "hello\n"


def test_no_child_gets_the_sockets(start, idler):
    pid = start("-p", idler.pid)
    assert len(names_of(pid)) == 2
    output = dwell("control", f"detach; attach {idler.pid}; !ls -l /proc/self/fd").stdout
    assert "socket:" not in output
    assert not [name for child in children_of(pid) for name in names_of(child)]


def test_no_sender_can_hold_it_up(start, idler):
    name = names_of(start("-p", idler.pid))[0]
    silent = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(80)]
    for caller in silent:
        caller.connect("\0" + name)
    silent[-1].send(b"not a request")
    with start_dwell("control", "!head -c 1000000 /dev/zero; echo > written") as unread:
        wait_until(Path("written").exists, "the output has been written")
        with start_dwell("control", "echo begun; wait; wait 1h") as killed:
            assert killed.stdout.readline() == "begun\n"
            killed.kill()
        assert dwell("control", "echo alive").stdout == "alive\n"
        assert len(unread.communicate()[0]) == 1000000
    for caller in silent:
        caller.close()


def as_nobody(code, *words):
    prologue = f"""import os, socket, sys
os.setuid({NOBODY})
s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
name = chr(0) + sys.argv[1]
"""
    return [sys.executable, "-c", prologue + code, *words]


def test_another_user_cannot_send(as_root, start, idler):
    code = """s.connect(name)
try:
    socket.send_fds(s, [b"/\\0echo"], [os.memfd_create("a"), os.memfd_create("b")])
    print(len(s.recv(9999)))
except ConnectionError:
    print(0)"""
    command = as_nobody(code, names_of(start("-p", idler.pid))[0])
    assert subprocess.check_output(command, timeout=PATIENCE_S) == b"0\n"
    command[2] = command[2].replace(f"setuid({NOBODY})", "setuid(0)")
    assert subprocess.check_output(command, timeout=PATIENCE_S) != b"0\n"


def test_another_users_socket_is_not_taken_for_a_dwell(as_root, start, idler):
    pid = start("-p", idler.pid)
    code = f"""s.bind(name.replace("/{pid}/", f"/{{os.getpid()}}/")); s.listen()
print("ready", flush=True); input()"""
    with Target(*as_nobody(code, names_of(pid)[0])) as squatter:
        assert [row["dwell"] for row in rows("control")] == [pid]
        assert int(dwell("control", "!echo $PPID").stdout) == pid
        dwell("control", "--to", squatter.pid, "echo", status=1)


def test_at_the_prompt(terminal, idler):  # noqa: F811
    shell = terminal(idler.pid)
    shell.expect(OFF)
    shell.send("echo ha")
    shell.expect("echo ha")
    status = dwell("control", "collect on; collect status --format json").stdout
    assert json.loads(status)["rows"][0]["collection"] == "on"
    shell.expect(ON + "echo ha")
    assert "half" in enter(shell, "lf", ON)
    leave(shell)
