"""Fires monitoring events as Cython would, from two threads and a child process, or else after pthread_exit()."""

import ctypes
import os
import signal
import sys
import threading
import time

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


def outlive_main_thread() -> None:
    while "zombie" not in open("/proc/self/status").read():  # noqa: SIM115
        time.sleep(0.01)
    work()
    # krait ends the trace, and then this process.
    os.kill(os.getppid(), signal.SIGINT)
    threading.Event().wait()


if "orphaned" in sys.argv:
    work()
    threading.Thread(target=outlive_main_thread).start()
    ctypes.CDLL(None).pthread_exit(0)
if os.fork():
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    os.wait()
work()
