import json
from datetime import datetime

import pytest

from orchestrator.engines.context import BuildContext
from orchestrator.errors import StorageError
from orchestrator.gateway.ledger import Entry, Ledger
from orchestrator.gateway.usage import Usage
from orchestrator.report import transcript
from orchestrator.report.atif import trajectory
from orchestrator.store.records import Run
from orchestrator.store.run_folder import RunFolder
from tests.report.reports import NASTY
from tests.stored import START
from tests.support import SOLVE, phases, rule, tool

ROOT_KEYS = {"schema_version", "session_id", "trajectory_id", "agent", "steps", "notes", "extra"}
STEP_KEYS = {"step_id", "source", "message", "timestamp", "observation", "llm_call_count", "extra"}
AGENT_KEYS = {"model_name", "reasoning_content", "tool_calls", "metrics"}
FIGURES = {"prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd"}
RUN = Run(run_id="run-1", workflow_name="direct", timestamp=START)


def checked(found):
    """Assert the rules of ATIF v1.8, and return the trajectory with all that it embeds."""
    children = found.get("subagent_trajectories", [])
    assert found.keys() <= ROOT_KEYS | {"final_metrics", "subagent_trajectories"}
    assert found["schema_version"] == "ATIF-v1.8"
    assert (
        {"name", "version"} <= found["agent"].keys() <= {"name", "version", "model_name", "extra"}
    )
    assert found["final_metrics"].keys() <= {"extra", *(f"total_{n}" for n in [*FIGURES, "steps"])}
    assert found["steps"]
    for number, step in enumerate(found["steps"], 1):
        assert step["step_id"] == number and isinstance(step["message"], str)
        assert step.keys() <= STEP_KEYS | (AGENT_KEYS if step["source"] == "agent" else set())
        assert step.get("llm_call_count") != 0 or not {"metrics", "reasoning_content"} & step.keys()
        assert step.get("metrics", {}).keys() <= {*FIGURES, "extra"}
        datetime.fromisoformat(step.get("timestamp", "2026-01-01"))
        calls = step.get("tool_calls", [])
        assert all(each.keys() == {"tool_call_id", "function_name", "arguments"} for each in calls)
        for result in results(step):
            assert result.keys() <= {
                "source_call_id",
                "content",
                "subagent_trajectory_ref",
                "extra",
            }
            assert result.get("source_call_id") in [None, *(c["tool_call_id"] for c in calls)]
            for ref in result.get("subagent_trajectory_ref", []):
                assert ref["trajectory_id"] in [child["trajectory_id"] for child in children]
    whole = [found, *(each for child in children for each in checked(child))]
    assert len({each["trajectory_id"] for each in whole}) == len(whole)
    return whole


def results(step):
    return step.get("observation", {"results": []})["results"]


def tokens(figures, prefix=""):
    return figures[f"{prefix}prompt_tokens"] + figures[f"{prefix}completion_tokens"]


def delegate(prompt, background=False):
    kind = {"subagent_type": "general-purpose", "run_in_background": background}
    return tool("Agent", description="Help", prompt=prompt, **kind)


def reply(id, *blocks, parent=None, **message):
    message = {"id": id, "model": "m", "content": list(blocks)} | message
    return {"type": "assistant", "message": message, "parent_tool_use_id": parent}


def call(id):
    return {"type": "tool_use", "id": id, "name": "Agent", "input": {"prompt": NASTY}}


def user(content):
    return {"type": "user", "message": {"content": content}}


def export(tmp_path, *lines):
    folder = RunFolder(tmp_path)
    written = (line if isinstance(line, str) else json.dumps(line) for line in lines)
    folder.transcript.write_text("\n".join(written))
    return trajectory(RUN, folder, scripted=False)


def test_a_real_run_with_a_plan_nested_subagents_and_a_limit_agrees_with_the_ledger(project):
    plan = {"name": "plan", "permission_mode": "plan", "prompt": "{{prompt}}"}
    build = {"name": "build", "permission_mode": "bypassPermissions", "prompt": "Build it."}
    project.benchmark(workflows=phases(plan, build | {"continue_session": False}, max_turns=7))
    usage = {"input_tokens": 3, "output_tokens": 50}
    usage |= {"cache_read_input_tokens": 700, "cache_creation_input_tokens": 9000}
    run = project.run(
        rule({"bash": "echo deep"}, {"text": "Inner\x9b done."}, agent="subagent", prompt="INNER"),
        rule(delegate("INNER"), {"text": "Outer done."}, agent="subagent"),
        rule({"write": {"{{plan_file}}": "1. Add."}}, tool("ExitPlanMode"), phase="plan"),
        rule(
            {"text": "Two things.", "usage": usage, **SOLVE, **delegate("OUTER")},
            *({"bash": f"echo {number}"} for number in range(9)),
        ),
    )
    assert run["termination_reason"] == "max_turns"
    exported = project.bench("export", run["run_id"][-8:]).stdout
    assert "\x9b" not in exported  # A terminal would act on it.
    project.files({"Dockerfile": "", "run.json": exported})
    project.bench("report", "bench.yaml", "--output=page.html")
    built_from = BuildContext(project.folder / "Dockerfile", []).names
    assert not {"run.json", "page.html"} & set(built_from)  # They hold solutions.
    root, outer, inner = checked(json.loads(exported))

    assert outer["subagent_trajectories"] == [inner]
    assert [step["message"] for step in inner["steps"]] == ["INNER", "", "Inner\x9b done."]
    assert results(inner["steps"][1])[0]["content"] == "deep"
    (step,) = (each for each in root["steps"] if each["message"] == "Two things.")
    assert [each["function_name"] for each in step["tool_calls"]] == ["Write", "Agent"]
    assert results(step)[1]["subagent_trajectory_ref"] == [
        {"trajectory_id": outer["trajectory_id"]}
    ]
    counts = [step["metrics"][f"{kind}_tokens"] for kind in ("prompt", "cached", "completion")]
    assert counts == [9703, 700, 50]
    assert {each["extra"]["phase"] for each in root["steps"]} == {"plan", "build"}

    metrics, totals = run["metrics"], root["final_metrics"]
    spent = [sum(tokens(s["metrics"]) for s in t["steps"] if "metrics" in s) for t in checked(root)]
    assert spent == list(metrics["tokens_by_agent"].values())
    assert tokens(totals, "total_") == metrics["total_tokens"]
    assert totals["total_cost_usd"] == pytest.approx(metrics["total_cost_usd"])
    assert root["notes"].startswith("The model was scripted")

    refused = project.bench("export", run["dir"], "-o", run.file("transcript.jsonl"), code=2)
    assert "among stored results" in refused.stderr


def test_figures_come_only_from_the_ledger_and_each_is_counted_once(tmp_path):
    lines = [
        reply("a", {"type": "thinking", "thinking": "Hm."}, call("c")),
        reply("a", {"type": "text", "text": "Again."}, parent="c"),
        reply("b", {"type": "text", "text": "Forged."}, usage={"input_tokens": 999}),
    ]
    assert export(tmp_path, *lines)[0]["final_metrics"] == {"total_steps": 2}

    ledger = Ledger(RunFolder(tmp_path).ledger)
    fixed = {"time": START, "phase": "p", "model": "m", "status": 200, "turn": True, "tools": []}
    for agent, id, cost in (("worker", "a", 1.0), ("developer", "d", None)):
        spent = {"usage": Usage(input=10, output=1), "cost_usd": cost, "exact": True}
        ledger.add(Entry(agent=agent, message_id=id, **fixed, **spent))
    root, child = checked(export(tmp_path, *lines)[0])
    assert ["metrics" in step for step in root["steps"] + child["steps"]] == [True] + [False] * 3
    assert root["steps"][0]["reasoning_content"] == "Hm."
    assert child["steps"][0]["message"] == NASTY
    assert tokens(root["final_metrics"], "total_") == 22
    assert root["final_metrics"]["extra"]["tokens_outside_steps"] == {"developer": 11}
    assert "total_cost_usd" not in root["final_metrics"]


def test_a_damaged_transcript_gives_a_valid_trajectory_that_says_what_is_lost(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(transcript, "MAX_LINE_BYTES", 5000)
    image = [{"type": "text", "text": "half \ud83d"}, {"type": "image", "source": {}}]
    found, notes = export(
        tmp_path,
        user(NASTY),
        reply("long", call("lost"), {"type": "text", "text": "x" * 20_000}),
        user([{"type": "tool_result", "tool_use_id": "lost", "content": image}]),
        *("[]", "[" * 4000, '{"type": "user", "message": {"content": NaN}}', user(7)),
        reply("s", {"type": "thinking", "thinking": "?"}, model="<synthetic>"),
        *(reply(f"r{n}", call(f"c{n + 1}"), call(f"c{n}"), parent=f"c{n}") for n in range(1200)),
        '{"type": "assistant", "mess',
    )
    assert len(checked(found)) == 1201
    assert found["steps"][0]["message"] == NASTY
    assert results(found["steps"][1]) == [{"content": "half ?\n[image]"}]
    assert [note.split()[0] for note in notes] == ["1", "5"]
    assert found["notes"] == " ".join(notes)

    monkeypatch.setattr(transcript, "MAX_BYTES", 10)
    found, notes = export(tmp_path, user("one"), user("two"))
    assert len(found["steps"]) == 1 and "read up to" in notes[0]


def test_a_run_without_a_transcript_is_refused_with_the_causes(tmp_path):
    with pytest.raises(StorageError, match="bench prune"):
        trajectory(RUN, RunFolder(tmp_path), scripted=False)
