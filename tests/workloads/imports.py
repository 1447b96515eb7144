"""Imports modules that are slow in different ways. It writes them to the working directory first."""

import contextlib
import importlib
import importlib.machinery
import os
import sys
import time
from pathlib import Path

import truth

Path("shop").mkdir()
Path("shop/__init__.py").write_text("from . import bücher\n", encoding="utf-8")
Path("shop/bücher.py").write_text("import truth\ntruth.spin('body')\n", encoding="utf-8")
Path("shop/views.py").touch()
Path("wordy.py").write_text("if 0: x = [1, f(2), 3]\n" * 1000)
sys.path.insert(0, os.getcwd())


class SlowFinder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name in ("absent", "password=hunter2"):
            truth.spin(name)


def tries(name):
    with contextlib.suppress(ImportError):
        importlib.import_module(name)


def compiles():
    """All of this is importlib's own work, since the module has no bytecode file and does nothing."""
    began, count = time.thread_time(), 0
    while time.thread_time() - began < 0.1:
        import wordy  # noqa: F401

        del sys.modules["wordy"]
        count += 1
    truth.tell("wordy", {"cpu": time.thread_time() - began, "imports": count})


def reads_source():
    loader = importlib.machinery.SourceFileLoader("wordy", "wordy.py")
    loader.source_to_code(b"x = [1, f(2), 3]\n" * 3000, "wordy.py")


sys.meta_path.insert(0, SlowFinder)
truth.wait_for_go()
import shop.views  # noqa: E402, F401

tries("absent")
tries("password=hunter2")
compiles()
reads_source()
