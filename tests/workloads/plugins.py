"""For each line "load PATH", "spin PATH" or "unload PATH" on stdin, does that with a build of natives.c."""

import _ctypes
import ctypes
import os
import sys

from truth import tell

loaded = {}
tell("ready", os.getpid())
for line in sys.stdin:
    action, path = line.split()
    if action == "load":
        loaded[path] = ctypes.CDLL(path)
    elif action == "spin":
        loaded[path].spin()
    else:
        _ctypes.dlclose(loaded.pop(path)._handle)
    tell(action, path)
