import pytest

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.choice import Engines
from tests.kubernetes.cluster import Namespace


@pytest.fixture(scope="module", params=["local", "docker", "kubernetes"], ids="on_{}".format)
def engines(request, tmp_path_factory):
    if request.param == "docker":
        request.getfixturevalue("image")
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "kubernetes":
            namespace = Namespace(tmp_path_factory.mktemp("account"))
            request.addfinalizer(namespace.remove)
            for name, value in namespace.env.items():
                patch.setenv(name, value)
        yield Engines(request.param)


@pytest.fixture
def boxes(engines):
    return engines.ready(SandboxSettings())


@pytest.fixture
def confined(engines):
    if engines.name == "local":
        pytest.skip("a local box confines nothing")
    return engines
