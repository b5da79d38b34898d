import json

import pytest

from tests.support import RIGHT, SOLVE, lines, phases, rule, tool

PLUGIN = {
    "plugin/.claude-plugin/plugin.json": '{"name": "mine"}',
    "plugin/commands/specify.md": "SPECIFY-BODY for $ARGUMENTS",
    "plugin/commands/shell.md": "Now: !`python3 -c 'exit(1)'`",
}
PLAN = [{"write": {"{{plan_file}}": "THE-PLAN"}}, tool("ExitPlanMode")]


def test_direct(anywhere, endpoint):
    anywhere.use(endpoint, rule(SOLVE, {"bash": "cat calc.py"}, {"text": "Written."}))
    run = anywhere.run()
    metrics = run["metrics"]
    assert run.ending == ("completed", "success", 100)
    assert (metrics["turn_count"], metrics["prompt_count"]) == (3, 1)
    assert metrics["tool_counts"] == {"Write": 1, "Bash": 1}
    assert metrics["tokens_by_phase"] == {"implementation": endpoint.tokens}
    assert metrics["total_tokens"] == endpoint.tokens
    result = next(m for m in lines(run.file("transcript.jsonl")) if m["type"] == "result")
    assert metrics["total_cost_usd"] == pytest.approx(result["total_cost_usd"])
    assert json.loads(run.file("metrics.json").read_text()) == metrics
    assert json.loads(run.file("harness-metrics.json").read_text())["turn_count"] == 3
    assert RIGHT.strip() in run.output()
    request = endpoint.requests[0].parsed
    assert request["model"] == "claude-sonnet-5-6"
    assert len(json.dumps(request["system"])) > 5000, "Claude Code's own system prompt"
    assert "WebSearch" not in endpoint.bodies()[0]


@pytest.mark.parametrize(("mode", "tools"), [("sdk", None), ("cli", ["Read", "Write", "Bash"])])
def test_plan_mode_writes_nothing_until_the_plan_is_approved(anywhere, mode, tools):
    workflow = {"type": "plan_then_implement", "allowed_tools": tools, "execution_mode": mode}
    anywhere.benchmark(workflows={"plan": workflow})
    early = [{"write": {"early.txt": "x"}}, {"bash": "echo x > early.log"}, {"bash": "ls"}]
    run = anywhere.run(rule(*early, *PLAN, phase="planning"), rule(SOLVE, phase="implementation"))
    assert run.ending == ("completed", "success", 100)
    assert [bool(r.get("is_error")) for r in run.tool_results()] == [True, True, *[False] * 4]
    assert "early" not in run.file("change.patch").read_text()
    by_request = [entry["phase"] for entry in lines(run.file("ledger.jsonl"))]
    assert by_request == ["planning"] * 5 + ["implementation"] * 2
    assert next((d["asked"], d["answer"]) for d in run.report["decisions"]) == (
        "THE-PLAN",
        "approved",
    )


def test_a_plan_given_in_prose_is_implemented_too(project):
    project.benchmark(workflows={"plan": {"type": "plan_then_implement"}})
    run = project.run(rule({"text": "First this."}, phase="planning"), rule(SOLVE))
    assert (run["score"], run["metrics"]["prompt_count"]) == (100, 2)


def test_a_worker_that_enters_plan_mode_by_itself_gets_out_again(project):
    run = project.run(rule(tool("EnterPlanMode"), {"write": {"early.txt": "x"}}, *PLAN, SOLVE))
    assert run["score"] == 100
    assert "early" not in run.file("change.patch").read_text()


@pytest.mark.parametrize("mode", ["sdk", "cli"])
def test_phases_share_a_conversation_unless_told_otherwise(project, endpoint, mode):
    project.files(PLUGIN)
    workflow = phases(
        {"name": "specify", "prompt": "/mine:specify {{prompt}}"},
        {"name": "think", "permission_mode": "plan", "prompt": "Plan {previous_result}"},
        {"name": "build", "prompt": "Build {{previous_result}}", "continue_session": False},
        plugins=["plugin"],
        execution_mode=mode,
    )
    project.benchmark(workflows=workflow)
    project.use(
        endpoint,
        rule({"text": "THE-SPEC"}, prompt="SPECIFY-BODY for Write calc.py"),
        rule(*PLAN, prompt="Plan THE-SPEC"),
        rule(SOLVE, {"bash": "python3 -c 'import calc'"}, prompt="Build THE-PLAN"),
    )
    run = project.run()
    assert run.ending == ("completed", "success", 100)
    assert ["SPECIFY-BODY" in body for body in endpoint.bodies()] == [True] * 3 + [False] * 3
    assert list(run["metrics"]["tokens_by_phase"]) == ["specify", "think", "build"]
    assert run["metrics"]["total_tokens"] == endpoint.tokens
    assert [d["kind"] for d in lines(run.file("decisions.jsonl"))] == [
        "done",
        "plan",
        "tool",
        "done",
    ]


@pytest.mark.parametrize(
    ("second_prompt", "more", "said"),
    [
        ("/mine:specfy", {}, "Did you mean /mine:specify?"),
        ("/specify", {}, "Did you mean /mine:specify?"),
        (
            "Go",
            {"mcp_servers": {"docs": {"command": "absent"}}},
            "`docs` did not start. There is no command `absent`",
        ),
        ("Go", {"plugins": ["broken"]}, "A plugin did not load"),
        ("Go", {"setup": ["echo oh no; exit 4"]}, "exited with 4:\noh no"),
    ],
)
def test_a_set_up_error_stops_the_batch_before_any_workflow_spends(
    project, endpoint, second_prompt, more, said
):
    project.files(PLUGIN)
    steps = {"name": "a", "prompt": "{task}"}, {"name": "b", "prompt": second_prompt}
    project.files({"broken/hooks/hooks.json": "{"})
    faulty = phases(*steps, **{"plugins": ["plugin"]} | more)
    project.benchmark(workflows={"direct": {"type": "direct"}} | faulty)
    project.use(endpoint, rule(SOLVE))
    assert said in project.bench(*project.run_args(), code=2).stderr
    assert (endpoint.requests, list(project.results.glob("*.json"))) == ([], [])


def test_a_command_that_aborts_before_the_model_is_no_success(project):
    """It is the workflow's failure if it may be the Worker's doing, and else a set-up error."""
    project.files(PLUGIN)
    steps = {"name": "paid", "prompt": "Hi"}, {"name": "a", "prompt": "/mine:shell {task}"}
    project.benchmark(workflows=phases(*steps, plugins=["plugin"]))
    assert project.run(rule(SOLVE)).ending == ("crashed", "partial", 100)
    steps[1]["permission_mode"] = "dontAsk"
    project.benchmark(workflows=phases(*steps, plugins=["plugin"], version="2"))
    (only,) = project.run_all(rule(SOLVE), runs=3, code=3)
    assert only.ending == ("setup_error", "failure", None)


def test_setup_and_files_reach_the_worker_but_are_not_its_work(project, endpoint):
    project.files({"rules.md": "HOUSE-RULES"})
    workflow = {"type": "direct", "files": {"CLAUDE.md": "rules.md"}, "setup": "echo $WHO > made"}
    project.benchmark(workflows={"direct": workflow}, sandbox={"env": {"WHO": "SET-UP"}})
    project.use(endpoint, rule({"bash": "cat made"}))
    run = project.run()
    assert run.ending == ("completed", "failure", 0)
    assert "HOUSE-RULES" in endpoint.bodies()[0]
    assert run.output() == "SET-UP"


def test_allowed_tools_are_the_only_ones(project):
    project.benchmark(defaults={"allowed_tools": ["Write"]})
    run = project.run(rule({"bash": "touch sneaked"}, SOLVE))
    assert [bool(result.get("is_error")) for result in run.tool_results()] == [True, False]


def test_an_mcp_server_serves_the_worker_and_only_reads_while_it_plans(project):
    server = """\
import json, sys
answers = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                   "serverInfo": {"name": "oracle", "version": "1"}},
    "tools/list": {"tools": [
        {"name": "ask", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},
        {"name": "set", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "FORTY-TWO"}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = answers.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""
    servers = {"oracle": {"command": "python3", "args": ["-c", server]}}
    project.benchmark(workflows={"plan": {"type": "plan_then_implement", "mcp_servers": servers}})
    ask, change = tool("mcp__oracle__ask"), tool("mcp__oracle__set")
    run = project.run(rule(ask, change, *PLAN, change))
    answered = ["FORTY-TWO" in str(result["content"]) for result in run.tool_results()]
    assert answered == [True, False, False, False, True]


def test_results_beside_the_inputs_take_nothing_from_them(project):
    project.files({"start/calc.py": RIGHT})
    project.benchmark(repository="start")
    assert project.run(rule({"bash": "touch new"}), more=["--results-dir=."])["score"] == 100


def test_a_message_of_megabytes_does_not_end_the_session(project):
    run = project.run(
        rule({"write": {"big.txt": "word " * 400_000}, "usage": {}}, SOLVE | {"usage": {}})
    )
    assert run.ending == ("completed", "success", 100)
