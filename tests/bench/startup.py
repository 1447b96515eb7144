"""From starting krait to its first sample, beside importing numpy and pandas."""

from __future__ import annotations

import statistics
import subprocess
import time

import packages
import workload
from observer import observe
from profilers import OURS, PYTHON
from tables import print_head, print_row, print_target, spread

IMPORT = "import numpy, pandas"


def start_ms(target: workload.Target) -> float:
    with target.running():
        began = time.monotonic()
        with observe(OURS.command(target), target.folder) as observer:
            observer.wait_for(OURS.ready)
            return (time.monotonic() - began) * 1e3


def import_ms(target: workload.Target) -> float:
    with target.running():
        began = time.monotonic()
        subprocess.run([PYTHON, "-c", IMPORT], env=packages.environment(packages.NEWEST), check=True)
        return (time.monotonic() - began) * 1e3


def startup(rounds: int, _: float) -> None:
    """the time until krait samples"""
    with workload.start(workload.Workload("numpy and pandas", "analysis")) as target:
        # The first round fills the page cache.
        ours, theirs = zip(*[(start_ms(target), import_ms(target)) for _ in range(rounds + 1)][1:])
    print_head("Start-up, beside a busy process with numpy and pandas", ("Command", "ms"))
    print_row("`krait record -p PID`, until its clocks run", spread(ours))
    print_row(f'`python -c "{IMPORT}"`', spread(theirs))
    print()
    print_target("The start, against the import", statistics.median(ours) / statistics.median(theirs), 1, " times")
