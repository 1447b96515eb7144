"""usage: native_threads.py LIBRARY sentinel|"for good"|stateless

Beside a Python thread: an idle and a busy native thread that each keep a thread state but run no Python; or, among
many idle Python threads, a busy native thread without a state, which calls into Python at last.
"""

import ctypes
import os
import sys
import threading

from truth import spin, tell, wait_for_go

Callback = ctypes.CFUNCTYPE(None)


class Job(ctypes.Structure):
    _fields_ = (
        ("keeps_state", ctypes.c_int),
        ("tid", ctypes.c_int),
        ("seconds", ctypes.c_double),
        ("used", ctypes.c_double),
        ("callback", Callback),
        ("started", ctypes.c_void_p),
    )


def called_back():
    spin("callback", 0.2)


def python_work():
    spin("python", 0.2)


library = ctypes.CDLL(sys.argv[1])
library.start_job.restype = ctypes.c_void_p
library.join_job.argtypes = (ctypes.c_void_p,)
wait_for_go()
if sys.argv[2] == "for good":
    jobs = Job(keeps_state=True), Job(keeps_state=True, seconds=1000)
    for job in jobs:
        library.start_job(ctypes.byref(job))
    wait_for_go()
elif sys.argv[2] == "sentinel":
    idle = Job(keeps_state=True)
    library.start_job(ctypes.byref(idle))
    busy = Job(keeps_state=True, seconds=0.2)
else:
    for _ in range(100):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    busy = Job(seconds=0.2, callback=Callback(called_back))
thread = library.start_job(ctypes.byref(busy))
python_work()
library.join_job(thread)
tell("busy", {"tid": busy.tid, "cpu": busy.used})
os._exit(0)
