"""What every end-to-end test needs: where things are, and what to do when one is missing."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
KRAIT = Path(os.environ.get("KRAIT", ROOT / "build" / "krait"))
WORKLOADS = ROOT / "tests" / "workloads"


def unavailable(what):
    """Skips the test, naming what it lacks. CI installs everything, so there it is a failure."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is not available")
    pytest.skip(f"{what} is not available")


def tool(name):
    return shutil.which(name) or unavailable(name)
