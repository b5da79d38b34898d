import json

import pytest

from orchestrator.analysis.trend import trends
from orchestrator.errors import StorageError
from orchestrator.store.batches import BatchOptions, Journal, PlannedRun
from orchestrator.store.history import read_history, record_batch
from orchestrator.store.prune import prune
from tests.stored import Stored, printed

KEY = "direct-v1.0.0"
NOISE = [-6, -3, 0, 3, 6]


@pytest.fixture
def stored(project):
    return Stored(project)


def batch(stored, name, scores, key=KEY, **keys):
    runs = stored.add(key, scores, evaluation_id=name, **keys)
    record_batch(stored.results, name, runs, {run.run_id: key for run in runs})
    return runs


def history(stored):
    return read_history(stored.results, stored.results.read_all())


def trend(stored, means, **keys):
    for mean in means:
        batch(stored, f"batch-{len(history(stored))}", [mean + each for each in NOISE], **keys)
    (found,) = trends(history(stored), 20)
    return found


def with_files(stored, runs):
    for run in runs:
        stored.results.save(run)
        stored.results.run_folder(run.run_id).work_archive.write_bytes(b"x" * 1000)
    return [stored.results.run_folder(run.run_id) for run in runs]


def test_a_resumed_batch_replaces_its_first_record(stored):
    first = batch(stored, "one", [100, None], rubrics={"plan": {"clear": 2}})
    runs = first + stored.add(KEY, [50], evaluation_id="one", rubrics={"plan": {"clear": 5}})
    record_batch(stored.results, "one", runs, {run.run_id: KEY for run in runs})
    (line,) = map(json.loads, stored.results.history.read_text().splitlines())
    assert (line["score"], line["pass_rate"], len(line["runs"])) == (75, 50, 3)
    assert line["rubrics"] == {"plan": {"clear": 3.5}}
    assert line["timestamp"] == "2026-03-01T00:00:00Z"


def test_history_follows_a_rescoring_and_outlives_pruning_even_of_a_killed_batch(stored):
    batch(stored, "one", [10, 20])
    stored.add(KEY, [30, 40], evaluation_id="killed")
    stored.rescore(KEY, [11, 21, 31, 41], "new")
    before = history(stored)
    assert [entry.score for entry in before] == [16, 36]
    for keep in (1, 0):
        prune(stored.results, keep)
        assert history(stored) == before
    assert stored.results.read(KEY).runs == []


def test_a_sudden_drop_is_flagged_across_versions(stored, project):
    assert "no drop beyond chance" in trend(stored, [80, 81, 79]).notes[0]
    found = trend(stored, [60], key="direct-v2.0")
    assert [row.drop and row.drop.difference for row in found.batches] == [None] * 3 + [-20]
    shown = " ".join(printed(project, "history", "bench.yaml", "--last=2").split())
    assert "2026-03-01 00:15 direct-v2.0 5 1 60.0 0% $1.00 drop" in shown


def test_history_claims_no_steadiness_that_it_could_not_test(stored):
    assert trend(stored, [80]).notes == ["direct: 1 scored batch, so no trend yet."]
    batch(stored, "lone", [10])
    assert "can go unflagged in 1 batch of under 3 runs" in trend(stored, []).notes[-1]


def test_a_gradual_decline_is_flagged_though_no_single_batch_is(stored):
    found = trend(stored, [80 - 0.8 * step for step in range(9)])
    assert not any(row.drop for row in found.batches)
    assert found.decline.difference == pytest.approx(-4.8)


@pytest.mark.parametrize("change", [{"judge": "harsh"}, {"task": "hard"}, {"prompt": "harder"}])
def test_another_judge_or_task_is_no_drop(stored, change):
    trend(stored, [80, 80])
    found = trend(stored, [30], key="direct-v2.0", **change)
    assert not found.decline and not found.batches[-1].drop
    assert "differ in tasks or scoring" in found.notes[-1]


def test_a_cut_history_is_named_and_stops_pruning(stored):
    batch(stored, "one", [10, 20])
    whole = stored.results.history.read_bytes()
    stored.results.history.write_bytes(b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n\r\n"))
    assert len(history(stored)) == 1
    stored.results.history.write_bytes(whole + whole[:50])
    with pytest.raises(StorageError, match=r"history\.jsonl, line 2"):
        prune(stored.results, 0)
    assert len(stored.results.read(KEY).runs) == 2


def test_pruning_keeps_the_newest_good_runs_of_each_task(stored, project):
    stored.add(KEY, [5], "rare")
    folders = with_files(stored, stored.add(KEY, [10, None, 20, 30, None]))
    dry = printed(project, "prune", "bench.yaml", "--keep=2", "--dry-run")
    assert "Would remove 2 runs" in dry and folders[0].path.name in dry
    assert all(folder.path.exists() for folder in folders) and not stored.results.history.exists()
    done = json.loads(printed(project, "prune", "bench.yaml", "--keep=2", "--json"))
    assert [run["run_id"] for run in done["runs"]] == [folder.path.name for folder in folders[:2]]
    assert [folder.path.exists() for folder in folders] == [False, False, True, True, True]
    baseline = stored.results.read(KEY)
    assert ([run.score for run in baseline.runs], baseline.stats["n"]) == ([5, 20, 30, None], 3)


@pytest.mark.parametrize(("until_decided", "left"), [(False, [20, 30]), (True, [10, 20, 30])])
def test_pruning_spares_what_an_unfinished_batch_would_pay_for_again(stored, until_decided, left):
    runs = stored.add(KEY, [10, 20, 30])
    slots = [PlannedRun(run_id=run.run_id, key=KEY, task="calc", repeat=1) for run in runs[1:]]
    journal = Journal(order=BatchOptions(until_decided=until_decided), slots=slots)
    with journal.held(stored.results):
        journal.save(stored.results)
        prune(stored.results, 0)
    prune(stored.results, 0)
    assert [run.score for run in stored.results.read(KEY).runs] == left
    journal.close(stored.results)
    assert len(prune(stored.results, 0)) == len(left)


def test_pruning_loses_no_new_run_that_shares_an_old_ones_id(stored):
    stored.add(KEY, [10, 20])
    with stored.results.editing(KEY) as baseline:
        baseline.runs[0].run_id = baseline.runs[1].run_id
    prune(stored.results, 1)
    assert stored.results.read(KEY).runs[-1].score == 20


def test_pruning_files_only_keeps_the_runs(stored):
    old, new = with_files(stored, stored.add(KEY, [10, 20]))
    (removal,) = prune(stored.results, 1, files_only=True)
    assert (removal.paths, removal.size_bytes) == ([old.work_archive], 1000)
    assert old.record.exists() and new.work_archive.exists() and not old.work_archive.exists()
    assert len(stored.results.read(KEY).runs) == 2
    assert prune(stored.results, 1, files_only=True) == []


def test_pruning_leaves_what_is_not_its_own(stored, project):
    busy, shared, *odd = runs = stored.add(KEY, [1, 2, 3, 4, 5, 6])
    busy.status = "running"
    unmerged = busy.model_copy(update={"run_id": "unmerged", "status": "completed"})
    folders = with_files(stored, [busy, shared, unmerged])
    stored.add("copy-v1", [])
    with stored.results.editing("copy-v1") as copy, stored.results.editing(KEY) as baseline:
        copy.runs = [shared]
        names = ["..", ".batches", str(project.folder / "hidden"), "link"]
        for run, name in zip(odd, names, strict=True):
            run.run_id = name
        baseline.runs = [baseline.runs[0], *runs[1:]]
    project.files({"results/calc/runs/.batches/one.json": '{"order": {}}'})
    stored.results.run_folder("link").path.symlink_to(project.folder / "hidden")
    assert len(prune(stored.results, 0, keys=[KEY])) == 5
    assert [run.run_id for run in stored.results.read(KEY).runs] == [busy.run_id]
    assert all(folder.work_archive.exists() for folder in folders)
    assert (project.results / "runs/.batches/one.json").exists()
    assert (project.folder / "hidden/test_calc.py").exists()
