import asyncio

import psutil
import pytest

from orchestrator.engines.image_config import entrypoint_of
from sandbox import background, processes


def start(folder, script, health_check=None):
    config = {"Entrypoint": ["bash", "-c", script, "entrypoint"], "WorkingDir": str(folder)}
    config["Healthcheck"] = health_check and {"Test": ["CMD", *health_check.split()]}

    async def run():
        before = set(psutil.Process().children(recursive=True))
        try:
            return await background.start_entrypoint(entrypoint_of(config))
        finally:
            started = set(psutil.Process().children(recursive=True)) - before
            await processes.end(lambda: list(started))

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("script", "health_check"),
    [
        ('sleep 0.3; touch ready; exec "$@"', None),
        ('(sleep 0.3; touch ready) & exec "$@"', "test -f ready"),
    ],
)
def test_an_entrypoint_is_waited_for(tmp_path, script, health_check):
    assert start(tmp_path, script, health_check).exit_code == 0
    assert (tmp_path / "ready").exists()


def test_an_entrypoint_that_fails_or_never_gets_healthy_is_reported(tmp_path, monkeypatch):
    failed = start(tmp_path, "echo no database; exit 3")
    assert (failed.exit_code, failed.output) == (3, "no database\n")
    monkeypatch.setattr(background, "HEALTHY_SECONDS", 0.3)
    assert start(tmp_path, 'exec "$@"', "false").exit_code is None
