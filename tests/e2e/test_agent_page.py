"""The agent's page, in Chromium."""

import re
import time

import pytest
import windows
from agents import IDLE, Agent
from browser import DEFAULTS, watch
from playwright.sync_api import expect
from support import WORKLOADS
from windows import SECOND, Sample

pytestmark = pytest.mark.python_only

PATIENCE_MS = 60_000
ODD = "<img src=x onerror=alert(1)> & #1"
START = (time.time_ns() // SECOND // 60 - 120) * 60 * SECOND
VIEW = f"#view={START // 10**6}-{START // 10**6 + 100_000}"


@pytest.fixture
def visit(chromium):
    """The test fails if the page logs an error, throws, opens a dialog or asks anyone but the agent for anything.

    A request may fail only with `may_fail`.
    """
    problems, excused = [], []
    context = chromium.new_context(**DEFAULTS, timezone_id="UTC")
    context.set_default_timeout(PATIENCE_MS)
    expect.set_options(timeout=PATIENCE_MS)

    def open_at(agent, fragment="", with_token=True, may_fail=False):
        page = context.new_page()
        excused.extend(["console: Failed to load resource"] * may_fail)
        watch(page, problems, lambda url: url.removeprefix("blob:").startswith(agent.url))
        page.goto(agent.url + (f"?token={agent.token}" if with_token else "") + fragment)
        return page

    yield open_at
    context.close()
    assert [problem for problem in problems if not problem.startswith(tuple(excused))] == []


def check_graph(page, samples):
    expect(page.frame_locator("#graph").locator("#status")).to_contain_text(f" {samples} sample")


def downloaded(page):
    with page.expect_download() as download:
        page.locator("#download").click()
    return windows.Window(download.value.path().read_bytes()).count()


def check_choice_is_not_shown(page, reason):
    expect(page.locator("#notice")).to_contain_text("Your choice cannot be shown yet")
    expect(page.locator("#notice")).to_contain_text(reason)
    expect(page.locator("#summary")).to_have_text("Your choice is not shown yet.")
    expect(page.locator("#download")).to_be_disabled()


def check_choice_is_shown(page, service, samples):
    check_graph(page, samples)
    expect(page.locator("#notice")).to_be_hidden()
    expect(page.locator("#service")).to_have_value(service)
    assert page.url.partition("service=")[2] == service
    assert downloaded(page) == samples


@pytest.fixture
def agent(harness):
    """Its ten windows have 550 samples of the service shop, and 10 of mail."""
    for index in range(10):
        samples = [Sample(("sell",), 10 * (index + 1), {"service": "shop"}), Sample(("send",), 1, {"service": "mail"})]
        windows.write(harness.directory, START + index * 10 * SECOND, samples)
    return Agent(harness, "--dir", harness.directory, *IDLE)


def start_again(harness, agent):
    return Agent(harness, "--dir", harness.directory, "--listen", agent.address, *IDLE)


def clock(seconds):
    return time.strftime("%H:%M:%S", time.gmtime(START // SECOND + seconds))


def test_choosing_a_range_and_a_service(harness, visit):
    for index in range(10):
        samples = [Sample(("shop", "sell"), 10 * (index + 1), {"service": "shop"}), Sample((ODD,), 1, {"service": ODD})]
        windows.write(harness.directory, START + index * 10 * SECOND, samples)
    (harness.directory / windows.name_for(START + SECOND)).write_text("damaged")
    agent = Agent(harness, "--dir", harness.directory, "--hostname", ODD, *IDLE)
    page = visit(agent, VIEW)
    check_graph(page, 560)
    expect(page.locator("h1")).to_have_text(ODD)
    expect(page.locator("#legend .name")).to_have_text(["shop", ODD])
    expect(page.locator("#problem")).to_contain_text("Damaged files left out: 1")
    heights = page.locator(".bar rect:nth-child(2)").evaluate_all("all => all.map(each => each.height.baseVal.value)")
    assert [height / heights[0] for height in heights] == pytest.approx(range(1, 11), rel=0.01)

    box = page.locator("#strip").bounding_box()
    page.mouse.move(box["x"] + 0.45 * box["width"], box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.25 * box["width"], box["y"] + 50)
    page.mouse.up()
    check_graph(page, 123)
    expect(page.locator("#summary")).to_contain_text(f"{clock(20)} to")
    expect(page.locator("#summary")).to_contain_text(f"{clock(50)} · 1.2 s of CPU in 30.0 s, 0.04 cores")
    page.keyboard.press("Shift+ArrowRight")
    check_graph(page, 184)
    page.go_back()
    check_graph(page, 123)

    page.locator("#service").select_option(ODD)
    check_graph(page, 3)
    page.locator("#legend button", has_text="shop").click()
    check_graph(page, 120)
    assert downloaded(page) == 120
    page.locator("#zoom").click()
    expect(page.locator(".bar")).to_have_count(3)
    page.locator("#from").fill(time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(START // SECOND + 10)))
    check_graph(page, 140)

    page.locator("#theme").click()
    expect(page.frame_locator("#graph").locator("html")).to_have_attribute("data-theme", "dark")
    page.get_by_role("button", name="6h").click()
    check_graph(page, 550)
    expect(page.frame_locator("#graph").locator("html")).to_have_attribute("data-theme", "dark")


def test_the_page_follows_a_live_agent_without_a_directory(harness, python, visit):
    workload, keeper = (harness.ready(python, WORKLOADS / "busy.py", "work", 0.3, "wait") for _ in range(2))
    agent = Agent(harness, "-p", f"{workload.pid},{keeper.pid}")
    agent.wait_for("windows", 1)
    page = visit(agent)
    expect(page.locator("#notice")).to_have_text("No CPU was recorded for Python in this range.")
    workload.go()
    workload.truth()
    expect(page.locator("#notice")).to_be_hidden(timeout=60_000)
    samples = agent.wait_for_more("windows", 2)["samples"]
    page.locator("#whole").click()
    check_graph(page, f"{samples:.0f}")
    expect(page.locator("#legend .name")).to_have_text(["busy.py"])


def test_wall_time_is_in_threads(harness, python, visit):
    windows.write(harness.directory, time.time_ns() - 60 * SECOND, [Sample(("old",), 5, {})])
    workload = harness.ready(python, WORKLOADS / "napping.py")
    agent = Agent(harness, "--mode", "wall", "--dir", harness.directory, "-p", workload.pid)
    agent.wait_for("store_windows_written", 3)
    page = visit(agent, "#last=1h")
    expect(page.locator("#summary")).to_contain_text(re.compile(r"of wall time in .* threads on average"))
    expect(page.locator("#plot .scale")).to_contain_text("thread")
    expect(page.locator("#problem")).to_contain_text("Windows of another mode left out: 1")
    expect(page.frame_locator("#graph").locator("#status")).to_contain_text("all")


@pytest.mark.parametrize("fragment", [VIEW, "#last=6h"], ids=["fixed", "live"])
def test_a_choice_made_while_the_agent_is_down_is_shown_when_it_is_back(harness, agent, visit, fragment):
    page = visit(agent, fragment, may_fail=True)
    check_graph(page, 560)
    agent.stop()
    page.locator("#service").select_option("mail")
    page.locator("#strip").press("ArrowRight")
    page.locator("#service").select_option("shop")
    page.go_back()
    expect(page.locator("#problem")).to_have_text("The agent does not answer.")
    check_choice_is_not_shown(page, "The agent does not answer.")
    expect(page.locator("#service")).to_have_value("mail")

    agent = start_again(harness, agent)
    since, until = re.search(r"range=(\d+)-(\d+)", page.url).groups()
    samples = agent.profile(f"/profile?format=pprof&service=mail&since={since}&until={until}").count()
    assert 0 < samples < 10
    check_choice_is_shown(page, "mail", samples)


def test_a_graph_that_could_not_be_fetched_is_fetched_again(agent, visit):
    page = visit(agent, VIEW, may_fail=True)
    check_graph(page, 560)
    page.route("**/profile?*", lambda route: route.fulfill(status=503, body="the agent is stopping"))
    page.locator("#service").select_option("shop")
    check_choice_is_not_shown(page, "the agent is stopping")
    page.unroute("**/profile?*")
    check_choice_is_shown(page, "shop", 550)


def test_the_graph_and_its_download_agree_after_a_restart(harness, agent, visit):
    page = visit(agent, VIEW)
    check_graph(page, 560)
    agent.stop()
    windows.paths_in(harness.directory)[0].unlink()
    start_again(harness, agent)
    assert downloaded(page) == 549
    check_graph(page, 549)


def test_the_token_is_given_once_and_is_in_no_cookie(agent, visit):
    page = visit(agent, VIEW + "&service=shop", with_token=False, may_fail=True)
    check_choice_is_not_shown(page, "Paste the agent's token")
    page.locator("#token").fill(agent.token)
    page.locator("#token").press("Enter")
    check_choice_is_shown(page, "shop", 550)
    expect(page.locator("#token")).to_be_hidden()
    page.evaluate("localStorage.clear()")

    page = visit(agent, VIEW)
    check_graph(page, 560)
    assert page.url == agent.url + VIEW
    check_graph(visit(agent, VIEW, with_token=False), 560)
    assert page.context.cookies() == []
