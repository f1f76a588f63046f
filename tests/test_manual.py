"""
Runs the examples in the README and in doc/: each block with a line that starts with `dwell` or with
the prompt, and each that is marked as a dwell script. ledgerd plays every server, and waits are short.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import DWELL, PATIENCE_S, ROOT, Target, build, dwell

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("doc/*.md"))]
PROMPT = re.compile(r"^(?:\[on\] )?\(dwell\) (.*)", re.M)
STAND_INS = {
    "dwell": f'exec {DWELL} "$@"',
    "mariadb": "date +'Questions %s%3N'",
    "less": "cat",
    **dict.fromkeys(["make", "sysbench", "upload"], "sleep 0.2"),
}


def examples():
    for page in PAGES:
        blocks = re.finditer(
            r"^```(\w*)\n(.*?)^```|^\n((?:    [^\n]*\n)+)", page.read_text(), re.M | re.S
        )
        for number, block in enumerate(blocks):
            text = block[2] or re.sub(r"(?m)^    ", "", block[3])
            is_run = re.search(r"(?m)^dwell ", text) or PROMPT.search(text) or block[1] == "dwell"
            if is_run and block[1] not in ("text", "console"):
                yield pytest.param(text, block[1] == "dwell", id=f"{page.stem}-{number}")


def shorten(text):
    text = re.sub(r"(?m)\bwait( \d+$|$)|sleep 10", lambda m: m[0].split()[0] + " 1", text)
    text = re.sub(r"(?m)^(dwell (?:overhead|summary|functions) -p \S+)", r"\1 -d 1.5", text)
    return (
        text.replace("-d 10 ", "-d 1 ")
        .replace("..30s 5min..", "..0.2s 0.3s..")
        .replace("/var/spool/dwell", ".")
    )


@pytest.mark.parametrize("text, is_script", examples())
def test_example(text, is_script, monkeypatch, as_root):
    os.mkdir("bin")
    for name, body in STAND_INS.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{body}\n")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}:{os.environ['PATH']}")
    shutil.copy(ROOT / "tests" / "data" / "gdb.log", "stacks.log")
    Path("reply.txt").write_text("no names here\n")
    with Target(build(str(ROOT / "doc" / "examples" / "ledgerd.c")), 600) as target:
        text = re.sub(
            r"(-p |attach |^dwell )(mariadbd|ledgerd|server|4121)\b",
            rf"\g<1>{target.pid}",
            shorten(text),
            flags=re.M,
        )
        written = re.findall(r"(?:save|into) (\S+\.dwell)", text)
        wanted = set(
            re.findall(r"\b(?:test\.1|run|monday|tuesday|before|after)\.dwell", text)
        ) - set(written)
        if wanted:
            phases = "mark warm; collect on; wait 0.4; mark load; wait 0.4; collect off"
            dwell("-c", f"{phases}; save recorded.dwell", target.pid)
        for name in wanted:
            shutil.copy("recorded.dwell", name)
        typed = text if is_script else "\n".join(PROMPT.findall(text))
        if typed:
            dwell("-f", "-", *([] if "attach" in typed else [target.pid]), input=typed)
        if not is_script and not PROMPT.match(text):
            lines = PROMPT.sub("", text).replace("/srv/symbols", ".")
            subprocess.run(
                ["sh", "-ec", lines], stdin=subprocess.DEVNULL, check=True, timeout=PATIENCE_S
            )


def test_every_link_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / path if path else page
            assert linked.exists(), (page, path)
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text()) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert not anchor or anchor in anchors, (page, path, anchor)
