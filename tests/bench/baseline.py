"""This build of krait beside another, which $BASELINE names, to see whether a change has cost speed."""

from __future__ import annotations

import contextlib
import os
import statistics
from collections.abc import Sequence
from dataclasses import replace

import agent
import startup
import usage
import workload
from measure import MB, measure
from observer import NoResult, observe
from profilers import KRAIT, KRAIT_READY, OURS, on_previous
from tables import figure, print_head, print_row, spread

LOADS = workload.SHALLOW, *(load for load in workload.VARIED if not load.children or load.call == "storm")
AGENT_MINUTES = 2


def print_pair(name: str, ours: Sequence[float], theirs: Sequence[float]) -> None:
    print_row(name, spread(ours), spread(theirs), figure(statistics.median(ours) / statistics.median(theirs)))


def compare_recordings(builds: Sequence[str], rounds: int, seconds: float) -> None:
    for load in LOADS:
        profilers = [replace(on_previous(OURS), program=build) for build in builds]
        with workload.start(load, profilers[0].version) as target:
            ours, theirs = zip(*[[measure(profiler, target, seconds) for profiler in profilers] for _ in range(rounds)])
        for name, cost in ("µs per sample", "total_us"), ("start and end, ms", "fixed_ms"), ("peak MB", "megabytes"):
            print_pair(f"{load.name}: {name}", *([getattr(run, cost) for run in runs] for runs in (ours, theirs)))


def compare_starts(builds: Sequence[str], rounds: int) -> None:
    with workload.start(startup.HOST, isolated=True) as target:
        # The first round fills the page cache.
        times = [[startup.start_ms(target, build) for build in builds] for _ in range(rounds + 1)][1:]
    print_pair("Until sampling begins, ms", *zip(*times))


def compare_agents(builds: Sequence[str]) -> None:
    """The two run at once, since the machine's speed changes from one minute to the next."""
    with workload.start(agent.HOST, isolated=True) as host, host.running(), contextlib.ExitStack() as stack:
        agents = []
        for number, build in enumerate(builds):
            (directory := host.directory / str(number)).mkdir()
            agents.append(stack.enter_context(observe((build, *agent.ARGUMENTS), directory, host.pids[0])))
            agents[-1].wait_for(KRAIT_READY)
        windows = [agent.WINDOWS_PER_ROUND * (1 + minute) for minute in range(AGENT_MINUTES + 1)]
        readings = [[agent.read_after_window(each, count) for each in agents] for count in windows]
        peaks = [[usage.peak_rss_bytes(each.pid) / MB] for each in agents]
    totals = [[(reading.user_seconds + reading.bpf_seconds) * 1e3 for reading in each] for each in zip(*readings)]
    print_pair("The agent: ms a minute", *([end - start for start, end in zip(each, each[1:])] for each in totals))
    print_pair("The agent: peak RSS, MB", *peaks)


def baseline(rounds: int, seconds: float) -> None:
    """this build beside the one that $BASELINE names; run only when asked for"""
    if "BASELINE" not in os.environ:
        raise NoResult("set BASELINE to the path of another build of krait")
    builds = KRAIT, os.path.abspath(os.environ["BASELINE"])
    print_head(f"Beside another build; {rounds} x {seconds:g} s", ("Cost", "This build", "Baseline", "Ratio"))
    compare_recordings(builds, rounds, seconds)
    compare_starts(builds, rounds)
    compare_agents(builds)
