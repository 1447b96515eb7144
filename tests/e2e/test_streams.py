"""An output that fails, hangs, or loses its reader."""

import os
import subprocess

import pytest
from pushers import Pusher, sample, window
from receivers import Answer
from support import KRAIT, WORKLOADS, wait_until


@pytest.mark.parametrize("command", ["ps", "--help"])
def test_a_stdout_that_is_full_is_a_failure(harness, python, command):
    child = harness.ready(python, WORKLOADS / "busy.py", "work", 1, "wait")
    with open("/dev/full", "w") as full:
        result = harness.krait(command, "-p", child.pid, stdout=full)
    assert result.returncode == 1
    assert "cannot write to stdout" in result.stderr


def test_windows_that_a_thread_which_is_held_up_cannot_take_are_reported_at_the_end(harness, receiver):
    """The thread hangs in its message about the first request, since the pipe for that is full."""
    receiver.script = [Answer(400)]
    pusher = Pusher(harness, "otlp", receiver.url)
    stderr = os.open(f"/proc/{pusher.child.pid}/fd/2", os.O_WRONLY | os.O_NONBLOCK)
    filled = os.write(stderr, b" " * 2**20)
    os.close(stderr)
    wait_until(lambda: pusher.submit(*(window([sample("f")]) for _ in range(10))).counters()["samples_lost_queue_full"])
    pusher.child.stderr.read(filled)
    counters = pusher.drain()
    assert f"lost {counters['samples_lost_queue_full']} samples dropped to keep the queue" in pusher.stderr


def test_a_report_whose_reader_has_left_still_writes_its_other_outputs(harness):
    (harness.directory / "in.folded").write_text("main;work 3\n")
    reading, writing = os.pipe()
    os.close(reading)
    result = harness.krait("report", "in.folded", "-o", "-", "-o", "out.folded", stdout=writing)
    os.close(writing)
    assert result.returncode == 0, result.stderr
    assert (harness.directory / "out.folded").read_text() == "main;work 3\n"


def test_a_report_past_the_limit_on_a_files_size_says_so_and_leaves_nothing(harness):
    (harness.directory / "in.folded").write_text("main;work 3\n")
    command = ["prlimit", "--fsize=100", KRAIT, "report", "in.folded", "-o", "out.html"]
    child = harness.start(*command, stderr=subprocess.STDOUT)
    assert "cannot write out.html: File too large" in child.communicate()[0]
    assert child.returncode == 1
    assert os.listdir(harness.directory) == ["in.folded"]
