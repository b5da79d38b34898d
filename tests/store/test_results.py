import json
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orchestrator.bundles import digest
from orchestrator.config.load import load_benchmark
from orchestrator.errors import StorageError
from orchestrator.store.attempts import read_run
from orchestrator.store.records import Run
from orchestrator.store.results import Results
from orchestrator.store.storing import store_run
from tests.stored import printed
from tests.support import SOLVE, commit, phases, rule


def add(folder, run_id):
    results = Results(folder / "results", "calc", scripted=False)
    results.make_ready()
    run = Run(
        run_id=str(run_id),
        workflow_name="direct",
        score=50,
        timestamp=datetime.now(UTC),
        task="calc",
        work_fingerprint="w",
    )
    (workflow,) = load_benchmark(folder / "bench.yaml").workflows
    results.merge(workflow.key, run, {"w": {"model": "m"}}, workflow)


def test_processes_that_add_to_one_baseline_lose_nothing(project):
    with ProcessPoolExecutor(4) as pool:
        list(pool.map(add, [project.folder] * 40, range(40)))
    stored = json.loads((project.results / "direct-v1.0.0.json").read_text())
    assert sorted(int(run["run_id"]) for run in stored["runs"]) == list(range(40))
    assert (stored["format"], stored["stats"]["n"]) == (1, 40)


RUNS = st.builds(
    Run,
    run_id=st.text("abc", max_size=2),
    workflow_name=st.just("direct"),
    score=st.none() | st.floats(0, 100),
    timestamp=st.datetimes(datetime(2000, 1, 1), datetime(2100, 1, 1)),
    task=st.text(max_size=2),
    detail=st.text(),
    work_fingerprint=st.just("w"),
    added_by_another=st.integers(),
)


@settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(runs=st.lists(RUNS, min_size=1, max_size=5, unique_by=lambda r: r.run_id), data=st.data())
def test_merges_in_any_order_lose_change_and_double_nothing(project, runs, data):
    (workflow,) = load_benchmark(project.folder / "bench.yaml").workflows
    results = Results(Path(tempfile.mkdtemp(dir=project.folder)), "calc", scripted=False)
    for run in data.draw(st.permutations([*runs, *runs[:2]])):
        results.merge(workflow.key, run, {"w": {"model": "m"}}, workflow)
    stored = results.read(workflow.key)
    assert sorted(stored.runs, key=lambda r: r.run_id) == sorted(runs, key=lambda r: r.run_id)
    assert stored.stats["n"] == sum(run.score is not None for run in runs)


@pytest.mark.parametrize(
    ("name", "content", "stray"),
    [
        ("direct-vs-spec", '{"benchmark": "calc", "baselines": []}', True),
        ("last-run", '{"scripted": false, "runs": [{"workflow_name": "direct"}]}', True),
        ("still-being-written", "", True),
        ("list", "[1]", True),
        ("spec-v1.0", "", False),
        ("spec-v1.0", "{}", False),
        ("spec-vbeef", "", False),
        ("renamed", '{\n  "format": 1,\n  "workfl', False),
        ("renamed", '{"workflow_name": "spec", "runs": [1]}', False),
    ],
)
def test_a_stray_file_is_passed_over_and_a_damaged_baseline_is_not(project, name, content, stray):
    add(project.folder, 1)
    project.files({f"results/calc/{name}.json": content})
    results = Results(project.folder / "results", "calc", scripted=False)
    if stray:
        assert list(results.read_all()) == ["direct-v1.0.0"]
    else:
        with pytest.raises(StorageError, match="not a whole baseline"):
            results.read_all()


def test_a_full_disk_leaves_the_baseline_whole(project, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    add(project.folder, 1)
    before = (project.results / "direct-v1.0.0.json").read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StorageError, match="No space left"):
        add(project.folder, 2)
    assert [f.read_bytes() for f in project.results.iterdir() if f.is_file()] == [before]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('{"workflow_name": "direct", "runs": [{"score": 1}]}', "runs.0.run_id"),
        ('{"format": 2}', "Upgrade bench"),
    ],
)
def test_a_baseline_that_cannot_be_read_is_explained_and_left_alone(project, content, said):
    project.files({"results/calc/direct-v1.0.0.json": content})
    with pytest.raises(StorageError, match=said):
        Results(project.folder / "results", "calc", scripted=False).read_all()
    with pytest.raises(StorageError, match=said):
        add(project.folder, 1)
    assert (project.results / "direct-v1.0.0.json").read_text() == content


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('{"workflow_name": "direct", "runs": [{"run_', "not a whole baseline"),
        (
            '{"workflow_name": "d", "runs": [{"run_id": "a", "workflow_name": "d", "score": 1,'
            ' "timestamp": "2026-01-01T00:00:00"}]}',
            "do not record how they were made",
        ),
    ],
)
def test_a_baseline_that_cannot_be_added_to_is_left_alone(project, endpoint, content, said):
    project.files({"results/calc/direct-v1.0.0.json": content})
    project.use(endpoint, rule(SOLVE))
    assert said in project.bench(*project.run_args(), code=2).stderr
    assert (project.results / "direct-v1.0.0.json").read_text() == content
    assert endpoint.requests == []


def test_changed_work_needs_a_new_version_and_new_tasks_or_tests_do_not(project, endpoint):
    project.files({"plugin/commands/go.md": "Go"})
    commit(project.folder / "repo", {"a": "1"})
    step = {"name": "a", "prompt": "{task}"}
    same = {"workflows": phases(step, plugins=["plugin"]), "repository": "repo"}
    project.benchmark(**same)
    project.use(endpoint, rule(SOLVE))
    project.run()
    paid = len(endpoint.requests)
    project.files({"plugin/commands/.go.md.swp": "An editor's"})

    def refusal(**keys):
        project.benchmark(**same | keys)
        stderr = project.bench(*project.run_args(), code=2).stderr
        assert "--version" in stderr
        return [line.strip() for line in stderr.splitlines() if line.startswith("  ")]

    model, prompt = sorted(refusal(defaults={"model": "opus"}, prompt="Other"))
    assert model == "model: claude-sonnet-5-6 -> claude-opus-5-6"
    assert prompt.startswith("task prompt:")
    project.files({"plugin/commands/go.md": "Go faster"})
    commit(project.folder / "repo", {"a": "2"})
    assert [line.split(":")[0] for line in refusal()] == ["commit", "plugin contents"]
    assert len(endpoint.requests) == paid
    project.benchmark(workflows=phases(step))
    project.run(more=["--version", "1.1"])
    assert sorted(p.name for p in project.results.glob("*.json")) == [
        "flow-v1.0.0.json",
        "flow-v1.1.json",
    ]

    (project.results / "flow-v1.0.0.json").unlink()
    project.files({"hidden/test_more.py": "def test_a(): assert 0\ndef test_b(): assert 0"})
    tasks = [
        {"id": "calc", "prompt": "Write calc.py with add(a, b)."},
        {"id": "new", "prompt": "x"},
    ]
    project.benchmark(prompt=None, tasks=tasks, workflows=phases(step))
    stderr = project.bench(*project.run_args(), "--task=calc", "--version=1.1").stderr
    assert stderr.index("since they were scored: test contents") < stderr.index("started")
    comparison = json.loads(printed(project, "compare", "bench.yaml", "--json"))
    assert comparison["baselines"][0]["stats"] == {"mean": 50, "std": None, "ci_95": None, "n": 1}
    assert "1 older run left out" in printed(project, "list", "bench.yaml")


def test_a_run_that_is_stored_again_keeps_its_place_and_its_folder_agrees(project):
    for run_id in "abc":
        add(project.folder, run_id)
    results = Results(project.folder / "results", "calc", scripted=False)
    run = results.read("direct-v1.0.0").runs[0]
    run.score = 90
    store_run(results, "direct-v1.0.0", run, [{"judge": "new"}])
    baseline, folder = results.read("direct-v1.0.0"), results.run_folder("a")
    assert [each.score for each in baseline.runs] == [90, 50, 50]
    assert {"judge": "new"} in baseline.fingerprints.values()
    assert read_run(folder) == run
    assert json.loads(folder.report.read_text())["score"] == 90


def test_a_run_that_cannot_join_its_baseline_is_kept_in_its_folder(project):
    add(project.folder, "a")
    results = Results(project.folder / "results", "calc", scripted=False)
    (workflow,) = load_benchmark(project.folder / "bench.yaml").workflows
    (first,), work = results.read(workflow.key).runs, {"model": "another"}
    run = first.model_copy(update={"run_id": "b", "work_fingerprint": digest(work)})
    with pytest.raises(StorageError, match="The run is kept in"):
        store_run(results, workflow.key, run, [work], workflow)
    assert (results.read(workflow.key).runs, read_run(results.run_folder("b"))) == ([first], run)
