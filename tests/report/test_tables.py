import pytest

from orchestrator.errors import ConfigError
from orchestrator.report import console, tables
from orchestrator.units import percent, signed
from tests.stored import Stored, printed

DIRECT, SPEC = "direct-v1.0.0", "spec-v1.0.0"
LOW, HIGH = [70, 74, 81, 68, 77], [88, 92, 85, 95, 100]


@pytest.fixture
def stored(project):
    return Stored(project)


def test_rubrics_and_other_differences_are_details_and_unrated_rows_are_left_out(stored, project):
    stored.add(DIRECT, LOW)
    stored.add(SPEC, HIGH, rubrics={"spec": {"clear": 4, "whole": None}})
    short, long = (printed(project, "compare", "bench.yaml", *more) for more in ([], ["--details"]))
    for detail in ("spec: clear", "criterion works", "Highest mean"):
        assert detail in long and detail not in short
    assert "spec: whole" not in long
    assert "Not beaten on both mean score and cost: spec-v1.0.0." in short


def test_a_suite_shows_its_tasks_and_can_be_filtered(stored, capsys, monkeypatch):
    stored.suite("a", "b")
    for key, task, scores in (
        (DIRECT, "a", LOW),
        (DIRECT, "b", [0, 100]),
        (DIRECT, "gone", [1]),
        (SPEC, "a", HIGH),
        (SPEC, "b", [100, 100, None]),
    ):
        stored.add(key, scores, task)
    monkeypatch.setattr(tables, "console", console.console.__wrapped__)
    tables.print_comparison(stored.compare())
    shown = " ".join(capsys.readouterr().out.split())
    assert "b 50.0 (1/2 pass) 100.0 (2/2 pass)" in shown
    assert "2 common tasks, without gone." in shown
    assert stored.compare(tags=["tag-a"]).comparisons[0].difference == 18
    assert stored.compare(tasks=["b", "gone"]).baselines[0].stats.n == 3
    with pytest.raises(ConfigError, match="Did you mean `gone`"):
        stored.compare(tasks=["gon"])


def test_rounding_hides_no_sign_and_no_failure():
    assert [signed(0.01), signed(-0.01), signed(-0.0)] == ["+0.0", "-0.0", "0.0"]
    assert [percent(99.9), percent(100), percent(0.1)] == ["99%", "100%", "1%"]
