import pytest

from tests.kubernetes.cluster import Namespace
from tests.support import Project


@pytest.fixture
def namespace(request, tmp_path_factory, monkeypatch):
    made = Namespace(tmp_path_factory.mktemp("account"), getattr(request, "param", ""))
    for name, value in made.env.items():
        monkeypatch.setenv(name, value)
    yield made
    made.remove()


@pytest.fixture
def pods(tmp_path, namespace):
    """A benchmark that runs in pods, on a host with no Docker."""
    project = Project(tmp_path, "--engine=kubernetes")
    project.env["DOCKER_HOST"] = f"unix://{tmp_path}/absent.sock"
    project.env["TMPDIR"] = str(namespace.folder)  # `clean` must find no folder but the test's.
    return project
