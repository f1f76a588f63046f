"""The true chain of calls, for running and for blocked threads, and never an invented one."""

import re
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    DWELL,
    IS_ARM,
    SLOWNESS,
    TARGETS,
    Target,
    build,
    compare_with_libunwind,
    dwell,
    folded,
    rows,
    share,
    wait_until,
)

FP = "-fno-omit-frame-pointer"
GUARDED = "-mbranch-protection=standard" if IS_ARM else "-fcf-protection"
I386 = pytest.mark.only_on("x86_64", reason="32-bit programs are read there alone")
SIGNED = pytest.mark.only_on("aarch64", reason="pointer authentication")
FULL = pytest.mark.full
NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"


def names_by_thread(target):
    threads = {}
    for row in rows("where", "-p", target.pid):
        threads.setdefault(row["thread"], []).append(row["function"])
    return threads


def holds(stack, *chain):
    return any(list(stack[at : at + len(chain)]) == list(chain) for at in range(len(stack)))


@pytest.mark.parametrize(
    "compiler, flags",
    [
        *(
            pytest.param(compiler, f"{level} {fp}", marks=[] if level == ci_level else FULL)
            for compiler, ci_level in (("gcc", "-O0"), ("clang", "-O3"))
            for level in ("-O0", "-O1", "-O3")
            for fp in ("", FP)
        ),
        pytest.param("gcc", "-O2 -flto", marks=FULL),
        ("clang", "-O2 -flto -fuse-ld=lld"),
        pytest.param("gcc", "-O2 -fuse-ld=gold", marks=FULL),
        pytest.param("gcc", "-O2 -fuse-ld=lld", marks=FULL),
        pytest.param("gcc", "-O2 -fuse-ld=mold", marks=FULL),
        pytest.param("gcc", "-O2 -no-pie", marks=FULL),
        ("gcc", "-O2 -static"),
        pytest.param("gcc", f"-O2 -static-pie {FP}", marks=FULL),
        ("gcc", f"-O2 -fno-plt {GUARDED}"),
        ("musl-gcc", "-O2 -idirafter /usr/include"),
        pytest.param("musl-gcc", f"-O2 -static {FP}", marks=FULL),
        pytest.param("gcc", "-O2 -m32", marks=I386),
        pytest.param("gcc", f"-O0 -m32 {FP}", marks=[I386, FULL]),
        pytest.param("clang", "-O2 -mbranch-protection=pac-ret+leaf+b-key", marks=SIGNED),
        pytest.param("gcc", f"-O2 {GUARDED} {NO_TABLES}", marks=SIGNED),
        pytest.param("gcc", f"-O2 -g {GUARDED} {NO_TABLES}", marks=SIGNED),
        ("gcc", f"-O2 -g {NO_TABLES}"),
        ("gcc", f"-O2 {NO_TABLES}"),
        ("gcc", f"-O2 {NO_TABLES} {FP}"),
        ("gcc", "-O2 -Wl,--no-eh-frame-hdr"),
        ("gcc", "-O2 -Wl,--build-id=none"),
    ],
)
def test_every_build_gives_the_same_chain(compiler, flags):
    with Target(build("chain.c", flags, compiler)) as target:
        target.wait_until_blocked(running=1)
        stacks = folded("-p", target.pid, "-d", 0.25, "-r", 1000, "--threads", "--states")
    for thread in "running", "blocked":
        own = {stack: us for stack, us in stacks.items() if stack[0] == thread}
        whole = {s: us for s, us in own.items() if "[incomplete]" not in s}
        assert all(holds(stack, "outer", "middle", "inner") for stack in whole), own
        assert sum(whole.values()) >= 0.999 * sum(own.values()), own
    assert share(stacks, "blocked", "epoll_wait", "[syscall]") or share(
        stacks, "blocked", "epoll_pwait", "[syscall]"
    )
    assert share(stacks, "chain", "main") == pytest.approx(1 / 3, abs=0.001)
    assert share(stacks, "chain", "[incomplete]") == 0


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags",
    ["-O0", "-O2", f"-O2 -fstack-clash-protection {GUARDED}", pytest.param("-Os -m32", marks=I386)],
)
def test_blocked_threads_in_frame_pointer_builds(compiler, flags):
    with Target(build("frames.c", f"{flags} {FP}", compiler)) as target:
        wait_until(lambda: all(s["State"][0] == "S" for s in target.statuses()), "all wait")
        before = {s["Name"]: s["voluntary_ctxt_switches"] for s in target.statuses()}
        threads = names_by_thread(target)
        after = {s["Name"]: s["voluntary_ctxt_switches"] for s in target.statuses()}
    del threads["frames"], before["by_pointer"], after["by_pointer"]
    assert before == after
    for name, stack in threads.items():
        stack = [frame for frame in stack[stack.index(name) :] if frame != "tail_caller"]
        # Nothing but a stop, which would spoil its timeout, can tell this one from its decoy.
        if name != "timed_pointer" or stack != [name, "[incomplete]"]:
            assert stack[:2] == [name, f"call_{name}"] and len(stack) == 4, (name, stack)


@pytest.mark.parametrize("mode", ["running", "blocked"])
def test_odd_places(mode):
    with Target(build("oddities.c"), mode) as target:
        wait_until(
            lambda: sum("leaf" in stack for stack in names_by_thread(target).values()) == 10,
            "all are there",
        )
        threads = {
            name: stack[stack.index("leaf") + 1 :]
            for name, stack in names_by_thread(target).items()
            if "leaf" in stack
        }
        inlines = [row for row in rows("where", "-p", target.pid, "--thread", "inlines")]
    for name in "handler", "altstack", "one mapping":
        assert threads[name][:2] == ["handler", "[signal handler]"]
        assert threads[name][-3] == "interrupted"
    assert (
        threads["assembly"][:2] == ["bare_assembly", "calls_assembly"]
        and len(threads["assembly"]) == 4
    )
    assert threads["fiber"][0] == "fiber_body" and threads["fiber"][-1] == "[incomplete]"
    assert len(threads["fiber"]) <= 3 and "starts_fiber" not in threads["fiber"]
    assert (
        threads["depth 3000"].count("recurse") == 3001
        and "[incomplete]" not in threads["depth 3000"]
    )
    assert set(threads["depth 50000"]) == {"recurse", "[incomplete]"}
    assert threads["300 KiB"][0] == "large_frame" and len(threads["300 KiB"]) == 3
    assert threads["1 MiB"] == ["large_frame", "[incomplete]"]
    source = (TARGETS / "oddities.c").read_text().splitlines()
    lines = {
        m[1]: number
        for number, text in enumerate(source, 1)
        if (m := re.search(r"\* LINE (\w+)", text))
    }
    assert {row["function"]: row["line"] for row in inlines if row["function"] in lines} == lines
    assert {row["function"] for row in inlines if row["inlined"]} >= {
        "inlined_inner",
        "inlined_outer",
    }


@pytest.mark.parametrize(
    "flags",
    [
        "-O2",
        "-O2 -fuse-ld=mold",
        *(pytest.param(flags, marks=FULL) for flags in ("-O2 -fuse-ld=lld", f"-O0 {FP}")),
    ],
)
def test_every_instruction_of_stubs_prologues_and_the_vdso(flags):
    with Target(build("oddities.c", flags), "calling") as target:
        figures = compare_with_libunwind(target.pid, 1000, 1000)
        stacks = folded("-p", target.pid, "-d", 0.2, "-r", 5000, "--thread", "calling")
    assert figures["complete"] == figures["complete_from_sp"] == figures["stops"]
    assert figures["wrong"] == figures["wrong_from_sp"] == 0
    assert share(stacks, "busy_calling") == 1 and share(stacks, "[incomplete]") == 0


@pytest.mark.only_on("x86_64", reason="an instruction can begin at any byte there alone")
def test_bytes_that_look_like_a_call_do_not_split_a_function():
    with Target(build("decoy.c")) as target:
        target.wait_until_blocked()
        assert "with_decoy,main," in dwell("pmp", "-p", target.pid).stdout


def test_a_stripped_constructor_with_no_unwind_table():
    Path("early.c").write_text(
        """#include <stdio.h>
        #include <unistd.h>
        __attribute__((constructor)) static void early(void)
        { volatile char room[99]; room[0] = 0; puts("ready"); fflush(stdout); pause(); _exit(room[0]); }
        int main(void) { return 0; }"""
    )
    with Target(build(str(Path("early.c").resolve()), f"-O2 -s {NO_TABLES}")) as target:
        target.wait_until_blocked()
        assert "__libc_start_main" in dwell("pmp", "-p", target.pid).stdout


def test_a_new_threads_first_instructions():
    with Target(build("torture_signals.c"), "threads") as target:
        stacks = folded("-p", target.pid, "-d", 1.5, "-r", 5000)
    incomplete = [
        stack for stack in stacks if stack[0] == "[incomplete]" and stack[1:] != ("[not stopped]",)
    ]
    assert sum(stacks[stack] for stack in incomplete) < 0.005 * SLOWNESS * sum(
        stacks.values()
    ), incomplete
    assert any(len(stack) == 1 for stack in stacks), "no thread was met at its first instruction"


@pytest.mark.parametrize(
    "flags", ["", "-ldflags='-s -w'", pytest.param("-buildmode=pie -ldflags=-s", marks=FULL)]
)
def test_go(flags):
    with Target(build("gopher.go", flags)) as target:
        stacks = folded("-p", target.pid, "-d", 1, "-r", 500, "--states")
    whole = [stack for stack in stacks if stack[0] != "[incomplete]"]
    assert all(
        holds(s, "runtime.goexit", "main.outer", "main.inner") for s in whole if "main.inner" in s
    )
    assert share(stacks, "runtime.goexit", "main.inner") > 0.05 / SLOWNESS
    assert share(stacks, "runtime.main", "main.main", "syscall.read", "[syscall]") > 0.05
    # The runtime's own work is on another stack than the goroutine that asked for it.
    switches = ("runtime.systemstack", "runtime.morestack", "runtime.clone", "[not stopped]")
    assert share(stacks, "[not stopped]") < 0.05 * SLOWNESS
    others = {s: us for s, us in stacks.items() if s not in whole and s[1] not in switches}
    assert sum(others.values()) < 0.01 * SLOWNESS * sum(stacks.values()), others
    assert share(stacks, "[cond-wait]") > 0


@pytest.mark.parametrize(
    "build_command",
    [
        lambda: [build("names.rs", "-O")],
        lambda: [build("torture_transfers.c", f"-O2 {FP}"), "devices", "write-pipe"],
        lambda: [
            "/usr/bin/python3",
            "-c",
            "print('ready', flush=True)\nimport json, re\nwhile True: re.sub('1', '2', json.dumps(list(range(999))))",
        ],
    ],
    ids=["rust", "frame-pointers", "python"],
)
def test_agreement_with_libunwind_at_random_instructions(build_command):
    with Target(*build_command()) as target:
        figures = compare_with_libunwind(target.pid, 1000)
    assert figures["compared"] > 900 and figures["wrong"] == figures["wrong_from_sp"] == 0
    assert figures["complete"] >= 0.999 * figures["stops"]
    # On Arm, sp and pc say nothing of a leaf's caller, or of a callee's before its prologue.
    assert figures["complete_from_sp"] >= (0.5 if IS_ARM else 0.9) * figures["stops"]


def test_agreement_with_gdb():
    with Target(build("states.cc")) as target:
        target.wait_until_blocked(running=1)
        time.sleep(0.1)
        ours = rows("where", "-p", target.pid, "--thread", "mutex")
        tid = ours[0]["tid"]
        command = [
            "gdb",
            "-nx",
            "-batch",
            "-ex",
            "set backtrace past-main",
            "-ex",
            "bt",
            "-p",
            str(tid),
        ]
        theirs = subprocess.run(command, capture_output=True, text=True).stdout
    lines = [
        (path.rpartition("/")[2], int(line))
        for path, line in re.findall(r"^#.* at (\S+):(\d+)$", theirs, re.M)
    ]
    assert len(lines) >= 5
    assert [(row["file"].rpartition("/")[2], row["line"]) for row in ours if row["line"]] == lines


def test_1500_threads_and_libraries_under_1024_descriptors():
    library = build("plugin.c", "-O2 -shared -fPIC").read_bytes()
    for number in range(1500):
        with open(f"{number}.so", "wb") as copy:
            copy.write(library)
    with Target(build("loader.c"), "many", 1500) as target:
        target.wait_until_blocked()
        limited = ["prlimit", "--nofile=1024", DWELL, "pmp", "-p", str(target.pid), "-i", "2"]
        output = subprocess.check_output(limited, text=True)
        assert "[incomplete]" not in dwell("functions", "-p", target.pid, "-d", 0.2).stdout
    assert (
        re.match(r"   3000 \S*pause,work,enter_plugin,wait_in,", output)
        and "[incomplete]" not in output
    )
