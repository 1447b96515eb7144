"""The flame graph of a comparison colours only the changes that chance does not explain."""

import random

import pytest
from browser import hover, pixel, pixels, settle
from saved import cpu, pprof
from viewer import cells, is_grey, lines_of


@pytest.fixture
def compare(report, open_page):
    def open_comparison(base, now):
        report(report.save("now.pb", now), "--base", report.save("base.pb", base), "-o", "p.html")
        return open_page(report.directory / "p.html")

    return open_comparison


def is_coloured(colour):
    return colour[3] == 255 and not is_grey(colour)


def two_runs(names, samples):
    """Counts of two runs of the same code, with the same seed each time."""
    choose = random.Random(15).choices
    runs = [choose(names, weights=[1 / rank for rank in range(1, len(names) + 1)], k=samples) for _ in range(2)]
    return [{name: run.count(name) for name in set(run)} for run in runs]


def test_two_runs_of_the_same_code_are_grey_and_a_real_change_is_not(compare):
    base, now = two_runs([f"main;step{i}" for i in range(80)], 800)
    assert sum(not 0.5 < now.get(name, 0) / count < 2 for name, count in base.items()) > 10
    page = compare(cpu(base), cpu(now))
    assert len(set(pixels(page, 2))) > 1 and not any(map(is_coloured, pixels(page, 2)))
    assert hover(page, 2, 0.1)[-1] == "The change is within sampling error."
    assert page.inner_text("#status").endswith("within sampling error")
    page.keyboard.press("t")
    assert page.locator("#rows .noise").count() == 2 * page.locator("#rows tr").count() > 100

    page = compare(cpu(base), cpu(now | {"main;step0": 2 * base["main;step0"]}))
    red, _, blue, _ = pixel(page, 2, 0.1)
    assert red > blue + 40 and not any(map(is_coloured, pixels(page, 2)[400:]))


def test_the_error_is_that_of_the_side_with_fewer_samples(compare):
    page = compare(cpu({"a": 40, "b": 10}, hz=10), cpu({"a": 6000, "b": 4000}, hz=1000))
    assert [hover(page, 1, across)[0] for across in (0.3, 0.9)] == ["a", "b"]
    assert [is_coloured(pixel(page, 1, across)) for across in (0.3, 0.9)] == [False, True]


def test_in_wall_time_only_running_is_sampled(compare):
    def wall(running, waiting):
        stacks = [(["run"], running), (["wait", [("[off-CPU]", "", 0)]], waiting), (["tick"], 10)]
        return pprof([(stack, [ms * 10**6]) for stack, ms in stacks], types=[("wall", "nanoseconds")], period=1000)

    page = compare(wall(300, 290), wall(400, 390))
    assert [hover(page, 1, across)[0] for across in (0.2, 0.7)] == ["run", "wait"]
    assert [is_coloured(pixel(page, 1, across)) for across in (0.2, 0.7)] == [False, True]


def test_table_and_tooltip_agree_and_names_show_at_every_width(compare):
    def run(in_native, in_itself):
        deflate = [("deflate", "libz.so.1", 0)]
        return pprof([(["pack", *rest], [n, n * 10**7]) for rest, n in (([deflate], in_native), ([], in_itself))])

    page = compare(run(300, 100), run(700, 100))
    assert hover(page, 1, 0.5)[4].startswith("Self 0.4000 0.8000 +0.4000 +100% ±")
    page.keyboard.press("t")
    assert cells(page) == [["+0.4000", "+0.4000", "0.4000 → 0.8000", "0.4000 → 0.8000", "pack", "app.py"]]
    for width in (320, 719, 740, 800, 844, 1001, 1181):
        page.set_viewport_size({"width": width, "height": 700})
        settle(page)
        cell, name = (page.locator(f"#rows {part}").bounding_box() for part in (".function", ".name"))
        assert cell["width"] > 150 and 20 < name["width"] <= width - name["x"], width
    page.get_by_role("button", name="Callers of pack").click()
    assert lines_of(page.locator("#function-figures"))[2].startswith("Self 0.4000 0.8000 +0.4000 +100% ±")
