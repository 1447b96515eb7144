"""Builds extension modules with Cython."""

import os
import shutil
from pathlib import Path

import wheels
from support import run, tool

HEADERS = "import sysconfig; print(sysconfig.get_path('include'))"


def build(python, pyx_path, folder, *, module="shop.ledger", cython="3.3.2", cflags=("-O2",), cython_flags=()):
    """Returns the library. With `folder` on PYTHONPATH it is `module`. Its source and generated C are beside it."""
    *packages, name = module.split(".")
    home = Path(folder).absolute()
    home.mkdir(parents=True, exist_ok=True)
    top = home
    for package in packages:
        home /= package
        home.mkdir(exist_ok=True)
        (home / "__init__.py").touch()
    source = home / (name + Path(pyx_path).suffix)
    if source != Path(pyx_path).absolute():
        shutil.copyfile(pyx_path, source)

    is_cxx = "--cplus" in cython_flags
    generated = home / (name + (".cpp" if is_cxx else ".c"))
    environment = {**os.environ, "PYTHONPATH": str(wheels.site(python, f"cython=={cython}"))}
    translate = [python, "-m", "cython", "-3", *cython_flags, source.relative_to(top), "-o", generated]
    run(*translate, cwd=top, env=environment)

    library = home / f"{name}.so"
    headers = run(python, "-c", HEADERS).strip()
    run(tool("c++" if is_cxx else "cc"), "-shared", "-fPIC", f"-I{headers}", *cflags, generated, "-o", library)
    return library
