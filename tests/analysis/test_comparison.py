import pytest

DIRECT, SPEC = "direct-v1.0.0", "spec-v1.0.0"
LOW, HIGH = [70, 74, 81, 68, 77], [88, 92, 85, 95, 100]


def test_only_the_score_gets_a_verdict_and_all_else_a_difference(stored):
    stored.add(DIRECT, LOW, cost=0.5)
    stored.add(SPEC, HIGH[:3], cost=1, rubrics={"spec": {"clear": 4, "whole": None}})
    stored.add(SPEC, HIGH[3:], cost=1.5, rubrics={"spec": {"clear": 5, "whole": None}})
    comparison = stored.compare()
    (row,), spec = comparison.comparisons, comparison.baselines[1]
    assert row.sentence == (
        "spec-v1.0.0 scores 18.0 points higher (9.9 to 26.1) than direct-v1.0.0 at 2.4 times the"
        " cost."
    )
    assert (row.pass_rate.difference, row.cost_usd.difference) == pytest.approx((20, 0.7))
    assert row.pass_rate.ci_95[0] < 0 < row.cost_usd.ci_95[0]
    assert row.seconds.ci_95[0] < 0 < row.seconds.ci_95[1]
    assert row.criteria["works"].ci_95 == row.ci_95
    assert (spec.pass_rate, spec.criteria) == (20, {"works": 92})
    assert spec.rubrics == {"spec": {"clear": 4.4, "whole": None}}


def test_inconclusive_says_how_many_more_runs_and_what_they_cost_with_the_judge(stored):
    stored.add(DIRECT, [52, 60, 68])
    stored.add(SPEC, [54, 62, 70], cost=2)
    (row,) = stored.compare().comparisons
    assert (row.runs_per_task, row.more_runs, row.more_cost_usd) == (42, 78, 39 * (1.25 + 2.25))
    assert row.sentence == (
        "No verdict yet on spec-v1.0.0: +2.0 points (-16.1 to +20.1) against direct-v1.0.0, at 2.0"
        " times the cost. About 78 more runs (to reach 42 per workflow), for about $136.50, would"
        " settle a difference of 5 points."
    )


def test_one_task_with_a_single_run_is_named_and_does_not_inflate_the_advice(stored):
    stored.suite("a", "b", "c")
    for task, scores in (("a", [60, 61, 59]), ("b", [30, 31, 32]), ("c", [70])):
        stored.add(DIRECT, [90, 91, 89], task)
        stored.add(SPEC, scores, task)
    comparison = stored.compare()
    assert comparison.comparisons[0].more_runs == 1
    assert "a single run of c " in comparison.notes[0]
    stored.add(SPEC, [71], "c")
    assert stored.compare().comparisons[0].verdict == "worse"


def test_full_marks_all_round_call_for_harder_tasks(stored):
    stored.add(DIRECT, [100] * 5)
    stored.add(SPEC, [100] * 5)
    assert "Harder tasks" in stored.compare().notes[0]


def test_the_frontier_holds_those_that_no_like_baseline_beats_on_score_and_cost(stored):
    stored.add(DIRECT, LOW)
    stored.add(SPEC, HIGH, cost=3)
    stored.add("beaten-v1", LOW, cost=2)
    stored.add("by-hand-v1", HIGH, cost=None, kind="manual")
    stored.add("unlike-v1", [100] * 5, cost=0.1, judge="kind")
    comparison = stored.compare()
    marks = {row.workflow_name: row.on_frontier for row in comparison.baselines}
    unranked = {"by-hand-v1": None, "unlike-v1": None}
    assert marks == {DIRECT: True, SPEC: True, "beaten-v1": False} | unranked
    by_hand = comparison.comparisons[1]
    assert (by_hand.verdict, by_hand.cost_usd, by_hand.cost_ratio) == ("better", None, None)
    assert any("submitted by hand" in note for note in comparison.notes)


def test_a_failed_rescoring_hides_no_good_score(stored):
    stored.add(DIRECT, LOW)
    stored.rescore(DIRECT, [None] * 5, "new")
    assert stored.compare().baselines[0].stats.mean == 74
    stored.rescore(DIRECT, [None, 1, 2, 3, 4], "new")
    comparison = stored.compare()
    assert (comparison.baselines[0].stats.mean, comparison.baselines[0].unscored) == (74, 0)
    assert "rescoring failed for 1 run," in comparison.caveats[0]
    stored.rescore(DIRECT, [0, 1, 2, 3, 4], "new")
    assert stored.compare().baselines[0].stats.mean == 2


def test_baselines_are_compared_under_the_scoring_that_they_share(stored):
    stored.add(DIRECT, LOW)
    stored.add(SPEC, HIGH)
    stored.rescore(SPEC, [1, 2, 3, 4, 5], "harsh")
    comparison = stored.compare()
    assert (comparison.comparisons[0].difference, comparison.highest_mean) == (18, [])
    assert "under an earlier scoring" in comparison.notes[0]
    stored.rescore(DIRECT, [0, 1, 2, 3, 4], "harsh")
    assert stored.compare().comparisons[0].difference == 1
