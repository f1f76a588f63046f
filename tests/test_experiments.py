"""Experiments as files: never lost, never overwritten, and safe to open."""

import contextlib
import os
import random
import resource
import shutil
import signal
import sqlite3
import time
from pathlib import Path

import pytest
from harness import (
    DWELL,
    ROOT,
    Target,
    build,
    children_of,
    dwell,
    folded,
    is_running,
    rows,
    start_dwell,
    wait_until,
)

DATA = ROOT / "tests" / "data"


def recorded_s(path):
    result = dwell("header", "--format", "csv", "-e", path, status=None)
    return rows("header", "-e", path)[0]["duration"] if result.returncode == 0 else 0


def change(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(sql)


@pytest.mark.parametrize("path", sorted(DATA.glob("format-*.dwell")), ids=lambda path: path.stem)
def test_every_released_format_opens_whole(path):
    copy = shutil.copy(path, ".")
    expected = path.with_suffix(".folded").read_text()
    assert dwell("export", "folded", "--threads", "--states", "-e", copy).stdout == expected


def test_the_rest_of_format_1_opens_too():
    assert "second" in rows("header", "-e", DATA / "format-1.dwell")[0]["marks"]
    counts = DATA / "format-1-counts.dwell"
    calls = [(row["function"], row["calls"], row["timed"]) for row in rows("calls", "-e", counts)]
    assert calls == [("tick", 80, 0), ("nap", 30, 27)]
    assert sum(row["calls"] for row in rows("syscalls", "-e", counts)) == 164
    assert sum(folded("-e", counts, "--metric", "page-faults").values()) == 178
    assert [row["sig"] for row in rows("states", "-e", counts)] == [7]


def test_default_names_count_up_and_are_private(spinner):
    for _ in range(2):
        dwell("record", "-p", spinner.pid, "-d", 0.05)
    assert sorted(os.listdir()) == ["test.1.dwell", "test.2.dwell", "tmp"]
    assert Path("test.1.dwell").stat().st_mode & 0o777 == 0o600


def test_nothing_overwrites_an_experiment_unasked(experiment, spinner):
    before = experiment.read_bytes()
    dwell("record", "-p", spinner.pid, "-d", 0.05, "-o", experiment, status=1)
    dwell("-c", f"collect on; save {experiment}", spinner.pid, status=1)
    dwell("functions", "-e", experiment, "-o", experiment, status=1)
    dwell("-c", f"echo a >> {experiment}", status=1)
    dwell("record", "--force", "-o", experiment, "--", "/no/such/program", status=1)
    assert experiment.read_bytes() == before
    dwell("record", "-p", spinner.pid, "-d", 0.05, "-o", experiment, "--force")
    assert experiment.read_bytes() != before
    assert not list(Path().glob("saved.dwell?*"))


def test_saving_everything_under_a_name_leaves_one_file(spinner):
    dwell("-c", "collect on; wait 0.1; collect off; save all.dwell", spinner.pid)
    assert sorted(os.listdir()) == ["all.dwell", "tmp"]
    dwell("-c", "collect on; save part.dwell; wait 0.1", spinner.pid)
    assert recorded_s("test.1.dwell") >= recorded_s("part.dwell") + 0.1


def test_an_experiment_opens_without_its_binary():
    program = "./" + shutil.copy(build("deep.c"), "gone")
    with Target(program, 3, 0) as target:
        dwell("record", "-p", target.pid, "-d", 0.1)
    os.unlink(program)
    assert "descend (deep.c:" in dwell("where", "-e", "test.1.dwell").stdout


@pytest.mark.parametrize("victims", ["front", "collector", "both"])
def test_a_kill_loses_at_most_a_second(victims):
    with Target(build("deep.c"), 0, 3) as target:
        front = start_dwell("record", "-p", target.pid)
        wait_until(lambda: recorded_s("test.1.dwell") > 0, "something is recorded")
        start, collector = time.monotonic(), children_of(front.pid)[0]
        time.sleep(1.5)
        lived_s = time.monotonic() - start
        if victims == "both":
            os.kill(front.pid, signal.SIGSTOP)  # or it may live to tell of the other's death
        for pid in {"front": [front.pid], "collector": [collector], "both": [collector, front.pid]}[
            victims
        ]:
            os.kill(pid, signal.SIGKILL)
        _, notices = front.communicate()
        wait_until(lambda: not is_running(collector), "the collector has left")
    assert ("collector process has died" in notices and front.returncode == 1) == (
        victims == "collector"
    )
    for row in rows("threads", "-e", "test.1.dwell"):
        assert row["wall"] >= lived_s - 1


def test_ctrl_c_ends_a_recording_and_a_report_early(spinner):
    front = start_dwell("record", "-p", spinner.pid)
    wait_until(lambda: recorded_s("test.1.dwell") > 0, "something is recorded")
    front.send_signal(signal.SIGINT)
    assert "test.1.dwell" in front.communicate()[1] and front.returncode == 0
    front = start_dwell("functions", "-p", spinner.pid, "-d", "1h")
    wait_until(
        lambda: any(recorded_s(path) for path in Path("tmp").glob("*.dwell")), "it is under way"
    )
    front.send_signal(signal.SIGINT)
    assert "descend" in front.communicate()[0] and not os.listdir("tmp")


def test_a_full_disk(as_root, shell_command):
    os.mkdir("small")
    with Target(build("shares.c"), "phases", 50) as target:
        record = f"{DWELL} record -p {target.pid} -r 2000 -d 100 -o small/x.dwell"
        script = (
            f"mount -t tmpfs -o size=200k none small && {{ {record} 2>notices; cp small/* .; }}"
        )
        shell_command(f"unshare --mount sh -c '{script}'")
        assert "the disk is full; what came before is kept" in Path("notices").read_text()
        assert target.is_free() and recorded_s("x.dwell") > 0


def test_a_file_size_limit():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150000, 150000))

    with Target(build("shares.c"), "phases", 50) as target:
        result = dwell(
            "record", "-p", target.pid, "-r", 2000, "-d", 100, preexec_fn=limit, status=1
        )
        assert "cannot be written" in result.stderr
        assert target.is_free() and recorded_s("test.1.dwell") > 0


@pytest.mark.parametrize(
    "sql, message",
    [
        ("PRAGMA user_version = 99", "newer dwell"),
        ("PRAGMA application_id = 1", "not a dwell experiment"),
        ("DROP TABLE stack", "damaged"),
        ("UPDATE stack SET parent = id", "damaged"),
        ("UPDATE block SET spans = x'000101ffff030000'", "damaged"),  # no such stack
        ("UPDATE block SET spans = x'000101010700'", "damaged"),  # no such state
        ("UPDATE block SET spans = x'030101010000'", "damaged"),  # before the start
        ("UPDATE block SET spans = x'00010101ff'", "damaged"),  # cut off
        ("UPDATE block SET spans = NULL", "damaged"),
        ("UPDATE thread SET id = 1", "damaged"),
        ("INSERT INTO name VALUES(1e15, 'far')", "damaged"),
        (
            "DROP TABLE mark; CREATE VIEW mark AS WITH RECURSIVE r(at_us, name) AS"
            " (SELECT 1, '' UNION ALL SELECT * FROM r) SELECT * FROM r",
            "damaged",
        ),
    ],
)
def test_a_changed_file_gets_a_clear_error(sql, message):
    shutil.copy(DATA / "format-1.dwell", "x.dwell")
    change("x.dwell", sql)
    assert message in dwell("functions", "-e", "x.dwell", status=1).stderr


def test_other_files_get_a_clear_error():
    whole = (DATA / "format-1.dwell").read_bytes()
    for contents, message in [
        (b"", "empty"),
        (b"text\n" * 100, "not a dwell"),
        (whole[:20000], "damaged"),
    ]:
        Path("x.dwell").write_bytes(contents)
        assert message in dwell("functions", "-e", "x.dwell", status=1).stderr
    os.mkfifo("fifo")
    assert "not a regular file" in dwell("functions", "-e", "fifo", status=1).stderr


def test_random_damage_never_crashes():
    chance = random.Random(1)
    whole = (DATA / "format-1.dwell").read_bytes()
    used = [at for at, byte in enumerate(whole) if byte]
    for _ in range(60):
        damaged = bytearray(whole)
        for at in chance.sample(used, 3):
            damaged[at] = chance.randrange(256)
        Path("x.dwell").write_bytes(damaged)
        script = "functions; threads; where; header; pmp; export folded"
        assert dwell("-c", script, "x.dwell", status=None).returncode in (0, 1)


def test_a_recording_in_the_shell_stays_the_experiment_in_hand(spinner):
    output = dwell(
        "-c", "record -d 0.1 > /dev/null; where > /dev/null; functions", spinner.pid
    ).stdout
    assert "descend" in output
    refusal = dwell("-c", "collect on; symbolize test.2.dwell", spinner.pid, status=1).stderr
    assert "still being recorded" in refusal
