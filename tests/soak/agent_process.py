"""The agent under test, in a pid namespace of its own."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import bpf_maps
import usage

KRAIT = os.environ.get("KRAIT", str(Path(__file__).resolve().parents[2] / "build/krait"))
TUNED_KRAIT = str(Path(KRAIT).parent / "tests/probes/tuned_krait")
HZ = 199
MEMORY = {"Resident memory, KiB": "VmRSS", "Anonymous memory, KiB": "RssAnon"}

Stack = tuple[list[str], int]  # the process and its frames, and the number of samples


class Agent:
    def __init__(self, directory: Path, window_seconds: float, sweep_seconds: float | None) -> None:
        self.directory, self.log = directory, directory / "agent.log"
        variables = {"TUNED_FILE_SWEEP_MS": str(int(sweep_seconds * 1e3))} if sweep_seconds else {}
        krait = TUNED_KRAIT if sweep_seconds else KRAIT
        command = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child", krait, "agent", "-F", str(HZ)]
        command += ["--interval", f"{int(window_seconds * 1e3)}ms", "--dir", "windows", "--listen", "127.0.0.1:0"]
        with self.log.open("w") as log:
            self.holder = subprocess.Popen(
                command, cwd=directory, env=os.environ | variables, stderr=log, start_new_session=True
            )
        while "krait: sampling" not in self.log.read_text():
            self.pause(0.05)
        (self.pid,) = usage.children(self.holder.pid)
        self.url = re.findall(r"listening on (http://\S+/)", self.log.read_text())[0]

    def pause(self, seconds: float) -> None:
        time.sleep(seconds)
        if self.holder.poll() is not None:
            sys.exit(f"The agent ended with {self.holder.returncode}:\n{self.log.read_text()}")

    def start_inside(self, *command: object) -> subprocess.Popen[bytes]:
        enter = ["nsenter", "--target", self.pid, "--pid", "--mount", f"--wd={self.directory}"]
        return subprocess.Popen(
            [str(word) for word in (*enter, *command)], stdout=subprocess.PIPE, start_new_session=True
        )

    def levels(self) -> dict[str, int]:
        """Returns the current level of every resource that must not grow."""
        status, ids = Path(f"/proc/{self.pid}/status").read_text(), bpf_maps.ids_held_by(self.pid)
        return {
            **{name: usage.number(status, field) for name, field in MEMORY.items()},
            "Descriptors": len(os.listdir(f"/proc/{self.pid}/fd")),
            "Threads": usage.number(status, "Threads"),
            "BPF maps": len(ids),
        } | {f"Entries of `{name}`": count for name, count in bpf_maps.entries(ids).items()}

    def counters(self) -> dict[str, float]:
        token = (self.directory / "windows/krait-token").read_text().strip()
        request = urllib.request.Request(self.url + "metrics", headers={"Authorization": f"Bearer {token}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            found = re.findall(r"^krait_(\w+)_total (\S+)", answer.read().decode(), re.MULTILINE)
        return {name: float(value) for name, value in found}

    def finish(self) -> dict[str, float]:
        """Returns the counters, which are exact if no Python runs any longer."""
        windows = self.counters()["windows"]
        while (counters := self.counters())["windows"] < windows + 2:
            self.pause(0.2)
        os.kill(self.pid, signal.SIGTERM)
        if self.holder.wait():
            sys.exit(f"The agent stopped with {self.holder.returncode}:\n{self.log.read_text()}")
        return counters

    def kill(self) -> None:
        """Kills the agent, and with it every process in its pid namespace."""
        self.holder.kill()
        self.holder.wait()

    def stacks(self) -> Iterator[Stack]:
        """Window by window, so that a million names are never in memory at once."""
        for window in sorted(self.directory.glob("windows/*.pb.gz")):
            # A window without samples is refused. So would be a damaged one, but then the samples do not add up.
            folded = subprocess.run([KRAIT, "report", window, "-o", "-"], capture_output=True, text=True).stdout
            for line in folded.splitlines():
                frames, _, count = line.rpartition(" ")
                yield frames.split(";"), int(count)
