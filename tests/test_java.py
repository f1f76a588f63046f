"""Java frames, names and locks. JAVA_HOMES, with colons between, runs these on other JDKs too."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import (
    TARGETS,
    Target,
    build_java,
    children_of,
    dwell,
    folded,
    hold_back,
    java_homes,
    rows,
    share,
    stacks_now,
    start_dwell,
    wait_until,
)

pytestmark = pytest.mark.only_on("x86_64", reason="HotSpot's frames are read there alone")
FULL = pytest.mark.full


@pytest.fixture(params=java_homes(), ids=lambda home: home.name)
def home(request):
    return request.param


def scene(home, name, *flags):
    return Target(home / "bin" / "java", *flags, "-cp", build_java("Scenes.java"), "Scenes", name)


def jstack(home, pid):
    """Each thread's frames, the leaf first, without the lambdas' own that only some versions show."""
    threads = {}
    text = subprocess.check_output([home / "bin" / "jstack", str(pid)], errors="replace")
    for name, body in re.findall(r'^"(\w+)" .*\n((?:.+\n)*)', text, re.M):
        frames = re.findall(r"\tat (\S+)\(.*?(\d*)\)", body)
        threads[name] = [
            (f, int(line) if line else None) for f, line in frames if "$$Lambda" not in f
        ]
    return threads


def java_frames(frames):
    return [
        (row["function"], row["line"])
        for row in frames
        if row["module"] == "[java]" and "$$Lambda" not in row["function"]
    ]


@pytest.mark.parametrize(
    "flags",
    [[], ["-Xcomp", "-XX:TieredStopAtLevel=1", "-XX:-UseCompressedOops"]],
    ids=["interpreted", "compiled"],
)
def test_blocked_threads_have_jstacks_frames_and_their_locks_holders(home, flags):
    with scene(home, "blocked", *flags) as target:

        def waits():
            return {row["name"]: row for row in rows("syncs", "-p", target.pid)}

        wait_until(
            lambda: {"enters", "locks", "waits", "takes", "counts"} <= waits().keys(), "all sleep"
        )
        target.wait_until_blocked()
        found, locks = stacks_now("-p", target.pid), waits()
        expected = jstack(home, target.pid)
    ours = {frames[0]["thread"]: frames for frames in found.values()}
    for name in "enters", "locks", "waits", "takes", "counts":
        assert java_frames(ours[name]) == expected[name]
        assert ours[name][-1]["function"] != "[incomplete]"
    holder = ours["holder of both locks, größer € than 15"][0]["tid"]
    described = {
        name: (row["kind"], row["lock"].split("@")[0], row["holder"]) for name, row in locks.items()
    }
    assert described["enters"] == ("monitor", "Scenes$Account", holder)
    assert described["locks"] == ("mutex", "ReentrantLock", holder)
    assert described["waits"] == ("condition", "java.lang.Object", None)
    assert described["counts"] == ("condition", "CountDownLatch", None)
    assert [ours[name][0]["state"] for name in ("enters", "locks", "takes")] == [
        "lock-wait",
        "lock-wait",
        "cond-wait",
    ]


def test_a_deadlock_of_a_monitor_and_a_lock_and_whom_to_blame(home):
    with scene(home, "deadlock") as target:
        wait_until(
            lambda: "DEADLOCK: 2 threads" in dwell("summary", "-p", target.pid, "-d", 0.5).stdout,
            "it is proven",
        )
    with scene(home, "blocked") as target:
        stacks = folded("-p", target.pid, "-d", 0.2, "--thread", "enters", "--blame")
    assert share(stacks, "java.lang.Thread.sleep") > 0.5


def assert_calls(stacks, root, callees):
    """The scene's own frames in every complete stack, from the root on, match the pattern."""
    for stack in stacks:
        own = [frame.split(".")[-1] for frame in stack if frame.startswith("Scenes")]
        assert stack[0] == "[incomplete]" or re.fullmatch(
            root + callees, ";".join(own[own.index(root) :])
        ), ";".join(stack)


@pytest.mark.parametrize(
    "flag",
    [
        "-Xmixed",
        "-Xint",
        pytest.param("-XX:-Inline", marks=FULL),
        pytest.param("-XX:TieredStopAtLevel=3", marks=FULL),
    ],
)
def test_a_running_thread_has_its_true_callers_at_any_instruction(home, flag):
    with scene(home, "spin", flag) as target:
        wait_until(lambda: int(target.ask()), "it spins")
        stacks = folded("-p", target.pid, "-d", 0.7, "-r", 2000, "--thread", "spinner")
    assert share(stacks, "[incomplete]") < 0.1
    assert_calls(stacks, "spin", r"(;outer(;middle(;area(;lambda\$spin\$\d+(;inner)?)?)?)?)?")


def test_frames_that_are_being_rebuilt_for_the_interpreter_are_not_believed(home):
    flags = ["-XX:-OmitStackTraceInFastThrow", "-XX:MaxRecursiveInlineLevel=9", "-Xbatch"]
    with scene(home, "trap", *flags) as target:
        wait_until(lambda: int(target.ask()) > 20_000_000, "it is compiled")
        stacks = folded("-p", target.pid, "-d", 1, "-r", 2000, "--thread", "trapper")
    assert share(stacks, "Scenes.trap", "Scenes.quotient", "UncommonTrapBlob") > 0
    assert_calls(stacks, "trap", "(((;left)+|(;right)+)(;quotient)?)?")


@pytest.mark.parametrize("counters", ["-XX:+UsePerfData", "-XX:-UsePerfData"])
def test_classes_that_are_unloaded_and_code_that_is_freed_lend_their_names_to_no_other(
    home, counters
):
    flags = ["-XX:ReservedCodeCacheSize=4m", "-XX:+UseSerialGC", "-Xmn200m", counters]
    with scene(home, "churn", *flags) as target:
        wait_until(lambda: int(target.ask()), "it is under way")
        front = start_dwell(target.pid, stdin=subprocess.PIPE)
        print("collect rate 2000; collect on; echo now", file=front.stdin, flush=True)
        front.stdout.readline()
        # Late samples are then read while a dead class still lies where the next one will.
        swaps = int(target.ask())
        while int(target.ask()) < swaps + 6:
            for milliseconds in range(5, 65):
                hold_back(children_of(front.pid)[0], milliseconds / 1000)
        # A recorder that is always behind can name nothing, so it is given time to catch up.
        swaps = int(target.ask())
        wait_until(lambda: int(target.ask()) > swaps + 2, "both have run again")
        front.communicate("collect off; save\n")
    stacks = folded("-e", "test.1.dwell", "--thread", "churner")
    right = sum(share(stacks, f"Scenes.host{n}", f"Scenes$Guest{n}.run") for n in (0, 1))
    wrong = sum(share(stacks, f"Scenes.host{n}", f"Scenes$Guest{1 - n}.run") for n in (0, 1))
    assert wrong == 0 < right


def test_collections_that_unload_nothing_cost_no_stack(home):
    with scene(home, "gzip", "-XX:+UseSerialGC", "-Xmn2m") as target:
        wait_until(lambda: int(target.ask()) > 20000, "it is warm")
        stacks = folded("-p", target.pid, "-d", 0.5, "-r", 500, "--thread", "sender")
    assert share(stacks, "[classes were unloaded]") == 0 < share(stacks, "Scenes.send")


def test_the_futexes_of_a_jvm_that_gzips_are_the_collectors(home):
    with scene(home, "gzip", "-XX:+UseParallelGC", "-XX:ParallelGCThreads=4", "-Xmn2m") as target:
        wait_until(lambda: int(target.ask()) > 20000, "it is warm")
        dwell("record", "-p", target.pid, "-d", 1, "-r", 200)
    assert (
        "come from the garbage collector's workers" in dwell("summary", "-e", "test.1.dwell").stdout
    )
    roles = {row["name"]: row["role"] for row in rows("threads", "-e", "test.1.dwell")}
    assert roles["sender"] is None and roles["C2 CompilerThread0"] == "compiler"
    assert {"gc", "vm"} <= set(roles.values())
    assert "the JVM's own threads; choose" in dwell("functions", "test.1.dwell").stderr
    stacks = folded("-e", "test.1.dwell", "--thread", "sender")
    assert share(stacks, "Scenes.send", "java.util.zip.Deflater.deflate", "deflate") > 0


def test_a_jvm_is_sampled_from_its_start(home):
    command = [home / "bin" / "java", "-cp", build_java("Scenes.java"), "Scenes", "blocked"]
    front = start_dwell("record", "-r", 1000, "--", *command, stdin=subprocess.PIPE)
    assert front.stdout.readline() == "ready\n"
    # Names are read from its memory, so it has to outlive the recorder's backlog.
    wait_until(
        lambda: "Scenes.main" in dwell("functions", "test.1.dwell", status=None).stdout,
        "its frames are named",
    )
    assert front.communicate()[0] == "" and front.returncode == 0
    assert share(folded("-e", "test.1.dwell"), "Scenes.main") > 0


def test_an_unknown_jvm_gets_native_frames_and_a_notice(home):
    root, other = (home / "bin" / "java").resolve().parent.parent, Path("other").resolve()
    subprocess.run(["cp", "-rs", root, other], check=True)
    # These find the rest from where they really lie.
    for path in [
        other / "bin" / "java",
        *other.rglob("libjli.so"),
        *other.rglob("server/libjvm.so"),
    ]:
        contents = path.read_bytes()
        path.unlink()
        path.write_bytes(contents.replace(b"\0_scopes_pcs_offset\0", b"\0_scopes_new_offset\0"))
        path.chmod(0o755)
    with scene(other, "blocked", "-Xshare:off") as target:
        result = dwell("where", "-p", target.pid)
    assert "has no nmethod::_scopes_pcs_offset" in result.stderr
    assert "ObjectMonitor::enter" in result.stdout and "Scenes." not in result.stdout


def test_sources_are_found_under_a_root(home):
    with scene(home, "blocked") as target:
        dwell("record", "-p", target.pid, "-d", 0.2)
    words = "annotate", "Scenes.main", "-e", "test.1.dwell"
    assert "--source-map .=FOLDER" in dwell(*words).stderr
    assert (
        "switch (args[0])" in dwell(*words, "--source-map", f".={TARGETS}", "--context", 99).stdout
    )


@pytest.mark.parametrize(
    "collector", [pytest.param("Serial", marks=FULL), pytest.param("Parallel", marks=FULL), "G1"]
)
def test_a_trigger_fires_once_the_heap_fills(home, collector):
    script = "when heap > 25% { echo fired; quit }; wait 0.6; echo calm; wait 60"
    with scene(home, "hoard", "-Xmx128m", f"-XX:+Use{collector}GC") as target:
        with start_dwell("-c", script, target.pid) as front:
            assert front.stdout.readline() == "calm\n"
            target.ask()
            output, notices = front.communicate()
    assert output == "fired\n"
    assert 30 < int(re.search(r"old generation of \d+ is (\d+)% full", notices)[1]) < 70


def test_a_heap_that_cannot_be_seen_is_not_taken_for_an_empty_one(home):
    with scene(home, "hoard", "-XX:+PerfDisableSharedMem") as target:
        with start_dwell("-c", "when heap < 50% { echo fired }; wait 60", target.pid) as front:
            assert "cannot see a Java heap" in front.stderr.readline()
            front.terminate()
            assert front.communicate()[0] == ""


def test_a_main_class_is_offered_as_what_may_have_been_meant(home):
    with scene(home, "hoard") as target:
        told = dwell("where", "-p", "Scenes", status=1).stderr
    assert "no process is named" in told and f" {target.pid}  " in told
