"""`bench clean` keeps finished work that exists only in a box."""

import json
import tempfile

import pytest

from orchestrator import folders
from orchestrator.app.clean import clean
from orchestrator.engines import archives
from orchestrator.engines.base import Leftover
from orchestrator.engines.local import LocalEngine
from orchestrator.errors import EngineError
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.unfetched import remember_run
from tests.batch.test_queue import record
from tests.run.test_paid_work import run_here
from tests.support import SOLVE, rule


def test_unfetched_work_is_kept_and_named_and_a_resume_recovers_it(project, endpoint, monkeypatch):
    def away(*_):
        raise EngineError("The engine is away.")

    project.use(endpoint, rule(SOLVE))
    project.env["TMPDIR"] = str(project.folder)
    monkeypatch.setattr(tempfile, "tempdir", str(project.folder))
    with monkeypatch.context() as patch:
        patch.setattr(archives, "save", away)
        run = run_here(project, patch)
    done = project.bench("clean", "--local", "--json")
    (box,) = project.folder.glob("bench-tmp-*")
    kept = {"kind": "folder", "name": str(box), "run_id": run.run_id, "dir": str(run.dir)}
    assert json.loads(done.stdout) == {"dry_run": False, "leftovers": [], "kept": [kept]}
    assert "--resume" in done.stderr
    forced = project.bench("clean", "--local", "--force", "--dry-run")
    assert forced.stdout.split() == ["folder", str(box), run.run_id]
    assert (project.run(more=["--resume"])["score"], len(endpoint.requests)) == (100, 2)
    assert not any(folders.cache_path("unfetched").iterdir())


@pytest.mark.parametrize(
    ("reason", "files", "force", "kept"),
    [
        ("completed", [], False, True),
        ("timeout", [], False, True),
        ("completed", [], True, False),
        ("cancelled", [], False, False),
        ("completed", ["work.tar.gz", "base.pack", "start.json"], False, False),
        ("completed", ["work.tar.gz", "base.pack", "start.json", "snapshot"], False, True),
    ],
)
def test_what_an_engine_holds_stays_only_while_a_resume_needs_it(
    tmp_path, monkeypatch, reason, files, force, kept
):
    folder = RunFolder(tmp_path / "paid")
    folder.path.mkdir()
    run = record(1, "paid", status="running", termination_reason=reason)
    folder.record.write_text(run.model_dump_json())
    for name in files:
        (folder.path / name).touch()
    remember_run(folder)
    found = {
        "container": "paid",
        "volume": "paid",
        "snapshot": "paid",
        "pod": "other",
        "image": None,
    }
    leftovers = [Leftover(kind, kind, run_id, lambda: None) for kind, run_id in found.items()]
    monkeypatch.setattr(LocalEngine, "leftovers", lambda *_, **__: leftovers)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    cleanup = clean("local", images=True, cache=False, force=force, dry_run=True)
    assert [each.kind for each in cleanup.removed] == (["pod"] if kept else list(found))
    assert len(cleanup.kept) == (3 if kept else 0)
