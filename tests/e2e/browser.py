"""Headless Chromium and Firefox, for tests of the HTML flame graph and the agent's page.

A test that uses `open_page` or `new_context` runs once in each browser, and `-k firefox` picks one. Playwright cannot
make Firefox take touches, change its colour scheme under an open page, or speak Chromium's DevTools protocol. Mark a
test that needs one of those `@pytest.mark.chromium_only("the reason")`, and keep the rest of its subject in a test
that runs in both.
"""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from support import unavailable, wait_until

EXECUTABLES = {"chromium": ("chromium", "chromium-browser", "google-chrome"), "firefox": ("firefox-esr", "firefox")}
CHROMIUM_ARGUMENTS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Playwright and Firefox's remote agent turn off updates, safe browsing and much else. These keep the rest on loopback.
FIREFOX_PREFERENCES = {
    "browser.region.network.url": "",
    "dom.push.connection.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.server": "",
}
# With this, Firefox heeds services.settings.server, and aborts rather than connect to another host.
FIREFOX_ENVIRONMENT = {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
# Without motion, a zoom is complete by the next frame.
DEFAULTS = {"viewport": {"width": 1200, "height": 700}, "color_scheme": "light", "reduced_motion": "reduce"}
MEDIA_OPTIONS = ("color_scheme", "reduced_motion")
DOWNLOADS = Path(tempfile.gettempdir(), f"krait-downloads-{os.getpid()}")

# Mirrors layout.js.
ROW_HEIGHT = 20


def pytest_generate_tests(metafunc):
    if "browser_name" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("chromium_only")
        assert not mark or mark.args, "chromium_only needs a reason"
        metafunc.parametrize("browser_name", ["chromium"] if mark else list(EXECUTABLES))


def executable(name):
    return next(filter(None, map(shutil.which, EXECUTABLES[name])), None) or unavailable(name)


@pytest.fixture(scope="session")
def playwright():
    DOWNLOADS.mkdir(exist_ok=True)
    with sync_playwright() as instance:
        yield instance
    shutil.rmtree(DOWNLOADS)


@pytest.fixture(scope="session")
def chromium(playwright):
    launch = playwright.chromium.launch
    with launch(executable_path=executable("chromium"), args=CHROMIUM_ARGUMENTS, downloads_path=DOWNLOADS) as browser:
        yield browser


def launch_firefox(playwright, options):
    """Playwright drives a stock Firefox over WebDriver BiDi, where media features can be set only as preferences."""
    media = {
        "ui.systemUsesDarkTheme": int(options["color_scheme"] == "dark"),
        "ui.prefersReducedMotion": int(options["reduced_motion"] == "reduce"),
    }
    return playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=executable("firefox"),
        firefox_user_prefs=FIREFOX_PREFERENCES | media,
        downloads_path=DOWNLOADS,
        env=os.environ | FIREFOX_ENVIRONMENT,
    )


@pytest.fixture(scope="session")
def firefox(playwright):
    with launch_firefox(playwright, DEFAULTS) as browser:
        yield browser


@pytest.fixture
def new_context(request, playwright, browser_name):
    """Like Browser.new_context(), with DEFAULTS. The contexts are closed when the test ends."""
    with contextlib.ExitStack() as stack:

        def create(**options):
            options = DEFAULTS | options
            if browser_name == "firefox":
                assert not options.get("has_touch"), "Firefox would ignore the touches: mark the test chromium_only"
            if browser_name == "firefox" and any(options[key] != DEFAULTS[key] for key in MEDIA_OPTIONS):
                browser = stack.enter_context(launch_firefox(playwright, options))
            else:
                browser = request.getfixturevalue(browser_name)
            return stack.enter_context(browser.new_context(**options))

        yield create


def watch(page, problems, is_allowed):
    """Appends to `problems` each error and dialog of the page, and each request for a URL that is not allowed."""
    page.on("console", lambda message: message.type == "error" and problems.append(f"console: {message.text}"))
    page.on("pageerror", lambda error: problems.append(f"exception: {error}"))
    page.on("crash", lambda _: problems.append("the page crashed"))
    page.on("dialog", lambda dialog: (problems.append(f"dialog: {dialog.message}"), dialog.dismiss()))
    page.on("request", lambda request: is_allowed(request.url) or problems.append(f"request: {request.url}"))


@pytest.fixture
def open_page(new_context):
    """Opens an HTML file and returns its Playwright page. Other keywords go to Browser.new_context().

    The test fails if the page logs an error, throws, opens a dialog or asks for anything but its own file.
    """
    contexts = []
    problems = []

    def open_file(path, fragment="", **options):
        url = path.resolve().as_uri()
        context = new_context(offline=True, **options)
        contexts.append(context)
        page = context.new_page()
        watch(page, problems, lambda asked: asked.partition("#")[0] == url or asked.startswith("blob:"))
        page.goto(url + fragment)
        settle(page)
        return page

    yield open_file
    for context in contexts:
        for page in context.pages:
            settle(page)
    assert problems == []


def download(button):
    """Clicks it, and returns the saved file's content. Playwright reports no download of a blob in Firefox."""

    def finished():
        # Firefox reserves the name with an empty file. Both browsers rename a partial file once it is whole.
        new = [path for path in set(DOWNLOADS.iterdir()) - before if path.suffix not in (".part", ".crdownload")]
        with contextlib.suppress(FileNotFoundError):
            return [path for path in new if path.stat().st_size]

    before = set(DOWNLOADS.iterdir())
    button.click()
    (path,) = wait_until(finished)
    return path.read_bytes()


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
