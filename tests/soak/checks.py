"""What a soak must show. Each function prints its figures, and yields what was checked and whether it holds."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import churn
from agent_process import HZ, MEMORY, Stack
from tables import print_head, print_row

Result = tuple[str, bool]
Truth = dict[str, tuple[float, list[str]]]  # what reference.py prints

# The agent lets go of a file at its third sweep, and a part has at least one, so the fourth part is the first at rest.
PARTS, FIRST_AT_REST = 6, 3
MEMORY_SLACK_KIB = 1024
COUNT_SLACK, COUNT_SLACK_SHARE = 8, 0.1
MOST_LOST = 0.01
MOST_MARKED = 0.001
REFERENCE_TOLERANCE = 0.1
CPU_TOLERANCE = 0.02
DEVIATIONS = 3  # of sampling error, which exceeds that tolerance in a run of a few minutes
LEAST_RIGHT = 0.98

REFERENCES = "first", "last"
MARKERS = {"[torn]", "[unnamed]"}
LINK_PLACE = f"(churn.py:{churn.link.__code__.co_firstlineno + 1})"


def levels_off(readings: Sequence[dict[str, int]]) -> Iterator[Result]:
    """Readings are evenly spaced. A count that grew with the work would be 57% higher in the last part."""
    parts = [readings[i * len(readings) // PARTS : (i + 1) * len(readings) // PARTS] for i in range(PARTS)]
    print_head("The median in each sixth of the run", ["", *map(str, range(1, PARTS + 1)), "Peak", "Allowed in 6"])
    for name in readings[0]:
        medians = [statistics.median(reading[name] for reading in part) for part in parts]
        level = medians[FIRST_AT_REST]
        allowed = level + (MEMORY_SLACK_KIB if name in MEMORY else max(COUNT_SLACK, COUNT_SLACK_SHARE * level))
        peak = max(reading[name] for reading in readings)
        if peak:
            print_row(name, *(f"{value:,.0f}" for value in (*medians, peak, allowed)))
            yield f"{name}: levels off", medians[-1] <= allowed


@dataclass
class Seen:
    """What is in the windows."""

    samples: int = 0
    misnamed: int = 0  # samples
    depths: dict[str, int] = field(default_factory=dict)  # of each stack of fresh functions
    references: dict[str, list[Stack]] = field(default_factory=lambda: {name: [] for name in REFERENCES})

    def read(self, stacks: Iterable[Stack]) -> None:
        for frames, count in stacks:
            self.samples += count
            if (script := frames[0].split()[-1].removesuffix(".py")) in REFERENCES:
                self.references[script].append((frames[1:], count))
            elif (links := [frame for frame in frames if frame.startswith("fresh_")]) and not MARKERS & set(frames):
                self.add_links(links, count)

    def add_links(self, links: list[str], count: int) -> None:
        """Checks the names and lines of one stack. Its innermost frame may be just starting, and so at another line."""
        stack = links[0].split()[0].rpartition("_")[0]
        right = [f"{stack}_{i} {LINK_PLACE}" for i in range(len(links))]
        if links[:-1] == right[:-1] and links[-1].split()[0] == right[-1].split()[0]:
            self.depths[stack] = max(self.depths.get(stack, 0), len(links))
        else:
            self.misnamed += count


def was_enough(counters: dict[str, float], seen: Seen, processes: int, codes: int) -> Iterator[Result]:
    named, copied = sum(seen.depths.values()), counters["codes_copied"]
    yield (
        f"{counters['processes']:,.0f} processes sampled, of at least {processes:,}",
        counters["processes"] >= processes,
    )
    yield f"{copied:,.0f} code objects copied, of at least {codes:,}", copied >= codes
    yield f"{named:,} distinct fresh functions in the windows, of at least {codes:,}", named >= codes
    yield f"{seen.misnamed} samples of them with a wrong name or line", not seen.misnamed
    yield f"{counters['processes_untracked']:,.0f} processes untracked", not counters["processes_untracked"]
    # A few are allowed, since after a fork a tick can come while the page with a name is being copied.
    for name, whole in ("samples_unnamed", "samples"), ("codes_without_lines", "codes_copied"):
        what = f"{name} is {counters[name]:,.0f}, at most {MOST_MARKED:.1%} of {whole}"
        yield what, counters[name] <= MOST_MARKED * counters[whole]


def ticks_add_up(counters: dict[str, float], seen: Seen) -> Iterator[Result]:
    ticks, samples, used = counters["ticks_on_targets"], counters["samples"], counters["cpu_used_seconds"]
    losses = {name: int(count) for name, count in counters.items() if name.startswith("lost_") and count}
    lost = sum(losses.values())
    yield f"{ticks:,.0f} ticks are {samples:,.0f} samples and {lost:,} lost {losses or ''}", ticks == samples + lost
    yield f"at most {MOST_LOST:.0%} are lost", lost <= MOST_LOST * ticks
    yield f"the windows hold {seen.samples:,} samples", seen.samples == samples
    allowed = max(CPU_TOLERANCE * used, DEVIATIONS * math.sqrt(ticks) / HZ)
    yield f"the ticks are {ticks / HZ:.1f} s, of {used:.1f} s used", abs(ticks / HZ - used) <= allowed


def is_profiled_well(name: str, truth: Truth, stacks: list[Stack]) -> Iterator[Result]:
    """A sample is right if it has the callers and lines that the process saw, and under them the work, unbroken."""
    for kind, work in ("python", "burn (job.py:"), ("native", f"plugin_spin ({name}.so)"):
        used, callers = truth[kind]
        under = [(frames[len(callers) :], count) for frames, count in stacks if frames[: len(callers)] == callers]
        total = sum(count for _, count in under)
        whole = [(frames, count) for frames, count in under if not any(frame[0] == "[" for frame in frames)]
        right = sum(count for frames, count in whole if any(frame.startswith(work) for frame in frames))
        what = f"the {name} process, in {kind} code"
        yield f"{what}: {total / HZ:.2f} s seen, of {used:.2f} s", abs(total / HZ - used) <= REFERENCE_TOLERANCE * used
        yield f"{what}: {right} of {total} samples are right", right >= LEAST_RIGHT * total > 0
