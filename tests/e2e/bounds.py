"""How far a sampled figure may be from the truth. Every bound on a count of samples comes from here.

A correct krait fails a comparison with a probability of at most FALSE_ALARM. A run makes about a thousand of them, so
about one run in a thousand fails by chance. The error of a count has these parts:

Sampling   Each CPU has two periodic events (see "Ticks" in docs/architecture.md). Each time that a thread gets a CPU,
           it does so at a random phase of both, and gains or loses part of a tick. The variance therefore grows with
           the number of these time slices, up to that of independent random ticks.
Redraws    The events get new periods from time to time. What that costs is repaid late, so a count can be a few
           ticks off. The rate is raised for the repayment, and stays raised while krait is stopped.
Switching  A context switch is charged to the thread but not sampled. So is the rest of a tick that outlasts a time
           slice, which matters for stacks so deep that a tick takes a millisecond.
Edges      A workload reads its CPU clock a little outside the code that a test looks for.
Steal      Ticks go by the wall clock, so they also come in time that a hypervisor steals. CPU clocks leave that out.
           A pause of the virtual CPU that is not reported as stolen does the opposite: its ticks merge into one.
Start-up   A new interpreter or library is sampled only once krait has examined it. See Profile.missed_at_first().
Migration  BPF cannot read a page while the kernel moves it. See Profile, which sets such samples aside.
"""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist

FALSE_ALARM = 1e-6
DEVIATIONS = NormalDist().inv_cdf(1 - FALSE_ALARM / 2)

# In one time slice, the count of a periodic event has a variance of at most 1/4, and there are two events.
VARIANCE_PER_SLICE = 2 / 4
# For work of any period, the standard deviation is at most 1.1 times that of independent random ticks.
VARIANCE_PER_TICK = 1.1**2
# These mirror MAX_OWED_TICKS and the shortest lifetime of a pair of periods, in user/source/bpf/tick_periods.c.
OWED_TICKS, SHORTEST_LIFETIME_TICKS = 3, 16
EDGE_SHARE = 0.02
# This mirrors MAX_SWITCH_NS in cpu_balance.c.
SWITCH_SECONDS = 20e-6
LONGEST_PAUSE_SECONDS, MOST_PAUSED_SHARE = 0.02, 0.15
# However the allowances add up, a count below this share of the truth fails.
LEAST_SEEN_SHARE = 1 / 3

# With fewer, independent ticks would not tell a count from half of it.
FEWEST_SAMPLES = 140
# A check of a share must notice if this much more of the samples is wrong.
NOTICEABLE_SHARE = 0.25

JIFFY = 1 / os.sysconf("SC_CLK_TCK")


class TooFewSamplesError(Exception):
    """The test is at fault: it must sample for longer, or at a higher rate."""


@dataclass(eq=False)
class Between:
    """Equals every number from `low` to `high`."""

    low: float
    high: float
    basis: str

    def __eq__(self, value):
        return self.low <= value <= self.high

    def __repr__(self):
        return f"{self.low:.4f} to {self.high:.4f} ({self.basis})"


class Interference:
    """What the hypervisor and the kernel's memory management have done since this object was made."""

    def __init__(self):
        self.stolen_before, self.migrated_before = self.read_stolen(), self.read_migrated()

    @staticmethod
    def read_stolen():
        return int(Path("/proc/stat").read_text().split()[8]) * JIFFY

    @staticmethod
    def read_migrated():
        counts = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
        return sum(int(counts.get(name, 0)) for name in ("pgmigrate_success", "pgmigrate_fail"))

    def stolen_seconds(self):
        """An upper bound, for all CPUs together. The kernel rounds the figure down, and it is 0 on real hardware."""
        stolen = self.read_stolen()
        return stolen - self.stolen_before + JIFFY if stolen else 0

    def has_migrated_pages(self):
        return self.read_migrated() > self.migrated_before


def about(seconds, period, *, slices=math.inf, tick_cost=0, stolen=0, missing=0, elsewhere=0, is_stopped=False):
    """The sampled time that is right for `seconds` of CPU time, at one sample for each `period`.

    slices      In how many pieces, at most, the work ran. Without it, the ticks count as independent.
    tick_cost   The seconds that BPF spent on a tick, on average.
    stolen      The seconds that a hypervisor stole meanwhile.
    missing     How many samples are known to be left out.
    elsewhere   The share of the work that may be outside the stacks that the test counts.
    is_stopped  Whether krait was stopped during the work.
    """
    ticks = seconds / period
    if ticks < FEWEST_SAMPLES:
        raise TooFewSamplesError(f"{seconds:.3f} s make {ticks:.0f} samples, and a comparison needs {FEWEST_SAMPLES}")
    variance = min(VARIANCE_PER_TICK * ticks, VARIANCE_PER_SLICE * slices)
    error = DEVIATIONS * math.sqrt(variance) + OWED_TICKS + EDGE_SHARE * ticks
    # The share of the slices that end during a tick is the share of the time that ticks take.
    switching = slices * (SWITCH_SECONDS + tick_cost * tick_cost / period) if math.isfinite(slices) else 0
    pause = min(LONGEST_PAUSE_SECONDS, MOST_PAUSED_SHARE * seconds) if stolen else 0
    low = ticks * (1 - elsewhere) - error - missing - (switching + pause) / period
    high = ticks * (1 + is_stopped * OWED_TICKS / SHORTEST_LIFETIME_TICKS) + error + stolen / period
    basis = f"{seconds:.4f} s make {ticks:.0f} samples in {slices} time slices, with {stolen:.2f} s stolen"
    return Between(max(low, LEAST_SEEN_SHARE * ticks) * period, high * period, basis)


def most_squared_error(expected_ticks):
    """For the counts of many small pieces of work: the bound on the sum of their squared errors."""
    deviation = math.sqrt(sum(ticks + 2 * ticks**2 for ticks in expected_ticks))
    return VARIANCE_PER_TICK * (sum(expected_ticks) + DEVIATIONS * deviation)


def binomial_quantile(samples, share):
    """The largest count such that chance gives a smaller one with a probability of at most FALSE_ALARM."""
    below = 0
    for count in range(samples):
        ways = math.lgamma(samples + 1) - math.lgamma(count + 1) - math.lgamma(samples - count + 1)
        below += math.exp(ways + count * math.log(share) + (samples - count) * math.log1p(-share))
        if below > FALSE_ALARM:
            return count
    return samples


def at_least(share, samples):
    """The share of so many samples that is right for something that takes at least `share` of the time."""
    low = binomial_quantile(samples, share) / max(samples, 1)
    if low <= max(share - NOTICEABLE_SHARE, 0):
        raise TooFewSamplesError(f"{samples} samples cannot tell a share of {share} from one of {low:.2f}")
    return Between(low, 1, f"a share of at least {share} in {samples} samples")


def at_most(share, samples):
    """The counterpart of at_least()."""
    return Between(0, 1 - at_least(1 - share, samples).low, f"a share of at most {share} in {samples} samples")


def about_share(share, samples):
    return Between(at_least(share, samples).low, at_most(share, samples).high, f"{share} of {samples} samples")
