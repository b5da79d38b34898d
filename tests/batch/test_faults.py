import json
import signal
import subprocess
import sys
import time

import pytest

from tests.support import JUDGED, ROOT, SOLVE, lines, rule, tool, wait_for

DOLLAR = {"usage": {"input_tokens": 5, "output_tokens": 99_999}}
FREE = {"usage": {}}


def stored(project, key="direct-v1.0.0", folder=""):
    return json.loads((project.results / folder / f"{key}.json").read_text())["runs"]


def test_waiting_out_a_rate_limit_is_not_the_workflows_time(project):
    project.benchmark(defaults={"timeout_seconds": 10})
    run = project.run(rule(*[{"status": 429}] * 3, {"status": 529}, SOLVE))
    assert run.ending == ("completed", "success", 100)
    assert [e["status"] for e in lines(run.file("ledger.jsonl"))] == [429] * 3 + [529, 200, 200]
    assert run["metrics"]["waited_ms"] > 10_000 > run["metrics"]["total_runtime_ms"]


def test_a_limit_that_persists_stops_the_batch_which_can_then_resume(project, endpoint):
    project.use(endpoint, rule({"status": 429}, loop=True))
    done = project.bench(*project.run_args(runs=2), code=3)
    assert "A rate limit did not pass" in done.stderr
    assert [run["score"] for run in stored(project)] == [None]
    endpoint.play(rule(SOLVE))
    assert [run["score"] for run in project.run_all(runs=2, more=["--resume"])] == [100, 100]
    assert [len(run["attempts"]) for run in stored(project)] == [1, 0]
    assert project.run_all(more=["--resume"]) == []


def test_a_resume_that_finds_nothing_does_not_pass_for_a_finished_batch(project):
    resume = ["run", "bench.yaml", "--local", "--resume"]
    assert "No batch has begun" in project.bench(*resume, code=2).stderr
    project.run(rule({"status": 404}, loop=True), code=3)
    assert "Give its --model-script again" in project.bench(*resume, code=2).stderr


def test_an_error_that_would_recur_is_paid_for_once_beside_a_healthy_workflow(project):
    project.benchmark(workflows={name: {"type": "direct"} for name in ("direct", "spawns")})
    spawn = tool("Agent", description="Look", prompt="Look", run_in_background=False)
    gone = rule({"status": 404}, agent="subagent", loop=True)
    script = gone, rule(spawn, workflow="spawns"), rule(SOLVE)
    runs = project.run_all(*script, runs=2, code=3)
    assert [(run["workflow_name"], run["score"]) for run in runs] == [
        ("direct", 100),
        ("spawns", None),
        ("direct", 100),
    ]


def test_our_failure_is_retried_so_often_and_its_spending_recorded(project, endpoint):
    project.use(endpoint, rule(SOLVE | DOLLAR, *[{"status": 500}] * 9))
    run = project.run(code=3, more=["--retries=1"])
    assert run.ending == ("infrastructure", "failure", None)
    (attempt,) = run["attempts"]
    assert attempt["total_cost_usd"] == run["metrics"]["total_cost_usd"] == 1
    assert run.file("attempts/1/transcript.jsonl").exists()


def test_a_run_that_was_killed_while_it_was_scored_is_not_paid_for_again(project, endpoint):
    project.benchmark(evaluation=JUDGED)
    project.env["TMPDIR"] = str(project.folder)
    project.use(endpoint, rule(SOLVE), rule({"score": 80, "delay_seconds": 200}, agent="judge"))
    process = project.start(*project.run_args())
    wait_for(lambda: endpoint.bodies("judge"))
    assert (
        "Another bench is at work" in project.bench(*project.run_args(), "--resume", code=2).stderr
    )
    process.kill()
    process.communicate()
    endpoint.play(rule({"score": 80}, agent="judge"))
    project.benchmark(evaluation=JUDGED, prompt="Another task")
    assert "task prompt" in project.bench(*project.run_args(), "--resume", code=2).stderr
    project.benchmark(evaluation=JUDGED)
    run = project.run(more=["--resume"])
    assert (run["score"], run["attempts"], len(endpoint.bodies())) == (80, [], 2)
    assert len(stored(project)) == 1


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_finished_work_survives_a_bench_that_is_stopped_while_it_exports(isolated, endpoint, stop):
    isolated.env["TMPDIR"] = str(isolated.folder)
    slow_export = {"bash": "head -c 30M /dev/urandom > .coverage"}
    isolated.use(endpoint, rule(SOLVE | slow_export))
    process = isolated.start(*isolated.run_args())
    record = wait_for(lambda: next(isolated.results.glob("runs/*/run.json"), None))
    while not json.loads(record.read_text())["termination_reason"]:
        time.sleep(0.01)
    assert not record.with_name("work.tar.gz").exists()
    process.send_signal(stop)
    process.communicate()
    run = isolated.run(more=["--resume"])
    assert (run["score"], run["metrics"]["total_tokens"]) == (100, endpoint.tokens)
    assert len(endpoint.requests) == 2


def test_max_cost_counts_the_judge_and_begins_no_run_that_it_would_cut_short(project):
    project.benchmark(evaluation=JUDGED)
    script = rule(SOLVE | DOLLAR, FREE), rule({"score": 80} | DOLLAR, agent="judge")
    done = project.bench(*project.run_args(*script, runs=4), "--max-cost=7", "--jobs=2", code=3)
    assert "4 run(s)" in done.stderr
    assert "Worst-case cost: $7.00" in done.stderr
    assert "Another run would pass the --max-cost of $7" in done.stderr
    assert [run["score"] for run in stored(project, folder="scripted")] == [80, 80]
    again = project.bench(*project.run_args(*script), "--resume", code=3)
    assert "Estimate from earlier runs: $6.00" in again.stderr
    assert len(stored(project, folder="scripted")) == 2, "what it has spent still counts"


def test_a_run_that_max_cost_cuts_short_has_no_score(project):
    run = project.run(rule(SOLVE | DOLLAR, DOLLAR), more=["--max-cost=0.5"], code=3)
    assert (run.ending, run["metrics"]["total_cost_usd"]) == (("cancelled", "failure", None), 1)


def test_an_unknown_price_is_null_and_holds_no_limit_until_the_user_gives_one(project):
    script = rule(SOLVE | DOLLAR, FREE)
    project.benchmark(defaults={"model": "claude-new-9"})
    assert (
        "no price is known"
        in project.bench(*project.run_args(script), "--max-cost=1", code=2).stderr
    )
    run = project.run(script)
    assert run["metrics"]["total_cost_usd"] is None
    assert "No price is known for claude-new-9" in run["notes"][0]
    prices = {"claude-new-9": {"input": 6, "output": 30}}
    project.benchmark(defaults={"model": "claude-new-9"}, prices=prices)
    assert project.run(script)["metrics"]["total_cost_usd"] == 3


@pytest.mark.slow
def test_until_decided_stops_at_a_verdict_and_a_baseline_limit_prunes(project):
    checks = {"criteria": [{"name": "written", "command": "test -f calc.py"}]}
    workflows = {name: {"type": "direct"} for name in ("direct", "good")}
    project.benchmark(workflows=workflows, evaluation=checks)
    script = rule(SOLVE, workflow="good"), rule({"text": "No."})
    runs = project.run_all(*script, runs=12, more=["--until-decided", "--jobs=2"])
    assert len(runs) < 24
    (row,) = json.loads(project.bench("compare", "bench.yaml", "--json").stdout)["comparisons"]
    assert row["verdict"] == "better"
    project.run(*script, more=["--workflow=good", "--baseline-limit=2"])
    assert len(stored(project, "good-v1.0.0", "scripted")) == 2
    assert len(stored(project, folder="scripted")) == len(runs) / 2


def test_a_prompt_needs_no_file(project):
    script = project.run_args(rule(SOLVE), rule({"score": 70}, agent="judge"))[-1]
    one_off = ["--prompt", "Write: {calc}.py", "--criterion", "Clean", "--local", "--json", script]
    (run,) = json.loads(project.bench("run", *one_off).stdout)["runs"]
    assert (run["workflow_name"], run["score"]) == ("direct", 70)
    assert "Write: {calc}.py" in project.bench("show", run["run_id"]).stdout


@pytest.mark.timeout(400)
@pytest.mark.slow
def test_chaos(image):
    command = [sys.executable, ROOT / "scripts/chaos.py", "--runs=6"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Stored: 6 runs" in done.stdout) == (0, True), (
        done.stdout + done.stderr
    )
