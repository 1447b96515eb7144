"""What an earlier release has stored still opens whole.

release-0.1.0/agent is the directory of that release's agent, run with `--hostname web1 --label env=prod`. Each of its
two receivers accepted one request and then failed, so the first file of each queue is partly sent. report.folded is
what that release's `krait report` prints for the directory. Never write these again with a later krait.
"""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
import windows
from agents import IDLE, Agent
from receivers import NO_PROXY, Answer
from support import wait_until
from wire import read_fields

RELEASE = Path(__file__).parent / "release-0.1.0"
FOLDED = sorted((RELEASE / "report.folded").read_text().splitlines())
WINDOWS = {path.name for path in windows.paths_in(RELEASE / "agent")}
WITHOUT_NEW_WINDOWS = ("--interval", "1h", *IDLE)


@pytest.fixture
def directory(harness):
    return Path(shutil.copytree(RELEASE / "agent", harness.directory / "agent"))


def unsent(protocol):
    """By the name of a queue's file, as docs/push.md describes it."""
    counts = Counter()
    for path in (RELEASE / "agent/queue" / protocol).iterdir():
        _, left, done, _ = map(int, path.stem.split("-"))
        samples = windows.Window(path.read_bytes()).samples[done:]
        assert sum(sample.count for sample in samples) == left
        for sample in samples:
            counts[sample.names] += sample.count
    assert counts
    return counts


def send_queue(harness, directory, receiver, protocol):
    agent = Agent(harness, "--dir", directory, f"--{protocol}", receiver.url, *WITHOUT_NEW_WINDOWS, env=NO_PROXY)
    wait_until(lambda: not list(directory.glob(f"queue/{protocol}/*")))
    agent.stop()


def test_report_gives_what_the_release_gave(report):
    labels = ("--label", "env=prod", "--label", "host=web1")
    assert sorted(report(RELEASE / "agent", *labels, "--all-frames", "-o", "-").stdout.splitlines()) == FOLDED


def test_the_agent_serves_the_windows_and_keeps_them(harness, directory):
    agent = Agent(harness, "--dir", directory, "--all-frames", *WITHOUT_NEW_WINDOWS)
    assert sorted(agent.get("/profile?format=folded").body.decode().splitlines()) == FOLDED
    assert re.search(r"  0x[0-9a-f]+ \(", agent.get("/profile?format=text").body.decode())
    assert json.loads(agent.get("/timeline").body)["damaged"] == 0
    agent.stop()
    assert {path.name for path in windows.paths_in(directory)} > WINDOWS


def test_the_agent_knows_the_windows_as_its_own_and_deletes_them_in_time(harness, directory):
    agent = Agent(harness, "--dir", directory, "--keep", "1s", *IDLE)
    wait_until(lambda: not WINDOWS & {path.name for path in windows.paths_in(directory)})
    agent.stop()


def test_the_queue_for_otlp_goes_on_where_it_was(harness, directory, receiver):
    send_queue(harness, directory, receiver, "otlp")
    counts = Counter()
    for sample in (sample for profile in receiver.profiles() for sample in profile["samples"]):
        counts[tuple(re.sub(r" (<frozen .*>|\S*):\d+$", "", frame) for frame in sample["stack"])] += sample["count"]
    assert counts == unsent("otlp")


def test_the_queue_for_pyroscope_goes_on_where_it_was(harness, directory, receiver):
    # The stand-in for Pyroscope would reject windows that are this old.
    send_queue(harness, directory, receiver.always(Answer(200)), "pyroscope")
    counts = Counter()
    for request in receiver.requests:
        for series in map(read_fields, read_fields(request.body)[1]):
            for profile in map(read_fields, series[2]):
                for sample in windows.Window(profile[1][0]).samples:
                    counts[sample.names] += sample.count
    assert counts == unsent("pyroscope")
