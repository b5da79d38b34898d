import asyncio
import shutil
import subprocess

import pytest

from sandbox.checked_work import CheckedWork
from sandbox.contract import Layout
from sandbox.gather import gather
from sandbox.start import Start
from sandbox.workspace import prepare
from tests.support import commit

WRITE = "printf 'one\\ntwo\\n' > calc.py"
COMMIT = "git add -A && git commit -qm work"
DRAFT = f"git worktree add -q ../x; (cd ../x; seq 99 > calc.py; {COMMIT})"


@pytest.fixture
def after(tmp_path, monkeypatch):
    layout = Layout(tmp_path)
    for folder in (layout.out, layout.work, layout.home, layout.inputs):
        folder.mkdir(parents=True)
    monkeypatch.setenv("HOME", str(layout.home))
    commit(layout.workspace, {"old.py": "old\n", ".gitignore": ".worktrees/\nbuild/\n"})

    def after(commands):
        """Return the change that the commands make, by way of the stored delta."""
        shutil.copytree(layout.work, pristine := tmp_path / "pristine")
        (start := Start(layout)).mark()
        base = asyncio.run(prepare(layout, ["echo set-up > made.txt"])).base_tree
        pack = f"echo {base} | git pack-objects -q --revs --stdout > {tmp_path / 'base.pack'}"
        subprocess.run(["bash", "-ec", f"{pack}; {commands}"], cwd=layout.workspace, check=True)
        gather(layout, None, start, 1 << 30, keep_build_caches=True)

        stored = layout.work.rename(tmp_path / "stored")
        pristine.rename(layout.work)
        (start := Start(layout)).mark()
        layout.stored_work.mkdir(parents=True)
        stored.rename(layout.stored_work / "work")
        (tmp_path / "base.pack").rename(layout.base_pack)
        (work := CheckedWork(layout, start)).restore()
        return work.find_change(base), work.folder

    return after


@pytest.mark.parametrize(
    ("commands", "found_in"),
    [
        (WRITE, "workspace"),
        (f"{WRITE}; {COMMIT}", "workspace"),
        (f"git switch -qc x; {WRITE}; {COMMIT}", "workspace"),
        (f"git switch -qc x; {WRITE}; {COMMIT}; git switch -q main", "branch x"),
        (f"git worktree add -q .worktrees/x; cd .worktrees/x; {WRITE}", "worktree .worktrees/x"),
        (f"git worktree add -q trees/x; cd trees/x; {WRITE}; {COMMIT}", "worktree trees/x"),
        (f"git worktree add -q ../x; cd ../x; {WRITE}", "worktree ../x"),
        (f"git worktree add -q ../x; cd ../x; {WRITE}; {COMMIT}; rm -rf ../x", "branch x"),
        (f"{DRAFT}; git merge -q x; {WRITE}", "workspace"),
        (f"{DRAFT}; git merge -q --squash x; {COMMIT}; {WRITE}; {COMMIT}", "workspace"),
        (f"{DRAFT}; cp ../x/calc.py .; {WRITE}", "workspace"),
        (
            f"{DRAFT}; (cd ../x; seq 9 > b.py; {COMMIT}); git merge -q x; rm b.py; {WRITE}",
            "workspace",
        ),
        (
            f"seq 99 > calc.py; {COMMIT}; git worktree add -q ../x; cd ../x; {WRITE}",
            "worktree ../x",
        ),
        (
            f"echo > calc.py; {COMMIT}; git switch -qc x; {WRITE}; {COMMIT}; git switch -q -",
            "branch x",
        ),
        (f"{WRITE}; rm -rf .git", "workspace"),
        (f"{WRITE}; rm -rf .git; git init -q", "workspace"),
        (f"{WRITE}; echo '[broken' > .git/config", "workspace"),
        (f"{WRITE}; echo calc.py >> .git/info/exclude", "workspace"),
        (f"seq 99 > calc.py; {COMMIT}; git branch draft; {WRITE}; {COMMIT}", "workspace"),
        (
            f"{WRITE}; mkdir -p env build __pycache__;"
            " touch env/pyvenv.cfg env/lib.py build/out __pycache__/a.pyc",
            "workspace",
        ),
    ],
)
def test_the_same_work_is_the_same_change_wherever_it_was_left(after, commands, found_in):
    change, folder = after(commands)
    assert (change.found_in, [file.path for file in change.files]) == (found_in, ["calc.py"])
    assert change.files[0].patch.endswith("+one\n+two\n")
    assert (folder / "calc.py").read_text() == "one\ntwo\n"


def test_code_in_a_worktree_outranks_a_long_spec_in_the_workspace(after):
    change, _ = after(f"seq 500 > spec.md; git worktree add -q ../x; cd ../x; {WRITE}")
    assert change.found_in == "worktree ../x"


def test_what_set_up_made_is_no_change(after):
    assert after("true")[0].files == []


def test_every_kind_of_file_is_listed(after):
    change, _ = after(
        "rm old.py; mkdir old.py; echo a > old.py/inner; rm made.txt; ln -s /nowhere link;"
        " printf '\\0' > binary; seq 99999 > huge; echo b > ':odd é*';"
        " git init -q app; echo c > app/main.py"
    )
    shown = {file.path: file.patch is not None for file in change.files}
    patched = ["old.py", "old.py/inner", "made.txt", "link", ":odd é*", "app/main.py"]
    assert shown == dict.fromkeys(patched, True) | {"binary": False, "huge": False}


def test_source_comes_before_data(after):
    change, _ = after("seq 50 > calc.py; seq 60 > README.md; echo 1 > small.json")
    assert [file.path for file in change.files] == ["calc.py", "README.md", "small.json"]


def test_what_is_no_part_of_the_change_is_listed(after):
    change, _ = after(
        f"{WRITE}; mkdir -p .venv env build pkg/__pycache__;"
        " touch .venv/pyvenv.cfg env/pyvenv.cfg env/lib.py build/out pkg/__pycache__/a.pyc"
    )
    venv = "a virtual environment"
    assert change.ignored == {".venv/": venv, "env/": venv, "build/": "ignored by git"}
    assert [(f.path, f.status, f.added, f.removed) for f in change.files] == [
        ("calc.py", "new", 2, 0)
    ]
    assert change.notes == []


def test_a_repository_that_git_cannot_search_is_noted(after):
    change, _ = after(f"{DRAFT}; echo '[broken' > .git/config")
    assert "Only the workspace was searched" in change.notes[0]


@pytest.mark.parametrize("then", ["true", f"{COMMIT}; rm -rf ../x"])
def test_documents_that_lie_apart_from_the_work_are_named(after, then):
    change, _ = after(
        "mkdir -p ../.bench/plans; echo p > ../.bench/plans/a.md; echo s > spec.md;"
        f" git worktree add -q ../x; cd ../x; {WRITE}; {then}"
    )
    assert change.elsewhere == [".bench/plans/a.md", "spec.md"]


BORROW = (
    "mkdir build; touch build/made; git worktree add -q ../x; cd ../x; ln -s ../workspace/build"
)


@pytest.mark.parametrize("then", ["true", f"{COMMIT}; rm -rf ../x"])
def test_a_link_to_the_workspaces_ignored_files_does_not_replace_them(after, then):
    change, folder = after(f"{BORROW}; {WRITE}; {then}")
    assert [file.path for file in change.files] == ["calc.py"]
    assert (folder / "build/made").exists()


def test_code_that_is_passed_over_is_noted(after):
    change, _ = after(f"echo > scratch.py; git worktree add -q ../x; cd ../x; {WRITE}")
    assert change.notes == ["Other code, in the workspace, was not scored."]
