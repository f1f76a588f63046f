"""A damaged format 2 experiment gives either the same output or an error that names the damage."""

import os
import random
import shutil
import sqlite3
import subprocess
import zlib
from contextlib import closing
from pathlib import Path

import pytest
from harness import ROOT, build, dwell, folded, synthesize

pytestmark = pytest.mark.quick

DATA = ROOT / "tests" / "data"
PAGE_BYTES = 4096
# For each kind of experiment. Raise it for a longer run.
FLIP_COUNT = int(os.environ.get("FLIP_COUNT", "12"))
REPORTS = ["functions", "threads", "header", "export trace", "states", "summary", "overhead"]

CREATION_COMMANDS = {
    "recorded": "record -p {pid} -d 0.1 -o x.dwell",
    "saved": "attach {pid}; collect on; wait 0.1; save x.dwell",
    "snapshot": "open sample.dwell; snapshot x.dwell --last 100ms",
    "archived": "archive -p {pid} -d 0.1 -o x.dwell",
    "symbolized": "symbolize sample.dwell -o x.dwell",
    "redacted": "archive sample.dwell --redact -o x.dwell",
    "imported": f"import {DATA / 'gdb.log'} -o x.dwell",
    "flight recorder": "record -p {pid} -d 1.7 --keep 1s -o x.dwell",
}


def flip_bit(content, bit_index):
    damaged = bytearray(content)
    damaged[bit_index // 8] ^= 1 << bit_index % 8
    return damaged


def run_report(report, content):
    Path("x.dwell").write_bytes(content)
    return dwell("-c", f"{report} -e x.dwell", status=None)


def check_damage(report, expected, content):
    """Returns whether the damage was reported."""
    result = run_report(report, content)
    if result.returncode == 1 and "x.dwell is damaged: " in result.stderr:
        return True
    assert (result.returncode, result.stdout) == (expected.returncode, expected.stdout), (
        report,
        result.stderr,
    )
    return False


def execute_sql(path, sql):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(sql)


def get_format(path):
    return int(subprocess.check_output(["sqlite3", path, "PRAGMA user_version"]))


@pytest.mark.parametrize("kind", CREATION_COMMANDS)
def test_a_flipped_bit_never_changes_a_report(spinner, kind):
    shutil.copy(DATA / "format-2.dwell", "sample.dwell")
    dwell("-c", CREATION_COMMANDS[kind].format(pid=spinner.pid))
    assert subprocess.check_output(["sqlite3", "x.dwell", "PRAGMA integrity_check"]) == b"ok\n"
    content = Path("x.dwell").read_bytes()
    reports = ["annotate descend", "disasm descend"] if kind == "archived" else REPORTS
    expected = {report: run_report(report, content) for report in reports}
    generator = random.Random(kind)
    nonzero_offsets = [offset for offset, byte in enumerate(content) if byte]
    detected_count = 0
    for index in range(FLIP_COUNT):
        report = reports[index % len(reports)]
        bit_index = generator.choice(nonzero_offsets) * 8 + generator.randrange(8)
        detected_count += check_damage(report, expected[report], flip_bit(content, bit_index))
    assert detected_count > 0


def test_damage_to_the_fields_that_identify_the_format_is_named():
    content = (DATA / "format-2.dwell").read_bytes()
    for offset in 0, 16, 18, 19, 20, 24, 31, 60, 63, 68, 92, PAGE_BYTES - 5, PAGE_BYTES - 1:
        for bit in 0, 2:
            assert "is damaged" in run_report("header", flip_bit(content, offset * 8 + bit)).stderr
    assert "is damaged" in run_report("header", content[:63] + b"\1" + content[64:]).stderr


def test_damage_that_only_a_secondary_query_reads_is_named(spinner):
    dwell("-c", "mark a; wait 0.1; collect on; wait 0.1; collect off; save x.dwell", spinner.pid)
    query = "SELECT rootpage FROM sqlite_schema WHERE name = 'process'"
    page_number = int(subprocess.check_output(["sqlite3", "x.dwell", query]))
    content = flip_bit(Path("x.dwell").read_bytes(), (page_number * PAGE_BYTES - 20) * 8)
    assert f"checksum mismatch in page {page_number}" in run_report("overhead", content).stderr


def test_truncation_is_named():
    content = (DATA / "format-2.dwell").read_bytes()
    for size in 1, 70, 100, PAGE_BYTES - 1, PAGE_BYTES, len(content) - PAGE_BYTES, len(content) - 1:
        result = run_report("functions", content[:size])
        assert result.returncode == 1 and "is damaged: it is truncated" in result.stderr


def test_a_copy_never_gives_damage_a_valid_checksum():
    content = (DATA / "format-2.dwell").read_bytes()
    Path("x.dwell").write_bytes(flip_bit(content, len(content) * 8 - 1000))
    for command in "save -e x.dwell y.dwell", "symbolize x.dwell", "archive x.dwell":
        assert "x.dwell is damaged" in dwell("-c", command, status=1).stderr
    assert sorted(os.listdir()) == ["tmp", "x.dwell"]


@pytest.mark.parametrize("write_count", [1, 4])
def test_a_kill_during_a_commit(spinner, write_count):
    """The journal restores the file. Without it, or with a damaged one, no report is wrong."""
    shim = build("kill_at_write.c", "-O2 -shared -fPIC")
    environment = {**os.environ, "LD_PRELOAD": str(shim), "KILL_AT_WRITE": str(write_count)}
    environment["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
    dwell("record", "-p", spinner.pid, "-o", "x.dwell", env=environment, status=1)
    content, journal = (Path(name).read_bytes() for name in ("killed", "killed-journal"))
    report = "export folded"

    Path("x.dwell-journal").write_bytes(journal)
    expected = run_report(report, content)
    assert expected.returncode == 0 and expected.stdout
    Path("x.dwell").write_bytes(content)
    Path("x.dwell-journal").write_bytes(journal)
    assert get_format("x.dwell") == 2 and not Path("x.dwell-journal").exists()
    assert dwell("-c", f"{report} -e x.dwell").stdout == expected.stdout

    check_damage(report, expected, content)
    assert "incomplete commit" in dwell("save", "-e", "x.dwell", "y.dwell", status=1).stderr
    generator = random.Random(write_count)
    for index in range(FLIP_COUNT):
        bit_index = generator.randrange(28 * 8 if index % 2 else len(journal) * 8)
        Path("x.dwell-journal").write_bytes(flip_bit(journal, bit_index))
        check_damage(report, expected, content)


def test_an_edit_with_sqlite3_is_named_and_can_be_accepted():
    shutil.copy(DATA / "format-2.dwell", "x.dwell")
    execute_sql("x.dwell", "UPDATE thread SET name = 'edited'")
    message = dwell("threads", "-e", "x.dwell", status=1).stderr
    assert "sqlite3" in message and "PRAGMA user_version = 1" in message
    execute_sql("x.dwell", "PRAGMA user_version = 1")
    assert "edited" in dwell("threads", "-e", "x.dwell").stdout


@pytest.mark.parametrize("version", [1, 2])
def test_reading_changes_no_byte_and_modifying_keeps_the_format(version):
    sample = DATA / f"format-{version}.dwell"
    shutil.copy(sample, "x.dwell")
    expected = folded("-e", "x.dwell")
    assert Path("x.dwell").read_bytes() == sample.read_bytes()
    dwell("-c", "symbolize x.dwell; archive x.dwell; open x.dwell; snapshot y.dwell; save z.dwell")
    for path in "x.dwell", "y.dwell", "z.dwell":
        assert get_format(path) == version
        assert sum(folded("-e", path).values()) == sum(expected.values())


def test_a_commit_larger_than_the_page_cache_has_valid_checksums():
    content = Path(synthesize("x.dwell", 60, 64, 7)).read_bytes()
    assert len(content) > 2 << 20
    for index in range(len(content) // PAGE_BYTES):
        page = content[index * PAGE_BYTES : (index + 1) * PAGE_BYTES]
        assert zlib.crc32(page[:-4], index + 1) == int.from_bytes(page[-4:], "big")
    dwell("-c", "open x.dwell; snapshot y.dwell --last 30s; save z.dwell; states -e y.dwell")
    assert dwell("states", "-e", "z.dwell").stdout == dwell("states", "-e", "x.dwell").stdout


@pytest.mark.parametrize("table", ["process", "thread", "module", "stack", "wait", "name", "frame"])
def test_a_damaged_id_in_format_1_is_rejected_before_it_is_allocated(table):
    shutil.copy(DATA / "format-1.dwell", "x.dwell")
    execute_sql("x.dwell", f"UPDATE {table} SET id = 60e6 WHERE id = (SELECT max(id) FROM {table})")
    assert f"of its table '{table}'" in dwell("functions", "-e", "x.dwell", status=1).stderr


def test_a_flight_recorder_may_leave_a_large_gap_in_its_ids():
    shutil.copy(DATA / "format-1.dwell", "x.dwell")
    expected = folded("-e", "x.dwell")
    execute_sql("x.dwell", "INSERT INTO stack VALUES(3000000, 2000000, 0, 1)")
    assert folded("-e", "x.dwell") == expected
