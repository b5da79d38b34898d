import json

import pytest

from orchestrator.report.formats import as_markdown
from orchestrator.report.page import as_html
from tests.report.reports import DIRECT, PLAN, overview
from tests.stored import Stored, printed


@pytest.fixture
def stored(project):
    return Stored(project)


def test_the_decision_leads_and_no_interval_contradicts_it(stored, project):
    stored.add(DIRECT, [70, 75, 80, 85])
    stored.add(PLAN, [100] * 4, cost=3)
    terminal = printed(project, "compare", "bench.yaml")
    assert terminal.startswith(f"Adopt {PLAN}: it scores 22.5 points higher")
    for output in (terminal, as_markdown(overview(stored)), as_html(overview(stored))):
        assert output.index("Adopt") < output.index("95% interval")
        assert "no spread" in output and "39.8 to" not in output
        assert "dearer" in output and "per passing run" in output
    assert stored.compare().baselines[1].stats.ci_95[0] == pytest.approx(39.8, abs=0.1)


def test_an_undecided_comparison_names_a_command_that_adds_to_the_same_results(stored, project):
    project.benchmark(workflows={name: {"type": "direct"} for name in ("direct", "plan")})
    for key in (DIRECT, PLAN):
        stored.add(key, [70, 75, 80, 85])
    (project.folder / "results").rename(project.folder / "kept")
    first_line = printed(project, "compare", "bench.yaml", "--results-dir=kept").splitlines()[0]
    assert first_line.endswith("`bench run bench.yaml --results-dir kept --question better`.")


def test_tasks_shows_which_tasks_tell_workflows_apart(stored, project):
    scores = {
        "easy": ([100] * 3, [100, 99, 100]),
        "hard": ([0] * 3, [0] * 3),
        "stuck": ([50] * 3, [50] * 3),
        "split": ([0] * 9, [100]),
        "noisy": ([0, 100, 100], [100, 0, 100]),
        "young": ([100], [100]),
        "new": ([], []),
    }
    stored.suite(*scores)
    assert "unknown" in printed(project, "tasks", "bench.yaml")
    for task, (direct, plan) in scores.items():
        stored.add(DIRECT, direct, task)
        stored.add(PLAN, plan, task)
    tasks = json.loads(printed(project, "tasks", "bench.yaml", "--json"))["tasks"]
    assert [task["health"] for task in tasks] == [
        *("too_easy", "too_hard", "too_hard", "informative", "informative", "unknown", "unknown")
    ]
    assert (tasks[0]["mean_cost_usd"], tasks[-1]["mean_cost_usd"]) == (1.25, None)
    assert "alike on 3 of 7 tasks, at $3.75" in printed(project, "tasks", "bench.yaml")
