"""A live agent: what its receivers get is what it keeps on disk."""

from collections import Counter

import pytest
from agents import Agent
from receivers import HANG, NO_PROXY, PASS, SERVICE, Answer
from support import every, wait_until

TYPES = {"pyroscope": "samples:count:cpu:nanoseconds:cpu:nanoseconds", "otlp": "samples:count:cpu:nanoseconds"}
SOURCE = """
import os, truth, zlib
def squeeze(): zlib.compress(os.urandom(200_000))
def down(depth): down(depth - 1) if depth else truth.burn(0.002)
truth.tell("ready", 0)
while True:
    squeeze()
    for depth in range(12): down(depth)
"""


def start_agent(harness, python, *options):
    child = harness.ready(python, "-c", SOURCE, env={"OTEL_SERVICE_NAME": "shop"})
    return Agent(harness, "-p", child.pid, "--interval", "200ms", "--dir", "kept", *options, env=NO_PROXY)


def on_disk(harness, reader):
    return [window for path in harness.directory.rglob("*.pb.gz") if (window := reader.read_pprof(path))["samples"]]


def by_window(profiles):
    """Parts of a window start whole milliseconds after it."""
    counts = Counter()
    for profile in profiles:
        for sample in profile["samples"]:
            counts[profile["start_ns"] % 10**6, profile["duration_ns"], tuple(sample["stack"])] += sample["count"]
    return counts


def test_both_receivers_get_the_stacks_and_totals_of_the_windows_on_disk(harness, python, new_receiver):
    receivers = {"pyroscope": new_receiver(), "otlp": new_receiver()}
    urls = [word for protocol, receiver in receivers.items() for word in (f"--{protocol}", receiver.url)]
    agent = start_agent(harness, python, *urls, "--label", "env=prod", "--hostname", "web1")
    wait_until(lambda: len(receivers["otlp"].requests) >= 6)
    agent.stop()
    windows = on_disk(harness, receivers["otlp"])
    libz = {path: id for window in windows for path, id in window["build_ids"].items() if "libz" in path}
    for protocol, receiver in receivers.items():
        profiles = receiver.profiles()
        assert by_window(profiles) == by_window(windows)
        assert {profile["start_ns"] for profile in profiles} == {window["start_ns"] for window in windows}
        for profile in profiles:
            assert (profile["type"], profile["period_ns"]) == (TYPES[protocol], windows[0]["period_ns"])
            assert {SERVICE[protocol]: "shop", "env": "prod"}.items() <= profile["labels"].items()
            assert "web1" in profile["labels"].values()
        assert libz and any(libz.items() <= profile["build_ids"].items() for profile in profiles)
    samples = [sample for profile in receivers["otlp"].profiles() for sample in profile["samples"]]
    types = {(frame.split()[0], kind) for each in samples for frame, kind in zip(each["stack"], each["types"])}
    assert {("squeeze", "cpython"), ("deflate", "native")} <= types
    assert not list(harness.directory.glob("kept/queue/*/*"))


@pytest.mark.python_only
def test_after_413_429_503_and_a_hang_pyroscope_has_every_window(harness, python, receiver):
    receiver.script = [PASS, Answer(413), Answer(429), PASS, Answer(503), PASS, HANG]
    agent = start_agent(harness, python, "--pyroscope", receiver.url, "--push-timeout", "2s")
    wait_until(lambda: len(receiver.requests) > 7 and not agent.metrics()['push_queue_windows{receiver="pyroscope"}'])
    metrics = agent.metrics()
    assert [metrics[f'push_requests_{name}{{receiver="pyroscope"}}'] for name in ("failed", "too_large")] == [3, 1]
    agent.stop()
    windows = on_disk(harness, receiver)
    assert len(windows) > 10
    assert by_window(receiver.profiles()) == by_window(windows)


@pytest.mark.python_only
def test_what_one_run_could_not_send_the_next_sends(harness, python, receiver):
    receiver.always(Answer(503))
    first = start_agent(harness, python, "--otlp", receiver.url)
    wait_until(lambda: len(list(harness.directory.glob("kept/queue/otlp/*"))) >= 3)
    first.stop()
    assert "stay queued for the next run" in first.stderr
    second = start_agent(harness, python, "--otlp", receiver.always(PASS).url)
    wait_until(receiver.accepted)
    second.stop()
    assert by_window(receiver.profiles()) == by_window(on_disk(harness, receiver))


@pytest.mark.python_only
def test_pushes_have_short_paths_and_say_that_they_hold_only_the_gil(harness, python, new_receiver):
    receivers = {"pyroscope": new_receiver(), "otlp": new_receiver()}
    urls = [word for protocol, receiver in receivers.items() for word in (f"--{protocol}", receiver.url)]
    agent = start_agent(harness, python, *urls, "--gil")
    wait_until(lambda: all(len(receiver.requests) >= 3 for receiver in receivers.values()))
    agent.stop()
    for receiver in receivers.values():
        samples = [(profile, sample) for profile in receiver.profiles() for sample in profile["samples"]]
        assert any(frame.startswith("burn truth.py:") for _, each in samples for frame in each["stack"])
        assert every((profile["labels"] | (each["labels"] or {}))["gil"] == "held" for profile, each in samples)
