"""The profilers that are compared, each with its cheapest output that keeps the stacks."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from pathlib import Path

KRAIT = os.environ.get("KRAIT", str(Path(__file__).resolve().parents[2] / "build" / "krait"))
PYTHON = os.environ.get("KRAIT_CACHE", "/var/cache/krait") + "/pythons/3.15/bin/python"
PY_SPY = str(Path(sys.executable).with_name("py-spy"))


@dataclass(frozen=True)
class Profiler:
    name: str
    program: str
    # With {pid}, {rate} and {seconds}. It must leave folded stacks in the file `out`.
    arguments: str
    native: bool = False

    @property
    def is_krait(self) -> bool:
        return self.program == KRAIT


KRAIT_RECORD = "record -p {pid} -F {rate} -d {seconds} -f folded -o out --stats stats"
PY_SPY_RECORD = "record -p {pid} -r {rate} -d {seconds} -f raw -o out"

PROFILERS = [
    Profiler("krait --no-native", KRAIT, f"{KRAIT_RECORD} --no-native"),
    Profiler("Tachyon", PYTHON, "-m profiling.sampling attach -r {rate} -d {seconds} --collapsed -o out {pid}"),
    Profiler("py-spy --nonblocking", PY_SPY, f"{PY_SPY_RECORD} --nonblocking"),
    Profiler("py-spy", PY_SPY, PY_SPY_RECORD),
    Profiler("krait", KRAIT, KRAIT_RECORD, native=True),
    Profiler("py-spy --native", PY_SPY, f"{PY_SPY_RECORD} --native", native=True),
]
