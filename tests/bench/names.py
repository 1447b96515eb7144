"""How much of real programs' CPU krait gives a name, on Debian's stripped Python and on conda-forge's."""

from __future__ import annotations

import gzip
import os
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import packages
from observer import NoResult
from profilers import KRAIT, RATE
from tables import print_head, print_row, print_target
from wire import read_fields, read_numbers

DIRECTORY = Path(__file__).resolve().parents[1] / "workloads" / "programs"
PROGRAMS = {
    "Django": "django_shop.py",
    "FastAPI": "fastapi_shop.py",
    "pandas": "pandas_report.py",
    "scikit-learn": "sklearn_models.py",
}
# Each with the directory of its packages.
INTERPRETERS = {
    "Debian's": ("/usr/bin/python3", "programs-debian"),
    "conda-forge's": (packages.python(packages.PREVIOUS), f"programs-{packages.PREVIOUS}"),
}
IN_UNNAMED_ROW, IN_UNNAMED_FRAME, OUTSIDE_BUILTIN, IN_BUILTIN = COLUMNS = (
    "Rows without a name",
    "Innermost frame without a name",
    "The same, outside builtins",
    "In a named builtin",
)
TARGET_PERCENT = 2
ADDRESS = re.compile(r"0x[0-9a-f]+")
# An address, or a library in brackets. Markers are in brackets too, but have a space or lack a dot.
UNNAMED_ROW = re.compile(r"0x[0-9a-f]+( \(.*\))?|\[\S*\.\S*\]|\[vdso\]")
TABLE_ROW = re.compile(r"^ *[\d.]+% +(\d+) +[\d.]+% +\d+ +\S+  (.*)$", re.MULTILINE)

# As in user/format/pprof.h.
PROFILE_SAMPLE, PROFILE_LOCATION, PROFILE_FUNCTION, PROFILE_STRING = 2, 4, 5, 6
PPROF_ID, SAMPLE_LOCATIONS, SAMPLE_VALUES, LOCATION_LINE, LINE_FUNCTION = 1, 1, 2, 4, 1
FUNCTION_NAME, FUNCTION_KIND, FUNCTION_IS_BUILTIN = 2, 1001, 1004


class Function(NamedTuple):
    name: str
    kind: str
    is_builtin: bool


def read_stacks(path: Path) -> Iterator[tuple[list[Function], int]]:
    """Yields each stack of a pprof file, innermost first, with its number of samples."""
    profile = read_fields(gzip.decompress(path.read_bytes()))
    strings = [text.decode() for text in profile[PROFILE_STRING]]
    functions = {
        each[PPROF_ID][0]: Function(
            strings[sum(each[FUNCTION_NAME])], strings[sum(each[FUNCTION_KIND])], any(each[FUNCTION_IS_BUILTIN])
        )
        for each in map(read_fields, profile[PROFILE_FUNCTION])
    }
    locations = {
        each[PPROF_ID][0]: [functions[read_fields(line)[LINE_FUNCTION][0]] for line in each[LOCATION_LINE]]
        for each in map(read_fields, profile[PROFILE_LOCATION])
    }
    for sample in map(read_fields, profile[PROFILE_SAMPLE]):
        stack = [function for each in read_numbers(sample[SAMPLE_LOCATIONS][0]) for function in locations[each]]
        yield stack, next(read_numbers(sample[SAMPLE_VALUES][0]))


def run(*command: str | Path, environment: dict[str, str] | None = None) -> str:
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode:
        raise NoResult(f"failed: {result.stderr.strip()[-300:]}")
    return result.stdout


def measure(krait: str, command: Sequence[str], site: str) -> Counter[str]:
    """Records a whole run, and returns the samples in each column, and in "all"."""
    # Under sudo, krait would run the command as the user. A debuginfod server would make the result depend on it.
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("SUDO_", "DEBUGINFOD_"))}
    environment["PYTHONPATH"] = str(packages.DIRECTORY / site)
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as name:
        pprof, folded = Path(name, "p.pb.gz"), Path(name, "p.folded")
        run(krait, "record", "-F", str(RATE), "-o", pprof, "-o", folded, "--", *command, environment=environment)
        for stack, samples in read_stacks(pprof):
            callees = takewhile(lambda function: function.kind not in ("python", "cython"), stack)
            is_in_builtin = any(function.is_builtin for function in callees)
            is_unnamed = bool(ADDRESS.fullmatch(stack[0].name))
            counts["all"] += samples
            counts[IN_UNNAMED_FRAME] += samples * is_unnamed
            counts[OUTSIDE_BUILTIN] += samples * (is_unnamed and not is_in_builtin)
            counts[IN_BUILTIN] += samples * is_in_builtin
        # A folded file has no rate, so its tables count samples, which are not rounded. The last has every function.
        rows = TABLE_ROW.findall(run(krait, "report", folded, "-f", "text", "-o", "-").rpartition("HOT LINE")[2])
    if not counts["all"] or sum(int(samples) for samples, _ in rows) != counts["all"]:
        raise NoResult(f"the table of {krait} does not add up to its {counts['all']} samples")
    counts[IN_UNNAMED_ROW] = sum(int(samples) for samples, text in rows if UNNAMED_ROW.fullmatch(text))
    return counts


def percent(counts: Counter[str], column: str) -> float:
    return 100 * counts[column] / counts["all"]


def names(rounds: int, seconds: float) -> None:
    """the share of real programs' CPU that has no name; also for $BASELINE, if that is set"""
    builds = [KRAIT, *([os.path.abspath(os.environ["BASELINE"])] if "BASELINE" in os.environ else [])]
    requirements = re.findall(r"^\S+==\S+$", (DIRECTORY / "requirements.txt").read_text(), re.MULTILINE)
    for interpreter, site in INTERPRETERS.values():
        packages.install(site, interpreter, *requirements)

    title = f"Names, in % of the CPU; {rounds} x {seconds:g} s, with imports and shutdown added"
    print_head(title + "; the baseline in brackets" * (len(builds) > 1), ("Program", "Python", "Samples", *COLUMNS))
    worst = 0.0
    for origin, (interpreter, site) in INTERPRETERS.items():
        python = f"{origin} {run(interpreter, '--version').split()[1]}"
        for program, script in PROGRAMS.items():
            command = interpreter, "-B", str(DIRECTORY / script), str(seconds)
            results = [sum((measure(build, command, site) for _ in range(rounds)), Counter[str]()) for build in builds]
            shares = [[f"{percent(counts, column):.1f}" for counts in results] for column in COLUMNS]
            cells = [ours + "".join(f" ({share})" for share in theirs) for ours, *theirs in shares]
            print_row(program, python, f"{results[0]['all']:,}", *cells)
            worst = max(worst, percent(results[0], IN_UNNAMED_ROW))
    print()
    print_target("Rows without a name, at worst", worst, TARGET_PERCENT, "%")
