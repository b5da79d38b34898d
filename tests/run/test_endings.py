import json
import signal
import tarfile
import time

import psutil
import pytest

from orchestrator.engines.docker import RUN_LABEL
from tests.support import KEY, SOLVE, Run, lines, rule, tool, wait_for


def test_a_run_that_ends_on_its_last_allowed_turn_is_complete(project):
    project.benchmark(defaults={"max_turns": 2})
    assert project.run(rule(SOLVE)).ending == ("completed", "success", 100)


def test_the_time_limit_ends_every_process_and_the_work_is_scored(anywhere):
    anywhere.benchmark(defaults={"timeout_seconds": 5})
    marker = str(anywhere.folder)  # Its name alone repeats between parallel test workers.
    forever = f"setsid bash -c 'while :; do echo {marker} >> log; sleep 0.1; done' & sleep 100"
    run = anywhere.run(rule(SOLVE | {"bash": forever}))
    assert run.ending == ("timeout", "partial", 100)
    assert run["metrics"]["total_tokens"] > 0
    with tarfile.open(run.file("work.tar.gz")) as tar:
        assert marker.encode() in tar.extractfile("work/workspace/log").read()
    assert not running(f"echo {marker}")


def running(text):
    return [
        p for p in psutil.process_iter(["cmdline"]) if text in " ".join(p.info["cmdline"] or ())
    ]


@pytest.mark.parametrize("mode", ["sdk", "cli"])
def test_a_worker_that_kills_itself_is_scored_on_what_it_left(project, mode):
    project.benchmark(defaults={"execution_mode": mode})
    run = project.run(rule(SOLVE, {"bash": "kill -9 $PPID"}))
    assert run.ending == ("crashed", "partial", 100)


def test_running_out_of_memory_is_named(isolated):
    isolated.benchmark(sandbox={"memory": "500m"})
    hog = "echo 1000 > /proc/$PPID/oom_score_adj; python3 -c \"b'x' * (1 << 30)\""
    assert isolated.run(rule(SOLVE, {"bash": hog})).ending == ("memory", "partial", 100)


def test_a_failure_of_the_service_has_no_score_and_the_batch_goes_on(project, endpoint):
    project.benchmark(prompt=None, tasks=[{"id": id, "prompt": id} for id in ("FIRST", "SECOND")])
    project.use(endpoint, rule(SOLVE, *[{"status": 500}] * 9, prompt="FIRST"), rule(SOLVE))
    first, second = project.run_all(code=3, more=["--retries=0"])
    assert first.ending == ("infrastructure", "failure", None)
    assert "answered 500" in first["detail"]
    assert first["metrics"]["total_cost_usd"] > 0
    assert second["score"] == 100
    stored = json.loads((project.results / "direct-v1.0.0.json").read_text())
    assert (len(stored["runs"]), stored["stats"]["n"], stored["stats"]["mean"]) == (2, 1, 100)


def test_a_run_that_leaves_too_much_is_scored_without_its_largest_files(anywhere):
    run = anywhere.run(rule(SOLVE | {"bash": "truncate -s 9G dump"}))
    assert run.ending == ("output_limit", "partial", 100)
    assert run["detail"].endswith("Dropped: workspace/dump")


@pytest.mark.parametrize(
    ("error", "score"),
    [({"status": 400, "text": "Could not process image"}, 100), ({"status": 529}, None)],
)
def test_a_subagents_error_voids_the_run_only_if_it_is_the_services(
    project, endpoint, error, score
):
    spawn = tool("Agent", description="Look", prompt="Look", run_in_background=False)
    project.use(endpoint, rule(spawn, SOLVE), rule(error, agent="subagent", loop=True))
    assert project.run(code=0 if score else 3, more=["--retries=0"])["score"] == score


def test_time_spent_waiting_for_a_service_that_then_fails_is_no_timeout(project):
    project.benchmark(defaults={"timeout_seconds": 5})
    run = project.run(rule({"status": 504, "delay_seconds": 7}), code=3, more=["--retries=0"])
    assert run.ending == ("infrastructure", "failure", None)


def test_a_wrong_key_stops_the_batch_and_is_named(project, endpoint):
    project.use(endpoint, rule({"status": 401}, loop=True))
    done = project.bench(*project.run_args(runs=5), code=2)
    assert "refused ANTHROPIC_API_KEY" in done.stderr
    assert KEY not in done.stderr + done.stdout
    assert len(endpoint.requests) == 1


def test_with_no_criteria_a_run_has_metrics_and_no_score(project):
    project.benchmark(evaluation=None)
    run = project.run(rule(SOLVE))
    assert (run.ending, run["status"]) == (("completed", "success", None), "completed")


def start_stuck(project, runs=1, before=SOLVE):
    """Start a batch whose last run sleeps, and return once it does."""
    marker = f"sleep 200 # {project.folder}"
    stuck = rule(before, {"bash": marker}, run=[runs])
    process = project.start(*project.run_args(stuck, rule(SOLVE), runs=runs), "--retries=0")
    wait_for(lambda: running(marker))
    return process, marker


def containers(engine, project):
    ids = [path.name for path in project.results.glob("scripted/runs/*-*")]
    return [
        c
        for id in ids
        for c in engine.containers.list(True, filters={"label": f"{RUN_LABEL}={id}"})
    ]


@pytest.mark.parametrize(
    ("place", "stop"),
    [("isolated", signal.SIGINT), ("project", signal.SIGTERM), ("project", signal.SIGHUP)],
)
def test_an_interrupt_keeps_finished_runs_and_leaves_nothing_running(request, place, stop):
    anywhere = request.getfixturevalue(place)
    process, marker = start_stuck(anywhere, runs=2)
    for _ in range(3):  # An impatient user.
        process.send_signal(stop)
        time.sleep(0.01)
    _, stderr = process.communicate()
    assert (process.returncode, "Traceback" in stderr) == (130, False)
    runs = json.loads((anywhere.results / "scripted/direct-v1.0.0.json").read_text())["runs"]
    endings = [(run["termination_reason"], run["score"]) for run in runs]
    assert endings == [("completed", 100), ("cancelled", None)]
    assert runs[1]["metrics"]["total_tokens"] > 0
    assert (anywhere.results / "scripted/runs" / runs[1]["run_id"] / "transcript.jsonl").exists()
    assert not running(marker)


def test_a_killed_host_leaves_nothing_running_locally(project):
    project.env["TMPDIR"] = str(project.folder)
    process, marker = start_stuck(project)
    process.kill()
    process.communicate()
    assert wait_for(lambda: not running(marker), 20)


def test_a_killed_host_leaves_no_container_running(isolated, engine):
    isolated.env["TMPDIR"] = str(isolated.folder)
    process, _ = start_stuck(isolated)
    (container,) = containers(engine, isolated)
    process.kill()
    process.communicate()
    assert container.wait(timeout=20)["StatusCode"] == 0
    container.remove(v=True)


def test_a_killed_container_is_our_failure_and_keeps_its_transcript(isolated, engine):
    process, _ = start_stuck(isolated)
    (container,) = containers(engine, isolated)
    container.kill()
    (run,) = json.loads(process.communicate()[0])["runs"]
    assert (process.returncode, run["termination_reason"], run["score"]) == (
        3,
        "infrastructure",
        None,
    )
    assert run["metrics"]["turn_count"] == 2
    assert any(m["type"] == "assistant" for m in lines(f"{run['dir']}/transcript.jsonl"))
    assert containers(engine, isolated) == []
    assert engine.volumes.list(filters={"label": f"{RUN_LABEL}={run['run_id']}"}) == []


def test_a_killed_container_is_not_put_down_to_memory_that_ran_out_earlier(isolated, engine):
    isolated.benchmark(sandbox={"memory": "500m"})
    hog = "choom -n 1000 -- python3 -c \"b'x' * (1 << 30)\"; sleep 5"
    process, _ = start_stuck(isolated, before={"bash": hog})
    (container,) = containers(engine, isolated)
    container.kill()
    (run,) = map(Run, json.loads(process.communicate()[0])["runs"])
    assert "Killed" in run.output()
    assert run.ending == ("infrastructure", "failure", None)
