"""importlib's frames fold into one frame for each import, which has the module's name."""

import pytest
import pythons
from support import WORKLOADS, every

MACHINERY = "<frozen importlib._bootstrap"


def record(harness, python, *options):
    return harness.record_when_ready(harness.ready(python, WORKLOADS / "imports.py"), *options)


def check_imports(profile):
    burning = profile.containing("burn")
    expected = {
        "body": ("import shop.views", "import shop", "<module>", "import shop.bücher", "<module>"),
        "absent": ("tries", "import absent", "find_spec"),
        "password=hunter2": ("tries", "import", "find_spec"),
    }
    by_callers = {}
    for stack in burning:
        callers = tuple(name.removeprefix("SlowFinder.") for name in stack.names[1 : stack.names.index("spin")])
        by_callers.setdefault(callers, []).append(stack)
    assert set(by_callers) == set(expected.values())
    for key, callers in expected.items():
        assert profile.seconds(by_callers[callers]) == profile.about_spin(key)
    assert "hunter2" not in profile.folded

    compiling = [s for s in profile.stacks if s.names == ("<module>", "compiles", "import wordy")]
    truth = profile.truth["wordy"]
    assert profile.seconds(compiling) == profile.about(truth["cpu"], truth["imports"], elsewhere=0.1)
    # A loader that is used for something else is no import.
    assert any(s.frames[2].file.startswith(MACHINERY) for s in profile.containing("reads_source") if s.frames[2:])
    assert every("import" not in stack.names for stack in profile.containing("reads_source"))


@pytest.mark.python_only
@pythons.on("3.8", "3.10", "3.12", "3.13t", "3.14t", "3.15")
def test_an_import_is_one_frame_with_the_modules_name(harness, python):
    check_imports(record(harness, python))


def test_no_native_frame_comes_between_an_import_and_its_module(harness, python):
    profile = record(harness, python)
    check_imports(profile)
    assert every(
        s.all_names[: len(s.names)] == s.names for s in profile.containing("burn") if "<module>" in s.names[1:]
    )


def test_all_frames_keeps_importlibs(harness, python):
    profile = record(harness, python, "--all-frames")
    in_body = [stack for stack in profile.containing("burn") if "tries" not in stack.names]
    reported = tuple(name for name, _, _ in profile.truth["body"]["stack"])
    assert {stack.names[: len(reported)] for stack in in_body} == {reported}
    assert reported.count("_find_and_load") == 3
