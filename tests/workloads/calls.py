"""Every way to be called, each ending in spin()."""

import asyncio
import contextlib
import functools
import sys
import threading

from truth import spin

SECONDS = 0.08


class Book:
    def __init__(self, hot=False):
        if hot:
            spin("init", SECONDS)

    def __getitem__(self, hot):
        if hot:
            spin("getitem", SECONDS)

    def balance(self):
        def nested():
            (lambda: spin("nested", SECONDS))()

        nested()


def specialised():
    """Run often, these calls are inlined, and from 3.13 get a phantom frame."""
    for i in range(300):
        Book(i == 299)[i == 299]


def multi_line():
    return max(
        0,
        spin(
            "multi-line",
            SECONDS,
        )
        or 0,
    )


def backwards():
    """The condition is compiled after the body as well, so the line steps back."""
    turns = [False, True]
    while turns and (not turns.pop(0) or spin("backwards", SECONDS)):
        pass


def inner_generator():
    yield
    spin("generator", SECONDS)


def outer_generator():
    yield from inner_generator()


async def leaf():
    await asyncio.sleep(0)
    spin("coroutine", SECONDS)


async def task():
    await leaf()


async def cancelled_leaf():
    try:
        await asyncio.sleep(60)
    except asyncio.CancelledError:
        spin("cancelled", SECONDS)


async def cancelled_task():
    await cancelled_leaf()


async def cancel():
    """The exception is thrown in through a coroutine that is on the chain but does not run."""
    running = asyncio.ensure_future(cancelled_task())
    await asyncio.sleep(0)
    running.cancel()
    await running


@contextlib.contextmanager
def managed():
    try:
        yield
    except KeyError:
        spin("thrown", SECONDS)


@functools.lru_cache
def cached():
    sorted([1], key=lambda _: spin("callback", SECONDS))


def traced():
    spin("traced", SECONDS)


def main():
    Book().balance()
    specialised()
    multi_line()
    backwards()
    list(outer_generator())
    asyncio.run(task())
    asyncio.run(cancel())
    with managed():
        raise KeyError
    cached()
    [spin("comprehension", SECONDS) for _ in range(1)]

    class Body:
        spin("class body", SECONDS)

    far = "def far():\n    x = 1\n" + "\n" * 400 + "    x += 1\n" * 300 + "    spin('far', SECONDS)\nfar()"
    exec(compile(far, "<generated>", "exec"), dict(globals()))

    # In a free-threaded build, another thread runs its own copy of the bytecode.
    thread = threading.Thread(target=lambda: spin("thread", SECONDS))
    thread.start()
    thread.join()

    sys.setprofile(lambda *_: None)
    traced()
    sys.setprofile(None)


main()
