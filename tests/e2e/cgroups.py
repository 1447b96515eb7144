"""A cgroup of the test's own, with a container's inside it."""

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
    # Only the harness's own children have been waited for.
    wait_until(lambda: not top.exists() or "populated 0" in (top / "cgroup.events").read_text())
    for directory in (top / f"docker-{CONTAINER_ID}.scope", top):
        if directory.exists():
            directory.rmdir()


def within(cgroup):
    return ["sh", "-c", f'echo $$ > {cgroup}/cgroup.procs && exec "$@"', "sh"]
