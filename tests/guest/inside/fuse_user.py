"""Uses a file system that is about to hang. Each line of input is `JOB ARGUMENT`, and is answered when that is done."""

import os
import sys
import time
import zlib

DATA = b"x" * 1_000_000


def checksum(seconds: str) -> None:
    """The test has put libz on the file system."""
    end = time.thread_time() + float(seconds)
    while time.thread_time() < end:
        zlib.adler32(DATA)


def map_over_name(path: str) -> None:
    """Whoever reads the name of this thread from now on waits for a page of the file. The process itself never does."""
    import ctypes
    import mmap
    import threading

    fixed = 0x10
    # A string of this size has pages of its own.
    name = threading.current_thread().name = "x" * 1_000_000
    page = ctypes.c_void_p(id(name) & -mmap.PAGESIZE)
    del name
    ctypes.CDLL(None).mmap(page, mmap.PAGESIZE, mmap.PROT_READ, mmap.MAP_PRIVATE | fixed, os.open(path, os.O_RDONLY), 0)


def stay_in_mmap(path: str) -> None:
    """Mapping an uncached file waits for a page that is being read, with the lock on all of the process's memory."""
    import mmap

    file = os.open(path, os.O_RDONLY)
    os.posix_fadvise(file, 0, mmap.PAGESIZE, os.POSIX_FADV_WILLNEED)
    print("done", flush=True)
    mmap.mmap(file, mmap.PAGESIZE, mmap.MAP_PRIVATE, mmap.PROT_READ)


print("ready", flush=True)
for request in sys.stdin:
    job, argument = request.split()
    globals()[job](argument)
    print("done", flush=True)
