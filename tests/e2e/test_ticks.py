"""Ticks keep in step with no periodic work, and add up to the CPU time that the kernel charged."""

import math

import pytest
from bounds import most_squared_error
from support import WORKLOADS

PERIODIC = WORKLOADS / "periodic.py"


@pytest.mark.python_only
def test_jobs_that_run_once_a_second_each_get_their_share(harness, python):
    """Evenly spaced ticks at a whole number of Hz come at the same points of each second, and miss most of these."""
    jobs, hz = 400, 99
    profile = harness.record_when_ready(harness.ready(python, PERIODIC, jobs, 1, 0.8 / jobs, 3.2), "-F", hz)
    seen = [profile.cpu_seconds(f"job_{job}") * hz for job in range(jobs)]
    expected = [used * hz for used in profile.truth["used"]]
    assert sum(seen) / hz == profile.about(sum(profile.truth["used"]), slices=math.inf)
    # Evenly spaced ticks would give three times the sum of `expected`, and independent ones that sum.
    assert sum((a - b) ** 2 for a, b in zip(seen, expected)) < most_squared_error(expected)


@pytest.mark.python_only
@pytest.mark.parametrize("hz", [499, 998])
def test_a_job_at_the_sampling_rate_or_a_multiple_gets_its_share(harness, python, hz):
    profile = harness.record_when_ready(harness.ready(python, PERIODIC, 1, hz, 0.4, 0.5), "-F", 499)
    (used,) = profile.truth["used"]
    assert profile.cpu_seconds("job_0") == profile.about(used, slices=math.inf)
