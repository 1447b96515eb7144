"""How krait's cost grows with depth, threads and processes, and what a tick costs where there is no Python."""

from __future__ import annotations

import contextlib
import json
import statistics
import time

import usage
import workload
from measure import measure
from observer import observe
from profilers import KRAIT, KRAIT_READY, KRAIT_RECORD, OURS
from tables import print_head, print_row, print_target, spread
from workload import DEEP, FEW_PROCESSES, IDLE_THREADS, MANY_PROCESSES, MIDDLING, SHALLOW

# What "linear" and "nothing" leave to noise.
TOLERANCE = 1.25


def other_tick_us(target: workload.Target, seconds: float) -> tuple[float, float]:
    """In BPF and in user space."""
    command = [KRAIT, *KRAIT_RECORD.split()]
    with target.running(), observe(command, target.directory, namespace_of=target.pids[0]) as observer:
        observer.wait_for(KRAIT_READY)
        began = time.monotonic()
        time.sleep(target.workload.warm_up_seconds)
        before = usage.profiler_cpu_seconds(observer.pid)
        time.sleep(seconds)
        user_seconds = (usage.profiler_cpu_seconds(observer.pid) - before) / seconds * (time.monotonic() - began)
        observer.stop()
    counters = json.loads((target.directory / "stats").read_text())
    return counters["bpf_ns"] / counters["ticks"] / 1e3, user_seconds / counters["ticks"] * 1e6


def scaling(rounds: int, seconds: float) -> None:
    """krait by depth, idle threads and processes, and without Python"""
    with contextlib.ExitStack() as stack:
        loads = SHALLOW, MIDDLING, DEEP, IDLE_THREADS, FEW_PROCESSES, MANY_PROCESSES
        targets = [stack.enter_context(workload.start(load)) for load in loads]
        shell = stack.enter_context(workload.start_without_python())
        costs: dict[workload.Workload, list[tuple[float, float]]] = {load: [] for load in (*loads, shell.workload)}
        for _ in range(rounds):
            for target in targets:
                run = measure(OURS, target, seconds)
                costs[target.workload].append((run.bpf_us, run.user_us))
            costs[shell.workload].append(other_tick_us(shell, seconds))

    print_head(
        f"How krait's cost grows; {rounds} x {seconds:g} s", ("Workload", "µs per sample or tick", "BPF", "User space")
    )
    for load, runs in costs.items():
        print_row(load.name, spread(map(sum, runs)), *map(spread, zip(*runs)))
    print()
    cost = {load: statistics.median(bpf + user for bpf, user in runs) for load, runs in costs.items()}
    near, far = ((cost[b] - cost[a]) / (b.depth - a.depth) for a, b in ((SHALLOW, MIDDLING), (MIDDLING, DEEP)))
    print_target("A tick without Python, against a sample", cost[shell.workload] / cost[SHALLOW], 0.1, as_fraction=True)
    print_target(f"A frame beyond 300 ({far * 1e3:.0f} ns), against one before", far / near, TOLERANCE, " times")
    print_target("A sample at 500 processes, against 50", cost[MANY_PROCESSES] / cost[FEW_PROCESSES], 1.5, " times")
    print_target(
        "A sample beside 200 idle threads, against none", cost[IDLE_THREADS] / cost[SHALLOW], TOLERANCE, " times"
    )
