"""Time and memory of `krait report` over an hour and a day of windows, beside `go tool pprof` on the hour."""

from __future__ import annotations

import gzip
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from profilers import KRAIT, PYTHON

SHOP = Path(__file__).resolve().parents[2] / "demo" / "shop.py"
WINDOW_SECONDS = 10
HOUR, DAY = 360, 8640
# A second at this rate has the samples of a whole window at the agent's 19 Hz.
AGENT = ["agent", "--interval", "1s", "-F", "190"]
TIME_FIELD, DURATION_FIELD = 9, 10
# Those two fields, near the end of a window.
TIMES = re.compile(rb"(.*)\x48[\x80-\xff]{8}[\0-\x7f]\x50[\x80-\xff]+[\0-\x7f](\x5a.*)", re.DOTALL)
# A child's peak memory starts at its parent's size, so a small program stands between.
METER = """
import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=sys.stderr)
"""


def field(number: int, value: int) -> bytes:
    """An integer field of a protocol buffer."""
    groups = [value >> shift & 127 for shift in range(0, value.bit_length(), 7)]
    return bytes([number << 3, *(group | 128 for group in groups[:-1]), groups[-1]])


def record_windows(directory: Path) -> list[bytes]:
    subprocess.run([KRAIT, *AGENT, "--dir", directory, "--", PYTHON, "-B", SHOP], check=True, capture_output=True)
    return [path.read_bytes() for path in sorted(directory.glob("*.pb.gz"))[1:-1]]


def split_at_times(window: bytes) -> tuple[bytes, bytes]:
    parts = TIMES.fullmatch(gzip.decompress(window))
    assert parts
    return gzip.compress(parts[1]), parts[2]


def fill(directory: Path, windows: list[bytes], count: int) -> list[Path]:
    """Repeats the windows at other times. Gzip members that follow each other read as one."""
    directory.mkdir()
    parts = [split_at_times(window) for window in windows]
    for number in range(count):
        start = 1_768_003_200 + number * WINDOW_SECONDS
        times = field(TIME_FIELD, start * 10**9) + field(DURATION_FIELD, WINDOW_SECONDS * 10**9)
        head, tail = parts[number % len(parts)]
        name = time.strftime("krait-%Y%m%dT%H%M%S.000Z.pb.gz", time.gmtime(start))
        (directory / name).write_bytes(head + gzip.compress(times + tail))
    return sorted(directory.iterdir())


def measure(name: str, *command: str | Path) -> float:
    metered = [sys.executable, "-ISc", METER, *command]
    said = subprocess.run(metered, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True).stderr
    status, seconds, peak_kib = map(float, said.split()[-3:])
    if status:
        sys.exit(f"{name} failed:\n{said}")
    print(f"{name:44}{seconds:8.2f}{peak_kib / 1024:10.1f}", flush=True)
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        windows = record_windows(directory / "recorded")
        hour = fill(directory / "hour", windows, HOUR)
        fill(directory / "day", windows, DAY)
        size = sum(map(len, windows)) / len(windows)
        print(f"\nkrait report: {len(windows)} windows of demo/shop.py, {size / 1024:.1f} KiB each, repeated\n")
        print(f"{'':44}{'CPU s':>8}{'peak MiB':>10}")
        report = [KRAIT, "report", "-o", "-", "-f"]
        measure("a day (8,640 windows), as a flame graph", *report, "html", directory / "day")
        measure("its last hour, by --since", *report, "html", directory / "day", "--since", "2026-01-10T23:00Z")
        ours = measure("an hour (360 windows), as pprof", *report, "pprof", directory / "hour")
        if shutil.which("go"):
            # This builds the tool, if Go has not yet.
            pprof = subprocess.check_output(["go", "tool", "-n", "pprof"], text=True).strip()
            theirs = measure("the same, by go tool pprof", pprof, "-proto", "-symbolize=none", *hour)
            print(f"\nkrait report costs 1/{theirs / ours:.1f} of go tool pprof")


if __name__ == "__main__":
    main()
