from itertools import combinations, product
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from orchestrator.stats.differences import difference, runs_needed
from orchestrator.stats.evidence import Evidence, Side
from orchestrator.stats.permutation import permutation_p
from orchestrator.stats.sequential import level_per_look, plan_looks

A, B = [70, 74, 81, 68, 77], [85, 99, 83, 90, 93]


def test_equal_numbers_of_runs_that_do_not_overlap_give_welchs_test():
    welch = stats.ttest_ind(B, A, equal_var=False)
    found = difference([B], [A])
    assert (found.points, found.p_value) == pytest.approx((16, welch.pvalue))
    assert found.interval == pytest.approx(welch.confidence_interval())
    corrected = difference([B], [A], 3)
    assert corrected.p_value == pytest.approx(3 * welch.pvalue)
    assert corrected.interval == pytest.approx(welch.confidence_interval(1 - 0.05 / 3))
    assert difference([[90]], [A]) == (16, None, None)


def test_three_runs_without_a_crash_do_not_beat_twenty_with_some():
    few, many = [80, 82, 81], [0] * 5 + [78, 80, 82] * 5
    assert stats.ttest_ind(few, many, equal_var=False).pvalue < 0.05
    assert difference([few], [many]).verdict == "inconclusive"


def test_all_pass_against_all_fail_is_decided_from_five_runs_among_four_workflows():
    found = difference([[100] * 5], [[0] * 5], 3)
    assert (found.verdict, found.p_value) == ("better", pytest.approx(3 * 2 / 252))
    assert difference([[100] * 3], [[0] * 3]).p_value == pytest.approx(0.1)


def test_equal_scores_rule_nothing_out_until_there_are_many():
    assert difference([[70] * 5], [[70] * 5]).p_value == 1

    def all_pass(runs):
        return Evidence(Side([[100] * runs]), Side([[100] * runs]))

    assert not all_pass(20).is_within(5)
    assert all_pass(all_pass(5).runs_to_settle(5)).is_within(5)


def test_tasks_are_not_pooled():
    gap = difference([[15, 16, 17], [95, 96, 97]], [[10, 11, 12], [90, 91, 92]])
    assert (gap.points, gap.p_value) == pytest.approx((5, 2 * stats.t.sf(5 / (1 / 3) ** 0.5, 8)))


def test_single_runs_are_paired_by_task():
    paired = difference([[score] for score in B], [[score] for score in A])
    assert paired.p_value == pytest.approx(stats.ttest_rel(B, A).pvalue)


def test_costs_are_not_cut_at_100_and_equal_ones_get_no_interval():
    assert difference([[900, 950]], [[1, 2]], scores=False).interval[1] > 1000
    assert difference([[0.3] * 3], [[0.1] * 3], scores=False).interval is None


def test_the_runs_needed_are_those_of_the_textbook():
    spread = [52, 60, 68]  # A standard deviation of 8: 42 runs a side find 5 points 4 times in 5.
    assert runs_needed([spread], [spread], 5) == 42
    assert runs_needed([spread] * 6, [spread] * 6, 5) == 7
    assert runs_needed([[1]], [[2]], 5) == 5


@pytest.mark.parametrize(
    "pairs",
    [
        [([100, 100, 0, 100], [0, 0, 100, 0, 0, 0, 0])],
        [([90, 100, 40, 70, 70], [0, 70])],
        [([100, 50], [0, 50, 25]), ([80, 70, 60], [65, 40])],
    ],
)
def test_the_permutation_test_counts_what_dealing_every_hand_counts(pairs):
    def gaps(a, b):
        runs, places = [*a, *b], range(len(a) + len(b))
        for hand in combinations(places, len(a)):
            yield fmean(runs[i] for i in hand) - fmean(runs[i] for i in places if i not in hand)

    totals = [sum(each) for each in product(*(gaps(a, b) for a, b in pairs))]
    expected = 2 * fmean(total >= totals[0] - 1e-9 for total in totals)
    assert permutation_p(pairs) == pytest.approx(expected)


SCORES = [st.sampled_from([0, 100]), st.sampled_from([0, 70.1, 70.2]), st.floats(0, 100)]
SIDES = st.one_of(*(st.lists(each, min_size=1, max_size=8) for each in SCORES))


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(SIDES, SIDES), min_size=1, max_size=4), st.sampled_from([1, 3, 9.25]))
def test_verdict_and_interval_agree_whatever_the_order(pairs, correction):
    ours, theirs = zip(*pairs, strict=True)
    found = difference(ours, theirs, correction)
    turned = difference([side[::-1] for side in theirs], ours, correction)
    assert turned.p_value == pytest.approx(found.p_value)
    if found.interval:
        low, high = found.interval
        assert -100 <= low <= found.points <= high <= 100 and low < high
        assert found.verdict == ("better" if low > 0 else "worse" if high < 0 else "inconclusive")


def test_the_level_of_a_look_is_pococks():
    assert level_per_look([4, 8, 12, 16, 20]) == pytest.approx(0.0158, abs=1e-4)
    assert level_per_look([10, 20]) == pytest.approx(0.0294, abs=1e-4)
    assert level_per_look([5]) == 0.05


def test_looks_start_from_what_is_stored_and_end_at_the_cap():
    assert plan_looks(20) == [5, 7, 10, 14, 20]
    assert plan_looks(20, stored=12) == [12, 20]
    assert plan_looks(20, stored=30) == [30]
    assert plan_looks(5, tasks=12) == [2, 3, 4, 5]
    assert plan_looks(3) == [3]
