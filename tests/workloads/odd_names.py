"""Functions, files and a thread with names that are hard to read or dangerous to show."""

import threading
import types

from truth import burn, spin


class Subclass(str):
    pass


NAMES = {
    "latin-1": ("café", "größe.py"),
    "two bytes": ("函数", "模块.py"),
    "four bytes": ("snake_🐍", "𐍈.py"),
    "surrogates": ("lone_\ud800", "byte_\udcff.py"),
    "separators": ("a;b c\nd\re", "f;g.py"),
    "markup": ("</script><img src=x onerror=alert(1)>\"'@SCRIPT@", "<!--<script>.py"),
    "terminal": ("\x1b[2J\x1b]0;x\x07\x9b\x00\u202e", "\x1b[31m.py"),
    "subclass": (Subclass("sub_name"), Subclass("sub_file.py")),
    "long": ("n" * 5000, "long.py"),
}


def template(key):
    spin(key, 0.08)


thread = threading.Thread(target=burn, args=[0.1], name="t\udcff;\x1b[m\n")
thread.start()
thread.join()
for key, (name, file) in NAMES.items():
    code = template.__code__.replace(co_name=name, co_filename=file)
    if hasattr(code, "co_qualname"):
        code = code.replace(co_qualname=name)
    types.FunctionType(code, globals())(key)
