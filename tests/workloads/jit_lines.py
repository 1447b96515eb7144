"""Hot loops for CPython's JIT, whose time is nearly all on one line."""

import time

import truth


def arithmetic():
    x = 1.0
    for i in range(20_000):
        abs(i)
        x = ((((((x * 0.5 + 1.0) * 0.5 + 1.0) * 0.5 + 1.0) * 0.5 + 1.0) * 0.5 + 1.0) * 0.5 + 1.0) * 0.5 + 1.0


def make_closure(half):
    def closure(x):
        return ((((((x * half + 1.0) * half + 1.0) * half + 1.0) * half + 1.0) * half + 1.0) * half + 1.0) * half + 1.0

    return closure


def calls(closure=make_closure(0.5)):  # noqa: B008
    x = 1.0
    for _ in range(20_000):
        x = closure(x)


def run(work):
    start = time.thread_time()
    while time.thread_time() - start < 0.4:
        work()
    truth.tell(work.__name__, time.thread_time() - start)


def has_no_loop():
    sum(range(5_000_000))


truth.wait_for_go()
run(arithmetic)
run(calls)
has_no_loop()
