import asyncio
import io
import json
import secrets
import socket
import tarfile

import pytest

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.docker import DockerEngine
from orchestrator.engines.image import Image
from orchestrator.errors import BenchError
from tests.engines.boxes import shell
from tests.support import rule, write_files

# bash, a few tools and glibc: no Python, git, tar, gzip, chmod, /bin/sh, /etc/passwd or /tmp.
BARE = r"""
ARG FULL={image}
FROM $FULL AS full
USER 0
RUN cd /usr/bin && tools="bash cat env id ls rm sort" && mkdir -p /bare/tools /bare/app \
 && cp $tools /bare/tools && echo seed > /bare/app/seed \
 && cp -L --parents $(ldd $tools | grep -o '/lib[^ ]*' | sort -u) /lib/*/libm.so.6 \
      /lib/*/librt.so.1 /lib/*/libdl.so.2 /lib/*/libpthread.so.0 /bare
FROM scratch
COPY --from=full /bare /
COPY . /context
ENV PATH=/first:/tools PYTHONHOME=/nowhere
WORKDIR /app
USER 4242
ENTRYPOINT ["/absent"]
"""


@pytest.fixture
def made(engine):
    """A list for the tags of a test's images. They go afterwards, with their own layers."""
    tags = []
    yield tags
    for tag in tags:
        for layer in engine.api.history(tag):
            names = layer["Tags"] or []
            if any(":tools-" in name for name in names):
                break
            for name in names:
                engine.images.remove(name)


def in_box(engine, command):
    async def run():
        async with engine.box(secrets.token_hex(6)) as box:
            return await shell(box, command)

    engine.prepare()
    return asyncio.run(run())


@pytest.mark.timeout(600)  # It copies the runtime into a new image.
@pytest.mark.slow
def test_an_image_with_nothing_but_bash_and_glibc(isolated, image, engine, made):
    files = {"Dockerfile": BARE.format(image=image), ".dockerignore": "*.log\n", "a.log": ""}
    isolated.files(files | {"unique": secrets.token_hex()})
    check = {"name": "same", "command": '[ "$(cat note)" = 1000 ]'}
    sandbox = {"dockerfile": "Dockerfile", "workdir": "."}
    isolated.benchmark(sandbox=sandbox, evaluation={"criteria": [check]})
    args = isolated.run_args(rule({"bash": "id -u > note; ls /context; type python3 python"}))
    (run,) = json.loads(isolated.bench(*args).stdout)["runs"]
    made.append(run["image"])
    assert (run["score"], run["image_id"]) == (100, engine.images.get(run["image"]).id)
    transcript = (
        isolated.results / "scripted/runs" / run["run_id"] / "transcript.jsonl"
    ).read_text()
    assert r"Dockerfile\nhidden\nscript.yaml\nunique\n" in transcript
    assert transcript.count("python3: not found") >= 1
    # The results, which now lie in the context, change nothing.
    assert isolated.bench("build", "bench.yaml").stdout.strip() == run["image"]

    layers = [tag for layer in engine.api.history(run["image"]) for tag in layer["Tags"] or ()]
    (base,) = [tag for tag in layers if ":dockerfile-" in tag]
    boxes = DockerEngine(SandboxSettings(image=base, workdir="."))
    output = in_box(
        boxes, "echo more >> /app/seed; cat /app/seed; env -u PWD -u OLDPWD -u _ | sort"
    )
    lines = [line for line in output.splitlines() if not line.startswith(("HOSTNAME", "SHLVL"))]
    assert lines == [
        "seed",
        "more",
        "HOME=/home/worker",
        "PATH=/first:/tools",
        "PYTHONHOME=/nowhere",
    ]
    assert (boxes.image, boxes.workdir) == (run["image"], "/app")


@pytest.mark.slow
def test_root_can_install_packages_and_no_more(image):
    boxes = DockerEngine(SandboxSettings(user="root", workdir="/srv/app"))
    output = in_box(
        boxes,
        """
        set -e; mkdir -p p/DEBIAN p/usr/bin; echo 'echo installed' > p/usr/bin/hello
        printf 'Package: hello\\nVersion: 1\\nArchitecture: all\\n' > p/DEBIAN/control
        chown daemon p/usr/bin/hello; dpkg-deb -b p /tmp/p.deb &> /dev/null
        apt-get install -y /tmp/p.deb &> /dev/null; sh /usr/bin/hello; touch /srv/app/x
        echo ~; git config user.name; grep -E 'CapBnd|NoNewPrivs' /proc/self/status
        cat /proc/1/environ /proc/1/fd/1 2>&1 | grep -ac denied; set +e
        """,
    )
    assert output == "installed\n/root\nDeveloper\nCapBnd:\t00000000000000eb\nNoNewPrivs:\t1\n2"
    assert "root" in boxes.notes[0]


@pytest.fixture
def tiny(engine):
    """Makes images that hold only the given files."""
    ids = []

    def make(files):
        with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
            for name, content in (files | {"unique": secrets.token_bytes()}).items():
                member = tarfile.TarInfo(name)
                member.size, member.mode = len(content), 0o755
                tar.addfile(member, io.BytesIO(content))
        ids.append(json.loads(engine.api.import_image_from_data(archive.getvalue()))["status"])
        return engine.images.get(ids[-1])

    yield make
    for each in ids:
        engine.images.remove(each, force=True)


def test_the_recipe_follows_the_base_and_the_context(engine, tiny, tmp_path):
    name = f"bench-test-{secrets.token_hex(4)}"
    write_files(tmp_path, {"Dockerfile": f"FROM {name}\nCOPY file /\n", "file": "1"})
    first, dockerfile = tiny({}), {"dockerfile": str(tmp_path / "Dockerfile")}

    def recipe(**keys):
        return Image(engine.api, SandboxSettings(**keys), (), build=True).recipe

    first.tag(name, "1")
    first.tag(name)
    seen = [recipe(), recipe(image=name), recipe(**dockerfile)]
    assert seen == [recipe(user="root"), recipe(image=first.id), recipe(**dockerfile)]
    (second := tiny({})).tag(name)
    seen += [recipe(image=name), recipe(**dockerfile), recipe(image=name, setup=["true"])]
    write_files(tmp_path, {"file": "2"})
    seen += [recipe(**dockerfile)]
    for each in engine.api.images("claude-workflow-bench:dockerfile-*"):
        if each["ParentId"] in (first.id, second.id):
            engine.images.remove(each["Id"])
    assert len(set(seen)) == 7


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({}, "has no bash. Claude Code needs bash and glibc"),
        ({"bin/bash": b"#!/lib/ld-absent.so\n"}, "cannot start its bash.*needs bash and glibc"),
    ],
)
def test_an_unfit_image_is_refused_with_the_reason(tiny, files, words):
    with pytest.raises(BenchError, match=words):
        DockerEngine(SandboxSettings(image=tiny(files).id)).prepare()


@pytest.mark.parametrize(
    ("workdir", "words"),
    [
        (".", "sets no WORKDIR"),
        ("/a/..", "whole"),
        ("/opt", "/opt/bench"),
        ("/work/workspace/a", "in the workspace"),
    ],
)
def test_a_workdir_that_cannot_serve_is_refused(image, workdir, words):
    with pytest.raises(BenchError, match=words):
        DockerEngine(SandboxSettings(workdir=workdir)).prepare()


def test_an_image_that_cannot_be_had_stops_doctor_and_build(isolated):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        name = f"127.0.0.1:{closed.getsockname()[1]}/absent:1"
        isolated.benchmark(sandbox={"image": name})
        assert f"no image {name}" in isolated.bench("build", "bench.yaml", code=2).stderr
        assert f"no image {name}" in isolated.bench("doctor", "bench.yaml", code=2).stdout
