"""Runs code in a second interpreter: on the main thread, and on another while the main thread works too."""

import os
import threading
import time
import zlib

from truth import spin, tell

try:
    import _interpreters as interpreters
except ImportError:
    import _xxsubinterpreters as interpreters

SOURCE = f"""
import sys
sys.path.insert(0, {os.path.dirname(os.path.abspath(__file__))!r})
from truth import spin
def inside(key):
    spin(key, 0.2)
"""
DATA = os.urandom(1 << 20)


def own_interpreter():
    mine = interpreters.create()
    interpreters.run_string(mine, SOURCE + "inside('own')")
    spin("after own", 0.1)


def borrow():
    interpreters.run_string(second, "inside('borrowed')")


def squeeze():
    start = time.thread_time()
    while time.thread_time() - start < 0.2:
        zlib.compress(DATA)
    tell("squeeze", time.thread_time() - start)


second = interpreters.create()
interpreters.run_string(second, SOURCE + "inside('main thread')")
spin("back in main", 0.1)
thread = threading.Thread(target=own_interpreter)
thread.start()
thread.join()
thread = threading.Thread(target=borrow)
thread.start()
squeeze()
thread.join()
os._exit(0)
