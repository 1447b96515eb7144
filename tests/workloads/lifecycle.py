"""Spends time in the garbage collector and in the interpreter's shutdown, and times both itself."""

import atexit
import functools
import gc
import itertools
import operator
import sys
import threading
import time
import weakref

import truth

SECONDS = 0.1
HEAP_OBJECTS = 100_000


class Timer:
    """Adds up the CPU time of collections, as gc.callbacks reports them."""

    def __init__(self):
        self.used, self.collections, self.began = 0.0, 0, 0.0

    def __call__(self, phase, info):
        if phase == "start":
            self.began = time.thread_time()
        else:
            self.used += time.thread_time() - self.began
            self.collections += 1


def allocates():
    """Stays in Python for about as long as in the collections that it sets off."""
    kept = [[] for _ in range(HEAP_OBJECTS)]
    for _ in range(5 * HEAP_OBJECTS):
        pass
    return kept


def collects():
    gc.collect()


def timed(work):
    timer = Timer()
    gc.callbacks.append(timer)
    while timer.used < SECONDS:
        work()
    gc.callbacks.clear()
    truth.tell(work.__name__, {"cpu": timer.used, "collections": timer.collections})


def bystander(is_collecting):
    is_collecting.wait()
    truth.spin("bystander")


class Cycle:
    def __init__(self, is_collecting, thread):
        self.itself, self.is_collecting, self.thread = self, is_collecting, thread

    def __del__(self):
        """Lets the other thread run from start to end while this one is inside the collector."""
        self.is_collecting.set()
        self.thread.join()
        truth.spin("finalizer")


def on_death(reference):
    truth.spin("callback")


def finalizes():
    is_collecting = threading.Event()
    thread = threading.Thread(target=bystander, args=[is_collecting])
    thread.start()
    reference = weakref.ref(Cycle(is_collecting, thread), on_death)
    gc.collect()
    assert reference() is None


def at_exit():
    truth.spin("at_exit")


class Lingering:
    def __del__(self, now=time.thread_time, seconds=SECONDS):
        began = now()
        while now() - began < seconds:
            pass


def slow_to_free():
    """Returns an object whose destructor takes SECONDS without a Python frame. Its first reading sets the deadline."""
    clock = iter(time.thread_time, None)
    deadline = itertools.chain.from_iterable(map(itertools.repeat, map(SECONDS.__add__, clock)))
    return type("Slow", (), {"__del__": staticmethod(functools.partial(any, map(operator.lt, deadline, clock)))})()


def exits():
    """The traceback keeps this variable until the interpreter has handled the SystemExit."""
    local = Lingering()  # noqa: F841
    sys.exit()


truth.wait_for_go()
gc.set_threshold(20_000, 1, 1)
timed(allocates)
heap = allocates()
timed(collects)
gc.disable()
finalizes()
atexit.register(at_exit)
kept = [Lingering(), slow_to_free()]
exits()
