"""The right name for each frame, from wherever it can be had, and never a neighbour's."""

import contextlib
import http.server
import os
import re
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest
from harness import (
    TARGETS,
    Target,
    build,
    children_of,
    dwell,
    folded,
    hold_back,
    rows,
    share,
    start_dwell,
)

LIBRARY = "-O2 -g -shared -fPIC"


def blocked_frames(pid, *options, **settings):
    return rows("where", "-p", pid, "--thread", "blocked", *options, **settings)


def frame_of_middle(target, *options, **settings):
    target.wait_until_blocked(running=1)
    frames = blocked_frames(target.pid, *options, **settings)
    return frames[[row["function"] for row in frames].index("inner") + 1]


def is_named_with_line(frame):
    return (
        frame["function"] == "middle" and str(frame["file"]).endswith("chain.c") and frame["line"]
    )


@pytest.fixture
def stripped(shell_command):
    """./chain with only its exported names, and its debug file as kept/chain.debug."""
    shutil.copy(build("chain.c", "-O2 -g -rdynamic -Wl,--build-id"), "chain")
    shell_command("mkdir kept && objcopy --only-keep-debug chain kept/chain.debug && strip chain")
    return re.search(r"Build ID: (\w+)", shell_command("readelf -n chain"))[1]


def file_by_build_id(folder, build_id):
    path = Path(folder, ".build-id", build_id[:2], build_id[2:] + ".debug")
    path.parent.mkdir(parents=True)
    shutil.copy("kept/chain.debug", path)


def test_a_stripped_function_is_its_start_and_the_report_says_what_to_install(
    stripped, shell_command
):
    start = int(re.search(r"(\w+) t middle", shell_command("nm kept/chain.debug"))[1], 16)
    with Target("./chain") as target:
        assert frame_of_middle(target)["function"] == f"chain+{start:#x}"
        notices = dwell("functions", "-p", target.pid, "-d", 0.1).stderr
    assert re.search(
        r"\d+% of frames have no name, \d+% in chain: install the debug symbols", notices
    )


def test_a_debug_link_and_a_decoy_of_its_name(stripped, shell_command):
    shell_command("objcopy --add-gnu-debuglink=kept/chain.debug chain")
    shutil.copy(build("deep.c"), "chain.debug")
    with Target("./chain") as target:
        assert frame_of_middle(target)["function"].startswith("chain+0x")
        os.rename("kept", ".debug")
        assert is_named_with_line(frame_of_middle(target))


def test_a_build_id_folder_on_the_debug_path(stripped):
    file_by_build_id("symbols", stripped)
    with Target("./chain") as target:
        assert is_named_with_line(frame_of_middle(target, "--debug-path", "none:symbols"))
        assert "middle (chain.c:" in dwell("-c", "set debug-path symbols; where", target.pid).stdout


def test_names_can_be_given_later(stripped):
    with Target("./chain") as target:
        dwell("record", "-p", target.pid, "-d", 0.1)
    os.unlink("chain")
    before = folded("-e", "test.1.dwell")
    dwell("symbolize", "test.1.dwell", "--debug-path", "kept", "-o", "named.dwell")
    assert folded("-e", "test.1.dwell") == before
    after = folded("-e", "named.dwell")
    assert share(before, "middle") == 0 and share(after, "middle") == share(before, "outer")
    dwell("symbolize", "test.1.dwell", "--debug-path", "kept", "-o", "named.dwell", status=1)
    dwell("symbolize", "test.1.dwell", "--debug-path", "kept")
    assert folded("-e", "test.1.dwell") == after


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-gz"),
        ("gcc", "-gsplit-dwarf"),
        ("gcc", "-gdwarf-4"),
        ("clang", ""),
        ("clang", "-gsplit-dwarf"),
    ],
)
def test_kinds_of_debug_information(compiler, flags, shell_command):
    shell_command(
        f"{compiler} -O2 -g {flags} -D_GNU_SOURCE -c {TARGETS}/oddities.c && gcc {flags} oddities.o"
    )
    with Target("./a.out", "blocked") as target:
        target.wait_until_blocked()
        frames = {
            row["function"]: row for row in rows("where", "-p", target.pid, "--thread", "inlines")
        }
    for name in "inlined_inner", "inlined_outer", "never_returns":
        assert frames[name]["file"] == str(TARGETS / "oddities.c") and frames[name]["line"]


def test_dwz(shell_command):
    for name in "a", "b":
        shutil.copy(build("oddities.c"), name)
    shell_command("dwz -m common.debug a b")
    with Target("./a", "blocked") as target:
        target.wait_until_blocked()
        assert "inlined_outer (oddities.c:" in dwell("where", "-p", target.pid).stdout
        os.unlink("common.debug")
        result = dwell("where", "-p", target.pid)
    assert "never_returns (a)" in result.stdout
    assert "no source lines" in result.stderr and "dwz" in result.stderr


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(method, shell_command):
    shell_command(f"objcopy --compress-debug-sections={method} {build('chain.c')} chain")
    with Target("./chain") as target:
        assert is_named_with_line(frame_of_middle(target))


@pytest.mark.parametrize("at", [8, 14, 30], ids=["wrong size", "huge size", "bad stream"])
def test_a_damaged_compressed_section_gives_names_and_a_notice(at, shell_command):
    shell_command(f"objcopy --compress-debug-sections=zlib {build('chain.c')} chain")
    offset = shell_command("readelf -SW chain").split(".debug_info")[1].split()[2]
    damaged = bytearray(Path("chain").read_bytes())
    damaged[int(offset, 16) + at] ^= 0x55
    Path("chain").write_bytes(damaged)
    with Target("./chain") as target:
        assert frame_of_middle(target)["function"] == "middle"
        assert "no source lines" in dwell("where", "-p", target.pid).stderr


def test_minidebuginfo(stripped, shell_command):
    shell_command(
        "objcopy -S --keep-symbol middle kept/chain.debug mini && xz mini && "
        "objcopy --add-section .gnu_debugdata=mini.xz chain"
    )
    with Target("./chain") as target:
        assert frame_of_middle(target)["function"] == "middle"


def test_a_file_upgraded_under_the_process_in_a_path_with_spaces():
    os.mkdir("my programs")
    program = shutil.copy(build("chain.c"), "my programs/the chain")
    with Target(program) as target:
        os.unlink(program)
        shutil.copy(build("deep.c"), program)
        assert is_named_with_line(frame_of_middle(target))


def test_a_library_with_no_file_is_read_from_memory_when_unprivileged(nobody):
    library = nobody.take(build("plugin.c", LIBRARY))
    with nobody.target(build("loader.c"), "memfd", library) as target:
        target.wait_until_blocked()
        from_memory = nobody.dwell("pmp", "-p", target.pid, "--thread", "waiter").stdout
        from_file = dwell("pmp", "-p", target.pid, "--thread", "waiter").stdout
    assert re.search(r"pause,memfd:plugin\+0x\w+,enter_plugin,wait_in,", from_memory)
    assert "pause,work,enter_plugin,wait_in," in from_file and "[incomplete]" not in from_memory


def test_another_namespace_with_a_decoy_at_the_same_path(stripped, nobody):
    """The program and its debug file exist only inside, and dwell has no map_files to lean on."""
    file_by_build_id(nobody.folder / "symbols", stripped)
    nobody.take("chain")
    (nobody.folder / "app").mkdir()
    shutil.copy(build("deep.c"), nobody.folder / "app" / "chain")
    script = "mount -t tmpfs none app && cp chain app && mount --bind symbols /usr/lib/debug && exec app/chain"
    command = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "sh", "-c", script]
    with Target(*command, **nobody.options) as target:
        inner = children_of(target.pid)[0]
        for run in dwell, nobody.dwell:
            assert "middle (chain.c:" in run("where", "-p", inner).stdout


@pytest.mark.parametrize("flags", ["", "-Wl,--build-id=none"])
def test_a_library_loaded_in_anothers_place(flags):
    first, second = (
        build("plugin.c", f"{LIBRARY} {flags} -DWORK={name}") for name in ("aaa", "bbb")
    )
    with Target(build("loader.c"), "swap", first, second) as target:
        stacks = folded("-p", target.pid, "-d", 2, "-r", 300, "--thread", "swap")
    # Until dwell has seen one take the other's place, a long stall can hide a whole turn.
    assert share(stacks, "visit_first", "bbb") + share(stacks, "visit_second", "aaa") < 0.03
    assert share(stacks, "visit_first", "aaa") > 0.1 and share(stacks, "visit_second", "bbb") > 0.1


def test_a_library_that_came_and_went_while_dwell_was_behind_is_not_misnamed():
    first, second = (build("plugin.c", f"{LIBRARY} -DWORK={name}") for name in ("aaa", "bbb"))
    with Target(build("loader.c"), "swap", first, second) as target:
        front = start_dwell(target.pid, stdin=subprocess.PIPE)
        print("collect rate 300; collect on; wait 0.5; echo", file=front.stdin, flush=True)
        front.stdout.readline()
        print("mark behind; echo", file=front.stdin, flush=True)
        front.stdout.readline()
        recorder = children_of(front.pid)[0]
        for _ in range(10):
            hold_back(recorder, 0.09)
        front.communicate("collect off; save\n")
    stacks = folded("-e", "test.1.dwell", "--thread", "swap", "--phase", "behind")
    assert share(stacks, "visit_first", "bbb") + share(stacks, "visit_second", "aaa") < 0.03


@contextlib.contextmanager
def debuginfod(asked):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = Path("kept/chain.debug").read_bytes()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def asking(port):
    return {**os.environ, "DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "*"}


def test_debuginfod_is_asked_only_when_configured(stripped):
    asked = []
    with Target("./chain") as target, debuginfod(asked) as port:
        assert not is_named_with_line(frame_of_middle(target)) and not asked
        assert is_named_with_line(frame_of_middle(target, env=asking(port)))
    assert f"/buildid/{stripped}/debuginfo" in asked


def test_a_debuginfod_server_that_never_answers(stripped):
    with Target("./chain") as target, socket.create_server(("127.0.0.1", 0)) as silent:
        start = time.monotonic()
        header = rows(
            "header", "-p", target.pid, "-d", 1, "-r", 100, env=asking(silent.getsockname()[1])
        )[0]
        assert time.monotonic() - start < 15
    assert header["rate_achieved"] > 70 and header["complete_percent"] == 100


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp(compiler):
    with Target(build("names.cc", "-O2 -g", compiler)) as target:
        (stack,) = folded("-p", target.pid, "-d", 0.05)
    shelf = "shop::Shelf<std::pair<int, char>, 2>::"
    at = stack.index(shelf + "operator()")
    assert stack[at - 1 : at + 2] == ("main", shelf + "operator()", shelf + "restock")
    assert any(
        re.fullmatch(r"main::(\{lambda\(\)#1\}|\$_0)::operator\(\)( const)?", frame)
        for frame in stack
    )


@pytest.mark.parametrize("flags", ["-O -g", "-O -C symbol-mangling-version=v0"])
def test_rust(flags):
    with Target(build("names.rs", flags)) as target:
        target.wait_until_blocked(running=1)
        stacks = folded("-p", target.pid, "-d", 0.05, "--threads", "--states")
        functions = [row["function"] for row in rows("where", "-p", target.pid)]
    assert "<[u8; 2] as names::Wait>::wait" in functions
    assert share(stacks, "names::main", "<[u8: 2] as names::Wait>::wait") == pytest.approx(
        0.25, abs=0.01
    )
    assert share(stacks, "mutex", "[lock-wait]") == share(stacks, "condition", "[cond-wait]") > 0
    assert not [name for name in functions if name.startswith(("_ZN", "_R"))]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_lines_are_found_past_an_index_that_is_partial_and_lists_dropped_code(
    compiler, shell_command
):
    """Only gcc's units are in .debug_aranges, and there the dropped function covers all the rest."""
    Path("dropped.c").write_text('void dropped(void) { __asm__(".skip 100000"); }\n')
    shell_command("gcc -g -ffunction-sections -c dropped.c")
    main = build("chain.c", "-O2 -g -c", compiler)
    shell_command(f"gcc -pthread -Wl,--gc-sections dropped.o {main} -o chain")
    with Target("./chain") as target:
        assert is_named_with_line(frame_of_middle(target))
