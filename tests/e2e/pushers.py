"""Drives tests/probes/push.c, which pushes made-up windows through the agent's own code."""

import itertools
import json
import subprocess
import time
from collections import Counter

from receivers import NO_PROXY
from support import PROBES, wait_until

STARTS = itertools.count()


def sample(*stack, count=1, **labels):
    return {"stack": ["python app.py", *stack], "labels": {"host": "h", "service": "shop"} | labels, "count": count}


def window(samples, age=60):
    """Returns a window that started about `age` seconds ago. Each starts a second later than the one before."""
    return {"start_ns": time.time_ns() + (next(STARTS) % 500 - age) * 10**9, "samples": samples}


def wide_window(name, stacks):
    return window([sample(f"{name}_{i}", f"leaf_{i % 7}", count=i % 5 + 1) for i in range(stacks)])


def stacks_of(*windows):
    counts = Counter()
    for each in itertools.chain.from_iterable(made["samples"] for made in windows):
        counts[tuple(each["stack"])] += each["count"]
    return counts


def total_of(*windows):
    return sum(stacks_of(*windows).values())


def losses(counters):
    prefix = "samples_lost_"
    return {name.removeprefix(prefix): value for name, value in counters.items() if name.startswith(prefix) and value}


def check_balance(counters):
    taken = counters["samples_submitted"] + counters["samples_recovered"]
    assert taken == counters["samples_sent"] + sum(losses(counters).values()) + counters["queue_samples"]


class Pusher:
    """A running push probe. It returns the counters of `protocol`, and checks that they add up on every read."""

    def __init__(self, harness, protocol, url, wrapper=(), env=None, **options):
        self.protocol = protocol
        argument = json.dumps({protocol: url} | options, default=str)
        environment = NO_PROXY | (env or {})
        self.child = harness.start(*wrapper, PROBES / "push", argument, stderr=subprocess.PIPE, env=environment)
        self.counters()

    def read_counters(self):
        line = self.child.stdout.readline()
        assert line, self.child.stderr.read()
        self.all_counters = json.loads(line)
        for counters in self.all_counters.values():
            check_balance(counters)
        return self.all_counters[self.protocol]

    def counters(self, line=""):
        self.child.stdin.write(line + "\n")
        self.child.stdin.flush()
        return self.read_counters()

    def submit(self, *windows):
        for each in windows:
            self.counters(json.dumps(each))
        return self

    def wait_for(self, name, value=1):
        wait_until(lambda: self.counters()[name] >= value)
        return self

    def close(self):
        self.child.stdin.close()
        counters = self.read_counters()
        self.stderr = self.child.stderr.read()
        assert self.child.wait() == 0, self.stderr
        return counters

    def drain(self):
        """Waits until the queue is empty, ends the probe, and returns its counters."""
        wait_until(lambda: not self.counters()["queue_windows"])
        return self.close()
