"""Notes on what differs between two baselines besides their workflows."""

from types import SimpleNamespace

import pytest

from orchestrator.inputs.fingerprints import environment_fields, task_fields, workflow_fields
from orchestrator.store.fields import WORKFLOW_FIELDS
from tests.report.reports import DIRECT, PLAN


def notes_with(stored, **fields):
    stored.add(DIRECT, [49, 50, 51])
    stored.add(PLAN, [79, 80, 81])
    with stored.results.editing(PLAN) as baseline:
        baseline.fingerprints[baseline.runs[0].work_fingerprint] |= fields
    return stored.compare().notes


@pytest.mark.parametrize(
    "field", ["memory", "cpus", "env", "user", "workdir", "depth", "a future setting"]
)
def test_any_difference_that_is_not_the_workflows_own_is_named(stored, field):
    notes = notes_with(stored, **{field: "other"}, **dict.fromkeys(WORKFLOW_FIELDS, "own"))
    assert notes == [f"{PLAN} also differs from {DIRECT} in {field}."]


def test_it_is_named_beside_a_difference_that_forbids_a_verdict(stored):
    assert notes_with(stored, commit="other", memory="1g") == [
        f"{PLAN} gets no verdict: it differs from {DIRECT} in commit.",
        f"{PLAN} also differs from {DIRECT} in memory.",
    ]


def test_the_workflows_own_fields_are_those_that_its_fingerprint_has(stored):
    benchmark = stored.benchmark
    (task,), (workflow,) = benchmark.tasks, benchmark.workflows
    files = SimpleNamespace(plugins_digest=None, files_digest=None, skills_digest=None)
    engine = SimpleNamespace(recipe=None, kind="local", claude_code_version="1")
    others = task_fields(task, None) | environment_fields(task, benchmark.developer, engine)
    assert WORKFLOW_FIELDS.issuperset(workflow_fields(workflow, files))
    assert WORKFLOW_FIELDS.isdisjoint(others)


def test_a_model_that_answered_in_place_of_another_is_named(stored):
    stored.add(DIRECT, [49, 50, 51])
    stored.add(PLAN, [79, 80, 81])
    with stored.results.editing(PLAN) as baseline:
        baseline.runs[0].metrics.substituted_models = {"large": ["small"]}
    note = f"In 1 of 3 runs of {PLAN}, small answered in place of large."
    assert stored.compare().notes == [note]
