"""Headless Chromium, for tests of the HTML flame graph and the agent's page."""

import shutil

import pytest
from playwright.sync_api import sync_playwright
from support import unavailable

NAMES = ("chromium", "chromium-browser", "google-chrome")
ARGUMENTS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Without motion, a zoom is complete by the next frame.
DEFAULTS = {"viewport": {"width": 1200, "height": 700}, "color_scheme": "light", "reduced_motion": "reduce"}

# Mirrors layout.js.
ROW_HEIGHT = 20


@pytest.fixture(scope="session")
def chromium():
    executable = next(filter(None, map(shutil.which, NAMES)), None)
    if executable is None:
        unavailable("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=ARGUMENTS)
        yield browser
        browser.close()


def watch(page, problems, is_allowed):
    """Appends to `problems` each error and dialog of the page, and each request for a URL that is not allowed."""
    page.on("console", lambda message: message.type == "error" and problems.append(f"console: {message.text}"))
    page.on("pageerror", lambda error: problems.append(f"exception: {error}"))
    page.on("crash", lambda _: problems.append("the page crashed"))
    page.on("dialog", lambda dialog: (problems.append(f"dialog: {dialog.message}"), dialog.dismiss()))
    page.on("request", lambda request: is_allowed(request.url) or problems.append(f"request: {request.url}"))


@pytest.fixture
def open_page(chromium):
    """Opens an HTML file and returns its Playwright page. Keywords go to Browser.new_context().

    The test fails if the page logs an error, throws, opens a dialog or asks for anything but its own file.
    """
    contexts = []
    problems = []

    def open_file(path, **options):
        url = path.resolve().as_uri()
        context = chromium.new_context(offline=True, **DEFAULTS | options)
        contexts.append(context)
        page = context.new_page()
        watch(page, problems, url.__eq__)
        page.goto(url)
        settle(page)
        return page

    yield open_file
    try:
        for context in contexts:
            for page in context.pages:
                settle(page)
    finally:
        for context in contexts:
            context.close()
    assert problems == []


def settle(page):
    """Waits until what has happened so far is painted."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def point(page, row, across):
    """Returns window coordinates. `row` counts from the top of the canvas, `across` runs from 0 to 1."""
    canvas = page.locator("#flame").bounding_box()
    return canvas["x"] + across * canvas["width"], canvas["y"] + (row + 0.5) * ROW_HEIGHT


def hover(page, row, across):
    """Moves the mouse there, and returns the tooltip's lines with single spaces: none where there is no box."""
    page.mouse.move(*point(page, row, across))
    tooltip = page.locator("#tooltip")
    text = tooltip.inner_text() if tooltip.is_visible() else ""
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def click(page, row, across):
    page.mouse.click(*point(page, row, across))


def pixels(page, row):
    """The canvas's red, green, blue and alpha along that row, above the labels."""
    settle(page)
    # Reading a copy keeps Chromium from changing how it draws the canvas itself.
    script = """(canvas, y) => {
        const copy = new OffscreenCanvas(canvas.width, 1).getContext("2d");
        copy.drawImage(canvas, 0, -y * devicePixelRatio);
        return copy.getImageData(0, 0, canvas.width, 1).data.join();
    }"""
    values = list(map(int, page.locator("#flame").evaluate(script, row * ROW_HEIGHT + 2).split(",")))
    return [tuple(values[at : at + 4]) for at in range(0, len(values), 4)]


def pixel(page, row, across):
    line = pixels(page, row)
    return line[int(across * len(line))]


def table_rows(page):
    """Returns the visible rows of the table, as (name, file, self share, total share)."""
    script = """rows => rows.map(({cells: [self, total, name, file]}) =>
        [name.querySelector(".name"), file, self.querySelector("span"), total.querySelector("span")]
            .map(cell => cell.textContent))"""
    return [tuple(row) for row in page.locator("#rows tr").evaluate_all(script)]
