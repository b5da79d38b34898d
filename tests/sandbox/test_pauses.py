import asyncio
import time

import pytest

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.gateway.egress import Egress
from sandbox import contract as c
from sandbox import link as links
from sandbox import pauses, processes
from sandbox.link import Link, LinkError, PeerBugError
from tests.sandbox.test_link import echo_bytes, echo_message, wires


@pytest.fixture
def pause(monkeypatch):
    """Return a function after which the system's clock is so many seconds ahead."""
    monotonic, jumps = time.monotonic, []
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + sum(jumps))
    return jumps.append


def test_a_pause_sets_off_no_timeout_and_is_known_afterwards(pause):
    async def scenario():
        began = pauses.now()
        async with asyncio.timeout(100):
            pause(1000)
            await asyncio.sleep(0.01)
        return pauses.now() - began, pauses.paused_since(began), pauses.paused_since(pauses.now())

    elapsed, paused, paused_later = pauses.run(scenario())
    assert elapsed < 100
    assert (paused >= 1000, paused_later) == (True, 0)


def test_a_command_gives_no_result_if_its_box_was_frozen(pause, tmp_path):
    async def scenario():
        asyncio.get_running_loop().call_soon(pause, 60)
        await processes.run(["true"], tmp_path, 30)

    with pytest.raises(InterruptedError, match="stood still"):
        pauses.run(scenario())


@pytest.mark.parametrize("seconds", [0, 60])
def test_a_connection_that_a_pause_held_up_is_known(pause, seconds):
    async def answer(_, writer):
        pause(seconds)
        writer.close()

    async def scenario():
        async with await asyncio.start_server(answer, "127.0.0.1", 0) as server, wires() as ends:
            host = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            egress = Egress(SandboxSettings(network=[host]), confined=True)
            async with (
                Link(ends[0], echo_message, lambda _, channel: egress.serve(channel), host=True),
                Link(ends[1], echo_message, echo_bytes, host=False) as box,
            ):
                with box.open(c.EGRESS_CHANNEL) as channel:
                    await channel.write(f"CONNECT {host} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
                    while await channel.read():
                        pass
        return egress.stalled

    assert pauses.run(scenario()) == bool(seconds)


def test_a_box_outlasts_a_silence_after_which_a_host_gives_up(monkeypatch):
    monkeypatch.setattr(links, "HEARTBEAT_SECONDS", 0.001)

    async def scenario():
        async with (
            wires() as (near, _),
            wires() as (far, _),
            Link(near, echo_message, echo_bytes, host=False) as box,
            Link(far, echo_message, echo_bytes, host=True) as host,
        ):
            await host.lost()
            await asyncio.sleep(0.1)
            return box.alive

    assert asyncio.run(scenario())


@pytest.mark.parametrize(("error", "is_bug"), [(KeyError("x"), True), (OSError("Full"), False)])
def test_a_peers_bug_is_told_from_a_failure_that_can_pass(error, is_bug):
    async def failing(_):
        raise error

    async def scenario():
        async with (
            wires() as (near, far),
            Link(near, echo_message, echo_bytes, host=True) as host,
            Link(far, failing, echo_bytes, host=False),
        ):
            await host.ask(c.Stop(), c.Done)

    with pytest.raises(LinkError) as raised:
        asyncio.run(scenario())
    assert isinstance(raised.value, PeerBugError) == is_bug
    assert not is_bug or "in failing" in raised.value.__notes__[0]
