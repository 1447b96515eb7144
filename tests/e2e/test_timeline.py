"""The formats that keep the order in time: speedscope's, and Chrome's trace events."""

import collections
import json
import tarfile

import jsonschema
import pytest
from saved import cpu
from support import CACHE, WORKLOADS, cached, every, run, tool

SPEEDSCOPE = "speedscope@1.25.0"
LONGEST_INTERVAL = 4  # between two ticks, in periods
BOTH = ["-o", "p.speedscope.json", "-o", "p.trace.json"]


@pytest.fixture(scope="module")
def speedscope():
    def fetch(directory):
        name = run(tool("npm"), "pack", "--silent", SPEEDSCOPE, cwd=directory).strip()
        with tarfile.open(directory / name) as archive:
            archive.extractall(directory)

    return cached(CACHE / "npm" / SPEEDSCOPE, fetch) / "package/dist/release"


def speedscope_slices(directory, speedscope):
    """For each track, its (start, end, name) in the order in which they open. The file must be well-formed."""
    data = json.loads((directory / "p.speedscope.json").read_text())
    jsonschema.validate(data, json.loads((speedscope / "file-format-schema.json").read_text()))
    tracks = []
    for track in data["profiles"]:
        times = [track["startValue"], *(event["at"] for event in track["events"]), track["endValue"]]
        assert times == sorted(times)
        slices, stack = [], []
        for event in track["events"]:
            name = data["shared"]["frames"][event["frame"]]["name"]
            if event["type"] == "O":
                slices.append([event["at"], None, name])
                stack.append(slices[-1])
            else:
                assert stack[-1][2] == name
                stack.pop()[1] = event["at"]
        assert not stack
        tracks.append([tuple(piece) for piece in slices])
    return tracks


def trace_slices(directory):
    """Returns the slices of the Chrome trace like speedscope_slices(), by tid and in nanoseconds."""
    tracks = collections.defaultdict(list)
    for event in json.loads((directory / "p.trace.json").read_text())["traceEvents"]:
        if event["ph"] == "X":
            assert isinstance(event["ts"] + event["dur"], int), "sums of fractions would not nest exactly"
            tracks[event["tid"]].append((event["ts"] * 1000, (event["ts"] + event["dur"]) * 1000, event["name"]))
    return tracks


@pytest.mark.python_only
def test_each_thread_is_in_time_order(harness, python, speedscope, chromium):
    profile = harness.record(python, WORKLOADS / "phases.py", options=BOTH)
    tracks = trace_slices(harness.directory)
    for exact, whole in zip(speedscope_slices(harness.directory, speedscope), tracks.values(), strict=True):
        assert [(start - start % 1000, end - end % 1000, name) for start, end, name in exact] == whole
    assert set(tracks) == {profile.truth["first"]["tid"], profile.truth["aside"]["tid"]}

    order = ["first", "second", "third", "aside"]
    slices = {name: [s for s in tracks[profile.truth[name]["tid"]] if s[2] == name] for name in order}
    for name, pieces in slices.items():
        assert sum(end - start for start, end, _ in pieces) / 1e9 == profile.about_spin(name)
        assert len(pieces) < profile.cpu_seconds(name) / profile.period, "samples that follow each other are joined"
    pauses = [(slices[after][0][0] - slices[before][-1][1]) / 1e9 for before, after in zip(order, order[1:])]
    assert min(pauses) >= -LONGEST_INTERVAL * profile.period
    assert pauses[1] >= 0.3 - LONGEST_INTERVAL * profile.period
    asleep = slices["second"][-1][1] + 150_000_000
    assert every(not start < asleep < end for start, end, _ in tracks[profile.truth["first"]["tid"]])

    trace = json.loads((harness.directory / "p.trace.json").read_text())
    assert trace["otherData"]["dropped_events"] == 0
    names = {event["args"]["name"] for event in trace["traceEvents"] if event["name"] == "process_name"}
    assert names == {f"{python.path.name} phases.py"}

    with chromium.new_context(offline=True) as context:
        page = context.new_page()
        page.goto((speedscope / "index.html").as_uri())
        page.set_input_files("input[type=file]", harness.directory / "p.speedscope.json")
        page.get_by_text(f"thread {profile.truth['first']['tid']}").first.wait_for()


def test_a_report_lays_its_stacks_end_to_end(report, speedscope):
    report(report.save("p", cpu({'main;z"\\': 1, "other": 4, "main;a": 2, "main": 3}, hz=1000)), *BOTH)
    in_ms = [(0, 6, "main"), (3, 5, "a"), (5, 6, 'z"\\'), (6, 10, "other")]
    expected = [(start * 10**6, end * 10**6, name) for start, end, name in in_ms]
    assert (
        speedscope_slices(report.directory, speedscope) == list(trace_slices(report.directory).values()) == [expected]
    )
    assert json.loads((report.directory / "p.trace.json").read_text())["otherData"]["in_time_order"] is False


def test_without_a_rate_the_unit_is_the_sample(report, speedscope):
    report(report.save("p", "f (a.py:1) 2\ng (a.py:3) 1\nf (a.py:2) 3\n"), *BOTH)
    assert speedscope_slices(report.directory, speedscope) == [[(0, 5, "f"), (5, 6, "g")]]
    assert trace_slices(report.directory) == {1: [(0, 5000, "f"), (5000, 6000, "g")]}
