"""The profilers that are compared, each with its cheapest output that keeps the stacks, and how to read that."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import packages
from workload import Target

KRAIT = os.environ.get("KRAIT", str(Path(__file__).resolve().parents[2] / "build" / "krait"))
PYTHON = packages.python(packages.NEWEST)
PY_SPY = str(Path(sys.executable).with_name("py-spy"))
AUSTIN = str(packages.DIRECTORY / "austin" / "bin" / "austin")
RATE = 999
# Reading a recording takes no longer, unless something is wrong.
READING_SECONDS = 30


@dataclass
class Output:
    samples: int
    stacks: list[tuple[str, float]]  # each with the seconds of CPU that it stands for
    seconds: float | None = None  # of sampling, if the profiler tells
    counters: dict[str, int] = field(default_factory=dict)
    script_seconds: float = 0  # of CPU in a second program, without which there are no stacks


def folded_lines(path: Path) -> list[tuple[str, int]]:
    lines = (line.rpartition(" ") for line in path.read_text(errors="replace").splitlines())
    return [(stack, int(count)) for stack, _, count in lines if count.isdigit() and not stack.startswith("#")]


def read_folded(directory: Path) -> Output:
    lines = folded_lines(directory / "out")
    return Output(sum(count for _, count in lines), [(stack, count / RATE) for stack, count in lines])


def read_krait(directory: Path) -> Output:
    output = read_folded(directory)
    output.counters = json.loads((directory / "stats").read_text())
    return output


def read_tachyon(directory: Path) -> Output:
    output = read_folded(directory)
    output.seconds = float(re.findall(r"samples in ([\d.]+) seconds", (directory / "log").read_text())[0])
    return output


def read_austin(directory: Path) -> Output:
    convert = [sys.executable, str(packages.DIRECTORY / "austin-python" / "bin" / "mojo2austin"), "out", "text"]
    environment = packages.environment("austin-python")
    subprocess.run(convert, cwd=directory, env=environment, check=True, capture_output=True, timeout=READING_SECONDS)
    lines = folded_lines(directory / "text")
    microseconds = int(re.findall(r"# duration: (\d+)", (directory / "text").read_text(errors="replace"))[0])
    return Output(len(lines), [(stack, us / 1e6) for stack, us in lines], microseconds / 1e6)


def read_perf(directory: Path) -> Output:
    before = os.times()
    script = ["perf", "script", "--input=out", "--fields=time,ip,sym", "--no-inline"]
    text = subprocess.check_output(script, cwd=directory, stderr=subprocess.DEVNULL, timeout=READING_SECONDS).decode()
    after = os.times()
    _, *parts = re.split(r"^ *(\d+\.\d+):", text, flags=re.MULTILINE)
    times, stacks = parts[::2], parts[1::2]
    return Output(
        len(stacks),
        [(stack, 1 / RATE) for stack in stacks],
        float(times[-1]) - float(times[0]),
        script_seconds=after.children_user + after.children_system - before.children_user - before.children_system,
    )


@dataclass(frozen=True)
class Profiler:
    name: str
    program: str
    arguments: str  # with {pid} or {pids}
    read: Callable[[Path], Output]
    ready: str = ""  # what it prints once it samples
    threads: str = ""  # the option that makes it follow them
    children: str | None = ""  # likewise, or None if one process of it cannot
    version: str = packages.NEWEST  # of its target
    interrupts: bool = False

    @property
    def title(self) -> str:
        return f"{self.name} on {self.version}"

    def command(self, target: Target) -> list[str]:
        arguments = self.arguments.format(pid=target.pids[0], pids=",".join(map(str, target.pids))).split()
        arguments += self.threads.split() if target.workload.threads else []
        arguments += self.children.split() if target.workload.children and self.children else []
        return [self.program, *arguments]


KRAIT_RECORD = f"record -F {RATE} -f folded -o out --stats stats"
KRAIT_READY = "krait: sampling"


def krait(option: str = "") -> Profiler:
    arguments = f"{KRAIT_RECORD} -p {{pid}} {option}"
    return Profiler(f"krait {option}".strip(), KRAIT, arguments, read_krait, KRAIT_READY, interrupts=True)


def py_spy(option: str = "") -> Profiler:
    arguments = f"record -p {{pid}} -r {RATE} -f raw -o out {option}"
    return Profiler(f"py-spy {option}".strip(), PY_SPY, arguments, read_folded, "Sampling process", children="-s")


def on_previous(profiler: Profiler) -> Profiler:
    return replace(profiler, version=packages.PREVIOUS)


OURS = krait()
PY_SPY_NATIVE = py_spy("--native")
TACHYON = Profiler(
    "Tachyon",
    PYTHON,
    f"-m profiling.sampling attach {{pid}} -r {RATE} --collapsed -o out",
    read_tachyon,
    threads="--all-threads --mode=cpu",
    children=None,
)
AUSTIN_CPU = Profiler(
    "Austin",
    AUSTIN,
    f"-p {{pid}} -i {1_000_000 // RATE} --cpu -o out",
    read_austin,
    children="--children",
    version=packages.PREVIOUS,
)
PERF = Profiler(
    "perf",
    "perf",
    f"record -p {{pids}} -e cpu-clock -F {RATE} --call-graph dwarf --no-buildid --no-bpf-event -D 1 -o out",
    read_perf,
    ready="Events enabled",  # which -D makes it say
    interrupts=True,
)
FOR_HEADLINE = (
    OURS,
    PY_SPY_NATIVE,
    TACHYON,
    PERF,
    krait("--no-native"),
    py_spy(),
    py_spy("--nonblocking"),
    on_previous(OURS),
    AUSTIN_CPU,
)
# py-spy cannot attach to a process with greenlets on the newest Python.
FOR_WORKLOADS = (*map(on_previous, (OURS, PY_SPY_NATIVE, py_spy(), py_spy("--nonblocking"), AUSTIN_CPU, PERF)), TACHYON)
