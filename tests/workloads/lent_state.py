"""usage: lent_state.py LIBRARY

Makes a thread state, then a hundred idle threads, and then lets a native thread run Python on that state, as programs
that embed Python do.
"""

import ctypes
import os
import sys
import threading

from truth import spin, wait_for_go


def borrower():
    spin("borrower", 0.2)


api = ctypes.pythonapi
api.PyInterpreterState_Main.restype = api.PyThreadState_New.restype = ctypes.c_void_p
state = api.PyThreadState_New(ctypes.c_void_p(api.PyInterpreterState_Main()))
for _ in range(100):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
wait_for_go()
ctypes.CDLL(sys.argv[1]).lend(ctypes.c_void_p(state), ctypes.py_object(borrower))
os._exit(0)
