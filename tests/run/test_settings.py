"""`effort`, `system_prompt` and `claude_code`, as the model service sees them."""

import json
import re

import pytest

from orchestrator.config.models import CLAUDE_CODE_VERSION, resolve
from orchestrator.config.releases import OLDEST_RELEASE, PINNED_RELEASE
from tests.support import SOLVE, phases, rule

TEXT = '--Be "brief" about $HOME, `ü` and {{prompt}}.\n' + "Long. " * 30_000


def test_effort_and_system_prompt_reach_every_request_in_both_modes(project, endpoint):
    steps = [
        {"name": "one", "prompt": "{{prompt}}"},
        {"name": "two", "prompt": "Check it.", "continue_session": False},
    ]
    project.benchmark(
        defaults={"system_prompt": TEXT, "effort": "low", "claude_code": PINNED_RELEASE},
        matrix={"execution_mode": ["sdk", "cli"]},
        workflows=phases(*steps),
    )
    project.use(endpoint, rule(SOLVE, prompt="Write calc"), rule({"text": "Fine."}))
    runs = project.run_all()
    assert {run["workflow_name"]: run["score"] for run in runs} == {
        "flow+sdk": 100,
        "flow+cli": 100,
    }
    assert len(endpoint.requests) == 6
    for request in endpoint.requests:
        assert request.parsed["output_config"]["effort"] == "low"
        own, found, _ = "".join(b["text"] for b in request.parsed["system"]).partition(TEXT.strip())
        assert found and len(own) > 5000, "It follows Claude Code's own system prompt."


@pytest.mark.parametrize("place", ["sandbox", pytest.param("settings", marks=pytest.mark.slow)])
def test_an_effort_that_something_overrides_is_refused_before_any_request(project, endpoint, place):
    override = {"env": {"CLAUDE_CODE_EFFORT_LEVEL": "low"}}
    project.files({"settings.json": json.dumps(override)})
    files = {".claude/settings.json": "settings.json"} if place == "settings" else {}
    hard = {"type": "direct", "effort": "max", "files": files}
    project.benchmark(
        sandbox=override if place == "sandbox" else {},
        workflows={"direct": {"type": "direct"}, "hard": hard},
    )
    project.use(endpoint, rule(SOLVE))
    said = project.bench(*project.run_args(), code=2).stderr
    assert (
        "`effort` is `max`, but Claude Code would ask claude-sonnet-5-6 for the effort `low`"
        in said
    )
    assert endpoint.requests == []


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_each_release_is_the_worker_of_its_own_cells(anywhere, endpoint):
    anywhere.benchmark(
        defaults={"effort": "high", "system_prompt": "Be brief."},
        matrix={"claude_code": [OLDEST_RELEASE, PINNED_RELEASE], "execution_mode": ["sdk", "cli"]},
    )
    anywhere.use(endpoint, rule(SOLVE))
    versions = {}
    for run in anywhere.run_all():
        assert run["score"] == 100
        baseline = json.loads(
            (anywhere.results / f"{run['workflow_name']}-v1.0.0.json").read_text()
        )
        recorded = baseline["fingerprints"][run["work_fingerprint"]]["Claude Code version"]
        assert f'"claude_code_version": "{recorded}"' in run.file("transcript.jsonl").read_text()
        versions.setdefault(run["workflow_name"].split("+")[1], set()).add(recorded)
    assert versions[PINNED_RELEASE] == {CLAUDE_CODE_VERSION} != versions[OLDEST_RELEASE]
    agents = {request.headers["user-agent"].split()[0] for request in endpoint.requests}
    assert agents == {f"claude-cli/{version}" for (version,) in versions.values()}
    assert all(r.parsed["output_config"]["effort"] == "high" for r in endpoint.requests)
    assert all("Be brief." in body for body in endpoint.bodies())


@pytest.mark.slow
def test_a_release_that_does_not_know_the_model_is_warned_of(project):
    project.benchmark(
        defaults={"claude_code": OLDEST_RELEASE}, matrix={"model": ["sonnet", "claude-sonnet-5"]}
    )
    said = project.bench(*project.run_args(rule(SOLVE))).stderr
    assert re.findall(r"does not know the model (\S+),", said) == [resolve("sonnet")]


@pytest.mark.slow
def test_a_release_that_does_not_exist_is_refused_before_any_request(project, endpoint):
    project.benchmark(defaults={"claude_code": "0.999.0"})
    project.use(endpoint, rule(SOLVE))
    said = project.bench(*project.run_args(), code=2).stderr
    assert "pip could not fetch claude-agent-sdk==0.999.0" in said
    assert endpoint.requests == []
