"""Each thread gets its own stack."""

import pytest
from pythons import on, on_all
from support import WORKLOADS, compile_c

BY_THREAD = ["--by", "thread"]


@pytest.mark.alone
@pytest.mark.python_only
@on_all
def test_hundreds_of_threads_with_and_without_the_gil(harness, python):
    profile = harness.record(python, WORKLOADS / "threads.py", options=BY_THREAD)
    assert len(profile.truth) == 300
    sampled = set()
    for stack in profile.containing("run"):
        for worker in (name for name in stack.names if name.startswith("worker_")):
            assert stack.tid == profile.truth[worker]["tid"]
            sampled.add(worker)
    assert len(sampled) > 250
    for worker in ("worker_0", "worker_100", "worker_200"):
        stacks = [stack for stack in profile.containing(worker) if stack.names[-1] == "squeeze"]
        assert profile.seconds(stacks) == profile.about(profile.truth[worker]["cpu"])


def record_native_threads(harness, python, kind):
    library = compile_c("native_threads.c", harness.folder / "threads.so", "-shared", "-fPIC")
    child = harness.ready(python, WORKLOADS / "native_threads.py", library, kind)
    profile = harness.record_when_ready(child, *BY_THREAD)
    busy = profile.truth["busy"]
    outside_python = [stack for stack in profile.containing("[no Python frames]") if stack.tid == busy["tid"]]
    assert profile.seconds(outside_python) == profile.about(busy["cpu"])
    profile.check_spin("python")
    assert profile.lost == 0
    return profile


@on_all
def test_threads_that_keep_a_state_but_run_no_python_cost_nobody_anything(harness, python):
    profile = record_native_threads(harness, python, "sentinel")
    assert {s.names for s in profile.stacks if s.tid == profile.truth["busy"]["tid"]} == {("[no Python frames]",)}
    assert profile.stats["torn_thread_list"] == 0


@on("3.8", "3.11", "3.12", "3.14t", "3.15")
def test_a_native_thread_without_a_state_is_seen_when_it_calls_into_python(harness, python):
    profile = record_native_threads(harness, python, "stateless")
    profile.check_spin("callback")
    assert {stack.tid for stack in profile.under_spin("callback")} == {profile.truth["busy"]["tid"]}


@pytest.mark.python_only
@on_all
def test_subinterpreters(harness, python):
    profile = harness.record(python, WORKLOADS / "subinterpreters.py", options=BY_THREAD)
    borrows = python.version >= (3, 10)
    for key in ["main thread", "back in main", "own", "after own"] + ["borrowed"] * borrows:
        stacks = [stack for stack in profile.under_spin(key) if stack.tid == profile.truth[key]["tid"]]
        assert profile.seconds(stacks) == profile.about(profile.truth[key]["cpu"]), key
    if borrows:
        assert profile.cpu_seconds("squeeze") == profile.about(profile.truth["squeeze"])


@pytest.mark.python_only
@on_all
def test_parent_and_child_keep_apart_after_a_fork(harness, python):
    profile = harness.record(python, WORKLOADS / "forks.py", options=["--by", "pid"])
    for key in ("before", "in_parent", "in_child_"):
        profile.check_spin(key)
        assert {stack.groups for stack in profile.under_spin(key)} == {(f"pid {profile.truth[key]['pid']}",)}
    assert profile.lost == 0


def test_a_process_whose_first_thread_has_exited(harness, python):
    source = """
import ctypes, os, threading, truth
def work():
    while "zombie" not in open("/proc/self/status").read(): pass
    truth.wait_for_go(); truth.spin("left", 0.2); os._exit(0)
threading.Thread(target=work).start()
ctypes.CDLL(None).syscall(60, 0)
"""
    harness.record_when_ready(harness.ready(python, "-c", source)).check_spin("left")
