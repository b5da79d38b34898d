"""What the ledger makes of a reply's usage and model."""

import asyncio

import pytest
from aiohttp import web

from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.limits import Limits
from tests.gateway.test_meter import stream
from tests.gateway.test_relay import BODY, begin, gateway

SONNET, OPUS, HAIKU = "claude-sonnet-5-6", "claude-opus-5-6", "claude-haiku-4-5"
MILLION = {"input_tokens": 1_000_000, "output_tokens": 0}


def metered(tmp_path, usage, model=SONNET, *, streamed=True, kind="main"):
    """Return the ledger of one request for Sonnet that got this reply, as read from its file."""
    message = {"type": "message", "model": model, "content": []}
    counts = {} if usage is None else {"usage": usage}

    async def handler(_):
        if not streamed:
            return web.json_response(message | counts)
        events = [
            {"type": "message_start", "message": message | counts},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}} | counts,
            {"type": "message_stop"},
        ]
        return web.Response(body=stream(events), content_type="text/event-stream")

    async def scenario():
        async with gateway(handler, Ledger(tmp_path / "ledger.jsonl")) as (relay, client):
            headers = {"x-claude-code-request-class": kind}
            await (await client.post("/v1/messages", json=BODY, headers=headers)).read()
            assert relay.faults.unresolved is None

    asyncio.run(scenario())
    assert [path.name for path in tmp_path.iterdir()] == ["ledger.jsonl"]
    return Ledger.read(tmp_path / "ledger.jsonl")


def iterations(*kinds):
    return {"iterations": [MILLION | {"type": kind, "model": model} for kind, model in kinds]}


@pytest.mark.parametrize("streamed", [True, False])
@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 10, "completion_tokens": 5},
        {"inputTokens": 10, "outputTokens": 5},
        {"input_tokens": 10, "completion_tokens": 5},
        {"input_tokens": None, "output_tokens": 5},
        {"input_tokens": -1, "output_tokens": 5},
        {"input_tokens": 10, "output_tokens": 5, "cache_read_input_tokens": "many"},
        {"input_tokens": 0, "output_tokens": 0},
        {"input_tokens": 0, "output_tokens": 5},
        MILLION | {"iterations": [{"type": "advisor_message", "tokens": 5}]},
        {},
        [10, 5],
        None,
    ],
)
def test_usage_that_cannot_be_read_is_unknown_and_holds_no_limit(tmp_path, usage, streamed):
    ledger = metered(tmp_path, usage, streamed=streamed)
    assert (ledger.tokens, ledger.cost_usd, ledger.exact, ledger.turns) == (None, None, False, 1)
    assert ledger.notes[0].endswith("so the tokens and cost are unknown.")
    assert Limits(max_budget_usd=50).cannot_hold(ledger, batch_is_capped=False) is None
    for limits, capped in (
        (Limits(), True),
        (Limits(needs_prices=True), False),
        (Limits(max_tokens=9), False),
    ):
        assert "cannot be held" in limits.cannot_hold(ledger, batch_is_capped=capped).detail


@pytest.mark.parametrize(
    ("more", "costs"),
    [
        ({"inference_geo": "global", "speed": "standard", "iterations": []}, {SONNET: 2}),
        ({"inference_geo": None, "cache_creation": None, "new_field": [1]}, {SONNET: 2}),
        ({"input_tokens": 1e6}, {SONNET: 2}),
        ({"inference_geo": "us"}, {SONNET: 2.2}),
        ({"inference_geo": "us", "speed": "fast"}, {SONNET: 4.4}),
        (iterations(("message", None)), {SONNET: 2}),
        (iterations(("advisor_message", OPUS)), {SONNET: 2, OPUS: 4}),
        (iterations(("compaction", None), ("message", None)), {SONNET: 4}),
        (
            iterations(("message", None), ("advisor_message", OPUS), ("message", None)),
            {SONNET: 4, OPUS: 4},
        ),
    ],
)
def test_a_reply_is_priced_as_it_is_billed(tmp_path, more, costs):
    ledger = metered(tmp_path, MILLION | more)
    assert (ledger.cost_by_model, ledger.turns, ledger.notes) == (costs, 1, [])


@pytest.mark.parametrize(
    ("model", "cost", "substituted"),
    [
        (HAIKU, 1, True),
        ("other-model", None, True),
        (f"{SONNET}-20261101", 2, False),
        ("anthropic/claude-sonnet-5.6", 2, False),
        (f"us.anthropic.{SONNET}-v1:0", 2, False),
    ],
)
def test_the_model_that_answered_is_recorded_and_priced(tmp_path, model, cost, substituted):
    ledger = metered(tmp_path, MILLION, model)
    assert ledger.cost_by_model == {model: cost}
    assert (f"{model} answered in place of {SONNET}." in ledger.notes) == substituted


def test_each_attempt_before_a_fallback_is_priced_by_its_own_model(tmp_path):
    usage = MILLION | iterations(("message", SONNET), ("fallback_message", HAIKU))
    ledger = metered(tmp_path, usage)
    assert ledger.cost_by_model == {SONNET: 2, HAIKU: 1}
    assert ledger.substitutions == {SONNET: [HAIKU]}


@pytest.mark.parametrize(
    ("kind", "more", "total"),
    [("compaction", {}, 2), ("main", iterations(("compaction", None), ("message", None)), 4)],
)
def test_a_compaction_by_claude_code_or_by_the_service_is_counted(tmp_path, kind, more, total):
    ledger = metered(tmp_path, MILLION | more, kind=kind)
    assert (ledger.compactions, ledger.compaction_tokens) == (1, 1_000_000)
    assert (ledger.compaction_cost_usd, ledger.cost_usd) == (2, total)


def test_a_reply_in_flight_is_on_disk_already(tmp_path):
    path = tmp_path / "ledger.jsonl"

    async def scenario():
        seen = asyncio.Event()

        async def handler(request):
            response = await begin(request)
            await seen.wait()
            return response

        async with gateway(handler, Ledger(path)) as (_, client):
            asking = asyncio.ensure_future(client.post("/v1/messages", json=BODY))
            async with asyncio.timeout(30):
                while not (so_far := Ledger.read(path)).tokens:
                    await asyncio.sleep(0.01)
            seen.set()
            asking.cancel()
        return so_far

    so_far = asyncio.run(scenario())
    assert (so_far.tokens, so_far.exact) == (7, False)
