import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.config.models import Prices
from orchestrator.gateway.meter import Meter
from orchestrator.gateway.usage import Usage

OPENING = {
    "input_tokens": 10,
    "output_tokens": 1,
    "cache_read_input_tokens": 200,
    "cache_creation_input_tokens": 30,
    "cache_creation": {"ephemeral_5m_input_tokens": 10, "ephemeral_1h_input_tokens": 20},
}
EVENTS = [
    {"type": "message_start", "message": {"usage": OPENING}},
    {"type": "content_block_start", "content_block": {"type": "tool_use", "name": "Bash"}},
    {"type": "content_block_delta", "delta": {"text": 'é data: {"usage": {"output_tokens": 9}}'}},
    {"type": "message_delta", "usage": {"output_tokens": 44, "input_tokens": None}},
    {"type": "message_stop"},
]
WHOLE = Usage(input=10, output=44, cache_read=200, cache_write=30, cache_write_1h=20)


def stream(events, newline="\n"):
    frames = (f"event: {e['type']}\ndata: {json.dumps(e, ensure_ascii=False)}\n\n" for e in events)
    return "".join(frames).replace("\n", newline).encode()


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.integers(0, 800)), st.sampled_from(["\n", "\r\n"]))
def test_the_count_does_not_depend_on_where_the_stream_is_split(cuts, newline):
    content, meter = stream(EVENTS, newline), Meter(streamed=True)
    for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
        meter.feed(content[start:end])
    assert (meter.finish(), meter.tools, meter.exact) == (WHOLE, ["Bash"], True)


@pytest.mark.parametrize("zeros_come", ["first", "last"])
def test_a_gateways_zero_replaces_no_count(zeros_come):
    zeros = {name: 0 for name in OPENING if name.endswith("_tokens")}
    first, last = (zeros, OPENING) if zeros_come == "first" else (OPENING, zeros)
    events = [
        {"type": "message_start", "message": {"usage": first}},
        {"type": "message_delta", "usage": last | {"output_tokens": 44}},
    ]
    meter = Meter(streamed=True)
    meter.feed(stream(events))
    assert meter.finish() == WHOLE


def test_a_cut_stream_keeps_its_input_and_is_inexact():
    meter = Meter(streamed=True)
    meter.feed(stream(EVENTS[:3]))
    assert (meter.finish().total, meter.exact) == (241, False)


def test_a_plain_reply():
    meter = Meter(streamed=False)
    reply = {
        "content": [{"type": "tool_use", "name": "Read"}],
        "usage": OPENING | {"output_tokens": 44},
    }
    meter.feed(json.dumps(reply, indent=2).encode())
    assert (meter.finish(), meter.tools, meter.exact) == (WHOLE, ["Read"], True)


def test_cost():
    micro = 10 * 2 + 44 * 10 + 200 * 0.1 + 10 * 2.5 + 20 * 4
    assert WHOLE.cost_usd(Prices().of("claude-sonnet-5-6")) == pytest.approx(micro / 1e6)
    assert WHOLE.cost_usd(Prices().of("claude-unheard-of")) is None
