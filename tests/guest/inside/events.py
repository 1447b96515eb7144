"""Fires monitoring events as Cython would, from two threads and a child process."""

from __future__ import annotations

import ctypes
import os
import sys
import threading

if sys.version_info < (3, 13):
    sys.exit(sum(range(10**6)) and 0)

api = ctypes.pythonapi
api.PyCode_NewEmpty.restype = ctypes.py_object
CODES = [ctypes.py_object(api.PyCode_NewEmpty(b"made_up.pyx", name, 1)) for name in (b"outer", b"inner")]


def fire(codes: list[ctypes.py_object]) -> None:
    states = (ctypes.c_uint8 * 4)()
    api._PyMonitoring_FirePyStartEvent(states, codes[0], 0)
    if codes[1:]:
        fire(codes[1:])
    api._PyMonitoring_FirePyReturnEvent(ctypes.byref(states, 2), codes[0], 0, ctypes.py_object(None))


def work() -> None:
    for _ in range(100):
        fire(CODES)


if os.fork():
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    os.wait()
work()
