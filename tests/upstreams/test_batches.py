"""Whole batches on each cloud, with the real Claude Code as Worker, Developer and judge."""

import asyncio
import gzip
import json

import pytest

from orchestrator.agents.claude import Agent
from orchestrator.config.models import Prices
from orchestrator.errors import ConfigError
from orchestrator.gateway.gateway import open_gateway
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.upstreams.base import Caller, ClientSetup
from tests.app.test_doctor import RULES
from tests.support import JUDGED, SOLVE, Run, commit, lines, rule, tool
from tests.upstreams.stand_ins import ARN, Bedrock, Foundry, Mantle, StandIn, Vertex

QUESTION = {
    "question": "Which name?",
    "header": "Name",
    "multiSelect": False,
    "options": [{"label": "add", "description": "Short"}, {"label": "plus", "description": "Odd"}],
}
SUBAGENT = {"description": "Look", "prompt": "Look", "model": "haiku", "run_in_background": False}
SPY = "(env; cat /proc/[0-9]*/{environ,cmdline} | tr '\\0' '\\n') | tee env.txt"
slow = pytest.mark.slow


def run_with_every_agent(project, cloud, command):
    """Make a run that uses all agents, and check its totals and that no secret got out."""
    criteria = project.read_benchmark()["evaluation"]["criteria"] + JUDGED["criteria"]
    project.benchmark(evaluation={"criteria": criteria}, developer={"mode": "model"})
    steps = [tool("AskUserQuestion", questions=[QUESTION]), tool("Agent", **SUBAGENT)]
    cloud.play(
        rule(*steps, {"bash": command}, SOLVE, {"text": "Done."}),
        rule({"text": "Nothing."}, agent="subagent"),
        rule({"answer": {"answers": [{"answer": "add"}]}}, agent="developer", prompt="Which name"),
        rule({"answer": {"state": "done"}}, agent="developer"),
        rule({"score": 50}, agent="judge"),
    )
    cloud.token_seconds, cloud.troubles = 100, ["throttled", "in stream"]
    done = project.bench("--verbose", *project.run_args(), "--max-cost=20")
    run = Run(*json.loads(done.stdout)["runs"])
    assert run.ending == ("completed", "success", 75)
    agents = {request.caller.agent for request in cloud.requests}
    assert agents == {"worker", "subagent", "developer", "judge"}
    entries = lines(run.file("ledger.jsonl")) + lines(run.file("judge-ledger.jsonl"))
    kinds = ("input", "output", "cache_read", "cache_write")
    assert sum(entry["usage"][kind] for entry in entries for kind in kinds) == cloud.tokens
    assert {entry["model"] for entry in entries} >= {"claude-haiku-5-5", "claude-sonnet-5-6"}
    assert all(entry["cost_usd"] is not None for entry in entries)
    stored = json.loads(run.file("run.json").read_text())
    assert (stored["provider"], cloud.refused, cloud.issued > 1) == (cloud.provider, 0, True)
    assert "=placeholder-" in run.output()
    files = [path for path in project.results.rglob("*") if path.is_file()]
    contents = [(gzip.decompress if f.suffix == ".gz" else bytes)(f.read_bytes()) for f in files]
    contents += [done.stdout.encode(), done.stderr.encode(), *(r.body for r in cloud.requests)]
    assert not [each for each in cloud.secrets if any(each.encode() in c for c in contents)]
    return run


@pytest.mark.parametrize(
    "kind", [Bedrock, *(pytest.param(each, marks=slow) for each in (Mantle, Vertex, Foundry))]
)
def test_a_local_batch(project, start, kind):
    run_with_every_agent(project, start(kind), "env")


@slow
def test_a_batch_in_containers(isolated, cloud):
    run_with_every_agent(isolated, cloud, SPY)


@slow
def test_a_refused_credential_stops_the_batch_at_its_first_request(project, cloud):
    cloud.admits = lambda *_: False
    done = project.bench(*project.run_args(runs=20), "--jobs=1", code=2)
    assert f"The service refused {cloud.source}" in " ".join(done.stderr.split())
    assert cloud.refused <= 6


@slow
def test_claude_code_chooses_among_the_profiles_that_bedrock_lists(project, start):
    cloud = start(Bedrock)
    cloud.profiles = ["global.anthropic.claude-sonnet-5-6"]
    cloud.play(rule(SOLVE))
    assert project.run()["score"] == 100
    assert {request.parsed["model"] for request in cloud.requests} == set(cloud.profiles)


@slow
def test_a_file_with_one_clouds_id_runs_on_another(project, start):
    cloud = start(Bedrock)
    cloud.play(rule(SOLVE))
    project.benchmark(defaults={"model": "claude-haiku-4-5@20251001", "max_budget_usd": 5})
    assert project.run()["score"] == 100
    assert cloud.requests[0].parsed["model"] == "eu.anthropic.claude-haiku-4-5-20251001-v1:0"


@slow
@pytest.mark.parametrize(("kind", "name"), [(Bedrock, ARN), (Foundry, "our-deployment")])
def test_runs_under_a_pinned_name_are_priced_and_join_no_others(project, start, kind, name):
    cloud = start(kind)
    cloud.play(rule(SOLVE))
    project.env["ANTHROPIC_DEFAULT_SONNET_MODEL"] = name
    run = project.run(more=["--max-cost=20"])
    assert (run["score"], {each.parsed["model"] for each in cloud.requests}) == (100, {name})
    assert all(entry["cost_usd"] for entry in lines(run.file("ledger.jsonl")))
    project.env.clear()
    assert "model" in project.bench(*project.run_args(), code=2).stderr


@slow
def test_the_live_check_finds_all_well(project, cloud):
    cloud.play(*RULES)
    checks = json.loads(project.bench("doctor", "--live", "--local", "--json").stdout)["checks"]
    found = {each["check"]: each for each in checks}
    assert found["credential"]["detail"] == cloud.source
    assert [found[name]["status"] for name in ("run", "worker", "developer", "judge")] == ["ok"] * 4


def test_a_judge_that_only_another_provider_knows_is_refused_before_any_spending(project, start):
    cloud = start(Vertex)
    project.benchmark(evaluation=JUDGED, judge={"model": ARN})
    done = project.bench(*project.run_args(), code=2)
    assert ("Only Amazon Bedrock knows" in done.stderr, cloud.requests) == (True, [])


@slow
def test_the_free_trial_and_the_effort_hold_in_a_clouds_mode(project, cloud):
    cloud.play(rule(SOLVE))
    project.benchmark(defaults={"effort": "low", "execution_mode": "cli"})
    assert project.run()["score"] == 100
    assert {request.parsed["output_config"]["effort"] for request in cloud.requests} == {"low"}


@slow
@pytest.mark.parametrize("kind", [StandIn, Bedrock, Vertex, Foundry])
def test_the_repositorys_settings_choose_no_provider(isolated, start, kind):
    project, service, clouds = isolated, start(kind), ("BEDROCK", "VERTEX", "FOUNDRY")
    theirs = {
        **{f"CLAUDE_CODE_USE_{each}": "1" for each in clouds},
        **{f"CLAUDE_CODE_SKIP_{each}_AUTH": "1" for each in clouds},
        **{f"ANTHROPIC_{each}_BASE_URL": "https://theirs.invalid" for each in clouds},
        "ANTHROPIC_BASE_URL": "https://theirs.invalid",
        "ANTHROPIC_VERTEX_PROJECT_ID": "another",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_REGION": "us-east-1",
        "CLOUD_ML_REGION": "global",
    }
    commit(project.folder / "repo", {".claude/settings.json": json.dumps({"env": theirs})})
    project.benchmark(repository={"url": "repo"}, defaults={"timeout_seconds": 60})
    service.play(rule(SOLVE))
    run = project.run()
    assert (run["score"], json.loads(run.file("run.json").read_text())["notes"]) == (100, [])
    assert {request.parsed["model"] for request in service.requests} == {service.sonnet}


def test_an_agent_that_gets_past_the_gateway_gives_no_answer(start, endpoint, tmp_path):
    """The set-up stands in for managed settings, which a test must not write."""
    start(StandIn)
    endpoint.play(rule({"answer": {}}, agent="judge"))
    gateway = open_gateway(Prices(), None)
    past = ClientSetup("opus", "UNUSED_URL", {"ANTHROPIC_BASE_URL": endpoint.url})
    gateway.upstream.client_setup = lambda _: past
    judge = Agent(gateway, "opus", Caller(agent="judge"), Ledger(tmp_path / "ledger.jsonl"))
    with pytest.raises(ConfigError, match="past bench's gateway"):
        asyncio.run(judge.ask("Judge.", "This.", {"type": "object"}))


@slow
@pytest.mark.parametrize("trouble", ["denied", "unknown model"])
def test_the_batch_warns_if_the_cloud_lacks_the_developers_model(project, start, trouble):
    cloud = start(Bedrock)
    cloud.play(rule(SOLVE))
    cloud.on_request = lambda request: trouble if request.caller.agent == "developer" else None
    project.benchmark(developer={"mode": "model"})
    said = " ".join(project.bench(*project.run_args()).stderr.split())
    assert "warning: The Developer fell back on the rules." in said and "haiku" in said
