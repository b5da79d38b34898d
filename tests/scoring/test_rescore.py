import json
import signal

from tests.scoring.helpers import WORKS, details, scripted, submit
from tests.support import HALF_RIGHT, JUDGED, RIGHT, lines, rule

BOTH = {"criteria": [WORKS, *JUDGED["criteria"]]}


def rescore(project, *rules, more=(), code=0):
    args = ["rescore", "bench.yaml", project.place, "--json", *scripted(project, rules), *more]
    return json.loads(project.bench(*args, code=code).stdout)


def stored(project, key="manual-v1.0.0", below=""):
    (run,) = json.loads((project.results / below / f"{key}.json").read_text())["runs"]
    return run


def test_new_criteria_apply_to_a_workflow_that_is_gone_and_earlier_scores_are_kept(project):
    work = f"git worktree add -q ../side; printf '{HALF_RIGHT}' > ../side/calc.py"
    run = project.run(rule({"bash": work}))
    project.benchmark(evaluation=BOTH, workflows={"other": {"type": "direct"}})
    judge = rule({"score": 90}, agent="judge")
    assert rescore(project, judge, more=["--dry-run"])["runs"][0]["score"] is None
    (redone,) = rescore(project, judge)["runs"]
    assert (redone["previous_score"], redone["score"]) == (50, 70)
    assert redone["why"] == "criteria, judge changed"
    after = stored(project, "direct-v1.0.0", "scripted")
    assert [each["score"] for each in after["scorings"]] == [50, 70]
    assert (after["score"], after["metrics"]) == (70, run["metrics"])
    assert (details(run, 1).score, details(run).score) == (50, 70)
    assert json.loads(run.file("run.json").read_text()) == after
    assert rescore(project, judge) == {"runs": [], "up_to_date": 1, "refused": {}}


def test_a_failed_scoring_is_picked_up_and_no_later_failure_loses_the_score(project, endpoint):
    project.benchmark(evaluation=BOTH)
    project.use(endpoint, rule({"status": 400}, agent="judge"))
    run = submit(project, {"calc.py": RIGHT}, code=3)
    endpoint.play(rule({"score": 60}, agent="judge"))
    assert rescore(project)["runs"][0]["why"] == "not scored yet"
    good = stored(project)
    assert (good["score"], good["status"]) == (80, "completed")

    endpoint.play(rule({"status": 400}, agent="judge"))
    assert "The judge" in rescore(project, more=["--force"], code=3)["runs"][0]["error"]
    endpoint.play(rule({"score": 0}, agent="judge"))
    endpoint.on_request = lambda _: process.send_signal(signal.SIGINT)
    process = project.start("rescore", "bench.yaml", "--local", "--force")
    process.communicate()
    assert (process.returncode, stored(project), details(run).score) == (130, good, 80)


def test_rating_documents_later_does_not_pay_the_judge_again(project):
    project.benchmark(evaluation=BOTH, judge={"rubrics": False})
    run = submit(project, {"calc.py": RIGHT, "plan.md": "Add."}, rule({"score": 60}, agent="judge"))
    paid = len(lines(run.file("judge-ledger.jsonl")))
    project.benchmark(evaluation=BOTH)
    rules = rule({"score": 0}, agent="judge"), rule({"score": 2}, agent="rubric")
    assert rescore(project, *rules)["runs"][0]["score"] == 80
    assert details(run).rubrics["plan"].dimensions["feasibility"].score == 2
    assert {each["agent"] for each in lines(run.file("judge-ledger.jsonl"))[paid:]} == {"rubric"}


def test_runs_of_another_task_text_or_without_their_work_are_refused(project):
    run = submit(project, {"calc.py": RIGHT})
    before, criteria = stored(project), {"criteria": [{"name": "a", "command": "false"}]}
    project.benchmark(prompt="Write calc.py with sub(a, b).", evaluation=criteria)
    (reason,) = rescore(project, code=3)["refused"]
    assert "task prompt of `calc` changed" in reason
    run.file("work.tar.gz").unlink()
    (reason,) = rescore(project, code=3)["refused"]
    assert "not in the results folder" in reason
    assert stored(project) == before
