"""Symbolic links among the folders of an output."""

import os
import signal

import pytest
from agents import IDLE, Agent

STRANGER = 4321
REFUSAL = "the path has a symbolic link that belongs to another user"


@pytest.fixture
def place(harness):
    """Where the links lead."""
    (harness.folder / "in.folded").write_text("main;work 3\n")
    (harness.folder / "place" / "inner").mkdir(parents=True)
    return harness.folder / "place"


def link(path, target, owner):
    path.symlink_to(target)
    os.lchown(path, owner, owner)


def convert(harness, output, **options):
    return harness.krait("report", "in.folded", "-o", output, **options)


@pytest.mark.parametrize("output", ["theirs/out.folded", "theirs/inner/out.folded", "mine/out.folded"])
def test_an_output_does_not_follow_another_users_link(harness, place, output):
    link(harness.folder / "theirs", place, STRANGER)
    link(harness.folder / "mine", "theirs", 0)
    result = convert(harness, output)
    assert result.returncode != 0
    assert f"cannot write {output}: {REFUSAL}" in result.stderr
    assert list(place.rglob("*")) == [place / "inner"]


@pytest.mark.parametrize("output", ["near/../out.folded", "far//./out.folded", "/proc/self/cwd/place/out.folded"])
def test_ones_own_links_lead_where_they_do_for_the_kernel(harness, place, output):
    link(harness.folder / "near", "place/inner/", 0)
    link(harness.folder / "far", place, 0)
    assert convert(harness, output).returncode == 0
    assert (place / "out.folded").read_text() == "main;work 3\n"


def test_a_link_of_the_user_who_called_sudo_is_followed(harness, place):
    link(harness.folder / "theirs", place, STRANGER)
    sudo = os.environ | {"SUDO_UID": str(STRANGER), "SUDO_GID": str(STRANGER)}
    assert convert(harness, "theirs/out.folded", env=sudo).returncode == 0
    assert (place / "out.folded").exists()


@pytest.mark.usefixtures("place")
def test_a_loop_of_links_is_an_error(harness):
    link(harness.folder / "loop", "loop", 0)
    assert "Too many levels of symbolic links" in convert(harness, "loop/out.folded").stderr


@pytest.mark.parametrize("folder", ["theirs", "theirs/", "theirs/new"])
def test_the_agent_does_not_follow_another_users_link(harness, place, folder):
    link(harness.folder / "theirs", place, STRANGER)
    result = harness.krait("agent", "--dir", folder, "--", "true")
    assert result.returncode != 0
    assert REFUSAL in result.stderr
    assert list(place.rglob("*")) == [place / "inner"]


def test_the_agent_does_not_follow_one_that_takes_the_place_of_its_directory(harness, place):
    agent = Agent(harness, "--dir", "windows", *IDLE)
    agent.wait_for("windows", 1)
    link(harness.folder / "theirs", place, STRANGER)
    agent.child.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, agent.child.pid, os.WSTOPPED)
    (harness.folder / "windows").rename(harness.folder / "old")
    (harness.folder / "theirs").rename(harness.folder / "windows")
    agent.child.send_signal(signal.SIGCONT)
    agent.read_until(REFUSAL)
    assert list(place.rglob("*")) == [place / "inner"]
