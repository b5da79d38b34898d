import json
import signal
import subprocess
import sys

import pytest
import structlog
from structlog.testing import LogCapture

import claude_workflow_bench as bench
from orchestrator.batch.batch import Batch
from tests.support import HALF_RIGHT, SOLVE, rule


def test_load_run_and_compare(project, capsys):
    project.benchmark(runs=1, workflows={name: {"type": "direct"} for name in ("direct", "other")})
    project.run_args(rule({"write": {"calc.py": HALF_RIGHT}}, workflow="direct"), rule(SOLVE))
    results = project.folder / "results"

    benchmark = bench.load(project.folder / "bench.yaml")
    assert (benchmark.tasks, benchmark.workflows) == (("calc",), ("direct", "other"))
    options = {"model_script": project.folder / "script.yaml", "results_dir": results}
    runs = bench.run(benchmark, engine="local", jobs=2, **options)
    assert [(run.workflow_name, run.score) for run in runs] == [("direct", 50), ("other", 100)]
    assert (runs[0].dir / "report.json").exists()
    assert bench.run(benchmark, resume=True, **options) == []

    comparison = bench.compare(benchmark, scripted=True, results_dir=results)
    assert "The model was scripted" in " ".join(comparison.notes)
    (verdict,) = comparison.verdicts
    assert (verdict.key, verdict.difference, verdict.verdict) == (
        "other-v1.0.0",
        50,
        "inconclusive",
    )
    assert capsys.readouterr().out == ""
    with pytest.raises(bench.BenchError, match="No baselines"):
        bench.compare(benchmark, results_dir=results)
    with pytest.raises(bench.BenchError, match="`engine` is `Local`"):
        bench.run(benchmark, engine="Local", **options)
    with pytest.raises(bench.BenchError, match="no workflow `absent`"):
        bench.run(benchmark, workflows="absent", **options)


def run_locally(project):
    project.run_args(rule(SOLVE))
    return bench.run(
        bench.load(project.folder / "bench.yaml"),
        runs=1,
        engine="local",
        model_script=project.folder / "script.yaml",
        results_dir=project.folder / "results",
    )


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_run_gives_the_caller_its_signal_handlers_back(project, monkeypatch, sent):
    monkeypatch.setattr("orchestrator.app.run.Batch.run", interrupted_by(sent))
    ours = {n: lambda *_: None for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    before = {number: signal.signal(number, handler) for number, handler in ours.items()}
    try:
        with pytest.raises(KeyboardInterrupt):
            run_locally(project)
        assert {number: signal.getsignal(number) for number in ours} == ours
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def interrupted_by(number):
    """Return the real `Batch.run`, with a signal sent as soon as the batch is under way."""
    real = Batch.run

    def run(batch, watcher):
        watcher.planned = lambda *_: signal.raise_signal(number)
        real(batch, watcher)

    return run


@pytest.fixture
def callers_log():
    """The events that reach a caller who has set structlog up to keep warnings only."""
    capture = LogCapture()
    structlog.configure(
        processors=[capture], wrapper_class=structlog.make_filtering_bound_logger("warning")
    )
    yield capture.entries
    structlog.reset_defaults()


def test_a_callers_structlog_keeps_working_and_the_debug_log_is_still_whole(
    project, monkeypatch, capsys, callers_log
):
    def crash(*_):
        structlog.get_logger("mine").warning("my_event")
        structlog.get_logger("mine").debug("my_detail")
        raise ZeroDivisionError

    monkeypatch.setattr(Batch, "run", crash)
    config = structlog.get_config()
    with pytest.raises(ZeroDivisionError) as raised:
        run_locally(project)
    assert structlog.get_config() == config
    assert [each["event"] for each in callers_log] == ["local_engine_unconfined", "my_event"]
    assert capsys.readouterr().err == ""
    (log,) = project.results.glob("scripted/runs/.logs/*.log")
    assert str(log) in raised.value.__notes__[0]
    assert "in crash" in log.read_text()
    assert "my_event" not in log.read_text()


def test_structlog_is_left_unconfigured_if_it_was(project):
    bench.load(project.folder / "bench.yaml")
    assert not structlog.is_configured()


USERS_SCRIPT = """\
import json
{before}
import claude_workflow_bench as bench

benchmark = bench.load("bench.yaml")
{between}
(run,) = bench.run(benchmark, runs=1, engine="local", model_script="script.yaml")
(baseline,) = bench.compare(benchmark, scripted=True).baselines
try:
    bench.load("absent.yaml")
except bench.BenchError:
    import orchestrator as again, sandbox.contract
    mine = [again is orchestrator, again.MINE, sandbox.contract.MINE]
    print(json.dumps([run.score, baseline.n, *mine]))
"""


@pytest.mark.parametrize(
    ("module", "when"), [("orchestrator.py", "before"), ("orchestrator/__init__.py", "between")]
)
def test_a_users_own_orchestrator_and_sandbox_work_beside_ours(project, module, when):
    imports = {"before": "", "between": "", when: "import orchestrator, sandbox.contract"}
    project.files(
        {module: "MINE = 1", "sandbox/__init__.py": "", "sandbox/contract.py": "MINE = 2"}
    )
    project.files({"mine.py": USERS_SCRIPT.format(**imports)})
    project.run_args(rule(SOLVE))
    done = subprocess.run(
        [sys.executable, "mine.py"], cwd=project.folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [100, 1, True, 1, 2]
