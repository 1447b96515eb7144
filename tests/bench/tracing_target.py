"""The target of tracing.py. For each line of stdin it prints the nanoseconds of CPU that each kind of call takes."""

import json
import sys
import time
from collections.abc import Callable

import calls  # type: ignore[import-not-found]

CALLS = 50_000
DEPTH = 30


def from_python() -> None:
    function = calls.leaf
    for _ in range(CALLS):
        function()


def from_cython() -> None:
    calls.loop(CALLS)


def nothing() -> None:
    pass


def pure_python() -> None:
    for _ in range(CALLS):
        nothing()


def arithmetic() -> None:
    total = 0
    for number in range(CALLS):
        total += number * number % 7


def deep() -> Callable[[], None]:
    """That many different functions, around from_python()."""
    scope: dict[str, Callable[[], None]] = {"level0": from_python}
    for level in range(1, DEPTH):
        exec(f"def level{level}(): level{level - 1}()", scope)
    return scope[f"level{DEPTH - 1}"]


def arm(is_on: bool) -> None:
    events = sys.monitoring.events
    wanted = events.PY_START | events.PY_RESUME | events.PY_YIELD | events.PY_RETURN | events.PY_UNWIND
    sys.monitoring.set_events(4, wanted if is_on else 0)


JOBS = {
    "from Python": from_python,
    "from Cython": from_cython,
    f"{DEPTH} deep": deep(),
    "Python calls": pure_python,
    "arithmetic": arithmetic,
}

sys.monitoring.use_tool_id(4, "benchmark")
for line in sys.stdin:
    arm(line.strip() == "armed")
    figures = {}
    for name, job in JOBS.items():
        began = time.thread_time_ns()
        job()
        figures[name] = (time.thread_time_ns() - began) / CALLS
    print(json.dumps(figures), flush=True)
