import pytest

from orchestrator.errors import ConfigError
from tests.config.samples import EXPERIMENT, SUITE


def test_each_evaluation_of_a_suite_runs_with_its_own_phases(load):
    benchmark = load(SUITE)
    assert (benchmark.name, benchmark.warnings) == ("text-tools", [])
    assert [(task.id, workflow.key) for task, workflow in benchmark.pairs()] == [
        ("wrap", "wrap-v1.10"),
        ("count", "direct-v1.10"),
        ("sort", "direct-v1.10"),
    ]
    wrap, direct = benchmark.workflows
    assert [(p.permission_mode, p.prompt, p.continue_session) for p in wrap.phases] == [
        ("plan", "Think first: {task}", True),
        ("acceptEdits", "Do this: {previous_result}", False),
    ]
    assert (wrap.settings.max_turns, direct.settings.max_turns) == (12, 2000)
    assert (wrap.settings.model, wrap.settings.max_budget_usd) == ("claude-haiku-5-5", 1.5)
    assert benchmark.developer.model == "claude-sonnet-5-6"
    assert [task.repository and task.repository.ref for task in benchmark.tasks] == [
        None,
        "0123456",
        None,
    ]


def test_narrowing_keeps_only_what_pairs_and_refuses_to_keep_nothing(load):
    benchmark = load(SUITE)
    assert [task.id for task in benchmark.narrow(["direct"]).tasks] == ["count", "sort"]
    assert [each.name for each in benchmark.narrow(tags=["text"]).workflows] == ["wrap"]
    with pytest.raises(ConfigError, match=r"nothing to run\. `direct` runs only on count, sort"):
        benchmark.narrow(["direct"], ["wrap"])


def test_an_experiment_is_one_task_with_judged_criteria(load):
    benchmark = load(EXPERIMENT)
    (task,) = benchmark.tasks
    assert (task.prompt, benchmark.runs) == ("Write a café menu parser.", 4)
    assert (benchmark.judge.model, benchmark.warnings) == ("claude-sonnet-5-6", [])
    assert [(c.name, c.kind, c.weight, c.description) for c in task.criteria] == [
        ("names", "judged", 0.75, "Naming: Names say what things are."),
        ("tests", "judged", 0.25, "tests"),
    ]
    assert [
        (w.name, w.type, w.settings.model, w.settings.max_turns) for w in benchmark.workflows
    ] == [
        ("quick", "direct", "claude-haiku-5-5", 9),
        ("careful", "plan_then_implement", "claude-sonnet-5-6", 30),
    ]


@pytest.mark.parametrize(
    ("form", "old", "new", "message"),
    [
        (SUITE, "max_budget_usd", "max_budget", r":5: defaults.max_budget: .*`max_budget_usd`"),
        (SUITE, "task: Count", "tsk: Count", r":22: evaluations\[1\].tsk: .*`task`"),
        (SUITE, "name: act", "name: think", r":17: evaluations\[0\].phases\[1\].name: .*twice"),
        (SUITE, "id: sort", "id: retired", r":27: evaluations\[3\].id: .*twice"),
        (SUITE, "id: wrap", "id: direct", r":21: evaluations\[1\].id: .*two workflows"),
        (SUITE, "type: direct", "type: multi_command", r":27: evaluations\[3\]: .*one phase"),
        (SUITE, "https://example.invalid/", "", r":23: evaluations\[1\].repository_source.url: "),
        (SUITE, "    task:", "    enabled: no\n    task:", r"this key already stands"),
        (EXPERIMENT, "id: tests", "id: names", r":10: judge_dimensions\[1\].id: .*twice"),
        (EXPERIMENT, "id: careful", "id: quick", r":13: configs\[1\].id: .*twice"),
        (EXPERIMENT, "config: 4", "config: 0", r":5: settings.runs_per_config: "),
    ],
    ids=lambda value: value[:12],
)
def test_an_error_is_told_in_the_words_of_the_form(load, form, old, new, message):
    with pytest.raises(ConfigError, match=message):
        load(form.replace(old, new))


@pytest.mark.parametrize(
    ("form", "old", "new", "warning"),
    [
        (
            SUITE,
            "first: {task}",
            "first: {task} {{tsak}}",
            ":16: evaluations[0].phases[0].prompt_template: `tsak` is no placeholder",
        ),
        (
            SUITE,
            "continue_session: false",
            "max_turns: 3",
            ":19: evaluations[0].phases[1].max_turns: `max_turns` has no effect here.",
        ),
        (
            SUITE,
            "    task:",
            "    owner: me\n    task:",
            ":10: evaluations[0].owner: `owner` has no effect here, nor in 3 more place(s).",
        ),
        (SUITE, "max_turns: 12", "workflow_type: direct", ":12: evaluations[0].workflow_type: "),
        (
            SUITE,
            "max_budget_usd",
            "question_timeout_seconds",
            ":5: defaults.question_timeout_seconds: `question_timeout_seconds` has no effect",
        ),
        (EXPERIMENT, "runs_per_config: 4", "output_html: true", ":5: settings.output_html: "),
    ],
    ids=lambda value: value[:12],
)
def test_a_key_without_effect_gets_one_warning_that_names_it(load, form, old, new, warning):
    (only,) = load(form.replace(old, new)).warnings
    assert warning in only


@pytest.mark.parametrize(
    ("form", "old", "place"),
    [
        (SUITE, "l: sonnet", ":6: defaults.developer_qa_model: "),
        (EXPERIMENT, "l: sonnet", ":6: settings.judge_model: "),
        (EXPERIMENT, "l: haiku", ":12: configs[0].model: "),
    ],
    ids=["developer", "judge", "worker"],
)
def test_a_clouds_id_is_taken_and_its_retirement_told_in_the_words_of_the_form(
    load, form, old, place
):
    current = load(form.replace(old, "l: us.anthropic.claude-sonnet-5-6"))
    assert current.warnings == load(form).warnings
    warnings = load(form.replace(old, "l: claude-sonnet-4-5@20250929")).warnings
    assert any(place in each and "a cloud sets its own day" in each for each in warnings)
