"""Work that a Worker has finished is fetched, whatever fails afterwards, or is never scored."""

import itertools
import json
import tempfile

import pytest

import claude_workflow_bench as bench
from orchestrator.engines import archives
from orchestrator.engines.container import Container
from orchestrator.errors import EngineError, StorageError
from orchestrator.store.results import Results
from sandbox.contract import Gather
from sandbox.link import Link
from tests.support import HALF_RIGHT, RIGHT, SOLVE, rule, wait_for


def run_here(project, monkeypatch, **options):
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(project.folder)
    engine = "local" if project.place == "--local" else "docker"
    (run,) = bench.run(bench.load("bench.yaml"), runs=1, engine=engine, **options)
    return run


def test_a_disk_that_fills_during_the_export_costs_no_second_run(anywhere, endpoint):
    def fill(_):
        (folder,) = anywhere.results.glob("runs/direct-*")
        (folder / ".export.partial").unlink(missing_ok=True)
        (folder / ".export.partial").symlink_to("/dev/full")

    anywhere.use(endpoint, rule(SOLVE))
    endpoint.on_request = fill
    said = anywhere.bench(*anywhere.run_args(), code=2).stderr
    assert "No space left on device" in said
    assert "--resume" in said
    run = anywhere.run(more=["--resume"])
    assert (run["score"], run["attempts"], len(endpoint.requests)) == (100, [], 2)


@pytest.mark.parametrize("failures", [1, 2])
def test_an_export_that_fails_is_tried_again_and_then_left_for_a_resume(
    project, endpoint, monkeypatch, failures
):
    save, left = archives.save, iter(range(failures, 0, -1))

    def flaky(*args):
        if next(left, 0):
            raise EngineError("The engine is away.")
        save(*args)

    monkeypatch.setattr(archives, "save", flaky)
    project.use(endpoint, rule(SOLVE))
    run = run_here(project, monkeypatch)
    if failures == 2:
        assert (run.status, run.score) == ("failed", None)
        run = run_here(project, monkeypatch, resume=True)
    assert (run.status, run.score, len(endpoint.requests)) == ("completed", 100, 2)


def test_work_that_a_lost_link_left_half_gathered_is_made_again(project, endpoint, monkeypatch):
    ask, cuts = Link.ask, iter([True])

    async def cutting(link, message, expected):
        if isinstance(message, Gather) and next(cuts, False):
            await link._lose("it was cut")
        return await ask(link, message, expected)

    monkeypatch.setattr(Link, "ask", cutting)
    project.use(endpoint, rule(SOLVE))
    run = run_here(project, monkeypatch)
    (attempt,) = json.loads((run.dir / "run.json").read_text())["attempts"]
    assert (run.score, attempt["termination_reason"]) == (100, "infrastructure")
    assert "could not be collected" in attempt["detail"]


def test_a_left_box_whose_work_was_not_all_gathered_is_not_scored(project, endpoint, monkeypatch):
    def away(*_):
        raise EngineError("The engine is away.")

    project.use(endpoint, rule(SOLVE))
    monkeypatch.setattr(tempfile, "tempdir", str(project.folder))
    with monkeypatch.context() as patch:
        patch.setattr(archives, "save", away)
        assert run_here(project, patch).score is None
    (mark,) = project.folder.glob("bench-tmp-*/out/gathered")
    mark.unlink()
    assert (run_here(project, monkeypatch, resume=True).score, len(endpoint.requests)) == (100, 4)


def test_a_resume_waits_for_a_harness_that_is_still_gathering(isolated, endpoint):
    far = "git worktree add -q /tmp/far; cd /tmp/far; mkdir .tox; (cd .tox; touch {1..4000})"
    isolated.env["TMPDIR"] = str(isolated.folder)
    isolated.use(endpoint, rule({"bash": f"{far}; printf '{RIGHT}' > calc.py"}))
    process = isolated.start(*isolated.run_args())
    record = wait_for(lambda: next(isolated.results.glob("runs/*/run.json"), None))
    wait_for(lambda: json.loads(record.read_text())["termination_reason"])
    process.kill()
    process.communicate()
    assert not record.with_name("work.tar.gz").exists()
    assert (isolated.run(more=["--resume"])["score"], len(endpoint.requests)) == (100, 2)


def test_a_failed_trys_container_that_stayed_is_not_taken_for_the_next_ones(
    isolated, endpoint, monkeypatch
):
    destroy, save = Container.destroy, archives.save
    stays, exports = iter([True]), itertools.count(1)

    def staying(box):
        box.keep = next(stays, box.keep)
        destroy(box)

    def flaky(*args):
        if next(exports) == 3:  # The first of the second try.
            raise EngineError("The engine is away.")
        save(*args)

    def recover(_):
        if len(endpoint.requests) == 3:
            endpoint.play(rule(SOLVE))

    monkeypatch.setattr(Container, "destroy", staying)
    monkeypatch.setattr(archives, "save", flaky)
    isolated.use(endpoint, rule({"write": {"calc.py": HALF_RIGHT}}, {"status": 500}))
    endpoint.on_request = recover
    run = run_here(isolated, monkeypatch)
    assert (run.score, len(endpoint.requests)) == (100, 4)


def test_three_exports_in_a_row_that_fail_stop_the_batch(project, monkeypatch):
    def away(*_):
        raise EngineError("The engine is away.")

    monkeypatch.setattr(tempfile, "tempdir", str(project.folder))
    monkeypatch.setattr(archives, "save", away)
    monkeypatch.chdir(project.folder)
    project.run_args(rule(SOLVE))
    runs = bench.run(bench.load("bench.yaml"), runs=5, engine="local", model_script="script.yaml")
    assert [run.score for run in runs] == [None] * 3


def test_work_is_gathered_even_if_its_record_could_not_be_saved(project, endpoint, monkeypatch):
    save, full = Results.save, iter([True])

    def flaky(results, run):
        if run.worker_finished and next(full, False):
            raise StorageError("The disk is full.")
        save(results, run)

    monkeypatch.setattr(Results, "save", flaky)
    far = f"git worktree add -q ~/far; printf '{RIGHT}' > ~/far/calc.py"
    project.use(endpoint, rule({"bash": far}))
    assert (run_here(project, monkeypatch).score, len(endpoint.requests)) == (100, 2)
