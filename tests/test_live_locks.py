"""Another program's SQLite lock on a live experiment neither ends nor stalls the recording."""

import os
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
from harness import DWELL, dwell, rows, start_dwell, wait_until

PATH = "live.dwell"


def connect(**options):
    return closing(
        sqlite3.connect(f"file:{PATH}?mode=rw", uri=True, isolation_level=None, **options)
    )


def get_recorded_seconds():
    with suppress(sqlite3.OperationalError), connect() as db:
        return db.execute("SELECT total(end_us - start_us) / 1e6 FROM period").fetchone()[0]
    return 0


def start_recording(target, *options):
    recorder = start_dwell("record", "-p", target.pid, "-o", PATH, *options)
    wait_until(get_recorded_seconds, "the first commit is done")
    return recorder


def begin_read(db):
    db.execute("BEGIN")
    return db.execute("SELECT * FROM period").fetchall()


def check_complete(least_seconds):
    duration = rows("header", "-e", PATH)[0]["duration"]
    assert duration >= least_seconds
    for thread in rows("threads", "-e", PATH):
        assert thread["wall"] == pytest.approx(duration, rel=0.1)
    assert sorted(os.listdir()) == [PATH, "tmp"] and os.stat(PATH).st_mode & 0o777 == 0o600


def test_other_writers_are_locked_out(spinner):
    recorder = start_recording(spinner)
    with connect(timeout=0) as db:
        deadline = time.monotonic() + 0.6
        while time.monotonic() < deadline:
            for statement in "BEGIN IMMEDIATE", "BEGIN EXCLUSIVE", "DELETE FROM block":
                with pytest.raises(sqlite3.OperationalError, match="locked"):
                    db.execute(statement)
            time.sleep(0.002)
    recorder.send_signal(signal.SIGINT)
    recorder.communicate()
    assert recorder.returncode == 0
    check_complete(0.6)


def test_a_reader_that_outlasts_the_recording_keeps_its_snapshot(spinner):
    recorder = start_recording(spinner, "-d", 1)
    with connect() as db:
        periods = begin_read(db)
        summary, _ = recorder.communicate(timeout=20)
        assert recorder.returncode == 0 and "threads" in summary
        assert db.execute("SELECT * FROM period").fetchall() == periods
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        check_complete(0.9)


def test_commits_go_on_during_a_long_read_and_survive_a_kill(spinner):
    recorder = start_recording(spinner)
    with connect() as db:
        begin_read(db)
        query = ["sqlite3", "-cmd", ".timeout 5000", PATH, "SELECT max(end_us) > 1e6 FROM period"]
        wait_until(lambda: subprocess.check_output(query) == b"1\n", "a later commit is visible")
        db.execute("COMMIT")
        # A new transaction on the old inode must not roll back the recording's journal.
        wait_until(Path(PATH + "-journal").exists, "a transaction is open")
        assert begin_read(db) and db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        recorder.kill()
        recorder.communicate()
    assert rows("header", "-e", PATH)[0]["duration"] > 1


def test_a_reader_does_not_stall_a_recording_on_a_disk_too_full_for_a_copy(as_root, spinner):
    os.mkdir("small")
    script = f"""mount -t tmpfs -o size=240k none small && cd small || exit
        {DWELL} record -p {spinner.pid} -d 1 -o {PATH} & recorder=$!
        until [ -s {PATH} ]; do sleep 0.01; done
        sqlite3 -cmd '.timeout 5000' {PATH} BEGIN 'SELECT count(*) FROM fact' \
            ".shell while [ ! -e ../done ]; do sleep 0.02; done" &
        wait $recorder; status=$?; cp {PATH} ..; touch ../done; wait; exit $status"""
    subprocess.run(["unshare", "-m", "sh", "-c", script], check=True, timeout=20)
    assert rows("header", "-e", PATH)[0]["duration"] >= 0.9


def test_a_report_says_that_it_waits_for_a_lock(spinner):
    dwell("record", "-p", spinner.pid, "-d", 0.05, "-o", PATH)
    with connect() as db:
        db.execute("BEGIN EXCLUSIVE")
        report = start_dwell("header", "-e", PATH)
        assert "for another program to unlock" in report.stderr.readline()
    assert report.communicate()[0] and report.returncode == 0
