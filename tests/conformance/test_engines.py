"""What every engine must do. `make test-kubernetes` runs the same tests on a cluster."""

import asyncio
import io
import os
import secrets
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.base import ExportTooLargeError
from orchestrator.engines.transfer import upload
from orchestrator.errors import EngineError
from sandbox.link import Link
from tests.engines.boxes import shell
from tests.support import SOLVE, Project, rule

HOLDS_A_BOX = """\
import asyncio, sys
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.choice import Engines
from tests.engines.boxes import shell

async def main(name, run_id):
    async with Engines(name).ready(SandboxSettings()).box(run_id) as box:
        await shell(box, "echo first > paid")
        print("ready", flush=True)
        await asyncio.sleep(600)

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.fixture
def run_id():
    """Too long for a label, and not ASCII."""
    return f"größe-{'x' * 70}-{secrets.token_hex(6)}"


@pytest.fixture
def export(tmp_path):
    async def members(box, folder="work"):
        await box.export(Path(folder), tmp_path / "export.tgz")
        with tarfile.open(tmp_path / "export.tgz") as tar:
            return {m.name: tar.extractfile(m).read() if m.isreg() else m.linkname for m in tar}

    return members


def test_boxes_are_fresh_and_have_the_variables_and_a_runs_paths(engines, run_id, monkeypatch):
    monkeypatch.setenv("OPERATORS", "own")
    boxes = engines.ready(SandboxSettings(env={"GIVEN": "$(HOME) $$ é"}))
    look = 'ls -A . ~ | grep -c mark; echo "$GIVEN|${OPERATORS-}"; pwd; touch mark ~/mark'

    async def once():
        async with boxes.box(run_id) as box:
            return await shell(box, f"set +e; {look}")

    first = asyncio.run(once())
    assert first.startswith("0\n$(HOME) $$ é|\n/")
    assert first.endswith("/work/workspace")
    assert asyncio.run(once()) == first


def test_files_go_in_and_come_out_whole_and_boxes_at_once_stay_apart(boxes, tmp_path):
    async def there_and_back(name):
        noise, archive = os.urandom(5 << 20), tmp_path / name
        with tarfile.open(archive, "w:gz", compresslevel=0) as tar:
            tar.add(tmp_path, "work", recursive=False)
            member = tarfile.TarInfo(f"work/{name}")
            member.size = len(noise)
            tar.addfile(member, io.BytesIO(noise))
        async with boxes.box(secrets.token_hex(6)) as box:
            async with Link(box.wire, None, None, host=True) as link:
                await upload(link, archive)
            await box.stop()
            await box.export(Path("work"), archive)
        with tarfile.open(archive) as tar:
            return {m.name: tar.extractfile(m).read() == noise for m in tar if m.isreg()}

    async def both():
        return await asyncio.gather(there_and_back("a"), there_and_back("b"))

    assert asyncio.run(both()) == [{"work/a": True}, {"work/b": True}]


def test_a_stopped_box_is_still_and_all_its_files_can_be_read(boxes, run_id, export):
    leave = (
        f"mkdir shut; echo in > shut/{'é' * 100}; chmod 0 shut/* shut; ln -s /etc/passwd link;"
        " echo out > ../../out/note; touch ticks;"
        " setsid bash -c 'while :; do echo >> ticks; sleep 0.01; done' &> /dev/null &"
    )

    async def run():
        async with boxes.box(run_id) as box:
            await shell(box, leave)
            assert not (await box.stop()).out_of_memory
            before = await export(box)
            await asyncio.sleep(0.2)
            await box.stop()
            return before, await export(box), await export(box, "out")

    before, after, out = asyncio.run(run())
    assert before == after
    assert after[f"work/workspace/shut/{'é' * 100}"] == b"in\n"
    assert after["work/workspace/link"] == "/etc/passwd"
    assert out["out/note"] == b"out\n"


def test_a_box_that_was_never_used_can_be_stopped_and_read(boxes, run_id, export):
    async def run():
        async with boxes.box(run_id) as box:
            await box.stop()
            return await export(box, "out")

    assert list(asyncio.run(run())) == ["out"]


def test_an_export_past_the_limit_is_refused(boxes, run_id, export):
    async def run():
        async with boxes.box(run_id) as box:
            await shell(box, "truncate -s 1T big")
            await box.stop()
            await export(box)

    with pytest.raises(ExportTooLargeError, match="over 5 GiB in /work"):
        asyncio.run(run())


def test_a_cancelled_box_leaves_nothing(boxes, run_id):
    async def use(started):
        async with boxes.box(run_id):
            started.set()
            await asyncio.sleep(600)

    async def run():
        for early in (True, False):
            task = asyncio.create_task(use(started := asyncio.Event()))
            await (asyncio.sleep(0.01) if early else started.wait())
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            async with boxes.reopen(run_id) as box:
                assert box is None

    asyncio.run(run())


def test_a_killed_hosts_work_is_fetched_once_and_a_live_ones_box_is_no_leftover(
    engines, boxes, run_id, export
):
    def is_left():
        return run_id in [each.run_id for each in boxes.leftovers(images=False)]

    async def reopen():
        with pytest.raises(KeyError):
            async with boxes.reopen(run_id) as box:
                raise KeyError
        async with boxes.reopen(run_id) as box:
            await box.stop()
            files = await export(box)
        async with boxes.reopen(run_id) as box:
            return files["work/workspace/paid"], box

    command = [sys.executable, "-c", HOLDS_A_BOX, engines.name, run_id]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as host:
        try:
            assert "ready\n" in host.stdout
            assert not is_left()
        finally:
            host.kill()
    assert is_left() == (boxes.kind == "isolated")  # A local box is a folder like any other.
    assert asyncio.run(reopen()) == (b"first\n", None)
    assert not is_left()


def test_a_spared_box_is_there_to_be_reopened(boxes, run_id, export):
    async def run():
        async with boxes.box(run_id) as box:
            await shell(box, "echo first > paid")
            box.keep = True
        async with boxes.reopen(run_id) as box:
            await box.stop()
            files = await export(box)
        async with boxes.reopen(run_id) as box:
            return files["work/workspace/paid"], box

    assert asyncio.run(run()) == (b"first\n", None)


def test_a_snapshot_works_or_is_refused(boxes, run_id):
    async def run():
        async with boxes.box(run_id) as box:
            await shell(box, "echo kept > ~/note")
            await box.stop()
            snapshot = await box.snapshot()
        try:
            async with boxes.box(run_id, snapshot) as box:
                return await shell(box, "cat ~/note")
        finally:
            await boxes.discard(snapshot)

    if boxes.can_snapshot:
        assert asyncio.run(run()) == "kept"
    else:
        with pytest.raises(EngineError, match="file system"):
            asyncio.run(run())


def test_a_run_is_made_and_scored(engines, tmp_path):
    run = Project(tmp_path, f"--engine={engines.name}").run(rule(SOLVE))
    assert run.ending == ("completed", "success", 100)
    assert run.report["files_changed"] == ["calc.py"]


def test_a_box_has_no_privilege_and_cannot_end_or_read_its_harness(confined, boxes, run_id):
    look = (
        "set +e; id -u; grep -E 'CapEff|CapBnd|NoNewPrivs|Seccomp:' /proc/self/status;"
        " ls /proc/1/fd; touch /opt/bench/x; ls /run/secrets; env | grep -c KUBERNETES;"
        " for signal in INT TERM USR1 KILL; do kill -$signal 1; done; pkill -9 'python|ld.so';"
        " echo alive"
    )

    async def run():
        async with boxes.box(run_id) as box:
            return (await shell(box, look)).splitlines()

    *status, fds, touch, token, variables, alive = asyncio.run(run())
    none = "0" * 16
    assert status == [
        "1000",
        f"CapEff:\t{none}",
        f"CapBnd:\t{none}",
        "NoNewPrivs:\t1",
        "Seccomp:\t2",
    ]
    assert "Permission denied" in fds
    assert "Permission denied" in touch
    assert "No such file" in token
    assert (variables, alive) == ("0", "alive")


def test_the_work_outlasts_a_harness_that_ran_out_of_memory(confined, run_id, export):
    boxes = confined.ready(SandboxSettings(memory="128m"))
    # Files in memory belong to no process, so the largest process, the harness, is killed.
    fill = (
        "echo paid > note; python3 -c 'import os\n"
        'file = os.memfd_create("")\nwhile 1: os.write(file, bytes(4096))\''
    )

    async def run():
        async with boxes.box(run_id) as box:
            with pytest.raises(ConnectionError):
                await shell(box, fill)
            return (await box.stop()).out_of_memory, (await export(box))["work/workspace/note"]

    assert asyncio.run(run()) == (True, b"paid\n")
