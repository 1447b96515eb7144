"""Ticks keep in step with no periodic work, and add up to the CPU time that the kernel charged."""

import math

import pytest
from support import WORKLOADS

PERIODIC = WORKLOADS / "periodic.py"


def within_sampling_error(samples, deviations=5):
    return pytest.approx(samples, abs=deviations * math.sqrt(samples) + 1)


@pytest.mark.python_only
def test_jobs_that_run_once_a_second_each_get_their_share(harness, python):
    """Evenly spaced ticks at a whole number of Hz come at the same points of each second, and miss most of these."""
    jobs, hz, seconds = 400, 99, 4
    profile = harness.record_when_ready(harness.ready(python, PERIODIC, jobs, 1, 0.8 / jobs, seconds), "-F", hz)
    seen = [profile.cpu_seconds(f"job_{job}") * hz for job in range(jobs)]
    expected = [used * hz for used in profile.truth["used"]]
    assert sum(seen) == within_sampling_error(sum(expected))
    assert sum(expected) > 50
    # For independent random ticks the two sides are equal. For even ones the left is at least twice the right.
    assert sum((a - b) ** 2 for a, b in zip(seen, expected)) < 1.5 * sum(expected)


@pytest.mark.python_only
@pytest.mark.parametrize("hz", [99, 198])
def test_a_job_at_the_sampling_rate_or_a_multiple_gets_its_share(harness, python, hz):
    profile = harness.record_when_ready(harness.ready(python, PERIODIC, 1, hz, 0.4, 3), "-F", 99)
    (used,) = profile.truth["used"]
    assert used * 99 > 40
    assert profile.cpu_seconds("job_0") * 99 == within_sampling_error(used * 99)
