import asyncio
import itertools
import os
import socket
import struct
from contextlib import asynccontextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox import contract as c
from sandbox import link as links
from sandbox.link import Link, LinkError, StreamWire


async def echo_message(message):
    if isinstance(message, c.Stop):
        raise RuntimeError("no")
    return c.Reply(text=message.plan)


async def echo_bytes(name, channel):
    if name == "deaf":
        await asyncio.Event().wait()
    while name == "echo" and (data := await channel.read()):
        await channel.write(data)
    if name == "echo":
        channel.end()


@asynccontextmanager
async def wires():
    streams = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
    yield [StreamWire(*pair) for pair in streams]
    for _, writer in streams:
        writer.close()


@asynccontextmanager
async def linked():
    async with (
        wires() as (near, far),
        Link(near, echo_message, echo_bytes, host=True) as host,
        Link(far, echo_message, echo_bytes, host=False),
    ):
        yield host


def test_connections_carry_many_windows_of_bytes_side_by_side():
    async def round_trip(link, content):
        with link.open("echo") as channel:
            writing = asyncio.create_task(channel.write(content))
            writing.add_done_callback(lambda _: channel.end())
            received = b""
            while data := await channel.read():
                received += data
            return received

    async def scenario():
        async with linked() as link:
            return await asyncio.gather(*(round_trip(link, content) for content in contents))

    contents = [os.urandom(size) for size in (0, 1, 3 * links.WINDOW_BYTES + 1, 70_000)]
    assert asyncio.run(scenario()) == contents


def test_a_connection_that_nobody_reads_holds_up_its_writer_and_nothing_else():
    async def scenario():
        async with linked() as link:
            with link.open("deaf") as channel:
                writing = asyncio.create_task(channel.write(bytes(links.WINDOW_BYTES + 1)))
                await asyncio.sleep(0.2)
                reply = await link.ask(c.PlanReview(plan="é \ud800"), c.Reply)
                assert (reply.text, writing.done()) == ("é ?", False)

    asyncio.run(scenario())


def test_a_cut_or_a_failure_is_never_taken_for_an_answer():
    async def scenario():
        async with linked() as link:
            with link.open("unserved") as channel, pytest.raises(LinkError, match="cut"):
                await channel.read()
            with pytest.raises(LinkError, match="RuntimeError: no"):
                await link.ask(c.Stop(), c.Done)
            with pytest.raises(LinkError, match="answered with `Reply`"):
                await link.ask(c.PlanReview(plan=""), c.Done)

    asyncio.run(scenario())


def test_a_value_of_the_wrong_type_fails_its_sender_and_the_link_lives():
    async def scenario():
        async with linked() as link:
            with pytest.raises(ValueError, match="Expected `str`, got `int`"):
                await link.ask(c.PlanReview(plan=5), c.Reply)
            return await link.ask(c.PlanReview(plan="5"), c.Reply)

    assert asyncio.run(scenario()).text == "5"


def frame(kind, payload, size=None):
    return struct.pack("!BII", kind, 2, size or len(payload)) + payload


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (b"", "went silent"),
        (b"Traceback, not a frame", "broke"),
        (frame(4, b"", size=1 << 31), "over 32 MiB"),
        (frame(1, b'{"type": "format the disk"}'), "no message"),
        (frame(1, b'{"type": "Reply", "text": 1}'), "no message"),
        (frame(1, b'{"type": "Reply", "text": "\xff"}'), "broke"),
        (frame(1, b'{"text": ' + b"[" * 500_000), "no message"),
        (frame(3, b"deaf") + frame(4, bytes(links.WINDOW_BYTES + 1)), "overran"),
    ],
    ids=range(8),
)
def test_a_silent_or_lawless_peer_loses_the_link(monkeypatch, sent, cause):
    monkeypatch.setattr(links, "HEARTBEAT_SECONDS", 5 if sent else 0.001)

    async def scenario():
        async with wires() as (near, far), Link(near, echo_message, echo_bytes, host=True) as link:
            await far.write(sent)
            with pytest.raises(LinkError, match=cause):
                await link.ask(c.Stop(), c.Done)

    asyncio.run(scenario())


class Chopped:
    """A wire that hands on its bytes in pieces of the given sizes."""

    def __init__(self, wire, sizes):
        self.write, self._wire, self._sizes, self._held = (
            wire.write,
            wire,
            itertools.cycle(sizes),
            b"",
        )

    async def read(self):
        self._held = self._held or await self._wire.read()
        size = next(self._sizes)
        piece, self._held = self._held[:size], self._held[size:]
        return piece


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(), st.lists(st.binary(max_size=300)), st.lists(st.integers(1, 40), min_size=1))
def test_what_arrives_does_not_depend_on_where_the_wire_splits_it(text, writes, sizes):
    async def scenario():
        async with (
            wires() as (near, far),
            Link(Chopped(near, sizes), echo_message, echo_bytes, host=True) as link,
            Link(Chopped(far, sizes), echo_message, echo_bytes, host=False),
        ):
            with link.open("echo") as channel:
                for data in writes:
                    await channel.write(data)
                channel.end()
                reply, received = await link.ask(c.PlanReview(plan=text), c.Reply), b""
                while data := await channel.read():
                    received += data
                return reply.text, received

    assert asyncio.run(scenario()) == (text, b"".join(writes))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.builds(frame, st.integers(0, 9), st.binary(max_size=20)) | st.binary()))
def test_any_bytes_end_in_a_lost_link_and_nothing_worse(pieces):
    async def scenario():
        async with wires() as (near, far), Link(near, echo_message, echo_bytes, host=True) as link:
            await far.write(b"".join(pieces))
            far._writer.write_eof()
            await asyncio.wait_for(link.lost(), 10)
            with pytest.raises(LinkError):
                await link.ask(c.Stop(), c.Done)

    asyncio.run(scenario())
