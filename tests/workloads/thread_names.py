"""Threads of every kind. Each reports its id and the name that Python gives it, and lasts until it is killed."""

import _thread
import concurrent.futures
import ctypes
import os
import threading

import truth

PR_SET_NAME = 15
finished = threading.Semaphore(0)


def work(key, name=None):
    truth.burn(0.015)
    truth.tell(key, {"tid": threading.get_native_id(), "name": name or threading.current_thread().name})
    finished.release()
    threading.Event().wait()


class Worker(threading.Thread):
    def run(self):
        work(self.key)


class Slotted(Worker):
    __slots__ = ("first", "second")


class AlsoADict(Worker, dict):
    __hash__ = object.__hash__


class Text(str):
    def __str__(self):
        return self


def start(key, name=None, kind=Worker, prepare=id):
    thread = kind(name=name or key, daemon=True)
    thread.key = key
    prepare(thread)
    thread.start()
    finished.acquire()


def crowd(thread):
    for i in range(100):
        setattr(thread, f"extra_{i}", i)


def replace_dict(thread):
    thread.__dict__ = {0: "a key that is no string", **vars(thread)}


def fork():
    if not os.fork():
        work("fork")
    finished.release()
    threading.Event().wait()


ctypes.CDLL(None).prctl(PR_SET_NAME, b"t\xff;\x1b[m\n")
truth.wait_for_go()
start("subclass")
start("slots", kind=Slotted)
start("dict subclass", kind=AlsoADict)
start("materialised dict", prepare=vars)
start("replaced dict", prepare=replace_dict)
start("many attributes", prepare=crowd)
start("str subclass", Text("of a subclass of str"))
start("latin", "caf\xe9")
start("wide", "\u7ebf\u7a0b")
start("astral", "snake \U0001f40d")
start("hostile", "a\x1b[2J\nb")
start("long", "0123456789" * 1000)
threading.Thread(target=work, args=["default"], daemon=True).start()
concurrent.futures.ThreadPoolExecutor(thread_name_prefix="pool").submit(work, "executor")
_thread.start_new_thread(work, ("unknown", "the kernel's"))
for _ in range(3):
    finished.acquire()
threading.Thread(target=fork, name="forked off this thread").start()
finished.acquire()
work("main")
