"""A box's connections, when the host has a proxy and a certificate authority of its own."""

import asyncio
import socket
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.errors import ConfigError
from orchestrator.gateway.egress import Egress
from tests.company import LOGIN, Authority, CompanyProxy, behind_tls, echo
from tests.gateway.test_egress import Client
from tests.support import SOLVE, rule


@pytest.fixture
def proxy(monkeypatch):
    with CompanyProxy() as server:
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, server.url)
        monkeypatch.setenv("no_proxy", "other.test")
        yield server


@pytest.fixture
def names(monkeypatch):
    """The host's resolver, which knows only the names that a test gives it."""
    known, look_up = {"127.0.0.1": "127.0.0.1"}, socket.getaddrinfo

    def getaddrinfo(host, *args, **options):
        if host not in known:
            raise socket.gaierror("unknown")
        return look_up(known[host], *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return known


def ask(sent, network=("*.corp.test",), piece_bytes=1 << 16):
    """Send bytes as a box does, with an echo server's port in place of PORT."""
    sandbox = SandboxSettings(network=network if network == "full" else [*network])
    egress = Egress(sandbox, confined=True)
    with echo() as port:
        client = Client(sent.replace("PORT", str(port)).encode(), piece_bytes)
        asyncio.run(egress.serve(client))
    return client.answer.decode(), egress.advice


CONNECT = "CONNECT a.corp.test:PORT HTTP/1.0\r\n\r\nhello\r\n\r\n"
POST = "POST http://a.corp.test:PORT/x HTTP/1.1\r\nHost: a\r\n"
SECOND = "GET http://unlisted.test/ HTTP/1.1\r\nHost: unlisted.test\r\n\r\n"


@pytest.mark.parametrize("network", [["*.corp.test"], "full"])
def test_a_name_that_only_the_proxy_knows_is_reached(proxy, names, network):
    answer, advice = ask(CONNECT, network)
    assert answer.endswith("hello\r\n\r\n") and advice is None
    assert len(proxy.seen) == 1


@pytest.mark.parametrize(
    ("rest", "end"),
    [
        ("Content-Length: 2\r\n\r\nhi", "\r\n\r\nhi"),
        (
            "Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nh\r\n0\r\n\r\n",
            "close\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nh\r\n0\r\n\r\n",
        ),
    ],
)
@pytest.mark.parametrize("piece_bytes", [1, 1 << 16])
def test_one_plain_request_is_passed_on_and_no_second(proxy, names, rest, end, piece_bytes):
    answer, _ = ask(POST + rest + SECOND, piece_bytes=piece_bytes)
    assert answer.endswith(end) and "POST /x HTTP/1.1" in answer and LOGIN not in answer


def test_the_list_and_the_rule_on_private_addresses_still_hold(proxy, names):
    names["a.corp.test"] = "127.0.0.1"
    for sent, network in ((SECOND, ["*.corp.test"]), (CONNECT, ["*.corp.test"]), (CONNECT, "full")):
        assert ask(sent, network)[0].startswith("HTTP/1.1 403")
    assert not proxy.seen


def test_loopback_and_exempt_hosts_are_not_sent_to_the_proxy(proxy, names, monkeypatch):
    assert "hello" in ask(CONNECT.replace("a.corp.test", "127.0.0.1"), ["127.0.0.1"])[0]
    monkeypatch.setenv("no_proxy", "corp.test")
    assert ask(CONNECT)[0].startswith("HTTP/1.1 502")
    assert not proxy.seen


@pytest.mark.parametrize("sent", [CONNECT, f"{POST}\r\n"])
def test_a_refused_login_is_noted_and_never_shown_to_the_box(proxy, names, monkeypatch, sent):
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, f"me:wrong@{proxy.address}")
    answer, advice = ask(sent)
    assert answer.startswith("HTTP/1.1 502") and "Basic" not in answer
    assert "a.corp.test was not reached" in advice and "407" in advice


def test_trace_is_not_passed_on(proxy, names):
    assert ask(f"{POST}\r\n".replace("POST", "TRACE"))[0].startswith("HTTP/1.1 502")
    assert not proxy.seen


def test_a_wrong_proxy_variable_is_an_error_and_not_a_failed_install(monkeypatch):
    monkeypatch.setenv("https_proxy", "socks5://127.0.0.1:1")
    with pytest.raises(ConfigError, match="https_proxy"):
        asyncio.run(Egress(SandboxSettings(network=["a.test"]), confined=True).open(None))


@pytest.mark.parametrize("network", [["*.corp.test"], pytest.param("full", marks=pytest.mark.slow)])
def test_a_whole_run_behind_a_proxy_that_inspects_tls(isolated, endpoint, tmp_path, network):
    authority = Authority(tmp_path)
    with (
        CompanyProxy() as proxy,
        echo(authority.server()) as site,
        behind_tls(urlsplit(endpoint.url).port, authority.server(wants_client=True)) as model,
    ):
        fetch = f"curl -sS https://pypi.corp.test:{site}/fetched"
        criteria = [{"name": "online", "command": fetch}]
        isolated.benchmark(sandbox={"network": network}, evaluation={"criteria": criteria})
        isolated.use(endpoint, rule(SOLVE, {"bash": f"{fetch}; env"}))
        isolated.env |= authority.client() | {
            "ANTHROPIC_BASE_URL": f"https://model.corp.test:{model}",
            "ANTHROPIC_CUSTOM_HEADERS": "X-Gate-Key: open-sesame",
            "NODE_EXTRA_CA_CERTS": authority.file,
            "https_proxy": proxy.url,
        }
        run = isolated.run()
    assert run.ending == ("completed", "success", 100) and "GET /fetched" in run.output()
    assert {each.headers["x-gate-key"] for each in endpoint.requests} == {"open-sesame"}
    stored = b"".join(path.read_bytes() for path in isolated.results.rglob("*") if path.is_file())
    assert not [each for each in ("51c9@", LOGIN, "open-sesame") if each.encode() in stored]


@pytest.mark.parametrize(
    ("variables", "sandbox", "orders"),
    [
        ({}, {"network": "full"}, []),
        ({}, {"network": ["a.test"]}, ["OpenProxy"]),
        ({"NODE_EXTRA_CA_CERTS": "ca.pem"}, {"network": "full"}, ["Trust"]),
        ({"HTTP_PROXY": "p:1"}, {"network": "none"}, ["OpenProxy"]),
        ({"HTTP_PROXY": "p:1"}, {"network": "full"}, ["Trust", "OpenProxy"]),
        ({"HTTP_PROXY": "p:1"}, {"network": "full", "env": {"HTTPS_PROXY": "q:2"}}, ["Trust"]),
    ],
)
def test_a_box_is_changed_only_if_the_host_needs_it(monkeypatch, variables, sandbox, orders):
    sent = []

    async def ask(message, _):
        sent.append(type(message).__name__)

    with monkeypatch.context() as patch:
        patch.setattr("os.environ", variables)
        egress = Egress(SandboxSettings(**sandbox), confined=True)
    asyncio.run(egress.open(SimpleNamespace(ask=ask)))
    assert sent == orders
