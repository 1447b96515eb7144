"""Runs a function `work` under each file name that it is given, whatever is in that file.

At a second go it executes a shell, which waits.
"""

import os
import sys
import time

KEPT = {}
TEXT = """def work(until):
    while time.thread_time() < until:
        pass
"""


def run_as(name):
    scope = {"time": time}
    exec(compile(TEXT, name, "exec"), scope)
    scope["work"](time.thread_time() + 0.03)
    # The first stays alive. The others are freed as soon as they have run, as a module's own code is.
    KEPT.setdefault("first", scope.pop("work"))


def main(names):
    print('["ready", 0]', flush=True)
    input()
    for name in names:
        run_as(name)
    print('["ready", 0]', flush=True)
    input()
    os.execv("/bin/sh", ["sh", "-c", """echo '["ready", 0]'; read line"""])


main(sys.argv[1:])
