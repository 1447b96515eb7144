"""usage: regression.py FACTOR ROUNDS. Serves requests without a pause; `price` takes FACTOR times its usual CPU."""

import sys
import time

STEP_SECONDS = 0.004


def parse():
    end = time.thread_time() + STEP_SECONDS
    while time.thread_time() < end:
        sum(range(2000))


def price(factor):
    end = time.thread_time() + STEP_SECONDS * factor
    while time.thread_time() < end:
        sum(range(2000))


def render():
    end = time.thread_time() + STEP_SECONDS * 2
    while time.thread_time() < end:
        sum(range(2000))


for _ in range(int(sys.argv[2])):
    parse()
    price(float(sys.argv[1]))
    render()
