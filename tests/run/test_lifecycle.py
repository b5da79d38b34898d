import json

from structlog.contextvars import merge_contextvars
from structlog.testing import capture_logs

import claude_workflow_bench as bench
from orchestrator.errors import EngineError
from orchestrator.run import launch
from tests.support import SOLVE, rule


def test_the_endpoint_is_stored_and_is_no_part_of_a_fingerprint(project, endpoint):
    scripted = project.run(rule(SOLVE))
    project.use(endpoint, rule(SOLVE))
    project.run()
    (served,) = json.loads((project.results / "direct-v1.0.0.json").read_text())["runs"]
    assert served["endpoint"] == endpoint.url.removeprefix("http://")
    assert scripted["endpoint"] is None
    assert served["work_fingerprint"] == scripted["work_fingerprint"]


def test_logs_name_the_run_its_phase_and_its_attempt_and_keep_the_error(project, monkeypatch):
    set_up, failures = launch.set_up, iter([True])

    async def flaky(*args):
        if next(failures, False):
            raise EngineError("The engine is away.")
        return await set_up(*args)

    monkeypatch.setattr(launch, "set_up", flaky)
    monkeypatch.chdir(project.folder)
    project.run_args(rule(SOLVE))
    with capture_logs([merge_contextvars]) as logs:
        benchmark = bench.load("bench.yaml")
        (run,) = bench.run(benchmark, runs=1, engine="local", model_script="script.yaml")
    events = {log["event"]: log for log in logs if log.get("run_id") == run.run_id}
    steps = ["attempt_raised", "box_set_up", "scoring_started", "run_stored"]
    assert [(events[step]["phase"], events[step]["attempt"]) for step in steps] == [
        ("working", 1),
        ("working", 2),
        ("scoring", 2),
        ("storing", 2),
    ]
    assert "EngineError: The engine is away." in events["attempt_raised"]["exception"]
    assert "The engine is away." in events["retrying"]["message"]
