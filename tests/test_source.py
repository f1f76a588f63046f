"""annotate and disasm, and which files they may read."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from harness import Target, dwell, rows

PROGRAM = """#include <stdio.h>
#include <unistd.h>
%s
int descend(int depth)
{
\tif (depth)
\t\treturn descend(depth - 1) + 1; /* again */
\tputs("ready"); fflush(stdout);
\treturn pause(); /* asleep */
}
int main(void) { return descend(5); }
"""


def record(compiler="gcc", directive="", build_id="sha1"):
    Path("src").mkdir()
    Path("src/app.c").write_text(PROGRAM % directive, newline="\r\n")
    subprocess.run(
        [compiler, "-gdwarf-5", f"-Wl,--build-id={build_id}", "src/app.c", "-o", "app"], check=True
    )
    with Target("./app") as target:
        target.wait_until_blocked()
        dwell("record", "-p", target.pid, "-d", 0.1, "-o", "e.dwell")


def change(sql, *values):
    with closing(sqlite3.connect("e.dwell")) as db, db:
        db.execute("PRAGMA user_version = 1")
        db.execute(sql, values)


def annotate(*words):
    return dwell("annotate", "descend", "-e", "e.dwell", *words)


def test_lines_and_calls_have_the_time_once():
    record()
    whole = next(r for r in rows("functions", "-e", "e.dwell") if r["function"] == "main")
    lines = {r["line"]: r for r in rows("annotate", "app.c", "-e", "e.dwell")}
    assert lines[7]["source"].endswith("/* again */") and lines[8]["total_wall"] == 0
    assert lines[7]["total_wall"] == lines[9]["total_wall"] == whole["total_wall"] > 0
    hot = [r for r in rows("disasm", "descend", "-e", "e.dwell") if r["total_wall"]]
    assert [(r["line"], r["total_wall"]) for r in hot] == [(n, whole["total_wall"]) for n in (7, 9)]
    assert (
        all(r["instruction"].startswith(("call", "bl ")) for r in hot)
        and hot[1]["target"] == "pause"
    )


def test_a_moved_source_is_found_by_the_map():
    record()
    os.rename("src", "moved")
    assert "--source-map" in annotate().stderr
    mapping = f"{Path.cwd()}/src=moved"
    assert "asleep" in annotate("--source-map", mapping).stdout
    assert "asleep" in dwell("-c", f"set source-map '{mapping}'; annotate -e e.dwell").stdout


@pytest.mark.parametrize("compiler, evidence", [("gcc", "newer than the binary"), ("clang", "MD5")])
def test_a_change_is_noticed(compiler, evidence):
    record(compiler)
    assert "changed" not in annotate().stderr
    Path("src/app.c").write_text("\n" + PROGRAM)
    os.utime("src/app.c", (4e9, 4e9))
    assert evidence in annotate().stderr


def test_another_build_is_not_disassembled():
    record()
    Path("old").mkdir()
    shutil.copy("app", "old")
    subprocess.run(["gcc", "-g", "-O1", "src/app.c", "-o", "app"], check=True)
    assert "another build" in dwell("disasm", "-e", "e.dwell", status=1).stderr
    assert "<pause>" in dwell("disasm", "-e", "e.dwell", "--debug-path", "old").stdout
    assert "asleep" in annotate().stdout


def test_a_program_without_a_build_id_is_known_until_its_file_changes():
    record(build_id="none")
    assert "<pause>" in dwell("disasm", "-e", "e.dwell").stdout
    modules = {row["module"]: row["build_id"] for row in rows("objects", "-e", "e.dwell")}
    assert modules["app"] is None and modules["libc.so.6"]
    Path("app").write_bytes(Path("app").read_bytes())
    assert "is now another file" in dwell("disasm", "-e", "e.dwell", status=1).stderr
    assert "asleep" in annotate().stdout
    assert "app.c is left out" in dwell("archive", "e.dwell").stderr


def test_a_module_recorded_with_no_identity_keeps_its_source():
    record(build_id="none")
    change("UPDATE module SET build_id = '' WHERE path LIKE '%/app'")
    assert "no build id is recorded" in dwell("disasm", "-e", "e.dwell", status=1).stderr
    assert "packed " + str(Path("src/app.c").absolute()) in dwell("archive", "e.dwell").stderr


@pytest.mark.parametrize("how", ["experiment", "name", "link", "mode"])
def test_a_private_file_is_neither_shown_nor_packed(how):
    secret = Path("passwords" if how in ("name", "link") else "private.c").absolute()
    secret.write_text("hunter2\n" * 20)
    secret.chmod(0o600 if how == "mode" else 0o644)
    Path("link.c").symlink_to(secret)
    named = Path("link.c").absolute() if how == "link" else secret
    record(directive="" if how == "experiment" else f'#line 4 "{named}"')
    os.chmod("app", 0o755)
    change("UPDATE name SET text = ? WHERE text LIKE '%/app.c'", str(secret))
    result = annotate()
    assert "hunter2" not in result.stdout and "is not read" in result.stderr
    dwell("archive", "e.dwell")
    assert b"hunter2" not in Path("e.dwell").read_bytes()


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_an_archive_needs_no_originals(build_id):
    record(build_id=build_id)
    before = [rows(command, "-e", "e.dwell") for command in ("annotate", "disasm")]
    assert "src/app.c" in dwell("archive", "e.dwell").stderr
    Path("src/app.c").write_text("other\n")
    os.remove("app")
    assert [rows(command, "-e", "e.dwell") for command in ("annotate", "disasm")] == before
    assert "already exists" in dwell("archive", "e.dwell", "-o", "src", status=1).stderr
    change("UPDATE code SET machine = 183, bytes = ?", bytes.fromhex("c0035fd6") * 64)
    assert {r["instruction"] for r in rows("disasm", "-e", "e.dwell")} == {"ret"}


def test_another_users_binary_cannot_name_a_source_in_a_private_folder():
    record()
    os.chmod("src", 0o700)
    assert "asleep" in annotate().stdout
    os.chmod("app", 0o757)  # so anyone may have written it
    result = annotate()
    assert "asleep" not in result.stdout and "more private" in result.stderr
