"""Storing a repository once for all its runs."""

import json
import os
import shutil

from tests.support import SOLVE, commit, rule, write_files


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_a_further_run_stores_only_its_change_and_the_last_takes_the_repository_along(project):
    noise = {f"data/{n}.txt": os.urandom(5000).hex() for n in range(400)}
    commit(project.folder / "repo", noise)
    project.benchmark(repository="repo")
    committing = {"bash": "git rm -q data/0.txt; git add -A; git commit -qm work; git push -q"}
    runs = project.run_all(rule(SOLVE, committing), runs=2, more=["--jobs=2"])
    assert not any(result.get("is_error") for result in runs[0].tool_results())
    shared = runs[0].file("").with_name(".shared")
    (archive,) = shared.iterdir()
    assert archive.stat().st_size > 2_000_000
    assert all(size(run.file("")) < 100_000 for run in runs)

    rescore = ["rescore", "bench.yaml", "--local", "--scripted", "--force", "--json"]
    shutil.rmtree(project.folder / "repo/.git")
    assert [run["score"] for run in json.loads(project.bench(*rescore).stdout)["runs"]] == [100] * 2
    assert runs[0].report["files_changed"] == ["calc.py", "data/0.txt"]

    project.bench("prune", "bench.yaml", "--scripted", "--keep=1")
    assert archive.exists()
    archive.rename(aside := project.folder / "aside")
    assert "repository is missing" in project.bench(*rescore, code=3).stdout
    aside.rename(archive)

    write_files(project.folder / "repo", {"newer": "version"})
    baseline = project.results / "scripted/direct-v1.0.0.json"
    old_runs = json.loads(baseline.read_text())["runs"]
    baseline.unlink()
    project.run(rule(SOLVE))
    both = json.loads(baseline.read_text())
    baseline.write_text(json.dumps(both | {"runs": old_runs + both["runs"]}))
    project.bench("prune", "bench.yaml", "--scripted", "--keep=1")
    assert not archive.exists() and len(list(shared.iterdir())) == 1
