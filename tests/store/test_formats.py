"""Stored files, kept as they were written. A new format gets a new folder beside theirs."""

import json
import shutil
import tarfile
from pathlib import Path

from orchestrator.gateway.ledger import Ledger
from orchestrator.store.attempts import read_run
from orchestrator.store.batches import Journal
from orchestrator.store.details import read_details
from orchestrator.store.history import read_history
from orchestrator.store.results import Results
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.run_report import build_report
from tests.support import SOLVE, rule

STORED = Path(__file__).with_name("format-1")


def holds(new, old):
    """Tell whether all that was stored is still there. Keys may have been added."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def is_whole(record, name):
    return holds(record.model_dump(mode="json"), json.loads((STORED / name).read_text()))


def test_a_baseline_its_history_and_a_journal_open_whole(tmp_path):
    shutil.copytree(STORED, tmp_path / "calc", ignore=shutil.ignore_patterns("batch.json"))
    results = Results(tmp_path, "calc", scripted=False)
    assert is_whole(results.read("direct-v1.0.0"), "direct-v1.0.0.json")
    assert [entry.key for entry in read_history(results, {})] == ["direct-v1.0.0"]
    assert is_whole(Journal.model_validate_json((STORED / "batch.json").read_text()), "batch.json")


def test_a_runs_folder_opens_whole():
    folder = RunFolder(STORED / "run")
    run = read_run(folder)
    assert is_whole(run, "run/run.json")
    assert is_whole(read_details(folder), "run/scoring.json")
    assert is_whole(build_report(run, folder), "run/report.json")
    assert Ledger.read(folder.ledger).tokens == run.metrics.total_tokens > 0


def test_results_of_the_first_release_open_whole_are_rescored_and_take_new_runs(isolated):
    """The archive holds a benchmark with most settings, and what 1e38b71 stored for it."""
    with tarfile.open(STORED / "project.tar.gz") as archive:
        archive.extractall(isolated.folder, filter="data")
    files = sorted(isolated.results.glob("scripted/*.json"))
    before = [json.loads(file.read_text()) for file in files]
    assert len(before) == 2

    new_runs = isolated.run_all(more=["--model-script=script.yaml", "--jobs=2"])
    assert [run["score"] for run in new_runs] == [60, 60]
    for old, file in zip(before, files, strict=True):
        now = json.loads(file.read_text())
        assert now["fingerprints"] == old["fingerprints"]
        assert holds(now["runs"][0], old["runs"][0])
        assert now["stats"]["n"] == 2

    again = ["rescore", "bench.yaml", "--force", "--model-script=script.yaml", "--workflow=mine"]
    rescored = json.loads(isolated.bench(*again, "--json").stdout)["runs"]
    assert [run["score"] for run in rescored] == [60, 60]
    old_folder = RunFolder(isolated.results / "scripted/runs" / before[1]["runs"][0]["run_id"])
    assert read_details(old_folder).files == read_details(old_folder, 1).files == ["NOTES.rst"]


def test_the_first_releases_baseline_of_a_plugin_with_a_readme_takes_new_runs(project, endpoint):
    """1e38b71 wrote the archive's results, and its digest of the plugin covers the README."""
    with tarfile.open(STORED / "plugin-with-readme.tar.gz") as archive:
        archive.extractall(project.folder, filter="data")
    # As a real model's baseline it would refuse other work, where a rehearsal's makes room.
    file = (project.results / "scripted/mine-v1.0.0.json").rename(
        project.results / "mine-v1.0.0.json"
    )
    before = json.loads(file.read_text())
    project.use(endpoint, rule({"bash": "find ../../inputs -type f"}, SOLVE))
    seen_by_worker = project.run().output()
    assert "go.md" in seen_by_worker
    assert "README" not in seen_by_worker and "ci.yml" not in seen_by_worker

    project.files({"plugin/README.md": "Better words."})
    project.run()
    now = json.loads(file.read_text())
    assert now["fingerprints"] == before["fingerprints"]
    assert holds(now["runs"][0], before["runs"][0])
    assert (now["format"], now["stats"]["n"]) == (1, 3)

    project.files({"plugin/commands/go.md": "Hurry: $ARGUMENTS"})
    assert "changed commands/go.md" in project.bench(*project.run_args(), code=2).stderr
