"""The interpreters to test on: those that tests/setup installed, or else any of that version on this machine."""

import functools
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import CACHE, ROOT, run, unavailable

LISTED = [line.split()[0] for line in (ROOT / "tests/interpreters.txt").read_text().splitlines() if line[0] != "#"]
MATRIX = [name for name in LISTED if name.startswith("3.")]
SYSTEM = "system"

DESCRIBE = """
import json, sys, sysconfig
print(json.dumps([sys.version_info[:3], sys.prefix, sysconfig.get_config_var("LIBDIR")]))
"""


@dataclass(frozen=True)
class Python:
    name: str
    path: Path
    version: tuple
    prefix: Path
    library_directory: Path

    def __str__(self):
        return str(self.path)

    @property
    def library(self):
        suffix = "t" if self.name.endswith("t") else ""
        path = self.library_directory / f"libpython{self.version[0]}.{self.version[1]}{suffix}.so.1.0"
        return path if path.exists() else unavailable(f"a shared library of Python {self.name}")


@functools.cache
def locate(name):
    own = CACHE / "pythons" / name / "bin" / "python"
    path = "/usr/bin/python3" if name == SYSTEM else own if own.exists() else shutil.which(f"python{name}")
    try:
        version, prefix, directory = json.loads(run(path, "-c", DESCRIBE))
    except (AssertionError, OSError):
        return None
    return Python(name, Path(path).resolve(), tuple(version), Path(prefix), Path(directory))


def find(name):
    return locate(name) or unavailable(f"Python {name}")


def on(*names):
    """Runs a test once for each of these interpreters, which it gets as the fixture `python`."""
    return pytest.mark.parametrize("python", names, indirect=True)


on_all = on(*MATRIX, SYSTEM)


def on_each_with(name, *cases):
    """Runs a test once for each pair of an interpreter and a value of the parameter `name`.

    This is for a parameter that has the same effect on every version, so that not every combination is needed.
    """
    params = [pytest.param(python, value, id=f"{python}-{value}") for python, value in cases]
    return pytest.mark.parametrize(("python", name), params, indirect=["python"])
