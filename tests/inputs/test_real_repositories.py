"""Repositories as they are: submodules, Git LFS, commits as tasks and files left out."""

import hashlib
import shutil
import subprocess

import pytest

from orchestrator.config.load import load_benchmark
from orchestrator.config.schema import Repository
from orchestrator.errors import BenchError, RepositoryError
from orchestrator.inputs.references import read_reference
from orchestrator.inputs.repository import Snapshots, take_snapshot
from orchestrator.inputs.resolve import resolve_tasks
from tests.support import Project, commit, git, rule

CONTENT = b"large\0binary"
OID = hashlib.sha256(CONTENT).hexdigest()
LFS_FILES = {
    ".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n",
    "a.bin": f"version https://git-lfs.github.com/spec/v1\noid sha256:{OID}\nsize {len(CONTENT)}\n",
}


@pytest.fixture
def check_out(tmp_path_factory):
    def check_out(url, without=(), **keys):
        target = tmp_path_factory.mktemp("copy")
        snapshot = take_snapshot(Repository(url=str(url), **keys), [], [], without)
        subprocess.run(["tar", "-xzf", snapshot.archive], cwd=target, check=True)
        assert git(target / "work/workspace", "status", "--porcelain") == ""
        return target / "work/workspace"

    return check_out


def add_submodule(folder, url, path):
    git(folder, "-c", "protocol.file.allow=always", "submodule", "add", "-q", url, path)
    return commit(folder, {})


def resolved(folder, tasks, **keys):
    Project(folder, "--local").benchmark(prompt=None, tasks=tasks, **{"repository": "repo"} | keys)
    return resolve_tasks(load_benchmark(folder / "bench.yaml")).tasks


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_submodules_arrive_at_their_pinned_commits(tmp_path, check_out, scheme):
    for name in ("inner", "library", "repo"):
        commit(tmp_path / name, {f"{name}.txt": name})
    add_submodule(tmp_path / "library", "../inner", "deep")
    add_submodule(tmp_path / "repo", "../library", "vendor/my lib")
    commit(tmp_path / "library", {"library.txt": "a later version"})
    copy = check_out(f"{scheme}{tmp_path / 'repo'}")
    assert (copy / "vendor/my lib/library.txt").read_text() == "library"
    assert (copy / "vendor/my lib/deep/inner.txt").read_text() == "inner"
    assert list(copy.glob("vendor/**/.git")) == []


def test_a_submodule_that_is_gone_is_refused_with_a_way_to_go_on(tmp_path, check_out):
    for name in ("library", "repo"):
        commit(tmp_path / name, {"a": name})
    add_submodule(tmp_path / "repo", "../library", "vendor")
    git(tmp_path, "clone", "-q", "repo", "clone")
    shutil.rmtree(tmp_path / "library")
    assert (check_out(tmp_path / "repo", depth=2) / "vendor/a").read_text() == "library"
    with pytest.raises(RepositoryError, match=r"(?s)submodule vendor.*submodules: false"):
        check_out(tmp_path / "clone")
    assert list((check_out(tmp_path / "clone", submodules=False) / "vendor").iterdir()) == []


def store_lfs_object(git_folder):
    (place := git_folder / "lfs/objects" / OID[:2] / OID[2:4]).mkdir(parents=True)
    (place / OID).write_bytes(CONTENT)


def test_lfs_files_arrive_or_are_refused(tmp_path, check_out):
    commit(repo := tmp_path / "repo", LFS_FILES)
    with pytest.raises(RepositoryError, match=r"(?s)a\.bin.*lfs: false"):
        check_out(repo)
    assert (check_out(repo, lfs=False) / "a.bin").read_text() == LFS_FILES["a.bin"]
    store_lfs_object(repo / ".git")
    assert (check_out(repo) / "a.bin").read_bytes() == CONTENT


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_lfs_files_that_a_clone_lacks_are_fetched_from_its_origin(tmp_path, check_out):
    commit(tmp_path / "origin", LFS_FILES)
    git(tmp_path, "clone", "-q", "origin", "clone")
    store_lfs_object(tmp_path / "origin/.git")
    copy = check_out(tmp_path / "clone")
    assert (copy / "a.bin").read_bytes() == CONTENT
    assert "origin" not in (copy / ".git/config").read_text()


@pytest.mark.parametrize("has_git", [True, False])
def test_files_that_a_workflow_goes_without_leave_no_trace(tmp_path, check_out, has_git):
    rules = {"CLAUDE.md": "RULE", "pkg/CLAUDE.md": "RULE", ".claude/skills/a/SKILL.md": "RULE"}
    commit(repo := tmp_path / "repo", rules | {"pkg/a.py": "code"})
    if not has_git:
        shutil.rmtree(repo / ".git")
    copy = check_out(repo, ["CLAUDE.md", ".claude"], depth="full")
    assert sorted(path.name for path in copy.iterdir()) == [".git", "pkg"]
    assert b"RULE" not in subprocess.check_output(
        ["git", "cat-file", "--batch-all-objects", "--batch"], cwd=copy
    )


def test_only_the_control_arm_goes_without_and_a_pattern_must_match(project, endpoint):
    commit(project.folder / "repo", {"CLAUDE.md": "Always say KUMQUAT."})
    workflows = {"ours": {"type": "direct"}, "bare": {"type": "direct", "without": "claude.md"}}
    project.benchmark(repository="repo", workflows=workflows)
    project.use(endpoint, rule({"text": "Done."}))
    assert "no task starts with such a file" in project.bench(*project.run_args(), code=2).stderr
    workflows["bare"]["without"] = ["./CLAUDE.md", ".claude/"]
    project.benchmark(repository="repo", workflows=workflows)
    ours, bare = project.run_all()
    assert ["KUMQUAT" in body for body in endpoint.bodies()] == [True, False]
    assert bare.report["files_changed"] == ours.report["files_changed"] == []


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_merge_starts_at_its_first_parent_and_is_its_own_reference(tmp_path, scheme):
    commit(repo := tmp_path / "repo", {"old": "1", "gone": "1"})
    git(repo, "switch", "-qc", "topic")
    git(repo, "rm", "-q", "gone")
    commit(repo, {"new": "2"})
    git(repo, "switch", "-q", "main")
    start = commit(repo, {"old": "3"})
    git(repo, "merge", "-q", "topic", "-m", "Add the new\n\nIt is {{needed}}.")
    (task,) = resolved(tmp_path, [{"id": "a", "commit": "main"}], repository=f"{scheme}{repo}")
    assert (task.repository.ref, task.prompt) == (start, "Add the new\n\nIt is {{needed}}.")
    reference = read_reference(task, Snapshots([], []), tmp_path)
    assert ({n: f.read_text() for n, f in reference.files.items()}, reference.deleted) == (
        {"new": "2"},
        ("gone",),
    )


@pytest.mark.parametrize(
    ("task", "keys", "said"),
    [
        ({"commit": "abcdef1"}, {}, "no branch, tag or commit `abcdef1`"),
        ({"commit": "main~1"}, {}, "is the first commit"),
        ({"commit": "main"}, {"repository": "shallow"}, "git fetch --unshallow"),
        ({"commit": "main"}, {"repository": None}, "give the task or the file a `repository`"),
        ({"commit": "main"}, {"evaluation": {"reference": "shallow"}}, "which is its reference"),
        ({}, {}, "prompt: this key is required"),
    ],
)
def test_a_commit_that_cannot_be_a_task_is_refused(tmp_path, task, keys, said):
    commit(tmp_path / "repo", {"a": "1"})
    commit(tmp_path / "repo", {"a": "2"})
    git(tmp_path, "clone", "-q", "--depth=1", f"file://{tmp_path}/repo", "shallow")
    with pytest.raises(BenchError, match=said):
        resolved(tmp_path, [{"id": "a"} | task], **keys)


def test_tasks_with_the_same_manifests_share_the_earliest_start_for_their_image(tmp_path):
    changes = [{"Cargo.toml": "1"}, {"a": "1"}, {"a": "2"}, {"Cargo.toml": "2"}, {"a": "3"}]
    commits = [commit(tmp_path / "repo", change) for change in changes]
    listed = [{"id": f"t{n}", "commit": commits[n]} for n in (3, 1, 4, 2)]
    tasks = resolved(tmp_path, listed, sandbox={"setup": "cargo fetch"})
    assert [commits.index(task.setup_ref) for task in tasks] == [0, 0, 3, 0]
