"""A profiler's process, from its start to its end."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import usage

# For a start, and for an end.
PATIENCE_SECONDS = 10
POLL_SECONDS = 0.002
STARTED_SLEEPS, STARTED_CPU_SECONDS = 30, 0.4
# py-spy --native takes 40 MB for each process, which would exhaust a small machine.
MOST_GIGABYTES = 3


class NoResult(Exception):
    """The text says why, and is short enough for a table."""


class Observer:
    def __init__(self, process: subprocess.Popen[bytes], directory: Path, nested: bool) -> None:
        self.process, self.directory, self.nested = process, directory, nested
        self.peak_rss_bytes = 0
        self.total_cpu_seconds = 0.0

    @property
    def pid(self) -> int:
        return usage.children(self.process.pid)[0] if self.nested else self.process.pid

    @property
    def log(self) -> str:
        return (self.directory / "log").read_text(errors="replace")

    def check_alive(self) -> None:
        if self.process.poll() is not None:
            lines = self.log.strip().splitlines() or [f"status {self.process.returncode}"]
            raise NoResult("failed: " + next((line for line in lines if "error" in line.lower()), lines[-1])[:100])
        if usage.peak_rss_bytes(self.process.pid) > MOST_GIGABYTES * 1e9:
            raise NoResult(f"stopped at {MOST_GIGABYTES} GB of memory")

    def has_started(self, text: str) -> bool:
        if text:
            return text in self.log
        # One that says nothing either sleeps between its samples, or is too busy to.
        return usage.sleeps(self.pid) >= STARTED_SLEEPS or usage.cpu_seconds(self.pid) >= STARTED_CPU_SECONDS

    def wait_for(self, text: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.has_started(text):
            self.check_alive()
            if time.monotonic() > deadline:
                raise NoResult(f"did not start within {PATIENCE_SECONDS} s")
            time.sleep(POLL_SECONDS)

    def stop(self) -> None:
        """Follows the peak meanwhile, since the one that wait4() gives starts at the parent's size."""
        self.check_alive()
        pid, deadline = self.pid, time.monotonic() + PATIENCE_SECONDS
        self.peak_rss_bytes = usage.peak_rss_bytes(pid)
        os.kill(pid, signal.SIGINT)
        while not (ended := os.wait4(self.process.pid, os.WNOHANG))[0]:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                self.peak_rss_bytes = max(self.peak_rss_bytes, usage.peak_rss_bytes(pid))
            if time.monotonic() > deadline:
                raise NoResult(f"did not end within {PATIENCE_SECONDS} s")
            time.sleep(POLL_SECONDS)
        self.process.returncode = os.waitstatus_to_exitcode(ended[1])
        self.total_cpu_seconds = ended[2].ru_utime + ended[2].ru_stime


@contextlib.contextmanager
def observe(command: Sequence[str], directory: Path, namespace_of: int = 0) -> Iterator[Observer]:
    """With `namespace_of`, the command sees only that process's pid namespace."""
    enter = ["nsenter", f"--target={namespace_of}", "--pid", "--mount", f"--wd={directory}"] if namespace_of else []
    # Under sudo, krait would give its files away and so need a directory that others can enter. No profiler
    # may download debug files.
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("SUDO_", "DEBUGINFOD_"))}
    with (directory / "log").open("w") as log:
        process = subprocess.Popen(
            [*enter, *command],
            cwd=directory,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            process_group=0,
            # A benchmark in the background would pass on that SIGINT is ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    try:
        yield Observer(process, directory, bool(namespace_of))
    finally:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
