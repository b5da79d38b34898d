"""Versions that are named after their content, `--base`, and what makes a new version."""

import json
from dataclasses import replace
from pathlib import PurePosixPath

import pytest

from orchestrator import bundles
from orchestrator.config.load import load_benchmark
from orchestrator.errors import ConfigError
from orchestrator.inputs.base_ref import resolve_base, with_base
from orchestrator.inputs.plugin_contents import files_that_matter
from orchestrator.inputs.versions import name_versions
from tests.support import HALF_RIGHT, SOLVE, commit, git, phases, rule, write_files

PLUGIN = {
    ".claude-plugin/plugin.json": '{"name": "mine"}',
    "commands/go.md": "CAREFULLY $ARGUMENTS",
    "README.md": "A plugin.",
}
GOOD, BAD = rule(SOLVE, prompt="CAREFULLY"), rule({"write": {"calc.py": HALF_RIGHT}})


@pytest.fixture
def author(project):
    """A plugin's repository, with the benchmark and its hidden tests inside the plugin."""
    flow = phases({"name": "go", "prompt": "/mine:go {task}"}, plugins=["."])
    project.benchmark(workflows={"direct": {"type": "direct"}} | flow)
    commit(project.folder, PLUGIN)
    return project


@pytest.fixture
def changed(author, tmp_path_factory):
    """Return the workflows that `--base main` would compare."""

    def changed(ref="main"):
        benchmark = load_benchmark(author.folder / "bench.yaml")
        scratch = tmp_path_factory.mktemp("scratch")
        return with_base(benchmark, ref, resolve_base(benchmark, ref), [], scratch).workflows

    return changed


def keys(project):
    return sorted(path.stem for path in project.results.glob("*.json"))


def test_base_pays_only_for_what_changed_and_is_not_stored(author, endpoint):
    author.use(endpoint, GOOD, BAD)
    (stored,) = author.run_all(more=["--workflow=flow"])
    author.files({"commands/go.md": "HASTILY $ARGUMENTS", "README.md": "Now faster."})
    assert "has no runs of `flow` as it is now" in (
        author.bench("gate", "bench.yaml", "--base=main", code=2).stderr
    )
    refusal = author.bench(*author.run_args(), "--workflow=flow", code=2).stderr
    assert "plugin contents: changed commands/go.md\n" in refusal

    (edited,) = author.run_all(more=["--base=main"])
    assert (stored["score"], edited["score"]) == (100, 50)
    gate = ["gate", "bench.yaml", "--base=main", "--json", "--markdown=gate.md", "--junit=gate.xml"]
    row = json.loads(author.bench(*gate).stdout)["comparison"]
    assert (row["against"], row["difference"]) == ("flow-v1.0.0", -50)
    assert keys(author) == ["flow-v1.0.0", row["workflow_name"]]
    content = json.loads((author.results / f"{row['workflow_name']}.json").read_text())["content"]
    assert (content["commit"], content["uncommitted"]) == (
        git(author.folder, "rev-parse", "main"),
        True,
    )

    for form in ("md", "csv", "json", "html"):
        author.bench("report", "bench.yaml", "--base=main", f"--output=report.{form}")
    assert json.loads((author.folder / "report.json").read_text())["comparisons"] == [row]
    requests = len(endpoint.requests)
    assert author.run_all(more=["--base=main"]) == []
    assert len(endpoint.requests) == requests

    author.files({"hidden/test_more.py": "def test_more(): assert False"})
    assert "`bench rescore FILE`" in author.bench(*gate, code=2).stderr
    assert "`bench rescore FILE`" in author.bench("compare", "bench.yaml", "--base=main").stderr
    author.benchmark(**author.read_benchmark() | {"prompt": "Another task."})
    assert "The task `calc` has changed" in author.bench(*gate, code=2).stderr


def test_with_no_change_nothing_runs_and_the_gate_passes(author, endpoint):
    author.use(endpoint, GOOD)
    author.files({"README.md": "Better words.", "hidden/test_more.py": "def test_more(): pass"})
    assert author.run_all(more=["--base=main"]) == []
    gate = author.bench("gate", "bench.yaml", "--base=main", "--fail-on-inconclusive", "--json")
    assert json.loads(gate.stdout)["headline"] == "Pass: no workflow has changed since main."
    author.bench("report", "bench.yaml", "--base=main")
    assert not endpoint.requests


def test_a_rehearsal_never_blocks_the_next_and_an_unstored_run_joins_nothing(project):
    first = project.run(rule(SOLVE))
    project.benchmark(prompt="Write calc.py.")
    second = project.run(rule(SOLVE))

    def stored():
        files = sorted(project.results.glob("scripted/*.json*"))
        return {file.name: file.read_text() for file in files}

    before = stored()
    aside, main, history = before.values()
    assert [run["run_id"] for run in json.loads(aside)["runs"]] == [first["run_id"]]
    assert [run["run_id"] for run in json.loads(main)["runs"]] == [second["run_id"]]
    trends = json.loads(project.bench("history", "bench.yaml", "--json").stdout)
    assert json.dumps(trends).count('"batch_id"') == len(history.splitlines()) == 2

    tried = project.run(rule(SOLVE), more=["--no-store"])
    assert stored() == before
    assert "The model was scripted" in project.bench("show", tried["run_id"]).stdout


def test_the_base_side_has_the_settings_and_the_files_of_its_commit(author, changed):
    workflows = author.read_benchmark()["workflows"]
    workflows["direct"]["model"] = "haiku"
    author.benchmark(workflows=workflows)
    then, now = changed()
    assert (then.name, then.at_base, "sonnet" in then.settings.model) == ("direct", True, True)
    assert "haiku" in now.settings.model
    with pytest.raises(ConfigError, match="Did you mean `main`"):
        changed("mian")


def test_ignored_files_and_line_endings_are_no_change(author, changed):
    commit(author.folder, {".gitignore": "node_modules/\n", ".gitattributes": "*.md text eol=crlf"})
    author.files({"node_modules/x/index.js": "1"})
    (author.folder / "commands/go.md").unlink()
    git(author.folder, "checkout", "commands/go.md")
    assert changed() == []


def test_a_benchmark_file_that_is_not_committed_yet_describes_both_sides(author, changed):
    git(author.folder, "rm", "-q", "--cached", "bench.yaml")
    git(author.folder, "commit", "-qm", "Without the benchmark")
    assert changed() == []
    author.files({"commands/new.md": "NEW"})
    assert [each.name for each in changed()] == ["flow", "flow"]


def test_a_version_follows_the_content_and_not_the_folder_or_the_tasks(author, tmp_path_factory):
    def version(**changes):
        benchmark = load_benchmark(author.folder / "bench.yaml")
        workflow = replace(benchmark.workflows[1], version="auto", **changes)
        named = name_versions(
            replace(benchmark, workflows=[workflow]), [], tmp_path_factory.mktemp("s")
        )
        return named.workflows[0].version

    first = version()
    author.benchmark(**author.read_benchmark() | {"prompt": "Another task."})
    assert version() == first
    assert version(setup=["true"]) != first
    (author.folder / "commands/go.md").chmod(0o755)
    assert version() != first


def test_only_files_that_can_take_effect_matter(tmp_path):
    matter = {
        "commands/go.md": "Follow ${CLAUDE_PLUGIN_ROOT}/CONTRIBUTING.md.",
        "CONTRIBUTING.md": "Rules.",
        ".claude-plugin/plugin.json": '{"skills": ["./.github/skills/", "./"]}',
        ".github/skills/s/SKILL.md": "Loaded through the manifest.",
        "hooks/start.sh": 'cd "${CLAUDE_PLUGIN_ROOT}/.github/scripts" && ./lint',
        ".github/scripts/lint": "Run by the hook.",
        "skills/s/README.md": "Read by the skill.",
        "skills/s/sample.log": "An example.",
        "docs/guide.md": "See ../README.md.",
        "logs/.gitkeep": "",
        "CHANGELOG.md": "Kept by a pattern.",
    }
    do_not = {
        "README.md": "Hello.",
        "LICENSE": "MIT",
        ".github/workflows/ci.yml": "on: push",
        "debug.log": "x",
        "logs/today.jsonl": "x",
        "out.json": "",
        "old/calc/history.jsonl": '{"batch_id":"1"}',
        "old/calc/runs/a/change.patch": "A solution.",
        "tests/test_it.py": "Left out by a pattern.",
    }
    write_files(tmp_path, matter | do_not)
    files = bundles.collect(tmp_path, PurePosixPath())
    assert set(map(str, files_that_matter(files, ["tests/", "!CHANGELOG.md"]))) == set(matter)
