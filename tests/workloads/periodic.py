"""usage: periodic.py JOBS HZ DUTY SECONDS

Each job runs HZ times a second, for DUTY of the time, in its own phase, until all together have used SECONDS of CPU.
"""

import itertools
import sys
import time

import truth

jobs, hz, duty, seconds = int(sys.argv[1]), *map(float, sys.argv[2:])
for job in range(jobs):
    exec(f"def job_{job}(end):\n    while time.monotonic() < end: pass")
used = [0.0] * jobs

truth.wait_for_go()
began = time.monotonic()
for turn in itertools.count():
    due = began + turn / hz / jobs
    time.sleep(max(0, due - time.monotonic()))
    before = time.thread_time()
    globals()[f"job_{turn % jobs}"](due + duty / hz)
    used[turn % jobs] += time.thread_time() - before
    if sum(used) >= seconds:
        break
truth.tell("used", used)
