"""Comes first on a launched command's PYTHONPATH. Every version of Python must be able to run it."""

import os
import sys

directory = os.path.dirname(__file__)
sys.path[:] = [entry for entry in sys.path if entry != directory]
sys.path_importer_cache.pop(directory, None)
this_module = sys.modules.pop(__name__)  # Python 2 clears the globals of a module that nothing refers to.
try:
    # Run the program's own sitecustomize. If it has none, `site` ignores the ImportError as usual.
    __import__("sitecustomize")
finally:
    if hasattr(sys, "monitoring") and sys.version_info >= (3, 13):
        try:
            with open(os.path.join(directory, "launched.py"), "rb") as script:
                source = script.read()
        except OSError:
            source = b""  # krait has just ended.
        exec(source, {"__name__": "krait"})
