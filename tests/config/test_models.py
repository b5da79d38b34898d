"""Our tables, held against the pinned Claude Code itself."""

import json
import os
import subprocess

import pytest

from orchestrator.agents.claude import bundled_claude
from orchestrator.batch.readiness import require_prices
from orchestrator.config import models
from orchestrator.config.effort import levels_of
from orchestrator.config.load import load_benchmark
from orchestrator.config.models import Prices
from orchestrator.config.releases import PINNED_RELEASE
from orchestrator.errors import ConfigError
from orchestrator.gateway.usage import Usage
from sandbox.contract import CLAUDE_ENV
from tests.support import ROOT, rule


def claude(endpoint, home, *args):
    environment = {"HOME": str(home), "PATH": os.defpath, "ANTHROPIC_API_KEY": "none"}
    environment |= CLAUDE_ENV | {"ANTHROPIC_BASE_URL": endpoint.url}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([bundled_claude(), *args], cwd=home, env=environment, **pipes)


def test_host_and_image_pin_this_version(endpoint, tmp_path):
    said, _ = claude(endpoint, tmp_path, "--version").communicate()
    assert said.split()[0] == models.CLAUDE_CODE_VERSION
    (pin,) = [line for line in (ROOT / "images/harness.in").read_text().split() if "claude" in line]
    assert pin.endswith(f"=={PINNED_RELEASE}")
    for name in ("pyproject.toml", "requirements.txt", "images/harness.txt"):
        assert pin in (ROOT / name).read_text()


def test_aliases_and_prices(endpoint, tmp_path):
    def ask(kind, until, **message):
        print(json.dumps({"type": kind, **message}), file=session.stdin, flush=True)
        return next(line for line in map(json.loads, session.stdout) if line["type"] == until)

    def with_premiums(_, reply):
        premiums = b'"speed": "fast", "inference_geo": "us", "input_tokens"'
        return reply.replace(b'"input_tokens"', premiums) if usage.fast else reply

    endpoint.rewrite = with_premiums
    cases = [(name, 1, False) for name in [*models.ALIASES, *models.PRICES]]
    cases += [("haiku", 9, False), ("opus", 1, True), ("claude-opus-4-7", 1, True)]
    streams = ["-p", "--verbose", "--input-format=stream-json", "--output-format=stream-json"]
    spent = 0
    with claude(endpoint, tmp_path, *streams) as session:
        for model, scale, premium in cases:
            usage = Usage(input=1009 * scale, output=211, cache_read=13003 * scale, cache_write=517)
            usage.fast = usage.us_only = premium
            counts = {
                "input_tokens": usage.input,
                "output_tokens": usage.output,
                "cache_read_input_tokens": usage.cache_read,
                "cache_creation_input_tokens": usage.cache_write,
            }
            endpoint.play(rule({"text": "Hello", "usage": counts}, loop=True))
            switch = {"subtype": "set_model", "model": model}
            ask("control_request", "control_response", request_id=model, request=switch)
            result = ask("user", "result", message={"role": "user", "content": "Hi"})
            assert endpoint.requests[-1].parsed["model"] == models.resolve(model)
            cost = usage.cost_usd(Prices().of(models.resolve(model)))
            assert cost == pytest.approx(result["total_cost_usd"] - spent), model
            spent = result["total_cost_usd"]
        for alias in models.VARYING_ALIASES:
            switch = {"subtype": "set_model", "model": alias}
            ask("control_request", "control_response", request_id=alias, request=switch)
            ask("user", "result", message={"role": "user", "content": "Hi"})
            assert endpoint.requests[-1].parsed["model"] in models.possible_models(alias)


@pytest.mark.parametrize("effort", ["low", "xhigh", "max"])
def test_levels_of_effort(endpoint, tmp_path, effort):
    def ask(**request):
        message = {"type": "control_request", "request_id": "a", "request": request}
        print(json.dumps(message), file=session.stdin, flush=True)
        lines = map(json.loads, session.stdout)
        return next(line["response"] for line in lines if line["type"] == "control_response")

    endpoint.play(rule({"text": "Hello"}, loop=True))
    streams = ["-p", "--verbose", "--input-format=stream-json", "--output-format=stream-json"]
    with claude(endpoint, tmp_path, *streams, f"--effort={effort}") as session:
        for model in models.PRICES:
            ask(subtype="set_model", model=model)
            applied = ask(subtype="get_settings")["response"]["applied"]
            assert applied["model"] == model
            assert (applied["effort"] == effort) == (effort in levels_of(model)), model


@pytest.mark.parametrize("alias", ["opusplan", "best", "OpusPlan[1m]"])
def test_an_alias_that_varies_is_known_and_priced_and_stays_as_written(project, alias):
    project.benchmark(defaults={"model": alias, "max_budget_usd": 5})
    benchmark = load_benchmark(project.folder / "bench.yaml")
    require_prices(benchmark)
    assert (benchmark.warnings, benchmark.unsupported) == ([], [])
    assert benchmark.workflows[0].settings.model == alias


def test_a_cap_needs_the_price_of_a_judge_that_only_a_weighted_rubric_uses(project):
    evaluation = project.read_benchmark()["evaluation"] | {"rubrics": {"spec": {"weight": 0.5}}}
    project.benchmark(evaluation=evaluation, judge={"model": "claude-new-9"})
    with pytest.raises(ConfigError, match="no price is known for claude-new-9"):
        require_prices(load_benchmark(project.folder / "bench.yaml"))
