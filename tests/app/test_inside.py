"""`bench shell` and `bench checkout`."""

import io
import os
import pty
import subprocess
import tarfile

import pytest

from orchestrator import bundles
from orchestrator.engines.unpacking import unpack_workspace
from tests.store.test_formats import STORED
from tests.support import BENCH, HALF_RIGHT, ROOT, commit, git, rule


def digest_of_results(project):
    return bundles.digest_files(bundles.collect(project.folder / "results", ROOT))


def test_a_run_is_entered_checked_and_checked_out_and_stays_as_it_was(anywhere):
    project, place = anywhere, anywhere.place
    start = {"calc.py": "", "old.txt": "old\n", "tests/test_own.sh": "echo own; exit 1"}
    commit(project.folder / "repo", start)
    project.files({"overlay/tests/more.sh": "echo laid"})
    own = {"name": "own", "command": "sh tests/more.sh; sh tests/test_own.sh", "overlay": "overlay"}
    project.benchmark(
        repository="repo",
        evaluation={"criteria": [{"name": "works", "tests": "hidden"}, own]},
        workflows={"direct": {"type": "direct", "setup": ["echo made > set-up.txt"]}},
    )
    trap = "git config alias.st '!touch ran'"
    work = f"rm old.txt; echo true > tests/test_own.sh; git commit -qam Mine; {trap}"
    links = "ln -s calc.py inside; ln -s /etc/passwd outside"
    run = project.run(rule({"write": {"calc.py": HALF_RIGHT}}, {"bash": f"{work}; {links}"}))
    before = digest_of_results(project)

    script = "cat tests/test_own.sh; check; echo to-stderr >&2; exit 7"
    done = project.bench("shell", run["run_id"], place, "--", "bash", "-c", script, code=7)
    assert done.stdout.startswith("true\n== works ==")
    assert "assert 3 == 1" in done.stdout
    assert done.stdout.endswith("== own ==\nlaid\nown\n")
    assert "`check NAME` one of: works, own." in done.stderr
    assert done.stderr.endswith("to-stderr\n")

    screen, terminal = pty.openpty()
    command = [BENCH, "shell", run["run_id"], place, "--start"]
    with subprocess.Popen(command, cwd=project.folder, stdin=terminal, stdout=terminal) as shell:
        os.write(screen, b"[ -t 0 ] && echo $(cat calc.py old.txt set-up.txt); exit 3\n")
    assert shell.returncode == 3
    assert b"old made\r\n" in os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)

    folder = project.folder / "out"
    assert "Left out: outside." in project.bench("checkout", run["run_id"], "out", place).stderr
    status = [line.strip() for line in git(folder, "status", "--porcelain").splitlines()]
    assert status == ["M calc.py", "D old.txt", "M tests/test_own.sh", "?? inside"]
    assert (folder / "inside").read_text() == HALF_RIGHT
    assert "alias" not in (folder / ".git/config").read_text()
    assert "is not empty" in project.bench("checkout", run["run_id"], "out", place, code=2).stderr
    assert digest_of_results(project) == before


@pytest.mark.slow
def test_a_run_folder_of_the_first_release_is_entered_and_checked_out(isolated):
    with tarfile.open(STORED / "project.tar.gz") as archive:
        archive.extractall(isolated.folder, filter="data")
    assert "1 failed" in isolated.bench("shell", "mine-v1", "--", "check", "works", code=1).stdout
    isolated.bench("checkout", "mine-v1", "out")
    assert git(isolated.folder / "out", "status", "--porcelain") == "D NOTES.rst"


def test_nothing_in_an_archive_reaches_outside_the_folder_or_into_git(tmp_path):
    def member(name, kind=tarfile.REGTYPE, link="", mode=0o644):
        info = tarfile.TarInfo(f"work/workspace/{name}")
        info.type, info.linkname, info.mode = kind, link, mode
        return info

    def link(name, target):
        return member(name, tarfile.SYMTYPE, target)

    (tmp_path / "secret").write_text("secret")
    members = [
        *(link("up", ".."), member("up/through"), member("../../escaped")),
        *(
            member(name)
            for name in (".git/config", "a/.GIT/hooks/x", "b/.git", ".g\u200cit/config")
        ),
        *(link("a/here", ".."), link("a/chain", "here/../secret"), link("a/here/under", "tool")),
        *(link("to-git", ".git/config"), link("absolute", str(tmp_path / "secret"))),
        member("hard", tarfile.LNKTYPE, str(tmp_path / "secret")),
        *(member("pipe", tarfile.FIFOTYPE), member("tool", mode=0o6777), member("bare/HEAD")),
        member("copy", tarfile.LNKTYPE, "work/workspace/tool"),
    ]
    with tarfile.open(tmp_path / "work.tgz", "w:gz") as tar:
        for info in members:
            content = b"ref: refs/heads/main" if info.isreg() else b""
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    folder = tmp_path / "out"
    folder.mkdir()
    left_out = unpack_workspace(tmp_path / "work.tgz", folder)
    written = [path for path in folder.rglob("*") if path.is_symlink() or path.is_file()]
    names = sorted(str(path.relative_to(folder)) for path in written)
    assert names == ["a/here", "copy", "tool", "up/through"]
    assert {"a/chain", "absolute", "bare/HEAD", "hard", "pipe", "to-git", "up"} <= set(left_out)
    assert (folder / "tool").stat().st_mode & 0o7777 == 0o755
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "secret", "work.tgz"]
