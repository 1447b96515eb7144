"""Notices when a file is opened or read."""

import ctypes
import os
import select

IN_ACCESS, IN_OPEN = 0x1, 0x20


class Watch:
    """Tells whether anybody has opened or read a file. An O_PATH descriptor, which has no effects, does not count."""

    def __init__(self, path, event=IN_OPEN):
        libc = ctypes.CDLL(None)
        self.events = open(libc.inotify_init1(os.O_CLOEXEC), "rb")  # noqa: SIM115
        assert libc.inotify_add_watch(self.events.fileno(), bytes(path), event) >= 0

    def saw_it(self):
        with self.events:
            return bool(select.select([self.events], [], [], 0)[0])
