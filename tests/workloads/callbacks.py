"""Python that is called back from C; then calls so short that ticks often come on the way into and out of them."""

import ctypes
import time

import truth


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(*_):
    truth.spin("compare", 0.2)
    return 0


def sort():
    libc.qsort((ctypes.c_int * 2)(), 2, 4, compare)


def nothing():
    pass


def short_calls():
    start = time.thread_time()
    while time.thread_time() - start < 0.3:
        for _ in range(2000):
            nothing()
    truth.tell("short_calls", time.thread_time() - start)


libc = ctypes.CDLL(None)
truth.wait_for_go()
sort()
short_calls()
