"""The quick form of the simulation whose tables are in the docs."""

import math
from statistics import fmean

import pytest

from scripts.simulate import (
    COVERAGE,
    COVERAGE_FACTOR,
    FALSE_WINNERS,
    LOSSES,
    NO_LOSSES,
    QUICK,
    pass_rate,
    power_figures,
    rates,
)
from scripts.simulate_decisions import COSTS, ask_twice, false_cheaper, false_similar_tasks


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


@pytest.mark.parametrize("size", [(1, 5), (1, 20), (1, 100), (12, 5)])
@pytest.mark.parametrize("case", LOSSES)
def test_a_loss_passes_the_gate_at_most_one_time_in_twenty(case, size):
    assert pass_rate(*LOSSES[case], *size, QUICK) <= 0.05 + 2 * math.sqrt(0.05 * 0.95 / QUICK)


@pytest.mark.parametrize("case", NO_LOSSES)
def test_equal_workflows_pass_the_gate_with_a_hundred_runs(case):
    assert pass_rate(*NO_LOSSES[case], 1, 100, QUICK) > 0.85


@pytest.mark.parametrize(("gain", "most_runs"), [(0, 560), (11, 300)])
def test_one_question_is_answered_with_few_runs_and_fewer_on_informative_tasks(gain, most_runs):
    first, second = zip(*ask_twice(gain, 40), strict=True)
    for outcomes, limit in ((first, most_runs), (second, most_runs / 2)):
        assert fmean(each.runs for each in outcomes) <= limit
        found = fmean(each.evidence.verdict == "better" for each in outcomes)
        assert found >= 0.9 if gain else found <= 0.1


@pytest.mark.parametrize("size", [(1, 5), (12, 3), (40, 1)])
def test_equal_costs_are_seldom_called_cheaper(size):
    assert false_cheaper(COSTS["Both log-normal, sigma 1"], *size, QUICK) <= 0.05


def test_tasks_like_these_get_no_winner_that_only_these_tasks_have():
    these, similar = false_similar_tasks(15, 5, QUICK)
    assert these > 0.15 and similar <= 0.05 + 2 * math.sqrt(0.05 * 0.95 / QUICK)
