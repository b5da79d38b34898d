import asyncio
import functools
import http.server
import ssl
import threading
import zipfile
from contextlib import ExitStack, contextmanager

import pytest
import trustme

from orchestrator.config.hosts import Host
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.gateway.egress import Egress
from tests.support import SOLVE, commit, git, rule


@contextmanager
def serving(folder, tls=None):
    seen = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            seen.append(self.path)

    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=folder)
    ) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port, seen
        server.shutdown()


def test_git_pip_and_tls_reach_the_hosts_named_and_nothing_else_is_reached(isolated):
    site = isolated.folder / "site"
    commit(site, {"hello.txt": "HELLO"})
    git(site, "update-server-info")
    with zipfile.ZipFile(site / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "print('TINY')")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(tls)
    with ExitStack() as stack:
        (plain, _), (secure, _), (other, seen) = (
            stack.enter_context(serving(site, each)) for each in (None, tls, None)
        )
        fetch = f"curl -sf http://localhost:{plain}/hello.txt"
        isolated.benchmark(
            sandbox={
                "network": [f"localhost:{plain}", f"localhost:{secure}"],
                "env": {"CA": authority.cert_pem.bytes().decode()},
            },
            evaluation={"criteria": [{"name": "checks too", "command": fetch}]},
        )
        commands = [
            f"git clone -q http://localhost:{plain}/.git /tmp/c && cat /tmp/c/hello.txt",
            f"pip install -q --no-index -f http://localhost:{plain}/ tiny && python3 -m tiny",
            f'curl -s --cacert <(echo "$CA") https://localhost:{secure}/hello.txt',
            f"curl -s http://localhost:{other}/hello.txt",
            f"curl -s --noproxy '' http://127.0.0.1:{plain}/hello.txt",
            f"curl -s --noproxy '*' http://localhost:{plain}/hello.txt; echo $?",
        ]
        run = isolated.run(rule(*({"bash": command} for command in commands), SOLVE))
    assert [result["content"] for result in run.tool_results()][:6] == [
        *("HELLO", "TINY", "HELLO"),
        f"bench: localhost:{other} is not in `sandbox.network`",
        f"bench: 127.0.0.1:{plain} is not in `sandbox.network`",
        "7",
    ]
    assert (run["score"], seen) == (100, [])
    assert run.report["refused_hosts"] == [f"127.0.0.1:{plain}", f"localhost:{other}"]
    assert "add them to `sandbox.network`" in run.report["notes"][0]


@pytest.mark.parametrize(
    ("allowed", "host", "address", "permitted"),
    [
        (["a.test"], "a.test", "10.0.0.5", True),
        (["a.test"], "a.test", "127.0.0.1", False),
        (["a.test"], "a.test", "::ffff:127.0.0.1", False),
        (["a.test"], "a.test", "0.0.0.0", False),
        (["a.test"], "a.test", "fe80::1", False),
        (["*.test"], "a.test", "10.0.0.5", False),
        (["*.test", "10.0.0.0/24"], "a.test", "10.0.0.5", True),
        (["*.test", "10.0.0.5:22"], "a.test", "10.0.0.5", False),
    ],
)
def test_where_an_allowed_name_may_lead(allowed, host, address, permitted):
    egress = Egress(SandboxSettings(network=allowed), confined=True)
    assert egress.permits(host, address, 443) == permitted


def test_what_an_entry_covers():
    names = ("a.test", "b.a.test", "evil-a.test", "a.test.evil")
    assert [Host.parse(" A.test. ").allows(name, 80) for name in names] == [True, *[False] * 3]
    assert [Host.parse("*.a.test").allows(name, 80) for name in names] == [
        False,
        True,
        False,
        False,
    ]
    assert str(Host.parse("[::1]:8080")) == "[::1]:8080"
    for wrong in ("https://a.test", "a.test/path", "*", "a.test:0", "a b"):
        with pytest.raises(ValueError, match="is not a host"):
            Host.parse(wrong)


class Client:
    """A channel that delivers its bytes in pieces, and keeps the answer."""

    def __init__(self, sent, piece_bytes):
        self.answer = b""
        self._pieces = (sent[at : at + piece_bytes] for at in range(0, len(sent), piece_bytes))

    async def read(self):
        return next(self._pieces, b"")

    async def write(self, data):
        self.answer += data

    def end(self):
        pass


def through_the_proxy(sent, piece_bytes=1 << 16):
    """Send bytes to an echo server, whose address replaces HOST, and return what comes back."""

    async def echo(reader, writer):
        writer.write(await reader.read())
        writer.close()

    async def scenario():
        async with await asyncio.start_server(echo, "127.0.0.1", 0) as server:
            host = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            client = Client(sent.replace(b"HOST", host.encode()), piece_bytes)
            await Egress(SandboxSettings(network=[host]), confined=True).serve(client)
        return client.answer.replace(host.encode(), b"HOST")

    return asyncio.run(scenario())


@pytest.mark.parametrize("piece_bytes", [1, 1 << 16])
@pytest.mark.parametrize(
    ("sent", "received"),
    [
        (
            b"POST http://me:pw@HOST/a?b HTTP/1.1\r\nHost: other\r\nProxy-Authorization: x\r\n"
            b"Connection: keep-alive\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
            b"POST /a?b HTTP/1.1\r\nHost: HOST\r\nConnection: close\r\n"
            b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
        ),
        (
            b"GET http://HOST HTTP/1.0\r\n\r\n",
            b"GET / HTTP/1.0\r\nHost: HOST\r\nConnection: close\r\n\r\n",
        ),
        (b"CONNECT HOST HTTP/1.0\r\n\r\n\x16early", b"HTTP/1.1 200 OK\r\n\r\n\x16early"),
        (b"CONNECT HOST HTTP/1.1\r\nHost: HOST\r\n\r\nhi", b"HTTP/1.1 200 OK\r\n\r\nhi"),
    ],
)
def test_what_the_proxy_sends_on(sent, received, piece_bytes):
    assert through_the_proxy(sent, piece_bytes) == received


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"\x16\x03\x01 a TLS handshake",
        b"GET http://HOST/ HTTP/1.0\r\nCut: sh",
        b"GET /no-host HTTP/1.0\r\n\r\n",
        b"GET https://HOST/ HTTP/1.0\r\n\r\n",
        b"GET http://HOST/ HTTP/1.0\r\nno colon\r\n\r\n",
        b"CONNECT HOST99999 HTTP/1.0\r\n\r\n",
        pytest.param(b"GET http://HOST/ HTTP/1.0\r\nA: %b\r\n\r\n" % (b"a" * 200_000), id="long"),
    ],
)
def test_what_is_no_proxy_request_gets_a_400(sent):
    assert through_the_proxy(sent).startswith(b"HTTP/1.1 400 ")
