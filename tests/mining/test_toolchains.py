"""Working out how a project is installed and tested."""

import json
from dataclasses import replace

import pytest

from orchestrator.errors import ConfigError
from orchestrator.mining.dockerfile import require_no_solutions
from orchestrator.mining.environments import Environments
from orchestrator.mining.toolchains.kinds import TOOLCHAINS
from tests.mining.histories import Repository

PACKAGE = '[build-system]\n[project]\nname = "a"\n'
GROUPS = '[dependency-groups]\nbase = ["b>=1"]\ntest = [{include-group = "base"}]\ndev = ["c"]\n'


def package_json(**keys):
    return {"package.json": json.dumps(keys)}


EXAMPLES = {
    "Python": [
        ({"test_a.py": ""}, "python -m pytest", ""),
        ({"src/a.py": "", "requirements.txt": ""}, "PYTHONPATH=src", "-r requirements.txt"),
        ({"pyproject.toml": PACKAGE + GROUPS}, "pytest", "pip install -e . 'b>=1'"),
        ({"setup.py": "setup(extras_require={'tests': []})"}, "pytest", "-e '.[tests]'"),
        ({"pyproject.toml": PACKAGE + GROUPS, "uv.lock": ""}, "pytest", "--group test"),
        ({"pyproject.toml": "[tool.poetry]"}, "pytest", "poetry install"),
        ({"setup.py": "", "a.py": "", "package.json": "{"}, "pytest", "pip install -e ."),
    ],
    "Rust": [({"Cargo.toml": "[workspace]"}, "--workspace", "cargo fetch")],
    "Go": [({"go.mod": "module a\n\ngo 1.19\n"}, "go test", "go mod download")],
    "JavaScript or TypeScript": [
        (package_json(devDependencies={"vitest": "1"}), "vitest run", "npm install"),
        (package_json(devDependencies={"jest": "1"}) | {"yarn.lock": ""}, "jest --ci", "yarn"),
        (
            package_json(
                scripts={"test": "c8 node --test t/ && lint"}, devDependencies={"c8": "1"}
            ),
            "node --test --test-reporter=tap t/",
            "",
        ),
        (
            package_json(devDependencies={"sinon": "1"})
            | {"test/a.js": "require('node:test'); require('sinon')", "package-lock.json": ""},
            "node --test",
            "npm ci",
        ),
    ],
}


@pytest.mark.parametrize("toolchain", TOOLCHAINS, ids=lambda each: each.name)
def test_every_toolchain_knows_its_projects(tmp_path, toolchain):
    for number, (files, command, setup) in enumerate(EXAMPLES[toolchain.name]):
        environments = Environments(Repository(tmp_path / str(number), files).project, {})
        found = environments.today()
        assert (environments.toolchain, environments.newer_image) == (toolchain, None)
        assert command in found.command and found.report
        assert setup in "\n".join(found.setup) and bool(setup) == bool(found.setup)


def test_flags_beat_the_users_edits_which_beat_a_commits_own_files(tmp_path):
    repo = Repository(tmp_path, {"a.go": ""})
    repo.commit("Use modules", {"go.mod": "module example.invalid/a\n\ngo 1.22.1\n"})
    plain = Environments(repo.project, {})
    today = plain.today()
    assert plain.newer_image == "golang:1.22"
    assert "go mod init example.invalid/a" in plain.at(repo.first, today).setup[0]
    edited = replace(today, setup=("make deps",))
    assert plain.at(repo.first, edited) == edited
    flagged = Environments(repo.project, {"setup": (), "image": "mine"}).at(repo.first, edited)
    assert flagged == replace(today, setup=(), image="mine", packages=())


def test_an_unknown_toolchain_needs_a_command_whose_report_is_known(tmp_path):
    project = Repository(tmp_path, {"a.c": ""}).project
    with pytest.raises(ConfigError, match=r"toolchain is unknown.*--test-command"):
        Environments(project, {}).today()
    with pytest.raises(ConfigError, match="needs --report"):
        Environments(project, {"command": "make test"}).today()
    found = Environments(project, {"command": "pytest -q"}).today()
    assert (found.command, found.report) == ("pytest -q --junitxml=report.xml", "report.xml")


@pytest.mark.parametrize("copy", ["COPY . .", 'ADD ["src", "/a"]', "copy --chown=1 ./s*/ /a"])
def test_a_dockerfile_may_copy_manifests_but_not_todays_code(tmp_path, copy):
    safe = "FROM a\nCOPY requirements.txt /\nCOPY --from=b . /b\n"
    project = Repository(
        tmp_path, {"src/a.c": "", "requirements.txt": "", "Dockerfile": safe}
    ).project
    require_no_solutions(tmp_path / "Dockerfile", project)
    (tmp_path / "Dockerfile").write_text(safe + copy)
    with pytest.raises(ConfigError, match=r"copies src/a\.c"):
        require_no_solutions(tmp_path / "Dockerfile", project)
