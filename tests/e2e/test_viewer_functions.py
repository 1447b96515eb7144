"""The viewer's table of functions, and its view of one function's callers, callees and lines."""

import re

from browser import hover, table_rows
from playwright.sync_api import expect
from support import WORKLOADS
from viewer import (
    DEFLATE,
    PROCESS,
    Tree,
    cells,
    click_here,
    drawn_labels,
    expect_matched,
    expect_status,
    in_sandwich,
    lines_of,
    names,
    open_function,
    python,
)

MAIN = [PROCESS, python("main")]
# `helper` has self time only under `ping`, and `upload` has none.
SERVER = Tree(
    [
        ([*MAIN, python("upload", 10), python("helper", 3), python("pack")], 300),
        ([*MAIN, python("upload", 11), python("helper", 4), DEFLATE], 40),
        ([*MAIN, python("ping"), python("helper", 2)], 51),
        ([*MAIN, python("ping"), python("helper", 3), python("pack")], 30),
        ([*MAIN, python("idle")], 79),
    ]
)


def test_callers_and_callees_are_by_total_time_over_all_places(view):
    page = view(SERVER)
    open_function(page, "helper")
    assert lines_of(page.locator("#function-figures")) == [
        "Total 84.2% 4.21 s 421 samples",
        "Self 18.2% 910 ms 91 samples",
    ]
    assert [in_sandwich(page, "callers", 1, across)[:3:2] for across in (0.8, 0.82)] == [
        ["upload", "Through this caller 68.0% 3.40 s 340 samples"],
        ["ping", "Through this caller 16.2% 810 ms 81 samples"],
    ]
    assert [in_sandwich(page, "callers", row, 0.9)[:1] for row in (0, 2, 4)] == [["helper"], ["main"], []]
    assert [in_sandwich(page, "callees", 1, across)[:3:2] for across in (0.78, 0.8, 0.9)] == [
        ["pack", "Total 66.0% 3.30 s 330 samples"],
        ["deflate", "Total 8.0% 400 ms 40 samples"],
        [],
    ]
    assert {"80.8%", "19.2%", "78.4%"} <= set(drawn_labels(page))
    assert cells(page, "#line-rows") == [
        ["10.2%", "10.2%", "2", ""],
        ["0%", "66.0%", "3", ""],
        ["8.0%", "8.0%", "4", ""],
    ]
    expect(page.locator("#lines-note")).to_contain_text("--embed-source")

    page.keyboard.type("/ping")
    expect_matched(page, "19.2% of helper", "810 ms", "1 match")
    in_sandwich(page, "callers", 1, 0.5)
    click_here(page)
    expect_status(page, "upload (app.py)", "68.0%")
    assert in_sandwich(page, "callers", 1, 0.99)[0] == "upload"
    page.locator("#open").click()
    assert lines_of(page.locator("#function-figures"))[1] == "Self 0% 0 s 0 samples"
    assert in_sandwich(page, "callees", 1, 0.99)[:3:2] == ["helper", "Total 68.0% 3.40 s 340 samples"]


def test_a_recursion_counts_once_and_the_keys_reach_its_callers(view):
    page = view()
    for key in ["ArrowDown"] * 4 + ["f"]:
        page.keyboard.press(key)
    expect_status(page, "walk (tree.py)", "50.0%")
    page.keyboard.press("ArrowDown")
    expect_status(page, "walk (tree.py)", "40.0%")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("ArrowUp")
    expect_status(page, "main (app.py)", "50.0%")
    page.keyboard.press("f")
    expect(page.locator("#function-name")).to_have_text("main")


def test_deep_callers_scroll_upwards(view):
    page = view(Tree([([*(python(f"layer{i}") for i in range(200)), DEFLATE], 1)]))
    open_function(page, "deflate")
    page.fill("#search", "layer100")
    page.keyboard.press("Enter")
    expect_status(page, "layer100 (app.py)")
    assert [in_sandwich(page, "callers", row, 0.5)[0] for row in (2, 3)] == ["layer101", "layer100"]


def test_native_time_is_under_its_python_caller_and_unnamed_time_under_a_name(view):
    built_in, unnamed = ("native", "sorted", "python3.13", 0), ("native", "[libz.so.1]", "", 0)
    tree = Tree(
        [
            ([*MAIN, python("rank", 5), built_in, ("native", "merge_at", "python3.13", 0)], 500),
            ([*MAIN, python("rank", 5), built_in, unnamed], 300),
            ([*MAIN, python("rank", 4)], 10),
            ([*MAIN, python("rank", 4), ("marker", "[garbage collection]", "", 0), unnamed], 20),
            ([*MAIN, python("pack"), DEFLATE, unnamed], 50),
            *(([*MAIN, python(f"small{i}")], 1) for i in range(120)),
        ]
    )
    traits = {"is_builtin": ["sorted"], "is_unnamed": ["[libz.so.1]"], "marks_work": ["[garbage collection]"]}
    page = view(tree, {"traits": {trait: tree.ids(*found) for trait, found in traits.items()}})
    assert hover(page, 3, 0.5)[2:4] == ["Total 80.0% 8.00 s 800 samples", "Self 80.0% 8.00 s 800 samples"]
    page.keyboard.press("t")
    assert cells(page)[:3] == [
        ["81.0%", "83.0%", "rank", "app.py", "5"],
        ["5.0%", "5.0%", "pack", "app.py", "1"],
        ["2.0%", "2.0%", "[garbage collection]", "", ""],
    ]
    page.get_by_role("button", name="Native", exact=True).click()
    assert table_rows(page) == [
        ("sorted", "python3.13", "80.0%", "80.0%"),
        ("merge_at", "python3.13", "50.0%", "50.0%"),
        ("deflate", "libz.so.1", "5.0%", "5.0%"),
    ]
    page.fill("#filter", "rank")
    assert names(page) == ["rank"]
    for key in ("ArrowDown", "f"):
        page.keyboard.press(key)
    expect(page.locator("#function-name")).to_have_text("rank")


def test_the_tables_of_a_recording_are_the_terminals(harness, python, open_page):
    profile = harness.record(python, WORKLOADS / "reports.py", options=["-o", "p.html"])

    def printed(heading):
        """The rows under a heading of the summary, as (first share, second share, hot line, name)."""
        table = profile.stderr.split(heading)[1].split("\n\n")[0]
        return re.findall(r"(?m)^ *([\d.]+)% +\S+ +([\d.]+)% +\S+ +(\S+)  (\S+) \(", table)

    def agree(shown, share):
        return abs(float(shown.strip("<>%")) - float(share)) < 0.11

    page = open_page(harness.directory / "p.html")
    page.keyboard.press("t")
    own, rows = printed("YOUR CODE, by total"), cells(page)
    assert [name for *_, name in own[:2]] == ["rank", "render"]
    for (total, _, line, name), row in zip(own, rows):
        assert (row[2], row[4]) == (name, line) and agree(row[1], total)
    assert names(page).index("main") > 1

    page.get_by_role("button", name="All Python").click()
    rows = {row[2]: row for row in cells(page) if row[3] in ("reports.py", "json/encoder.py")}
    for self, total, line, name in printed("FUNCTION, with the native")[:2]:
        assert agree(rows[name][0], self) and agree(rows[name][1], total) and rows[name][4] == line
    assert names(page)[0] == "rank"
