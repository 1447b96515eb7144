"""One function whose lines use different amounts of CPU."""

import sys
import zlib
from time import thread_time

from truth import tell

DATA = bytes(range(256)) * 4000


def work():
    # fmt: off
    t0, first = thread_time(), sys._getframe().f_lineno
    for _ in range(3_000_000): pass  # noqa: E701
    t1 = thread_time()
    sum(range(8_000_000))
    t2 = thread_time()
    for _ in range(25): zlib.compress(DATA, 9)  # noqa: E701
    t3 = thread_time()
    # fmt: on
    tell("lines", [[first + 1, t1 - t0], [first + 3, t2 - t1], [first + 5, t3 - t2]])


work()
