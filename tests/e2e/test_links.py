"""Symbolic links and other files that another user has put where krait writes."""

import os
import signal
import stat

import pytest
from agents import IDLE, Agent
from pushers import Pusher, sample, window
from receivers import NO_PROXY
from support import WORKLOADS

BUSY = WORKLOADS / "busy.py"
STRANGER = 4321
REFUSAL = "the path has a symbolic link that belongs to another user"


@pytest.fixture
def place(harness):
    """The directory to which the links lead, and in which krait must not write."""
    (harness.directory / "in.folded").write_text("main;work 3\n")
    (harness.directory / "place" / "inner").mkdir(parents=True)
    return harness.directory / "place"


def link(path, target, owner):
    path.symlink_to(target)
    os.lchown(path, owner, owner)


def convert(harness, output, **options):
    return harness.krait("report", "in.folded", "-o", output, **options)


@pytest.mark.parametrize("output", ["theirs/out.folded", "theirs/inner/out.folded", "mine/out.folded"])
def test_an_output_does_not_follow_another_users_link(harness, place, output):
    link(harness.directory / "theirs", place, STRANGER)
    link(harness.directory / "mine", "theirs", 0)
    result = convert(harness, output)
    assert result.returncode != 0
    assert f"cannot write {output}: {REFUSAL}" in result.stderr
    assert list(place.rglob("*")) == [place / "inner"]


@pytest.mark.parametrize("output", ["near/../out.folded", "far//./out.folded", "/proc/self/cwd/place/out.folded"])
def test_ones_own_links_lead_where_they_do_for_the_kernel(harness, place, output):
    link(harness.directory / "near", "place/inner/", 0)
    link(harness.directory / "far", place, 0)
    assert convert(harness, output).returncode == 0
    assert (place / "out.folded").read_text() == "main;work 3\n"


def test_a_link_of_the_user_who_called_sudo_is_followed(harness, place):
    link(harness.directory / "theirs", place, STRANGER)
    sudo = os.environ | {"SUDO_UID": str(STRANGER), "SUDO_GID": str(STRANGER)}
    assert convert(harness, "theirs/out.folded", env=sudo).returncode == 0
    assert (place / "out.folded").exists()


@pytest.mark.usefixtures("place")
def test_a_loop_of_links_is_an_error(harness):
    link(harness.directory / "loop", "loop", 0)
    assert "Too many levels of symbolic links" in convert(harness, "loop/out.folded").stderr


@pytest.mark.parametrize("directory", ["theirs", "theirs/", "theirs/new"])
def test_the_agent_does_not_follow_another_users_link(harness, place, directory):
    link(harness.directory / "theirs", place, STRANGER)
    result = harness.krait("agent", "--dir", directory, "--", "true")
    assert result.returncode != 0
    assert REFUSAL in result.stderr
    assert list(place.rglob("*")) == [place / "inner"]


def test_the_agent_does_not_follow_one_that_takes_the_place_of_its_directory(harness, place):
    agent = Agent(harness, "--dir", "windows", *IDLE)
    agent.wait_for("windows", 1)
    link(harness.directory / "theirs", place, STRANGER)
    agent.child.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, agent.child.pid, os.WSTOPPED)
    (harness.directory / "windows").rename(harness.directory / "old")
    (harness.directory / "theirs").rename(harness.directory / "windows")
    agent.child.send_signal(signal.SIGCONT)
    agent.read_until(REFUSAL)
    assert REFUSAL in agent.get("/profile").body.decode()
    assert list(place.rglob("*")) == [place / "inner"]


@pytest.mark.parametrize(
    "words",
    [["record", "--stats"], ["record", "-o"], ["trace", "--stats"], ["trace", "-o"], ["dump", "-o"]],
    ids=" ".join,
)
def test_no_command_writes_through_another_users_link(harness, place, words):
    link(harness.directory / "theirs", place, STRANGER)
    result = harness.krait(*words, "theirs/out.txt", "--", "touch", "ran")
    assert (result.returncode, (harness.directory / "ran").exists()) == (1, False)
    assert REFUSAL in result.stderr
    assert list(place.rglob("*")) == [place / "inner"]


@pytest.mark.python_only
def test_links_that_are_planted_during_a_recording_are_not_followed(harness, python, place):
    outputs = harness.directory / "outputs"
    outputs.mkdir()
    child = harness.ready(python, BUSY, "work", 0.1, "wait")
    recording = harness.attach("-p", child.pid, "-o", outputs / "out.txt")
    moved = outputs.rename(harness.directory / "moved")
    link(outputs, place, STRANGER)
    link(moved / "out.txt", place / "out", STRANGER)
    link(recording.stats, place / "stats", STRANGER)
    child.go()
    recording.wait(child.truth())
    assert "burn" in (moved / "out.txt").read_text()
    assert list(place.rglob("*")) == [place / "inner"]


@pytest.mark.parametrize(("owner", "copies"), [(0, [0o600]), (STRANGER, [])])
def test_the_copy_of_an_output_that_failed_is_private_and_not_behind_their_link(harness, place, owner, copies):
    link(harness.directory / "temporary", place / "inner", owner)
    small_disk = ["unshare", "--mount", "sh", "-c", 'mkdir small; mount -t tmpfs -o size=8k none small; "$@"', "sh"]
    result = convert(harness, "small/out.html", wrapper=small_disk, env={"TMPDIR": "temporary"}, umask=0)
    assert "No space left on device" in result.stderr
    assert [stat.S_IMODE(path.stat().st_mode) for path in (place / "inner").iterdir()] == copies


@pytest.mark.parametrize(("directory_mode", "expected"), [(0o1777, (0, 0o600)), (0o775, (STRANGER, 0o666))])
def test_a_file_planted_in_a_directory_for_all_does_not_pass_on_its_owner_and_mode(
    harness, place, directory_mode, expected
):
    place.chmod(directory_mode)
    output = place / "out.folded"
    output.touch()
    output.chmod(0o666)
    os.chown(output, STRANGER, STRANGER)
    assert convert(harness, output, umask=0o077).returncode == 0
    assert (output.stat().st_uid, stat.S_IMODE(output.stat().st_mode)) == expected


@pytest.mark.parametrize(("owner", "status", "received"), [(0, 0, b"main;work 3\n"), (STRANGER, 1, b"")])
def test_a_fifo_planted_in_a_directory_for_all_gets_nothing(harness, place, owner, status, received):
    place.chmod(0o1777)
    output = place / "out.folded"
    os.mkfifo(output)
    os.chown(output, owner, owner)
    with open(os.open(output, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        result = convert(harness, output)
        assert (result.returncode, reader.read()) == (status, received)
    assert ("another user has put a FIFO" in result.stderr) == bool(status)


def test_the_agent_does_not_write_through_a_link_in_place_of_its_temporary_file(harness, place):
    (harness.directory / "windows").mkdir()
    link(harness.directory / "windows/.krait-agent.tmp", place / "window", STRANGER)
    Agent(harness, "--dir", "windows", *IDLE).stop()
    assert list(harness.directory.glob("windows/*.pb.gz"))
    assert list(place.rglob("*")) == [place / "inner"]


def test_a_queue_is_not_kept_behind_a_link_in_place_of_its_directory(harness, place, nobody):
    (harness.directory / "windows/queue").mkdir(parents=True)
    link(harness.directory / "windows/queue/otlp", place, STRANGER)
    result = harness.krait("agent", "--dir", "windows", "--otlp", nobody, "--", "true", env=NO_PROXY)
    assert result.returncode == 1
    assert "cannot keep a queue" in result.stderr
    assert list(place.rglob("*")) == [place / "inner"]


def test_a_queue_does_not_write_through_a_link_in_place_of_its_temporary_file(harness, place, nobody):
    queue = harness.directory / "queue"
    (queue / "otlp").mkdir(parents=True)
    link(queue / "otlp/unfinished.v1", place / "window", STRANGER)
    Pusher(harness, "otlp", nobody, queue_directory=queue).submit(window([sample("work")])).close()
    assert [path.is_symlink() for path in queue.glob("otlp/*")] == [False]
    assert list(place.rglob("*")) == [place / "inner"]


@pytest.mark.python_only
@pytest.mark.parametrize("umask", [0, 0o022, 0o077, 0o777], ids=oct)
def test_nothing_that_the_agent_makes_is_open_to_others(harness, python, nobody, umask):
    directory = harness.directory / "windows"
    receivers = ["--otlp", nobody, "--pyroscope", nobody]
    Agent(harness, "--dir", directory, *receivers, "--", python, BUSY, "work", 0.1, umask=umask, env=NO_PROXY).wait()
    found = {
        (str(path.parent.relative_to(harness.directory)), stat.S_IMODE(path.stat().st_mode))
        for path in [directory, *directory.rglob("*")]
    }
    widest = [(".", 0o750), ("windows", 0o640), ("windows", 0o600), ("windows", 0o700), ("windows/queue", 0o700)]
    widest += [("windows/queue/otlp", 0o600), ("windows/queue/pyroscope", 0o600)]
    assert found == {(parent, mode & ~umask) for parent, mode in widest}
