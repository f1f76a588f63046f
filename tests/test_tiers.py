"""The default markers of tiers.py."""

import os
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from harness import DWELL, ROOT
from tiers import DEFAULT_MARKERS

TESTS = ROOT / "tests"
SOURCE = """import pytest
def test_default(): pass
def test_all_seven_states(): pass
@pytest.mark.sanitized
def test_marked(): pass
"""


def collect_node_ids(*arguments):
    options = "-c", TESTS / "pytest.ini", "--noconftest", "-p", "tiers", "--collect-only"
    output = subprocess.check_output(
        [sys.executable, "-m", "pytest", *options, *arguments],
        env={**os.environ, "PYTHONPATH": str(TESTS), "PYTEST_ADDOPTS": "", "DWELL": str(DWELL)},
        text=True,
    )
    return [line for line in output.splitlines() if "::" in line]


def test_every_pattern_matches_a_test():
    """Otherwise renaming a test would silently change where it runs."""
    node_ids = collect_node_ids(*(TESTS / file_name for file_name in DEFAULT_MARKERS))
    unmatched = [
        (file_name, pattern)
        for file_name, patterns in DEFAULT_MARKERS.items()
        for pattern in patterns
        if not any(fnmatchcase(node_id, f"{file_name}::{pattern}") for node_id in node_ids)
    ]
    assert not unmatched


@pytest.mark.parametrize(
    "file_name, expected",
    [
        ("test_numbers.py", ["test_all_seven_states", "test_marked"]),
        ("test_unlisted.py", ["test_default", "test_all_seven_states", "test_marked"]),
    ],
)
def test_markers_and_later_patterns_override_a_files_default(file_name, expected):
    Path(file_name).write_text(SOURCE)
    node_ids = collect_node_ids("-m", "not plain_only and not full", file_name)
    assert [node_id.partition("::")[2] for node_id in node_ids] == expected
