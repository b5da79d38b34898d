import json
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner
from jsonschema import validate

from orchestrator.cli.main import main
from orchestrator.config.commands import Command, order_commands
from orchestrator.config.load import load_benchmark
from orchestrator.inputs.plugins import plugin_files
from tests.support import Project, write_files

BODY = "---\ndescription: A step\n---\nDo it: $ARGUMENTS\n"
PLUGIN = {
    ".claude-plugin/plugin.json": '{"name": "flow", "version": "2.1.0"}',
    "commands/build.md": BODY,
    "commands/help.md": BODY,
    "commands/paper/spec.md": BODY,
    "skills/writing-plans/SKILL.md": BODY.replace("description", "name: drafting\ndescription"),
    "skills/review/SKILL.md": BODY.replace("description", "user-invocable: false\ndescription"),
}


def init(folder, *args):
    return CliRunner().invoke(main, ["init", str(folder), *args])


def prompts(folder):
    benchmark = load_benchmark(folder / "bench.yaml")
    assert benchmark.warnings == benchmark.unsupported == []
    direct, own = benchmark.workflows
    assert (direct.type, direct.plugins, len(benchmark.tasks)) == ("direct", [], 15)
    return [phase.prompt for phase in own.phases]


@pytest.mark.parametrize(
    ("names", "order"),
    [
        (
            "analyze checklist clarify constitution implement plan specify tasks",
            "specify clarify plan tasks analyze implement",
        ),
        (
            "brainstorm code-review execute-plan write-plan",
            "brainstorm write-plan execute-plan code-review",
        ),
        (
            "spec-design spec-impl spec-init spec-requirements spec-status",
            "spec-requirements spec-design spec-impl",
        ),
        ("10-finish 2-middle 1-start help", "1-start 2-middle 10-finish"),
        ("cancel-loop help loop", "loop"),
        ("git:commit", ""),
    ],
)
def test_commands_are_put_in_a_working_order(names, order):
    assert [c.name for c in order_commands([Command(n) for n in names.split()])] == order.split()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"hooks/hooks.json": "{}"}, ["{{prompt}}"]),
        ({"commands/review.md": BODY}, ["{{prompt}}", "/null:review"]),
        ({"commands/plan.md": BODY}, ["/null:plan {{prompt}}", "Now build"]),
        (
            {
                ".claude-plugin/plugin.json": '\ufeff{"name": "direct", "commands": ["./own"]}',
                "commands/plan.md": BODY,
                "own/build.md": BODY,
            },
            ["/direct:build {{prompt}}"],
        ),
    ],
)
def test_every_workflow_is_told_the_task_and_builds(tmp_path, files, expected):
    write_files(tmp_path / "null", files)
    assert init(tmp_path / "null").exit_code == 0
    for prompt, start in zip(prompts(tmp_path / "null"), expected, strict=True):
        assert prompt.startswith(start)


def test_one_plugin_of_a_marketplace_is_chosen_by_name(tmp_path):
    entries = [{"name": name, "source": f"./in-{name}"} for name in ("a", "b")]
    market = {".claude-plugin/marketplace.json": json.dumps({"plugins": entries})}
    write_files(tmp_path, market | {"in-a/commands/plan.md": BODY, "in-b/commands/build.md": BODY})
    refused = init(tmp_path)
    assert refused.exit_code == 2
    assert "lists a, b. Choose one with --plugin NAME" in refused.stderr
    assert init(tmp_path, "--plugin", "b").exit_code == 0
    assert prompts(tmp_path) == ["/b:build {{prompt}}"]


def test_nothing_is_overwritten_unasked_or_written_outside_a_plugin(tmp_path):
    refused = init(tmp_path)
    assert (refused.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "is not a plugin" in refused.stderr
    write_files(tmp_path, PLUGIN | {"bench.yaml": "mine"})
    refused = init(tmp_path)
    assert (refused.exit_code, (tmp_path / "bench.yaml").read_text()) == (2, "mine")
    assert "--force" in refused.stderr
    assert init(tmp_path, "--force").exit_code == 0
    assert len(prompts(tmp_path)) == 3


def test_the_printed_rehearsal_works_and_leaves_the_plugins_fingerprint_alone(tmp_path):
    def contents():
        benchmark = load_benchmark(project.folder / "bench.yaml")
        (plugin,) = benchmark.workflows[1].plugins
        return sorted(map(str, plugin_files(plugin, benchmark.hidden, tmp_path)))

    project = Project(tmp_path, "--local")
    project.folder = tmp_path / "plugin"
    project.files(PLUGIN)
    said = project.bench("init").stdout
    assert prompts(project.folder) == [
        "/flow:paper:spec {{prompt}}",
        "/flow:writing-plans",
        "/flow:build",
    ]
    lines = [shlex.split(line)[1:] for line in said.splitlines() if line.startswith("  bench ")]
    rehearsal = next(line for line in lines if "--model-script" in line)
    rehearsal = [*rehearsal[: rehearsal.index("--task") + 2], "--runs=1", "--local", "--json"]
    before = contents()
    (run,) = json.loads(project.bench(*rehearsal, "--workflow=flow").stdout)["runs"]
    assert (run["termination_reason"], run["score"]) == ("completed", 100)
    project.files({"bench.schema.json": "{}", "results/flow/report.html": ""})
    assert contents() == before == sorted(PLUGIN)
    report = json.loads(Path(run["dir"], "report.json").read_text())
    validate(report, json.loads(CliRunner().invoke(main, ["schema", "report"]).stdout))
    for name, *args in lines:
        main.commands[name].make_context(name, args)  # Refuses an option that does not exist.


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (
            {
                ".claude-plugin/plugin.json": '{"name": "own", "skills": ["./skills/spec"]}',
                ".claude-plugin/skills/plan/SKILL.md": BODY,
            },
            ["has no `./skills/spec`", "Move it to skills/plan/SKILL.md", "uses nothing of it"],
        ),
        ({"commands/help.md": BODY}, ["No phase sends a command", "uses nothing of it"]),
        ({"skills/tone/SKILL.md": BODY}, ["only through its skills (if the model picks one)"]),
        (PLUGIN, []),
    ],
)
def test_parts_that_cannot_be_found_and_an_unused_plugin_are_warned_of(tmp_path, files, said):
    write_files(tmp_path, files)
    warnings = " ".join(init(tmp_path).stderr.split())
    assert [words for words in said if words not in warnings] == []
    assert bool(warnings) == bool(said)
    assert (tmp_path / "bench.yaml").exists()


def test_a_marketplace_that_lists_its_own_folder_as_the_plugin_is_followed(tmp_path):
    market = {"plugins": [{"name": "own", "source": "./.claude-plugin"}]}
    files = {
        "marketplace.json": json.dumps(market),
        "plugin.json": '{"name": "own", "skills": ["skills/own-spec"]}',
        "skills/own-spec/SKILL.md": BODY,
    }
    write_files(tmp_path / ".claude-plugin", files)
    assert init(tmp_path).stderr == ""
    assert prompts(tmp_path)[0] == "/own:own-spec {{prompt}}"
