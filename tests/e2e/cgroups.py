"""A cgroup for one test, with a child cgroup that is named like a Docker container's."""

import uuid
from pathlib import Path

import pytest
from support import unavailable, wait_until

CONTAINER_ID = "0123456789ab" + "c" * 52


@pytest.fixture
def cgroup(harness):
    mounts = [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines() if " cgroup2 " in line]
    top = Path(mounts[0] if mounts else unavailable("cgroup v2")) / f"krait-test-{uuid.uuid4()}"
    (top / f"docker-{CONTAINER_ID}.scope").mkdir(parents=True)
    yield top
    harness.close()
    # The harness waits only for its direct children, so their descendants may still be exiting.
    wait_until(lambda: not top.exists() or "populated 0" in (top / "cgroup.events").read_text())
    for directory in (top / f"docker-{CONTAINER_ID}.scope", top):
        if directory.exists():
            directory.rmdir()


def within(cgroup):
    """Returns the command prefix that runs a program in that cgroup."""
    return ["sh", "-c", f'echo $$ > {cgroup}/cgroup.procs && exec "$@"', "sh"]
