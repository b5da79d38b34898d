"""What Docker's and local boxes do beyond the conformance suite."""

import asyncio
import secrets
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

import pytest

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.base import BoxExit
from orchestrator.engines.choice import Engines
from orchestrator.engines.threads import in_thread
from tests.engines.boxes import KILLED, shell


@pytest.fixture(params=["local", "docker"])
def name(request):
    if request.param == "docker":
        request.getfixturevalue("image")
    return request.param


def test_the_box_of_a_killed_process_can_be_reopened_once(name, tmp_path):
    run_id, archive = secrets.token_hex(6), tmp_path / "work.tgz"
    assert subprocess.run([sys.executable, "-c", KILLED, name, run_id]).returncode == -9
    engine = Engines(name).ready(SandboxSettings())

    async def reopen():
        with pytest.raises(KeyError):
            async with engine.reopen(run_id) as box:
                raise KeyError
        async with engine.reopen(run_id) as box:
            assert not (await box.stop()).out_of_memory
            await box.export(Path("work"), archive)
        async with engine.reopen(run_id) as box:
            assert box is None

    asyncio.run(reopen())
    with tarfile.open(archive) as tar:
        assert tar.extractfile("work/workspace/paid").read() == b"first\n"


def test_a_local_run_that_is_made_again_starts_afresh():
    run_id = secrets.token_hex(6)
    subprocess.run([sys.executable, "-c", KILLED, "local", run_id])

    async def again():
        async with Engines("local").ready(SandboxSettings()).box(run_id) as box:
            return await shell(box, "ls -A")

    assert asyncio.run(again()) == ".git"


def test_a_snapshot_holds_all_but_the_volumes(engine):
    boxes, run_id = Engines("docker").ready(SandboxSettings()), secrets.token_hex(6)

    async def twice():
        async with boxes.box(run_id) as box:
            await shell(box, "echo kept > ~/note; touch work")
            await box.stop()
            snapshot = await box.snapshot()
        async with boxes.box(run_id, snapshot) as box:
            assert await shell(box, "cat ~/note; ls") == "kept"
        await boxes.discard(snapshot)
        await boxes.discard(snapshot)
        return snapshot

    assert not engine.images.list(asyncio.run(twice()))


def test_the_kill_of_a_child_for_memory_is_reported(image):
    async def run():
        engine = Engines("docker").ready(SandboxSettings(memory="128m"))
        async with engine.box(secrets.token_hex(6)) as box:
            output = await shell(box, "{ python3 -c 'b\"x\" * 2**30'; } 2> /dev/null; echo $?")
            return output, await box.stop()

    assert asyncio.run(run()) == ("137", BoxExit(out_of_memory=True, stderr="", survived_oom=False))


def test_blocking_steps_do_not_wait_for_each_other():
    everyone = threading.Barrier(64, timeout=60)

    async def meet():
        return await asyncio.gather(*(in_thread(everyone.wait) for _ in range(64)))

    assert sorted(asyncio.run(meet())) == list(range(64))
