"""Only the comparisons that were asked for are corrected together."""

import json

from orchestrator.analysis import comparison
from tests.stored import printed

DIRECT, SPEC = "direct-v1.0.0", "spec-v9"


def with_old_versions(stored):
    workflows = {"direct": {"type": "direct"}, "spec": {"type": "direct", "version": "9"}}
    stored.project.benchmark(workflows=workflows)
    stored.add(DIRECT, [0] * 4)
    for version in range(1, 9):
        stored.add(f"spec-v{version}", [0, 100, 0, 50])
    stored.add(SPEC, [100] * 4)


def test_old_versions_do_not_take_the_verdict_from_the_present_one(stored):
    with_old_versions(stored)
    found = stored.compare()
    assert [(row.workflow_name, row.verdict) for row in found.leading] == [(SPEC, "better")]
    assert [row.workflow_name for row in found.baselines[:2]] == [DIRECT, SPEC]
    assert len(found.older) == 8
    shown = printed(stored.project, "compare", "bench.yaml")
    assert shown.index(found.leading[0].sentence) < shown.index("Older versions")


def test_one_pair_has_the_same_figures_in_compare_gate_and_report(stored):
    with_old_versions(stored)

    def ask(command, *args):
        return json.loads(stored.project.bench(command, "bench.yaml", *args).stdout)

    gate = ask("gate", "--json", "--candidate=spec-v3", f"--against={DIRECT}")["comparison"]
    assert ask("compare", "--json", "--only=spec-v3")["comparisons"] == [gate]
    assert ask("report", "--format=json", "--only=spec-v3")["comparisons"] == [gate]
    assert gate["sentence"] in printed(stored.project, "compare", "bench.yaml", "--only=spec-v3")


def test_several_chosen_baselines_find_their_reference_among_themselves(stored):
    with_old_versions(stored)
    (row,) = stored.compare(only=["spec", "spec-v2"]).comparisons
    assert (row.workflow_name, row.against) == (SPEC, "spec-v2")


def test_without_a_control_the_files_workflows_are_compared_with_each_other(stored):
    planning = {"type": "plan_then_implement", "version": "2"}
    stored.project.benchmark(workflows={"a": planning, "b": planning})
    for key in ("a-v1", "b-v2", "a-v2"):
        stored.add(key, [1, 2, 3])
    (row,) = stored.compare().leading
    assert (row.workflow_name, row.against) == ("a-v2", "b-v2")


def test_the_advice_on_runs_is_the_same_with_and_without_details(stored):
    stored.suite("a", "b")
    for task in "ab":
        stored.add(DIRECT, [52, 60, 68], task)
        stored.add(SPEC, [54, 62, 70], task)
    brief, full = (stored.compare(details=each).comparisons[0].sentence for each in (False, True))
    assert brief == full
    assert "per workflow and task" in brief


def test_baselines_are_not_matched_each_with_each(stored, monkeypatch):
    for version in range(30):
        stored.add(f"spec-v{version}", [version, 50])
    matched, match_runs = [], comparison.match_runs
    monkeypatch.setattr(
        comparison, "match_runs", lambda *sides: matched.append(sides) or match_runs(*sides)
    )
    assert stored.compare().highest_mean == ["spec-v29"]
    assert len(matched) <= 2 * 30


def test_an_edit_that_has_not_run_is_named_and_passes_no_gate(stored):
    stored.project.benchmark(workflows={"direct": {"type": "direct", "version": "auto"}})
    for key in ("direct-v1", "direct-v2"):
        stored.add(key, [100] * 3)
    assert "has changed since it last ran" in printed(stored.project, "compare", "bench.yaml")
    refusal = stored.project.bench("gate", "bench.yaml", code=2).stderr
    assert "Changed since the last run: direct." in refusal
