"""Names and files: whatever they hold, and however briefly their code objects live."""

import re

import pytest
import sanitizers
from profiles import samples_in
from pythons import on, on_all
from support import WORKLOADS

pytestmark = pytest.mark.python_only

CALLERS = 16

ODD_NAMES = {
    "latin-1": ("café", "größe.py"),
    "two bytes": ("函数", "模块.py"),
    "four bytes": ("snake_🐍", "𐍈.py"),
    "surrogates": (r"lone_\ud800", r"byte_\udcff.py"),
    "separators": (r"a\x3bb c\x0ad\x0de", r"f\x3bg.py"),
    "markup": ("</script><img src=x onerror=alert(1)>\"'@SCRIPT@", "<!--<script>.py"),
    "terminal": (r"\x1b[2J\x1b]0\x3bx\x07\x9b\x00\u202e", r"\x1b[31m.py"),
    "subclass": ("sub_name", "sub_file.py"),
    "long": ("n" * 2048 + "...", "long.py"),
}


@on("3.8", "3.11", "3.12", "3.14t", "3.15")
def test_odd_names_come_out_as_text(harness, python):
    """tests/replay has names of every character width on every version. These cover each layout of a string."""
    profile = harness.record(python, WORKLOADS / "odd_names.py", env={"LC_ALL": "C"})
    for key, (name, file) in ODD_NAMES.items():
        line = profile.truth[key]["stack"][-1][2]
        stacks = [stack for stack in profile.containing("burn") if stack.python[1:2] == ((name, file, line),)]
        assert profile.seconds(stacks) == profile.about_spin(key), key


def check_numbers(profile, number_in, at_least):
    """The number in a function's name, file or line must be that of its caller."""
    calls = [stack for stack in profile.stacks if len(stack.names) == 3 and stack.names[1].startswith("caller_")]
    right = [s for s in calls if number_in(s.python[2]) % CALLERS == int(s.names[1].removeprefix("caller_"))]
    assert samples_in(right) > 250
    assert profile.truth["addresses"] < profile.truth["functions"] / 10
    assert profile.lacks("[unnamed]")
    profile.check_share(right, calls, at_least)


@on_all
def test_names_survive_the_reuse_of_an_address(harness, python):
    profile = harness.record(python, WORKLOADS / "recycled.py", "name")
    check_numbers(profile, lambda frame: int(frame.name[-6:]), at_least=0.999)


@on("3.8", "3.10", "3.11", "3.13")
@pytest.mark.parametrize(
    ("difference", "number_in"), [("file", lambda f: int(f.file[-7:-1])), ("line", lambda f: f.line - 2)]
)
def test_files_and_lines_survive_it_too(harness, python, difference, number_in):
    profile = harness.record(python, WORKLOADS / "recycled.py", difference)
    check_numbers(profile, number_in, at_least=0.999)


@on("3.8", "3.10", "3.11")
@pytest.mark.parametrize(
    ("difference", "number_in"),
    [("middle of name", lambda f: int(f.name.split("_")[1])), ("middle of lines", lambda f: f.line - 202)],
)
def test_a_difference_in_the_middle_is_enough(harness, python, difference, number_in):
    profile = harness.record(python, WORKLOADS / "recycled.py", difference)
    check_numbers(profile, number_in, at_least=0.995)


@on("3.10", "3.11", "3.13", "3.15")
def test_a_renamed_function_has_the_name_that_tracebacks_give(harness, python):
    source = """
import truth, types
class Book:
    def audit(key):
        truth.spin(key)
for name in "audit", "load", "dit":
    types.FunctionType(Book.audit.__code__.replace(co_name=name), globals())(name)
"""
    profile = harness.record(python, "-c", source)
    unchanged = "Book.audit" if python.version >= (3, 11) else "audit"
    for key, name in ("audit", unchanged), ("load", "load"), ("dit", "dit"):
        assert profile.cpu_seconds(name) == profile.about_spin(key)


@on("3.13")
def test_more_code_objects_than_the_cache_holds_are_all_named(harness, python):
    # Sanitized, krait takes in only some of each round's.
    profile = harness.record(
        python, WORKLOADS / "many_codes.py", 1500 if sanitizers.ARE_ON else 420, options=["-F", 999]
    )
    assert profile.stats["codes_copied"] > 2 * 131072
    assert profile.stats["samples_unnamed"] <= profile.stats["codes_deferred"]
    named = [stack for stack in profile.containing("burn") if "[unnamed]" not in stack.names]
    profile.check_share(named, profile.containing("burn"), at_least=0.97)
    for stack in named:
        number = stack.names[2].rpartition("_")[2]
        assert stack.names[2:-1] == tuple(f"link_{i}_{number}" for i in range(800))


@on("3.9", "3.10", "3.14")
def test_a_line_table_too_long_for_the_kernel_is_fetched(harness, python):
    script = harness.directory / "long.py"
    script.write_text("from truth import spin\nx = 0\n" + "x += 1\n" * 20000 + "spin('last')\n")
    profile = harness.record(python, script)
    assert profile.truth["last"]["stack"][0][2] == 20003
    profile.check_spin("last")
    assert profile.stats["codes_fetched"] >= 1


@pytest.mark.parametrize(
    ("arguments", "label"),
    [
        (["-u", "-X", "utf8", "-Wignore", WORKLOADS / "busy.py", "hunter2", "0.05"], "busy.py"),
        (["-Bm", "busy", "hunter2", "0.05"], "-m busy"),
        (["-c", "import truth; truth.burn(0.05)  # hunter2", "hunter2"], "-c"),
    ],
)
def test_a_process_is_named_without_its_arguments(harness, python, arguments, label):
    profile = harness.record(python, *arguments, options=["-o", "p.html"])
    assert profile.processes == {f"{python.path.name} {label}"}
    assert "hunter2" not in profile.folded + profile.stderr + (harness.directory / "p.html").read_text()


def test_nothing_from_a_target_controls_the_terminal(harness, python):
    script = bytes(harness.directory) + b"/odd\xff;\x1b[2J\n.py"
    with open(script, "wb") as file:
        file.write((WORKLOADS / "odd_names.py").read_bytes())
    profile = harness.record(python, script, options=["--by", "thread", "-o", "p.txt"], env={"LC_ALL": "C"})
    assert profile.processes == {python.path.name + r" odd\xff\x3b\x1b[2J\x0a.py"}
    threads = {stack.groups[0].partition(" (")[2] for stack in profile.containing("burn")}
    assert threads == {"MainThread)", r"t\udcff\x3b\x1b[m\x0a)"}
    table = (harness.directory / "p.txt").read_bytes().decode()
    assert r"\x1b[2J\x1b]0;x\x07" in table
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", table + profile.stderr + profile.folded)
