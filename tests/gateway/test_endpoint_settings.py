"""The settings that fit Claude Code's requests to a company's model gateway."""

import pytest

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.gateway.upstreams.kinds import choose_upstream
from tests.support import JUDGED, SOLVE, rule, tool

BETAS, HAIKU = "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS", "ANTHROPIC_DEFAULT_HAIKU_MODEL"
SHELL = {"ANTHROPIC_API_KEY": "key", BETAS: "1", HAIKU: "small", "CLAUDE_CODE_EFFORT_LEVEL": "low"}


def test_the_shells_settings_count_only_for_another_endpoint_and_the_tasks_win():
    assert choose_upstream(SHELL).client_setup("m").variables == {}
    setup = choose_upstream(SHELL | {"ANTHROPIC_BASE_URL": "http://gate"}).client_setup("m")
    own = SandboxSettings(env={HAIKU: "tiny", "OTHER": "x"}).env
    assert setup.with_settings(own).variables == {BETAS: "1", HAIKU: "tiny"}


def test_custom_headers_are_refused_in_a_container():
    with pytest.raises(ValueError, match="in your shell"):
        SandboxSettings(env={"ANTHROPIC_CUSTOM_HEADERS": "A: b"})


@pytest.mark.slow
@pytest.mark.parametrize("place", ["shell", "file"])
def test_the_settings_reach_worker_developer_and_judge(project, endpoint, place):
    settings, model = {BETAS: "1", HAIKU: "gate/small"}, "bedrock/anthropic.claude-sonnet-5"
    project.benchmark(
        sandbox={"env": settings if place == "file" else {}},
        defaults={"model": model},
        developer={"mode": "model"},
        judge={"rubrics": False},
        evaluation=JUDGED,
    )
    helper = tool(
        "Agent", description="Look", prompt="Look.", model="haiku", run_in_background=False
    )
    project.use(
        endpoint,
        rule(helper, SOLVE),
        rule({"text": "Seen."}, agent="subagent"),
        rule({"answer": {"state": "done"}}, agent="developer"),
        rule({"score": 90}, agent="judge"),
    )
    project.env |= settings if place == "shell" else {HAIKU: "overruled"}
    assert project.run()["score"] == 90
    models = {each.caller.agent: each.parsed["model"] for each in endpoint.requests}
    assert (models["worker"], models["subagent"], len(models)) == (model, "gate/small", 4)
    betas = [each.headers.get("anthropic-beta", "") for each in endpoint.requests]
    assert not [each for each in betas if "context-management" in each]
