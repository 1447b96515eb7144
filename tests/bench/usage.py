"""What a running process has used."""

from __future__ import annotations

import contextlib
import os
import re
import time
from pathlib import Path

KIB = 1024


def cpu_seconds(pid: int) -> float:
    """Of all the process's threads. The clock id is what clock_getcpuclockid() would give."""
    return time.clock_gettime(~pid << 3 | 2)


def reaped_cpu_seconds(pid: int) -> float:
    """Of the children that the process has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[13:15])) / os.sysconf("SC_CLK_TCK")


def children(pid: int) -> list[int]:
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def profiler_cpu_seconds(pid: int) -> float:
    """With that of krait's helper processes."""
    helpers = [child for child in children(pid) if Path(f"/proc/{child}/comm").read_text() == "krait-helper\n"]
    return cpu_seconds(pid) + sum(map(profiler_cpu_seconds, helpers))


def number(text: str, key: str) -> int:
    found = re.search(rf"^{key}:\s*(\d+)", text, re.MULTILINE)
    return int(found[1]) if found else 0


def sleeps(pid: int) -> int:
    return number(Path(f"/proc/{pid}/status").read_text(), "voluntary_ctxt_switches")


def peak_rss_bytes(pid: int) -> int:
    """0 once the process has ended."""
    return number(Path(f"/proc/{pid}/status").read_text(), "VmHWM") * KIB


def bpf_bytes(pid: int) -> int:
    """Of the BPF maps and programs that the process holds."""
    objects = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            info = path.read_text()
            if size := number(info, "memlock"):
                objects[number(info, "map_id"), number(info, "prog_id")] = size
    return sum(objects.values())


def mapped_bpf_bytes(pid: int) -> int:
    """The part of the RSS that is in bpf_bytes() too. The ring is even mapped twice."""
    mappings = Path(f"/proc/{pid}/smaps").read_text().split("anon_inode:bpf-map")[1:]
    return sum(number(mapping, "Rss") for mapping in mappings) * KIB
