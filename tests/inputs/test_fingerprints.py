"""Every setting is in a fingerprint, and one at its old behaviour adds nothing."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from orchestrator.config.evaluation import JudgeSettings
from orchestrator.config.load import load_benchmark
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.config.schema import DeveloperSettings, Settings
from orchestrator.inputs.fingerprints import environment_fields, workflow_fields
from orchestrator.inputs.versions import content_version
from orchestrator.inputs.workflow_files import WorkflowFiles
from orchestrator.scoring.fingerprint import scoring_fingerprint

ENGINE = SimpleNamespace(recipe="recipe", kind="isolated", claude_code_version="1")
FILES = WorkflowFiles(None, [], "", "")
IN_THE_IMAGE_RECIPE = {"image", "dockerfile", "packages", "setup"}
ONLY_PERMIT_A_RUN = {"allow_broken"}


@pytest.fixture
def benchmark(project):
    project.benchmark(developer={}, evaluation={"criteria": [{"name": "a", "description": "b"}]})
    return load_benchmark(project.folder / "bench.yaml")


def changed(settings, name):
    other = [SimpleNamespace(match="a", reply="b")] if name == "answers" else "other"
    return settings.model_copy(update={name: other})


@pytest.mark.parametrize("name", sorted(Settings.model_fields.keys() - ONLY_PERMIT_A_RUN))
def test_each_setting_of_a_workflow_is_in_the_work_fingerprint(benchmark, name):
    (workflow,) = benchmark.workflows
    other = replace(workflow, settings=changed(workflow.settings, name))
    assert workflow_fields(other, FILES) != workflow_fields(workflow, FILES)


def test_each_setting_of_the_sandbox_and_the_developer_is_in_the_work_fingerprint(benchmark):
    (task,), developer = benchmark.tasks, benchmark.developer
    usual = environment_fields(task, developer, ENGINE)
    for name in SandboxSettings.model_fields.keys() - IN_THE_IMAGE_RECIPE:
        other = replace(task, sandbox=changed(task.sandbox, name))
        assert environment_fields(other, developer, ENGINE) != usual, name
    for name in DeveloperSettings.model_fields:
        assert environment_fields(task, changed(developer, name), ENGINE) != usual, name


def test_each_setting_of_the_judge_is_in_the_scoring_fingerprint(benchmark):
    evaluation, judge = benchmark.tasks[0].evaluation, benchmark.judge
    usual = scoring_fingerprint(evaluation, judge, [])
    for name in JudgeSettings.model_fields.keys() - {"rubrics"}:  # Those change no score.
        assert scoring_fingerprint(evaluation, changed(judge, name), []) != usual, name


def test_a_new_setting_adds_a_field_only_when_it_is_used(benchmark):
    (workflow,) = benchmark.workflows
    usual = workflow_fields(workflow, FILES)
    assert "without" not in usual
    assert workflow_fields(replace(workflow, without=["a"]), FILES) == usual | {"without": ["a"]}


def test_a_release_has_one_fingerprint_and_one_version_whatever_bench_pins(benchmark, monkeypatch):
    def identity(release):
        settings = workflow.settings.model_copy(update={"claude_code": release})
        chosen = replace(workflow, settings=settings)
        return workflow_fields(chosen, FILES), content_version(chosen, FILES)

    (workflow,) = benchmark.workflows
    monkeypatch.setattr("orchestrator.config.benchmark.PINNED_RELEASE", "0.2.205")
    stored, ahead = identity(None), identity("0.3.0")
    assert stored[0].keys().isdisjoint(["effort", "system_prompt", "claude_code"])
    assert identity("0.2.205") == stored != ahead
    monkeypatch.setattr("orchestrator.config.benchmark.PINNED_RELEASE", "0.3.0")
    assert (identity("0.2.205"), identity(None)) == (stored, ahead)
