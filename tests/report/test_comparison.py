import json
import os
import pty
import subprocess

import pytest
from scipy import stats

from tests.stored import printed
from tests.support import BENCH

DIRECT, PLAN, SPEC = [70, 74, 81, 68, 77], [72, 80, 69, 79, 75], [88, 92, 85, 95, 90]


def store(project, name, scores, *, version="1.0.0", day=1, folder="", judge=None, **run_keys):
    """Write a baseline in the oldest form: no format number, no tasks and no fingerprints."""
    runs = [
        {
            "run_id": f"{name}-{number}",
            "workflow_name": name,
            "score": score,
            "timestamp": f"2026-03-0{day}T10:00:00" + "Z" * (number % 2),
            "duration_seconds": 90,
            "metrics": {"total_tokens": 1000, "total_cost_usd": 0.5, "turn_count": 3},
            **{key: values[number] for key, values in run_keys.items()},
        }
        for number, score in enumerate(scores)
    ]
    baseline = {"workflow_name": name, "runs": runs, "stats": {"mean": 1, "n": 99}}
    if judge:
        scoring = {"fingerprint": "f", "timestamp": "2026-03-01T10:00:00Z", "criteria": []}
        scoring |= dict.fromkeys(["score", "passed", "judge_cost_usd", "error"])
        for run in runs:
            run["scorings"] = [scoring | {"judge_tokens": 0}]
        baseline["fingerprints"] = {"f": {"judge": judge}}
    project.files({f"results/calc/{folder}{name}-v{version}.json": json.dumps(baseline)})


def compare(project, *args):
    return json.loads(printed(project, "compare", "bench.yaml", "--json", *args))


def test_every_baseline_is_compared_with_direct_and_p_is_corrected(project):
    store(project, "a-plan", PLAN)
    store(project, "direct", [*DIRECT, None], day=2)
    store(project, "spec", SPEC)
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


def test_without_direct_the_oldest_is_the_reference(project):
    store(project, "spec", PLAN, version="1.1", day=2)
    store(project, "spec", SPEC, version="2.0", day=1)
    assert compare(project)["against"] == "spec-v2.0"
    done = project.bench("compare", "bench.yaml", "--against", "spec-v11", code=2)
    assert "Did you mean `spec-v1.1`?" in done.stderr


def test_different_judges_get_no_verdict(project):
    store(project, "direct", DIRECT, judge="one")
    store(project, "spec", SPEC, judge="another")
    result = compare(project)
    assert (result["comparisons"][0]["verdict"], result["comparisons"][0]["p_value"]) == (
        "inconclusive",
        None,
    )
    assert result["notes"][0].endswith("in judge.")


def test_only_common_tasks_are_compared(project):
    store(project, "direct", [50, 52, 0, 0], task=["a", "a", "hard", "hard"])
    store(project, "spec", [53, 55], task=["a", "a"])
    result = compare(project)
    assert result["comparisons"][0]["difference"] == 3
    assert "1 common task" in result["notes"][0]
    assert result["highest_mean"] == []


def test_the_bootstrap_changes_only_the_means_intervals_and_states_its_weakness(project):
    store(project, "direct", DIRECT)
    store(project, "spec", SPEC)
    usual, resampled = compare(project), compare(project, "--method=bootstrap")
    assert resampled["baselines"][0]["stats"]["ci_95"] == pytest.approx([70, 78], abs=0.5)
    assert resampled["comparisons"] == usual["comparisons"]
    assert "too narrow" in resampled["caveats"][0]
    assert "rare crash" in usual["caveats"][0]


def test_an_unknown_cost_is_not_counted_as_nothing(project):
    store(project, "direct", [1, 2], metrics=[{"total_cost_usd": 3}, {}])
    assert compare(project)["baselines"][0]["mean_cost_usd"] is None


def test_scripted_runs_are_read_only_when_asked_for_or_alone(project):
    assert "No baselines" in printed(project, "list", "bench.yaml")
    assert "No baselines" in project.bench("compare", "bench.yaml", code=2).stderr
    store(project, "rehearsal", SPEC, folder="scripted/")
    assert "scripted" in printed(project, "list", "bench.yaml")
    store(project, "direct", DIRECT)
    assert "rehearsal" not in printed(project, "list", "bench.yaml")
    listed = json.loads(printed(project, "list", "bench.yaml", "--scripted", "--json"))
    assert [row["workflow_name"] for row in listed["baselines"]] == ["rehearsal-v1.0.0"]


def test_stored_text_stays_text(project):
    store(project, "[red]x\x1b[2J", DIRECT)
    assert "[red]x\ufffd[2J-v1.0.0" in printed(project, "list", "bench.yaml")


def test_a_narrow_terminal_splits_no_key(project):
    store(project, "a-workflow-with-a-long-name", DIRECT)
    screen, terminal = pty.openpty()
    environment = os.environ | {"COLUMNS": "50", "TERM": "xterm"}
    command = [BENCH, "list", "bench.yaml"]
    subprocess.run(command, cwd=project.folder, env=environment, stdout=terminal, check=True)
    shown = os.read(screen, 65536).decode()
    os.close(screen)
    os.close(terminal)
    assert "a-workflow-with-a-long-name-v1.0.0" in shown
    assert "95% interval: 67.5 to 80.5" in shown
