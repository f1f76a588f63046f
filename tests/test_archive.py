"""Redacted copies, and their keys."""

import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from harness import ROOT, Target, dwell, folded

PROGRAM = r"""#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
pthread_mutex_t zebra_mutex;
void *zebra_waiter(void *unused) { pthread_mutex_lock(&zebra_mutex); return 0; }
int main(void)
{
    char on_stack[64];
    sprintf(on_stack, "okapi%d", 42);
    pthread_t thread;
    pthread_mutex_lock(&zebra_mutex);
    pthread_create(&thread, 0, zebra_waiter, 0);
    pthread_setname_np(thread, "zebra thread");
    puts("ready"); fflush(stdout);
    return pause() + strlen(on_stack);
}
"""


def record():
    Path("zebra.c").write_text(PROGRAM)
    subprocess.run(
        "gcc -g -D_GNU_SOURCE -pthread -Wl,--build-id zebra.c -o zebra".split(), check=True
    )
    with Target("./zebra", "--zebra", env={"TOKEN": "okapi43"}) as target:
        target.wait_until_blocked()
        dwell("-c", "mark zebras; collect on; wait 0.2; collect off; save e.dwell", target.pid)
    dwell("archive", "e.dwell")


def test_nothing_private_is_left_and_the_key_brings_it_back():
    record()
    assert b"okapi4" not in Path("e.dwell").read_bytes()
    # This fails when the schema gains a column that src/archive/redact.c has not classified.
    assert "unknown" not in dwell("archive", "e.dwell", "--redact", "-o", "r.dwell").stderr
    with closing(sqlite3.connect("e.dwell")) as db:
        ids = [row[0] for row in db.execute("SELECT build_id FROM module WHERE build_id != ''")]
    for secret in "zebra", "okapi", str(Path.cwd()), *ids:
        assert secret.encode() not in Path("r.dwell").read_bytes()
    assert {os.stat(name).st_mode & 0o777 for name in ("e.dwell", "r.dwell", "r.dwell.key")} == {
        0o600
    }
    assert sum(folded("-e", "r.dwell").values()) == sum(folded("-e", "e.dwell").values())
    reply = dwell("summary", "-e", "r.dwell").stdout
    revealed = dwell("archive", "--reveal", "r.dwell.key", input=reply).stdout
    assert "zebra_mutex" in revealed
    assert revealed.splitlines()[2] == dwell("summary", "-e", "e.dwell").stdout.splitlines()[2]
    again = dwell(
        "archive", "e.dwell", "--redact", "-o", "s.dwell", "--key", "r.dwell.key", status=1
    )
    assert "already exists" in again.stderr and not Path("s.dwell").exists()


def test_what_the_redactor_does_not_know_is_left_out():
    record()
    with closing(sqlite3.connect("e.dwell")) as db:
        db.executescript(
            "PRAGMA user_version = 1;"
            "ALTER TABLE thread ADD note DEFAULT 'zebra'; INSERT INTO fact VALUES('new', 'zebra');"
            "UPDATE module SET path = '/zebra/libc.so.6'; UPDATE usage SET user_us = 'zebra';"
            "UPDATE name SET text = 'std::vector<zebra>::at' WHERE text = 'main';"
            "UPDATE wait SET object = 'client zebra on :1', syscall = 'zebra'"
        )
    told = dwell("archive", "e.dwell", "--redact", "-o", "r.dwell").stderr
    assert "thread.note" in told and "fact.new" in told
    assert b"zebra" not in Path("r.dwell").read_bytes()


def test_a_redacted_import_is_still_known_as_one():
    dwell("import", ROOT / "tests" / "data" / "gdb.log", "-o", "e.dwell")
    assert "unknown" not in dwell("archive", "e.dwell", "--redact", "-o", "r.dwell").stderr
    assert "inferred" in dwell("functions", "-e", "r.dwell").stderr
