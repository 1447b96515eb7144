#!/usr/bin/env python3
"""Prints user/python/layouts.inc from the headers of the given interpreters.

usage: tools/layouts.py PYTHON... > user/python/layouts.inc
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HEADING = """/*
 * Made by tools/layouts.py from CPython's headers. ROW(MINOR, FREE_THREADED) lists what differs from the last row
 * above it that is not free-threaded. Before the first row, every field is ABSENT.
 */
"""
MACROS = {"layout": "AT", "published": "PUBLISHED", "objects": "OBJECT_AT", "objects_published": "OBJECT_PUBLISHED"}

Values = dict[str, int]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def probe(python: str) -> dict[str, Values]:
    """Compiles and runs layout_probe.c against one interpreter's headers."""
    headers = output_of(python, "-c", "import sysconfig; print(sysconfig.get_path('include'))").strip()
    with tempfile.TemporaryDirectory() as directory:
        program = Path(directory) / "probe"
        includes = ["-isystem", headers, "-isystem", f"{headers}/internal", "-isystem", f"{headers}/internal/mimalloc"]
        includes += [f"-I{ROOT}/include", f"-I{ROOT}/user"]
        compiler = os.environ.get("CC", "cc")
        source = ROOT / "tools" / "layout_probe.c"
        output_of(compiler, "-Wall", "-Wextra", "-Werror", *includes, source, "-o", program)
        lines = [line.split() for line in output_of(program).splitlines()]
    return {title: {name: int(value) for name, value in (p.split("=") for p in pairs)} for title, *pairs in lines}


def changes(macro: str, values: Values, base: Values) -> str:
    differing = {name: values.get(name, "ABSENT") for name in {**values, **base} if values.get(name) != base.get(name)}
    text = " ".join(f"{macro}({name},{value})" for name, value in differing.items())
    return "".join(f"\t{line.replace(',', ', ')}\n" for line in textwrap.wrap(text, 104))


def rows(builds: list[dict[str, Values]]) -> Iterator[str]:
    base: dict[str, Values] = {title: {} for title in MACROS}
    for build in builds:
        version = build["version"]
        yield f"\nROW({version['minor']}, {version['free_threaded']})\n"
        yield from (changes(macro, build[title], base[title]) for title, macro in MACROS.items())
        if not version["free_threaded"]:
            base = build


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    probed = sorted((probe(python) for python in sys.argv[1:]), key=lambda p: tuple(p["version"].values()))
    sys.stdout.write(HEADING + "".join(rows(probed)))


if __name__ == "__main__":
    main()
