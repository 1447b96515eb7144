"""From starting krait to its first sample, beside importing numpy and pandas."""

from __future__ import annotations

import statistics
import subprocess
import time

import packages
import workload
from observer import observe
from profilers import KRAIT, KRAIT_READY, KRAIT_RECORD, PYTHON
from tables import print_head, print_row, print_target, spread

PROCESSES = 50
IMPORT = "import numpy, pandas"
HOST = workload.Workload("numpy and pandas", f"analysis 1 {PROCESSES - 1}")


def start_ms(target: workload.Target, krait: str = KRAIT) -> float:
    """With no target, so that it searches all processes: those of the workload's namespace."""
    with target.running():
        began = time.monotonic()
        with observe([krait, *KRAIT_RECORD.split()], target.directory, namespace_of=target.pids[0]) as observer:
            observer.wait_for(KRAIT_READY)
            return (time.monotonic() - began) * 1e3


def import_ms(target: workload.Target) -> float:
    with target.running():
        began = time.monotonic()
        subprocess.run([PYTHON, "-c", IMPORT], env=packages.environment(packages.NEWEST), check=True)
        return (time.monotonic() - began) * 1e3


def startup(rounds: int, _: float) -> None:
    """the time until krait samples"""
    with workload.start(HOST, isolated=True) as target:
        with target.running():
            while target.accounts().jobs < 2 * PROCESSES:
                time.sleep(0.1)
        # The first round fills the page cache.
        ours, theirs = zip(*[(start_ms(target), import_ms(target)) for _ in range(rounds + 1)][1:])
    print_head(f"Start-up, beside 1 busy and {PROCESSES - 1} idle processes with numpy and pandas", ("Command", "ms"))
    print_row("`krait record`, until sampling begins", spread(ours))
    print_row(f'`python -c "{IMPORT}"`', spread(theirs))
    print()
    print_target("The start, against the import", statistics.median(ours) / statistics.median(theirs), 1, " times")
