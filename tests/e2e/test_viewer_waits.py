"""The flame graph of wall time and of waiting."""

import itertools
import math

import pytest
from browser import click, hover, pixel, pixels, settle
from saved import pprof

# Row   0%                                  60%                    100%
#  1    main
#  2    query                               render
#  3    [off-CPU]                 50%       [GIL wait]  [CPU wait]  80%
WALL = {"query;[off-CPU]": 500, "render;[GIL wait]": 150, "render;[CPU wait]": 50, "query": 100, "render": 200}


@pytest.fixture
def show(report, open_page):
    def show_page(milliseconds, measure="wall"):
        def frame(name):
            return [(name, "", 0)] if name.startswith("[") else name

        samples = [(["main", *map(frame, stack.split(";"))], [ms * 10**6]) for stack, ms in milliseconds.items()]
        report(report.save("p.pb", pprof(samples, types=[(measure, "nanoseconds")], period=1000)), "-o", "p.html")
        return open_page(report.directory / "p.html")

    return show_page


def legend(page):
    return page.locator("#legend li").all_inner_texts()


def striped(page, row, *places):
    line = pixels(page, row)
    return [len(set(line[int(across * len(line)) :][:4])) > 1 for across in places]


def test_waiting_is_told_from_running_by_colour_and_label(show):
    page = show(WALL)
    for _ in ("light", "dark"):
        waits = pixels(page, 3)
        colours = [pixel(page, 2, 0.05), *(waits[int(across * len(waits))] for across in (0.2, 0.7, 0.78))]
        assert min(math.dist(a, b) for a, b in itertools.combinations(colours, 2)) > 50
        assert striped(page, 1, 0.29, 0.31) == [False, True]
        assert striped(page, 2, 0.09, 0.11, 0.79, 0.81) == [False, True, False, True]
        page.locator("#theme").click()

    assert "Wall time" in page.locator("#facts").inner_text()
    assert legend(page) == ["Python 30.0%", "Off-CPU 50.0%", "CPU wait 5.0%", "GIL wait 15.0%", "All waiting 70.0%"]
    assert page.locator("#status").inner_text() == "all · 100% · 1.00 s · 70.0% of it waiting"
    assert hover(page, 2, 0.3)[2:5] == [
        "Total 60.0% 600 ms",
        "of which running 16.7% 100 ms",
        "of which waiting 83.3% 500 ms",
    ]

    page.keyboard.press("i")
    settle(page)
    assert [hover(page, 2, across)[4] for across in (0.3, 0.6)] == [
        "of which waiting 100% 500 ms",
        "of which waiting 0% 0 s",
    ]

    page.keyboard.press("t")
    page.locator("#sort-waiting").click()
    rows = [row.split()[6:10] for row in page.locator("#rows tr").all_inner_texts()]
    assert [row for row in rows if row[3][0] != "["] == [
        ["70.0%", "700", "ms", "main"],
        ["83.3%", "500", "ms", "query"],
        ["50.0%", "200", "ms", "render"],
    ]


def test_only_running_or_only_waiting_time(show):
    page = show(WALL)
    click(page, 2, 0.9)
    page.locator("#part-running").click()
    assert page.locator("#status").inner_text() == "render (app.py:1) · 66.7% · 200 ms"
    assert legend(page) == ["Python 100%"]
    page.keyboard.press("w")
    assert page.locator("#status").inner_text() == "render (app.py:1) · 28.6% · 200 ms"
    assert striped(page, 2, 0.9) == [False]
    page.keyboard.press("t")
    assert page.locator("#status").inner_text() == "waiting · 100% · 700 ms"
    assert "[off-CPU]" in page.locator("#rows tr").first.inner_text()
    page.go_back()
    page.go_back()
    page.go_back()
    page.locator("#status", has_text="40.0% · 400 ms · 50.0% of it waiting").wait_for()


def test_where_all_is_waiting_nothing_is_striped(show):
    page = show({"query": 500, "render;[GIL wait]": 500}, "off_cpu")
    assert "Time off the CPU" in page.locator("#facts").inner_text()
    assert legend(page) == ["Python 50.0%", "GIL wait 50.0%"]
    assert page.locator("#parts").is_hidden()
    assert striped(page, 1, 0.9) == [False]
