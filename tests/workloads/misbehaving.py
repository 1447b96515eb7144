"""usage: misbehaving.py SCENARIO [ARGUMENT]... Does what no sound program does. Each scenario waits for its go."""

import ctypes
import mmap
import os
import sys
import threading
import time
import types

from truth import burn, spin, tell, wait_for_go

LENGTH_OF_OBJECT = 16

libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_ssize_t
libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]


def map_as_code(descriptor, times):
    for _ in range(times):
        assert libc.mmap(None, 1, mmap.PROT_READ | mmap.PROT_EXEC, mmap.MAP_PRIVATE, descriptor, 0) != -1
    os.close(descriptor)


def becomes(*command):
    wait_for_go()
    os.execv(command[0], command)


def link(rest):
    return rest.pop()(rest) if rest else burn(0.1)


def copy_of_link(name, **changes):
    return types.FunctionType(link.__code__.replace(co_name=name, co_qualname=name, **changes), globals())


def claims_lengths(*lengths):
    """Runs a function for each, whose name, file and line table all say that they are so long."""
    wait_for_go()
    for length in lengths:
        function = copy_of_link(f"liar {length}", co_filename=f"liar {length}.py", co_linetable=bytes(64))
        for text in function.__code__.co_qualname, function.__code__.co_filename, function.__code__.co_linetable:
            ctypes.c_int64.from_address(id(text) + LENGTH_OF_OBJECT).value = int(length)
        tell(length, function([]))
    os._exit(0)


def has_long_line_tables(count, size):
    """One table serves them all, so they cost this process next to nothing. Each entry steps to another line."""
    table = b"\xd8" * int(size)
    functions = [copy_of_link(f"long_{i}", co_linetable=table) for i in range(int(count))]
    wait_for_go()
    tell("cpu", sum(link(functions[:]) for _ in range(5)))


def maps(*paths):
    wait_for_go()
    for path in paths:
        map_as_code(os.open(path, os.O_RDONLY), 1)
    spin("odd", 0.8)


def has_50000_mappings(files, when):
    """Of so many files, made before or after its go."""
    if when == "after":
        wait_for_go()
    for _ in range(int(files)):
        map_as_code(os.memfd_create("code"), 50000 // int(files))
    if when == "before":
        wait_for_go()
    spin("odd", 0.5)


def truncates(path, keep):
    """Cuts the end off a library and puts it back, all the time. What is loaded stays."""

    def cut_and_mend():
        with open(path, "r+b", buffering=0) as file:
            whole, status = file.read(), os.stat(path)
            while True:
                os.truncate(path, int(keep))
                # With each change to the mappings, krait looks at the file again.
                mmap.mmap(-1, 1).close()
                time.sleep(0.0002)
                os.pwrite(file.fileno(), whole[int(keep) :], int(keep))
                os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
                time.sleep(0.0002)

    library = ctypes.CDLL(path)
    wait_for_go()
    threading.Thread(target=cut_and_mend, daemon=True).start()
    start = time.thread_time()
    library.spin()
    library.spin()
    tell("cpu", time.thread_time() - start)


globals()[sys.argv[1]](*sys.argv[2:])
