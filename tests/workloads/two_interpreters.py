"""usage: two_interpreters.py LIBPYTHON HOME [sleep]

Loads another version of Python beside the running one. That one works on a thread of its own, and then under a function
of this one. With `sleep` it only sleeps there.
"""

import ctypes
import os
import sys

from truth import spin, wait_for_go

# It imports only built-in modules, since an extension module would call into the wrong interpreter.
SOURCE = b"""
import _thread, os, time

def burn(key):
    start = time.thread_time()
    while time.thread_time() - start < 0.2:
        for _ in range(2000):
            pass
    os.write(1, b'["%s", %f]\\n' % (key, time.thread_time() - start))

def on_thread():
    burn(b"on_thread")
    done.release()

def called():
    burn(b"called")

def sleeps():
    os.write(1, b'["ready", %d]\\n' % os.getpid())
    os.read(0, 1)

done = _thread.allocate_lock()
done.acquire()
"""


def caller(source):
    assert other.PyRun_SimpleString(source) == 0


os.environ["PYTHONHOME"] = sys.argv[2]
other = ctypes.CDLL(sys.argv[1], os.RTLD_LOCAL | os.RTLD_DEEPBIND)
other.Py_InitializeEx(0)
caller(SOURCE)
if sys.argv[3:]:
    caller(b"sleeps()")
wait_for_go()
spin("first", 0.2)
caller(b"_thread.start_new_thread(on_thread, ()); done.acquire()")
caller(b"called()")
os._exit(0)
