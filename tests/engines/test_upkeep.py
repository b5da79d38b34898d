"""`bench doctor`, and `bench clean` on folders. Its work on an engine is in test_remote."""

import json
import subprocess
import sys

import pytest

from orchestrator import folders
from orchestrator.app.doctor import examine
from orchestrator.engines.base import disk_finding
from orchestrator.engines.choice import Engines
from tests.support import KEY, SOLVE, rule, write_files

KILLED = """
import os
from orchestrator import folders
with folders.scratch("a") as a, folders.scratch("b", folders.cache("repositories")) as b:
    (a / "shut/in").mkdir(parents=True)
    (a / "shut").chmod(0)
    for file in (b / "file", b.with_name("commit.tgz")):
        file.touch()
    os.kill(os.getpid(), 9)
"""


def names(folder):
    return {path.name for path in folder.iterdir()}


def test_clean_removes_the_folders_of_ended_processes_only(project, monkeypatch):
    temp = project.folder / "tmp"
    write_files(temp, {"bench-demo-1/results": "", "mine/file": ""})
    (temp / "bench-tmp-link").symlink_to("mine")
    monkeypatch.setenv("TMPDIR", str(temp))
    subprocess.run([sys.executable, "-c", KILLED])

    def clean(*options):
        done = project.bench("clean", "--local", "--json", *options)
        return [row["kind"] for row in json.loads(done.stdout)["leftovers"]]

    with folders.scratch("live", temp) as live:
        (live / "file").touch()
        assert clean("--dry-run", "--cache") == ["folder", "cache", "cache"]
        cache = folders.cache("repositories")  # From now on this process uses it.
        project.env["DOCKER_HOST"] = f"unix://{temp}/absent.sock"
        assert "absent.sock" in project.bench("clean", "--dry-run", code=2).stderr
        assert clean("--cache") == ["folder", "folder"]
        assert names(temp) == {"bench-demo-1", "bench-tmp-link", "mine", live.name}
    assert (names(cache), names(temp / "mine")) == ({"commit.tgz"}, {"file"})


def test_doctor_passes_a_working_set_up_and_asks_the_model_nothing(isolated, endpoint):
    isolated.use(endpoint, rule(SOLVE))
    done = isolated.bench("doctor", "bench.yaml", "--json")
    report = json.loads(done.stdout)
    passed = {each["check"] for each in report["checks"] if each["status"] != "error"}
    assert report["ok"]
    assert passed >= {"engine", "image", "git", "provider", "credential", "proxy", "disk"}
    assert KEY not in done.stdout + done.stderr
    assert not endpoint.requests
    assert not isolated.results.parent.exists()


def test_doctor_lists_every_fault_at_once(project):
    project.benchmark(repository={"url": "hidden/.."})
    project.env = {"DOCKER_HOST": f"unix://{project.folder}/absent.sock", "PATH": "/absent"}
    done = project.bench("doctor", "bench.yaml", "--results-dir=bench.yaml/below", code=2)
    errors = [line.split()[1] for line in done.stdout.splitlines() if line.startswith("error")]
    assert errors == ["engine", "git", "credential", "disk"]
    assert all(
        words in done.stdout for words in ("absent.sock", "Install git", "ANTHROPIC_API_KEY")
    )


@pytest.mark.parametrize(
    ("variables", "status", "words"),
    [
        ({"ANTHROPIC_API_KEY": "sk-ant-api03-secret"}, "ok", "not tried"),
        ({"ANTHROPIC_AUTH_TOKEN": "secret"}, "ok", "ANTHROPIC_AUTH_TOKEN"),
        ({"ANTHROPIC_API_KEY": "sk-ant-oat01-secret"}, "warning", "in CLAUDE_CODE_OAUTH_TOKEN"),
        ({"ANTHROPIC_API_KEY": '"sk-ant-api03-secret"'}, "error", "quote"),
        (
            {"ANTHROPIC_API_KEY": "a", "ANTHROPIC_BASE_URL": "me:secret@host"},
            "error",
            "must look like",
        ),
    ],
)
def test_the_form_of_a_credential(tmp_path, variables, status, words):
    findings = examine(None, Engines("local"), tmp_path, variables)
    (finding,) = [each for each in findings if each.check == "credential"]
    assert (finding.status, words in repr(finding)) == (status, True)
    assert "secret" not in repr(finding)


def test_little_disk_is_a_warning_and_none_an_error():
    statuses = [disk_finding("here", free).status for free in (10 << 30, 1 << 30, 1 << 20)]
    assert statuses == ["ok", "warning", "error"]
