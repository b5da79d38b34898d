import os
import re

import docker
import pytest

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.docker import DockerEngine
from orchestrator.errors import EngineError
from tests.support import Endpoint, Project

# `make test` starts from a scrubbed environment. A bare `pytest` must be as safe.
for name in list(os.environ):
    if re.match("ANTHROPIC|CLAUDE|IS_SANDBOX", name):
        del os.environ[name]


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def image():
    try:
        engine = DockerEngine(SandboxSettings())
    except EngineError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    return engine.prepare()


@pytest.fixture
def engine(image):
    client = docker.from_env(timeout=600)
    yield client
    client.close()


@pytest.fixture
def project(tmp_path):
    """A benchmark that runs locally."""
    return Project(tmp_path, "--local")


@pytest.fixture
def isolated(tmp_path, image):
    """A benchmark that runs in containers."""
    return Project(tmp_path, "--isolated")


@pytest.fixture(params=["project", "isolated"])
def anywhere(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server
