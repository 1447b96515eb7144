"""Blocks in a read of stdin, below the builtins that its argument chooses. A test then knows its stack exactly."""

import json
import os
import re
import sys

import truth


def block(*_):
    truth.tell("ready", os.getpid())
    os.read(0, 1)


class Slow:
    def __init__(self):
        block()


def items():
    yield Slow()


def replace(_):
    exec("list(items())")


def encode(_):
    re.compile("a").sub(replace, "a")


def key(_):
    json.dumps(object(), default=encode)


def interpreter():
    [0].sort(key=key)


def extension():
    import tables

    chain = [
        tables.plain,
        tables.unlink,
        tables.jumps,
        tables.calls,
        tables.calls_from_afar,
        tables.calls_export,
        tables.left,
        tables.jumps_to_public,
        tables.clinic,
    ]
    chain += [tables.a, tables.Heap().go]

    def step(_):
        (chain.pop(0) if chain else block)(step)

    step(None)


globals()[sys.argv[1]]()
