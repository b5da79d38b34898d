import pytest
from scipy import stats

from orchestrator.stats.estimates import difference, holm, summarise

A, B = [70, 74, 81, 68, 77], [85, 99, 78, 90]


def test_one_task_gives_students_interval():
    summary = summarise([A])
    assert (summary.mean, summary.n) == (74, 5)
    assert summary.std == pytest.approx(stats.tstd(A))
    assert summary.ci_95 == pytest.approx(stats.t.interval(0.95, 4, 74, stats.sem(A)))


def test_intervals_at_the_edges():
    assert summarise([]) == (None, None, None, 0)
    assert summarise([[80]]) == (80, None, None, 1)
    assert summarise([[0, 100]]).ci_95 == (0, 100)
    exact = stats.binomtest(5, 5).proportion_ci()
    assert summarise([[100] * 5]).ci_95 == pytest.approx((100 * exact.low, 100))


def test_one_task_gives_welchs_test():
    assert difference([B], [A]) == pytest.approx(
        (14, stats.ttest_ind(B, A, equal_var=False).pvalue)
    )
    assert difference([[90]], [A]) == (16, None)


def test_equal_scores_fall_back_on_counting():
    assert difference([[100] * 5], [[0] * 5]).p_value == pytest.approx(2 / 252)
    assert difference([[100] * 2], [[0] * 2]).p_value == pytest.approx(1 / 3)
    assert difference([[70] * 5], [[70] * 5]) == (0, 1)


def test_tasks_are_not_pooled():
    assert summarise([[10] * 9, [90, 90]]).mean == 50
    gap = difference([[15, 16, 17], [95, 96, 97]], [[10, 11, 12], [90, 91, 92]])
    assert gap == pytest.approx((5, 2 * stats.t.sf(5 / (1 / 3) ** 0.5, 8)))


def test_single_runs_are_paired_by_task():
    paired = difference([[score] for score in B], [[score] for score in A[:4]])
    assert paired.p_value == pytest.approx(stats.ttest_rel(B, A[:4]).pvalue)


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
