"""The analyses, checked against the folded stacks of made-up experiments that are full of recursion."""

import collections
import contextlib
import os
import pty
import sqlite3
import subprocess

import pytest
from harness import DWELL, ROOT, Target, build, dwell, folded, rows, synthesize

SAVED = ROOT / "tests" / "data" / "format-1.dwell"


@pytest.fixture(params=[7, 60])
def made(request):
    path = synthesize("made.dwell", 2, 6, request.param)
    return path, folded("-e", path)


def microseconds(found, key, column="wall"):
    sums = collections.Counter()
    for row in found:
        sums[key(row)] += round(row[column] * 1e6)
    return +sums


def test_callers_and_callees_add_up_with_recursion_counted_once(made):
    path, stacks = made
    for function in sorted({stack[-1] for stack in stacks})[:3]:
        expected = collections.Counter()
        for stack, us in stacks.items():
            if function in stack:
                outermost, below = stack.index(function), stack[::-1].index(function)
                expected["total", function] += us
                expected[("callee", stack[-below]) if below else ("own", function)] += us
                expected["caller", stack[outermost - 1]] += us * (outermost > 0)
        for detail in [], ["--lines"]:
            found = rows("callers", function, *detail, "-e", path)
            assert microseconds(found, lambda row: (row["role"], row["function"])) == +expected


def test_a_function_is_chosen_by_a_part_of_its_name():
    def chosen(*words):
        found = rows("callers", *words, "-e", SAVED)
        return next(row["function"] for row in found if row["role"] == "total")

    assert chosen("post_en") == chosen("^post.*y$") == chosen("ledgerd:post_entry") == "post_entry"
    assert chosen("serve") == "serve" and chosen() == "checksum"
    assert "pthread_cond_wait" in dwell("callers", "wait", "-e", SAVED, status=1).stderr
    assert "no sampled function" in dwell("callers", "(", "-e", SAVED, status=1).stderr


@pytest.mark.parametrize("step, options", [(1, []), (-1, ["--bottom-up"])])
def test_a_call_tree_has_every_prefix(made, step, options):
    path, stacks = made
    expected, found, way = collections.Counter(), {}, []
    for stack, us in stacks.items():
        for length in range(len(stack)):
            expected[stack[::step][: length + 1]] += us
    for row in rows("calltree", "--min", 0, *options, "-e", path):
        way[row["depth"] :] = [row["function"]]
        found[tuple(way)] = round(row["wall"] * 1e6)
    assert found == expected


def test_a_pruned_call_tree_keeps_each_threads_time(made):
    found = rows("calltree", "--threads", "--bottom-up", "--min", 20, "--depth", 2, "-e", made[0])
    assert {row["depth"] for row in found} <= {-1, 0, 1}
    assert any(row["function"].endswith("more]") for row in found)
    for depth in -1, 0:
        level = [row for row in found if row["depth"] == depth]
        assert microseconds(level, lambda row: row["tid"]) == {1001 + i: 2000000 for i in range(6)}


def test_lines_and_objects_add_up(made):
    path, stacks = made
    whole = sum(stacks.values())
    for report in "lines", "objects":
        found = rows(report, "-e", path)
        assert sum(round(row["own_wall"] * 1e6) for row in found) == whole
        assert max(round(row["total_wall"] * 1e6) for row in found) == whole


def test_lines_names_the_call_that_waits():
    first = rows(
        "lines", "--state", "lock-wait", "--fold", "system", "--sort", "wall", "-e", SAVED
    )[0]
    source = (ROOT / "doc" / "examples" / "ledgerd.c").read_text().splitlines()
    assert "pthread_mutex_lock" in source[first["line"] - 1]


def test_a_librarys_time_is_folded_into_its_callers():
    plain = folded("-e", SAVED)
    for name in "system", "libc", "libc.so.*":
        stacks = folded("-e", SAVED, "--fold", name)
        assert sum(stacks.values()) == sum(plain.values())
        assert {"stand_by", "post_entry", "main"} <= {stack[-1] for stack in stacks}
        assert [
            row["module"] for row in rows("objects", "-e", SAVED, "--fold", name) if row["own_wall"]
        ] == ["ledgerd"]
    assert (
        "no module is named" in dwell("functions", "-e", SAVED, "--fold", "libx", status=1).stderr
    )


def test_sampling_errors_cover_the_truth():
    """The long recording stands for the truth, and its seconds for short recordings."""
    path = synthesize("made.dwell", 200, 4, 7)
    truth = {row["function"]: row["own_wall"] / 200 for row in rows("functions", "-e", path)}
    covered = [
        abs(row["own_wall"] - truth[row["function"]]) <= row["own_error"]
        for second in range(20)
        for row in rows("functions", "-e", path, "--from", second, "--to", second + 1)
    ]
    assert 0.85 < sum(covered) / len(covered) < 1


def test_the_timeline_adds_up_to_each_threads_states(made):
    threads = rows("threads", "-e", made[0], "--phase", "second")
    found = rows("timeline", "-e", made[0], "--phase", "second", "--columns", 7)
    assert (found[0]["start"], found[-1]["end"], len(found)) == (1, 2, 6 * 7)
    for state in "running", "cpu_wait", "lock_wait":
        assert microseconds(found, lambda row: row["tid"], state) == microseconds(
            threads, lambda row: row["tid"], state
        )


def test_the_timeline_shows_marks_and_off_periods(spinner):
    script = (
        "collect on; wait 0.1; collect off; wait 0.3; mark \x1bback; collect on; wait 0.3; timeline"
    )
    text = dwell("-c", script, spinner.pid).stdout
    assert "^\\x1bback" in text and "\x1b" not in text and "collection off" in text
    (idle,) = [line for line in text.splitlines() if "2 x idle" in line]
    assert "./" in idle and "/." in idle


@pytest.mark.parametrize("no_colour, is_coloured", [("", True), ("1", False)])
def test_colour_is_for_terminals(no_colour, is_coloured):
    master, terminal = pty.openpty()
    command = [DWELL, "timeline", "-e", SAVED, "--columns", "5", "-n", "1"]
    subprocess.run(command, stdout=terminal, env={**os.environ, "NO_COLOR": no_colour}, check=True)
    os.close(terminal)
    with open(master, "rb", buffering=0) as screen:
        text = b""
        while b"a column is" not in text:
            text += screen.read(4096)
    assert (b"\x1b[" in text) == is_coloured


def test_diff_finds_nothing_between_equal_loads_of_any_length():
    path = synthesize("made.dwell", 60, 8, 60)
    for by in "function", "total", "state":
        for sides in ["first", "second"], ["..2s", "2s.."], [f"{path}@10..11", f"{path}@second"]:
            found = rows("diff", *sides, "--by", by, "-e", path)
            assert found and not any(row["beyond_noise"] for row in found)
    assert (
        "Nothing differs"
        in dwell("diff", "--phase", "first", "--phase", "second", "-e", path).stdout
    )


def test_diff_finds_a_change_whatever_the_lengths():
    before, after = synthesize("a.dwell", 10, 4, 7), synthesize("b.dwell", 40, 8, 7)
    found = rows("diff", "-e", before, "-e", after, "--by", "state")
    assert all(row["beyond_noise"] for row in found)
    assert sum(row["before"] for row in found) == pytest.approx(4)
    assert sum(row["change"] for row in found) == pytest.approx(4)
    assert "no mark named" in dwell("diff", before, f"{after}@x", status=1).stderr
    assert "nothing was collected" in dwell("diff", before, f"{after}@1h..", status=1).stderr
    assert "two things" in dwell("diff", before, status=2).stderr


def test_sql_views_agree_with_the_reports(made):
    path, stacks = made
    for view in "samples", "spans":
        query = f"SELECT frames, sum(seconds) AS wall FROM {view} GROUP BY 1"
        assert (
            microseconds(
                rows("sql", query, "-e", path), lambda row: tuple(row["frames"].split(";"))
            )
            == stacks
        )
    query = "SELECT tid, sum(seconds) AS lock_wait FROM samples WHERE kind = 'mutex' GROUP BY 1"
    found, threads = rows("sql", query, "-e", path, "--to", 1), rows(
        "threads", "-e", path, "--to", 1
    )
    assert microseconds(found, lambda row: row["tid"], "lock_wait") == microseconds(
        threads, lambda row: row["tid"], "lock_wait"
    )
    query = (
        "SELECT a.frames, b.frames, a.function FROM stacks a JOIN stacks b ON b.stack = a.caller"
    )
    for row in rows("sql", query, "-e", path):
        assert row["frames"] == f"{row['frames_2']};{row['function']}"


def test_every_listed_view_and_column_is_documented_and_can_be_read():
    manual = (ROOT / "doc" / "reports.md").read_text()
    for line in dwell("sql").stdout.splitlines():
        view, columns = line.split(None, 1)
        assert all(f"`{name}`" in manual for name in [view, *columns.split(", ")])
        assert list(rows("sql", f"SELECT {columns} FROM {view}", "-e", SAVED)[0]) == columns.split(
            ", "
        )


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM spans",
        "CREATE TABLE t(x)",
        "ATTACH 'new.db' AS new",
        "VACUUM INTO 'new.db'",
        "PRAGMA temp_store_directory = '.'",
        "SELECT 1; ATTACH 'new.db' AS new",
        "SELECT load_extension('x')",
        "SELECT * FROM block",
        "",
    ],
)
def test_sql_only_reads_the_views(query):
    assert dwell("sql", query, "-e", SAVED, status=None).returncode in (1, 2)
    assert not os.path.exists("new.db")


def test_an_endless_result_is_refused():
    columns = ", ".join(["n"] * 100)
    query = f"WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT {columns} FROM r"
    assert "more than the limit" in dwell("sql", query, "-e", SAVED, status=1).stderr


def test_awkward_names_stay_text_in_every_report():
    with Target(build("shares.c"), "names") as target:
        dwell("record", "-p", target.pid, "-d", 0.1, "-o", "n.dwell")
    for command in ["timeline"], ["calltree", "--threads"], ["sql", "SELECT thread FROM threads"]:
        output = dwell(*command, "-e", "n.dwell").stdout
        assert "\x1b" not in output and "two\\x0alines" in output


@pytest.mark.parametrize("system_us, is_told", [(1_000_000, True), (9_000_000, False)])
def test_more_time_in_system_calls_than_the_kernel_has_counted_is_pointed_out(system_us, is_told):
    """One span, of 10 s running in a call."""
    path = synthesize("made.dwell", 10, 1, 7)
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 1")
        db.executescript(
            f"""DELETE FROM block; INSERT INTO open_span VALUES(1, 0, 1, 0, 1, 0);
            INSERT INTO fact VALUES('stops', 1000);
            INSERT INTO usage VALUES(1, 5000000, {9_500_000 - system_us}, {system_us}, 0, 0)"""
        )
    assert ("--engine perf" in dwell("functions", "-e", path).stderr) == is_told
