"""Storing only what differs from the start, and getting back all that the Worker left."""

import os
import shutil
import subprocess

import pytest

from sandbox.contract import Layout
from sandbox.delta import MANIFEST, reduce_to_delta, restore_from_delta
from sandbox.start import Start
from tests.support import commit, git

FILES = {"a/one": "1", "a/two": "2", "b/one": "3", "same": "SHARED", ".gitignore": "target/\n"}


def contents(folder):
    def content(path):
        if path.is_symlink():
            return path.readlink()
        return path.is_file() and (path.read_bytes(), os.access(path, os.X_OK))

    return {
        str(path.relative_to(folder)): content(path)
        for path in folder.rglob("*")
        if path.name != "index" and ".bench" not in str(path)
    }


@pytest.fixture
def round_trip(tmp_path):
    layout = Layout(tmp_path)
    layout.work.mkdir()
    commit(layout.workspace, FILES)
    pristine = shutil.copytree(layout.work, tmp_path / "pristine")

    def round_trip(commands, *, reduce=True, keep_build_caches=True):
        """Return what the commands left, what is stored, and what is restored from that."""
        (start := Start(layout)).mark()
        identity = "git() { command git -c user.name=T -c user.email=t@example.invalid $@; }"
        subprocess.run(["bash", "-ec", f"{identity}; {commands}"], cwd=layout.workspace, check=True)
        left = contents(layout.work)
        if reduce:
            reduce_to_delta(layout, start, keep_build_caches=keep_build_caches)
        stored = layout.work.rename(tmp_path / "stored")
        assert (stored / MANIFEST).exists() == reduce
        kept = contents(stored)
        pristine.rename(layout.work)
        (start := Start(layout)).mark()
        layout.stored_work.mkdir(parents=True)
        stored.rename(layout.stored_work / "work")
        restore_from_delta(layout, start)
        return left, kept, contents(layout.work)

    return round_trip


@pytest.mark.parametrize("reduce", [True, False])
@pytest.mark.parametrize(
    "commands",
    [
        "true",
        "echo 9 > a/one; rm a/two; mkdir empty; ln -s /nowhere link; chmod +x b/one",
        "mv a c; mv b a; mv c b",
        "cp -p a/one t; cp -p a/two a/one; mv t a/two",
        "rm -r a; echo file > a; rm b/one; mkdir b/one; echo 4 > b/one/inner",
        "rm -r a; ln -s b a; printf x > $'\\xff\\n'",
        "echo 5 > new; git add new; git commit -qm new; git gc -q",
        "git worktree add -q ../tree; cd ../tree; echo 6 > a/one; rm -r b",
        "cp -r . ../copy; cd ..; rm -rf workspace; mv copy workspace",
        "rm -rf .git a b",
    ],
)
def test_what_is_restored_is_what_was_left(round_trip, commands, reduce):
    left, stored, restored = round_trip(commands, reduce=reduce)
    assert restored == left
    assert any(name.endswith("/same") for name in stored) != reduce


def test_gits_index_is_restored_without_being_stored(round_trip, tmp_path):
    round_trip("echo 5 > new; git add new; echo 6 > a/one")
    assert git(tmp_path / "work/workspace", "status", "--short").split() == [
        "M",
        "a/one",
        "A",
        "new",
    ]


def test_build_caches_are_left_out_on_request_but_no_virtual_environment(round_trip):
    make = "mkdir target env; touch target/{CACHEDIR.TAG,big} env/{CACHEDIR.TAG,pyvenv.cfg}"
    _, stored, _ = round_trip(make, keep_build_caches=False)
    assert [name for name in stored if "target" in name] == []
    assert "workspace/env/pyvenv.cfg" in stored
