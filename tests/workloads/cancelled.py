"""A task that is cancelled deep in its chain of awaits, and a generator that C code runs with no Python caller."""

import _thread
import asyncio

from truth import spin


async def inner():
    try:
        await asyncio.sleep(60)
    except asyncio.CancelledError:
        spin("cancelled", 0.2)


async def middle():
    await inner()


async def outer():
    await middle()


async def main():
    task = asyncio.ensure_future(outer())
    await asyncio.sleep(0)
    task.cancel()
    await task


def delegate(done):
    spin("first", 0.2)
    done.release()
    yield


def first(done):
    yield from delegate(done)


asyncio.run(main())
done = _thread.allocate_lock()
done.acquire()
_thread.start_new_thread(next, (first(done),))
done.acquire()
