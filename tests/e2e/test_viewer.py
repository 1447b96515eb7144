"""The HTML flame graph, driven by mouse and keys over made-up profiles whose right answers are known."""

import colorsys
import json
import re
from pathlib import Path

import pytest
from browser import ROW_HEIGHT, click, hover, pixel, point, settle, table_rows
from playwright.sync_api import expect
from support import every, wait_until

VIEWER = Path(__file__).resolve().parents[2] / "user/web/viewer"


class Tree:
    """Builds what krait embeds in the page. A frame is (kind, name, file, line)."""

    def __init__(self, stacks=()):
        self.functions, self.frames, self.nodes, self.self = {}, {}, {}, []
        for frames, count in stacks:
            self.add(frames, count)

    def add(self, frames, count, node=-1):
        """Adds a stack below `node`, and returns its innermost node."""
        for *function, line in frames:
            index = self.functions.setdefault(tuple(function), len(self.functions))
            frame = self.frames.setdefault((index, line), len(self.frames))
            node = self.nodes.setdefault((node, frame), len(self.nodes))
            if node == len(self.self):
                self.self.append(0)
        self.self[node] += count
        return node

    def page(self, **overrides):
        data = {
            "title": "python3.13 app.py",
            "facts": [["Host", "web-1"], ["Rate", "100 Hz"]],
            "measure": "cpu",
            "unit": "samples",
            "unit_ns": 10_000_000,
            "functions": list(self.functions),
            "frames": list(self.frames),
            "nodes": {"parent": [n[0] for n in self.nodes], "frame": [n[1] for n in self.nodes], "self": self.self},
        }
        parts = {
            "@STYLE@": (VIEWER / "../common.css").read_text() + (VIEWER / "page.css").read_text(),
            "@DATA@": json.dumps(data | overrides).replace("<", "\\u003c"),
            "@SCRIPT@": "".join((VIEWER / name).read_text() for name in (VIEWER / "scripts.txt").read_text().split()),
        }
        template = (VIEWER / "page.html").read_text()
        assert re.findall("@[A-Z]+@", template) == list(parts)
        return re.sub("@[A-Z]+@", lambda found: parts[found[0]], template)


def python(name, line=1, file="app.py"):
    return ("python", name, file, line)


PROCESS = ("process", "python3.13 app.py", "", 0)
DEFLATE = ("native", "deflate", "libz.so.1", 0)
WALK = python("walk", 7, "tree.py")

# Row   0%                           50%                 80%     92%
#  2    main:10                      main:20                     [GIL wait]
#  3    walk                         save                read
#  4    walk                   deflate  deflate
#  5    deflate
SHOP = Tree(
    [
        ([PROCESS, ("marker", "[GIL wait]", "", 0)], 8),
        ([PROCESS, python("main", 20), ("kernel", "vfs_read", "", 0)], 12),
        ([PROCESS, python("main", 20), python("save"), DEFLATE], 25),
        ([PROCESS, python("main", 20), python("save")], 5),
        ([PROCESS, python("main", 10), WALK, DEFLATE], 10),
        ([PROCESS, python("main", 10), WALK, WALK, DEFLATE], 20),
        ([PROCESS, python("main", 10), WALK, WALK], 20),
    ]
)


@pytest.fixture
def view(open_page, tmp_path):
    def open_tree(tree=SHOP, data=None, **options):
        path = tmp_path / "profile.html"
        path.write_text(tree.page(**data or {}))
        return open_page(path, **options)

    return open_tree


def expect_status(page, *parts):
    expect(page.locator("#status")).to_contain_text(" · ".join(parts))


def expect_matched(page, *parts):
    expect(page.locator("#matched")).to_have_text(" · ".join(parts))


def hue(colour):
    return colorsys.rgb_to_hls(*(part / 255 for part in colour[:3]))[0] * 360


def is_grey(colour):
    return colour[3] == 255 and max(colour[:3]) - min(colour[:3]) < 16


def test_page_tells_what_was_recorded(view):
    page = view()
    assert page.title() == page.get_by_role("heading", level=1).inner_text() == "python3.13 app.py"
    assert page.locator("#facts dd").all_inner_texts() == ["web-1", "100 Hz"]
    expect_status(page, "all", "100%", "1.00 s", "100 samples")
    legend = ["Python 25.0%", "Native 55.0%", "Kernel 12.0%", "Process", "GIL wait 8.0%"]
    assert page.locator("#legend li").all_inner_texts() == legend


def test_tooltip_gives_the_figures_of_the_box_under_the_mouse(view):
    page = view()
    assert hover(page, 3, 0.79) == [
        "save",
        "Python · app.py:1",
        "Total 30.0% 300 ms 30 samples",
        "Self 5.0% 50.0 ms 5 samples",
    ]
    assert hover(page, 3, 0.81)[0] == "vfs_read"
    assert hover(page, 5, 0.1)[-1] == "Function's total 55.0% 550 ms 55 samples"
    assert hover(page, 5, 0.21) == []


def test_microseconds_are_shown_as_time_alone(view):
    page = view(Tree([([PROCESS, python("wait")], 5_000_000_000)]), {"unit": "microseconds", "unit_ns": 1000})
    assert hover(page, 2, 0.5)[2:] == ["Total 100% 5,000 s", "Self 100% 5,000 s"]


def test_values_that_are_no_times_are_shown_in_their_own_unit(view):
    page = view(Tree([([PROCESS, python("load")], 5)]), {"unit_ns": 0, "unit_amount": [0.5, "MiB"]})
    assert hover(page, 2, 0.5)[2:] == ["Total 100% 2.5 MiB 5 samples", "Self 100% 2.5 MiB 5 samples"]


def test_every_marker_is_explained(view):
    names = ["no Python frames", "truncated", "torn", "greenlet", "GIL wait", "native stack incomplete"]
    page = view(Tree([([("marker", f"[{name}]", "", 0) for name in names], 1)]))
    notes = {hover(page, row, 0.5)[2] for row in range(1, 7)}
    assert len(notes) == 6
    assert every(note.endswith(".") for note in notes)


def test_boxes_are_coloured_by_kind_on_a_dense_screen(view):
    page = view(device_scale_factor=2)
    assert page.locator("#flame").evaluate("canvas => canvas.width / canvas.clientWidth") == 2
    assert hue(pixel(page, 3, 0.25)) == pytest.approx(210, abs=10)
    assert hue(pixel(page, 5, 0.1)) == pytest.approx(43, abs=10)
    assert hue(pixel(page, 3, 0.85)) == pytest.approx(10, abs=10)
    assert pixel(page, 5, 0.1) == pixel(page, 4, 0.6)
    assert pixel(page, 5, 0.21)[3] == 0


def test_zoom_keeps_the_ancestors_and_follows_the_history(view):
    page = view()
    click(page, 3, 0.6)
    expect_status(page, "save (app.py:1)", "30.0%")
    assert [hover(page, row, 0.01)[0] for row in range(5)] == ["all", "python3.13 app.py", "main", "save", "deflate"]
    assert pixel(page, 4, 0.82)[3] == 255
    assert pixel(page, 4, 0.85)[3] == 0
    click(page, 2, 0.01)
    expect_status(page, "main (app.py:20)", "42.0%")
    page.go_back()
    expect_status(page, "save (app.py:1)")
    page.go_forward()
    expect_status(page, "main (app.py:20)")
    page.keyboard.press("Escape")
    expect_status(page, "all", "100%")
    click(page, 3, 0.85)
    expect_status(page, "vfs_read_[k]")
    page.get_by_role("button", name="Reset zoom").click()
    expect_status(page, "all", "100%")


def test_animated_zoom_ends_on_the_box(view):
    page = view(reduced_motion="no-preference")
    native = pixel(page, 4, 0.6)
    click(page, 4, 0.6)
    wait_until(lambda: pixel(page, 4, 0.004) == pixel(page, 4, 0.996) == native)


def test_keys_walk_and_zoom_the_graph(view):
    page = view()
    page.get_by_role("application").focus()
    for key in ["ArrowDown", "ArrowDown", "ArrowRight", "ArrowDown", "ArrowRight", "ArrowRight", "ArrowLeft"]:
        page.keyboard.press(key)
    expect_status(page, "save (app.py:1)")
    expect(page.get_by_role("tooltip")).to_contain_text("save")
    page.keyboard.press("Enter")
    assert hue(pixel(page, 4, 0.01)) == pytest.approx(43, abs=10)
    page.keyboard.press("Backspace")
    expect_status(page, "main (app.py:20)")
    page.keyboard.press("ArrowUp")
    expect_status(page, "python3.13 app.py")


def test_search_counts_nested_matches_once_and_dims_the_rest(view):
    page = view()
    page.keyboard.type("/WALK")
    expect_matched(page, "50.0%", "500 ms", "2 matches")
    assert not is_grey(pixel(page, 3, 0.25))
    assert is_grey(pixel(page, 3, 0.6))
    page.keyboard.press("Escape")
    assert not is_grey(pixel(page, 3, 0.6))
    page.keyboard.type("app.py:20")
    expect_matched(page, "42.0%", "420 ms", "1 match")


def test_regular_expressions_are_a_choice_and_may_be_wrong(view):
    page = view()
    page.fill("#search", "^(walk|deflate)")
    expect_matched(page, "No matches")
    page.get_by_role("button", name="Regular expression").click()
    expect_matched(page, "75.0%", "750 ms", "5 matches")
    page.fill("#search", "(walk")
    expect_matched(page, "Not a valid regular expression")
    assert not is_grey(pixel(page, 3, 0.6))


def test_matches_are_visited_widest_first(view):
    page = view()
    page.fill("#search", "deflate")
    for key, share in [("Enter", 25), ("Enter", 20), ("Enter", 10), ("Enter", 25), ("Shift+Enter", 10)]:
        page.keyboard.press(key)
        expect_status(page, "deflate (libz.so.1)", f"{share}.0%")
    expect_matched(page, "55.0%", "550 ms", "3 of 3 matches")
    page.go_back()
    expect_status(page, "all", "100%")


def test_inverted_view_splits_self_time_by_caller(view):
    page = view()
    page.get_by_role("button", name="Inverted").click()
    assert hover(page, 1, 0.54)[::2] == ["deflate", "Self 55.0% 550 ms 55 samples"]
    assert hover(page, 2, 0.29)[::2] == ["walk", "Through this caller 30.0% 300 ms 30 samples"]
    assert hover(page, 2, 0.31)[::2] == ["save", "Through this caller 25.0% 250 ms 25 samples"]
    assert [hover(page, row, 0.1)[0] for row in (3, 4, 5)] == ["walk", "main", "python3.13 app.py"]
    page.fill("#search", "walk")
    page.keyboard.press("Enter")
    expect_matched(page, "50.0%", "500 ms", "1 of 1 match")
    expect_status(page, "walk (tree.py:7)", "20.0%")
    page.fill("#search", "app.py:20")
    page.keyboard.press("Enter")
    expect_status(page, "main (app.py:20)", "25.0%")


def test_merging_lines_joins_boxes_and_keeps_the_zoom(view):
    page = view()
    click(page, 3, 0.6)
    page.get_by_label("Merge lines").check()
    expect_status(page, "save (app.py)", "30.0%")
    assert hover(page, 2, 0.5)[:3] == ["main", "Python · app.py", "Total 92.0% 920 ms 92 samples"]
    page.get_by_label("Merge lines").uncheck()
    expect_status(page, "save (app.py:1)", "30.0%")


def test_table_counts_recursion_once_and_sorts_and_filters(view):
    page = view()
    page.get_by_role("button", name="Table").click()
    assert table_rows(page) == [
        ("deflate", "libz.so.1", "55.0%", "55.0%"),
        ("walk", "tree.py", "20.0%", "50.0%"),
        ("vfs_read", "", "12.0%", "12.0%"),
        ("[GIL wait]", "", "8.0%", "8.0%"),
        ("save", "app.py", "5.0%", "30.0%"),
        ("python3.13 app.py", "", "0%", "100%"),
        ("main", "app.py", "0%", "92.0%"),
    ]
    page.fill("#filter", "app.py")
    for column, order, names in [
        ("Total", "descending", ["python3.13 app.py", "main", "save"]),
        ("Total", "ascending", ["save", "main", "python3.13 app.py"]),
        ("Function", "ascending", ["main", "python3.13 app.py", "save"]),
    ]:
        page.locator("thead").get_by_role("button", name=column).click()
        assert [row[0] for row in table_rows(page)] == names
        expect(page.locator(f"th[aria-sort={order}]")).to_have_text(column)


def test_table_rows_lead_to_exactly_their_function(view):
    page = view(Tree([([PROCESS, python("load", 1)], 2), ([PROCESS, python("load", 2)], 1), ([python("reload")], 7)]))
    page.keyboard.press("t")
    page.get_by_role("button", name="load", exact=True).click()
    expect_matched(page, "30.0%", "30.0 ms", "2 matches")
    assert is_grey(pixel(page, 1, 0.5))
    page.go_back()
    page.get_by_role("button", name="Callers of load").click()
    expect_status(page, "load (app.py)", "30.0%")
    assert hover(page, 2, 0.99)[0] == "python3.13 app.py"


def test_theme_follows_the_system_and_the_button(view):
    def brightness():
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        colours = [map(int, re.findall(r"\d+", background)), pixel(page, 3, 0.25)[:3]]
        return ["light" if sum(colour) > 384 else "dark" for colour in colours]

    page = view(color_scheme="dark")
    assert brightness() == ["dark", "dark"]
    page.emulate_media(color_scheme="light")
    settle(page)
    assert brightness() == ["light", "light"]
    page.get_by_role("button", name="Dark theme").click()
    assert brightness() == ["dark", "dark"]


def test_narrow_window_holds_everything(view):
    page = view()
    page.set_viewport_size({"width": 360, "height": 640})
    settle(page)
    assert hover(page, 2, 0.99)[0] == "[GIL wait]"
    for selector in ["#tooltip", "#flame", "#theme", "#view-table", "#next-match", "#legend"]:
        box = page.locator(selector).bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= 360, selector
    assert page.locator("#flame").evaluate("canvas => canvas.width == canvas.clientWidth")


def test_empty_profile_says_so(view):
    page = view(Tree())
    expect(page.get_by_role("heading", name="No samples")).to_be_visible()
    expect(page.locator("#controls")).to_be_hidden()


def test_names_stay_text(view):
    names = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(1)>", "\"'&amp;<!--", "__proto__"]
    tree = Tree([([("marker", name, name, 0) for name in names], 1)])
    page = view(tree, {"title": names[0], "facts": [[names[1], names[2]]]})
    assert page.title() == page.inner_text("#title") == names[0]
    assert page.locator("#facts dt, #facts dd").all_inner_texts() == names[1:3]
    for row, name in enumerate(names, 1):
        assert hover(page, row, 0.5)[:3] == [name, f"Marker · {name}", "Total 100% 10.0 ms 1 sample"]
        click(page, row, 0.5)
        expect_status(page, f"{name} ({name})")
    page.keyboard.press("t")
    assert {row[:2] for row in table_rows(page)} == {(name, name) for name in names}
    assert page.locator("img").count() == 0


def test_stack_too_deep_for_recursion_scrolls_to_its_end(view):
    page = view(Tree([([PROCESS, *[WALK] * 20_000, DEFLATE], 1)]))
    assert page.locator("#flame").bounding_box()["height"] < 700
    page.mouse.move(*point(page, 5, 0.5))
    # Rows are laid out as they come near, so the end takes more than one turn of the wheel.
    graph = page.locator("#graph")
    for _ in range(100):
        page.mouse.wheel(0, 1_000_000)
        settle(page)
        last_row = 20_002 - graph.evaluate("graph => graph.scrollTop") / ROW_HEIGHT
        if last_row < 30:
            break
    assert [hover(page, row, 0.5)[:1] for row in (last_row - 1, last_row, last_row + 1)] == [["walk"], ["deflate"], []]
    click(page, last_row, 0.5)
    page.keyboard.press("Escape")
    assert hover(page, 1, 0.5)[0] == "python3.13 app.py"
    page.fill("#search", "deflate")
    page.keyboard.press("Enter")
    assert hover(page, last_row, 0.5)[0] == "deflate"


def test_hundred_thousand_nodes_cost_only_what_is_shown(view):
    # Each leaf hangs from 1,700 frames, so the whole inverted tree would have 168 million boxes.
    tree = Tree()
    trunk = tree.add([PROCESS, *[python(f"layer{i}") for i in range(1699)]], 0)
    for i in range(98_299):
        tree.add([python(f"leaf{i}", file="leaves.py")], 100 if i < 1000 else 1, trunk)
    tree.add([DEFLATE], 52_701, trunk)
    assert (len(tree.nodes), sum(tree.self)) == (100_000, 250_000)

    page = view(tree)
    page.fill("#search", "leaves.py")
    expect_matched(page, "78.9%", "1,973 s", "98,299 matches")
    page.fill("#search", "")
    page.get_by_role("button", name="Inverted").click()
    assert hover(page, 1, 0.1)[::2] == ["deflate", "Self 21.1% 527 s 52,701 samples"]
    assert hover(page, 20, 0.1)[0] == "layer1680"
    assert hover(page, 1, 0.9)[::2] == ["narrow frames", "Total 78.9% 1,973 s 197,299 samples"]
    page.fill("#search", "leaf98298")
    page.keyboard.press("Enter")
    expect_status(page, "leaf98298 (leaves.py:1)", "<0.01%", "10.0 ms", "1 sample")
    assert hover(page, 2, 0.5)[0] == "layer1698"

    page.get_by_role("button", name="Table").click()
    assert table_rows(page)[0] == ("deflate", "libz.so.1", "21.1%", "21.1%")
    page.get_by_role("button", name="Next page").click()
    expect(page.locator("#page")).to_have_text("101–200 of 100,000 functions")
    assert page.locator("*").count() < 2000
    devtools = page.context.new_cdp_session(page)
    devtools.send("HeapProfiler.collectGarbage")
    assert devtools.send("Runtime.getHeapUsage")["usedSize"] < 150e6
