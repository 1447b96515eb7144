"""usage: busy.py KEY [SECONDS] [wait]. Uses CPU in one function."""

import sys

from truth import spin, wait_for_go


def work(key, seconds):
    spin(key, seconds)


if "wait" in sys.argv:
    wait_for_go()
work(sys.argv[1], float(sys.argv[2]) if len(sys.argv) > 2 else 0.3)
