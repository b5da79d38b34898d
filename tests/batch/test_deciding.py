from collections import Counter
from itertools import cycle, islice
from types import SimpleNamespace

import pytest

from orchestrator.batch.deciding import UntilDecided
from orchestrator.errors import ConfigError
from orchestrator.stats.differences import difference
from orchestrator.store.prune import prune
from tests.stored import Stored

DIRECT, SPEC, PLAN = "direct-v1.0.0", "spec-v1.0.0", "plan-v1.0.0"
NOISY = [60, 75, 52, 68, 83]
AHEAD = [score + 12 for score in NOISY]


@pytest.fixture
def stored(project):
    project.benchmark(workflows=workflows("direct", "spec"))
    return Stored(project)


def workflows(*names):
    return {name: {"type": "direct"} for name in names}


def play(stored, scores, cap=20, rounds=99, only=(), **options):
    """Make the runs that are asked for, and return how many of each baseline each round had."""
    plan = UntilDecided(stored.benchmark.narrow(only), stored.results, cap, **options)
    sources, most, made = {key: cycle(each) for key, each in scores.items()}, plan.most_runs(), []
    for wanted in islice(iter(plan.next_round, []), rounds):
        for (key, task), count in Counter(wanted).items():
            stored.add(key, islice(sources[key], count), task)
        made.append(Counter(key for key, _ in wanted))
    assert sum(each.total() for each in made) <= most
    return made


def cells(prompt="p", judge="one"):
    plan = SimpleNamespace(fingerprint={"judge": judge})
    task = SimpleNamespace(id="calc")
    return [SimpleNamespace(task=task, fingerprint={"task prompt": prompt}, scoring_plan=plan)]


def test_the_schedule_is_stored_before_the_first_run_and_runs_are_interleaved(stored):
    plan = UntilDecided(stored.benchmark, stored.results, 20)
    assert plan.most_runs() == 40
    assert not stored.results.folder.exists()
    assert plan.next_round() == [(DIRECT, "calc"), (SPEC, "calc")] * 5 == plan.next_round()
    assert stored.results.read(SPEC).schedules[DIRECT].looks == [5, 7, 10, 14, 20]


def test_each_comparison_stops_on_its_own_and_compare_gives_the_verdict_of_that_look(stored):
    stored.project.benchmark(workflows=workflows("direct", "spec", "plan"))
    made = play(stored, {DIRECT: NOISY, SPEC: [96, 97, 98, 99, 100], PLAN: NOISY})
    assert sum(made, Counter()) == {DIRECT: 20, SPEC: 5, PLAN: 20}
    plan, spec = stored.compare().comparisons
    assert (spec.verdict, spec.look, spec.n, spec.against_n) == ("better", 1, 5, 5)
    assert (plan.verdict, plan.look) == ("inconclusive", 5)
    plain = difference([[96, 97, 98, 99, 100]], [NOISY]).p_value
    assert spec.p_value == pytest.approx(plain * 2 * 0.05 / 0.0162, rel=0.01)
    turned = stored.compare(SPEC).comparisons[0]
    assert (turned.verdict, turned.p_value) == ("worse", pytest.approx(spec.p_value))
    assert play(stored, {}) == []


def test_a_resumed_batch_takes_the_same_looks_and_none_between_them(stored):
    play(stored, {DIRECT: NOISY, SPEC: AHEAD}, rounds=1)
    before = stored.compare().comparisons[0]
    stored.add(SPEC, [100])
    assert stored.compare().comparisons[0].p_value == before.p_value
    assert play(stored, {DIRECT: NOISY, SPEC: AHEAD}, rounds=1) == [{DIRECT: 2, SPEC: 1}]


def test_runs_added_later_count_and_the_looks_are_still_paid_for(stored):
    play(stored, {DIRECT: NOISY, SPEC: [96, 97, 98, 99, 100]})
    stored.add(SPEC, [0] * 5)
    row = stored.compare().comparisons[0]
    assert (row.verdict, row.look, row.n) == ("inconclusive", None, 10)
    prune(stored.results, 5, keys=[SPEC])
    row = stored.compare().comparisons[0]
    assert (row.verdict, row.look) == ("worse", None)
    assert row.p_value > 3 * difference([[0] * 5], [NOISY]).p_value


def test_it_stops_once_a_difference_that_matters_is_ruled_out(stored):
    scores = {DIRECT: [70, 71, 72], SPEC: [71, 70, 72]}
    play(stored, scores, cap=200, rounds=1)
    assert not stored.compare().comparisons[0].ruled_out
    assert 0 < sum(play(stored, scores, cap=200), Counter())[SPEC] < 150
    assert "scores within 5 points of" in stored.compare().comparisons[0].sentence


def test_a_stored_reference_is_reused_even_if_it_is_not_run(stored):
    stored.add(DIRECT, NOISY * 2)
    made = play(stored, {SPEC: NOISY}, only=["spec"])
    assert sum(made, Counter()) == {SPEC: 20}
    assert stored.compare().comparisons[0].look == 5


def test_stored_runs_count_towards_the_cap_and_a_higher_cap_adds_looks(stored):
    stored.add(DIRECT, NOISY * 2)
    made = play(stored, {DIRECT: NOISY, SPEC: NOISY}, cap=10)
    assert made == [{SPEC: 5}, {SPEC: 2}, {SPEC: 3}]
    level = stored.results.read(SPEC).schedules[DIRECT].level
    assert play(stored, {DIRECT: NOISY, SPEC: NOISY}, cap=14) == [{DIRECT: 4, SPEC: 4}]
    schedule = stored.results.read(SPEC).schedules[DIRECT]
    assert schedule.looks == [5, 7, 10, 14] and schedule.level < level


def test_a_suite_is_looked_at_after_whole_rounds_of_its_tasks(stored):
    stored.suite("a", "b", "c", workflows=workflows("direct", "spec"))
    made = play(stored, {DIRECT: NOISY, SPEC: NOISY}, cap=3)
    assert made == [{DIRECT: 6, SPEC: 6}, {DIRECT: 3, SPEC: 3}]


def test_failed_runs_are_made_up_for_but_not_for_ever(stored):
    assert play(stored, {DIRECT: NOISY, SPEC: [None]}) == [{DIRECT: 5, SPEC: 5}]
    made = play(stored, {DIRECT: NOISY, SPEC: [None, *NOISY]})
    assert made[:2] == [{SPEC: 5}, {SPEC: 1}]
    assert sum(made, Counter())[SPEC] <= 20


def test_runs_that_were_scored_another_way_are_not_reused(stored):
    stored.add(DIRECT, NOISY * 4, judge="old")
    made = play(stored, {DIRECT: NOISY, SPEC: NOISY}, rounds=1, cells=cells())
    assert made == [{DIRECT: 5, SPEC: 5}]


def test_what_cannot_be_decided_is_refused(stored):
    def refusal(**options):
        with pytest.raises(ConfigError) as caught:
            play(stored, {SPEC: NOISY}, **options)
        return str(caught.value)

    assert "nothing to compare" in refusal(only=["spec"])
    assert "Raise --runs" in refusal(cap=1)
    stored.add(DIRECT, NOISY, prompt="old")
    assert "differ in task prompt" in refusal(only=["spec"], cells=cells())
    assert "bench rescore" in refusal(only=["spec"], cells=cells("old", "new"))
    assert stored.results.keys() == [DIRECT]
    assert "differ in task prompt" in refusal(only=["spec"])
    stored.project.benchmark(workflows=workflows("direct", "spec"), evaluation={"criteria": []})
    assert "criteria" in refusal()


@pytest.mark.parametrize(("version", "comparisons"), [(None, 1), ("9", 4)])
def test_old_versions_count_in_the_schedule_only_if_compare_counts_them(
    stored, version, comparisons
):
    for old in range(3):
        stored.add(f"spec-v{old}", [50, 60])
    batch = stored.benchmark.narrow(version=version)
    UntilDecided(batch, stored.results, 20, file_workflows=stored.benchmark.workflows).next_round()
    (schedule,) = stored.results.read(batch.workflows[1].key).schedules.values()
    assert schedule.comparisons == comparisons
