"""Comparisons of baselines in the oldest stored form, through `compare --json`."""

import json

import pytest
from scipy import stats

from tests.stored import printed, store_oldest_form

DIRECT, PLAN, SPEC = [70, 74, 81, 68, 77], [72, 80, 69, 79, 75], [88, 92, 85, 95, 90]


def compare(project, *args):
    return json.loads(printed(project, "compare", "bench.yaml", "--json", *args))


def test_every_baseline_is_compared_with_direct_and_p_is_corrected(project):
    store_oldest_form(project, "a-plan", PLAN)
    store_oldest_form(project, "direct", [*DIRECT, None], day=2)
    store_oldest_form(project, "spec", SPEC)
    result = compare(project)
    direct = result["baselines"][0]
    assert (direct["workflow_name"], direct["unscored"]) == ("direct-v1.0.0", 1)
    assert (direct["stats"]["mean"], direct["stats"]["n"], direct["mean_cost_usd"]) == (74, 5, 0.5)
    plan, spec = result["comparisons"]
    assert (plan["difference"], plan["verdict"], plan["stars"]) == (1, "inconclusive", "")
    assert (spec["against"], spec["verdict"], spec["stars"]) == ("direct-v1.0.0", "better", "**")
    assert spec["p_value"] == pytest.approx(
        2 * stats.ttest_ind(SPEC, DIRECT, equal_var=False).pvalue
    )
    assert result["highest_mean"] == ["spec-v1.0.0"]
    against_spec = compare(project, "--against", "spec-v1.0.0")["comparisons"]
    assert [row["verdict"] for row in against_spec] == ["worse", "worse"]
    table = " ".join(printed(project, "compare", "bench.yaml").split())
    assert "direct-v1.0.0 74.0 67.5 to 80.5 5 (+1 unscored) $0.500 1m 30s" in table
    assert "spec-v1.0.0 +16.0 +7.9 to +24.1 0.002 ** better" in table
    assert table.endswith(
        "spec-v1.0.0 scores 16.0 points higher (7.9 to 24.1) than direct-v1.0.0 at about the same"
        " cost."
    )


def test_different_judges_get_no_verdict(project):
    store_oldest_form(project, "direct", DIRECT, judge="one")
    store_oldest_form(project, "spec", SPEC, judge="another")
    result = compare(project)
    assert (result["comparisons"][0]["verdict"], result["comparisons"][0]["p_value"]) == (
        "inconclusive",
        None,
    )
    assert result["notes"][0].endswith("in judge.")


def test_only_common_tasks_are_compared(project):
    store_oldest_form(project, "direct", [50, 52, 0, 0], task=["a", "a", "hard", "hard"])
    store_oldest_form(project, "spec", [53, 55], task=["a", "a"])
    result = compare(project)
    assert result["comparisons"][0]["difference"] == 3
    assert "1 common task" in result["notes"][0]
    assert result["highest_mean"] == []


def test_the_bootstrap_changes_only_the_means_intervals_and_states_its_weakness(project):
    store_oldest_form(project, "direct", DIRECT)
    store_oldest_form(project, "spec", SPEC)
    usual, resampled = compare(project), compare(project, "--method=bootstrap")
    assert resampled["baselines"][0]["stats"]["ci_95"] == pytest.approx([70, 78], abs=0.5)
    assert resampled["comparisons"] == usual["comparisons"]
    assert "too narrow" in resampled["caveats"][0]
    assert "rare crash" in usual["caveats"][0]


def test_an_unknown_cost_is_not_counted_as_nothing(project):
    store_oldest_form(project, "direct", [1, 2], metrics=[{"total_cost_usd": 3}, {}])
    assert compare(project)["baselines"][0]["mean_cost_usd"] is None
