"""The workloads, and how to run one and read its accounts."""

from __future__ import annotations

import array
import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import packages
import target
import usage

OWN_NAMESPACE = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")
CONNECTIONS = 8


@dataclass(frozen=True)
class Workload:
    name: str
    call: str  # of target.py
    depth: int = 0  # where the stack never changes
    threads: bool = False
    children: bool = False
    # Until a profiler has met every process and library. krait empties its ring every half second, so a measured
    # stretch begins between two of those times.
    warm_up_seconds: float = 0.75


def frames(depth: int) -> Workload:
    return Workload(f"{depth} frames", f"frames {depth}", depth)


SHALLOW, MIDDLING, DEEP = frames(30), frames(300), frames(900)
IDLE_THREADS = Workload("30 frames, 200 idle threads", "frames 30 200", depth=30, threads=True)
FEW_PROCESSES, MANY_PROCESSES = (
    Workload(f"{count} processes", f"processes {count}", children=True, warm_up_seconds=4.75) for count in (50, 500)
)
VARIED = (
    DEEP,
    Workload("asyncio server", "asyncio_server"),
    Workload("numpy and pandas", "analysis", warm_up_seconds=1.25),
    Workload("gunicorn with gevent", "gunicorn_server"),
    Workload("200 threads", "threads 200", threads=True),
    IDLE_THREADS,
    FEW_PROCESSES,
    MANY_PROCESSES,
    Workload("short processes", "storm", children=True),
)


@dataclass(frozen=True)
class Accounts:
    seconds: float
    jobs: int
    cpu_seconds: float
    metered_seconds: dict[str, float]

    def __sub__(self, earlier: Accounts) -> Accounts:
        return Accounts(
            self.seconds - earlier.seconds,
            self.jobs - earlier.jobs,
            self.cpu_seconds - earlier.cpu_seconds,
            {name: seconds - earlier.metered_seconds[name] for name, seconds in self.metered_seconds.items()},
        )


@dataclass(frozen=True)
class Target:
    """A workload that has started. It is stopped except within running(), so that several can take turns."""

    workload: Workload
    directory: Path
    group: int
    pids: list[int]  # the one to attach to, and its lasting children

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        os.killpg(self.group, signal.SIGCONT)
        try:
            yield
        finally:
            os.killpg(self.group, signal.SIGSTOP)

    def accounts(self) -> Accounts:
        cells = array.array("q", (self.directory / "accounts").read_bytes())
        jobs, *metered = (sum(cells[column :: target.ROW]) for column in range(target.ROW))
        return Accounts(
            time.monotonic(),
            jobs,
            sum(map(usage.cpu_seconds, self.pids)) + usage.reaped_cpu_seconds(self.pids[0]),
            {name: ns / 1e9 for name, ns in zip(target.METERED, metered)},
        )


def request_until(ending: threading.Event, port: int) -> None:
    while not ending.is_set():
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            batch = [stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(CONNECTIONS)]
            for connection in batch:
                connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            for connection in batch:
                while connection.recv(4096):
                    pass


@contextlib.contextmanager
def process_group(*command: str, directory: Path, version: str = packages.NEWEST) -> Iterator[tuple[int, list[str]]]:
    """Yields the group, and the words after `ready` in the command's first line."""
    with (directory / "errors").open("w") as errors:
        process = subprocess.Popen(
            command,
            cwd=directory,
            env=packages.environment(version),
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            process_group=0,
        )
    with process:
        try:
            assert process.stdout
            words = process.stdout.readline().split()
            if words[:1] != ["ready"]:
                sys.exit(f"{' '.join(command)} failed:\n{(directory / 'errors').read_text()}")
            yield process.pid, words[1:]
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def start(workload: Workload, version: str = packages.NEWEST, isolated: bool = False) -> Iterator[Target]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "accounts").write_bytes(bytes(8 * target.ROW * target.ROWS))
        command = [*(OWN_NAMESPACE if isolated else ()), packages.python(version), target.__file__]
        with process_group(*command, *workload.call.split(), directory=directory, version=version) as (
            group,
            (said, port),
        ):
            pid = usage.children(group)[0] if isolated else int(said)
            ending = threading.Event()
            if int(port):
                threading.Thread(target=request_until, args=(ending, int(port)), daemon=True).start()
            try:
                os.killpg(group, signal.SIGSTOP)
                lasting = usage.children(pid) if workload.call != "storm" else []
                yield Target(workload, directory, group, [pid, *lasting])
            finally:
                ending.set()


@contextlib.contextmanager
def start_without_python() -> Iterator[Target]:
    """A busy shell, alone in a pid namespace."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        with process_group(*OWN_NAMESPACE, "sh", "-c", "echo ready; while :; do :; done", directory=directory) as (
            group,
            _,
        ):
            os.killpg(group, signal.SIGSTOP)
            yield Target(Workload("no Python", ""), directory, group, usage.children(group))
