"""Faults of a real cluster. Each is ours, has a message, and is never a score."""

import asyncio
import base64
import json
import os
import signal
import socket
import tarfile
import threading
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import pytest

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.choice import Engines
from orchestrator.errors import EngineError
from tests.engines.boxes import shell
from tests.kubernetes.cluster import NODE
from tests.support import SOLVE, Run, rule, wait_for

OPEN = SandboxSettings(network="full")
"""It spares a test the probe of the policy."""


class Cable:
    """A way to the API server that a test can cut."""

    def __init__(self):
        self.cut_after = None
        """So many bytes from the server on one connection, once."""
        self.down_until = 0
        self._server = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self.url = f"https://127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, seconds=0):
        self.down_until = time.monotonic() + seconds
        while self._sockets:
            with suppress(OSError):
                self._sockets.pop().shutdown(socket.SHUT_RDWR)

    def close(self):
        self._server.shutdown(socket.SHUT_RDWR)
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while near := self._server.accept()[0]:
                if time.monotonic() < self.down_until:
                    near.close()
                    continue
                far = socket.create_connection((NODE, 6443))
                self._sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        count = 0
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
                count += len(data)
                if self.cut_after and count > self.cut_after:
                    self.cut_after = None
                    self.cut(seconds=3)
            sink.shutdown(socket.SHUT_WR)


@pytest.fixture
def cable(namespace):
    made = Cable()
    namespace.connect(**{"server": made.url, "tls-server-name": "kubernetes"})
    yield made
    made.close()


def strike(pods, namespace, endpoint, fault, *more):
    """Make a run, and strike its first pod once the solution is written."""
    pods.benchmark(sandbox={"network": "full"})
    pods.use(endpoint, rule(SOLVE, {"bash": "sleep 600"}))
    process = pods.start(*pods.run_args(), *more)
    wait_for(lambda: len(endpoint.requests) > 1, 300)
    (pod,) = namespace.pods()
    endpoint.play(rule(SOLVE))
    fault(pod["metadata"]["name"])
    stdout, stderr = process.communicate()
    return Run(json.loads(stdout)["runs"][0]), process.returncode, stderr


def test_an_evicted_run_is_made_again(pods, namespace, endpoint):
    def evict(name):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        path = f"/api/v1/namespaces/{namespace.name}/pods/{name}/eviction"
        namespace.kubectl("create", "--raw", path, "-f-", given=eviction)

    run, code, stderr = strike(pods, namespace, endpoint, evict)
    assert (run.ending, code) == (("completed", "success", 100), 0)
    assert "evicted" in stderr


def test_a_deleted_pod_has_no_score_and_is_resumed(pods, namespace, endpoint):
    def delete(name):
        namespace.kubectl("delete", "pod", name)

    run, code, _ = strike(pods, namespace, endpoint, delete, "--retries=0")
    assert (run.ending, code) == (("infrastructure", "failure", None), 3)
    assert "was deleted" in run["detail"]
    (resumed,) = json.loads(pods.bench("run", "bench.yaml", "--resume", "--json").stdout)["runs"]
    assert (resumed["run_id"], resumed["score"]) == (run["run_id"], 100)


def test_a_dropped_stream_has_no_score(pods, namespace, endpoint, cable):
    run, code, _ = strike(pods, namespace, endpoint, lambda _: cable.cut(3), "--retries=0")
    assert (run.ending, code) == (("infrastructure", "failure", None), 3)
    assert "dropped the stream" in run["detail"]
    assert namespace.pods() == []


def test_an_export_that_is_cut_is_fetched_again_whole(cable, tmp_path):
    async def run(boxes):
        async with boxes.box("run") as box:
            ending = await shell(box, "head -c 30M /dev/urandom | tee noise | tail -c 9 | base64")
            await box.stop()
            cable.cut_after = 10 << 20
            await box.export(Path("work"), tmp_path / "work.tgz")
            return ending

    ending = asyncio.run(run(Engines("kubernetes").ready(OPEN)))
    assert cable.cut_after is None
    with tarfile.open(tmp_path / "work.tgz") as tar:
        noise = tar.extractfile("work/workspace/noise").read()
    assert (len(noise), noise[-9:]) == (30 << 20, base64.b64decode(ending))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"limits": {"ephemeral-storage": "5Mi"}}, "was evicted: .*ephemeral"),
        ({"deadline_seconds": 40}, "reached its deadline of 40 s"),
    ],
)
def test_a_pod_that_its_node_ends_says_why(namespace, settings, words):
    async def run(boxes):
        async with boxes.box("run") as box:
            with pytest.raises(ConnectionError):
                await shell(box, "head -c 20M /dev/zero > big; sleep 600")
            await box.stop()

    namespace.settings(**settings)
    with pytest.raises(EngineError, match=words):
        asyncio.run(run(Engines("kubernetes").ready(OPEN)))


def test_runs_wait_for_a_full_quota_on_no_clock_of_theirs(pods, namespace):
    namespace.quota("limits.memory=5Gi")
    pods.benchmark(sandbox={"network": "full"})
    done = pods.bench(*pods.run_args(rule({"bash": "sleep 5"}, SOLVE), runs=2), "--jobs=2")
    assert "quota is full" in done.stderr
    first, second = sorted(json.loads(done.stdout)["runs"], key=lambda run: run["ended_at"])
    assert (first["score"], second["score"], second["attempts"]) == (100, 100, [])
    between = [datetime.fromisoformat(run["ended_at"]) for run in (first, second)]
    assert second["duration_seconds"] < (between[1] - between[0]).total_seconds()


def test_a_pod_that_is_over_the_whole_quota_is_refused_at_once(namespace):
    async def run(boxes):
        async with boxes.box("run"):
            pass

    namespace.quota("limits.memory=1Gi")
    with pytest.raises(EngineError, match="more than the whole quota"):
        asyncio.run(run(Engines("kubernetes").ready(OPEN)))


def test_a_pod_waits_without_limit_behind_our_own_and_not_otherwise(namespace):
    namespace.settings(requests={"cpu": f"{os.cpu_count() * 600}m"}, pending_seconds=25)
    engines = Engines("kubernetes")
    boxes = engines.ready(SandboxSettings(network="full", cpus=os.cpu_count()))

    async def use(boxes, seconds):
        async with boxes.box("run"):
            await asyncio.sleep(seconds)
            return time.monotonic()

    async def both():
        first = asyncio.create_task(use(boxes, 30))
        await asyncio.sleep(1)
        return await asyncio.gather(first, use(boxes, 0))

    first, second = asyncio.run(both())
    assert first < second
    too_large = engines.ready(SandboxSettings(network="full", memory="99999g"))
    with pytest.raises(EngineError, match=r"No node takes the pod: .*Insufficient memory"):
        asyncio.run(use(too_large, 0))


def test_a_killed_hosts_pod_ends_by_itself_and_is_cleaned(pods, namespace, endpoint):
    namespace.settings(keep_seconds=10)
    pods.benchmark(sandbox={"network": "full"})
    pods.use(endpoint, rule({"bash": "sleep 600"}))
    process = pods.start(*pods.run_args())
    wait_for(lambda: endpoint.requests, 300)

    def cleaned():
        found = json.loads(pods.bench("clean", pods.place, "--json").stdout)["leftovers"]
        return [each["name"] for each in found if each["kind"] == "pod"]

    assert cleaned() == []
    process.kill()
    process.communicate()
    wait_for(lambda: time.sleep(1) or namespace.pods()[0]["status"]["phase"] == "Succeeded")
    (pod,) = namespace.pods()
    assert (cleaned(), namespace.pods()) == ([pod["metadata"]["name"]], [])


def test_ctrl_c_leaves_no_pod_and_keeps_the_transcript(pods, namespace, endpoint):
    pods.benchmark(sandbox={"network": "full"})
    pods.use(endpoint, rule(SOLVE, {"bash": "sleep 600"}))
    process = pods.start(*pods.run_args())
    wait_for(lambda: len(endpoint.requests) > 1, 300)
    process.send_signal(signal.SIGINT)
    (run,) = json.loads(process.communicate()[0])["runs"]
    assert (process.returncode, run["termination_reason"], namespace.pods()) == (
        130,
        "cancelled",
        [],
    )
    assert "calc.py" in Run(run).file("transcript.jsonl").read_text()


def test_a_resume_fetches_finished_work_and_pays_for_nothing(pods, namespace, endpoint):
    pods.benchmark(sandbox={"network": "full"})
    pods.use(endpoint, rule(SOLVE))
    process = pods.start(*pods.run_args())

    def finished():
        files = pods.results.glob("runs/*/run.json")
        return any(json.loads(file.read_text())["termination_reason"] for file in files)

    wait_for(finished, 300)
    process.kill()
    process.communicate()
    assert not list(pods.results.glob("runs/*/*.gz"))
    paid = len(endpoint.requests)
    (run,) = json.loads(pods.bench("run", "bench.yaml", "--resume", "--json").stdout)["runs"]
    assert (run["score"], len(endpoint.requests), namespace.pods()) == (100, paid, [])
