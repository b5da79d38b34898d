import pytest

from orchestrator.analysis.gate import evaluate_gate
from orchestrator.analysis.matching import scored_baselines
from orchestrator.errors import ConfigError

DIRECT, SPEC = "direct-v1.0.0", "spec-v1.0.0"
STEADY = [80, 81, 82, 79, 78]
COMMAND = ["bench", "run", "my bench.yaml"]


@pytest.fixture(autouse=True)
def two_workflows(stored):
    stored.project.benchmark(workflows={"direct": {"type": "direct"}, "spec": {"type": "direct"}})


def compared(stored, gain, cost, times=1):
    stored.add(DIRECT, STEADY * times)
    stored.add(SPEC, [score + gain for score in STEADY] * times, cost=cost)
    return stored.compare(run_command=COMMAND).comparisons[0]


@pytest.mark.parametrize(
    ("gain", "cost", "times", "cost_verdict", "decision", "words"),
    [
        (10, 1, 1, "inconclusive", "adopt", "10.0 points higher than direct-v1.0.0 on this task"),
        (10, 2, 1, "dearer", "adopt", "each point adds $0.100 to a run"),
        (0, 0.5, 16, "cheaper", "adopt", "a loss of 5 points is ruled out"),
        (-1, 0.5, 24, "cheaper", "adopt", "no worse"),
        (-10, 0.5, 1, "cheaper", "keep", "10.0 points lower on this task, though it costs 0.50"),
        (0, 1.4, 16, "dearer", "keep", "1.40 times as much ($1.40 a run against $1.00)"),
        (0, 2, 1, "dearer", "undecided", "`bench run 'my bench.yaml' --question better`"),
        (0, 0.5, 1, "cheaper", "undecided", "`bench run 'my bench.yaml' --question no-worse`"),
        (0, 1, 16, "inconclusive", "undecided", "only the cost can decide"),
        (0, None, 16, "inconclusive", "undecided", "what it costs is unknown"),
    ],
)
def test_score_and_cost_give_one_decision(stored, gain, cost, times, cost_verdict, decision, words):
    row = compared(stored, gain, cost, times)
    assert (row.cost_verdict, row.decision) == (cost_verdict, decision)
    assert row.reason.lower().startswith(decision) and words in row.reason
    assert row.rests_on == ("these_tasks" if decision == "adopt" else None)
    assert row.similar_tasks is None


def test_a_decision_needs_no_more_runs_and_names_the_bound_that_it_rests_on(stored):
    stored.add(DIRECT, [60, 90] * 20)
    stored.add(SPEC, [55, 85] * 20, cost=2)
    row = stored.compare().comparisons[0]
    assert (row.verdict, row.decision) == ("inconclusive", "keep")
    assert f"at most {row.highest_difference:+.1f} points" in row.sentence
    assert "more runs" not in row.sentence


def test_the_advised_command_runs_only_the_pair_and_raises_a_cap_that_is_reached(stored):
    stored.project.benchmark(workflows={n: {"type": "direct"} for n in ("direct", "spec", "plan")})
    for key in (DIRECT, SPEC):
        stored.add(key, [0, 100] * 100)
    assert (
        stored.compare(run_command=COMMAND)
        .comparisons[0]
        .command.endswith("--workflow direct --workflow spec --question better --runs 400")
    )


def test_baselines_that_cannot_be_compared_get_no_decision(stored):
    stored.add(DIRECT, STEADY)
    stored.add(SPEC, [10] * 5, cost=9, judge="another")
    row = stored.compare(run_command=COMMAND).comparisons[0]
    assert (row.decision, row.cost_verdict, row.command) == ("undecided", "inconclusive", None)


@pytest.mark.parametrize("ending", [{"termination_reason": "crashed"}, {}])
def test_runs_that_end_early_are_no_saving(stored, ending):
    stored.add(DIRECT, [100] * 40)
    stored.add(SPEC, [100] * 20)
    stored.add(SPEC, [30 if ending else 0] * 20, cost=0.01, **ending)
    row = stored.compare().comparisons[0]
    assert row.cost_ratio_ci_95[1] < 1 and row.cost_verdict == "inconclusive"
    assert (row.cost_per_pass_usd, row.against_cost_per_pass_usd) == pytest.approx((1.01, 1))


def test_cost_is_paired_by_task(stored):
    stored.suite(*"abcdef")
    for number, task in enumerate("abcdef"):
        for noise in (0.95, 1, 1.05):
            stored.add(DIRECT, [80], task, cost=2**number * noise)
            stored.add(SPEC, [80], task, cost=1.3 * 2**number * noise)
    row = stored.compare().comparisons[0]
    assert (row.cost_verdict, row.cost_ratio) == ("dearer", pytest.approx(1.3))


@pytest.mark.parametrize(
    ("gains", "verdict", "rests_on"),
    [
        ([10, 11, 9, 10, 12, 8], "better", "similar_tasks"),
        ([18, -20, 17, -15, 18, 18], "inconclusive", "these_tasks"),
    ],
)
def test_a_second_statement_speaks_of_tasks_like_these(stored, gains, verdict, rests_on):
    stored.suite(*"abcdef")
    for task, gain in zip("abcdef", gains, strict=True):
        stored.add(DIRECT, STEADY, task)
        stored.add(SPEC, [score + gain for score in STEADY], task)
    row = stored.compare().comparisons[0]
    similar = row.similar_tasks
    assert (row.verdict, similar.verdict, row.rests_on) == ("better", verdict, rests_on)
    assert similar.ci_95[0] <= row.ci_95[0] and row.ci_95[1] <= similar.ci_95[1]
    assert ("more tasks would help" in similar.sentence) == (verdict == "inconclusive")
    assert ("other tasks may differ" in row.reason) == (verdict == "inconclusive")


def gate(stored, **options):
    sides = scored_baselines(stored.benchmark, stored.results.read_all())
    return evaluate_gate(
        stored.benchmark, sides[SPEC], sides[DIRECT], None, strict=False, scripted=False, **options
    )


@pytest.mark.parametrize(
    ("cost", "limit", "status"),
    [
        (2, 1.5, "regression"),
        (1, 0.8, "regression"),
        (1.2, 1.5, "pass"),
        (1.5, 1.51, "inconclusive"),
    ],
)
def test_the_gate_can_fail_on_cost(stored, cost, limit, status):
    compared(stored, 0, cost, times=16)
    assert gate(stored).status == "pass"
    found = gate(stored, max_cost_ratio=limit)
    assert (found.status, found.cost_status) == (status, status)
    assert found.failed == (status == "regression") and f"limit of {limit}" in found.headline


def test_a_limit_on_an_unknown_cost_is_refused(stored):
    compared(stored, 0, None)
    with pytest.raises(ConfigError, match="--max-cost-ratio"):
        gate(stored, max_cost_ratio=2)


def test_a_gate_that_could_not_decide_says_so(stored):
    stored.add(DIRECT, [100] * 3)
    stored.add(SPEC, [0] * 3)
    found = gate(stored)
    assert not found.failed
    assert "could not decide, so this is not a pass" in found.headline
    assert "--fail-on-inconclusive" in found.headline


def test_a_small_loss_that_is_adopted_is_named(stored):
    row = compared(stored, -1, 0.5, 24)
    assert (row.verdict, row.decision) == ("worse", "adopt")
    assert "1.0 points lower" in row.reason


def test_no_command_is_advised_that_would_spend_on_another_comparison(stored):
    for key in (DIRECT, "spec-v0.9", SPEC):
        stored.add(key, STEADY)
    rows = stored.compare("spec-v0.9", only=[SPEC], run_command=COMMAND).comparisons
    rows += stored.compare(SPEC, run_command=COMMAND).comparisons
    assert {(row.decision, row.command) for row in rows} == {("undecided", None)}


def test_the_advised_command_keeps_to_the_tasks_and_the_engine_of_the_runs(stored):
    for key in (DIRECT, SPEC):
        stored.add(key, STEADY, kind="local")
    (row,) = stored.compare(tasks=["calc"], run_command=COMMAND).comparisons
    assert row.command == "bench run 'my bench.yaml' --task calc --local --question better"


def test_with_a_base_the_advised_command_asks_for_more_runs_than_are_stored(stored):
    for key in (DIRECT, SPEC):
        stored.add(key, STEADY * 16)
    (row,) = stored.compare(run_command=[*COMMAND, "--base", "main"]).comparisons
    assert row.command.endswith("--base main --runs 160")
