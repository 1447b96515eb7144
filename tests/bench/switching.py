"""What measuring waits adds to a context switch, with and without the bound on stacks."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from profilers import KRAIT, PYTHON
from usage import cpu_seconds

ROUNDS = 7
EXCHANGES = 50_000
DEPTH = 30

# Two processes on one CPU, so that each exchange is two switches and no CPU idles.
TARGET = f"""
import os, sys, time
os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
ping, pong = os.pipe(), os.pipe()
def answers():
    os.close(ping[1])
    while os.read(ping[0], 1): os.write(pong[1], b"x")
def asks():
    for line in sys.stdin:
        began = time.perf_counter_ns()
        for _ in range({EXCHANGES}):
            os.write(ping[1], b"x")
            os.read(pong[0], 1)
        print((time.perf_counter_ns() - began) / {2 * EXCHANGES}, flush=True)
def down(depth, work): down(depth - 1, work) if depth else work()
down({DEPTH - 3}, asks if os.fork() else answers)
"""

TUNED_KRAIT = str(Path(KRAIT).parent / "tests/probes/tuned_krait")
SETTINGS = {
    "--mode cpu": {},
    "--mode off-cpu": {},
    "--mode off-cpu, unbounded": {"TUNED_WAITS_PER_SECOND": "0"},
}


def ns_per_switch(target: subprocess.Popen[str]) -> float:
    assert target.stdout
    print(file=target.stdin, flush=True)
    return float(target.stdout.readline())


def measure(target: subprocess.Popen[str], setting: str, directory: Path) -> tuple[float, float, float, float]:
    """Nanoseconds a switch: without krait, added to the target, and in krait's process. And the share with a stack."""
    alone = ns_per_switch(target)
    options = [*setting.partition(",")[0].split(), "-p", str(target.pid), "-o", "out.folded", "--stats", "stats"]
    environment = os.environ | SETTINGS[setting]
    command = [TUNED_KRAIT if SETTINGS[setting] else KRAIT, "record", *options]
    with subprocess.Popen(command, cwd=directory, stderr=subprocess.PIPE, env=environment) as krait:
        assert krait.stderr and b"sampling" in krait.stderr.readline()
        before = cpu_seconds(krait.pid)
        added = ns_per_switch(target) - alone
        time.sleep(0.6)  # for its last drain
        own = (cpu_seconds(krait.pid) - before) * 1e9 / (2 * EXCHANGES)
        krait.terminate()
        krait.communicate()
    stats = json.loads((directory / "stats").read_text())
    return alone, added, own, stats["waits_sampled"] / (2 * EXCHANGES)


def main() -> None:
    results = defaultdict(list)
    with (
        tempfile.TemporaryDirectory() as directory,
        subprocess.Popen([PYTHON, "-c", TARGET], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as target,
    ):
        for _ in range(ROUNDS):
            for setting in SETTINGS:
                results[setting].append(measure(target, setting, Path(directory)))
    alone = statistics.median(run[0] for runs in results.values() for run in runs)
    print(f"\nContext switches, {DEPTH} frames deep: microseconds for each, medians of {ROUNDS} rounds")
    print(f"Without krait {alone / 1e3:.2f}, which is {1e9 / alone:,.0f} switches a second\n")
    print(f"{'':28}{'added to it':>12}{'in krait':>10}{'with a stack':>14}")
    for setting, runs in results.items():
        _, added, own, share = map(statistics.median, zip(*runs))
        print(f"{setting:28}{added / 1e3:12.2f}{own / 1e3:10.2f}{share:14.1%}")


if __name__ == "__main__":
    main()
