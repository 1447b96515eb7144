"""Runs functions that Numba has compiled with its default settings: one in this process, and one in a fork."""

import os
import time

import numba
from truth import tell


@numba.njit
def collatz(limit):
    steps = 0
    for number in range(1, limit):
        while number > 1:
            number = 3 * number + 1 if number % 2 else number // 2
            steps += 1
    return steps


def make_closure():
    @numba.njit
    def größte(limit):
        state = 1
        for _ in range(200 * limit):
            state = (state * state + 7) % 1_000_003
        return state

    return größte


def timed(function, key):
    start = time.thread_time()
    while time.thread_time() - start < 0.5:
        function(10_000)
    tell(key, time.thread_time() - start)


closure = make_closure()
collatz(2)
closure(2)
if os.fork() == 0:
    timed(closure, "fork")
    os._exit(0)
os.wait()
timed(collatz, "parent")
os._exit(0)
