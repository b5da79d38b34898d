import subprocess

import pytest
from testcontainers.core.config import testcontainers_config
from testcontainers.core.container import DockerContainer
from testcontainers.core.wait_strategies import LogMessageWaitStrategy

from orchestrator.config.schema import Repository
from orchestrator.errors import RepositoryError
from orchestrator.inputs import git as host_git
from orchestrator.inputs.repository import take_snapshot
from tests.support import SOLVE, TESTS, commit, git, rule, write_files

FLAKY_SERVER = """\
import socket, subprocess, sys
subprocess.run("git init -qb main /tmp/r && cd /tmp/r && echo hello > a && git add a &&"
               " git -c user.name=T -c user.email=t@example.invalid commit -qm One", shell=True)
server = socket.create_server(("", 9418))
print("ready", flush=True)
for number in range(50):
    connection, _ = server.accept()
    with connection:
        if str(number) not in sys.argv[1:]:
            daemon = ["git", "daemon", "--inetd", "--export-all", "--base-path=/tmp"]
            subprocess.run(daemon, stdin=connection, stdout=connection)
"""


@pytest.fixture
def origin(tmp_path):
    folder = tmp_path / "origin"
    commit(folder, {"a": "1"})
    commit(folder, {"a": "2"})
    git(folder, "tag", "-am", "Tag", "v2")
    git(folder, "branch", "stable")
    commit(folder, {"answer": "THE-ANSWER"})
    return folder


@pytest.fixture
def check_out(tmp_path_factory):
    def check_out(url, hidden=(), **keys):
        target = tmp_path_factory.mktemp("copy")
        snapshot = take_snapshot(Repository(url=str(url), **keys), hidden, [])
        subprocess.run(["tar", "-xzf", snapshot.archive], cwd=target, check=True)
        return snapshot.commit, target / "work/workspace"

    return check_out


@pytest.fixture
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr(host_git.fetch.retry, "sleep", seconds.append)
    return seconds


def every_object(folder):
    return git(folder, "cat-file", "--batch-all-objects", "--batch-check")


@pytest.mark.parametrize("scheme", ["", "file://"])
@pytest.mark.parametrize("kind", ["branch", "tag", "commit", "short"])
def test_a_ref_gives_its_commit_and_nothing_later(origin, check_out, scheme, kind):
    wanted = git(origin, "rev-parse", "stable")
    ref = {"branch": "stable", "tag": "v2", "commit": wanted, "short": wanted[:8]}[kind]
    found, copy = check_out(f"{scheme}{origin}", ref=ref, depth="full")
    assert found == wanted == git(copy, "rev-parse", "HEAD")
    assert git(copy, "rev-list", "--count", "--all") == "2"
    assert git(origin, "rev-parse", "main:answer") not in every_object(copy)
    assert (git(copy, "remote"), git(copy, "status", "--porcelain")) == ("", "")


@pytest.mark.parametrize(
    ("keys", "count"), [({}, "1"), ({"depth": 2}, "2"), ({"depth": "full"}, "3")]
)
def test_depth(origin, check_out, keys, count):
    assert git(check_out(f"file://{origin}", **keys)[1], "rev-list", "--count", "HEAD") == count


def test_a_commit_is_cached_and_a_branch_is_followed(origin, check_out):
    url = f"file://{origin}"
    first, _ = check_out(url)
    second = commit(origin, {"b": "new"})
    assert check_out(url)[0] == second
    origin.rename(origin.with_name("gone"))
    assert (check_out(url, ref=first)[1] / "answer").exists()


@pytest.mark.parametrize("scheme", ["", "file://"])
@pytest.mark.parametrize(("ref", "said"), [("stabel", "Did you mean `stable`"), ("1" * 40, "1111")])
def test_a_ref_that_does_not_exist_is_refused_at_once(origin, check_out, waits, scheme, ref, said):
    with pytest.raises(RepositoryError, match=said):
        check_out(f"{scheme}{origin}", ref=ref)
    assert waits == []


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_hidden_tests_inside_the_repository_leave_no_trace(origin, check_out, scheme):
    commit(origin, {"hidden/test_calc.py": TESTS})
    blob = git(origin, "rev-parse", "HEAD:hidden/test_calc.py")
    _, copy = check_out(f"{scheme}{origin}", [origin / "hidden"], depth="full")
    assert sorted(path.name for path in copy.iterdir()) == [".git", "a", "answer"]
    assert blob not in every_object(copy)


def test_a_hidden_path_gives_another_archive_only_if_the_commit_has_it(origin, check_out):
    commit(origin, {"app/a.py": "1", "app/hidden/test_calc.py": TESTS})
    plain, _ = check_out(origin)
    assert check_out(origin, [origin / "app/bench.yaml", origin / "app/results/a"])[0] == plain
    assert not (check_out(origin, [origin / "app/hidden"])[1] / "app/hidden").exists()


def test_a_plain_folder_is_a_starting_point_too(tmp_path, check_out):
    folder = tmp_path / "plain"
    write_files(folder, {"a": "1", "hidden/test_calc.py": TESTS})
    first, copy = check_out(folder, [folder / "hidden"])
    assert sorted(path.name for path in copy.iterdir()) == [".git", "a"]
    write_files(folder, {"a": "2"})
    assert check_out(folder, [folder / "hidden"])[0] != first


def test_the_operators_git_settings_do_not_shape_the_checkout(origin, check_out, monkeypatch):
    commit(origin, {"text": "line\n"})
    write_files(origin.parent, {"gitconfig": "[core]\nautocrlf = true\n"})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(origin.parent / "gitconfig"))
    assert (check_out(origin)[1] / "text").read_bytes() == b"line\n"


@pytest.fixture
def flaky_url(image, request, monkeypatch):
    monkeypatch.setattr(testcontainers_config, "ryuk_disabled", True)  # Its image would be pulled.
    server = DockerContainer(image, command=["python3", "-c", FLAKY_SERVER, *request.param])
    server.ports["9418/tcp"] = ("127.0.0.1", None)  # `with_bind_ports` would bind every address.
    with server.waiting_for(LogMessageWaitStrategy("ready")):
        yield f"git://127.0.0.1:{server.get_exposed_port(9418)}/r"


@pytest.mark.parametrize("flaky_url", ["01", "12"], indirect=True)
def test_a_clone_that_fails_twice_is_retried_with_backoff(flaky_url, check_out, waits):
    assert (check_out(flaky_url)[1] / "a").read_text() == "hello\n"
    assert [int(seconds) for seconds in waits] == [1, 2]


@pytest.mark.parametrize("flaky_url", ["0123"], indirect=True)
def test_a_clone_that_keeps_failing_is_given_up(flaky_url, check_out, waits):
    with pytest.raises(RepositoryError, match=flaky_url):
        check_out(flaky_url)
    assert len(waits) == 3


@pytest.mark.slow
def test_each_run_gets_a_fresh_copy_without_the_benchmarks_secrets(isolated):
    isolated.files({"commands/go.md": "Go", "start.txt": "START"})
    workflows = {"direct": {"type": "direct", "plugins": ["."]}}
    isolated.benchmark(
        repository={"url": ".", "depth": "full"}, workflows=workflows, brief="S3CRET"
    )
    commit(isolated.folder, {})
    search = (
        "grep -rlE 'test_negativ[e]|S3CRE[T]' /work /inputs /home; git log -p | grep -c 'S3CRE[T]'"
    )
    look = {"bash": f"cat start.txt; ls calc.py; {search}; true"}
    for run in isolated.run_all(rule(look, SOLVE), runs=2):
        assert run["score"] == 100
        seen = run.tool_results()[0]["content"].splitlines()
        assert seen == ["STARTls: cannot access 'calc.py': No such file or directory", "0"]
