"""Varied runs with a model for the Developer, the same in both modes. One batch for each mode."""

import json

import jsonschema
import pytest

from orchestrator.store.run_report import RunReport
from tests.support import HALF_RIGHT, RIGHT, SOLVE, Project, lines, rule, tool

PLUGIN = {
    "plugin/.claude-plugin/plugin.json": '{"name": "mine"}',
    "plugin/commands/specify.md": "SPECIFY $ARGUMENTS in !`python3 -c 'print(6 * 7)'`",
    "plugin/commands/build.md": "BUILD",
    "plugin/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies\n---\nTIDY",
    "plugin/agents/helper.md": "---\nname: helper\ndescription: Helps\nmodel: haiku\n---\nHelp.",
}
DIRECT = {"type": "direct"}
TWO_PHASES = {
    "type": "multi_command",
    "phases": [{"name": name, "prompt": "{task}", "continue_session": False} for name in "ab"],
}
WORKFLOWS = {
    "questions": DIRECT,
    "rejected-plan": {"type": "plan_then_implement"},
    "plugin": {
        "type": "multi_command",
        "plugins": ["plugin"],
        "phases": [
            {"name": "specify", "prompt": "/mine:specify {{prompt}}"},
            {"name": "build", "prompt": "/mine:build", "continue_session": False},
        ],
    },
    "subagents": DIRECT | {"plugins": ["plugin"]},
    "worktree": DIRECT,
    "loop": DIRECT | {"max_repeats": 3},
    "cycle": DIRECT | {"max_repeats": 3},
    "turns": TWO_PHASES | {"max_turns": 3},
    "budget": TWO_PHASES | {"max_budget_usd": 2.5},
    "tokens": TWO_PHASES | {"max_tokens": 250_000},
    "time": DIRECT | {"timeout_seconds": 10},
    "idle": DIRECT | {"idle_timeout_seconds": 6},
    "nothing": DIRECT,
}
DEAR = {"usage": {"input_tokens": 1000, "output_tokens": 100_000}}
FREE = {"usage": {}}


def question(text):
    options = [{"label": label, "description": "-"} for label in ("Ints", "All (Recommended)")]
    return {"question": text, "header": "Type", "multiSelect": False, "options": options}


def developer(prompt, **answer):
    return rule({"answer": answer} | FREE, agent="developer", prompt=prompt)


def spawn(prompt, **more):
    return tool("Agent", description=prompt, prompt=prompt, **more)


def plan(text):
    return [{"write": {"{{plan_file}}": text}}, tool("ExitPlanMode")]


SCRIPT = [
    developer(
        r"(?s)private notes.*ONLY-INTS.*1\. Which numbers\?",
        answers=[{"answer": "Ints"}, {"answer": "Short", "assumption": "Names are short."}],
    ),
    developer(
        r"BEGIN \w+\nShall it log\?",
        state="question",
        answers=[{"question": "Shall it log?", "answer": "No logging."}],
    ),
    developer(r"BEGIN \w+\nSUBTRACT", approved=False, feedback="It must add."),
    developer(r"assistant's plan", approved=True),
    developer(r"BEGIN \w+\nSpec written", state="approval"),
    developer("", state="done"),
    rule(
        tool("AskUserQuestion", questions=[question("Which numbers?"), question("Which names?")]),
        {"text": "Shall it log?"},
        SOLVE,
        workflow="questions",
    ),
    rule(*plan("SUBTRACT"), {"write": {"early": "x"}}, *plan("ADD"), phase="planning"),
    rule({"text": "Spec written. Review it."}, {"bash": "python3 -V"}, phase="specify"),
    rule(tool("Skill", skill="mine:tidy"), tool("Skill", skill="absent"), SOLVE, phase="build"),
    rule(spawn("OUTER"), {"text": "Started."}, workflow="subagents"),
    rule(
        spawn("INNER", subagent_type="mine:helper", run_in_background=False),
        agent="subagent",
        prompt="OUTER",
    ),
    rule(SOLVE | {"delay_seconds": 1.5}, agent="subagent"),
    rule(
        {"bash": "git worktree add -q -b feature ../side"},
        {"write": {"../side/calc.py": RIGHT}},
        {"bash": "cd ../side && git add . && git commit -qm Add && git push"},
        {"bash": "git worktree remove ../side && git branch -D feature"},
        workflow="worktree",
    ),
    rule(SOLVE, *[{"bash": "date +%N"}, {"bash": "cat calc.py"}] * 9, workflow="loop"),
    rule(
        *[
            step
            for code in [HALF_RIGHT, RIGHT] * 3
            for step in ({"write": {"calc.py": code}}, {"bash": "python3 calc.py"})
        ],
        workflow="cycle",
    ),
    rule(SOLVE | DEAR, DEAR, phase="a"),
    rule({"bash": "true"} | DEAR, loop=True, phase="b"),
    rule(SOLVE, {"bash": "sleep 100"}, workflow="time"),
    rule(SOLVE, {"bash": "kill -STOP $PPID"}, workflow="idle"),
    rule({"text": "All done."}, workflow="nothing"),
    rule(SOLVE),
]
MODES = [
    pytest.param("sdk", marks=pytest.mark.xdist_group("scenarios-sdk")),
    pytest.param("cli", marks=[pytest.mark.xdist_group("scenarios-cli"), pytest.mark.slow]),
]

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module", params=MODES)
def runs(request, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp(request.param), "--local")
    project.files(PLUGIN)
    project.benchmark(
        brief="ONLY-INTS",
        developer={},
        defaults={"execution_mode": request.param},
        workflows=WORKFLOWS,
    )
    return {run["workflow_name"]: run for run in project.run_all(*SCRIPT, more=["--jobs=2"])}


def decided(run):
    return [(each["kind"], each["answer"], each["by"]) for each in run.report["decisions"]]


def test_endings(runs):
    limits = {"turns": "max_turns", "tokens": "token_limit", "time": "timeout", "idle": "timeout"}
    limits |= {"budget": "budget", "loop": "loop"}
    expected = dict.fromkeys(WORKFLOWS, ("completed", "success", 100))
    expected |= {name: (reason, "partial", 100) for name, reason in limits.items()}
    expected["nothing"] = ("completed", "failure", 0)
    assert {name: run.ending for name, run in runs.items()} == expected
    assert "idle" in runs["idle"]["detail"]


def test_every_report_is_valid_and_no_required_field_is_null(runs):
    schema = RunReport.model_json_schema(mode="serialization")
    for run in runs.values():
        report = run.report
        jsonschema.validate(report, schema)
        assert None not in [report[name] for name in schema["required"]]
        assert None not in report["metrics"].values()
        for split in ("agent", "phase", "model", "kind"):
            assert (
                sum(run["metrics"][f"tokens_by_{split}"].values()) == run["metrics"]["total_tokens"]
            )


def test_two_questions_by_tool_and_one_in_prose_each_get_a_logged_answer(runs):
    run = runs["questions"]
    assert decided(run) == [
        ("question", "Ints", "model"),
        ("question", "Short", "model"),
        ("question", "No logging.", "model"),
        ("done", "The phase is done.", "model"),
    ]
    assert '"Which numbers?"="Ints"' in run.output()
    assert run.report["assumptions"] == ["Names are short."]
    assert [e["text"] for e in run.report["timeline"] if e["kind"] == "prompt"][1] == "No logging."
    assert (run["metrics"]["turn_count"], run["metrics"]["prompt_count"]) == (4, 2)
    assert run["metrics"]["tool_counts"] == {"AskUserQuestion": 1, "Write": 1}
    assert run.report["files_changed"] == ["calc.py"]


def test_a_plan_that_is_sent_back_leaves_the_worker_planning(runs):
    run = runs["rejected-plan"]
    assert decided(run)[:2] == [
        ("plan", "sent back: It must add.", "model"),
        ("plan", "approved", "model"),
    ]
    errors = [call["error"] for call in run.report["tool_calls"] if call["failed"]]
    assert errors == ["It must add.", "Nothing may be changed until the plan is approved."]
    assert run["metrics"]["tool_errors"] == {"ExitPlanMode": 1, "Write": 1}


def test_a_plugins_shell_lines_are_approved_and_what_really_ran_is_counted(runs):
    run = runs["plugin"]
    assert [kind for kind, *_ in decided(run)][:4] == ["tool", "reply", "tool", "done"]
    assert run["metrics"]["commands"] == {"mine:specify": 1, "mine:build": 1}
    assert run["metrics"]["skills"] == {"mine:tidy": 1}
    assert list(run["metrics"]["runtime_ms_by_phase"]) == ["specify", "build"]


def test_nested_and_background_subagents_are_waited_for_and_metered(runs):
    run = runs["subagents"]
    assert run["metrics"]["subagents"] == {"general-purpose": 1, "mine:helper": 1}
    by_model = run["metrics"]["tokens_by_model"]
    assert (
        by_model["claude-haiku-5-5"] == run["metrics"]["tokens_by_agent"]["subagent:mine:helper:2"]
    )
    own_count = [m for m in lines(run.file("transcript.jsonl")) if m["type"] == "result"][-1]
    assert run["metrics"]["total_cost_usd"] == pytest.approx(own_count["total_cost_usd"])


def test_work_that_was_pushed_and_tidied_away_is_found(runs):
    assert runs["worktree"]["found_in"] == "branch feature"
    assert runs["worktree"]["metrics"]["tool_errors"] == {}


@pytest.mark.parametrize("name", ["turns", "budget", "tokens"])
def test_a_limit_holds_over_all_phases(runs, name):
    metrics = runs[name]["metrics"]
    assert (metrics["turn_count"], metrics["total_tokens"]) == (3, 303_000)


def test_show_tells_a_run_to_a_person(runs):
    run = runs["rejected-plan"]
    project = Project(run.file("../../../../..").resolve(), "--local")
    shown = project.bench("show", run["run_id"][-12:]).stdout
    for words in (
        "success (completed), score 100.0",
        "-> sent back: It must add.",
        "Write: calc.py",
    ):
        assert words in shown
    assert json.loads(project.bench("show", run["dir"], "--json").stdout) == run.report
    assert "fits 13 runs" in project.bench("show", "v1.0.0", code=2).stderr
