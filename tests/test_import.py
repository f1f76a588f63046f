"""Saved logs of other tools, through `import` and `pmp`."""

import gzip
import os
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, dwell, folded, rows

DATA = ROOT / "tests" / "data"
SHELF = "shop::Shelf<std::pair<int, char>, 2>::operator()"
CLERK = (
    f"futex_wait,___pthread_mutex_lock,{SHELF},(anonymous namespace)::serve<int>,"
    "libstdc++::??,[incomplete]"
)
LOGS = {
    "gdb": (DATA / "gdb.log").read_text(),
    "eu-stack": (DATA / "eu-stack.log").read_text(),
    "pt-pmp": "Sat Jan  2 17:38:33 UTC 2027\n      3 read,f<a,b>(f.h:8),main\n      1 operator<,g\n",
    "folded": "main;f<a, b>;read 3\nmain;g 1\n",
}
COUNTS = {
    "gdb": {CLERK: 1, "__GI___libc_read,<signal handler called>,main": 1, "checksum,main": 1},
    "eu-stack": {
        "read,main::{lambda()#1}::operator(),__libc_start_main": 1,
        f"pthread_cond_wait,{SHELF},??": 1,
    },
    "pt-pmp": {"read,f<a,b>,main": 3, "operator<,g": 1},
    "folded": {"read,f<a, b>,main": 3, "g,main": 1},
}


def counts(text):
    return {line[8:]: int(line[:7]) for line in text.splitlines()}


def pmp(*words, **options):
    return counts(dwell("pmp", *words, **options).stdout)


def pt_pmp(*words):
    return counts(subprocess.check_output(["pt-pmp", *map(str, words)], text=True))


@pytest.mark.parametrize("kind", LOGS)
def test_logs_as_people_save_them(kind):
    text = LOGS[kind]
    for saved in (
        text,
        text.rstrip(),
        "\ufeff" + text.replace("\n", "\r\n"),
        text.replace("\n", "\r"),
        text.replace("\n", " \t\n\n  "),
        text.replace(" ", "\N{NO-BREAK SPACE}"),
        text.replace("main", "\x1b[33mmain\x1b[m"),
    ):
        Path("log").write_bytes(saved.encode())
        assert pmp("log") == COUNTS[kind]
    assert pmp("log", "-", input=text) == {key: 2 * n for key, n in COUNTS[kind].items()}
    assert pmp("-", input=dwell("pmp", "log").stdout) == COUNTS[kind]
    assert not os.listdir("tmp")


@pytest.mark.parametrize(
    "printed, name",
    [
        ("operator<< <int>(A&, int) ()", "operator<< <int>"),
        ("A::operator->() const ()", "A::operator->"),
        ("operator new(unsigned long) () from /lib/a.so", "operator new"),
        ("A::operator bool (this=0x1) at a.h:1", "A::operator bool"),
        ("f(int) const::{lambda()#1}::operator()() ()", "f(int) const::{lambda()#1}::operator()"),
        ("std::vector<int> const& pick<int, 2>(int) ()", "pick<int, 2>"),
        ("non-virtual thunk to A::run() ()", "non-virtual thunk to A::run"),
        ("main.(*Pool).Get (p=0x1) at pool.go:3", "main.(*Pool).Get"),
        ("<[u8; 2] as a::B>::c<fn() -> u8> () at a.rs:1", "<[u8; 2] as a::B>::c<fn() -> u8>"),
        ("work.part.0 ()", "work"),
    ],
)
def test_a_frame_is_its_whole_name(printed, name):
    assert pmp("-", input=f"#0  0x01 in {printed}\n") == {name: 1}


def test_an_unnamed_wrapper_of_a_system_call_is_not_running():
    assert pmp("-", "--state", "syscall", input="#0 0x1 in ?? () from /lib/liburing.so.2\n")


def test_lines_and_tids_choose_frames_and_threads():
    assert pmp(DATA / "gdb.log", "-l", 1, "-t", 41) == {"__GI___libc_read": 1, "checksum": 1}
    assert pmp("-", "-l", 2, input=LOGS["pt-pmp"]) == {"read,f<a,b>": 3, "operator<,g": 1}


def test_an_import_says_what_it_made_up():
    result = dwell("-c", f"import {DATA}/gdb.log; export folded --states --threads")
    assert "shop;main;checksum;[running] 1000000\n" in result.stdout
    assert "futex_wait;[lock-wait] 1000000\n" in result.stdout
    assert "__GI___libc_read;[syscall] 1000000\n" in result.stdout
    assert "a count of 1 is shown as 1.00 s" in result.stderr and "inferred" in result.stderr
    assert rows("header", "-e", "test.1.dwell")[0]["duration"] == 2
    assert pmp("-e", "test.1.dwell") == COUNTS["gdb"]
    frames = rows("where", 42, "-e", "test.1.dwell")
    assert (frames[2]["file"], frames[2]["line"]) == ("shop.cc", 18)
    dwell("import", DATA / "eu-stack.log", "--sample", "10ms", "-o", "eu.dwell")
    assert set(folded("-e", "eu.dwell").values()) == {10000}
    assert [row["line"] for row in rows("where", 41, "-e", "eu.dwell")] == [26, 26, None]


@pytest.mark.parametrize("options", [[], ["--states"]])
def test_folded_stacks_come_back_the_same(options):
    text = dwell("export", "folded", "-e", DATA / "format-1.dwell", *options).stdout
    dwell("import", "-", input=text)
    result = dwell("export", "folded", "-e", "test.1.dwell", *options)
    assert result.stdout == text and ("inferred" in result.stderr) == (not options)


def test_kept_samples_read_back_in_both_tools(spinner):
    spinner.wait_until_blocked(running=1)
    live = pmp("-p", spinner.pid, "-i", 2, "-k", "raw")
    assert sum(live.values()) == 8 and pmp("raw") == live
    assert sum(pt_pmp("raw").values()) == 8
    dwell("pmp", "-p", spinner.pid, "-k", "raw")
    assert sum(pmp("raw").values()) == 12
    assert "-k keeps" in dwell("pmp", "-p", spinner.pid, "-d", 1, "-k", "raw", status=2).stderr


def test_plain_frames_agree_with_pt_pmp():
    stacks = [["a", "A::b(int, char*)", "main"][n % 3 :] for n in range(7)]
    with open("log", "w") as log:
        for number, stack in enumerate(stacks):
            print(f"Thread {number + 1} (LWP {number + 1}):", file=log)
            log.writelines(f"#{n}  0x0{n + 1} in {name} ()\n" for n, name in enumerate(stack))
    for lines in 0, 1, 2:
        assert pmp("-l", lines, "log") == pt_pmp("-l", lines, "log")


@pytest.mark.parametrize(
    "content, message",
    [
        (lambda: b"", "has no stacks"),
        (lambda: b"Dear all,\nit hangs.\n", "has no stacks"),
        (lambda: "a;b 1\n".encode("utf-16"), "UTF-16"),
        (lambda: gzip.compress(b"a;b 1\n", mtime=0), "compressed"),
        (lambda: b"a;b 1\na;c 1.5\n", "log:2: a folded stack ends"),
        (lambda: b"  2 a,b\nc,d\n", "log:2: a line of pt-pmp's"),
        (lambda: b"#0 a ()\n#2 b ()\n", "log:2: frame #2 is where #1"),
        (lambda: b"a 99999999999999999999\n", "add up to more than the limit"),
        (lambda: b"a;" * 65536 + b"a 1\n", "deeper than the limit"),
        (lambda: b"a" * (17 << 20), "longer than the limit"),
        (lambda: (DATA / "format-1.dwell").read_bytes(), "is an experiment"),
    ],
)
def test_bad_logs_name_the_cause_and_leave_nothing(content, message):
    Path("log").write_bytes(content())
    assert message in dwell("import", "log", status=1).stderr
    assert sorted(os.listdir()) == ["log", "tmp"]


def test_nothing_is_replaced_or_mixed_unasked():
    Path("a").write_text(LOGS["folded"])
    dwell("import", "a", "-o", "x.dwell")
    assert "--force" in dwell("import", DATA / "gdb.log", "-o", "x.dwell", status=1).stderr
    both = ["import", "a", DATA / "gdb.log", "-o", "x.dwell", "--force"]
    assert "--sample" in dwell(*both, status=1).stderr
    assert sum(folded("-e", "x.dwell").values()) == 4
    dwell(*both, "--sample", "1ms")
    assert sum(folded("-e", "x.dwell").values()) == 7000
    assert "--pid does not go with" in dwell("pmp", "a", "-p", os.getpid(), status=2).stderr
