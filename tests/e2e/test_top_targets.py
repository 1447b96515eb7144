"""`krait top` on a whole pid namespace, and on a cgroup."""

import os
import signal
import subprocess

import pytest
from cgroups import CONTAINER_ID, within
from harness import only_child
from support import KRAIT, WORKLOADS
from terminals import figures

pytestmark = pytest.mark.python_only


def start(harness, python, service, *wrapper):
    return harness.ready(*wrapper, python, WORKLOADS / "forever.py", env={"OTEL_SERVICE_NAME": service})


def start_top(harness, *target, wrapper=()):
    return harness.start(*wrapper, KRAIT, "top", "-i", "100ms", "-F", 499, *target, stderr=subprocess.PIPE)


def read_until(top, service):
    text = ""
    while not figures(text, service):
        line = top.stdout.readline()
        assert line, top.stderr.read()
        text += line
    return text


def check_whole_run(top, text):
    """The last report, which is of the whole run, has both services and their function. None has the outsider."""
    text += top.stdout.read()
    assert top.wait() == 0, top.stderr.read()
    last = text.rstrip().rpartition("\n\n")[2]
    both = figures(last, "earlier")["CPU"] + figures(last, "later")["CPU"]
    assert figures(last, "all")["CPU"] == pytest.approx(both, abs=0.2)
    assert figures(last, "churn")["SELF"] > both / 2
    assert "outsider" not in text


def test_with_no_target_it_shows_old_and_new_processes_of_its_namespace(harness, python):
    inside = harness.namespace()
    start(harness, python, "outsider")
    start(harness, python, "earlier", *inside)
    top = start_top(harness, wrapper=inside)
    text = read_until(top, "earlier")
    start(harness, python, "later", *inside)
    text += read_until(top, "later")
    os.kill(only_child(top.pid), signal.SIGINT)
    check_whole_run(top, text)


def test_a_cgroup_brings_its_subtree_and_its_removal_ends_the_run(harness, python, cgroup):
    subtree = cgroup / f"docker-{CONTAINER_ID}.scope"
    start(harness, python, "outsider")
    earlier = start(harness, python, "earlier", *within(cgroup))
    top = start_top(harness, "--cgroup", cgroup)
    text = read_until(top, "earlier")
    later = start(harness, python, "later", *within(subtree))
    text += read_until(top, "later")
    for child, directory in [(later, subtree), (earlier, cgroup)]:
        child.end()
        directory.rmdir()
    check_whole_run(top, text)
