import os
import re
from contextlib import ExitStack

import pytest
import trustme

from tests.upstreams.stand_ins import CLOUDS, Mantle, StandIn, no_look_ups

# Mantle has Bedrock's credentials and Foundry's streams, so its tests repeat theirs.
_CLOUDS = [
    pytest.param(each, marks=pytest.mark.slow) if each is Mantle else each for each in CLOUDS
]


@pytest.fixture(autouse=True)
def no_cloud_of_ours(monkeypatch, tmp_path):
    """Keep this machine's own cloud logins, proxies and metadata addresses out of reach."""
    for name in list(os.environ):
        if re.match(
            r"AWS_|AZURE_|GOOGLE_|GCLOUD_|CLOUD|VERTEX_|IDENTITY_|MSI_|(?i:\w+_proxy)", name
        ):
            monkeypatch.delenv(name)
    for name, value in no_look_ups(tmp_path).items():
        monkeypatch.setenv(name, value)


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("orchestrator.gateway.retries._backoff_seconds", lambda *_: 0.01)


@pytest.fixture
def start(no_cloud_of_ours, tmp_path_factory, monkeypatch):
    """Starts a stand-in, and points this process's environment at it."""

    # Loading the usual authorities would take most of each test's time.
    unrelated = tmp_path_factory.mktemp("trust") / "unrelated.pem"
    trustme.CA().cert_pem.write_to_path(unrelated)
    monkeypatch.setattr("certifi.where", lambda: str(unrelated))
    monkeypatch.setenv("SSL_CERT_FILE", str(unrelated))

    def started(kind):
        stand_in = stack.enter_context(kind(tmp_path_factory.mktemp("cloud")))
        for name, value in stand_in.environment().items():
            monkeypatch.setenv(name, value)
        return stand_in

    with ExitStack() as stack:
        yield started


@pytest.fixture(params=[StandIn, *_CLOUDS], ids=lambda kind: kind.provider)
def service(request, start):
    return start(request.param)


@pytest.fixture(params=_CLOUDS, ids=lambda kind: kind.provider)
def cloud(request, start):
    return start(request.param)
