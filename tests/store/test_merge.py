"""`bench merge`: every run is kept, and counts once."""

import json
import shutil
import subprocess
from contextlib import chdir
from pathlib import Path

import pytest

from orchestrator.app.merge import merge as merge_results
from orchestrator.errors import StorageError
from orchestrator.store.history import read_history, record_batch
from orchestrator.store.merging import Merger
from orchestrator.store.results import Results
from orchestrator.store.starts import StoredStart, read_start, store_start
from tests.stored import Stored
from tests.support import Project, commit, git

KEY = "direct-v1.0.0"


def add(stored, name, score, **keys):
    (run,) = stored.add(KEY, [score], evaluation_id=name, **keys)
    with stored.results.editing(KEY) as baseline:
        baseline.runs[-1].run_id = run.run_id = name
    record_batch(stored.results, name, [run], {name: KEY})
    return run


def merge(stored, *folders):
    with chdir(stored.project.folder):
        return merge_results(Path("bench.yaml"), folders, Path("results")).model_dump()


def ids(stored, key=KEY):
    return sorted(run.run_id for run in stored.results.read(key).runs)


@pytest.fixture
def ours(project):
    return Stored(project)


@pytest.fixture
def theirs(tmp_path_factory):
    return Stored(Project(tmp_path_factory.mktemp("teammate"), "--local"))


@pytest.fixture
def conflicted(ours):
    """Two branches have each added a run, and git has failed to merge them."""
    folder = ours.project.folder
    add(ours, "shared", 10)
    commit(folder, {})
    git(folder, "checkout", "-qb", "other")
    add(ours, "theirs", 20)
    git(folder, "commit", "-qam", "Theirs")
    git(folder, "checkout", "-q", "main")
    add(ours, "ours", 30)
    git(folder, "commit", "-qam", "Ours")
    with pytest.raises(subprocess.CalledProcessError):
        git(folder, "-c", "merge.conflictStyle=diff3", "merge", "other")
    return ours


def test_a_conflict_is_named_and_resolved(conflicted):
    folder = conflicted.project.folder
    assert git(folder, "diff", "--name-only", "--diff-filter=U") == f"results/calc/{KEY}.json"
    with pytest.raises(StorageError, match="`bench merge FILE`"):
        conflicted.results.read_all()
    assert merge(conflicted)["baselines"] == [
        {"key": KEY, "scripted": False, "runs": 3, "added": 1}
    ]
    assert ids(conflicted) == ["ours", "shared", "theirs"]
    assert [len(entry.runs) for entry in read_history(conflicted.results, {})] == [1, 1, 1]
    git(folder, "commit", "-qm", "Merged")
    assert conflicted.project.bench("merge", "bench.yaml").stdout == "There is nothing to merge.\n"
    assert git(folder, "status", "--porcelain") == ""


@pytest.mark.parametrize("mistake", ["one side taken", "markers with no repository"])
def test_runs_are_found_after_a_conflict_was_mishandled(conflicted, mistake):
    folder = conflicted.project.folder
    if mistake == "one side taken":
        git(folder, "checkout", "--ours", "results")
        git(folder, "commit", "-qam", "Merged")
    else:
        shutil.rmtree(folder / ".git")
        lines = conflicted.results.history.read_text().splitlines(keepends=True)
        marked = [lines[0], "<<<<<<< HEAD\n", lines[1], "=======\n", lines[2], ">>>>>>> other\n"]
        conflicted.results.history.write_text("".join(marked), newline="\r\n")
        with pytest.raises(StorageError, match="`bench merge FILE`"):
            read_history(conflicted.results, {})
    merge(conflicted)
    assert ids(conflicted) == ["ours", "shared", "theirs"]
    assert len(read_history(conflicted.results, {})) == 3


def test_a_run_that_stands_twice_counts_once(ours):
    add(ours, "only", 10)
    file = ours.results.folder / f"{KEY}.json"
    content = json.loads(file.read_text())
    file.write_text(json.dumps(content | {"runs": content["runs"] * 2}))
    ours.results.history.write_text(ours.results.history.read_text() * 2)
    assert ours.compare().baselines[0].stats.n == 1
    assert [len(entry.runs) for entry in read_history(ours.results, {})] == [1]


def test_a_folder_brings_its_runs_with_their_files_and_repository_but_no_link(ours, theirs):
    add(ours, "ours", 10)
    add(theirs, "../escape", 5)
    theirs.results.save(add(theirs, "theirs", 20))
    folder, archive = theirs.results.run_folder("theirs"), theirs.project.folder / "start.tgz"
    for file in (archive, folder.work_archive, folder.base_pack):
        file.write_text("content")
    store_start(folder, StoredStart(archive, "tree"))
    folder.patch.symlink_to(archive)
    assert merge(ours, theirs.project.folder / "results")["folders"] == 1
    assert ids(ours) == ["../escape", "ours", "theirs"]
    copy = ours.results.run_folder("theirs")
    assert read_start(copy).archive.parent == copy.shared
    assert not copy.patch.exists()
    assert merge(ours, theirs.results.folder, theirs.project.folder)["baselines"] == []
    assert len(read_history(ours.results, {})) == 3


def test_a_rescoring_elsewhere_updates_the_run(ours, theirs):
    add(ours, "run", 10)
    merge(theirs, ours.project.folder)
    theirs.rescore(KEY, [40], "new")
    with theirs.results.editing(KEY) as baseline:
        baseline.runs[0].scorings[-1].timestamp = baseline.updated_at
    merge(ours, theirs.project.folder)
    (run,) = ours.results.read(KEY).runs
    assert [run.score, *(each.score for each in run.scorings)] == [40, 10, 40]


def test_other_work_under_the_same_key_is_kept_apart_and_can_come_back(ours, theirs):
    add(ours, "ours", 10)
    add(theirs, "theirs", 90, prompt="An easier task.")
    for _ in range(2):
        merge(ours, theirs.project.folder)
        main, aside = sorted(ours.results.keys())
        assert (ids(ours, main), ids(ours, aside)) == (["ours"], ["theirs"])
    with ours.results.editing(aside) as copy:
        copy.runs += ours.results.read(main).runs
    merge(ours)
    assert ids(ours, aside) == ["theirs"]
    merger = Merger(ours.results, ours.results.read_all())
    merger.make_room(KEY, {"calc": {"task prompt": "An easier task."}}, {})
    merger.save()
    main, aside = sorted(ours.results.keys())
    assert (ids(ours, main), ids(ours, aside)) == (["theirs"], ["ours"])


def test_a_damaged_or_wrong_folder_changes_nothing(ours, theirs):
    add(ours, "ours", 10)
    assert "holds no results of `calc`" in (
        ours.project.bench("merge", "bench.yaml", str(theirs.project.folder), code=2).stderr
    )
    add(theirs, "theirs", 20)
    (theirs.results.folder / "spec-v1.json").write_text('{"format": 1, "workflow_na')
    with pytest.raises(StorageError, match="not a whole baseline"):
        merge(ours, theirs.project.folder)
    assert ids(ours) == ["ours"]
    assert not Results(ours.project.folder / "results", "calc", scripted=True).folder.exists()
