"""The programs that are profiled: target.py NAME [ARGUMENT]...

Each keeps its own accounts in the file `accounts`, and prints `ready`, the pid to attach to and any port.
"""

from __future__ import annotations

import importlib
import mmap
import os
import sys
import time
import zlib

# A row for each thread or process: the jobs done, and the nanoseconds of CPU in each function of METERED.
METERED = ("in_python", "in_c_code", "in_child", "in_numpy", "in_pandas")
ROW = 1 + len(METERED)
ROWS = 512
# zlib releases the GIL for so much.
BLOCK = os.urandom(24_000)

if __name__ == "__main__":
    with open("accounts", "r+b") as file:
        accounts = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")

# Short processes have no time for these imports.
TYPE_CHECKING = False
if TYPE_CHECKING:
    import asyncio
    from collections.abc import Callable
    from typing import Any


def ready(port: int = 0) -> None:
    print("ready", os.getpid(), port, flush=True)


def metered(row: int, function: Callable[..., object], *arguments: object) -> None:
    began = time.thread_time_ns()
    function(*arguments)
    accounts[row * ROW + 1 + METERED.index(function.__name__)] += time.thread_time_ns() - began


def spin(steps: int) -> None:
    n = 0
    for _ in range(steps):
        n = (n * 31 + 7) % 1009


def in_python() -> None:
    spin(10_000)


def in_c_code() -> None:
    zlib.compress(BLOCK)


def in_child() -> None:
    spin(300_000)


def job(row: int = 0) -> None:
    metered(row, in_python)
    metered(row, in_c_code)
    accounts[row * ROW] += 1


def innermost() -> None:
    ready()
    while True:
        n = 0
        for _ in range(5_000):
            n = (n * 31 + 7) % 1009
        accounts[0] += 1


def frames(depth: int, idle_threads: int = 0) -> None:
    """Each frame is a different function, since recursion is cheaper to sample."""
    import threading

    for _ in range(idle_threads):
        threading.Thread(target=threading.Event().wait).start()
    # The module, this function and the innermost are the other three.
    names = [*(f"level_{i}" for i in range(depth - 3)), "innermost"]
    source = "".join(f"def {name}():\n    {callee}()\n" for name, callee in zip(names, names[1:]))
    exec(compile(source, "levels.py", "exec"), globals())
    globals()[names[0]]()


def asyncio_server() -> None:
    import asyncio

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await reader.readuntil(b"\r\n\r\n")
        job()
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n")
        await writer.drain()
        writer.close()

    async def serve() -> None:
        server = await asyncio.start_server(answer, "127.0.0.1", 0)
        ready(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    asyncio.run(serve())


def gunicorn_server() -> None:
    gevent = importlib.import_module("gevent")

    def application(_: object, start_response: Callable[..., object]) -> list[bytes]:
        gevent.sleep(0)
        job()
        start_response("200 OK", [])
        return []

    def configure(self: Any) -> None:
        self.cfg.set("bind", "127.0.0.1:0")
        self.cfg.set("worker_class", "gevent")
        self.cfg.set("timeout", 0)
        self.cfg.set("control_socket_disable", True)
        self.cfg.set("post_worker_init", lambda worker: ready(worker.sockets[0].getsockname()[1]))

    base = importlib.import_module("gunicorn.app.base").BaseApplication
    type("Server", (base,), {"load_config": configure, "load": lambda _: application})().run()


def analysis(busy: int = 1, idle: int = 0) -> None:
    numpy, pandas = importlib.import_module("numpy"), importlib.import_module("pandas")
    values = numpy.random.default_rng(1).random((150, 150))
    table = pandas.DataFrame({"key": numpy.arange(values.size) % 97, "value": values.ravel()})

    def in_numpy() -> None:
        numpy.linalg.inv(values @ values)
        numpy.sort(numpy.sin(values), axis=None)

    def in_pandas() -> None:
        table.groupby("key")["value"].agg(["mean", "max"]).sort_values("mean").to_csv()

    row = next((row for row in range(1, busy + idle) if not os.fork()), 0)
    if not row:
        ready()
    while True:
        metered(row, in_numpy)
        metered(row, in_pandas)
        accounts[row * ROW] += 1
        if row >= busy:
            time.sleep(3600)


def circle(members: int, tokens: int) -> Callable[[int], None]:
    """Returns what each member runs. They take turns: all at once would starve any profiler that needs a CPU."""
    pipes = [os.pipe() for _ in range(members)]
    for token in range(tokens):
        os.write(pipes[token * members // tokens][1], b"x")

    def take_turns(row: int) -> None:
        while os.read(pipes[row][0], 1):
            job(row)
            os.write(pipes[(row + 1) % members][1], b"x")

    return take_turns


def threads(count: int) -> None:
    import threading

    take_turns = circle(count, tokens=2)
    for row in range(1, count):
        threading.Thread(target=take_turns, args=(row,)).start()
    ready()
    take_turns(0)


def processes(count: int) -> None:
    take_turns = circle(count, tokens=1)
    row = next((row for row in range(1, count) if not os.fork()), 0)
    if not row:
        ready()
    take_turns(row)


def storm() -> None:
    ready()
    while True:
        os.waitpid(os.posix_spawn(sys.executable, [sys.executable, "-I", "-S", __file__, "child"], os.environ), 0)
        for _ in range(5):
            job()


def child() -> None:
    metered(1, in_child)


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(int, sys.argv[2:]))
