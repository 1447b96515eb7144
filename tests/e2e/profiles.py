"""A folded profile, and the questions that tests ask of it."""

import os
import re
from typing import NamedTuple

from pytest import approx

LINE = re.compile(r"(.+) ([1-9]\d*)")
LOCATED = re.compile(r"(.*?) \((.*?)(?::(\d+))?\)")
GROUP = re.compile(r"(pid|thread|container) \w+( \(.*\))?|no container")
GAP = "[native stack incomplete]"
MISSING = "[Python frames missing]"
GAP_REASONS = ("no_entry", "no_table", "too_deep", "failed", "unmatched")


class Frame(NamedTuple):
    name: str
    file: str = ""
    line: int = 0

    @classmethod
    def parse(cls, text):
        match = LOCATED.fullmatch(text)
        return cls(match[1], match[2], int(match[3] or 0)) if match else cls(text)

    @property
    def is_marker(self):
        return self.name.startswith("[")

    @property
    def is_python(self):
        return (bool(self.line) or self.file.endswith((".py", ">"))) and not self.file.endswith(".pyx")


class Stack(NamedTuple):
    process: str
    groups: tuple
    frames: tuple
    samples: int

    @classmethod
    def parse(cls, line):
        text, count = LINE.fullmatch(line).groups()
        process, *rest = text.split(";")
        groups = []
        while rest and GROUP.fullmatch(rest[0]):
            groups.append(rest.pop(0))
        return cls(process, tuple(groups), tuple(map(Frame.parse, rest)), int(count))

    @property
    def python(self):
        """The Python frames, and the markers that speak of them."""
        return tuple(f for f in self.frames if f.is_python or (f.is_marker and "native" not in f.name))

    @property
    def names(self):
        return tuple(frame.name for frame in self.python)

    @property
    def all_names(self):
        return tuple(frame.name for frame in self.frames)

    def has_in_order(self, *names):
        rest = iter(self.all_names)
        return all(name in rest for name in names)

    @property
    def tid(self):
        return next(int(group.split()[1]) for group in self.groups if group.startswith("thread "))


def comparable(frames):
    return [(name, os.path.basename(file), line) for name, file, line in frames]


class Profile:
    def __init__(self, folded, stats, truth, counts_samples=True):
        self.folded = folded
        self.stacks = [Stack.parse(line) for line in folded.split("\n")[:-1]]
        self.stats = stats
        self.truth = truth
        self.counts_samples = counts_samples
        self.period = stats["period_ns"] / 1e9 if counts_samples else 1e-6

    @property
    def processes(self):
        return {stack.process for stack in self.stacks}

    @property
    def lost(self):
        return sum(count for name, count in self.stats.items() if name.startswith("lost_"))

    def containing(self, name):
        return [stack for stack in self.stacks if name in stack.all_names]

    def seconds(self, stacks):
        return sum(stack.samples for stack in stacks) * self.period

    def cpu_seconds(self, name):
        return self.seconds(self.containing(name))

    def about(self, seconds):
        """Within sampling error. A tick is gained or lost each time that a thread is preempted."""
        return approx(seconds, rel=0.15, abs=4 * self.period)

    def share(self, part, whole):
        assert sum(stack.samples for stack in whole) >= 50
        return self.seconds(part) / self.seconds(whole)

    def under_spin(self, key):
        """The stacks whose callers of truth.spin() are exactly those that CPython reported for this key."""
        expected = [(MISSING, "", 0)] * self.truth[key].get("lacks_callers", False) + comparable(
            self.truth[key]["stack"]
        )
        depth = len(expected)
        return [
            stack
            for stack in self.stacks
            if stack.names[depth : depth + 2] == ("spin", "burn") and comparable(stack.python[:depth]) == expected
        ]

    def check_spin(self, key, process=None):
        stacks = [stack for stack in self.under_spin(key) if process in (None, stack.process)]
        seen = {(s.process, s.python[-5:]) for s in self.containing("spin")}
        assert self.seconds(stacks) == self.about(self.truth[key]["cpu"]), (key, self.truth[key]["stack"][-3:], seen)

    def check_counters(self):
        """What must hold of every recording."""
        stats = self.stats
        assert stats["ticks_on_targets"] == stats["samples"] + self.lost
        if not self.counts_samples:
            total_ns = stats["samples"] * stats["period_ns"] + stats["wait_ns_written"]
            assert self.seconds(self.stacks) == approx(
                total_ns / 1e9, abs=1e-6 * (stats["samples"] + stats["waits_sampled"] + 1000)
            )
            return
        assert stats["samples"] == sum(stack.samples for stack in self.stacks)
        assert stats["samples_torn"] == sum(count for name, count in stats.items() if name.startswith("torn_"))
        assert stats["samples_native_incomplete"] == sum(stats[f"native_{reason}"] for reason in GAP_REASONS)
        for counter, marker in [
            ("torn", "[torn]"),
            ("truncated", "[truncated]"),
            ("exiting", "[process exit]"),
            ("no_python", "[no Python frames]"),
            ("python_missing", MISSING),
            ("native_incomplete", GAP),
        ]:
            assert stats[f"samples_{counter}"] == sum(stack.samples for stack in self.containing(marker))
