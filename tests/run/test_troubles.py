"""A trouble of bench's own, or of the model service's, is never charged to the workflow."""

import json
import tarfile

import psutil
import pytest

import claude_workflow_bench as bench
from orchestrator.agents.developer import Developer
from tests.support import SOLVE, Run, lines, rule, tool, wait_for
from tests.troubles import TroubledEndpoint, broken_off, error_reply, pause, refused

SLOW = pytest.mark.slow


@pytest.fixture
def service():
    with TroubledEndpoint() as server:
        yield server


def only_run(process):
    stdout, stderr = process.communicate()
    assert "Traceback" not in stderr, stderr
    (run,) = json.loads(stdout)["runs"]
    return Run(run)


def spawn(*, background):
    return tool("Agent", description="Write", prompt="Write it", run_in_background=background)


@pytest.mark.timeout(400)
@pytest.mark.parametrize("seconds", [16, pytest.param(150, marks=SLOW)])
def test_a_pause_counts_towards_neither_limit_nor_time(project, service, seconds):
    project.benchmark(defaults={"timeout_seconds": 15, "idle_timeout_seconds": 15})
    project.use(service, rule(SOLVE | {"delay_seconds": 1}))
    process = project.start(*project.run_args())
    wait_for(lambda: service.requests)
    pause(process, seconds)
    run = only_run(process)
    assert run.ending == ("completed", "success", 100)
    assert (run["attempts"], len(service.requests)) == ([], 2)
    assert run["duration_seconds"] < 15
    assert "bench was paused for" in run["notes"][0]


@SLOW
@pytest.mark.parametrize("step", ["set-up", "command", "checks"])
def test_a_pause_at_any_other_step_changes_nothing(project, service, step):
    mark = project.folder / "reached"

    def command(name):  # The free trial, which runs these commands too, has no run's folder.
        in_a_run = f"test -d {project.results}/runs/direct-*"
        return f"{in_a_run} && touch {mark}; sleep 1" if name == step else "true"

    check = {"name": "works", "command": f"{command('checks')}; test -f calc.py"}
    project.benchmark(
        defaults={"timeout_seconds": 15},
        evaluation={"criteria": [check | {"timeout_seconds": 10}]},
        workflows={"direct": {"type": "direct", "setup": [command("set-up")]}},
    )
    project.use(service, rule({"bash": command("command")}, SOLVE))
    process = project.start(*project.run_args(), "--retries=0")
    wait_for(mark.exists)
    pause(process, 16)
    assert only_run(process).ending == ("completed", "success", 100)


@SLOW
def test_checks_whose_box_was_frozen_are_made_again(project, service):
    mark = project.folder / "harness"
    command = f"test -f calc.py && echo $PPID > {mark} && sleep 4"
    project.benchmark(evaluation={"criteria": [{"name": "works", "command": command}]})
    project.use(service, rule(SOLVE))
    process = project.start(*project.run_args())
    harness = psutil.Process(int(wait_for(lambda: mark.exists() and mark.read_text())))
    pause(harness, 12)
    run = only_run(process)
    assert (run["score"], len(service.requests)) == (100, 2)
    assert "stood still" in run["scorings"][0]["error"]


def test_a_subagent_that_waits_behind_anothers_rate_limit_loses_nothing(project, service):
    def limit_the_worker_once(request, _):
        if request.caller.agent == "worker" and len(service.bodies()) == 2:
            return error_reply(429, "rate_limit_error", "Slow down", {"retry-after": "8"})
        return None

    # This makes Claude Code's ten minutes short, unless bench overrules it.
    project.benchmark(sandbox={"env": {"CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS": "3000"}})
    subagent = rule({"bash": "sleep 1"}, SOLVE, agent="subagent")
    project.use(service, rule(spawn(background=True)), subagent)
    service.trouble = limit_the_worker_once
    run = project.run(more=["--retries=0"])
    assert run.ending == ("completed", "success", 100)
    assert run["metrics"]["waited_ms"] >= 8000


def test_an_overload_inside_a_stream_is_waited_out_and_the_conversation_goes_on(project, service):
    def break_off_first_replies(request, body):
        return broken_off(body) if len(service.bodies(request.caller.agent)) == 1 else None

    project.use(service, rule(spawn(background=False)), rule(SOLVE, agent="subagent"))
    service.trouble = break_off_first_replies
    run = project.run()
    assert (run.ending, run["attempts"]) == (("completed", "success", 100), [])
    assert [each["exact"] for each in lines(run.file("ledger.jsonl"))].count(False) == 2
    assert run["metrics"]["waited_ms"] > 1000
    assert "HALF-SAID" not in run.file("transcript.jsonl").read_text()


def test_an_empty_account_stops_the_batch_at_once_ready_to_resume(project, service):
    def run_out_after_one_request(*_):
        message = "Your credit balance is too low to access the Anthropic API."
        paid = len(service.requests) == 1
        return None if paid else error_reply(400, "invalid_request_error", message)

    project.use(service, rule(SOLVE))
    service.trouble = run_out_after_one_request
    said = project.bench(*project.run_args(runs=2), code=3).stderr
    assert "out of credit" in said
    assert "--resume" in said
    assert "skipped" not in said
    assert len(service.requests) == 2
    service.trouble = lambda *_: None
    assert [run["score"] for run in project.run_all(runs=2, more=["--resume"])] == [100, 100]


def test_a_refusal_has_its_own_reason_which_the_comparison_counts(project, service):
    project.use(service, rule(SOLVE))
    service.trouble = lambda _, body: refused(body)
    assert project.run().ending == ("refusal", "partial", 100)
    comparison = json.loads(project.bench("compare", "bench.yaml", "--json").stdout)
    assert comparison["baselines"][0]["refusals"] == 1
    assert "safeguards ended 1 run" in project.bench("compare", "bench.yaml").stdout


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        ({"status": 400}, "Tell me the name."),
        pytest.param({"text": "Hm."}, "Which name?", marks=SLOW),
        pytest.param({"status": 400, "text": "prompt is too long"}, "Which name?", marks=SLOW),
    ],
)
def test_any_failure_of_the_model_that_knows_the_brief_leaves_no_score(project, failure, words):
    project.benchmark(brief="Call it calc.py.", developer={})
    script = rule(failure, agent="developer", loop=True), rule({"text": words}, SOLVE)
    run = project.run(*script, code=3, more=["--retries=0"])
    assert run.ending == ("infrastructure", "failure", None)
    assert "only the Developer's model knows the brief" in run["detail"]


def test_a_bug_is_not_paid_for_again_and_leaves_the_work_and_a_traceback(
    project, service, monkeypatch
):
    async def buggy(*_):
        raise KeyError("a bug")

    project.use(service, rule(SOLVE))
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr(Developer, "answer", buggy)
    runs = bench.run(bench.load("bench.yaml"), runs=2, engine="local")
    assert len(service.requests) == 2
    (run,) = runs
    assert (run.termination_reason, run.score) == ("infrastructure", None)
    with tarfile.open(run.dir / "work.tar.gz") as work:
        assert "work/workspace/calc.py" in work.getnames()
    (log,) = project.results.glob("runs/.logs/*.log")
    assert 'raise KeyError("a bug")' in log.read_text()
