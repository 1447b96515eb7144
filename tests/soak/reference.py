"""usage: reference.py NAME. Uses CPU in Python, then in a fresh library. Prints for each how much, and under what."""

from __future__ import annotations

import inspect
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import plugins
from job import burn

SECONDS = 3


def measure(work: Callable[[float], object]) -> tuple[float, list[str]]:
    began = time.thread_time()
    callers, _ = inspect.stack(0), work(SECONDS)  # on one line, so that the stack has the line of the work
    frames = [f"{caller.function} ({Path(caller.filename).name}:{caller.lineno})" for caller in reversed(callers)]
    return time.thread_time() - began, frames


def main() -> None:
    with plugins.own_copy(sys.argv[1]) as library:
        python = measure(burn)
        native = measure(library.plugin_spin)
    print(json.dumps({"python": python, "native": native}))


if __name__ == "__main__":
    main()
