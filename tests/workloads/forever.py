"""Uses CPU until it is ended, or for a minute. Runs on Python 2 too."""

import os
import sys
import time


def churn(seconds):
    end = time.time() + seconds
    while time.time() < end:
        sum(range(1000))


churn(0.2)
sys.stdout.write('["ready", ' + str(os.getpid()) + "]\n")
sys.stdout.flush()
churn(60)
