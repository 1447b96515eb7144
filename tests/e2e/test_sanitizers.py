"""That a sanitizer's report is noticed wherever krait runs. Collected only on a sanitized build."""

import shutil
import subprocess
import sys

import pytest
import sanitizers
from support import KRAIT, ROOT, wait_until

FAULTY = KRAIT.parent / "tests/sanitizers/faulty"
REPORTS = {"overflow": "heap-buffer-overflow", "undefined": "signed integer overflow", "leak": "detected memory leaks"}
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
PLACES = {
    "root": [],
    "nobody": NOBODY,
    "nobody with a capability": [*NOBODY, "--inh-caps=+bpf", "--ambient-caps=+bpf"],
    "namespaces": ["unshare", "--pid", "--fork", "--mount-proc", "--map-root-user"],
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("fault", ["none", *REPORTS])
def test_each_fault_is_reported(harness, place, fault):
    status = harness.start(*PLACES[place], shutil.copy(FAULTY, harness.directory), fault).wait()
    reports = sanitizers.take_reports()
    if fault == "none":
        assert (status, reports) == (0, "")
    else:
        assert status == 86 and REPORTS[fault] in reports


@pytest.mark.parametrize("fault", REPORTS)
def test_a_process_that_can_open_no_log_is_noticed(harness, fault):
    """After a leak it never exits, but the harness ends it."""
    harness.start(FAULTY, fault, "without-descriptors")
    assert "A sanitizer ended a process" in wait_until(sanitizers.take_reports)


def test_a_test_cannot_drop_the_variables():
    result = subprocess.run([KRAIT, "--version"], env={}, capture_output=True, text=True)
    assert result.returncode == 86 and "SANITIZER_LOG" in result.stderr


def test_a_report_fails_a_test_that_looks_at_nothing(tmp_path, monkeypatch):
    (tmp_path / "test_blind.py").write_text(f"import os\ndef test_blind(): os.system('{FAULTY} leak 2>&-')")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/e2e"))
    command = [sys.executable, "-m", "pytest", "-p", "conftest"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1 and REPORTS["leak"] in result.stdout
