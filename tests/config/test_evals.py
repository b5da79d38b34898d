"""Skills, and the evals that their authors already have."""

import json

import pytest

from orchestrator.config.load import load_benchmark
from orchestrator.errors import ConfigError
from orchestrator.inputs.skills import skill_files
from tests.support import commit, rule, tool, write_files

SKILL = "---\nname: tidy\ndescription: Tidies a CSV file.\n---\nRemove repeats.\n"
EVAL = {"id": 1, "prompt": "Tidy it.", "files": ["evals/files/orders.csv"]}
FIRE = tool("Skill", skill="tidy")


def run(project, source, *rules):
    project.files({"script.json": json.dumps({"rules": rules})})
    project.bench("run", source, "--local", "--runs=1", "--model-script=script.json")
    return json.loads(project.bench("compare", source, "--json").stdout)["baselines"]


def test_evals_run_with_and_without_the_skill_and_never_reach_the_worker(project):
    statements = ["The header is kept", {"text": "The skill was invoked"}]
    project.files(
        {
            "tidy/SKILL.md": SKILL,
            "tidy/evals/files/orders.csv": "a,b",
            "tidy/evals/evals.json": json.dumps({"evals": [EVAL | {"assertions": statements}]}),
        }
    )
    look = {"bash": "cat orders.csv; find . ~/.claude/skills -type f -not -path '*/.git/*'"}
    without, with_skill = run(
        project,
        "tidy/evals/evals.json",
        rule(FIRE, look, {"text": "Done."}),
        rule({"score": 100}, agent="judge", workflow="with-skill"),
        rule({"score": 0}, agent="judge"),
    )
    assert (without["stats"]["mean"], with_skill["stats"]["mean"]) == (0, 100)
    assert list(with_skill["observations"]) == ["eval-1.2"]
    traces = sorted(project.folder.glob("results/tidy/scripted/runs/*/trace.jsonl"))
    texts = [each.read_text() for each in traces]
    assert ["tidy/SKILL.md" in text for text in texts] == [False, True]
    assert ["Launching skill" in text for text in texts] == [False, True]
    assert all("a,b" in text and "evals.json" not in text for text in texts)


@pytest.mark.slow
def test_a_trigger_list_gives_both_rates_for_one_request_a_run(project):
    queries = [{"query": "Tidy", "should_trigger": True}, {"query": "Hi", "should_trigger": False}]
    project.files({"tidy/SKILL.md": SKILL, "tidy/evals/fire.json": json.dumps(queries)})
    (row,) = run(project, "tidy/evals/fire.json", rule(FIRE, {"bash": "true"}, {"text": "Done."}))
    found = row["triggers"]
    assert (found["hit_rate"]["rate"], found["false_alarm_rate"]["rate"]) == (100, 100)
    assert found["wrong"] == [{"query": "Hi", "should_trigger": False, "wrong": 1, "n": 1}]
    records = [
        json.loads(f.read_text()) for f in project.folder.glob("results/*/*/runs/*/run.json")
    ]
    assert [(r["outcome"], r["metrics"]["turn_count"]) for r in records] == [("success", 1)] * 2


CASE = {
    "kit/.claude-plugin/plugin.json": '{"name": "kit"}',
    "kit/skills/tidy/SKILL.md": SKILL,
    "kit/evals/one/case.yaml": "context: {scaffold_script: seed.sh}\nexecution: {max_turns: 4}\n",
    "kit/evals/one/seed.sh": "echo --fast > cli.py\n",
    "kit/evals/one/prompt.md": "---\ntags: [smoke]\n---\nRename it.\n",
    "kit/evals/one/graders/fired.md": "---\ntype: tool_used\ntool: Skill\n---\n",
    "kit/evals/one/graders/says.md": "---\ntype: regex\nflags: i\n---\n(?<word>DONE)\n",
    "kit/evals/one/graders/seeded.md": "---\ntype: regex\npattern: fast\nmatch: count:1\n"
    "target: {source: file, path: cli.py}\n---\nA remark.\n",
}


@pytest.mark.slow
def test_firing_does_not_make_the_plugin_the_winner(project):
    project.files(CASE)
    rows = run(project, "kit/evals", rule(tool("Skill", skill="kit:tidy"), {"text": "Done."}))
    found = [(row["stats"]["mean"], row["observations"]["fired"]["rate"]) for row in rows]
    assert found == [(100, 0), (100, 100)]
    assert [row["usage"] for row in rows] == [
        {},
        {"skill kit:tidy": {"share": 100, "used": 1, "n": 1}},
    ]
    assert "no run" not in project.bench("compare", "kit/evals").stdout


def test_a_plugin_that_no_run_used_gets_a_warning_and_no_advice_to_run_more(project):
    project.files(CASE)
    run(project, "kit/evals", rule({"text": "Done."}))
    printed = project.bench("compare", "kit/evals").stdout
    assert "used the plugin kit, so these results" in printed
    assert "would allow" not in printed
    assert "bench run" not in printed


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("mocks/a/b.md", "x", "MCP mocks"),
        ("case.yaml", "context: {history_file: a.jsonl}", "`history_file`"),
        ("graders/b.md", "---\ntype: baseline\n---\n", "type: baseline"),
        ("graders/b.md", "---\ntype: regex\ntarget: mock_calls\n---\na", "mock_calls"),
        ("seed.sh", 'cp "$(dirname "$0")/a" .', "files beside it"),
    ],
)
def test_what_a_case_cannot_have_is_refused_by_name(tmp_path, name, text, words):
    write_files(tmp_path, CASE | {f"kit/evals/one/{name}": text})
    with pytest.raises(ConfigError, match=words):
        load_benchmark(tmp_path / "kit/evals")


def test_skills_come_from_a_folder_of_them_or_a_repository_without_their_evals(load, tmp_path):
    write_files(tmp_path, {"all/a/SKILL.md": SKILL, "all/a/evals/answer.txt": "42"})
    commit(tmp_path / "repo", {"SKILL.md": SKILL, "evals/evals.json": "[]"})
    top = "name: x\nprompt: Hi\nworkflows: {w: {type: direct, skills: %s}}"
    (workflow,) = load(top % "[all, {url: repo}]").workflows
    files = skill_files(workflow.skills, [], tmp_path)
    assert sorted(map(str, files)) == ["a/SKILL.md", "tidy/SKILL.md"]
    with pytest.raises(ConfigError, match=r"holds no SKILL\.md"):
        load(top % "all/a/evals")


def test_init_in_a_skills_folder_compares_with_and_without_it(project):
    evals = json.dumps([{"prompt": "Hi", "expected_output": "A greeting"}])
    project.files({"tidy/SKILL.md": SKILL, "tidy/evals/evals.json": evals})
    project.bench("init", "tidy")
    benchmark = load_benchmark(project.folder / "tidy/bench.yaml")
    assert [len(each.skills) for each in benchmark.workflows] == [0, 1]
    assert [task.id for task in benchmark.tasks] == ["eval-1"]


def test_a_call_of_the_plugins_own_subagent_is_an_observation(tmp_path):
    grader = "---\ntype: tool_used\ntool: Task\ninput_match: %s\n---\n"
    graders = {f"kit/evals/one/graders/{name}.md": grader % name for name in ("critic", "Explore")}
    write_files(tmp_path, CASE | graders | {"kit/agents/critic.md": "Find faults."})
    (task,) = load_benchmark(tmp_path / "kit").tasks
    assert [each.name for each in task.criteria if not each.weight] == ["critic", "fired"]
