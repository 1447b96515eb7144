"""usage: regression.py FACTOR REQUESTS. Serves requests at a steady rate; `price` takes FACTOR times its usual CPU."""

import sys
import time

import truth

STEP_SECONDS = 0.004
INTERVAL_SECONDS = 0.04


def parse():
    end = time.thread_time() + STEP_SECONDS
    while time.thread_time() < end:
        sum(range(2000))


def price(factor):
    end = time.thread_time() + STEP_SECONDS * factor
    while time.thread_time() < end:
        sum(range(2000))


def render():
    end = time.thread_time() + STEP_SECONDS * 1.2
    while time.thread_time() < end:
        sum(range(2000))


truth.wait_for_go()
began = time.monotonic()
for number in range(1, int(sys.argv[2]) + 1):
    parse()
    price(float(sys.argv[1]))
    render()
    time.sleep(max(0, began + number * INTERVAL_SECONDS - time.monotonic()))
