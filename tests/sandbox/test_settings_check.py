import asyncio
from types import SimpleNamespace

from sandbox.settings_check import settings_problem


class WorkerWithoutHooks:
    async def request(self, subtype):
        if subtype == "get_hooks_listing":
            raise RuntimeError("Unsupported control request subtype")
        return {}


def test_a_claude_code_that_lacks_a_request_which_the_harness_needs_is_refused():
    work = SimpleNamespace(dry=True, claude_code="0.9.0", effort=None)
    problem = asyncio.run(settings_problem(WorkerWithoutHooks(), work))
    assert "claude-agent-sdk 0.9.0, which does not answer `get_hooks_listing`" in problem
