"""The linter that keeps includes running one way, on a made-up tree."""

import subprocess
import sys

import pytest
from support import ROOT

DIRECTORIES = ["user/commands", "user/high", "user/source/bpf", "user/source", "user/low", "bpf", "include"]


def check(root, path, include):
    files = {f"{directory}/{directory.split('/')[-1]}.h": "" for directory in DIRECTORIES}
    files["user/source/bpf/host.h"] = ""
    files["docs/architecture.md"] = "".join(f"| `{directory}/` | A job |\n" for directory in DIRECTORIES)
    for name, text in (files | {path: f"#include {include}\n"}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return subprocess.run([sys.executable, ROOT / "tools/check_includes.py", root], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("path", "include", "problem"),
    [
        ("user/high/a.c", '"low/low.h"', ""),
        ("user/main.c", '"high/high.h"', ""),
        ("user/source/bpf/a.c", "<bpf/libbpf.h>", ""),
        ("user/high/a.c", '"source/source.h"', ""),
        ("user/source/bpf/a.c", '"source/source.h"', ""),
        ("user/commands/doctor.c", '"source/bpf/host.h"', ""),
        ("user/commands/doctor.c", '"source/bpf/bpf.h"', "only for user/source/bpf/"),
        ("user/high/a.c", '"source/bpf/host.h"', "only for user/source/bpf/"),
        ("user/low/a.c", '"source/source.h"', "above it"),
        ("user/low/a.c", '"high/high.h"', "above it"),
        ("user/low/a.c", '"../high/high.h"', "above it"),
        ("include/a.h", '"low/low.h"', "above it"),
        ("user/high/a.c", "<bpf/libbpf.h>", "only for user/source/bpf/"),
        ("user/high/a.c", '"krait.skel.h"', "only for user/source/bpf/"),
        ("user/high/a.c", '"bpf/bpf.h"', "only for user/walker/"),
        ("user/new/a.c", "<stdio.h>", "not in the table"),
    ],
)
def test_only_includes_that_run_downwards_pass(tmp_path, path, include, problem):
    result = check(tmp_path, path, include)
    assert result.returncode == bool(problem), result.stderr
    assert problem in result.stderr
