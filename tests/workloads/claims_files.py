"""Runs a function `work` under each file name that it is given, whatever is in that file.

At a second go it executes a shell, which waits.
"""

import os
import sys
import time

TEXT = """def work(until):
    while time.thread_time() < until:
        pass
"""


def run_as(name):
    scope = {"time": time}
    exec(compile(TEXT, name, "exec"), scope)
    scope["work"](time.thread_time() + 0.03)
    return scope


def main(names):
    print('["ready", 0]', flush=True)
    input()
    # The code objects stay alive, as those of real modules do.
    scopes = [run_as(name) for name in names]
    print(f'["ready", {len(scopes)}]', flush=True)
    input()
    os.execv("/bin/sh", ["sh", "-c", """echo '["ready", 0]'; read line"""])


main(sys.argv[1:])
