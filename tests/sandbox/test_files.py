import os
import resource
import signal
import subprocess
import sys

from sandbox.files import copy_into, mirror
from tests.support import write_files


def tree(folder):
    return {
        str(path.relative_to(folder)): str(path.readlink())
        if path.is_symlink()
        else path.read_text()
        for path in folder.rglob("*")
        if not path.is_dir()
    }


def test_a_copy_replaces_what_is_in_its_way_and_passes_over_pipes_and_repositories(tmp_path):
    source, target = tmp_path / "source", tmp_path / "target"
    write_files(source, {"a": "new", "b/c": "new", "d": "new", "b/.git/HEAD": ""})
    write_files(target, {"a/old": "", "b": "old", "kept": "old", "link": "old"})
    (source / "link").symlink_to("nowhere")
    (target / "d").symlink_to("kept")
    os.mkfifo(source / "pipe")
    copy_into(source, target)
    assert tree(target) == {"a": "new", "b/c": "new", "d": "new", "kept": "old", "link": "nowhere"}


def test_a_mirror_keeps_only_the_targets_repository(tmp_path):
    write_files(tmp_path, {"a/new": "1", "a/.git/HEAD": "a", "b/old/x": "", "b/.git/HEAD": "b"})
    mirror(tmp_path / "a", tmp_path / "b")
    assert tree(tmp_path / "b") == {"new": "1", ".git/HEAD": "b"}


def test_one_folder_may_hold_the_other_or_be_it(tmp_path):
    write_files(tmp_path, {"top": "1", "inner/old": ""})
    mirror(tmp_path, tmp_path)
    mirror(tmp_path, tmp_path / "inner")
    assert tree(tmp_path) == {"top": "1", "inner/top": "1"}
    (tmp_path / "inner/top").write_text("2")
    mirror(tmp_path / "inner", tmp_path)
    assert tree(tmp_path) == {"top": "2", "inner/top": "2"}


def test_a_file_that_cannot_be_written_fails_the_copy(tmp_path):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    write_files(tmp_path, {"a/deep/big": "x" * 200_000})
    source = (
        "from sandbox.files import *; from pathlib import Path; copy_into(Path('a'), Path('b'))"
    )
    ran = subprocess.run(
        [sys.executable, "-c", source], cwd=tmp_path, preexec_fn=limit, capture_output=True
    )
    assert b"File too large" in ran.stderr
