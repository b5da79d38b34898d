"""What the relay does about errors inside a stream, an empty account and its own waiting."""

import asyncio
from contextlib import suppress

import aiohttp
import pytest
from aiohttp import web

from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.limits import Limits
from sandbox.pauses import now
from tests.gateway.test_relay import BODY, END, START, gateway
from tests.troubles import STREAM, broken_off, error_reply, event

TEXT = event("content_block_start", index=0, content_block={"type": "text", "text": "Whole"})
WHOLE = START + TEXT + END + event("message_stop")


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("orchestrator.gateway.retries._backoff_seconds", lambda *_: 0.01)


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger.jsonl")


def ask(ledger, replies, limits=None, requests=1):
    """Return the relay, and the last body that its client got or None if that was cut."""

    async def handler(_):
        return replies.pop(0)

    async def scenario():
        async with gateway(handler, ledger) as (relay, client):
            relay._limits = limits or Limits()
            with suppress(aiohttp.ClientPayloadError):
                for _ in range(requests):
                    body = await (await client.post("/v1/messages", json=BODY)).read()
                return relay, body
            return relay, None

    return asyncio.run(scenario())


def whole():
    return web.Response(headers=STREAM, body=WHOLE)


@pytest.mark.parametrize("kind", ["overloaded_error", "rate_limit_error", "api_error"])
def test_the_client_sees_one_whole_reply_after_an_error_inside_a_stream(ledger, kind):
    replies = [broken_off(START, kind), error_reply(529, "overloaded_error", ""), whole()]
    relay, body = ask(ledger, replies)
    assert (body, relay.faults.unresolved) == (WHOLE, None)
    assert (ledger.tokens, ledger.turns, ledger.exact) == (7 + 12, 1, False)


def test_an_overload_inside_a_stream_holds_the_whole_batch_back(ledger):
    relay, _ = ask(ledger, [broken_off(START), whole()])
    assert relay._gateway.retry_policy.paused_until > 0


def test_an_error_that_stays_inside_the_streams_ends_the_run_with_its_cause(ledger):
    relay, body = ask(ledger, [broken_off(START, "api_error") for _ in range(5)])
    assert (body, relay.halted.result().reason) == (None, "infrastructure")
    assert "api_error" in relay.faults.unresolved.text


def test_a_reply_that_was_broken_off_counts_towards_no_limit_of_the_run(ledger):
    replies = [broken_off(START), whole(), whole()]
    relay, body = ask(ledger, replies, Limits(max_tokens=13), requests=2)
    assert (body, relay.halted.done()) == (WHOLE, False)


@pytest.mark.parametrize(
    ("status", "message", "more"),
    [
        (400, "Your credit balance is too low to access the Anthropic API.", {}),
        (400, "You have reached your specified workspace API usage limits.", {}),
        (402, "There is a problem with your payment.", {}),
        (429, "x" * 600, {"details": {"error_code": "enforced_spend_limit_reached"}}),
    ],
    ids=["credit", "own limit", "billing", "monthly cap"],
)
def test_an_empty_account_is_not_waited_for(ledger, status, message, more):
    relay, _ = ask(ledger, [error_reply(status, "error", message, **more)])
    assert relay.halted.done()
    assert not relay.faults.unresolved.retryable
    assert relay._gateway.retry_policy.abandoned_rate_limit.empty_account


def test_a_request_that_the_client_gives_up_while_it_is_held_is_our_fault(ledger):
    async def scenario():
        async with gateway(None, ledger) as (relay, client):
            relay._gateway.retry_policy.paused_until = now() + 1.5
            request = asyncio.ensure_future(client.post("/v1/messages", json=BODY))
            while not relay._in_flight:
                await asyncio.sleep(0.01)
            request.cancel()
            await asyncio.wait(relay._in_flight)
            return relay.faults.unresolved

    fault = asyncio.run(scenario())
    assert "gave up on a request while bench waited" in fault.text
    assert fault.retryable
