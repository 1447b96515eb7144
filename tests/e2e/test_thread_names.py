"""Threads are called what Python calls them."""

import collections
import json
import shutil
from pathlib import Path

import pytest
import wheels
import windows
from agents import Agent
from harness import parse_truth
from pythons import on, on_all
from support import WORKLOADS, run, tool

pytestmark = pytest.mark.python_only

BY_THREAD = ["--by", "thread"]
PRELUDE = """
import _thread, sys, threading, time, truth
def work(key, seconds=0.03):
    truth.burn(seconds)
    truth.tell(key, threading.get_native_id())
"""


def names_in(profile):
    names = collections.defaultdict(set)
    for stack in profile.stacks:
        names[stack.tid].add(stack.groups[-1].partition(" (")[2][:-1])
    return names


def record_until_told(harness, count, *command, options=(), **popen):
    """The workload outlives the recording, so that no name depends on how soon krait gets a CPU."""
    child = harness.ready(*command, **popen)
    recording = harness.attach("-p", child.pid, *BY_THREAD, *options)
    child.go()
    return recording.stop(parse_truth("".join(child.stdout.readline() for _ in range(count))))


def record_source(harness, python, count, source, **options):
    return record_until_told(harness, count, python, "-c", f"{PRELUDE}{source}\nsys.stdin.read()", **options)


def record_every_kind(harness, *command, **popen):
    profile = record_until_told(harness, 17, *command, WORKLOADS / "thread_names.py", **popen)
    expected = {key: told["name"] for key, told in profile.truth.items()}
    expected |= {"unknown": r"t\xff\x3b\x1b[m\x0a"}
    expected |= {"hostile": r"a\x1b[2J\x0ab", "long": expected["long"][:128] + "..."}
    assert (expected["executor"], expected["main"]) == ("pool_0", "MainThread")
    return profile, expected


@on_all
def test_threads_of_every_kind(harness, python):
    profile, expected = record_every_kind(harness, python)
    names = names_in(profile)
    assert {key: names[told["tid"]] for key, told in profile.truth.items()} == {k: {v} for k, v in expected.items()}


@on("3.9", "3.14")
def test_a_stripped_interpreter_in_a_pid_namespace_of_its_own(harness, python):
    program = shutil.copy(python.path, harness.directory)
    run(tool("strip"), program)
    env = {"PYTHONHOME": str(python.prefix)}
    profile, expected = record_every_kind(harness, "unshare", "--pid", "--fork", program, env=env)
    names = names_in(profile).values()
    assert {len(each) for each in names} == {1}
    assert set().union(*names) == set(expected.values())


@on("3.8", "3.15")
def test_the_main_thread_without_threading(harness, python):
    source = "import sys; sum(range(3_000_000)); assert 'threading' not in sys.modules"
    profile = harness.record(python, "-S", "-c", source, options=BY_THREAD)
    assert list(names_in(profile).values()) == [{"MainThread"}]


@on("3.8", "3.12")
def test_a_thread_does_not_get_the_name_of_one_that_had_its_ident(harness, python):
    source = """
import os
idents = []
def first():
    threading.current_thread().name = "left behind"
    idents.append(threading.get_ident())
    idents.append(threading.get_native_id())
def second():
    work("second")
    truth.tell("is stale", threading.get_ident() == idents[0] in threading._active)
    time.sleep(999)
_thread.start_new_thread(first, ())
while len(idents) < 2 or os.path.exists(f"/proc/self/task/{idents[1]}"): time.sleep(0.001)
truth.wait_for_go()
_thread.start_new_thread(second, ())
"""
    profile = record_source(harness, python, 2, source)
    assert profile.truth["is stale"]
    assert names_in(profile)[profile.truth["second"]] == {python.path.name}


@on("3.13")
def test_under_gevent_no_thread_is_named_after_a_greenlet(harness, python):
    source = """
import gevent, gevent.monkey
early = threading.Thread(target=lambda: go.acquire() and work("early") or stay.acquire(), name="real")
go, stay = _thread.allocate_lock(), _thread.allocate_lock()
go.acquire(); stay.acquire(); early.start()
gevent.monkey.patch_all()
threading.main_thread().name = "the hub's"
truth.wait_for_go()
go.release()
green = threading.Thread(target=lambda: work("main") or gevent.sleep(999), name="green")
green.start()
gevent.get_hub().threadpool.apply(work, ["pool"])
"""
    env = {"PYTHONPATH": f"{WORKLOADS}:{wheels.site(python, *wheels.REAL_WORLD)}"}
    profile = record_source(harness, python, 3, source, env=env)
    names = {key: names_in(profile)[tid] for key, tid in profile.truth.items()}
    assert names == {"early": {"real"}, "main": {"the hub's"}, "pool": {python.path.name}}


@on("3.10", "3.14t")
def test_what_is_not_a_name_or_a_thread_costs_only_that_name(harness, python):
    source = """
def spoil(key, change):
    open("/proc/thread-self/comm", "w").write("kernel's")
    change(threading.current_thread())
    ready.wait(); go.wait(); work(key); time.sleep(999)
changes = {
    "int": lambda thread: setattr(thread, "_name", 7),
    "bytes": lambda thread: setattr(thread, "_name", b"bytes" * 99),
    "absent": lambda thread: delattr(thread, "_name"),
    "no thread": lambda thread: threading._active.update({thread.ident: 1.5}),
    "intact": id,
}
ready, go = threading.Barrier(len(changes) + 1), threading.Event()
for change in changes.items(): threading.Thread(target=spoil, args=change, name="Python's").start()
ready.wait(); truth.wait_for_go(); go.set()
"""
    profile = record_source(harness, python, 5, source)
    names = {key: names_in(profile)[tid] for key, tid in profile.truth.items()}
    assert names == {key: {"Python's" if key == "intact" else "kernel's"} for key in profile.truth}


@on("3.13")
def test_an_interpreter_whose_dicts_differ_from_the_table_loses_only_the_names(harness, python):
    image = bytearray(python.path.read_bytes())
    dict_keys = image.index(b"xdebugpy\xf0") + 456
    assert image[dict_keys] == 32
    image[dict_keys] = 48
    program = Path(shutil.copy(python.path, harness.directory / "patched"))
    program.write_bytes(image)
    source = "truth.wait_for_go(); threading.Thread(target=lambda: work('worker') or time.sleep(999)).start()"
    profile = record_source(harness, program, 1, source, env={"PYTHONHOME": str(python.prefix)})
    assert {stack.groups for stack in profile.containing("work")} == {(f"thread {profile.truth['worker']} (patched)",)}


def test_threads_that_first_wait_as_they_start_and_are_gone_before_the_ring_is_due(harness, python):
    source = """
truth.wait_for_go()
for i in range(6):
    thread = threading.Thread(target=lambda: time.sleep(0.25) or work(f"short {i}", 0), name=f"short {i}")
    thread.start(); truth.burn(0.02); thread.join()
"""
    profile = record_source(harness, python, 6, source, options=["--mode", "wall"])
    names = names_in(profile)
    assert {name: names[tid] for name, tid in profile.truth.items()} == {name: {name} for name in profile.truth}


def test_hundreds_of_threads_among_others_that_have_exited(harness, python):
    source = """
def serve(name):
    go.wait(); work(name, 0.003); time.sleep(999)
go = threading.Event()
for i in range(300):
    threading.Thread(target=serve, args=[f"worker {i}"], name=f"worker {i}").start()
    threading.Thread(target=int).start()
truth.wait_for_go(); go.set()
"""
    profile = record_source(harness, python, 300, source)
    names = names_in(profile)
    sampled = {name: names[tid] for name, tid in profile.truth.items() if tid in names}
    assert len(sampled) > 250
    assert sampled == {name: {name} for name in sampled}


def test_a_thread_that_is_renamed_and_exits_has_one_root_one_label_and_one_track(harness, python):
    # A name is read again after a second, and krait empties its ring twice a second.
    source = """
def serve():
    work("early", 0.1)
    sys.stdin.readline()
    threading.current_thread().name = "after"
    for _ in range(25): truth.burn(0.005); time.sleep(0.1)
    work("late")
truth.wait_for_go()
thread = threading.Thread(target=serve, name="before")
thread.start(); thread.join(); work("main")
"""
    child = harness.ready(python, "-c", f"{PRELUDE}{source}\nsys.stdin.read()")
    agent = Agent(harness, "-p", child.pid, "--interval", "60s", "--dir", "long")
    frequent = Agent(harness, "-p", child.pid, "--dir", "short")
    recording = harness.attach("-p", child.pid, *BY_THREAD)
    timeline = harness.attach("-p", child.pid, "-o", "p.trace.json")
    child.go()
    tid = parse_truth(child.stdout.readline())["early"]
    # The thread keeps its first name until a window has it.
    frequent.wait_for_more("store_windows_written", 2)
    child.go()
    assert set(parse_truth(child.stdout.readline() + child.stdout.readline())) == {"late", "main"}
    assert names_in(recording.stop())[tid] == {"after"}

    timeline.stop()
    events = json.loads((harness.directory / "p.trace.json").read_text())["traceEvents"]
    assert [e["args"]["name"] for e in events if e["name"] == "thread_name" and e["tid"] == tid] == ["after"]

    def labels(store):
        found = [
            {s.labels["thread"] for s in window.samples if s.labels["tid"] == str(tid)}
            for window in windows.read_all(harness.directory / store)
        ]
        return [each for each in found if each]

    agent.stop()
    frequent.stop()
    assert labels("long") == [{"after"}]
    assert (labels("short")[0], labels("short")[-1]) == ({"before"}, {"after"})
