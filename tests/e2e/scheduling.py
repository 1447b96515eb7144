"""Keeps other work away from the tests that need the CPUs to themselves."""

import contextlib
import fcntl
import os
import signal

import pytest

WORKERS = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))


def signal_background(number):
    """Sends the signal to what .ci/run does in the background, if there is any such work."""
    with contextlib.suppress(KeyError, ProcessLookupError):
        os.killpg(int(os.environ["KRAIT_BACKGROUND_GROUP"]), number)


@pytest.fixture(autouse=True)
def exclusive_if_marked(request, tmp_path_factory):
    """A readers-writer lock: a test that is marked `alone` takes it exclusively, and all others share it."""
    if WORKERS == 1:
        yield
        return
    directory = tmp_path_factory.getbasetemp().parent
    with open(directory / "running.lock", "w") as running:
        # Without the second lock, a stream of other tests could starve the exclusive one.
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
