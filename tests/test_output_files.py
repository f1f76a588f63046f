"""Output files are private, replace their destination atomically, and never destroy an input."""

import os
import resource
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import pytest
from harness import DWELL, ROOT, Target, build, dwell, rows, start_dwell, wait_until

pytestmark = pytest.mark.quick

DATA = ROOT / "tests" / "data"
OTHER_UID = 65534
EARLIER_CONTENT = b"earlier\n"

# Each command with the file that it writes.
REPLACING_COMMANDS = {
    "export callgrind -e in.dwell -o out": "out",
    "export -e in.dwell -o out.html": "out.html",
    "export pprof -e in.dwell -o out": "out",
    "functions -e in.dwell -o out": "out",
    "pmp in.log -o out": "out",
    "header -e in.dwell > out": "out",
    "help > out": "out",
    "open in.dwell; save out.dwell --force": "out.dwell",
    "open in.dwell; snapshot out.dwell --force": "out.dwell",
    "open in.dwell; snapshot out.folded --force": "out.folded",
    "import in.log -o out.dwell --force": "out.dwell",
    "symbolize in.dwell": "in.dwell",
    "archive in.dwell": "in.dwell",
}


@pytest.fixture(autouse=True)
def copy_inputs():
    shutil.copyfile(DATA / "format-2.dwell", "in.dwell")
    shutil.copyfile(DATA / "gdb.log", "in.log")


def read_directory():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def limit_file_size(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def get_mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.mark.parametrize("command, path", REPLACING_COMMANDS.items())
def test_destination_survives_a_write_error_and_is_then_replaced_privately(command, path):
    if not os.path.exists(path):
        Path(path).write_bytes(EARLIER_CONTENT)
    os.chmod(path, 0o644)
    before = read_directory()
    failure = dwell("-c", command, preexec_fn=limit_file_size(16), status=1)
    assert "cannot " in failure.stderr and read_directory() == before
    dwell("-c", command, umask=0o022)
    assert get_mode(path) == 0o600 and read_directory().keys() == before.keys()
    assert Path(path).read_bytes() != EARLIER_CONTENT


def test_new_files_are_private_and_absent_after_an_error():
    commands = ["archive in.dwell --redact -o r.dwell", "symbolize in.dwell -o s.dwell"]
    commands += ["import in.log", "export trace -e in.dwell -o trace"]
    for command in commands:
        dwell("-c", command, preexec_fn=limit_file_size(16), status=1)
    dwell("-c", "functions -e missing.dwell >> appended", status=1)
    assert read_directory().keys() == {"in.dwell", "in.log"}
    dwell("-c", "; ".join([*commands, "echo a >> appended"]), umask=0)
    created = ["r.dwell", "r.dwell.key", "s.dwell", "test.1.dwell", "trace", "appended"]
    assert [get_mode(path) for path in created] == [0o600] * len(created)


def test_destination_survives_a_full_disk(as_root):
    os.mkdir("small")
    script = f"""mount -t tmpfs -o size=8k none small && echo earlier > small/out.html &&
        ! {DWELL} export -e in.dwell -o small/out.html && ls small && cat small/out.html"""
    result = subprocess.run(["unshare", "-m", "sh", "-c", script], capture_output=True, text=True)
    assert result.stdout == "out.html\nearlier\n" and "No space left" in result.stderr


@pytest.mark.parametrize(
    "command",
    [
        "pmp in.log -o in.log",
        "pmp in.log -o symlink",
        "pmp hardlink > ./in.log",
        "pmp in.log >> hardlink",
        "pmp - -o in.log",
        "import in.log -o symlink --force",
        "source script > script",
        "source script",
        "archive --reveal key in.log > key",
        "archive --reveal key in.log > in.log",
        "summary -o program -- ./program",
        "record --force -o program -- ./program",
    ],
)
def test_an_input_is_refused_as_the_output(command):
    os.symlink("in.log", "symlink")
    os.link("in.log", "hardlink")
    shutil.copy("/bin/true", "program")
    Path("script").write_text("echo a > script\n")
    if "key" in command:
        dwell("archive", "in.dwell", "--redact", "-o", "r.dwell", "--key", "key")
    before = read_directory()
    with open("in.log") as log:
        assert "is also an input" in dwell("-c", command, stdin=log, status=1).stderr
    assert read_directory() == before


@pytest.mark.parametrize(
    "command, message",
    [
        ("functions -e in.dwell -o symlink", "is an experiment"),
        ("open in.dwell; snapshot symlink.dwell --force", "being read"),
        ("functions -e in.dwell -o out > out", "two outputs"),
        ("open in.dwell; save out.dwell > ./out.dwell", "two outputs"),
        ("archive in.dwell --redact -o out --key out", "two outputs"),
        ("symbolize in.dwell -o dangling", "already exists"),
        ("import in.log --force -o fifo", "not a regular file"),
        ("open in.dwell; save --force fifo", "not a regular file"),
        ("echo a > loop", "symbolic links"),
        ("echo a > tmp", "Is a directory"),
    ],
)
def test_a_conflicting_destination_is_refused(command, message):
    links = {"symlink": "in.dwell", "symlink.dwell": "in.dwell", "dangling": "x", "loop": "loop"}
    for name, target in links.items():
        os.symlink(target, name)
    os.mkfifo("fifo")
    before = read_directory()
    assert message in dwell("-c", command, status=1).stderr
    assert read_directory() == before and Path("fifo").is_fifo()


def test_the_same_name_in_another_directory_is_no_conflict(spinner):
    server = start_dwell("-c", "wait > out", spinner.pid)
    send = "control", "--to", server.pid
    wait_until(lambda: dwell(*send, "echo", status=None).returncode == 0, "it listens")
    dwell(*send, "echo a > out; quit", cwd="tmp")
    server.communicate()
    assert Path("tmp/out").read_text() == "a\n"


def test_streams_are_written_directly():
    os.mkfifo("fifo")
    reader = os.open("fifo", os.O_RDONLY | os.O_NONBLOCK)
    assert dwell("-c", "echo a > fifo; echo b > /dev/stdout; echo c > /dev/null").stdout == "b\n"
    assert os.read(reader, 10) == b"a\n" and Path("fifo").is_fifo()
    os.close(reader)
    assert "No space left" in dwell("-c", "echo a > /dev/full", status=1).stderr
    script = f"{{ echo a; {DWELL} -c 'echo b > /dev/stdout'; echo c; }} > out"
    subprocess.run(f"{script}; {DWELL} -c 'echo d >> out'", shell=True, check=True)
    assert Path("out").read_text() == "a\nb\nc\nd\n"
    assert subprocess.run(f"{DWELL} --version > /dev/full", shell=True).returncode == 1


def test_a_symlink_is_followed_and_kept():
    os.mkdir("directory")
    os.symlink("../target", "directory/link")
    for text in "created", "replaced":
        dwell("-c", f"echo {text} > directory/link")
        assert Path("target").read_text() == text + "\n" and Path("directory/link").is_symlink()


def test_the_longest_name_and_the_implied_format_work():
    name = "n" * 251 + ".svg"
    dwell("-c", f"export -e in.dwell > {name}")
    assert "<svg" in Path(name).read_text()


@pytest.mark.parametrize(
    "command",
    [
        "echo a > sticky/file",
        "echo a >> sticky/file",
        "echo a > sticky/directory/victim",
        "echo a > home/file",
        "echo a > home/dangling",
        "echo a >> sticky/planted",
        "import in.log --force -o sticky/file",
        "record -o sticky/directory/new -- true",
    ],
)
def test_root_ignores_what_another_user_has_planted(as_root, command):
    Path("victim").write_bytes(EARLIER_CONTENT)
    os.mkdir("sticky")
    os.chmod("sticky", 0o1777)
    os.mkdir("home")
    links = {"sticky/file": "../victim", "sticky/directory": "..", "home/file": "../victim"}
    links["home/dangling"] = "../new"
    for name, target in links.items():
        os.symlink(target, name)
    Path("sticky/planted").touch()
    for name in *links, "home", "sticky/planted":
        os.lchown(name, OTHER_UID, OTHER_UID)
    before = read_directory()
    assert "belongs to another user" in dwell("-c", command, status=1).stderr
    assert read_directory() == before


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_leaves_no_temporary_file(signal_number):
    Path("out").write_bytes(EARLIER_CONTENT)
    Path("script").write_text("echo a; echo ready > ready; wait 60\n")
    process = start_dwell("-c", "source script > out")
    wait_until(Path("ready").exists, "the script is running")
    process.send_signal(signal_number)
    process.communicate()
    assert list(Path().glob("out*")) == [Path("out")]
    assert Path("out").read_bytes() == EARLIER_CONTENT


@pytest.mark.parametrize("is_replacing", [False, True])
def test_an_experiment_that_is_being_written_is_not_replaced(spinner, is_replacing):
    if is_replacing:
        shutil.copy("in.dwell", "live.dwell")
    os.symlink("live.dwell", "link.dwell")
    recorder = start_dwell("record", "-p", spinner.pid, "-o", "live.dwell", "--force")
    pattern = "live.dwell.??????" if is_replacing else "live.dwell"
    wait_until(lambda: any(path.stat().st_size for path in Path().glob(pattern)), "it records")
    for command in [
        f"record -p {spinner.pid} -d 0.01 -o live.dwell --force",
        "save -e in.dwell link.dwell --force",
        "open in.dwell; snapshot live.dwell --force",
        "import in.log -o live.dwell --force",
        "symbolize live.dwell",
        "archive live.dwell",
    ]:
        assert "still being recorded" in dwell("-c", command, status=1).stderr
    recorder.send_signal(signal.SIGINT)
    assert "is in live.dwell" in recorder.communicate()[1] and recorder.returncode == 0
    assert {row["tid"] for row in rows("threads", "-e", "live.dwell")} >= {spinner.pid}


def test_a_shell_replaces_its_own_finished_recording(spinner):
    dwell("-c", "record -d 0.5 -o a.dwell; record -d 0.02 -o a.dwell --force", spinner.pid)
    assert rows("header", "-e", "a.dwell")[0]["duration"] < 0.5


def test_a_failed_recording_is_kept_beside_the_earlier_one():
    before = read_directory()
    with Target(build("shares.c"), "phases", 50) as target:
        command = "record", "-p", target.pid, "-r", 5000, "-o", "in.dwell", "--force"
        result = dwell(*command, preexec_fn=limit_file_size(92 << 10), status=1)
    assert "in.dwell is unchanged" in result.stderr and "is in in.1.dwell" in result.stderr
    assert read_directory() == {**before, "in.1.dwell": Path("in.1.dwell").read_bytes()}
    assert len(rows("header", "-e", "in.1.dwell")) == 1


def test_collection_resumes_after_a_failed_reset(spinner, monkeypatch):
    """The new file's path is longer than SQLite's limit of 512 bytes, so the reset fails."""
    directory = Path("tmp", *["d" * 200] * 3).absolute()
    directory.mkdir(parents=True)
    monkeypatch.setenv("TMPDIR", str(directory))
    script = "collect on; when after 10ms { collect reset }; wait 0.6; collect off"
    assert "cannot write" in dwell("-c", script, spinner.pid, status=1).stderr
    assert rows("header", "-e", "test.1.dwell")[0]["duration"] > 0.4
