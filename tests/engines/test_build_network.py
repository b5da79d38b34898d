"""An image's downloads go through the host's proxy, which leaves no trace in the image."""

import json
import os
import secrets
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.build_network import build_options
from orchestrator.engines.docker import DockerEngine
from orchestrator.engines.downloads import download_environment
from orchestrator.engines.image import Image
from tests.company import Authority, CompanyProxy, echo


@pytest.fixture(autouse=True)
def no_proxy_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def engine_with(**info):
    here = {"Name": socket.gethostname(), "OperatingSystem": "Debian", "SecurityOptions": []}
    return SimpleNamespace(info=lambda: here | info)


@pytest.mark.parametrize(
    ("proxy", "info", "expected", "network"),
    [
        ("me:a%2Fb@p:1", {}, "http://me:a%2Fb@p:1", None),
        ("localhost:1", {}, "http://localhost:1", "host"),
        ("[::1]:1", {"OperatingSystem": "Docker Desktop"}, "http://host.docker.internal:1", None),
        ("127.0.0.1:1", {"Name": "far"}, None, None),
        ("127.0.0.1:1", {"SecurityOptions": ["name=rootless"]}, None, None),
        ("socks5://p:1", {}, None, None),
    ],
)
def test_a_build_gets_an_address_that_it_can_reach(
    tmp_path, monkeypatch, proxy, info, expected, network
):
    (tmp_path / "config.json").write_text("{}")
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("HTTPS_PROXY", proxy)
    options = build_options(engine_with(**info), BASE="b")
    arguments = options["buildargs"]
    assert arguments.get("http_proxy") == arguments.get("HTTPS_PROXY") == expected
    assert (arguments["BASE"], options.get("network_mode")) == ("b", network)


def test_dockers_own_proxy_settings_win(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"proxies": {"default": {"httpProxy": "http://q:2"}}}')
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("HTTPS_PROXY", "p:1")
    assert build_options(engine_with()) == {"buildargs": {}}


def test_pip_and_apt_get_the_settings_in_their_own_form(tmp_path, monkeypatch):
    authority = Authority(tmp_path)
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", authority.file)
    monkeypatch.setenv("HTTP_PROXY", "http://p:1")
    monkeypatch.setenv("NO_PROXY", "a.test b.test")
    with download_environment() as given:
        assert Path(authority.file).read_text() in Path(given["PIP_CERT"]).read_text()
    assert (given["https_proxy"], given["no_proxy"]) == ("http://p:1", "a.test,b.test")


@pytest.mark.parametrize(("named", "wheel"), [("amd64", "x86_64"), ("arm64", "aarch64")])
def test_podmans_names_for_architectures(named, wheel):
    api = SimpleNamespace(info=lambda: {"Architecture": named}, inspect_image=None)
    image = Image(api, SandboxSettings(), (), build=False)
    assert image._wheel_platforms()[0] == f"manylinux2014_{wheel}"


@pytest.mark.slow
def test_set_up_downloads_through_the_proxy(engine, tmp_path, monkeypatch):
    authority = Authority(tmp_path)
    with CompanyProxy() as proxy, echo(authority.server()) as port:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        monkeypatch.setenv("NODE_EXTRA_CA_CERTS", authority.file)
        fetch = f"curl -fsS https://pypi.corp.test:{port}/{secrets.token_hex()}"
        tag = DockerEngine(SandboxSettings(setup=[fetch])).prepare()
    assert proxy.seen == [f"CONNECT pypi.corp.test:{port}"]
    history = engine.api.history(tag)
    layers = [engine.api.inspect_image(each["Id"]) for each in history if ":" in each["Id"]]
    assert proxy.address not in json.dumps([history, layers])
