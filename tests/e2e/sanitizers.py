"""On the build of `make test-sanitized`, a report from any of its programs fails the test that was running.

tests/sanitizers/settings.c sends reports to a directory, since a test may expect a failure or ignore stderr.
"""

import atexit
import contextlib
import os
import select
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from support import KRAIT

ARE_ON = KRAIT.exists() and b"SANITIZER_LOG" in KRAIT.read_bytes()
# A test that makes its own environment must pass these on, since a sanitized program does not start without them.
VARIABLES = {}
SECONDS_TO_EXIT = 15

if ARE_ON:
    REPORTS = Path(tempfile.mkdtemp(prefix="krait-reports-"))
    atexit.register(shutil.rmtree, REPORTS)
    # The directory is not sticky. krait runs as several users, who in pid namespaces can share a pid and so a log.
    REPORTS.chmod(0o777)
    VARIABLES = {"SANITIZER_LOG": str(REPORTS / "report"), "G_SLICE": "always-malloc"}
    os.environ.update(VARIABLES)


def rule_out(reason):
    """Skips a test under sanitizers, because they change what it measures."""
    return pytest.mark.skipif(ARE_ON, reason=f"under sanitizers, {reason}")


def let_exit(pid):
    """Asks each krait among a process and its descendants to stop. One that is killed does not look for leaks."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        if Path(f"/proc/{pid}/comm").read_bytes() == b"krait\n":
            with open(os.pidfd_open(pid)) as process:
                signal.pidfd_send_signal(process.fileno(), signal.SIGTERM)
                signal.pidfd_send_signal(process.fileno(), signal.SIGCONT)
                select.select([process], [], [], SECONDS_TO_EXIT)
            return
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            let_exit(int(child))


def take_reports():
    """Returns what has been reported since the last call."""
    reports = []
    for path in sorted(REPORTS.iterdir()) if ARE_ON else []:
        if path.is_dir():
            reports.append("A sanitizer ended a process. If there is no report here, see its stderr.")
            path.rmdir()
        else:
            reports.append(f"{path.name}:\n{path.read_text(errors='replace')}")
            path.unlink()
    return "\n".join(reports)


def fail_on_reports():
    yield
    if reports := take_reports():
        pytest.fail(reports, pytrace=False)


# Each is set up before the other fixtures of its scope, so it also sees the reports from their teardown.
no_reports_in_test = pytest.fixture(fail_on_reports, autouse=True, name="no_reports_in_test")
no_reports_in_run = pytest.fixture(fail_on_reports, autouse=True, name="no_reports_in_run", scope="session")
