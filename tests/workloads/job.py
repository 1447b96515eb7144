"""usage: job.py LOAD PRICE SAVE. Five rounds in which each function takes that many milliseconds of CPU."""

import sys
import time


def load(end):
    while time.thread_time() < end:
        sum(range(2000))


def price(end):
    while time.thread_time() < end:
        sum(range(2000))


def save(end):
    while time.thread_time() < end:
        sum(range(2000))


for _ in range(5):
    for step, milliseconds in zip((load, price, save), sys.argv[1:]):
        step(time.thread_time() + int(milliseconds) / 1000)
