"""Keeps tests that run at the same time from blurring each other's samples.

A workload that is often preempted for less than a sampling period gains or loses a tick each time, at random. Over a
tenth of a second that can exceed the tolerance. The scheduler gives a neighbour with one busy thread another CPU, so
one with many does most harm, and runs alone. Any other still can now and then: a measured figure that is off beside a
neighbour proves nothing, and tests/e2e/run takes it again with no neighbour.

A hypervisor is a neighbour too. The time that it steals is not in a workload's CPU clock, but ticks go by the wall
clock. A figure that is off while it steals is taken again as well, three times at most. The last time decides.

So is the kernel when it compacts memory: BPF cannot read a page that is being moved, and krait rightly marks that
sample. A test that fails with a few such samples, while pages were moved, runs again in the same way.
"""

import contextlib
import fcntl
import os
import signal
from pathlib import Path

import pytest

WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
WORKERS = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
CPUS = sorted(os.sched_getaffinity(0))
HARMLESS_STEAL = 0.05
MOST_SAMPLES_IN_A_MOVE = 3


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """A test that records nothing keeps to its worker's share of the CPUs, and so does a browser that it starts."""
    share = CPUS[WORKER % len(CPUS) :: WORKERS]
    os.sched_setaffinity(0, CPUS if "harness" in item.fixturenames else share)


def used_and_stolen():
    user, nice, system, _, _, irq, softirq, steal = map(int, Path("/proc/stat").read_text().split()[1:9])
    return user + nice + system + irq + softirq, steal


def signal_background(number):
    """Returns whether .ci/run is doing anything in the background."""
    with contextlib.suppress(KeyError, ProcessLookupError):
        os.killpg(int(os.environ["KRAIT_BACKGROUND_GROUP"]), number)
        return True
    return False


def what_blurred(item, before):
    used, stolen = (now - then for now, then in zip(used_and_stolen(), before))
    if WORKERS > 1 and not item.get_closest_marker("alone"):
        return "beside another test"
    if signal_background(0):
        return "beside the background work of .ci/run"
    return f"while the hypervisor stole {stolen / (used + stolen):.0%}" if stolen > HARMLESS_STEAL * used else None


def pages_moved():
    counts = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    return int(counts.get("pgmigrate_success", 0))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Lists those tests in the file that KRAIT_MEASURE_AGAIN names. Without one, and for any other fault, they fail."""
    before, moved_before = used_and_stolen(), pages_moved()
    try:
        return (yield)
    except AssertionError as error:
        path, harness = os.environ.get("KRAIT_MEASURE_AGAIN"), item.funcargs.get("harness")
        cause = what_blurred(item, before) if "±" in str(error) else None
        if harness and 0 < harness.unreadable_samples <= MOST_SAMPLES_IN_A_MOVE and pages_moved() > moved_before:
            cause = "while the kernel moved pages"
        if not (path and harness and cause):
            raise
        with open(path, "a") as listing:
            print(item.nodeid, file=listing)
        pytest.xfail(f"off {cause}; to be measured again")


@pytest.fixture(autouse=True)
def turn(request, tmp_path_factory):
    """A test that is marked `alone` waits for the others to end, and they for it."""
    if WORKERS == 1:
        yield
        return
    directory = tmp_path_factory.getbasetemp().parent
    with open(directory / "running.lock", "w") as running:
        # Without the queue, a stream of other tests could keep it waiting for ever.
        with open(directory / "queue.lock", "w") as queue:
            fcntl.flock(queue, fcntl.LOCK_EX)
            fcntl.flock(running, fcntl.LOCK_EX if request.node.get_closest_marker("alone") else fcntl.LOCK_SH)
        yield


@pytest.fixture
def idle_cpus():
    """For a test that is alone and needs a CPU to fall idle. Stops what .ci/run does in the background."""
    signal_background(signal.SIGSTOP)
    yield
    signal_background(signal.SIGCONT)
