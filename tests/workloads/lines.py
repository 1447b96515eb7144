"""One function whose lines use different amounts of CPU."""

import sys
import zlib
from time import thread_time

from truth import tell

DATA = bytes(range(256)) * 4000


def work():
    # fmt: off
    t0, first = thread_time(), sys._getframe().f_lineno
    while thread_time() < t0 + 0.08: pass  # noqa: E701
    t1 = thread_time()
    while thread_time() < t1 + 0.12: sum(range(100_000))  # noqa: E701
    t2 = thread_time()
    while thread_time() < t2 + 0.16: zlib.compress(DATA, 9)  # noqa: E701
    t3 = thread_time()
    # fmt: on
    tell("lines", [[first + 1, t1 - t0], [first + 3, t2 - t1], [first + 5, t3 - t2]])


work()
