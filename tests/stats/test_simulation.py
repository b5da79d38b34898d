"""The quick form of the simulation whose tables are in the docs."""

import math

import pytest

from scripts.simulate import COVERAGE, COVERAGE_FACTOR, FALSE_WINNERS, QUICK, power_figures, rates


@pytest.mark.parametrize("case", COVERAGE)
def test_intervals_hold_the_true_mean(case):
    held = rates(COVERAGE[case], COVERAGE_FACTOR * QUICK)
    assert 0.92 <= held["normal"] <= 0.98
    assert 0.92 <= held["skewed"] <= 0.98
    assert held["pass/fail"] >= 0.92


@pytest.mark.parametrize("case", FALSE_WINNERS)
def test_identical_workflows_yield_a_winner_at_most_one_time_in_twenty(case):
    def within_two_errors(trials):
        limit = 0.05 + 2 * math.sqrt(0.05 * 0.95 / trials)
        return max(rates(FALSE_WINNERS[case], trials).values()) <= limit

    # Among so many figures one is high by chance. It gets more trials, under a tighter limit.
    assert within_two_errors(QUICK) or within_two_errors(8 * QUICK)


def test_real_differences_are_found():
    found = power_figures(2 * QUICK)
    assert found["until decided"] >= 0.95
    assert found["runs until decided"] <= 10
    assert found["suite"] > 0.6
    assert found["decline"] > 0.8
