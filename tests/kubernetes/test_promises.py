"""The promises of the Docker engine, on a real cluster."""

import asyncio
import json
import secrets
import socket
import subprocess

import pytest

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.choice import Engines
from orchestrator.errors import EngineError
from tests.engines.boxes import shell
from tests.kubernetes.cluster import FOLDER, NODE, REGISTRY, kubectl
from tests.support import BENCH, KEY, SOLVE, Run, rule, wait_for


def findings(project, code=0):
    project.env["ANTHROPIC_API_KEY"] = KEY
    done = project.bench("doctor", "bench.yaml", project.place, "--json", code=code)
    return {each["check"]: each for each in json.loads(done.stdout)["checks"]}


def test_the_demo_has_dockers_scores_and_fingerprints(pods, image):
    def demo(engine):
        pods.bench("demo", f"--engine={engine}", f"--results-dir={engine}", "--runs=2")
        return {
            file.name: sorted((r["score"], r["work_fingerprint"]) for r in baseline["runs"])
            for file in (pods.folder / engine / "demo" / "scripted").glob("*-v*.json")
            if (baseline := json.loads(file.read_text()))
        }

    in_pods = demo("kubernetes")
    del pods.env["DOCKER_HOST"]
    assert in_pods == demo("docker")
    assert [len(runs) for runs in in_pods.values()] == [2, 2, 2]
    assert len({score for runs in in_pods.values() for score, _ in runs}) > 1


def test_no_key_variable_or_traffic_is_in_a_pods_spec_or_log(pods, namespace, endpoint):
    pods.benchmark(sandbox={"env": {"TOKEN": "hunter2"}}, defaults={"timeout_seconds": 90_000})
    wait = "echo $TOKEN | tee /proc/1/fd/2; until [ -e /work/go ]; do sleep 0.1; done; rm /work/go"
    pods.use(endpoint, rule(SOLVE, {"bash": wait}))
    process = pods.start(*pods.run_args())
    wait_for(lambda: len(endpoint.requests) > 1, 300)
    (pod,) = namespace.pods()
    name, spec = pod["metadata"]["name"], pod["spec"]
    assert namespace.kubectl("logs", name, "--all-containers") == ""
    namespace.kubectl("exec", name, "--container=harness", "--", "touch", "/work/go")
    run = Run(json.loads(process.communicate()[0])["runs"][0])
    assert (run["score"], run["notes"]) == (100, [])
    assert "hunter2" in run.output()
    assert not any(word in json.dumps(pod) for word in (KEY, "placeholder", "hunter2", "calc.py"))
    assert spec["activeDeadlineSeconds"] > 90_000
    assert spec["containers"][0]["image"] == f"{REGISTRY}@{run['image_id']}"
    assert [volume["name"] for volume in spec["volumes"]] == ["files"]
    assert namespace.pods() == []


def test_only_the_full_network_reaches_a_server_and_none_reaches_the_keeper(namespace):
    engines = Engines("kubernetes")
    knock = "import socket; print([socket.socket(socket.AF_UNIX).connect_ex(f'\\0bench-{n}') > 0"
    knock += " for n in ('link', 'lifeline')])"

    async def reach(boxes, port):
        async with boxes.box("run") as box:
            tcp = f"timeout 3 bash -c ': > /dev/tcp/{NODE}/{port}' 2> /dev/null && echo reached"
            return await shell(box, f'python3 -c "{knock}"; {tcp} || true')

    with socket.create_server((NODE, 0)) as server:
        for network, output in {"none": "[True, True]", "full": "[True, True]\nreached"}.items():
            boxes = engines.ready(SandboxSettings(network=network))
            assert asyncio.run(reach(boxes, server.getsockname()[1])) == output


def test_doctor_sees_a_policy_that_holds_and_one_that_is_overridden(pods, namespace):
    found = findings(pods)
    assert [found[check]["status"] for check in ("engine", "image", "network")] == ["ok"] * 3
    policy = {"podSelector": {}, "policyTypes": ["Egress"], "egress": [{}]}
    about = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy"}
    namespace.kubectl("create", "-f-", given=about | {"metadata": {"name": "out"}, "spec": policy})
    assert "`out` overrides" in findings(pods)["network"]["detail"]


@pytest.mark.parametrize("namespace", ["-open"], indirect=True)
def test_doctor_and_the_report_say_when_the_policy_is_not_enforced(pods):
    found = findings(pods)["network"]
    assert found["status"] == "warning"
    assert "does not enforce NetworkPolicy" in found["detail"]
    assert found["detail"] in pods.run(rule(SOLVE)).report["notes"]


def test_a_policy_that_cannot_be_tested_is_not_called_enforced(namespace):
    namespace.quota("pods=1")
    namespace.settings(pending_seconds=20)
    (note,) = Engines("kubernetes").ready(SandboxSettings()).notes
    assert "is unknown" in note


def test_a_tasks_own_image_is_pushed_under_the_name_that_run_asks_for(pods, engine):
    word = secrets.token_hex(4)
    pods.benchmark(
        sandbox={"setup": [f"mkdir /app; echo {word} > /app/given"], "workdir": "/app"},
        evaluation={"criteria": [{"name": "same", "command": f"grep {word} copy"}]},
    )
    refused = pods.bench(*pods.run_args(rule(SOLVE)), code=2).stderr
    assert f"cannot pull {REGISTRY}:" in refused
    assert "--push" in refused
    no_docker = pods.env.pop("DOCKER_HOST")
    pushed = json.loads(pods.bench("build", "bench.yaml", "--push", "--json").stdout)["image"]
    built = pods.bench("build", "bench.yaml").stdout.strip()
    setup = [t for e in engine.api.history(built) if word in e["CreatedBy"] for t in e["Tags"]]
    for tag in (built, *setup):
        engine.images.remove(tag)
    pods.env["DOCKER_HOST"] = no_docker
    run = pods.run(rule({"bash": "cp given copy"}))
    assert (run["score"], run["image"]) == (100, pushed)


def test_missing_rights_are_named(namespace):
    change = [{"op": "remove", "path": "/rules/1"}]
    namespace.kubectl("patch", "role", "bench", "--type=json", f"--patch={json.dumps(change)}")
    with pytest.raises(EngineError, match=r"may not: create pods/exec, get pods/exec\."):
        Engines("kubernetes").ready(SandboxSettings())


def test_a_token_that_stops_working_is_fetched_anew(namespace):
    boxes = Engines("kubernetes").ready(SandboxSettings(network="full"))
    old = (namespace.folder / "token").read_text()
    namespace.kubectl("delete", "serviceaccount", "bench")
    namespace.sign_in()
    asks = ["kubectl", "auth", "whoami", f"--kubeconfig={FOLDER}/admin.yaml", f"--token={old}"]
    wait_for(lambda: subprocess.run(asks, capture_output=True).returncode)
    assert boxes.leftovers(images=False) == []


def test_inside_a_pod_its_own_account_is_used(namespace, monkeypatch):
    account = "/run/secrets/kubernetes.io/serviceaccount"
    script = (
        f"mount -t tmpfs tmpfs /run; mkdir -p {account}; cd {account};"
        f" cp {namespace.folder}/token .; cp {FOLDER}/certs/apiserver.crt ca.crt;"
        f" echo {namespace.name} > namespace;"
        f" {BENCH} doctor --engine=kubernetes --results-dir={namespace.folder}"
    )
    monkeypatch.setenv("KUBECONFIG", "/absent")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", NODE)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "6443")
    done = subprocess.run(
        ["unshare", "--mount", "sh", "-ec", script], capture_output=True, text=True
    )
    assert f"in `{namespace.name}`" in done.stdout
    assert "NetworkPolicy is enforced" in done.stdout


def test_a_pod_goes_where_its_selector_and_tolerations_allow(namespace):
    namespace.settings(node_selector={"pool": namespace.name}, pending_seconds=2)
    with pytest.raises(EngineError, match=r"No node takes the pod: .*selector\.\n"):
        Engines("kubernetes").ready(SandboxSettings())
    assert namespace.pods() == []
    taint = {"key": "pool", "operator": "Exists"}
    namespace.settings(node_selector={"pool": namespace.name}, tolerations=[taint])
    kubectl("label", "node", "node", f"pool={namespace.name}", "--overwrite")
    kubectl("taint", "node", "node", "pool=batch:NoSchedule")
    try:
        assert Engines("kubernetes").ready(SandboxSettings(network="full")).image
    finally:
        kubectl("taint", "node", "node", "pool-")
