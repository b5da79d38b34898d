import random

import pytest

from orchestrator.analysis.gate import choose_pair, evaluate_gate
from orchestrator.analysis.matching import ScoredBaseline, scored_baselines
from orchestrator.errors import ConfigError
from orchestrator.report.gate_formats import as_junit, as_markdown
from orchestrator.stats.evidence import Evidence, Side
from orchestrator.store.baseline import Baseline

OLD, NEW = "direct-v0.9", "direct-v1.0.0"
STEADY = [80, 81, 82, 79, 78]
MANY = 14
"""This many times five runs are enough for a pass."""


def gate(stored, candidate=None, against=None, tolerance=None, strict=False):
    sides = scored_baselines(stored.benchmark, stored.results.read_all())
    pair = choose_pair(stored.benchmark, sides, candidate, against)
    return evaluate_gate(stored.benchmark, *pair, tolerance, strict=strict, scripted=False)


@pytest.mark.parametrize(
    ("scores", "tolerance", "status"),
    [
        ([score - 10 for score in STEADY], None, "regression"),
        ([score - 10 for score in STEADY], 15, "pass"),
        ([score - 4.5 for score in STEADY], None, "inconclusive"),
        ([score - 4.5 for score in STEADY], 0, "regression"),
        ([score + 10 for score in STEADY], 0, "pass"),
        (STEADY, None, "pass"),
        (STEADY, None, "inconclusive"),
        ([20, 100, 80], None, "inconclusive"),
        ([0], None, "inconclusive"),
    ],
)
def test_a_regression_is_a_real_drop_beyond_the_tolerance(stored, scores, tolerance, status):
    times = MANY if status == "pass" else 1
    stored.add(OLD, STEADY * times)
    stored.add(NEW, scores * times)
    found = gate(stored, tolerance=tolerance)
    assert (found.status, found.failed) == (status, status == "regression")
    assert gate(stored, tolerance=tolerance, strict=True).failed == (status != "pass")
    assert ("<failure" in as_junit(found)) == found.failed
    assert ("gate passed" in as_markdown(found)) == (status == "pass")


@pytest.mark.parametrize(
    ("old", "new", "failed"),
    [
        ([88, 92, 90, 91, 89], [58, 62, 60, 61, 59], True),
        ([100] * 5, [50] * 5, True),
        ([100] * 5, [100] * 5, False),
    ],
)
def test_a_plain_regression_fails_and_equal_baselines_do_not(stored, old, new, failed):
    stored.add(OLD, old)
    stored.add(NEW, new)
    assert gate(stored, NEW, OLD).failed == failed


@pytest.mark.parametrize(("gain", "status"), [(0, "regression"), (15, "pass")])
def test_a_suites_mean_does_not_hide_a_broken_task(stored, gain, status):
    stored.suite(*"abcdef")
    for task in "abcdef":
        stored.add(OLD, STEADY * 2, task)
        stored.add(NEW, [score + (-24 if task == "c" else gain) for score in STEADY * 2], task)
    found = gate(stored)
    assert found.comparison.difference > -found.tolerance
    assert found.status == status and " on c" in found.headline
    assert gate(stored, tolerance=25).status == "pass"


def test_the_reference_is_the_previous_version_by_number_or_else_by_time(stored):
    for key in ("a-v1.10", "a-v1.9", "a-v1.2", "b-vf00d", "b-v1234", "b-vbeef", "a-vb-v1"):
        stored.add(key, STEADY)
    assert gate(stored, "a-v1.10").comparison.against == "a-v1.9"
    assert gate(stored, "b-vbeef").comparison.against == "b-v1234"
    with pytest.raises(ConfigError, match="no earlier version"):
        gate(stored, "a-v1.2")
    with pytest.raises(ConfigError, match="--candidate"):
        gate(stored)


def test_the_gate_is_never_open_for_lack_of_a_comparison(stored):
    stored.suite("a", "b")
    stored.add(OLD, STEADY, "a")
    stored.add(OLD, STEADY, "b")
    stored.add(NEW, [None] * 5, "b")
    with pytest.raises(ConfigError, match="no scored task is shared"):
        gate(stored)
    stored.add(NEW, STEADY, "a")
    assert (gate(stored).status, gate(stored).missing) == ("inconclusive", ["b"])
    stored.add(NEW, STEADY, "b", judge="another")
    with pytest.raises(ConfigError, match="they differ in judge"):
        gate(stored)


@pytest.mark.parametrize("last", [100, 95])
def test_five_good_runs_earn_no_pass_and_the_gate_says_how_many_would(stored, last):
    stored.add(OLD, [100] * 5)
    stored.add(NEW, [100] * 4 + [last])
    found = gate(stored, strict=True)
    assert (found.status, found.failed) == ("inconclusive", True)
    assert f"a pass needs about {found.runs_to_pass} runs" in as_markdown(found)
    assert 59 <= found.runs_to_pass <= 100
    more = range(found.runs_to_pass - 5)
    stored.add(OLD, [100 for _ in more])
    stored.add(NEW, [100 if number % 5 else last for number in more])
    assert gate(stored).status == "pass"


def test_a_total_failure_gets_no_further_than_a_near_one(stored):
    stored.add(OLD, [100] * 3)
    stored.add("near-v1", [0, 0, 10])
    stored.add("total-v1", [0, 0, 0])
    assert gate(stored, "near-v1", OLD).status == gate(stored, "total-v1", OLD).status
    for key, score in ((OLD, 100), ("near-v1", 0), ("total-v1", 0)):
        stored.add(key, [score])
    assert gate(stored, "near-v1", OLD).failed and gate(stored, "total-v1", OLD).failed


def test_a_higher_mean_on_few_runs_is_a_verdict_but_no_pass(stored):
    stored.add(OLD, STEADY)
    stored.add(NEW, [score + 10 for score in STEADY])
    found = gate(stored)
    assert (found.comparison.verdict, found.status) == ("better", "inconclusive")


def test_survivors_get_no_verdict_and_no_pass(stored):
    stored.add(OLD, STEADY * 4)
    stored.add(NEW, [99, 100, 98] + [None] * 17)
    found = gate(stored, strict=True)
    assert (found.status, found.failed) == ("inconclusive", True)
    assert (found.comparison.verdict, found.comparison.stars) == ("inconclusive", "")
    assert f"17 runs of {NEW} have no score." in found.comparison.sentence
    assert "could turn this round" in found.comparison.sentence


@pytest.mark.parametrize("key", [OLD, NEW])
def test_no_pass_stands_that_either_sides_missing_runs_could_overturn(stored, key):
    stored.add(OLD, [50] * 100)
    stored.add(NEW, [50] * 100)
    stored.add(key, [None])
    assert gate(stored).status == "pass"
    assert f"1 run of {key} has no score." in gate(stored).comparison.sentence
    stored.add(key, [None] * 10)
    assert gate(stored).status == "inconclusive" and not gate(stored).comparison.ruled_out


def test_a_task_whose_runs_are_all_missing_counts_against_a_verdict(stored):
    stored.suite("easy", "hard")
    for task in ("easy", "hard"):
        stored.add(OLD, STEADY, task)
    stored.add(NEW, [score + 10 for score in STEADY], "easy")
    assert gate(stored).comparison.verdict == "better"
    stored.add(NEW, [None] * 5, "hard")
    assert (gate(stored).comparison.verdict, gate(stored).comparison.unscored) == (
        "inconclusive",
        5,
    )


def test_missing_runs_do_not_open_the_gate_for_a_regression(stored):
    stored.add(OLD, STEADY)
    stored.add(NEW, [score - 20 for score in STEADY] + [None] * 10)
    assert gate(stored).status == "regression"


def test_lowering_a_candidates_score_never_earns_a_pass(stored):
    source, benchmark = random.Random(0), stored.benchmark
    (template,) = stored.add(OLD, [0])

    def side(key, groups):
        runs = [
            template.model_copy(
                update={"run_id": f"{task}-{i}", "task": f"t{task}", "score": score}
            )
            for task, group in enumerate(groups)
            for i, score in enumerate(group)
        ]
        return ScoredBaseline(key, Baseline(workflow_name=key, runs=runs))

    def passes(ours, theirs, tolerance):
        sides = side(NEW, ours), side(OLD, theirs)
        return not evaluate_gate(benchmark, *sides, tolerance, strict=True, scripted=False).failed

    for _ in range(40):
        shapes = [[100], [0, 100], STEADY, [54, 56, 58], [0, 100, 100, 100, 95]]
        tasks = [(source.choice(shapes), source.choice([1, 2, 5, 20])) for _ in range(4)]
        tasks = tasks[: source.choice([1, 4])]
        ours, theirs = ([source.choices(s, k=runs) for s, runs in tasks] for _ in range(2))
        ours[0] = source.choices(source.choice(shapes), k=len(ours[0]))
        # The tolerance is just too small for a pass, where any gain from a lower score would show.
        lowest = Evidence(Side(ours), Side(theirs)).lowest
        tolerance = max(0, -lowest - 0.01) if source.random() < 0.7 else source.uniform(0, 50)
        before = passes(ours, theirs, tolerance)
        for _ in range(3):
            group = source.choice(ours)
            position = source.randrange(len(group))
            group[position] *= source.choice([0, 0.5, 0.95])
            after = passes(ours, theirs, tolerance)
            assert before or not after
            before = after


def test_runs_that_were_set_aside_are_not_the_previous_version(stored):
    stored.add(OLD, STEADY * MANY)
    for key in (f"{NEW}+aside.0b12f4", NEW):
        stored.add(key, [score - 30 for score in STEADY] * MANY)
    found = gate(stored)
    assert (found.comparison.against, found.status) == (OLD, "regression")
