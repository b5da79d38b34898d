"""Stored files, kept as they were written. A new format gets a new folder beside theirs."""

import json
import shutil
from pathlib import Path

from orchestrator.gateway.ledger import Ledger
from orchestrator.store.attempts import read_run
from orchestrator.store.batches import Journal
from orchestrator.store.details import read_details
from orchestrator.store.history import read_history
from orchestrator.store.results import Results
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.run_report import build_report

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
