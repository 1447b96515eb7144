"""What `krait agent` takes of a busy host, once it has met every process."""

from __future__ import annotations

import os
import re
import time
import urllib.request
from dataclasses import dataclass

import usage
import workload
from measure import MB
from observer import Observer, observe
from profilers import KRAIT, KRAIT_READY
from tables import figure, print_head, print_row, print_target, spread

BUSY, IDLE = 10, 40
# A round is a minute, which is also how often Prometheus asks by default. In the one before the first, the agent reads
# the symbols and code of the libraries that turn up in its stacks.
WINDOWS_PER_ROUND = 6
HOST = workload.Workload("host", f"analysis {BUSY} {IDLE}")
# Only the metrics tell the time in BPF while it runs. Serving them counts against the agent.
ARGUMENTS = ("agent", "--dir", "windows", "--listen", "127.0.0.1:0")


@dataclass(frozen=True)
class Reading:
    seconds: float
    user_seconds: float
    bpf_seconds: float
    samples: float


def read_after_window(agent: Observer, windows: int) -> Reading:
    while len(list(agent.directory.glob("windows/*.pb.gz"))) < windows:
        agent.check_alive()
        time.sleep(0.05)
    address = re.findall(r"listening on (http://\S+/)", agent.log)[0]
    token = (agent.directory / "windows/krait-token").read_text().strip()
    request = urllib.request.Request(address + "metrics", headers={"Authorization": f"Bearer {token}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
        metrics = dict(re.findall(r"^krait_(\w+)_total (\S+)", answer.read().decode(), re.MULTILINE))
    return Reading(
        time.monotonic(),
        usage.profiler_cpu_seconds(agent.pid),
        float(metrics["bpf_seconds"]),
        float(metrics["samples"]),
    )


def agent(rounds: int, _: float) -> None:
    """the agent at its defaults over 50 processes; a round is a minute"""
    with (
        workload.start(HOST, isolated=True) as host,
        host.running(),
        observe((KRAIT, *ARGUMENTS), host.directory, namespace_of=host.pids[0]) as observer,
    ):
        observer.wait_for(KRAIT_READY)
        first = read_after_window(observer, 1)
        readings = [read_after_window(observer, WINDOWS_PER_ROUND * (1 + done)) for done in range(rounds + 1)]
        maps = usage.bpf_bytes(observer.pid)
        rss = usage.peak_rss_bytes(observer.pid) - usage.mapped_bpf_bytes(observer.pid)

    def percent(start: Reading, end: Reading) -> tuple[float, float]:
        capacity = (end.seconds - start.seconds) * (os.cpu_count() or 1) / 100
        return (end.bpf_seconds - start.bpf_seconds) / capacity, (end.user_seconds - start.user_seconds) / capacity

    minutes = [percent(*pair) for pair in zip(readings, readings[1:])]
    print_head(
        f"The agent, over {BUSY} busy and {IDLE} idle forks of a process with numpy and pandas",
        (
            "% of the host's CPU",
            "BPF",
            "User space",
            "Samples a window",
            "CPU to the first window, ms",
            "Rest of the first minute, %",
            "Peak RSS, MB",
            "Maps, MB",
        ),
    )
    samples = (readings[-1].samples - readings[0].samples) / rounds / WINDOWS_PER_ROUND
    others = samples, first.user_seconds * 1e3, sum(percent(first, readings[0])), rss / MB, maps / MB
    print_row(spread(map(sum, minutes)), *map(spread, zip(*minutes)), *map(figure, others))
    print()
    print_target("The host's CPU, after the first minute", sum(percent(readings[0], readings[-1])), 0.1, "%")
    print_target("Peak memory with maps", (rss + maps) / MB, 64, " MB")
