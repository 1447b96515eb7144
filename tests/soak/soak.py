"""Runs `krait agent` over a churn of processes and code, and fails unless it is at the end as it was at the start."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import checks
import usage
from agent_process import Agent

HERE = Path(__file__).resolve().parent
PYTHONS = Path(os.environ.get("KRAIT_CACHE", "/var/cache/krait")) / "pythons"
VERSIONS = "3.9", "3.11", "3.13", "3.14t"
REFERENCE_VERSION = "3.13"

# A shorter run shortens the agent's windows and its interval for releasing files, so that it has as many of each.
FULL_MINUTES = 30
WINDOWS, READINGS = 180, 60
# krait must have seen this many. A cache levels off only once it is full, so a shorter run has only fewer processes.
PROCESSES_IN_FULL_RUN, CODES, FILES = 20_000, 1_000_000, 30_000
SURPLUS = 1.4  # since a brief thing can fall between two ticks


def python(version: str) -> Path:
    return PYTHONS / version / "bin/python"


def prepare(directory: Path) -> None:
    """The workloads run from copies, so that each script's directory is their import root."""
    for name in "churn.py", "job.py", "plugins.py":
        shutil.copy(HERE / name, directory)
    for name in checks.REFERENCES:
        shutil.copy(HERE / "reference.py", directory / f"{name}.py")
    for output in ["plugin"], ["plugin.so", "-shared", "-fPIC"]:
        subprocess.run(["cc", "-O1", "-fno-inline", HERE / "plugin.c", "-o", *output], cwd=directory, check=True)


def output_of(process: subprocess.Popen[bytes]) -> bytes:
    output = process.communicate()[0]
    if process.returncode:
        sys.exit(f"{process.args!r} ended with {process.returncode}")
    return output


def reference(agent: Agent, name: str) -> checks.Truth:
    truth: checks.Truth = json.loads(output_of(agent.start_inside(python(REFERENCE_VERSION), f"{name}.py", name)))
    return truth


def watch_churn(agent: Agent, seconds: float, processes: int) -> list[dict[str, int]]:
    shares = [total * SURPLUS / len(VERSIONS) for total in (processes, CODES, FILES)]
    churns = [
        agent.start_inside(python(name), "churn.py", name.replace(".", ""), seconds, *shares) for name in VERSIONS
    ]
    began, readings = time.monotonic(), []
    for number in range(1, READINGS + 1):
        agent.pause(max(began + (number - 0.5) / READINGS * seconds - time.monotonic(), 0))
        readings.append(agent.levels())
        if number % (READINGS // checks.PARTS) == 0:
            levels = "; ".join(f"{name} {level:,}" for name, level in readings[-1].items() if level)
            print(f"{time.monotonic() - began:.0f} s: {levels}", file=sys.stderr)
    for churn in churns:
        output_of(churn)
    print(f"The churn took {time.monotonic() - began:.0f} s, of {seconds:.0f} s planned.")
    return readings


def soak(directory: Path, minutes: float) -> list[checks.Result]:
    seconds, processes = minutes * 60, round(PROCESSES_IN_FULL_RUN * minutes / FULL_MINUTES)
    prepare(directory)
    sweep_seconds = seconds / checks.PARTS if minutes < FULL_MINUTES else None
    agent = Agent(directory, min(minutes, FULL_MINUTES) * 60 / WINDOWS, sweep_seconds)
    try:
        first = reference(agent, "first")
        readings = watch_churn(agent, seconds, processes)
        last = reference(agent, "last")
        own_seconds = usage.profiler_cpu_seconds(agent.pid)
        counters = agent.finish()
    finally:
        agent.kill()
    print(f"The agent used {own_seconds:.1f} s of CPU, and its BPF programs {counters['bpf_seconds']:.1f} s.")
    print(", ".join(f"{name} {value:,.0f}" for name, value in counters.items() if value))
    seen = checks.Seen()
    seen.read(agent.stacks())
    return [
        *checks.levels_off(readings),
        *checks.was_enough(counters, seen, processes, CODES),
        *checks.ticks_add_up(counters, seen),
        *checks.is_profiled_well("first", first, seen.references["first"]),
        *checks.is_profiled_well("last", last, seen.references["last"]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=FULL_MINUTES)
    minutes = parser.parse_args().minutes
    if not 1 <= minutes < float("inf"):
        parser.error("--minutes must be at least 1")
    if os.geteuid():
        sys.exit("The soak needs root.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    directory = Path(tempfile.mkdtemp(prefix="krait-soak-"))
    print(f"Soaking for {minutes:g} minutes in {directory}, which stays after a failure.", file=sys.stderr)
    results = soak(directory, minutes)
    print()
    for what, holds in results:
        print(f"- {'ok' if holds else 'FAILED'}: {what}")
    if not all(holds for _, holds in results):
        sys.exit(1)
    shutil.rmtree(directory)


if __name__ == "__main__":
    main()
