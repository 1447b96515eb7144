"""Lets a workload report the ground truth that a test compares with. Each report is a line of JSON on stdout."""

import json
import os
import resource
import sys
import threading
import time


def tell(key, value):
    os.write(1, (json.dumps([key, value]) + "\n").encode())


def wait_for_go():
    """Says that the workload is ready, and waits for a line on stdin."""
    tell("ready", os.getpid())
    sys.stdin.readline()


def stack_of(frame):
    frames = []
    while frame:
        code = frame.f_code
        frames.append([getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno])
        frame = frame.f_back
    return frames[::-1]


def burn(seconds):
    """Uses that much CPU time, and returns how much it really was."""
    start = time.thread_time()
    while time.thread_time() - start < seconds:
        for _ in range(2000):
            pass
    return time.thread_time() - start


def context_switches():
    usage = resource.getrusage(resource.RUSAGE_THREAD)
    return usage.ru_nvcsw + usage.ru_nivcsw


def spin(key, seconds=0.1):
    """Uses CPU, and reports how much, in how many time slices, on which thread and under which callers."""
    switches = context_switches()
    used = burn(seconds)
    slices = 1 + context_switches() - switches
    thread = {"tid": threading.get_native_id(), "pid": os.getpid()}
    tell(key, {"cpu": used, "slices": slices, "stack": stack_of(sys._getframe(1)), **thread})
