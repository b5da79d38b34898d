import asyncio
from contextlib import suppress

import pytest

from sandbox.phases import PhaseRunner


def test_a_failure_to_answer_a_tool_request_ends_the_run(monkeypatch):
    async def claude_code_that_goes_on(runner):
        with suppress(KeyError):
            await runner.decide("AskUserQuestion", {})
        await asyncio.Event().wait()

    async def scenario():
        await PhaseRunner(work=None, launch=None, recorder=None, link=None).run()

    monkeypatch.setattr(PhaseRunner, "_run_phases", claude_code_that_goes_on)
    with pytest.raises(KeyError, match="questions"):
        asyncio.run(scenario())
