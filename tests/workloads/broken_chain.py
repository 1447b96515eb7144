"""usage: broken_chain.py cycle|cut|unreadable|bad_frame. Damages its own frame chain for a while. For 3.13."""

import ctypes
import sys
import time

from truth import tell

FRAME_OF_FRAME_OBJECT = 24
CODE, PREVIOUS = 0, 8


def word(address):
    return ctypes.c_uint64.from_address(address)


def damage():
    frame = word(id(sys._getframe()) + FRAME_OF_FRAME_OBJECT).value
    caller = word(frame + PREVIOUS).value
    field, wrong = {
        "cycle": (word(caller + PREVIOUS), frame),
        "cut": (word(caller + PREVIOUS), 0),
        "unreadable": (word(caller + PREVIOUS), 0x10000),
        "bad_frame": (word(caller + CODE), id(time)),
    }[sys.argv[1]]
    right, start = field.value, time.thread_time()
    field.value = wrong
    while time.thread_time() - start < 0.2:
        pass
    field.value = right
    tell("cpu", time.thread_time() - start)


def caller():
    damage()


caller()
