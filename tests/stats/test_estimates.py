import pytest
from scipy import stats

from orchestrator.stats.estimates import bootstrap, summarise

A = [70, 74, 81, 68, 77]


def test_one_task_gives_students_interval():
    summary = summarise([A])
    assert (summary.mean, summary.n) == (74, 5)
    assert summary.std == pytest.approx(stats.tstd(A))
    assert summary.ci_95 == pytest.approx(stats.t.interval(0.95, 4, 74, stats.sem(A)))


def test_intervals_at_the_edges():
    assert summarise([]) == (None, None, None, 0)
    assert summarise([[80]]) == bootstrap([[80]]) == (80, None, None, 1)
    assert summarise([[1, 99]]).ci_95 == (0, 100)
    assert summarise([[70.1] * 3]).ci_95 == bootstrap([[70.1] * 3]).ci_95
    assert summarise([[70.1] * 3]).ci_95 == pytest.approx((20.5, 91.3), abs=0.1)


@pytest.mark.parametrize("passes", range(6))
def test_pass_or_fail_gives_clopper_and_pearsons_interval(passes):
    exact = stats.binomtest(passes, 5).proportion_ci()
    found = summarise([[100] * passes + [0] * (5 - passes)]).ci_95
    assert found == pytest.approx((100 * exact.low, 100 * exact.high))


def test_tasks_are_not_pooled():
    assert summarise([[10] * 9, [90, 90]]).mean == 50
    for method in (summarise, bootstrap):
        low, high = method([[10, 11, 12], [90, 91, 92]]).ci_95
        assert 49 < low < 51 < high < 53


def test_the_bootstrap_is_seeded_and_agrees_with_scipys():
    scores = [*A, 60, 99, 85, 71.5, 64]
    assert bootstrap([scores]) == bootstrap([scores[::-1]])
    theirs = stats.bootstrap([scores], stats.tmean, method="percentile", random_state=1)
    assert bootstrap([scores]).ci_95 == pytest.approx(theirs.confidence_interval, abs=0.4)
