"""`matrix`, and the settings that it is most often used with."""

import pytest

from orchestrator.config.load import load_benchmark
from orchestrator.errors import ConfigError

TWO = {"mine": {"type": "plan_then_implement"}, "direct": {"type": "direct"}}
SQUARE = {"model": ["haiku", "sonnet"], "effort": ["low", "High"]}


def load(project, **keys):
    project.benchmark(**keys)
    return load_benchmark(project.folder / "bench.yaml")


def names(benchmark):
    return [each.name for each in benchmark.workflows]


def test_each_workflow_is_crossed_with_every_combination(project):
    benchmark = load(project, matrix=SQUARE, defaults={"model": "opus", "max_turns": 7})
    found = {w.key: (w.settings.model, w.settings.effort) for w in benchmark.workflows}
    assert found == {
        "direct+haiku+low-v1.0.0": ("claude-haiku-5-5", "low"),
        "direct+haiku+high-v1.0.0": ("claude-haiku-5-5", "high"),
        "direct+sonnet+low-v1.0.0": ("claude-sonnet-5-6", "low"),
        "direct+sonnet+high-v1.0.0": ("claude-sonnet-5-6", "high"),
    }
    assert {each.settings.max_turns for each in benchmark.workflows} == {7}


@pytest.mark.parametrize(
    ("matrix", "labels"),
    [
        ({"effort": [None, "low"], "model": ["opus[1m]"]}, ["default+opus-1m", "low+opus-1m"]),
        ({"max_turns": [20, None]}, ["max_turns-20", "max_turns-none"]),
        ({"max_budget_usd": [0.5, 2]}, ["max_budget_usd-0.5", "max_budget_usd-2"]),
        ({"claude_code": ["v0.2.200", "0.2.205"]}, ["0.2.200", "0.2.205"]),
        ({"system_prompt": {"plain": None, "very terse": "Be brief."}}, ["plain", "very-terse"]),
    ],
)
def test_how_cells_are_named(project, matrix, labels):
    assert names(load(project, matrix=matrix)) == [f"direct+{each}" for each in labels]


def test_a_workflow_keeps_a_setting_that_it_gives_itself(project):
    workflows = {"direct": {"type": "direct"}, "mine": {"type": "direct", "model": "sonnet"}}
    benchmark = load(project, matrix=SQUARE, workflows=workflows)
    assert benchmark.counterparts == {
        "mine+low": "direct+sonnet+low",
        "mine+high": "direct+sonnet+high",
    }


def test_a_reference_that_gives_a_setting_itself_serves_all_its_values(project):
    workflows = TWO | {"direct": {"type": "direct", "model": "opus"}}
    benchmark = load(project, matrix={"model": ["haiku", "sonnet"]}, workflows=workflows)
    assert benchmark.counterparts == {"mine+haiku": "direct", "mine+sonnet": "direct"}


def test_a_workflows_name_chooses_all_its_cells(project):
    benchmark = load(project, matrix={"model": ["haiku", "sonnet"]}, workflows=TWO)
    chosen = benchmark.narrow(["mine", "direct+haiku"])
    assert names(chosen) == ["mine+haiku", "mine+sonnet", "direct+haiku"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"matrix": {"models": ["a"]}}, r"matrix.models: unknown key. Did you mean `model`"),
        ({"matrix": {"model": []}}, "matrix.model: give at least one value"),
        ({"matrix": {"model": "haiku, sonnet"}}, "matrix.model: expected a list"),
        ({"matrix": {"effort": ["low", "hgih"]}}, r"matrix.effort\[1\]: .*Did you mean `high`"),
        ({"matrix": {"effort": ["low", "LOW"]}}, r"matrix.effort\[1\]: `low` is used twice"),
        ({"matrix": {"system_prompt": ["Be brief."]}}, "label each value"),
        ({"matrix": {"model": {"a/b": "haiku"}}}, "no slashes"),
        ({"matrix": {"model": ["claude-" + "x" * 57]}}, "too long. Give the values short labels"),
        ({"matrix": {"max_turns": [*range(1, 102)]}}, "101 cells, and the limit is 100"),
        (
            {
                "matrix": {"model": ["opus"]},
                "workflows": {"a": {"type": "direct", "model": "opus"}},
            },
            "every workflow gives its own `model`",
        ),
        (
            {"matrix": {"model": ["opus", "claude-sonnet-4-6"], "effort": ["low", "xhigh"]}},
            r"matrix.effort\[1\]: `claude-sonnet-4-6` has no effort `xhigh`. It has low, medium",
        ),
        (
            {"defaults": {"model": "claude-haiku-4-5-20251001", "effort": "low"}},
            "defaults.effort: .* takes no `effort` at all",
        ),
        ({"defaults": {"claude_code": "0.1.50"}}, "defaults.claude_code: bench cannot drive"),
        ({"defaults": {"claude_code": "2.1.358"}}, "a version of Claude Code itself"),
        ({"defaults": {"claude_code": "latest"}}, "no exact version"),
        ({"defaults": {"claude_code": "0.2.200 --pre"}}, "no exact version"),
    ],
)
def test_a_mistake_is_refused_with_its_place(project, keys, message):
    with pytest.raises(ConfigError, match=rf"bench.yaml:\d+: .*{message}"):
        load(project, **keys)


def test_stored_results_stay_readable_whatever_can_no_longer_run(project):
    project.benchmark(defaults={"claude_code": "0.1.50", "model": "claude-opus-4", "effort": "max"})
    assert names(load_benchmark(project.folder / "bench.yaml", inputs=False)) == ["direct"]
