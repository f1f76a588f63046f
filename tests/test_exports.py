"""The exports, read back by their consumers or by their structure, against `export folded`."""

import json
import os
import re
import sqlite3
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import ROOT, Target, build, command_line, dwell, folded, synthesize

SAVED = ROOT / "tests" / "data" / "format-1.dwell"
AWKWARD = [
    b'<b>"q",\\',
    b"=a;b",
    b"two\nlines",
    b"\x1b[31m\xff",
    b"(7) f<a, b>::g()",
    "é😀".encode(),
]


def export(form, *words):
    dwell("export", form, *words, "-o", "exported")
    return Path("exported")


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def pprof(*words):
    return output_of("go", "tool", "pprof", *words, "exported")


def from_pprof(*words, measure="wall"):
    export("pprof", *words)
    stacks = Counter()
    for trace in re.split(r"-+\+-+\n", pprof("-traces", "-unit=us", f"-sample_index={measure}"))[
        1:-1
    ]:
        lines = [line for line in trace.splitlines() if line[10] != ":"]
        stack = tuple(line[13:].removesuffix(" (inline)") for line in reversed(lines))
        stacks[stack] += int(lines[0][:10].strip().removesuffix("us"))
    return +stacks


def from_speedscope(*words, unit="microseconds"):
    sheet, stacks = json.loads(export("speedscope", *words).read_text()), Counter()
    names = [frame["name"] for frame in sheet["shared"]["frames"]]
    for profile in sheet["profiles"]:
        assert (profile["type"], profile["unit"]) == ("sampled", unit)
        assert profile["endValue"] == sum(profile["weights"])
        for sample, weight in zip(profile["samples"], profile["weights"], strict=True):
            stacks[tuple(names[frame] for frame in sample)] += weight
    return stacks


def trace_events(*words):
    return json.loads(export("trace", *words).read_text())["traceEvents"]


def from_trace(*words, with_states=False):
    stacks, slices, reached = Counter(), {}, {}
    for event in trace_events(*words):
        thread = event["pid"], event["tid"]
        if event["ph"] in "BE":
            stack = slices.setdefault(thread, [])
            assert event["ts"] >= reached.get(thread, 0)
            if stack:
                stacks[tuple(stack if with_states else stack[:-1])] += event["ts"] - reached[thread]
            reached[thread] = event["ts"]
            if event["ph"] == "B":
                stack.append(event["name"])
            else:
                assert stack.pop() == event["name"]
    assert not any(slices.values())
    return +stacks


def annotated(*options, event="Wall_us"):
    """The cost by file and function."""
    text = output_of(
        "callgrind_annotate",
        "--threshold=100",
        "--auto=no",
        f"--show={event}",
        *options,
        "exported",
    )
    found = re.findall(
        r"^ *([\d,]+) \( *[\d.]+%\) +(.*?):(.*?)(?: \[(?:/.*|\?\?\?|\[.*)\])?$", text, re.M
    )
    return {(file, name.replace(";", ":")): int(us.replace(",", "")) for us, file, name in found}


def check_all_agree(*words, readers=(from_pprof, from_speedscope, from_trace)):
    expected = folded(*words)
    for read in readers:
        stacks = read(*words).items()
        assert {tuple(f.replace(";", ":") for f in stack): us for stack, us in stacks} == expected
    export("callgrind", *words)
    own, leaves = Counter(), Counter()
    for (_, name), us in annotated().items():
        own[name] += us
    for stack, us in expected.items():
        leaves[stack[-1]] += us
    assert +own == leaves
    return expected


def record_page_faults():
    program = "dd if=/dev/zero of=/dev/null bs=64M count=1".split()
    dwell("record", "--events", "page-faults", "-o", "s.dwell", "--", *program)
    return "-e", "s.dwell", "--metric", "page-faults"


@pytest.mark.parametrize(
    "words",
    [[], ["-e", SAVED], ["--from", 0.05, "--to", 0.2, "--fold", "system"], ["--focus", "^$"]],
)
def test_every_format_agrees_with_folded(words):
    assert bool(check_all_agree("-e", SAVED, *words)) == ("--focus" not in words)


def test_awkward_names_are_one_frame_each():
    source = "-e", synthesize("s.dwell", 1, 2, len(AWKWARD))
    with sqlite3.connect("s.dwell") as db:
        db.execute("PRAGMA user_version = 1")
        for number, name in enumerate(AWKWARD):
            db.execute("UPDATE name SET text = ? WHERE text LIKE ?", (name, f"%step_{number}"))
        for table in "thread", "process", "mark":
            db.execute(f"UPDATE {table} SET name = ?", (b"".join(AWKWARD),))
    db.close()
    frames = {frame for stack in check_all_agree(*source) for frame in stack}
    assert len(frames) == len(AWKWARD) and "two\\x0alines" in frames


def test_callgrind_counts_recursion_once():
    Path("stacks").write_text(
        "a;b;a;b;c 1\na;a;a 20\nb;a 300\nc 4000\n" + "d;" * 4095 + "d 50000\n"
    )
    dwell("import", "stacks")
    check_all_agree("-e", "test.1.dwell", readers=[from_pprof, from_speedscope])
    totals = {name: us for (_, name), us in annotated("--inclusive=yes").items()}
    assert totals == {"[all threads]": 54321, "a": 321, "b": 301, "c": 4001, "d": 50000}


def test_pprof_has_cpu_time_labels_and_build_ids():
    source = "-e", synthesize("s.dwell", 1, 4, 40)
    assert from_pprof(*source, measure="cpu") == folded(*source, "--state", "running")
    export("pprof", *source, "--threads")
    raw = pprof("-raw")
    for part in "thread:[worker]", "tid:[1001]", "state:[lock-wait]", "lock:[mutex 0x1000]":
        assert part in raw
    assert "/srv/server ab12" in raw and "step_0 /src/part0.cc:1 " in raw


def test_inlined_frames_keep_their_lines():
    with Target(build("names.cc")) as target:
        target.wait_until_blocked()
        dwell("record", "-p", target.pid, "-d", 0.1, "-o", "n.dwell")
    check_all_agree("-e", "n.dwell")
    export("pprof", "-e", "n.dwell")
    assert re.search(r"restock \S*names.cc:12 \(inline\)", pprof("-traces", "-lines"))
    listing = export("callgrind", "-e", "n.dwell").read_text()
    (number,) = re.findall(r"fn=\((\d+)\) .*restock$", listing, re.M)
    assert re.search(rf"^fn=\({number}\).*\n(c\w+=.*\n)+12 ", listing, re.M)


def test_threads_states_and_marks():
    source = "-e", synthesize("s.dwell", 1, 4, 40)
    with_states = folded(*source, "--states")
    assert from_speedscope(*source, "--threads", "--states") == with_states
    profiles = json.loads(Path("exported").read_text())["profiles"]
    assert [profile["name"] for profile in profiles] == [f"worker {1001 + n}" for n in range(4)]
    assert from_trace(*source, with_states=True) == with_states
    events = trace_events(*source)
    marks = [(event["name"], event["ts"]) for event in events if event["ph"] == "i"]
    assert marks == [("first", 0), ("second", 500000)]
    names = Counter((e["name"], e["args"]["name"]) for e in events if e["ph"] == "M")
    assert names == {("thread_name", "worker"): 4, ("process_name", "server"): 1}
    assert any(event.get("args") == {"on": "mutex 0x1000"} for event in events)


def test_a_trace_too_large_to_load_is_refused():
    source = "-e", synthesize("s.dwell", 5, 4, 40)
    with sqlite3.connect("s.dwell") as db:
        db.execute("PRAGMA user_version = 1")
        db.execute("UPDATE name SET text = text || hex(zeroblob(20000))")
    db.close()
    result = dwell("export", "trace", *source, "-o", "t.json", status=1)
    assert "limit of 256" in result.stderr and "--to" in result.stderr
    assert not Path("t.json").exists()


def test_a_trace_is_no_deeper_than_perfetto_nests():
    stacks = [tuple(f"f{n}" for n in range(depth)) for depth in (250, 251, 4096)]
    dwell("import", "-", input="".join(f"{';'.join(stack)} 7\n" for stack in stacks))
    cut = [(*stack[:149], "[frames left out]", *stack[-100:]) for stack in stacks[1:]]
    assert from_trace("-e", "test.1.dwell") == dict.fromkeys([stacks[0], *cut], 7)


def test_pprof_is_not_written_to_a_terminal():
    screen, terminal = os.openpty()
    command = command_line(["export", "pprof", "-e", SAVED])
    result = subprocess.run(command, stdout=terminal, stderr=subprocess.PIPE, timeout=60)
    os.write(terminal, b"end")
    assert os.read(screen, 100) == b"end"
    os.close(screen)
    os.close(terminal)
    assert result.returncode == 2 and b"give -o FILE.pb.gz" in result.stderr
    assert subprocess.check_output(command).startswith(b"\x1f\x8b")


def test_counts_agree_with_folded_and_name_their_unit():
    source = record_page_faults()
    expected = folded(*source)
    assert sum(expected.values()) > 0
    export("pprof", *source)
    raw = pprof("-raw")
    assert re.search(r"^page-faults/count(\[dflt\])?$", raw, re.M)
    assert sum(map(int, re.findall(r"^ +(\d+): [\d ]+$", raw, re.M))) == sum(expected.values())
    assert from_speedscope(*source, unit="none") == expected
    assert '"page-faults of all threads"' in Path("exported").read_text()

    leaves, instants, own = Counter(), Counter(), Counter()
    for stack, count in expected.items():
        leaves[stack[-1]] += count
    for event in trace_events(*source):
        if event["ph"] != "M":
            assert (event["ph"], event["args"]["event"]) == ("i", "page-faults")
            instants[event["name"]] += event["args"]["count"]
    assert "\nevents: page_faults\n" in export("callgrind", *source).read_text()
    for (_, name), count in annotated(event="page_faults").items():
        own[name] += count
    assert instants == leaves and +own == leaves
