"""Waits in every way, and tells for how long and on which line. The argument names one of the scenarios here."""

import _thread
import collections
import contextlib
import ctypes
import faulthandler
import os
import socket
import subprocess
import sys
import threading
import time
import zlib

import truth


@contextlib.contextmanager
def measured(key):
    """The block must be one line. Its time off the CPU is its wall time less its CPU time."""
    stack = truth.stack_of(sys._getframe(2))
    stack[-1][2] += 1
    began, used = time.monotonic(), time.thread_time()
    yield
    waited = time.monotonic() - began - (time.thread_time() - used)
    truth.tell(key, {"waited": waited, "stack": stack, "tid": threading.get_native_id()})


def start(target, *arguments, name=None):
    thread = threading.Thread(target=target, args=arguments, name=name, daemon=True)
    thread.start()
    return thread


def wait_until_inside(thread, function):
    while not any(name.endswith(function) for name, _, _ in truth.stack_of(sys._current_frames()[thread.ident])):
        time.sleep(0.01)


def contend(key):
    with measured(key):
        truth.burn(0.15)


def every_way():
    def releases():
        time.sleep(0.4)
        theirs.send(b"x")
        time.sleep(0.2)
        lock.release()

    ours, theirs = socket.socketpair()
    lock = threading.Lock()
    lock.acquire()
    truth.wait_for_go()
    start(releases)
    with measured("sleep"):
        time.sleep(0.2)
    with measured("socket"):
        ours.recv(1)
    with measured("lock"):
        lock.acquire()
    for thread in [start(contend, f"gil {number}") for number in range(3)]:
        thread.join()


def throughout():
    """Threads that are there before a recording and after it."""

    def sleeps():
        time.sleep(1000)

    def spins():
        truth.burn(1000)

    def alternates():
        # A wait that is under way as a recording starts is lost if it ends before krait has read its stack.
        sys.stdin.readline()
        while True:
            truth.burn(0.02)
            time.sleep(0.03)

    threads = {target.__name__: start(target) for target in (sleeps, spins, alternates)}
    for name, thread in threads.items():
        wait_until_inside(thread, name)
    truth.tell("ready", {name: thread.native_id for name, thread in threads.items()})
    time.sleep(1000)


def idle_threads():
    for _ in range(200):
        start(time.sleep, 1000)
    truth.wait_for_go()
    truth.spin("busy", 0.3)


def switches():
    """Very many waits of two lengths through one function, and now and then a long one through it too.

    The argument says whether the process that answers is on the same CPU ("together") or on another ("apart").
    """
    cpus = sorted(os.sched_getaffinity(0))
    ours, theirs = socket.socketpair()
    if not os.fork():
        os.sched_setaffinity(0, [cpus[-1] if sys.argv[2] == "apart" else cpus[0]])
        ours.close()
        for delay in iter(lambda: theirs.recv(1), b""):
            end = time.perf_counter() + {b"a": 0, b"b": 0.00004, b"c": 0.15, b"d": 0.01}[delay]
            while time.perf_counter() < end:
                pass
            theirs.send(b"x")
        os._exit(0)

    def ask(delay):
        ours.send(delay)
        return ours.recv(1)

    def short():
        ask(b"a")

    def longer():
        ask(b"b")

    def rare():
        ask(b"c")

    def through_layers(layers, delay):
        return through_layers(layers - 1, delay) if layers else ask(delay)

    def layered_short():
        through_layers(5, b"a")

    def layered_rare():
        through_layers(5, b"d")

    os.sched_setaffinity(0, [cpus[0]])
    waited, waits = collections.Counter(), collections.Counter()
    often = [(short, 3000), (longer, 1000), (layered_short, 1000), (layered_rare, 1)]
    for _ in range(3):
        for function, times in often * 5 + [(rare, 1)]:
            waits[function.__name__] -= truth.context_switches()
            began, used = time.monotonic(), time.thread_time()
            for _ in range(times):
                function()
            waited[function.__name__] += time.monotonic() - began - (time.thread_time() - used)
            waits[function.__name__] += truth.context_switches()
    truth.tell("waited", waited)
    truth.tell("waits", waits)
    truth.tell("tid", os.getpid())


def switches_everywhere():
    """Very many brief waits, under a hundred callers that take turns."""

    def ask():
        ours.send(b"x")
        ours.recv(1)

    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    ours, theirs = socket.socketpair()
    subprocess.Popen("cat", stdin=theirs, stdout=theirs)
    callers = [eval("lambda: ask()", {"ask": ask}) for _ in range(100)]
    end = time.monotonic() + 4
    while time.monotonic() < end:
        for caller in callers:
            for _ in range(20):
                caller()


def switches_in_short_threads():
    """Very many brief waits, in threads that each end after a hundred."""

    def asks():
        began, used = time.monotonic(), time.thread_time()
        for _ in range(100):
            ours.send(b"x")
            ours.recv(1)
        waited.append(time.monotonic() - began - (time.thread_time() - used))

    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    ours, theirs = socket.socketpair()
    subprocess.Popen("cat", stdin=theirs, stdout=theirs)
    waited = []
    for _ in range(1500):
        start(asks).join()
    truth.tell("waited", sum(waited))


def switches_deep_down():
    """The arguments: under how many frames, and how many brief waits."""

    def down(depth):
        if depth:
            return down(depth - 1)
        for _ in range(int(sys.argv[3])):
            ours.send(b"x")
            ours.recv(1)

    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    ours, theirs = socket.socketpair()
    subprocess.Popen("cat", stdin=theirs, stdout=theirs)
    truth.wait_for_go()
    down(int(sys.argv[2]))


def naps(before_napping=lambda: None):
    """The arguments: how many threads, and for how long each sleeps at a time."""

    def nap():
        everyone.wait()
        while True:
            time.sleep(float(sys.argv[3]))

    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    everyone = threading.Barrier(int(sys.argv[2]) + 1)
    for _ in range(int(sys.argv[2])):
        start(nap)
    before_napping()
    everyone.wait()
    truth.wait_for_go()


def naps_after_go():
    naps(truth.wait_for_go)


def sleep_and_tell():
    with measured(sys._getframe(1).f_code.co_name):
        time.sleep(0.15)


def in_a_thread():
    sleep_and_tell()


def in_a_child():
    sleep_and_tell()
    os._exit(0)


def after_exec():
    sleep_and_tell()


def comes_and_goes():
    start(in_a_thread).join()
    start(lambda: os.wait() if os.fork() else in_a_child()).join()
    start(os.execv, sys.executable, [sys.executable, __file__, "after_exec"]).join()


def holds_up_newcomers():
    """Keeps a new thread, and then a new process, from the only CPU that they may use."""

    def arrive(key, began, leave):
        """It never returns, so every later wait is under this function."""
        truth.tell(key, {"at most": time.monotonic() - began, "tid": threading.get_native_id()})
        leave()

    def forks():
        began = time.monotonic()
        if not os.fork():
            arrive("process", began, lambda: os._exit(0))

    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(1))
    truth.wait_for_go()
    time.sleep(0.1)
    _thread.start_new_thread(arrive, ("thread", time.monotonic(), threading.Event().wait))
    truth.burn(0.03)
    time.sleep(0.1)
    forks()
    truth.burn(0.03)
    os.wait()


def renames_sleepers():
    """One thread is known to `threading`, and the other only to the kernel."""
    known = start(time.sleep, 1000, name="before")
    _thread.start_new_thread(time.sleep, (1000,))
    (unknown,) = set(map(int, os.listdir("/proc/self/task"))) - {os.getpid(), known.native_id}
    truth.wait_for_go()
    known.name = "in Python"
    with open(f"/proc/self/task/{unknown}/comm", "w") as comm:
        comm.write("in the kernel")
    truth.wait_for_go()


def shares_a_cpu():
    """A thread that lets go of the GIL wakes another, which often takes its CPU at once."""

    def work():
        while time.thread_time() < 0.15:
            zlib.compress(data)
            sum(range(30000))

    data = os.urandom(60000)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    for thread in [start(work) for _ in range(3)]:
        thread.join()


def blocks_with_the_gil():
    with measured("holding"):
        ctypes.PyDLL(None).usleep(200000)
    time.sleep(0.2)
    truth.spin("python", 0.1)
    os.urandom(1 << 26)


def deadlock():
    first, second, both = threading.Lock(), threading.Lock(), threading.Barrier(3)

    def forwards():
        with first:
            both.wait()
            second.acquire()

    def backwards():
        with second:
            both.wait()
            first.acquire()

    threads = [start(target, name=f"{target.__name__}-\xe4 with a long name") for target in (forwards, backwards)]
    both.wait()
    for thread, name in zip(threads, ("forwards", "backwards")):
        wait_until_inside(thread, name)
    truth.tell("ready", {thread.native_id: [thread.name, thread.ident] for thread in threads})
    sys.stdin.readline()
    faulthandler.dump_traceback(sys.stdout)


def hogs_the_gil():
    """One thread keeps the GIL for good, and the main thread waits for it."""

    def hog():
        truth.tell("ready", threading.get_native_id())
        sum(range(1 << 60))

    start(hog)
    truth.burn(1000)


globals()[sys.argv[1]]()
