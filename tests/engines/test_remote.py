"""Against a second engine. Loading the image there is slow, so one test takes several steps."""

import asyncio
import hashlib
import json
import os
import random
import shutil
import subprocess
import sys
import tarfile
from contextlib import AsyncExitStack
from pathlib import Path, PurePosixPath

import certifi
import pytest
from testcontainers.core.config import testcontainers_config
from testcontainers.core.container import DockerContainer

from orchestrator import bundles, folders
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.docker import DockerEngine
from orchestrator.engines.owner import OWNER_LABEL, RUN_LABEL
from orchestrator.engines.transfer import upload
from sandbox.link import Link
from tests.engines.boxes import KILLED, shell
from tests.engines.daemon import over_tcp, second_engine
from tests.support import SOLVE, rule

# Stands in for ssh and its server: it runs the remote command here.
SSH = '#!/bin/bash\n[ "${@: -2:1}" = ssh://me@far:2222 ] && exec bash -c "${@: -1}"\n'

pytestmark = pytest.mark.slow


@pytest.fixture
def far(engine, image, tmp_path, monkeypatch):
    if os.getuid() or not (shutil.which("dockerd") and shutil.which("docker")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs root, dockerd and docker")
    with second_engine(tmp_path) as second:
        second.client.images.load(engine.api.get_image(image))
        (tmp_path / "tmp").mkdir()
        for name in [name for name in os.environ if name.startswith("DOCKER_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("DOCKER_HOST", second.socket)
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker"))
        monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
        monkeypatch.setattr(testcontainers_config, "ryuk_disabled", True)
        yield second


@pytest.mark.timeout(600)
def test_an_engine_that_cannot_see_our_files(far, isolated, image, monkeypatch):
    stranger = DockerContainer(image, command="sleep 600", network_mode="none", init=True)
    with stranger.with_volume_mapping(str(isolated.folder), "/seen"):
        assert stranger.exec("ls -A /seen") == (0, b"")
        a_run_works_through_a_tls_context(far, isolated)
        every_way_carries_a_box(far, isolated, monkeypatch)
        clean_takes_only_what_our_ended_processes_left(far, isolated, image)
        assert stranger.exec("true").exit_code == 0


def a_run_works_through_a_tls_context(far, project):
    files = ",".join(f"{name}={far.folder}/{name}.pem" for name in ("ca", "cert", "key"))
    for command in (["create", "far", f"--docker=host={far.tls},{files}"], ["use", "far"]):
        subprocess.run(["docker", "context", *command], check=True, capture_output=True)
    project.env = {"DOCKER_HOST": "", "REQUESTS_CA_BUNDLE": certifi.where()}
    assert far.tls in project.bench("doctor", code=2).stdout
    locked = {
        "bash": "chmod 600 calc.py /out/*; mkdir -p a/b; touch a/b/c; chmod 0 a/b; chmod 500 a"
    }
    run = project.run(rule(SOLVE, locked))
    project.env = {}
    assert run.ending == ("completed", "success", 100)
    for path in project.results.rglob("*"):
        assert (path.stat().st_uid, path.stat().st_mode & 0o600) == (os.getuid(), 0o600)
    assert (len(far.client.containers.list(all=True)), far.client.volumes.list()) == (1, [])


def every_way_carries_a_box(far, project, monkeypatch):
    project.files({"bin/ssh": SSH})
    (project.folder / "bin/ssh").chmod(0o755)
    content = random.Random(0).randbytes(3 << 20)
    (project.folder / "big").write_bytes(content)
    sent = {PurePosixPath("work/big"): project.folder / "big"}
    archive = bundles.pack(sent, project.folder / "sent.tgz")

    async def round_trip(engine):
        async with engine.box("trip") as box:
            async with Link(box.wire, None, None, host=True) as link:
                await upload(link, archive)
            await box.stop()
            await box.export(Path("work"), project.folder / "back.tgz")
        with tarfile.open(project.folder / "back.tgz") as tar:
            return hashlib.sha256(tar.extractfile("work/big").read()).digest()

    with over_tcp(far.folder / "docker.sock") as tcp:
        for variables in (
            {"DOCKER_HOST": far.tls, "DOCKER_CERT_PATH": far.folder, "DOCKER_TLS_VERIFY": 1},
            {"DOCKER_HOST": tcp},
            {"DOCKER_HOST": f"ssh://me@far:2222{far.folder}/docker.sock"},
        ):
            with monkeypatch.context() as patch:
                patch.setenv("PATH", str(project.folder / "bin"), prepend=os.pathsep)
                for name, value in variables.items():
                    patch.setenv(name, str(value))
                engine = DockerEngine(SandboxSettings())
                engine.prepare()
                assert asyncio.run(round_trip(engine)) == hashlib.sha256(content).digest()


def clean_takes_only_what_our_ended_processes_left(far, project, image):
    client, temp = far.client, project.folder / "tmp"
    engine = DockerEngine(SandboxSettings())
    engine.prepare()
    for name, run_id in (("docker", "dead"), ("docker", "resumed"), ("local", "dead")):
        subprocess.run([sys.executable, "-c", KILLED, name, run_id])
    client.containers.list(all=True, filters={"label": f"{RUN_LABEL}=dead"})[0].remove(force=True)
    elsewhere = {RUN_LABEL: "theirs", OWNER_LABEL: "0123456789abcdef-4194305"}
    theirs = client.containers.create(image, "true", labels=elsewhere)
    theirs.commit("claude-workflow-bench", "snapshot-theirs")
    client.volumes.create("theirs", labels=elsewhere)
    old = client.containers.create(image, "true")
    old.commit("claude-workflow-bench", "harness-old")
    old.remove()

    def clean(*options):
        rows = json.loads(project.bench("clean", "--json", *options).stdout)["leftovers"]
        return sorted((row["kind"], row["run_id"] or "") for row in rows)

    async def beside_a_live_batch():
        async with AsyncExitStack() as stack:
            stack.enter_context(folders.scratch("live", temp)).joinpath("file").touch()
            live = await stack.enter_async_context(engine.box("live"))
            exporting = await stack.enter_async_context(engine.box("exporting"))
            await exporting.stop()
            resumed = await stack.enter_async_context(engine.reopen("resumed"))
            expected = [("container", "dead"), ("folder", ""), ("snapshot", "dead")]
            expected += [("tag", "")] * 2 + [("volume", "dead")] * 4
            assert clean("--dry-run") == expected
            assert clean() == expected
            assert clean("--images") == [("image", "")]
            assert len(list(temp.iterdir())) == 1
            assert await shell(live, "echo alive") == "alive"
            for box in (exporting, resumed):
                await box.export(Path("work"), project.folder / "work.tgz")

    asyncio.run(beside_a_live_batch())
    assert [volume.name for volume in client.volumes.list()] == ["theirs"]
    assert len(client.containers.list(all=True)) == 2
    tags = {tag for each in client.images.list() for tag in each.tags if ":inuse-" not in tag}
    assert tags == {image, "claude-workflow-bench:snapshot-theirs"}


def test_an_endpoint_that_fails_is_named(project):
    project.files({"bin/ssh": "#!/bin/sh\necho 'Permission denied (publickey).' >&2; exit 255\n"})
    (project.folder / "bin/ssh").chmod(0o755)
    for variables, words in (
        ({"DOCKER_HOST": "ssh://me@far"}, "ssh://me@far: Permission denied (publickey)"),
        ({"DOCKER_HOST": "gopher://far"}, "gopher://far"),
        ({"DOCKER_HOST": "", "DOCKER_CONTEXT": "absent"}, "no Docker context `absent`"),
    ):
        project.env = variables | {"PATH": str(project.folder / "bin")}
        assert words in project.bench("build", code=2).stderr
