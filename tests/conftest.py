import os
import re
import socket
import sys

import docker
import pytest
import structlog

from orchestrator import folders
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.claude_code import CACHE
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


@pytest.fixture(scope="session", autouse=True)
def chosen_release(request):
    """Under `--claude-code`, every project's Workers are that release's."""
    release, write = request.config.getoption("--claude-code"), Project.benchmark

    def with_release(project, **keys):
        write(project, **keys | {"defaults": {"claude_code": release, **keys.get("defaults", {})}})

    with pytest.MonkeyPatch.context() as patch:
        if release:
            patch.setattr(Project, "benchmark", with_release)
        yield release


@pytest.fixture(autouse=True)
def fetch_the_release_once(chosen_release, own_cache, tmp_path_factory):
    if chosen_release:
        shared = tmp_path_factory.getbasetemp() / CACHE
        shared.mkdir(exist_ok=True)
        folders.cache_path(CACHE).parent.mkdir(parents=True)
        folders.cache_path(CACHE).symlink_to(shared)


@pytest.fixture(autouse=True)
def default_logging():
    """`capture_logs` leaves structlog configured, which bench would take for a caller's set-up."""
    yield
    structlog.reset_defaults()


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


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="run only tests that start no process")
    parser.addoption("--claude-code", help="the SDK release whose Claude Code the Workers are")


def pytest_configure(config):
    if config.getoption("--fast"):
        config.pluginmanager.register(FastTier())


class NotFast(pytest.skip.Exception, SystemExit):
    """Skips a test. As a `SystemExit` it also ends an event loop, so nothing is left waiting."""


class FastTier:
    """Runs only the tests that need no Docker, browser or Claude Code.

    No test has to be marked. A browser and Claude Code are processes, and Docker is behind a Unix
    socket. So a test that is about to start a process or use such a socket is stopped there, and
    is reported as skipped. `-rs` lists those tests.
    """

    PROCESS_EVENTS = frozenset(
        ["subprocess.Popen", "os.system", "os.exec", "os.fork", "os.forkpty", "os.posix_spawn"]
    )

    def __init__(self):
        self.reason = None

    def pytest_collection_finish(self):
        # The user's own setting could name an engine that is reached over TCP.
        os.environ["DOCKER_HOST"] = "unix:///nonexistent/docker.sock"
        sys.addaudithook(self.audit)

    def audit(self, event, args):
        if event in self.PROCESS_EVENTS:
            self.stop("starts a process")
        elif event in ("socket.bind", "socket.connect") and args[0].family == socket.AF_UNIX:
            self.stop("uses a Unix socket")

    def stop(self, action):
        self.reason = f"not a fast test: it {action}"
        raise NotFast(self.reason)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item):
        report = yield
        # The code under test may have caught or wrapped `NotFast`.
        if self.reason:
            report.outcome = "skipped"
            report.longrepr = (str(item.path), item.location[1] + 1, self.reason)
            self.reason = None
        return report
