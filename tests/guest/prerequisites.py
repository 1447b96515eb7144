"""Finds on the host what a guest is made from. Something that is missing raises Unavailable."""

import os
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KRAIT = Path(os.environ.get("KRAIT") or ROOT / "build" / "krait").resolve()
CACHE = Path(os.environ.get("KRAIT_CACHE") or "/var/cache/krait").resolve()


class Unavailable(Exception):
    """This host lacks something. That is a skip, except under CI, which installs everything."""


def program(name: str, package: str) -> Path:
    found = shutil.which(name)
    if not found:
        raise Unavailable(f"{name} is missing (Debian package {package})")
    return Path(found)
