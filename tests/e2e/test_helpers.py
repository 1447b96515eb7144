"""The helper processes, and the files that only they may read. tests/guest has the file systems that hang."""

import os
import select
import signal
from pathlib import Path

import libraries
import pytest
from harness import children_of
from profiles import GAP
from support import WORKLOADS, run, tool, wait_until
from test_privileges import READING, assert_keeps
from test_symbols import names_under_spin


def is_held_unopened(pid, name):
    (fd,) = [link.name for link in Path(f"/proc/{pid}/fd").iterdir() if link.resolve().name == name]
    flags = Path(f"/proc/{pid}/fdinfo/{fd}").read_text().split()[3]
    return bool(int(flags, 8) & os.O_PATH)


@pytest.mark.parametrize("layers", ["on disk", "in memory"])
def test_a_library_that_only_helpers_read_has_all_its_frames(harness, python, layers):
    """krait cannot tell an overlay's layer in memory from one on FUSE. A layer on disk it reads itself."""
    library = libraries.build(harness, "-g", "-Wl,--build-id")
    lower = harness.directory / "lower"
    libraries.split_off_debug_file(library, lower / "natives.debug")
    run(tool("objcopy"), f"--add-gnu-debuglink={lower / 'natives.debug'}", library, lower / library.name)
    script = "mkdir empty top; mount -t overlay none -o lowerdir=empty:lower top"
    if layers == "in memory":
        script = f"mv lower disk; mkdir lower; mount -t tmpfs none lower; cp disk/* lower; {script}"
    elif run("stat", "-fc", "%T", lower).strip() not in ("ext2/ext3", "xfs", "btrfs"):
        pytest.skip("the tests' directory is not on a disk")
    wrapper = ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"]
    child = libraries.start(harness, python, harness.directory / "top" / library.name, "spin", wrapper=wrapper)
    recording = harness.attach("-p", child.pid)
    assert is_held_unopened(recording.child.pid, library.name) == (layers == "in memory")
    child.go()
    profile = recording.wait(child.truth())
    assert names_under_spin(profile) == ["spin", "hidden_work", "stir"]
    assert GAP not in [frame.name for frame in max(profile.stacks, key=lambda stack: stack.samples).frames]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
def test_helpers_may_only_read_hold_nothing_and_end_with_krait(harness, python, ending):
    recording = harness.attach("-p", harness.ready(python, WORKLOADS / "busy.py", "work", 0.1, "wait").pid)
    (spawner,) = children_of(recording.child.pid)
    helpers = [spawner, *children_of(spawner)]
    assert len(helpers) > 1
    for pid in helpers:
        assert_keeps(pid, READING)
        assert "bpf" not in Path(f"/proc/{pid}/maps").read_text().replace("libbpf", "")
    assert [os.readlink(link)[:7] for link in Path(f"/proc/{spawner}/fd").iterdir()] == ["socket:"]
    ends = [os.pidfd_open(pid) for pid in helpers]
    recording.signal(ending)
    for end in ends:
        with open(end) as process:
            wait_until(lambda process=process: select.select([process], [], [], 0)[0])
