"""Generated code: its stacks, and its names from a perf map or a jitdump."""

import os
import shutil
import struct
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import (
    IS_ARM,
    TARGETS,
    Target,
    build,
    children_of,
    dwell,
    folded,
    share,
    stacks_now,
    start_dwell,
    wait_until,
)

UNNAMED = ["[anonymous]", "[anonymous]"]


@contextmanager
def with_map(*command):
    """The target, and the path of its map, which does not outlast it."""
    with Target(*command) as target:
        path = Path(f"/tmp/perf-{target.pid}.map")
        try:
            yield target, path
        finally:
            path.unlink(missing_ok=True)


@contextmanager
def tiny(*words):
    with with_map(build("tiny_jit.c"), *words) as (target, path):
        path.unlink(missing_ok=True)
        yield target, path, *target.ask().split()


def jit_stack(pid, leaf="spin"):
    """The frames above the native function that the generated code has called."""
    found = []

    def has_arrived():
        stacks = stacks_now("-p", pid).values()
        found[:] = next((frames for frames in stacks if frames[0]["thread"] == "jit"), [])
        return found and found[0]["function"] == leaf

    wait_until(has_arrived, f"the thread is in {leaf}")
    return found[1:]


def names(frames):
    return [frame["function"] for frame in frames]


def record_until(pid, is_enough):
    def attempt():
        dwell("record", "-p", pid, "-d", 0.5, "-r", 1000, "-o", "jit.dwell", "--force")
        return is_enough(folded("-e", "jit.dwell"))

    wait_until(attempt, "the samples have what is looked for")
    return folded("-e", "jit.dwell")


@pytest.mark.parametrize(
    "words", [["spin"], ["spin", "memfd"], ["blocked"]], ids=["running", "memfd", "blocked"]
)
def test_a_map_names_generated_code_and_the_stack_goes_on_past_it(words):
    with tiny(*words) as (target, path, outer, inner):
        path.write_text(f"{outer} 20 outer\n{inner} 20 inner\n")
        found = names(jit_stack(target.pid, "spin" if "spin" in words else "sleep_in_read"))
    assert found[:4] == ["inner", "outer", "enter", "run"] and "[incomplete]" not in found


def test_every_instruction_of_a_prologue_and_an_epilogue_has_its_true_callers():
    with tiny("calling") as (target, path, outer, inner):
        path.write_text(f"{outer} 20 outer\n{inner} 20 inner\n")
        stacks = record_until(target.pid, lambda stacks: any(s[-1] == "inner" for s in stacks))
    for stack in stacks:
        # One that is caught while it is being woken is read through /proc, with no link register.
        if {"outer", "inner", "nothing"} & set(stack) and not (IS_ARM and len(stack) == 2):
            tail = stack[stack.index("run") :]
            assert tail == ("run", "enter", "outer", "inner", "nothing")[: len(tail)]
            assert stack[0] != "[incomplete]"


def test_code_with_no_frame_is_not_given_its_callers_caller():
    with tiny("frameless") as (target, path, outer, inner):
        path.write_text(f"{outer} 20 outer\n{inner} 20 inner\n")
        assert names(jit_stack(target.pid)) == ["inner", "[incomplete]"]


def test_with_no_map_stacks_are_complete_and_the_notice_names_the_flag():
    with tiny("spin") as (target, *_):
        assert names(jit_stack(target.pid))[:4] == [*UNNAMED, "enter", "run"]
        record_until(target.pid, lambda stacks: any("spin" in stack for stack in stacks))
    assert "--perf-basic-prof" in dwell("functions", "-e", "jit.dwell").stderr


def test_a_reused_address_has_the_name_of_the_samples_moment():
    # A turn may end between a sample's time and its stop. With no times, half would be wrong.
    def is_right(stacks):
        right = [share(stacks, name, f"in_{name}") for name in ("even", "odd")]
        wrong = share(stacks, "odd", "in_even") + share(stacks, "even", "in_odd")
        return min(right) > 10 * wrong

    with tiny("reuse") as (target, *_):
        assert is_right(record_until(target.pid, is_right))


def test_a_jitdump_gives_lines_and_moves_and_may_end_in_half_a_record():
    def record(kind, body):
        return struct.pack("<IIq", kind, 16 + len(body), time.monotonic_ns()) + body

    def load(address, name):
        return record(0, struct.pack("<5Q", 0, 0, address, 32, 0) + name + b"\0" + bytes(32))

    with tiny("spin") as (target, _, outer, inner):
        outer, inner = int(outer, 16), int(inner, 16)
        lines = struct.pack("<QQ", 0x1000, 3)
        for offset, line, file in (0, 7, b"/a.x"), (8, 9, b"\xff"), (12, 11, b"\xff"):
            lines += struct.pack("<Qii", 0x1000 + offset, line, 0) + file + b"\0"
        move = record(1, struct.pack("<6Q", 0, 0, 0x1000, inner, 32, 0))
        with open(f"jit-{target.pid}.dump", "ab") as dump:
            dump.write(load(outer, b"outer") + record(9, bytes(1 << 20)) + record(2, lines))
            dump.write(load(0x1000, b"moved") + move + load(outer, b"half")[:-9])
        found = jit_stack(target.pid)
    assert names(found)[:2] == ["moved", "outer"] and found[0]["line"] == 9


def test_a_map_is_followed_as_it_appears_and_grows():
    with tiny("spin") as (target, path, outer, inner):
        jit_stack(target.pid)
        with start_dwell(stdin=-1) as shell:

            def shows(name):
                print("where --format csv\nhelp quit", file=shell.stdin, flush=True)
                text = ""
                while "quit" not in text:
                    text += shell.stdout.readline() or pytest.fail(shell.stderr.read())
                return f",{name}," in text

            print(f"attach {target.pid}", file=shell.stdin, flush=True)
            wait_until(lambda: shows("[anonymous]"), "it has no name")
            with path.open("ab", buffering=0) as file:
                file.write(f"{inner} 20 first\n{inner} 10 sec".encode())
                wait_until(lambda: shows("first"), "the map is found")
                file.write(b"ond\n")
                wait_until(lambda: shows("second"), "the later line counts")
            path.write_text(f"{inner} 20 {'third' * 20}\n")
            wait_until(lambda: shows("third" * 20), "the new map counts")
            shell.communicate()


@pytest.mark.parametrize(
    "written, function, line",
    [
        ("JS:*fib /a/b.js:3:13", "fib", 3),
        ("LazyCompile:~get x /a b/c.js:4:1", "get x", 4),
        ("JS:^ node:internal/timers:5:6", "(anonymous timers:5)", 5),
        ("int32 [app] A.B::Fib(int32)[OptimizedTier1]", "A.B::Fib", None),
        ("\x1b[2Jred", "\\x1b[2Jred", None),
    ],
)
def test_names_are_made_readable(written, function, line):
    with tiny("spin") as (target, path, outer, inner):
        path.write_text(f"\ufeff0x{inner.upper()}\t0x20  {written} \r\n\r\nnoise\n")
        frame = jit_stack(target.pid)[0]
        assert "\x1b" not in dwell("where", "-p", target.pid).stdout
    assert frame["function"].replace("\x1b", "\\x1b") == function and frame["line"] == line


@pytest.mark.parametrize("kind", ["stale", "foreign", "symlink", "hard link", "fifo", "huge"])
def test_a_map_that_is_not_the_processs_own_is_left_alone(kind, request):
    with tiny("spin") as (target, path, outer, inner):
        other = path.with_suffix(".other")
        request.addfinalizer(lambda: other.unlink(missing_ok=True))
        (other if "link" in kind else path).write_text(f"{inner} 20 wrong\n")
        if kind == "stale":
            os.utime(path, (time.time() - 3600,) * 2)
        elif kind == "foreign":
            request.getfixturevalue("as_root")
            os.chown(path, 65534, 65534)
        elif kind == "fifo":
            path.unlink()
            os.mkfifo(path)
        elif kind == "huge":
            os.truncate(path, 1 << 36)
        else:
            (os.symlink if kind == "symlink" else os.link)(other, path)
        assert names(jit_stack(target.pid))[:3] == [*UNNAMED, "enter"]


def test_a_containers_map_is_found_by_its_own_pid_in_its_own_tmp():
    script = f"exec 3<{build('tiny_jit.c')}; mount -t tmpfs none /tmp; exec /proc/self/fd/3 spin"
    command = ["unshare", "--map-root-user", "--mount-proc", "--pid", "--fork"]
    with Target(*command, "sh", "-c", script) as target:
        (pid,), (outer, inner) = children_of(target.pid), target.ask().split()
        Path(f"/proc/{pid}/root/tmp/perf-1.map").write_text(f"{inner} 20 inside\n")
        assert names(jit_stack(pid))[:3] == ["inside", "[anonymous]", "enter"]


def node(*words):
    return with_map("node", "--no-short-builtin-calls", *words)


def test_a_blocked_node_has_its_javascript_frames():
    with node(
        "--perf-basic-prof", "--interpreted-frames-native-stack", TARGETS / "work.js", "blocked"
    ) as (target, _):
        found = []

        def is_asleep():
            found[:] = stacks_now("-p", target.pid)[target.pid]
            is_whole = "sleeper" in names(found) and "[incomplete]" not in names(found)
            return found[0]["state"] == "cond-wait" and is_whole

        wait_until(is_asleep, "it sleeps")
    ours = [(row["function"], row["line"]) for row in found if "work.js" in (row["file"] or "")]
    assert ours == [("sleeper", 24), ("outer", 29), ("(anonymous work.js:1)", 1)]


@pytest.mark.parametrize("flags, leaf", [(["--perf-basic-prof"], "fib"), ([], "[anonymous]")])
def test_a_running_node_has_whole_stacks_through_its_compiled_code(flags, leaf):
    def is_whole(stack):
        return stack[-1] == leaf and stack[0] != "[incomplete]" and "__libc_start_main" in stack

    with node(*flags, TARGETS / "work.js") as (target, _):
        stacks = record_until(target.pid, lambda stacks: any(map(is_whole, stacks)))
    assert not [name for stack in stacks for name in stack if name.startswith("JS:")]


DEOPTIMISED = """
function wait(isLast) {
  if (!isLast) return;
  %DeoptimizeFunction(caller);
  require("fs").writeSync(1, "ready\\n");
  for (;;);
}
function caller(isLast) { wait(isLast); return 1; }
%NeverOptimizeFunction(wait);
%PrepareFunctionForOptimization(caller);
caller(false);
%OptimizeFunctionOnNextCall(caller);
caller(false);
caller(true);
"""


def test_a_stack_goes_on_through_code_that_v8_has_deoptimised_and_wiped():
    Path("wiped.js").write_text(DEOPTIMISED)
    with node("--perf-basic-prof", "--allow-natives-syntax", "wiped.js") as (target, _):
        record_until(target.pid, lambda stacks: share(stacks, "__libc_start_main", "caller") > 0)


def test_node_keeps_its_names_although_it_maps_its_own_code_twice():
    """V8 does so where there are 4 GB of memory, and runs its built-in functions from the copy."""
    Path("empty.js").write_text("")
    tsc = ["node", shutil.which("tsc"), "--allowJs", "--noEmit", "empty.js"]
    stacks = folded("-r", 300, "--state", "running", "--", *tsc)
    assert share(stacks, "node") == 0 and share(stacks, "node::Start") > 0.1
