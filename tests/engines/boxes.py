"""Running commands in a box, with no Worker."""

from sandbox.contract import Prepare, Prepared
from sandbox.link import Link

KILLED = """\
import asyncio, os, sys
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.choice import Engines
from tests.engines.boxes import shell

async def main(name, run_id):
    engine = Engines(name).ready(SandboxSettings())
    async with engine.box(run_id) as box:
        await shell(box, "echo first > paid")
        if engine.can_snapshot:
            await box.stop()
            async with engine.box(run_id, await box.snapshot()):
                os.kill(os.getpid(), 9)
        os.kill(os.getpid(), 9)

asyncio.run(main(*sys.argv[1:]))
"""
"""A program that is killed with a run's boxes open."""


async def shell(box, command):
    """Return what a command prints in the workspace. This uses up the box's link."""
    async with Link(box.wire, None, None, host=True) as link:
        prepared = await link.ask(Prepare(setup=[f"{command}\nexit 77"]), Prepared)
    return prepared.problem.partition("exited with 77:")[2].strip()
