"""What stored runs of an ablation show, in the terminal and in the report."""

import json

import pytest

from orchestrator.analysis.ablation import parts_to_leave_out, summarise_ablation
from orchestrator.report.ablation import conclusions
from orchestrator.stats.factorial import plan_arms
from orchestrator.store.ablations import Ablation, AblationOptions, ChosenPart
from tests.stored import Stored, printed

NAMES = ["CLAUDE.md#<b>$Needed$</b>", "skill:dear", "hook:Stop"]


@pytest.fixture
def ablation(project):
    """An experiment in which the first part is needed, the second is dear and the third hurts."""
    stored = Stored(project)
    parts = [ChosenPart(name=name, kind="skill", members=[name], tokens=100) for name in NAMES]
    parts.insert(1, ChosenPart(name="phase:plan", kind="phase", held_fixed="it is needed."))
    ablation = Ablation(
        workflow="flow",
        options=AblationOptions(),
        tasks=["calc"],
        parts=parts,
        arms=plan_arms(3),
        repeats=4,
        min_difference=30,
        fingerprint={},
    )
    ablation.save(stored.results)
    stored.results = ablation.experiment(stored.results)
    for label, (needed, dear, hurts) in zip(ablation.arm_labels, ablation.arms, strict=True):
        scores = [30 + 50 * needed - 20 * hurts + noise for noise in (-2, -1, 1, 2)]
        stored.add(ablation.key(label), scores, cost=1 + dear)
    return ablation


def confirm(project, ablation, lean_scores):
    stored = Stored(project)
    results = stored.results
    ablation.left_out, ablation.finished = parts_to_leave_out(ablation, results), True
    stored.results = ablation.confirmation(results)
    if lean_scores:
        stored.add(ablation.key("whole"), [90] * len(lean_scores))
        stored.add(ablation.key("lean"), lean_scores)
    return summarise_ablation(ablation, results)


def test_each_part_gets_its_verdicts_and_the_lean_workflow_keeps_what_helps(project, ablation):
    result = confirm(project, ablation, [])
    assert [(p.effect, p.verdict, p.cost_verdict, p.in_lean) for p in result.parts] == [
        (50, "helps", "inconclusive", True),
        (None, None, None, True),
        (0, "inconclusive", "dearer", False),
        (-20, "hurts", "inconclusive", False),
    ]
    assert "leaves out skill:dear, hook:Stop, about 200 tokens" in "\n".join(conclusions(result))


@pytest.mark.parametrize(
    ("scores", "outcome", "opening"),
    [
        ([90] * 20, "confirmed", "Confirmed: on 40 fresh runs"),
        ([90] * 3, "unconfirmed", "Not confirmed: on 6 fresh runs"),
        ([], "unconfirmed", "Not confirmed: it has not been run"),
        ([10] * 8, "worse", "Worse: on 16 fresh runs it is -80.0 points"),
    ],
)
def test_only_a_loss_that_is_ruled_out_confirms(project, ablation, scores, outcome, opening):
    result = confirm(project, ablation, scores)
    assert result.lean.outcome == outcome
    assert list(conclusions(result))[-1].startswith(opening)


@pytest.mark.parametrize(
    ("score", "left_out", "sentence"),
    [(0, [], "Every run scored 0"), (100, NAMES, "Every run scored 100")],
)
def test_tasks_too_hard_or_too_easy_are_named(project, ablation, score, left_out, sentence):
    ablation.id, stored = "another", Stored(project)
    stored.results = ablation.experiment(stored.results)
    for label in ablation.arm_labels:
        stored.add(ablation.key(label), [score] * 4)
    result = confirm(project, ablation, [])
    assert (result.mean_score, ablation.left_out) == (score, left_out)
    assert sentence in "\n".join(conclusions(result))


def test_the_report_shows_an_ablation_although_no_baseline_is_stored(project, ablation):
    def report(form):
        printed(project, "report", "bench.yaml", "--output=report", f"--format={form}")
        return (project.folder / "report").read_text()

    assert json.loads(report("json"))["ablations"][0]["parts"][0]["verdict"] == "helps"
    assert "## The parts of flow" in report("markdown")
    page = report("html")
    assert page.count("<svg") == 2 and "<b>$Needed" not in page
    assert "CLAUDE.md#&lt;b&gt;$Needed$&lt;/b&gt;: helps" in page and "skill:dear: dearer" in page
    assert "phase:plan is held fixed: it is needed." in page
