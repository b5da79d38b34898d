from tests.scoring.helpers import WORKS, details, submit
from tests.support import RIGHT, SOLVE, rule, tool

NOT_APPLICABLE = {"actionability": None, "granularity": None, "dependencies": None}


def test_plan_modes_plan_is_rated_beside_the_score(project):
    project.benchmark(workflows={"plan": {"type": "plan_then_implement"}})
    run = project.run(
        rule({"score": 4}, agent="rubric", prompt="THE-PLAN"),
        rule({"write": {"{{plan_file}}": "THE-PLAN"}}, tool("ExitPlanMode"), phase="planning"),
        rule(SOLVE),
    )
    (scoring,) = run["scorings"]
    assert scoring["rubrics"] == {
        "spec": {"completeness": None, "clarity": None, "testability": None},
        "plan": {"feasibility": 4, "detail_level": 4, "phase_organisation": 4},
        "tasks": NOT_APPLICABLE,
    }
    assert (run["score"], scoring["measures"]["functions"]) == (100, 1)
    assert scoring["judge_tokens"] > 0
    assert details(run).rubrics["plan"].dimensions["feasibility"].reason == "Scripted."


def test_a_weight_counts_if_the_document_is_there_and_a_failure_without_one_is_no_loss(project):
    rubrics = {"spec": {"weight": 1}, "plan": {"weight": 6}}
    project.benchmark(evaluation={"criteria": [WORKS], "rubrics": rubrics})
    files = {"calc.py": RIGHT, "spec.md": "Add.", "tasks.md": "- add"}
    rules = rule({"score": 3}, agent="rubric", phase="spec"), rule({"status": 400}, agent="rubric")
    run = submit(project, files, *rules)
    (scoring,) = run["scorings"]
    assert [each["score"] for each in scoring["criteria"]] == [100, 50, None]
    assert (run["score"], run["status"]) == (75, "completed")
    assert (scoring["rubrics"]["tasks"], scoring["rubrics_fingerprint"]) == (NOT_APPLICABLE, None)
    assert [note.split(".")[0] for note in scoring["notes"]] == [
        "No plan was found, so its weight went to the others",
        "The rubric `tasks` is N/A",
    ]


def test_a_weighted_rubric_that_fails_leaves_the_run_unscored(project):
    project.benchmark(evaluation={"criteria": [WORKS], "rubrics": {"spec": {"weight": 1}}})
    files = {"calc.py": RIGHT, "spec.md": "Add."}
    run = submit(project, files, rule({"score": 6}, agent="rubric"), code=3)
    assert (run["score"], run["status"]) == (None, "failed")
    assert set(run["scorings"][0]["rubrics"]["spec"].values()) == {None}


def test_a_document_too_large_to_rate_does_not_save_wrong_work_from_its_score(project):
    project.benchmark(evaluation={"criteria": [WORKS], "rubrics": {"spec": {"weight": 1}}})
    files = {"calc.py": "add = max", "spec.md": "Add.\n" * 50_000}
    run = submit(project, files, rule({"score": 5}, agent="rubric"))
    assert (run["score"], run["status"]) == (0, "completed")
    assert "too large" in run["scorings"][0]["notes"][0]
