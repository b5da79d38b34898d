"""Our tables, held against the pinned Claude Code itself."""

import json
import os
import subprocess

import pytest

from orchestrator.agents.claude import bundled_claude
from orchestrator.config import models
from orchestrator.config.models import Prices
from orchestrator.gateway.meter import Usage
from sandbox.contract import CLAUDE_ENV
from tests.support import ROOT, rule


def claude(endpoint, home, *args):
    environment = {"HOME": str(home), "PATH": os.defpath, "ANTHROPIC_API_KEY": "none"}
    environment |= CLAUDE_ENV | {"ANTHROPIC_BASE_URL": endpoint.url}
    return subprocess.check_output(
        [bundled_claude(), *args], cwd=home, env=environment, stdin=subprocess.DEVNULL, text=True
    )


def test_host_and_image_pin_this_version(endpoint, tmp_path):
    assert claude(endpoint, tmp_path, "--version").split()[0] == models.CLAUDE_CODE_VERSION
    (pin,) = [line for line in (ROOT / "images/harness.in").read_text().split() if "claude" in line]
    for name in ("pyproject.toml", "requirements.txt", "images/harness.txt"):
        assert pin in (ROOT / name).read_text()


@pytest.mark.parametrize(
    ("model", "scale"), [*((name, 1) for name in [*models.ALIASES, *models.PRICES]), ("haiku", 9)]
)
def test_aliases_and_prices(endpoint, tmp_path, model, scale):
    usage = Usage(input=1009 * scale, output=211, cache_read=13003 * scale, cache_write=517)
    counts = {
        "input_tokens": usage.input,
        "output_tokens": usage.output,
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation_input_tokens": usage.cache_write,
    }
    endpoint.play(rule({"text": "Hello", "usage": counts}))
    result = json.loads(
        claude(endpoint, tmp_path, "-p", "Hi", "--output-format=json", "--model", model)
    )
    assert endpoint.requests[0].parsed["model"] == models.resolve(model)
    assert usage.cost_usd(Prices().of(models.resolve(model))) == pytest.approx(
        result["total_cost_usd"]
    )
