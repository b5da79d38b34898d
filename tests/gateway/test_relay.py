import asyncio
import json
from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import web

from orchestrator.errors import CredentialError
from orchestrator.gateway.credential import Credential
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.limits import Limits
from orchestrator.gateway.relay import Relay
from orchestrator.gateway.upstreams.anthropic import AnthropicUpstream
from orchestrator.gateway.upstreams.base import Caller
from tests.support import KEY

START = b'data: {"type": "message_start", "message": {"usage": {"input_tokens": 7}}}\n\n'
END = b'data: {"type": "message_delta", "usage": {"output_tokens": 5}}\n\n'
BODY = {"model": "claude-sonnet-5-6"}


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger.jsonl")


@asynccontextmanager
async def gateway(handler, ledger):
    runner = web.ServerRunner(web.Server(handler))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url = f"http://127.0.0.1:{runner.addresses[0][1]}/prefix/"
    service = AnthropicUpstream({"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": url})
    async with Relay(Gateway(service), ledger, Limits(), Caller()) as relay:
        headers = relay.placeholder.headers()
        async with aiohttp.ClientSession(await relay.listen(), headers=headers) as client:
            yield relay, client
    await service.close()
    await runner.cleanup()


async def begin(request):
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    await response.write(START)
    return response


def test_a_request_goes_out_unchanged_but_for_the_credential(ledger, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password private")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    seen = []

    async def handler(request):
        seen.append((request.path_qs, request.headers, await request.read()))
        return web.json_response({"usage": {"input_tokens": 3}}, headers={"request-id": "r1"})

    async def scenario():
        async with gateway(handler, ledger) as (_, client):
            headers = {"anthropic-beta": "x", "authorization": "Bearer smuggled"}
            return await client.post("/v1/messages?beta=true", data=body, headers=headers)

    body = b'{ "model" : "claude-sonnet-5-6" }'
    assert asyncio.run(scenario()).headers["request-id"] == "r1"
    ((path, headers, sent),) = seen
    assert (path, sent) == ("/prefix/v1/messages?beta=true", body)
    assert (headers["x-api-key"], headers["anthropic-beta"]) == (KEY, "x")
    assert "authorization" not in headers


def test_a_reply_streams_and_is_read_to_its_end_after_the_client_has_gone(ledger):
    async def scenario():
        gone = asyncio.Event()

        async def handler(request):
            response = await begin(request)
            await gone.wait()
            await asyncio.sleep(0.2)
            await response.write(END)
            return response

        async with gateway(handler, ledger) as (_, client):
            reply = await client.post("/v1/messages", json=BODY)
            assert await reply.content.readexactly(len(START)) == START
            reply.close()
            gone.set()

    asyncio.run(scenario())
    assert (ledger.tokens, ledger.exact) == (12, True)


def test_a_stream_cut_upstream_is_cut_for_the_client_and_inexact(ledger):
    async def handler(request):
        response = await begin(request)
        await asyncio.sleep(0.1)
        request.transport.close()
        return response

    async def scenario():
        async with gateway(handler, ledger) as (relay, client):
            with pytest.raises(aiohttp.ClientPayloadError):
                await (await client.post("/v1/messages", json=BODY)).read()
            assert relay.faults.unresolved

    asyncio.run(scenario())
    assert (ledger.tokens, ledger.turns, ledger.exact) == (7, 0, False)


def test_a_compaction_that_fails_is_the_services_fault_until_a_later_request_works(ledger):
    async def handler(request):
        if request.headers["x-claude-code-request-class"] == "main":
            return web.json_response({"usage": {}})
        return web.Response(status=529, headers={"x-should-retry": "false"})

    async def scenario():
        async with gateway(handler, ledger) as (relay, client):
            for kind in ("auxiliary", "compaction", "main"):
                headers = {"x-claude-code-request-class": kind}
                await (await client.post("/v1/messages", json=BODY, headers=headers)).read()
                assert bool(relay.faults.unresolved) == (kind == "compaction")

    asyncio.run(scenario())


@pytest.mark.parametrize("stall_seconds", [0, 100])
def test_a_silent_reply_is_given_up_and_a_long_silence_is_a_fault(
    ledger, monkeypatch, stall_seconds
):
    monkeypatch.setattr("orchestrator.gateway.relay.QUIET_SECONDS", 0.1)
    monkeypatch.setattr("orchestrator.gateway.relay.STALL_SECONDS", stall_seconds)

    async def handler(request):
        response = await begin(request)
        while request.transport:
            await asyncio.sleep(0.05)
        return response

    async def scenario():
        async with gateway(handler, ledger) as (relay, client):
            await (await client.post("/v1/messages", json=BODY)).content.readexactly(len(START))
        return relay.faults.unresolved

    assert bool(asyncio.run(scenario())) == (stall_seconds == 0)
    assert (ledger.tokens, ledger.exact) == (7, False)


@pytest.mark.parametrize(
    ("path", "options", "status"),
    [
        ("/v1/files", {"json": BODY}, 404),
        ("/v1/messages", {"json": BODY, "headers": {"x-api-key": "another run's"}}, 401),
        ("/v1/messages", {"data": b"not json"}, 400),
        ("/v1/messages", {"json": BODY | {"tools": [{"type": "web_search_20250305"}]}}, 403),
    ],
)
def test_what_is_refused_never_reaches_the_service(ledger, path, options, status):
    seen = []

    async def handler(request):
        seen.append(request)
        return web.Response()

    async def scenario():
        async with gateway(handler, ledger) as (_, client):
            return (await client.post(path, **options)).status

    assert (asyncio.run(scenario()), seen) == (status, [])


def test_an_error_that_echoes_the_key_is_passed_on_without_it(ledger):
    async def handler(request):
        return web.json_response({"error": f"bad key {request.headers['x-api-key']}"}, status=401)

    async def scenario():
        async with gateway(handler, ledger) as (relay, client):
            text = await (await client.post("/v1/messages", json=BODY)).text()
            return text, relay.halted.result().detail

    text, detail = asyncio.run(scenario())
    assert json.loads(text) == {"error": "bad key [credential]"}
    assert "ANTHROPIC_API_KEY" in detail
    assert KEY not in detail


def test_a_key_outranks_a_subscription_and_may_be_pasted_with_a_newline():
    given = {"ANTHROPIC_API_KEY": "a\n", "ANTHROPIC_AUTH_TOKEN": "", "CLAUDE_CODE_OAUTH_TOKEN": "c"}
    assert Credential.from_environment(given).headers() == {"x-api-key": "a"}
    with pytest.raises(CredentialError, match="ANTHROPIC_API_KEY holds"):
        Credential.from_environment({"ANTHROPIC_API_KEY": "a\nb"})


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("", "api.anthropic.com"),
        ("https://Models.test:8443/team/secret", "models.test:8443"),
        ("https://:secret@models.test/", "models.test"),
        ("http://[::1]:8080", "[::1]:8080"),
    ],
)
def test_the_host_of_an_endpoint_has_no_path_or_password(url, host):
    assert AnthropicUpstream({"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": url}).host == host
