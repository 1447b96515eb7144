"""Fires monitoring events as Cython would, from two threads and a child process."""

import ctypes
import os
import sys
import threading

if sys.version_info < (3, 13):
    sys.exit(sum(range(10**6)) and 0)

api = ctypes.pythonapi
api.PyCode_NewEmpty.restype = ctypes.py_object
CODES = [ctypes.py_object(api.PyCode_NewEmpty(b"made_up.pyx", name, 1)) for name in (b"outer", b"inner")]


def fire() -> None:
    states = {code.value.co_name: (ctypes.c_uint8 * 4)() for code in CODES}
    for code in CODES:
        api._PyMonitoring_FirePyStartEvent(states[code.value.co_name], code, 0)
    for code in reversed(CODES):
        state = ctypes.byref(states[code.value.co_name], 2)
        api._PyMonitoring_FirePyReturnEvent(state, code, 0, ctypes.py_object(None))


def work() -> None:
    for _ in range(100):
        fire()


if os.fork():
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    os.wait()
work()
