"""The gateway's own requests, with a company's proxy, authority and headers."""

import asyncio
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from structlog.testing import capture_logs

from orchestrator import logs
from orchestrator.errors import ConfigError
from orchestrator.gateway.outgoing import NetworkSetupError, Outgoing
from orchestrator.network import Network
from tests.company import LOGIN, Authority, CompanyProxy, echo


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


def post(url, **variables):
    async def scenario():
        outgoing = Outgoing(variables)
        try:
            async with outgoing.request("POST", url, {}, b"hello") as reply:
                return await reply.text()
        finally:
            await outgoing.close()

    return asyncio.run(scenario())


def renew_token(url, **variables):
    with Outgoing(variables).blocking_session() as session:
        return session.post(url, data="hello", timeout=20).text


@pytest.mark.parametrize(
    ("variables", "url", "expected"),
    [
        ({}, "https://a.test", None),
        ({"HTTPS_PROXY": "p:1"}, "https://a.test", "http://p:1"),
        ({"HTTP_PROXY": " http://p/ "}, "https://a.test", "http://p:80"),
        ({"HTTPS_PROXY": "https://[::1]"}, "http://a.test", "https://[::1]:443"),
        ({"HTTPS_PROXY": "p:1", "https_proxy": "p:2"}, "https://a.test", "http://p:2"),
        ({"HTTPS_PROXY": "p:1", "https_proxy": ""}, "https://a.test", "http://p:1"),
        ({"HTTPS_PROXY": "p:1", "HTTP_PROXY": "p:2"}, "http://a.test", "http://p:2"),
        ({"HTTPS_PROXY": "socks5://p:1", "no_proxy": "*"}, "https://a.test", None),
    ],
)
def test_which_proxy_is_used(variables, url, expected):
    proxy = Network(variables).proxy_for(url)
    assert (proxy and proxy.url) == expected


@pytest.mark.parametrize(
    ("entries", "direct", "proxied"),
    [
        ("localhost A.test", "a.test", "ba.test"),
        ("x, .a.test,", "b.a.test", "a.test.org"),
        ("*.a.test", "b.a.test", "b.test"),
        ("a.test:8443", "a.test:8443", "a.test"),
        ("a.test:443", "a.test", "a.test:8443"),
        ("10.0.0.0/8", "10.1.2.3", "11.1.2.3"),
        ("::1", "[::1]:8443", "[::2]"),
    ],
)
def test_no_proxy(entries, direct, proxied):
    network = Network({"HTTPS_PROXY": "p:1", "NO_PROXY": entries})
    assert network.proxy_for(f"https://{direct}") is None
    assert network.proxy_for(f"https://{proxied}")


@pytest.mark.parametrize(
    "text",
    ["socks5://me:hunter2@p:1", "http://me:hunter2/x@p:1", "me:1#hunter2@p", "p:x", "http://"],
)
def test_a_wrong_proxy_is_named_and_never_quoted(text):
    with pytest.raises(ConfigError, match="HTTPS_PROXY must look like") as caught:
        Network({"HTTPS_PROXY": text}).proxy_for("https://a.test")
    assert "hunter2" not in str(caught.value)


def test_custom_headers_replace_all_but_the_betas_and_the_bearer_token():
    text = "X-Team: a:b \r\n\r\n  X-Api-Key :mine\nAnthropic-Beta: mine\nAuthorization: mine\n"
    given = dict.fromkeys(["x-api-key", "anthropic-beta", "authorization"], "given")
    merged = Outgoing({"ANTHROPIC_CUSTOM_HEADERS": text}).with_custom_headers(given)
    assert merged == given | {"x-team": "a:b", "x-api-key": "mine"}


@pytest.mark.parametrize("line", ["hunter2", "A b: hunter2", "A: hunter2\rB: c"])
def test_a_wrong_header_is_named_by_its_line(line):
    with pytest.raises(ConfigError, match="Line 2 of ANTHROPIC_CUSTOM_HEADERS") as caught:
        Outgoing({"ANTHROPIC_CUSTOM_HEADERS": f"A: b\n{line}"})
    assert "hunter2" not in str(caught.value)


def test_secret_headers_are_redacted(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "x-gate-key: Bearer sk-123\nX-Team: platform")
    assert logs.redact("sk-123 of platform") == "[credential] of platform"


def test_a_machines_own_token_service_is_reached_directly():
    with CompanyProxy() as proxy, echo() as port:
        assert renew_token(f"http://127.0.0.1:{port}/", HTTPS_PROXY=proxy.url).endswith("hello")
    assert proxy.seen == []


@pytest.mark.parametrize(
    ("send", "scheme"), [(post, "http"), (post, "https"), (renew_token, "https")]
)
def test_a_request_goes_through_the_proxy_and_its_login_no_further(authority, send, scheme):
    tls = authority.server(wants_client=True) if scheme == "https" else None
    with CompanyProxy() as proxy, echo(tls) as port:
        variables = {"HTTP_PROXY": proxy.url, "NODE_EXTRA_CA_CERTS": authority.file}
        received = send(f"{scheme}://model.corp.test:{port}/", **variables, **authority.client())
    assert len(proxy.seen) == 1
    assert received.endswith("hello") and LOGIN not in received


def test_a_proxy_may_itself_speak_tls(authority):
    with CompanyProxy(authority.server()) as proxy, echo(authority.server()) as port:
        variables = {"HTTPS_PROXY": proxy.url, "NODE_EXTRA_CA_CERTS": authority.file}
        assert post(f"https://model.corp.test:{port}", **variables).endswith("hello")


def test_the_authority_may_be_in_the_systems_file(authority, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", authority.file)
    with echo(authority.server()) as port:
        assert post(f"https://127.0.0.1:{port}").endswith("hello")


def test_each_refusal_names_the_variable_that_mends_it(authority):
    with CompanyProxy() as proxy, echo(authority.server(wants_client=True)) as port:
        url = f"https://127.0.0.1:{port}"
        with pytest.raises(NetworkSetupError, match=r"not trusted .* NODE_EXTRA_CA_CERTS"):
            post(url)
        with pytest.raises(NetworkSetupError, match="CLAUDE_CODE_CLIENT_CERT"):
            post(url, NODE_EXTRA_CA_CERTS=authority.file)
        for each in (url, url.replace("https", "http")):
            with pytest.raises(NetworkSetupError, match=r"407.*HTTPS_PROXY") as caught:
                post(each, HTTPS_PROXY=f"me:hunter2@{proxy.address}")
            assert "hunter2" not in str(caught.value)


def test_an_encrypted_key_needs_its_passphrase(authority):
    variables = authority.client() | {"NODE_EXTRA_CA_CERTS": authority.file}
    file = Path(variables["CLAUDE_CODE_CLIENT_KEY"])
    key = serialization.load_pem_private_key(file.read_bytes(), None)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    file.write_bytes(key.private_bytes(*form, serialization.BestAvailableEncryption(b"open")))
    with pytest.raises(ConfigError, match="CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"):
        Outgoing(variables)
    variables["CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"] = "open"
    with echo(authority.server(wants_client=True)) as port:
        assert post(f"https://127.0.0.1:{port}", **variables).endswith("hello")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_an_authoritys_file_may_have_comments_and_windows_line_ends(authority, encoding):
    file = Path(authority.file)
    file.write_text(f"# Société\n{file.read_text()}", encoding, newline="\r\n")
    with echo(authority.server()) as port:
        assert post(f"https://127.0.0.1:{port}", NODE_EXTRA_CA_CERTS=str(file)).endswith("hello")


@pytest.mark.parametrize(("content", "words"), [(None, "No such file"), (b"\x30\x82", "PEM")])
def test_a_useless_file_of_authorities_is_a_warning(tmp_path, content, words):
    if content:
        (tmp_path / "ca").write_bytes(content)
    with capture_logs() as events:
        Outgoing({"NODE_EXTRA_CA_CERTS": str(tmp_path / "ca")})
    assert words in events[0]["message"]
