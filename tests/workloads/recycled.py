"""usage: recycled.py name|file|line|"middle of name"|"middle of lines"

Compiles, runs and frees functions that differ in one respect only. Function N is called by caller_{N % CALLERS}, so
a sample shows by itself whether its name is stale.
"""

import gc
import sys
import time

from truth import tell

CALLERS = 16
BODY = "    for _ in range(100000): pass\n"


def compiled(number):
    name, file, gap, filler = "work", "<same>", 0, ""
    if sys.argv[1] == "name":
        name = f"work_{number:06d}"
    elif sys.argv[1] == "file":
        file = f"<{'long/' * 60}{number:06d}>"
    elif sys.argv[1] == "middle of name":
        name = f"{'n' * 300}_{number:06d}_{'n' * 300}"
    elif sys.argv[1] == "middle of lines":
        # Only the loop moves, so the line tables begin and end alike.
        gap, filler = number % CALLERS, "    x = 0\n" * 200
    else:
        gap = number % CALLERS
    scope = {}
    body = filler + "\n" * gap + BODY + "\n" * (CALLERS - gap) + filler
    exec(compile(f"def {name}():\n{body}", file, "exec"), scope)
    return scope.pop(name)


callers = {}
exec("".join(f"def caller_{i}(function): function()\n" for i in range(CALLERS)), callers)
gc.freeze()
addresses = set()
count = 0
while time.thread_time() < 0.5:
    function = compiled(count)
    addresses.add(id(function.__code__))
    callers[f"caller_{count % CALLERS}"](function)
    del function
    # A free-threaded build frees functions only in the collector.
    gc.collect()
    count += 1
tell("functions", count)
tell("addresses", len(addresses))
