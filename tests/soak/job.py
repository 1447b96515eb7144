"""A short process, and the ways in which the soak's workloads use CPU."""

from __future__ import annotations

import time

# Longer than the mean time between ticks.
BRIEF = 0.007


def burn(seconds: float = BRIEF) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):
            pass


if __name__ == "__main__":
    burn()
