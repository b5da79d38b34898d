"""Skills, and the evals that their authors already have."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from orchestrator.analysis.triggers import trigger_rates
from orchestrator.config.formats.js_patterns import python_pattern
from orchestrator.config.load import load_benchmark
from orchestrator.errors import ConfigError
from orchestrator.inputs.skills import skill_files
from orchestrator.inputs.workflow_files import collect_workflow_files
from sandbox.prompts import as_known_command
from tests.support import ROOT, commit, rule, tool, write_files
from tests.test_docs import blocks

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
    assert list(with_skill["observations"]) == ["eval-1.2 The skill was invoked"]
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
        ("graders/b.md", "---\ntype: llm\ntarget: trace\n---\na", "b.md:1: `target` is no key"),
        ("graders/b.md", "---\ntype: regex\nweight: x\n---\na", "b.md:3: weight"),
        ("graders/b.md", "---\ntype: regex\na", "has no end"),
        ("graders/b.md", "---\ntype: file_exists\npath: a.{js,ts}\n---\n", "match no file"),
        ("case.yaml", "name: one\nexecution:\n  max_turns: x", "case.yaml:3: execution.max_turns"),
        ("case.yml", "max_turns: 4", "Name it case.yaml"),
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


def plugin_contents(benchmark, scratch):
    files = collect_workflow_files(benchmark.workflows[-1], "", benchmark.hidden, scratch)
    return sorted(files.plugins_listing)


def test_cases_that_the_manifest_moves_are_found_and_all_hidden(tmp_path):
    moved = {name.replace("kit/evals/", "kit/checks/"): text for name, text in CASE.items()}
    manifest = '{"name": "kit", "experimental": {"evals": "checks"}}'
    others = {"kit/checks/answers.md": "42", "kit/skills/tidy/prompt.md": "No case."}
    write_files(tmp_path / "evals", moved | others | {"kit/.claude-plugin/plugin.json": manifest})
    for source in ("kit", "kit/checks/one"):
        benchmark = load_benchmark(tmp_path / "evals" / source)
        assert [task.id for task in benchmark.tasks] == ["one"]
        assert plugin_contents(benchmark, tmp_path) == [
            ".claude-plugin/plugin.json",
            "skills/tidy/SKILL.md",
            "skills/tidy/prompt.md",
        ]


def test_a_plugin_comes_without_the_outputs_that_skill_creator_graded(load, tmp_path):
    files = {
        "kit/skills/tidy/SKILL.md": SKILL,
        "kit/skills/tidy/evals/evals.json": '[{"prompt": "Hi", "assertions": ["Greets"]}]',
        "kit/skills/tidy-workspace/iteration-1/grading.json": "Greets",
    }
    write_files(tmp_path, files)
    benchmark = load(
        "name: x\ntasks: kit/skills/tidy\nworkflows: {w: {type: direct, plugins: kit}}"
    )
    assert plugin_contents(benchmark, tmp_path)[1:] == ["skills/tidy/SKILL.md"]


def test_a_pattern_under_tasks_names_the_cases_that_can_run(load, tmp_path):
    second = {name.replace("/one/", "/other/"): text for name, text in CASE.items()}
    refused = {"kit/evals/secure/prompt.md": "Hi", "kit/evals/secure/mocks/a/b.md": "x"}
    write_files(tmp_path, CASE | second | refused)
    benchmark = load("name: x\ntasks: kit/evals/o*\nworkflows: {w: {type: direct}}")
    assert [task.id for task in benchmark.tasks] == ["one", "other"]


def test_what_is_not_read_or_not_scored_gets_a_warning(tmp_path):
    case = {name: text for name, text in CASE.items() if "/graders/s" not in name}
    unread = ["evals.json", "one/graders/README.md", "one/graders/more.yaml"]
    write_files(tmp_path, case | {f"kit/evals/{name}": "[]" for name in unread})
    benchmark = load_benchmark(tmp_path / "kit/evals")
    assert [each.name for each in benchmark.tasks[0].criteria] == ["fired"]
    for words in (*unread, "all observations"):
        assert any(words in warning for warning in benchmark.warnings), words


@pytest.mark.parametrize(
    ("statement", "is_scored"),
    [
        ("The tidy skill is selected unasked", False),
        ("Triggers on informal phrasing", False),
        ("Applies the checklist from the skill", False),
        ("Defers to the merge skill", False),
        ({"text": "It is picked", "kind": "triggering"}, False),
        ({"text": "The header is kept", "weight": 0}, False),
        ({"text": "Defers to the merge skill", "weight": 1}, True),
        ("Triggers on a failed import", True),
        ("Keeps the header (the skill says so)", True),
    ],
)
def test_a_statement_that_needs_the_skill_is_not_scored(tmp_path, statement, is_scored):
    evals = json.dumps([{"prompt": "Hi", "expectations": [statement]}])
    write_files(tmp_path, {"SKILL.md": SKILL, "evals/evals.json": evals})
    (task,) = load_benchmark(tmp_path).tasks
    assert bool(task.criteria[0].weight) == is_scored


@pytest.mark.parametrize(
    ("pattern", "flags", "text", "matches"),
    [
        ("end$", "", "end\n", False),
        ("end$", "m", "end\nmore", True),
        (r"[$]\$", "", "$$", True),
        (r"^\w+$", "", "été", False),
        (r"^[\w-.]+$", "", "a-b.c", True),
        (r"^[^\W]$", "", "é", False),
        (r"\bid\b", "", "idé", True),
        ("ÉTÉ", "i", "été", True),
        (r"(?<x>a)[^]\k<x>", "", "a\na", True),
    ],
)
def test_a_graders_pattern_matches_as_in_javascript(pattern, flags, text, matches):
    assert bool(re.search(python_pattern(pattern, flags), text)) == matches


def test_a_skill_fires_under_its_folders_name_and_its_own(tmp_path):
    queries = '[{"query": "Tidy", "should_trigger": true}]'
    write_files(tmp_path, {"tidy-main/SKILL.md": SKILL, "tidy-main/fire.json": queries})
    (task,) = load_benchmark(tmp_path / "tidy-main/fire.json").tasks
    pattern = task.criteria[0].behaviour.input
    names = ("tidy", "tidy-main", "kit:tidy", "untidy")
    assert [bool(re.search(pattern, f'{{"skill":"{x}"}}')) for x in names] == [*[True] * 3, False]


def test_a_query_that_left_the_list_leaves_the_rates():
    def runs(score):
        criterion = SimpleNamespace(name="should-trigger", score=score, weight=1)
        return [SimpleNamespace(scorings=[SimpleNamespace(criteria=[criterion])])]

    found = trigger_rates({"old": runs(0), "new": runs(100)}, {"new": "Tidy"})
    assert (found.hit_rate.rate, found.wrong) == (100, [])


def test_a_command_that_the_worker_lacks_stays_text():
    known = {"kit:go", "a:both", "b:both"}
    sent = [as_known_command(f" /{name} now", known) for name in ("go", "kit:go", "both", "no")]
    assert sent == ["/kit:go now", "/kit:go now", " /both now", " /no now"]


SEED = """\
echo notes/ > .gitignore; mkdir notes; echo Seeded > notes/old.md; git add -A; git commit -qm a
git checkout -qb earlier; echo 1 > earlier.py; git add -A; git commit -qm b; git checkout -q main
echo 1 > staged.py; git add staged.py; echo 1 > loose.py
"""


def test_a_case_runs_its_command_and_gets_no_credit_for_its_scaffold(project, endpoint):
    exists = "---\ntype: file_exists\npath: %s\n---\n"
    graders = {
        "on-branch": exists % "earlier.py",
        "uncommitted": exists % "loose.py",
        "seeded": exists % "notes/old.md",
        "created": exists % "notes/new.md",
        "listed": "---\ntype: regex\ntarget: files\n---\n^notes/new.md$",
        "judged": "---\ntype: llm\nfocus: {source: file, path: notes/old.md}\n---\nIt is intact.",
    }
    project.files(
        {name: text for name, text in CASE.items() if "/graders/" not in name}
        | {f"kit/evals/one/graders/{name}.md": text for name, text in graders.items()}
        | {"kit/evals/one/seed.sh": SEED, "kit/evals/one/prompt.md": "/tidy all"}
    )
    project.use(
        endpoint,
        rule({"bash": "touch notes/new.md; git status --short"}, {"text": "Done."}),
        rule({"score": 100}, agent="judge"),
    )
    project.bench("run", "kit/evals", "--local", "--runs=1", "--workflow=with-plugin")
    (row,) = json.loads(project.bench("compare", "kit/evals", "--json").stdout)["baselines"]
    assert row["criteria"] == dict.fromkeys(graders, 100) | {
        "on-branch": 0,
        "seeded": 0,
        "uncommitted": 0,
    }
    assert list(row["usage"]) == ["command /tidy"]
    assert "Remove repeats." in endpoint.bodies("worker")[0]
    assert r"A  staged.py\n?? loose.py" in endpoint.bodies("worker")[1]
    assert "Seeded" in endpoint.bodies("judge")[0]


def test_a_cases_system_prompt_is_sent_or_refused(load, tmp_path):
    keys = "execution: {append_system_prompt: Be brief.}"
    write_files(tmp_path, CASE | {"kit/evals/one/case.yaml": keys})
    workflows = load_benchmark(tmp_path / "kit").workflows
    assert [each.settings.system_prompt for each in workflows] == ["Be brief."] * 2
    with pytest.raises(ConfigError, match="append_system_prompt"):
        load("name: x\ntasks: kit/evals\nworkflows: {w: {type: direct}}")


@pytest.mark.slow
def test_the_how_to_runs(project):
    page = ROOT / "docs/how-to/test-a-skill.md"
    names = ["tidy/SKILL.md", "tidy/evals/evals.json", "tidy/evals/triggers.json"]
    project.files(dict(zip(names, blocks(page, "(?:markdown|json)"), strict=True)))
    for line in "".join(blocks(page, "shell")).splitlines():
        rehearsal = ["--local", "--model-script=bundled", "--runs=1"] if " run " in line else []
        printed = project.bench(*line.split()[1:], *rehearsal).stdout
    assert "missed in 1 of 1: This export has duplicate lines." in printed
    page = project.bench("report", names[-1]).stdout.splitlines()[-1]
    assert "The skill fired in 0% of the runs where it should," in Path(page).read_text()


@pytest.mark.slow
def test_a_call_of_a_skill_that_the_worker_lacks_is_no_hit(project):
    queries = '[{"query": "Tidy", "should_trigger": true}]'
    workflows = {"direct": {"type": "direct"}, "skilled": {"type": "direct", "skills": "tidy"}}
    benchmark = json.dumps({"name": "x", "tasks": "tidy/fire.json", "workflows": workflows})
    project.files({"tidy/SKILL.md": SKILL, "tidy/fire.json": queries, "fire.yaml": benchmark})
    rows = run(project, "fire.yaml", rule(FIRE | {"text": "Yes."}, {"bash": "true"}))
    assert [row["triggers"]["hit_rate"]["rate"] for row in rows] == [0, 100]
    assert [list(row["usage"]) for row in rows] == [[], ["skill tidy"]]
    ledgers = project.folder.glob("results/x/scripted/runs/*/ledger.jsonl")
    assert [len(each.read_text().splitlines()) for each in ledgers] == [1, 1]
