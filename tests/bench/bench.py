"""CPU per sample of krait and of other profilers, on the same target in the same run."""

from __future__ import annotations

import argparse
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import workload
from profilers import KRAIT, PROFILERS, PY_SPY, PYTHON, Profiler
from usage import cpu_seconds

RATE = 999
# Every profiler has settled by then.
WARM_UP_SECONDS = 2
TARGET_RATIO = 5


@dataclass(frozen=True)
class Measurement:
    user_us: float  # per sample
    bpf_us: float
    fixed_ms: float  # start-up and writing
    rate: float
    whole_share: float

    @property
    def total_us(self) -> float:
        return self.user_us + self.bpf_us


def measure(profiler: Profiler, target: int, window: int, folder: Path) -> Measurement:
    seconds = WARM_UP_SECONDS + window + 1
    arguments = profiler.arguments.format(pid=target, rate=RATE, seconds=seconds).split()
    with (folder / "log").open("w") as log:
        process = subprocess.Popen([profiler.program, *arguments], cwd=folder, stdout=log, stderr=log)
    time.sleep(WARM_UP_SECONDS)
    began, before = time.monotonic(), cpu_seconds(process.pid)
    time.sleep(window)
    cores = (cpu_seconds(process.pid) - before) / (time.monotonic() - began)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        sys.exit(f"{profiler.name} failed:\n{(folder / 'log').read_text()}")

    lines = [line.rpartition(" ") for line in (folder / "out").read_text().splitlines()]
    (folder / "out").unlink()
    samples = sum(int(count) for _, _, count in lines)
    whole = sum(int(count) for stack, _, count in lines if workload.is_whole(stack))
    bpf_ns = json.loads((folder / "stats").read_text())["bpf_ns"] if profiler.is_krait else 0
    return Measurement(
        user_us=cores * seconds / samples * 1e6,
        bpf_us=bpf_ns / samples / 1e3,
        fixed_ms=max(0, usage.ru_utime + usage.ru_stime - cores * seconds) * 1e3,
        rate=samples / seconds,
        whole_share=whole / samples,
    )


def measure_all(rounds: int, window: int) -> dict[Profiler, list[Measurement]]:
    results: dict[Profiler, list[Measurement]] = {profiler: [] for profiler in PROFILERS}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "target.py").write_text(workload.source())
        with subprocess.Popen([PYTHON, folder / "target.py"], stdout=subprocess.PIPE) as target:
            try:
                assert target.stdout and target.stdout.readline()
                for _ in range(rounds):
                    for profiler in PROFILERS:
                        results[profiler].append(measure(profiler, target.pid, window, folder))
            finally:
                target.kill()
    return results


def median(runs: list[Measurement], figure: str) -> float:
    return statistics.median(float(getattr(run, figure)) for run in runs)


def print_setting(rounds: int, window: int) -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{os.cpu_count()} x {model[1] if model else platform.machine()}, Linux {platform.release()}")
    print(", ".join(subprocess.check_output([p, "--version"], text=True).strip() for p in (KRAIT, PY_SPY, PYTHON)))
    print(
        f"One busy thread, {workload.DEPTH} frames, {RATE} Hz; medians of {rounds} rounds of {window} s\n", flush=True
    )


def print_results(results: dict[Profiler, list[Measurement]]) -> None:
    print(f"{'':22}{'us/sample':>10}{'min-max':>16}{'in BPF':>8}{'samples/s':>11}{'whole':>8}{'start, end':>12}")
    for profiler, runs in results.items():
        spread = f"{min(run.total_us for run in runs):.1f}-{max(run.total_us for run in runs):.1f}"
        print(
            f"{profiler.name:22}{median(runs, 'total_us'):10.1f}{spread:>16}{median(runs, 'bpf_us'):8.1f}"
            f"{median(runs, 'rate'):11.0f}{median(runs, 'whole_share'):8.1%}{median(runs, 'fixed_ms'):9.0f} ms"
        )
    print()
    cost = {profiler: median(runs, "total_us") for profiler, runs in results.items()}
    peers = sorted((profiler for profiler in results if not profiler.is_krait), key=cost.__getitem__)
    for ours in (profiler for profiler in results if profiler.is_krait):
        # The cheapest of all, and the cheapest that gives as much.
        for peer in dict.fromkeys([peers[0], next(peer for peer in peers if peer.native >= ours.native)]):
            ratio = cost[peer] / cost[ours]
            verdict = "met" if ratio >= TARGET_RATIO else "MISSED"
            print(f"{ours.name} costs 1/{ratio:.1f} of {peer.name} (target 1/{TARGET_RATIO}: {verdict})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=4, help="the length of the measured window")
    options = parser.parse_args()
    if not Path(PYTHON).exists():
        sys.exit("The benchmark needs Python 3.15: put micromamba, mamba or conda on PATH, and run `make bench`.")
    print_setting(options.rounds, options.seconds)
    print_results(measure_all(options.rounds, options.seconds))


if __name__ == "__main__":
    main()
