"""What `--max-cost` does to the prompts that are asked for at the same time."""

import asyncio
from types import SimpleNamespace

from orchestrator.agents.claude import Agent
from orchestrator.config.models import Prices
from orchestrator.mining.changes import Change
from orchestrator.mining.writer import PromptWriter


def test_a_prompt_is_refused_for_what_was_spent_and_not_for_what_others_might_cost(monkeypatch):
    budget = SimpleNamespace(spent_usd=0)
    gateway = SimpleNamespace(budget=budget, prices=Prices())
    estimate = PromptWriter(gateway, None).estimate_usd(300)
    writer = PromptWriter(gateway, max_cost=2.2 * estimate)

    async def ask(*_):
        await asyncio.sleep(0)
        budget.spent_usd += estimate / 2
        return {"prompt": "Do it", "brief": ""}

    async def write_all():
        changes = (Change(SimpleNamespace(id=str(n), message="Add"), [], "") for n in range(5))
        return await asyncio.gather(*(writer.write(change, []) for change in changes))

    monkeypatch.setattr(Agent, "ask", ask)
    assert sum(map(bool, asyncio.run(write_all()))) == 3
