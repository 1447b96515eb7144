"""Builds tests/workloads/natives.c, and records calls into it."""

from support import WORKLOADS, compile_c


def build(harness, *flags, name="libnatives.so"):
    return compile_c("natives.c", harness.folder / name, "-shared", "-fPIC", "-fno-ipa-cp", *flags)


def start(harness, python, *calls, wrapper=()):
    return harness.ready(*wrapper, python, WORKLOADS / "natives.py", *calls)


def record(harness, python, *calls, options=()):
    return harness.record_when_ready(start(harness, python, *calls), *options)


def line_of(source, comment):
    (number,) = [n for n, line in enumerate((WORKLOADS / source).read_text().splitlines(), 1) if comment in line]
    return number
