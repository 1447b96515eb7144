"""Where a frame's own position misleads, it gets the right line or none: Jinja, Nuitka and CPython's JIT."""

import os
import shutil
from pathlib import Path

import pytest
import wheels
from profiles import GAP, samples_in
from pythons import SYSTEM, find, on, on_each_with
from support import WORKLOADS, every, make_once, run, unavailable


@pytest.mark.python_only
@on("3.8", "3.11", "3.14t", "3.15")
def test_a_jinja_template_shows_its_own_lines(harness, python):
    # Without its extension module, MarkupSafe is the same for every interpreter.
    site = wheels.site(find(SYSTEM), "jinja2==3.1.6", "markupsafe==2.1.5")
    profile = harness.record(python, WORKLOADS / "templates.py", env={"PYTHONPATH": f"{WORKLOADS}:{site}"})
    expected = {
        "root": ("page.html", 1),
        "macro": ("page.html", 3),
        "block": ("page.html", 8),
        "string": ("<template>", 3),
        "script": ("script", 2),
    }
    files = {file for file, _ in expected.values()}
    callers = [([f for f in stack.python if f.file in files][-1], stack) for stack in profile.containing("burn")]
    assert {(caller.file, caller.line) for caller, _ in callers} == set(expected.values())
    for key, location in expected.items():
        stacks = [stack for caller, stack in callers if (caller.file, caller.line) == location]
        assert profile.seconds(stacks) == profile.about_spin(key), key


def compile_with_nuitka(directory, python):
    site = wheels.site(find(SYSTEM), "--no-binary=nuitka", "nuitka==4.4.2")
    source = Path(shutil.copy(WORKLOADS / "compiled.py", directory))
    options = ["--quiet", "--lto=no", "--static-libpython=no", "--nofollow-imports", "--output-filename=compiled"]

    def make():
        environment = os.environ | {"PYTHONPATH": str(site), "CFLAGS": "-O0", "NUITKA_CACHE_DIR": str(directory)}
        run(python, "-m", "nuitka", *options, source.name, cwd=directory, env=environment)

    return make_once(directory / "compiled", make, python, site, options, source.read_bytes())


@on("3.10", "3.11", "3.14")
def test_an_executable_made_by_nuitka_has_whole_stacks_without_lines(harness, python):
    program = compile_with_nuitka(harness.directory, python)
    child = harness.ready(program, env={"LD_LIBRARY_PATH": str(python.library_directory)})
    profile = harness.record_when_ready(child)
    compiled = [stack for stack in profile.stacks if stack.all_names[:3] == ("<module>", "main", "rounds")]
    assert profile.seconds(compiled) == profile.about(profile.truth["squares"])
    interpreted = [stack for stack in profile.stacks if stack.names == ("<module>", "main", "spin", "burn")]
    assert profile.seconds(interpreted) == profile.about_spin("interpreted")
    frames = {frame for stack in compiled + interpreted for frame in stack.python}
    assert {frame.line for frame in frames if Path(frame.file).name == "compiled.py"} == {0}
    assert every(frame.line for frame in frames if frame.name == "spin")
    assert profile.stats["samples_without_line"] >= samples_in(compiled + interpreted)
    profile.check_rare(profile.stats["native_unmatched"], at_most=0.002)
    profile.check_share([stack for stack in compiled if GAP not in stack.all_names], compiled, at_least=0.95)


@pytest.mark.python_only
@on_each_with("jit", ("3.13", "1"), ("3.14", "0"), ("3.14", "1"), ("3.15", "1"))
def test_cpythons_jit_gives_the_right_line_or_none(harness, python, jit):
    if "--enable-experimental-jit" not in run(python, "-m", "sysconfig"):
        unavailable(f"a JIT in Python {python.name}")
    profile = harness.record_when_ready(harness.ready(python, WORKLOADS / "jit_lines.py", env={"PYTHON_JIT": jit}))
    source = (WORKLOADS / "jit_lines.py").read_text().splitlines()

    def line_with(text):
        return next(number for number, line in enumerate(source, 1) if text in line)

    for work, function, text in ("arithmetic", "arithmetic", "x * 0.5"), ("calls", "closure", "x * half"):
        stacks = profile.containing(work)
        allowed = {line_with(text), 0} if jit == "1" else {line_with(text)}
        right = [s for s in stacks if s.frames[-1].name.endswith(function) and s.frames[-1].line in allowed]
        profile.check_share(right, stacks, at_least=0.68)
        assert {stack.frames[1].line for stack in stacks} == {line_with("work()")}
    # A tick can also come at the function's first instruction, which is on the line of its `def`.
    lines = {stack.frames[-1].line for stack in profile.containing("has_no_loop")}
    assert lines - {line_with("def has_no_loop")} == {line_with("sum(")}
    entering = [stack for stack in profile.containing("has_no_loop") if stack.frames[-1].line != line_with("sum(")]
    assert samples_in(entering) <= 1
    assert (profile.stats["samples_without_line"] > 0) == (jit == "1")
