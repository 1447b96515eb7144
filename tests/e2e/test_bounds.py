"""The suite's own checks accept chance, and reject faults, empty profiles and too few samples."""

import collections
import math
import random

import bounds
import pytest
from bounds import TooFewSamplesError, about, at_least, at_most
from profiles import GAP, Profile
from support import every

PERIOD = 0.001


def simulated_ticks(chance, slices, slice_periods):
    """The ticks that two periodic events, drawn as krait draws them, give a thread that runs at random phases."""
    ticks = 0
    for _ in range(slices):
        ratio = chance.uniform(0.001, 1)
        ticks += sum(int(slice_periods / period + chance.random()) for period in (1 + ratio, (1 + ratio) / ratio))
    return ticks


@pytest.mark.parametrize(("slices", "slice_periods"), [(1, 200), (40, 5), (100, 2), (500, 0.4)])
def test_the_variance_of_simulated_ticks_is_within_the_model(slices, slice_periods):
    chance, runs = random.Random(slices), 400
    counts = [simulated_ticks(chance, slices, slice_periods) for _ in range(runs)]
    modelled = min(bounds.VARIANCE_PER_TICK * 200, bounds.VARIANCE_PER_SLICE * slices)
    assert sum((count - 200) ** 2 for count in counts) / runs < modelled * (1 + 3 * math.sqrt(2 / runs))
    assert every(count * PERIOD == about(0.2, PERIOD, slices=slices) for count in counts)


def test_a_thread_that_is_seldom_preempted_has_a_tight_bound():
    assert [seen == about(0.2, PERIOD, slices=10) for seen in (0.18, 0.19, 0.21, 0.22)] == [False, True, True, False]


def test_the_fewest_independent_ticks_tell_a_count_from_half_and_from_twice_of_it():
    seconds = (bounds.FEWEST_SAMPLES + 1) * PERIOD
    assert [seconds * factor == about(seconds, PERIOD) for factor in (0.5, 1, 2)] == [False, True, False]


def test_stolen_time_excuses_an_excess_but_only_a_small_shortfall():
    bound = about(0.2, PERIOD, slices=10, stolen=1)
    assert [seen == bound for seen in (0.15, 0.17, 1.2, 1.3)] == [False, True, True, False]


def test_no_allowance_excuses_a_count_of_a_quarter():
    assert about(0.2, PERIOD, slices=1000, tick_cost=PERIOD, stolen=1, missing=200) != 0.05


def test_a_share_is_bounded_by_the_binomial_distribution():
    # Of 100 tosses of a coin, fewer than 27 are heads with a probability of 8e-7, and fewer than 28 with 2e-6.
    assert (at_least(0.5, 100).low, at_most(0.5, 100).high) == (0.27, 0.73)


@pytest.mark.parametrize("compare", [lambda: about(0, PERIOD), lambda: about(0.1, PERIOD), lambda: at_least(0.9, 0)])
def test_too_few_samples_are_refused(compare):
    with pytest.raises(TooFewSamplesError):
        compare()


def profile_of(folded, has_migrated_pages=False, **counters):
    return Profile(folded, collections.Counter(period_ns=10**6, **counters), {}, has_migrated_pages=has_migrated_pages)


@pytest.mark.parametrize("check", [lambda p: p.containing("f"), lambda p: p.lacks("f"), lambda p: every(p.stacks)])
def test_no_check_passes_on_an_empty_profile(check):
    with pytest.raises(AssertionError):
        check(profile_of(""))


@pytest.mark.parametrize(("marker", "counter"), [("[torn]", "torn_unreadable"), (GAP, "native_failed")])
@pytest.mark.parametrize(
    ("count", "has_migrated_pages", "is_set_aside"), [(1, True, True), (1, False, False), (20, True, False)]
)
def test_only_a_few_unreadable_samples_are_put_down_to_migration(
    marker, counter, count, has_migrated_pages, is_set_aside
):
    profile = profile_of(f"app;f 200\napp;{marker};f {count}\n", has_migrated_pages, **{counter: count})
    assert (profile.lacks(marker), len(profile.all_stacks)) == (is_set_aside, 2)
