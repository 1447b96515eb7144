"""Stops the process for a snapshot, with the stack that CPython itself reports."""

import sys

import fixture

DIRECTORY = "/proc/self/cwd/"


def text_of(frame):
    code = frame.f_code
    qualified = getattr(code, "co_qualname", "")
    # code.replace(co_name=...) leaves the qualified name as it was, and tracebacks then give the new name.
    name = qualified if qualified.endswith("." + code.co_name) else code.co_name
    return f"{name} ({code.co_filename.replace(DIRECTORY, '')}:{frame.f_lineno})"


def chain(frame, callees=None):
    """Outermost first. `callees` has, for the name of a Python function, the native frames that it has called."""
    lines = []
    while frame:
        lines[:0] = [text_of(frame), *(callees or {}).get(frame.f_code.co_name, ())]
        frame = frame.f_back
    return lines


def encode(frame, callees=None, root=(), afterwards=None, **more):
    text = ascii({"stack": [*root, *chain(frame, callees)], **more})
    if afterwards:
        afterwards()
    return text


def stop(with_callers=True, **facts):
    """The frame is at this one line both when it is reported and when the process stops."""
    fixture.stop(encode(sys._getframe(), **facts), with_callers)
