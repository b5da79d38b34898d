"""The file that mining writes, and adding to one that the user has edited."""

from dataclasses import replace

import pytest

from orchestrator.config.load import load_benchmark
from orchestrator.errors import ConfigError, RepositoryError
from orchestrator.inputs.resolve import resolve_tasks
from orchestrator.mining.benchmark_file import MinedFile
from orchestrator.mining.claude_files import find_claude_files_out_of_reach
from orchestrator.mining.project import open_project
from orchestrator.mining.prompts import Wording
from orchestrator.mining.toolchains.base import Environment
from tests.mining.histories import Repository
from tests.support import write_files

ENVIRONMENT = Environment("pytest --junitxml=r.xml", "r.xml", setup=("pip install -e .",))
HOSTILE = "key: {{ 1 }} $(x) `y` #1 'ü\"\n---\n  - !!tag\n\ttasks:\n# <b>"


@pytest.fixture
def repo(tmp_path):
    repo = Repository(tmp_path / "my repo", {"a.py": ""})
    repo.feature("one")
    repo.feature("two")
    return repo


def add(file, repo, number, text="Do it", environment=ENVIRONMENT):
    candidate = list(repo.choices().values())[number]
    file.with_tasks([file.entry(candidate, environment, Wording(text, text))]).save()
    return load_benchmark(file.path)


@pytest.mark.parametrize("text", [HOSTILE, "null", "- 1", "*a"])
def test_a_message_stays_text(repo, tmp_path, text):
    benchmark = add(MinedFile.new(tmp_path / "b.yaml", repo.project, ENVIRONMENT), repo, 0, text)
    (task,) = benchmark.tasks
    assert (task.prompt, task.brief, benchmark.warnings) == (text, text, [])


@pytest.mark.parametrize(
    "tasks",
    [
        "tasks:  # mine\n# first\n- {id: own, prompt: Mine}\n",
        "tasks:\n    - id: own\n      prompt: Mine\n",
        "tasks: [{id: own, prompt: Mine}]\n",
    ],
)
def test_adding_a_task_keeps_every_edit(repo, tmp_path, tasks):
    path = tmp_path / "b.yaml"
    text = MinedFile.new(path, repo.project, ENVIRONMENT).text.replace("tasks:\n", tasks)
    path.write_text(f"{text}runs: 3  # my choice", newline="\r\n")
    other = replace(ENVIRONMENT, setup=(), command="other")
    benchmark = add(MinedFile.read(path, repo.project), repo, 0, HOSTILE, other)
    new, own = benchmark.tasks
    assert (new.prompt, new.sandbox.setup, new.criteria[0].command) == (HOSTILE, [], "other")
    assert (own.prompt, own.sandbox.setup, benchmark.runs) == ("Mine", ["pip install -e ."], 3)
    assert b"runs: 3  # my choice\r\n" in path.read_bytes()
    add(MinedFile.read(path, repo.project), repo, 1)
    assert len(MinedFile.read(path, repo.project).mined_before) == 2


def test_an_emptied_list_and_a_text_with_tabs_are_written_as_blocks(repo, tmp_path):
    path = tmp_path / "b.yaml"
    text = MinedFile.new(path, repo.project, ENVIRONMENT).text
    path.write_text(text.replace("tasks:\n", "tasks: []  # none\n"))
    (task,) = add(MinedFile.read(path, repo.project), repo, 0, "Fix 🎉\n\tthis").tasks
    assert task.prompt == "Fix 🎉\n\tthis"
    assert "tasks:  # none\n  - id:" in path.read_text() and "\tthis\n" in path.read_text()


def test_the_record_of_mined_commits_survives_an_edit_and_a_merge(repo, tmp_path):
    records = f"# Mined so far, say I\n# {'a' * 10}  \n# Mined so far:\n# {'b' * 10} {'a' * 10}\n"
    text = MinedFile.new(tmp_path / "b.yaml", repo.project, ENVIRONMENT).text
    assert MinedFile(tmp_path / "b.yaml", text + records).mined_before == ["a" * 10, "b" * 10]


def test_an_id_is_made_of_the_subjects_words(repo, tmp_path):
    commit = repo.feature("three", "Añadir el número 3")
    (task,) = add(MinedFile.new(tmp_path / "b.yaml", repo.project, ENVIRONMENT), repo, 0).tasks
    assert task.id == f"anadir-el-numero-{commit[:7]}"


def test_another_benchmark_is_left_alone(repo, project):
    with pytest.raises(ConfigError, match="--output"):
        MinedFile.read(project.folder / "bench.yaml", repo.project)


def test_a_setup_ref_that_could_hold_the_answer_is_refused(repo, tmp_path):
    benchmark = add(MinedFile.new(tmp_path / "b.yaml", repo.project, ENVIRONMENT), repo, 0)
    (task,) = resolve_tasks(benchmark).tasks
    assert task.setup_ref == repo.first
    with pytest.raises(RepositoryError, match="must come before"):
        resolve_tasks(replace(benchmark, tasks=[replace(task, setup_ref=task.commit)]))


def test_todays_set_up_is_compared_with_none_and_holds_nothing_personal(repo):
    shared = ["AGENTS.md", ".claude/skills/a/SKILL.md"]
    others = [
        "README.md",
        ".claude/settings.local.json",
        ".claude/a.lock",
        ".claude/worktrees/a/two.py",
    ]
    write_files(repo.folder, dict.fromkeys(shared + others, "x"))
    write_files(repo.folder, {"CLAUDE.md": "@AGENTS.md and @README.md"})
    file = MinedFile.new(repo.folder / "bench.yaml", repo.project, ENVIRONMENT)
    direct, current = add(file, repo, 0).workflows
    assert direct.without == current.without == ["CLAUDE.md", ".claude", "/AGENTS.md"]
    assert (direct.files, list(current.files)) == ({}, ["CLAUDE.md", "AGENTS.md", ".claude/skills"])


def test_in_a_monorepo_the_control_lacks_the_projects_own_instructions(repo):
    repo.commit("Guide", dict.fromkeys(["CLAUDE.md", "app/AGENTS.md", "app/tests/CLAUDE.md"], "x"))
    (repo.folder / "app/CLAUDE.md").symlink_to("AGENTS.md")
    project = open_project(str(repo.folder / "app"))
    file = MinedFile.new(repo.folder / "app/bench.yaml", project, ENVIRONMENT)
    direct, current = add(file, repo, 1).workflows
    assert direct.without == ["CLAUDE.md", ".claude", "/app/AGENTS.md"]
    assert list(current.files) == ["CLAUDE.md", "AGENTS.md"]
    assert find_claude_files_out_of_reach(project) == ["../CLAUDE.md"]
    assert find_claude_files_out_of_reach(repo.project) == []
