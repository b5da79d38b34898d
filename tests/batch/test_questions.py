import json
from collections import Counter
from dataclasses import replace

import pytest

from orchestrator.analysis.gate import evaluate_gate
from orchestrator.analysis.matching import scored_baselines
from orchestrator.batch.informative import choose_tasks, runs_that_chose, save_screening
from orchestrator.errors import ConfigError
from tests.batch.test_deciding import DIRECT, NOISY, PLAN, SPEC, cells, play, workflows
from tests.stored import Stored


@pytest.fixture
def stored(project):
    project.benchmark(workflows=workflows("direct", "spec"))
    return Stored(project)


def runs_made(stored, gain, question):
    scores = {DIRECT: NOISY, SPEC: [score + gain for score in NOISY]}
    return sum(play(stored, scores, cap=200, question=question), Counter())[SPEC]


@pytest.mark.parametrize(
    ("question", "gain", "answer", "most_runs"),
    [
        ("better", 17, "better", 12),
        ("better", -2, "no_better", 50),
        ("no-worse", -17, "worse", 12),
        ("no-worse", 17, "no_worse", 30),
    ],
)
def test_a_question_stops_at_its_own_answer(stored, question, gain, answer, most_runs):
    assert runs_made(stored, gain, question) <= most_runs
    row = stored.compare().comparisons[0]
    assert row.verdict == answer or getattr(row, answer)
    assert row.look and not row.ruled_out
    assert play(stored, {}, cap=200, question=question) == []


def test_another_question_goes_on_from_the_runs_of_the_first(stored):
    first = runs_made(stored, 0, "better")
    assert not stored.compare().comparisons[0].no_worse
    second = runs_made(stored, 0, "no-worse")
    row = stored.compare().comparisons[0]
    assert row.no_worse and row.n == first + second


@pytest.fixture
def screened_suite(stored):
    """Two workflows have run four tasks, and the file now holds a third beside the reference."""
    stored.suite("easy", "hard", "mixed", "new", workflows=workflows("direct", "plan"))
    for key in (DIRECT, SPEC):
        stored.add(key, [100] * 3, "easy")
        stored.add(key, [0] * 3, "hard")
    stored.add(DIRECT, [0] * 3, "mixed")
    stored.add(SPEC, [100] * 3, "mixed")
    return stored


def choose(stored, only=(), cells=()):
    benchmark = stored.benchmark.narrow(only)
    screening = choose_tasks(benchmark, stored.results.read_all(), cells)
    if screening:
        save_screening(screening, benchmark, stored.results)
    return screening


def test_the_runs_that_chose_the_tasks_do_not_decide(screened_suite):
    stored = screened_suite
    before = stored.compare(only=[SPEC]).comparisons[0]
    screening = choose(stored)
    assert (screening.tasks, screening.left_out) == (["mixed", "new"], ["easy", "hard"])
    assert stored.compare(only=[SPEC]).comparisons[0] == before
    for key in (DIRECT, PLAN):
        for task in screening.tasks:
            stored.add(key, [100] * 2, task)
    comparison = stored.compare()
    row = comparison.comparisons[0]
    assert (row.workflow_name, row.difference, row.n, row.against_n) == (PLAN, 0, 4, 4)
    assert (row.left_out_tasks, row.gain_that_matters) == (["easy", "hard"], 8)
    assert "says nothing about 2 other tasks: easy, hard" in comparison.notes[0]
    assert not stored.compare(SPEC, only=[PLAN]).comparisons[0].comparable
    assert choose(stored) == screening


def test_tasks_that_were_left_out_bar_a_pass_until_they_are_run_again(screened_suite):
    stored = screened_suite

    def status_after(*tasks):
        for task in tasks:
            for key in (DIRECT, PLAN):
                stored.add(key, [100] * 40, task)
        sides = scored_baselines(stored.benchmark, stored.results.read_all())
        pair = sides[PLAN], sides[DIRECT]
        return evaluate_gate(stored.benchmark, *pair, None, strict=True, scripted=False).status

    assert status_after(*choose(stored).tasks) == "inconclusive"
    assert status_after("easy", "hard") == "pass"
    assert stored.compare().comparisons[0].left_out_tasks == []


def test_a_reference_that_gets_no_new_runs_does_not_choose_the_tasks(screened_suite):
    stored = screened_suite
    stored.add(SPEC, [100], "easy")
    screening = choose(stored, only=["plan"])
    assert screening.left_out == ["easy"]
    assert not [run_id for run_id in screening.run_ids if run_id.startswith(DIRECT)]


def test_a_task_that_has_changed_is_unknown_again(stored):
    for key in (DIRECT, SPEC):
        stored.add(key, [100] * 3)
    assert choose(stored, cells=cells(prompt="harder")) is None
    assert choose(stored, cells=cells(judge="stricter")) is None
    with pytest.raises(ConfigError, match="no task is left"):
        choose(stored, cells=cells())


def test_a_task_that_was_left_out_comes_back_when_it_changes(stored):
    stored.suite("calc", "easy", "new", workflows=workflows("direct", "spec"))
    for key in (DIRECT, SPEC):
        for task in ("calc", "easy"):
            stored.add(key, [100] * 3, task)
    first = choose(stored, cells=cells())
    second = choose(stored, cells=cells(prompt="harder"))
    assert (first.left_out, second.left_out) == (["calc", "easy"], ["easy"])
    assert (second.tasks, second.run_ids) == (["calc", "new"], first.run_ids)


def test_runs_that_chose_the_tasks_are_not_topped_up_from_while_they_do_not_count(screened_suite):
    stored = screened_suite
    direct, _ = stored.benchmark.workflows
    pair = [replace(direct, at_base=True), replace(direct, version="2")]
    benchmark = replace(stored.benchmark, workflows=pair, base="main")
    screening = choose_tasks(benchmark, stored.results.read_all(), ())
    save_screening(screening, benchmark, stored.results)
    for task in ("easy", "hard", "mixed", "new"):
        stored.add("direct-v2", [100], task)
    assert runs_that_chose(benchmark, stored.results.read_all()) == set(screening.run_ids)
    for task in screening.left_out:
        stored.add(DIRECT, [100], task)
    assert not runs_that_chose(benchmark, stored.results.read_all())


def test_equal_workflows_of_which_one_uses_twice_the_tokens_end_with_keep(project):
    project.benchmark(
        prompt=None,
        tasks=[{"id": id, "prompt": id} for id in ("easy", "a", "b")],
        workflows=workflows("direct", "spec"),
        evaluation={"criteria": [{"name": "done", "command": "test -f done"}]},
        comparison={"min_difference": 30},
    )

    def rule(workflow, tokens):
        usage = {"input_tokens": tokens}
        replies = [{"write": {"done": ""}, "usage": usage}, {"text": "Done.", "usage": usage}]
        return {"when": {"workflow": workflow}, "replies": replies}

    project.files(
        {"twice.yaml": json.dumps({"rules": [rule("direct", 5000), rule("spec", 10000)]})}
    )
    run = ["run", "bench.yaml", "--local", "--model-script=twice.yaml", "--jobs=2"]
    project.bench(*run, "--task=easy", "--runs=2")
    done = project.bench(*run, "--question=better", "--informative")
    assert "leaves out 1 on which workflows score alike: easy" in done.stderr
    assert "Look 1 of" in done.stderr and "Spent so far: $" in done.stderr
    (row,) = json.loads(project.bench("compare", "bench.yaml", "--json").stdout)["comparisons"]
    assert (row["decision"], row["cost_ratio"], row["n"]) == ("keep", pytest.approx(2), 6)
    assert row["reason"].startswith(f"Keep {DIRECT}: {SPEC} costs 2.00 times as much")
    assert "no better on the 2 informative tasks of 3" in row["reason"]
