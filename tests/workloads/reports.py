"""Spends most of its time in sorted(), called by rank(), and most of the rest in the standard library."""

import json
import random
import time

ROWS = [random.random() for _ in range(20_000)]


def rank(rows):
    ranked = sorted(rows)
    return ranked[:2000]


def render(rows):
    return json.dumps(rows)


def main():
    while time.process_time() < 0.6:
        render(rank(ROWS))


main()
