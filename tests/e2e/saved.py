"""Saved profiles whose content a test chooses, and `krait report` run on them."""

import collections
import gzip
import json
import re
import subprocess
import time

import pytest
import sanitizers
from support import KRAIT, TIMEOUT
from wire import message

SECOND = 10**9
# 2026-01-10 03:00:00 UTC
THREE_O_CLOCK = 1_768_014_000 * SECOND
CPU = (("samples", "count"), ("cpu", "nanoseconds"))


def pprof(samples, types=CPU, period=10**7, period_type=None, start=THREE_O_CLOCK, seconds=10, mapping=""):
    """An uncompressed profile, as another tool would write it, with ids that are far apart.

    A sample is (locations from the outermost, values[, labels]). A location is a name in app.py, an address, or a list
    of (name, file, line) from the innermost.
    """
    strings, functions, locations = {"": 0}, {}, {}

    def text(string):
        return strings.setdefault(string, len(strings))

    def location(frame_or_address):
        key = (
            ((frame_or_address, "app.py", 1),)
            if isinstance(frame_or_address, str)
            else frame_or_address
            if isinstance(frame_or_address, int)
            else tuple(frame_or_address)
        )
        return locations.setdefault(key, 2**40 + 7 * len(locations))

    def line(name, file, number):
        return message((1, functions.setdefault((name, file), 1000 - len(functions))), (2, number))

    def value_type(pair):
        return message((1, text(pair[0])), (2, text(pair[1])))

    fields = [(1, value_type(pair)) for pair in types]
    for stack, values, *labels in samples:
        pairs = labels[0].items() if labels else ()
        parts = [(1, location(frame_or_address)) for frame_or_address in reversed(stack)] + [
            (2, value) for value in values
        ]
        parts += [(3, message((1, text(key)), (3, v) if isinstance(v, int) else (2, text(v)))) for key, v in pairs]
        fields.append((2, message(*parts)))
    if mapping:
        fields.append((3, message((1, 5), (5, text(mapping)))))
    for key, number in locations.items():
        lines = [(3, key)] if isinstance(key, int) else [(4, line(*frame)) for frame in key]
        fields.append((4, message((1, number), (2, 5 if mapping else 0), *lines)))
    fields += [(5, message((1, n), (2, text(name)), (4, text(file)))) for (name, file), n in functions.items()]
    fields += [(9, start), (10, seconds * SECOND), (11, value_type(period_type or types[-1])), (12, period)]
    return message(*fields, *((6, string.encode(errors="surrogateescape")) for string in strings))


def cpu(counts, labels=None, hz=100, **options):
    """Returns a pprof profile of CPU time. `counts` is like {"outer;inner": samples}."""
    period = SECOND // hz
    samples = [(stack.split(";"), [count, count * period], labels or {}) for stack, count in counts.items()]
    return pprof(samples, period=period, **options)


def window(directory, second, counts, labels=None, **options):
    """Writes a file named as the agent would, that many seconds after THREE_O_CLOCK."""
    start = THREE_O_CLOCK + second * SECOND
    path = directory / time.strftime("krait-%Y%m%dT%H%M%S.000Z.pb.gz", time.gmtime(start // SECOND))
    path.write_bytes(gzip.compress(cpu(counts, labels, start=start, **options), 1))
    return path


def counts_of(folded):
    """Returns the counts of folded text, in the form that cpu() takes."""
    counts = collections.Counter()
    for line in folded.splitlines():
        stack, _, count = line.replace(" (app.py:1)", "").rpartition(" ")
        counts[stack] += int(count)
    return dict(+counts)


def page_data(path):
    return json.loads(re.search(r'id="profile">(.*?)</script>', path.read_text())[1])


class Reporter:
    def __init__(self, directory):
        self.directory = directory

    def __call__(self, *arguments, status=0, zone="UTC", **options):
        command = [KRAIT, "report", *map(str, arguments)]
        environment = {"TZ": zone} | sanitizers.VARIABLES
        options |= {"cwd": self.directory, "env": environment, "encoding": "utf-8", "timeout": TIMEOUT}
        result = subprocess.run(command, capture_output=True, **options)
        assert result.returncode == status, result.stderr
        return result

    def save(self, name, content):
        (self.directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def counts(self, *arguments, **options):
        return counts_of(self(*arguments, "-o", "-", **options).stdout)

    def text(self, *arguments):
        return self(*arguments, "-o", "-", "-f", "text").stdout


@pytest.fixture
def report(tmp_path):
    return Reporter(tmp_path)
