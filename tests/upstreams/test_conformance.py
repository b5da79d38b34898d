"""The promises that the gateway keeps with every upstream."""

import json

import pytest

from orchestrator.config.models import Price, Prices
from orchestrator.gateway.limits import Limits
from tests.support import rule
from tests.upstreams.client import talk

USAGE = {
    "input_tokens": 1000,
    "output_tokens": 200,
    "cache_read_input_tokens": 30000,
    "cache_creation_input_tokens": 4000,
}
TOKENS = 35200
LIST_USD = (1000 * 2 + 200 * 10 + 30000 * 0.1 + 4000 * 2.5) / 1e6


@pytest.fixture
def service(service):
    service.play(rule({"bash": "true", "usage": USAGE}, loop=True))
    return service


@pytest.mark.parametrize("stream", [True, False])
def test_request_and_reply_pass_unchanged_and_are_metered_exactly(service, stream):
    path, body = service.ask(stream=stream)
    client = talk((path, body, {"anthropic-beta": "x", "api-key": "smuggled"}))
    (seen,), ledger = service.requests, client.ledger
    assert seen.path.endswith(path)
    assert (seen.body, seen.headers["anthropic-beta"]) == (json.dumps(body).encode(), "x")
    assert "placeholder" not in str(seen.headers) and "smuggled" not in str(seen.headers)
    assert [client.body] == service.replies
    assert (ledger.tokens_by_model, ledger.exact) == ({"claude-sonnet-5-6": TOKENS}, True)
    assert ledger.cost_usd == pytest.approx(LIST_USD * service.price_factor)
    assert (ledger.turns, ledger.tool_counts, ledger.notes) == (1, {"Bash": 1}, [])
    assert (client.gateway.upstream.provider, service.refused) == (service.provider, 0)


def test_a_price_of_the_users_own_is_final(service):
    prices = Prices({"sonnet": Price(1, 1, 1, cache_write=1)})
    assert talk(service.ask(), prices=prices).ledger.cost_usd == pytest.approx(TOKENS / 1e6)


def test_counting_tokens_is_free_and_may_be_forbidden(service):
    service.troubles = [None, "denied"]
    client = talk(service.count(), service.count())
    assert (client.statuses, client.ledger.tokens, client.ledger.turns) == ([200, 403], 0, 0)
    assert (client.halt, client.relay.faults.unresolved) == (None, None)


@pytest.mark.parametrize(
    ("limits", "reason"),
    [
        (Limits(max_turns=1), "max_turns"),
        (Limits(max_tokens=TOKENS), "token_limit"),
        (Limits(max_budget_usd=LIST_USD * 0.99, needs_prices=True), "budget"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_limit_stops_the_next_request(service, limits, reason):
    client = talk(service.ask(), service.ask(), limits=limits)
    assert (client.status, client.halt.reason, len(service.requests)) == (403, reason, 1)


@pytest.mark.parametrize("trouble", ["throttled", "no capacity", "in stream"])
def test_throttling_holds_the_batch_back_until_it_passes(service, trouble):
    service.troubles = [trouble] * 6  # More than any other error is tried.
    client = talk(service.ask())
    assert client.gateway.retry_policy.paused_until > 0
    assert (client.status, client.halt, client.relay.faults.unresolved) == (200, None, None)
    assert (client.ledger.tokens, client.ledger.turns) == (service.tokens, 1)
    # Only the opening event, which has an id of its own, may come from an earlier try.
    whole = service.replies[-1]
    assert len(client.body) == len(whole) and client.body.endswith(whole[-len(whole) // 2 :])


def test_a_refused_credential_stops_the_batch_and_is_named_but_not_shown(service):
    service.admits = lambda *_: False
    client = talk(service.ask())
    assert (client.halt.reason, service.refused <= 2) == ("credential", True)
    assert service.source in client.halt.detail
    assert service.errors["credential"][2] in client.halt.detail
    shown = client.halt.detail + client.body.decode()
    assert "[credential]" in shown
    assert not [secret for secret in service.secrets if secret in shown]


def test_a_prompt_that_is_too_long_is_the_conversations_own_matter(service):
    service.troubles = ["too long"]
    client = talk(service.ask())
    assert (client.status, client.halt, client.relay.faults.unresolved) == (400, None, None)
    assert client.body == service.error("too long").body


def test_a_model_that_the_provider_lacks_is_laid_to_the_part_that_chose_it(service):
    def blame(client):
        client.relay.blames_workflow = lambda agent, model: not blamed.append(model)

    service.troubles, blamed = ["unknown model"], []
    client = talk(blame, service.ask())
    assert (blamed, client.relay.faults.unresolved) == ([service.sonnet], None)


def test_only_the_placeholder_and_only_the_models_paths_are_served(service):
    path, body = service.ask()
    wrong = {"authorization": "Bearer other", "x-api-key": "other"}
    others = ["/v1/files", f"{path.partition('?')[0]}/more", "/model/../invoke"]
    client = talk((path, body, wrong), *((each, body) for each in others), (path,))
    assert client.statuses == [401, 404, 404, 404, 404]
    assert (service.requests, service.refused) == ([], 0)


def test_a_stream_that_is_cut_is_inexact_and_our_fault(service):
    def cut(events, **options):
        reply = whole(events[:-2], **options)
        reply.body = reply.body[:-9]
        return reply

    whole, service.stream = service.stream, cut
    client = talk(service.ask())
    assert (client.ledger.exact, client.ledger.turns) == (False, 0)
    assert client.ledger.tokens == TOKENS - 199
    assert client.relay.faults.unresolved.retryable


def test_custom_headers_go_along(service, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: calc\nX-Amzn-Bedrock-Trace: ENABLED")
    assert talk(service.ask()).status == 200
    assert service.requests[0].headers["x-team"] == "calc"
