"""The page, in a real browser, and the flame graph as a picture."""

import shutil
import sqlite3
from pathlib import Path
from xml.etree import ElementTree

import pytest
from browser import Browser
from harness import ROOT, dwell, folded, synthesize
from test_exports import record_page_faults

HOSTILE = b"</script><img src=x onerror=alert(1)>]]>&{{data}}\x1b\xff\xef\xbf\xbf"


@pytest.fixture(scope="module")
def browser():
    with Browser() as started:
        yield started


def total(*filters):
    return sum(folded("-e", "s.dwell", *filters).values())


def open_page(browser, *words):
    dwell("export", "-e", "s.dwell", "-o", "s.html", *words)
    browser.open("s.html")
    return lambda: int(browser.value("document.getElementById('status').dataset.us"))


@pytest.mark.parametrize("seconds, threads, is_coarse", [(2, 4, False), (100, 64, True)])
def test_selections_have_the_totals_of_folded(browser, seconds, threads, is_coarse):
    synthesize("s.dwell", seconds, threads, 50)
    shown = open_page(browser)
    assert shown() == total()
    assert ("Coarsened" in browser.texts("#notes")[0]) == is_coarse
    browser.click("#axis button")
    browser.click("#lanes button")
    browser.click("#states button:nth-child(2)")
    assert shown() == total("--phase", "first", "--thread", 1001, "--state", "running,lock-wait")
    assert not browser.complaints()


def test_dragging_zooming_searching_and_comparing(browser):
    synthesize("s.dwell", 2, 4, 50)
    shown = open_page(browser, "--phase", "second", "--against", "first")
    assert "in second, against first" in browser.texts("#status")[0]
    assert browser.texts("#functions th")[0] == "Own Δ threads"
    browser.click("#unpin")
    browser.drag("#load", -100, 100)
    assert 0 < shown() < total("--phase", "second")
    browser.click(".frame")
    browser.press("down", "down", "enter")
    assert len(browser.texts(".frame.above")) == 2
    browser.press("escape", "/", "step_0")
    assert browser.texts("#found") == ["100.0% of the time matches"]
    browser.click("#invert")
    assert browser.texts(".frame")[1] != "store::Table<0>::step_0"
    assert not browser.complaints()


def test_names_stay_text(browser):
    synthesize("s.dwell", 2, 4, 50)
    database = sqlite3.connect("s.dwell")
    database.execute("PRAGMA user_version = 1")
    for column in "name SET text", "thread SET name", "mark SET name", "process SET name":
        database.execute(f"UPDATE {column} = CAST(? AS TEXT)", [HOSTILE])
    database.commit()
    database.close()
    open_page(browser)
    for place in "#title", "#lanes", "#axis", "#flame", "#functions", "#locks":
        assert "</script><img src=x" in browser.texts(place)[0]
    assert not browser.texts("img") and not browser.complaints()
    dwell("-c", "export --threads > s.svg", "s.dwell")
    frames = ElementTree.parse("s.svg").findall("{*}g")
    assert int(frames[0].get("data-us")) == total()
    assert frames[1][0].text.startswith("</script><img src=x")


def test_an_option_that_the_format_does_not_use_is_refused():
    assert "no use for --states" in dwell("export", "-o", "s.html", "--states", status=2).stderr
    assert not Path("s.html").exists()


def test_pinning_and_swapping_across_two_experiments(browser):
    synthesize("s.dwell", 2, 4, 50)
    shown = open_page(browser, "-e", shutil.copy("s.dwell", "copy.dwell"))
    assert shown() == 2 * total() and browser.value("document.getElementById('pinned').hidden")
    browser.click("#axis button")
    browser.click("#pin")
    browser.click("#clear")
    browser.click("#swap")
    assert "in first, against the whole recording" in browser.texts("#status")[0]
    assert shown() == 2 * total("--phase", "first")
    assert not browser.value("document.getElementById('pinned').hidden")
    assert not browser.complaints()


def test_grouped_threads_lose_no_stack(browser):
    synthesize("s.dwell", 1, 2001, 50)
    assert open_page(browser)() == total()
    assert browser.texts("#lanes button") == ["worker×2001"]
    assert "grouped by name. Totals are exact." in browser.texts("#notes")[0]


@pytest.mark.parametrize("depth", [3, 4096])
def test_the_root_is_on_the_first_screen_of_a_picture(depth):
    dwell("import", "-", "-o", "s.dwell", input="f;" * (depth - 1) + "leaf 5\n")
    dwell("export", "-e", "s.dwell", "-o", "s.svg")
    tops = [int(frame[1].get("y")) for frame in ElementTree.parse("s.svg").findall("{*}g")]
    assert len(set(tops)) == depth + 1 and tops[0] == (max if depth == 3 else min)(tops)


def test_counts_are_not_shown_as_time(browser):
    source = record_page_faults()
    metric, count = source[2:], sum(folded(*source).values())
    shown = open_page(browser, *metric)
    text = browser.value("document.body.innerText")
    assert shown() == count and f"{count:,} page-faults in" in text and "per second" in text
    for words in "Total CPU", "Locks\n", " Hz ", "idle time", "thread time", "running ":
        assert words not in text
    assert browser.texts("#verdict")[0].startswith("Of the page-faults")
    assert browser.texts("#functions th[aria-sort]") == ["Own"]
    parts = 0
    for window in [0, 20000], [20000, 10**12]:
        browser.value("chooseTime([arguments[0]])", window)
        parts += shown() if browser.value("view.choice.windows") else 0
    assert parts == count and not browser.complaints()
    picture = ElementTree.fromstring(dwell("export", "svg", *source).stdout)
    root = picture.find("{*}g")
    assert root.get("data-count") == str(count)
    assert root[0].text == f"all\n{count} page-faults, 100.0%"


@pytest.mark.parametrize("has_threads", [True, False])
def test_an_import_has_no_verdict_and_hides_nothing_as_idle(browser, has_threads):
    log = (ROOT / "tests/data/gdb.log").read_text() if has_threads else "a;read 3\na;b 1\n"
    dwell("import", "-", "-o", "s.dwell", input=log)
    assert open_page(browser)() == total()
    text = browser.value("document.body.innerText")
    assert browser.texts("#title") == ["standard input"] and "no verdict" in text
    assert "Hz" not in text and ("Timeline" in text) == has_threads
    assert not browser.complaints()
