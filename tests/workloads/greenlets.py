"""usage: greenlets.py depths|switching. Greenlets that start from six depths of the C stack; or two that take turns."""

import functools
import os
import sys
import time
import zlib

from greenlet import getcurrent, greenlet
from truth import burn, tell, wait_for_go

DATA = os.urandom(1 << 18)
used = {"squeeze": 0.0}


def squeeze():
    start = time.thread_time()
    while time.thread_time() - start < 0.05:
        zlib.compress(DATA)
    used["squeeze"] += time.thread_time() - start


def errand():
    squeeze()
    getcurrent().parent.switch()
    burn(0.02)


def from_depth(depth):
    """Each level puts C frames on the stack. The greenlet is resumed from another depth than it began at."""
    if depth:
        return max(map(from_depth, [depth - 1]))
    started = greenlet(errand)
    started.switch()
    return started


def nest(levels):
    if levels:
        greenlet(nest).switch(levels - 1)
    else:
        from_depth(1).switch()


def in_main():
    burn(0.1)


def ping(other):
    while True:
        other.switch()


def pong():
    while time.thread_time() < 1.2:
        partner.switch(getcurrent())


wait_for_go()
if sys.argv[1] == "depths":
    for depth in range(6):
        from_depth(depth).switch()
    nest(3)
    greenlet(functools.partial(zlib.compress, DATA * 20)).switch()
    max([0], key=lambda _: in_main())
    tell("squeeze", used["squeeze"])
else:
    partner = greenlet(ping)
    pong()
