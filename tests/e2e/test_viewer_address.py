"""The viewer's address holds all that the user has chosen, for a reload, another tab and Back."""

from agent_pages import VIEW, check_graph, viewer
from browser import click
from playwright.sync_api import expect
from viewer import (
    DEFLATE,
    PROCESS,
    Tree,
    click_here,
    expect_matched,
    expect_status,
    in_sandwich,
    names,
    open_function,
    python,
)


def expect_view(page, view):
    expect(page.locator(f"#view-{view}")).to_have_attribute("aria-pressed", "true")


def test_a_reload_and_another_tab_show_the_same(view):
    page = view()
    page.get_by_label("Merge lines").check()
    click(page, 3, 0.6)
    page.get_by_role("button", name="Regular expression").click()
    page.fill("#search", "^def.*e$|&=#%")
    page.click("#view-table")
    page.fill("#filter", "app.py")
    for _ in range(2):
        page.click("#sort-name")
    assert names(page) == ["save", "main"]

    for tab in (view(fragment=page.evaluate("location.hash")), page):
        tab.reload()
        expect_view(tab, "table")
        assert names(tab) == ["save", "main"] and tab.input_value("#filter") == "app.py"
        tab.click("#view-graph")
        expect_status(tab, "save (app.py)", "30.0%")
        expect_matched(tab, "83.3% of save", "250 ms", "1 match, and 2 outside the zoom")


def test_back_undoes_one_choice_at_a_time_and_each_tab_keeps_its_zoom(view):
    page = view()
    page.keyboard.type("/walk")
    click(page, 3, 0.6)
    page.fill("#search", "deflate")
    page.click("#view-inverted")
    click(page, 1, 0.6)
    expect_status(page, "walk (tree.py:7)", "20.0%")
    page.click("#view-graph")
    for status, search in [
        ("save", "deflate"),
        ("walk", "deflate"),
        ("all", "deflate"),
        ("save", "deflate"),
        ("save", "walk"),
        ("all", "walk"),
    ]:
        expect(page.locator("#status strong")).to_contain_text(status)
        expect(page.locator("#search")).to_have_value(search)
        page.evaluate(
            "new Promise(done => { addEventListener('popstate', done, {once: true}); history.back(); }).then(() => 0)"
        )
    expect(page.locator("#search")).to_have_value("")
    assert page.evaluate("location.hash") == ""


def test_an_address_applies_to_the_next_recording(view):
    page = view()
    open_function(page, "save")
    in_sandwich(page, "callees", 1, 0.5)
    click_here(page)
    later = Tree([([python("new")], 1), ([PROCESS, python("other"), python("save", 9), DEFLATE], 3)])
    tab = view(later, fragment=page.evaluate("location.hash"))
    expect(tab.locator("#function-name")).to_have_text("save")
    expect_status(tab, "deflate (libz.so.1)", "75.0%")


def test_nonsense_in_the_address_is_ignored(view):
    page = view(fragment="#view=function&function=x&part=waiting&sort=__proto__&list=1&zoom=_7.9-.-x&match=%")
    expect_view(page, "graph")
    expect_status(page, "all", "100%")
    page.evaluate("location.hash = 'view=table&sort=gil'")
    expect_view(page, "table")
    assert names(page)[0] == "walk"


def test_in_the_agents_frame_a_pattern_is_matched_and_is_in_the_parents_address(agent, visit):
    page = visit(agent, VIEW)
    check_graph(page, 560)
    viewer(page).locator("#regex").click()
    viewer(page).locator("#search").fill("^se.d$")
    expect(viewer(page).locator("#matched")).to_contain_text("1.8%")
    page.reload()
    expect(viewer(page).locator("#matched")).to_contain_text("1.8%")
