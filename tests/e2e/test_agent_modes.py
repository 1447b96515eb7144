"""Waiting and wall time, in all that the agent keeps, serves and sends."""

import json
import time

import pytest
import windows
from agents import Agent
from pytest import approx
from receivers import NO_PROXY
from support import WORKLOADS, every

pytestmark = pytest.mark.python_only


def total_of(receiver):
    return sum(sample["count"] for profile in receiver.profiles() for sample in profile["samples"])


@pytest.mark.parametrize(("mode", "measure"), [("off-cpu", "off_cpu"), ("wall", "wall")])
def test_every_output_has_the_same_time(harness, python, new_receiver, mode, measure):
    directory, pyroscope, otlp = harness.directory / "windows", new_receiver(), new_receiver()
    directory.mkdir()
    of_cpu = windows.write(directory, time.time_ns() - 60 * windows.SECOND, [windows.Sample(("old",), 5, {})])
    workload = harness.ready(python, WORKLOADS / "napping.py")
    options = ["--dir", directory, "--pyroscope", pyroscope.url, "--otlp", otlp.url]
    agent = Agent(harness, "--mode", mode, "-p", workload.pid, *options, env=NO_PROXY)
    agent.wait_for("store_windows_written", 2)
    taken = agent.profile("/debug/pprof/profile?seconds=1")
    merged = agent.profile("/profile?format=pprof")
    strip = json.loads(agent.get("/timeline").body)
    assert b"accepted, in microseconds\n" in agent.get("/metrics").body
    assert agent.profile("/profile?format=pprof&until=1").types == taken.types == [(measure, "nanoseconds")]
    agent.stop()

    assert taken.count("stand_by") == approx(taken.duration, rel=0.1)
    assert merged.count("nap") and not merged.count("old")
    assert (strip["of_other_mode"], strip["damaged"], strip["layers"]) == (1, 0, ["napping.py"])

    kept = [windows.Window(path.read_bytes()) for path in windows.paths_in(directory) if path != of_cpu]
    total = sum(window.count() for window in kept)
    # A wait that outlasts a window is in each for its part.
    assert sum(window.count("stand_by") for window in kept[2:]) == approx(sum(w.duration for w in kept[2:]), rel=0.05)
    assert every(window.count("stand_by") for window in kept[2:-1])
    assert any(window.count("burn") for window in kept) or mode == "off-cpu"
    assert f": {total / 1e9:.2f} s of w" in agent.stderr
    assert total_of(pyroscope) == total_of(otlp) == total
    for receiver in (pyroscope, otlp):
        assert {profile["type"] for profile in receiver.profiles()} == {f"{measure}:nanoseconds:{measure}:nanoseconds"}
        assert len({json.dumps(profile["labels"]) for profile in receiver.profiles()}) == 1
    assert pyroscope.profiles()[0]["labels"]["__name__"] == measure
    assert every("state" in sample["labels"] for profile in otlp.profiles() for sample in profile["samples"])

    folded = harness.krait("report", directory, "--mode", mode, "-o", "-").stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) * 1000 == total
