"""What needs no cluster."""

import os
import subprocess
import sys

import pytest
import yaml

from orchestrator.config.kubernetes import ClusterSettings, load_cluster
from orchestrator.config.load import load_benchmark
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.choice import Engines
from orchestrator.engines.kubernetes import manifests
from orchestrator.engines.kubernetes.images import image_name
from orchestrator.engines.kubernetes.probes import RIGHTS
from orchestrator.errors import ConfigError, EngineError
from tests.support import ROOT

EXAMPLES = ROOT / "examples" / "kubernetes"
CLUSTER = ClusterSettings(registry="registry.example.com/bench")


@pytest.fixture
def cluster_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    for name in ("BENCH_CLUSTER", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "bench-cluster.yaml").write_text("registry: registry.example.com/bench")
    return tmp_path / "bench-cluster.yaml"


def test_the_example_file_shapes_the_pod(monkeypatch):
    monkeypatch.setenv("BENCH_CLUSTER", str(EXAMPLES / "bench-cluster.yaml"))
    sandbox = SandboxSettings(cpus=1.5, memory="0.5g", env={"TOKEN": "hunter2"})
    pod = manifests.box_pod(load_cluster(), sandbox, "image", "run", 99)
    spec, limits = pod["spec"], {"cpu": "1500m", "memory": "524288Ki", "ephemeral-storage": "20Gi"}
    resources = spec["containers"][0]["resources"]
    assert resources == {"limits": limits, "requests": limits | {"cpu": "500m"}}
    assert spec["nodeSelector"] == {"pool": "batch"}
    assert spec["imagePullSecrets"] == [{"name": "registry-login"}]
    assert spec["tolerations"] == [
        {"key": "pool", "operator": "Equal", "value": "batch", "effect": "NoSchedule"}
    ]
    assert "hunter2" not in str(pod)


def test_a_request_is_never_above_a_tasks_limit():
    cluster = ClusterSettings(requests={"cpu": "1", "memory": "2Gi"})
    pod = manifests.box_pod(cluster, SandboxSettings(cpus=0.5), "image", "run", 99)
    assert pod["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "500m", "memory": "2Gi"}


@pytest.mark.parametrize(("network", "cut"), [("none", True), (["a.org"], True), ("full", False)])
def test_the_policy_selects_every_pod_without_the_full_network(network, cut):
    pod = manifests.box_pod(CLUSTER, SandboxSettings(network=network), "image", "run", 99)
    selector = manifests.DENY_ALL["spec"]["podSelector"]
    assert manifests.selects(selector, pod["metadata"]["labels"]) == cut


def test_only_pods_under_the_policy_have_it_as_their_owner_and_share_a_prefix():
    policy = manifests.DENY_ALL | {"metadata": {"name": "deny", "uid": "1"}}
    closed, opened = (
        manifests.owned_by(policy, manifests.probe_pod(CLUSTER, "image", cut_off=each))["metadata"]
        for each in (True, False)
    )
    assert closed["ownerReferences"] == [
        {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "name": "deny", "uid": "1"}
    ]
    assert "ownerReferences" not in opened
    assert closed["name"].rpartition("-")[0] != opened["name"].rpartition("-")[0]


@pytest.mark.parametrize(
    ("operator", "taken"),
    [("In", "x"), ("NotIn", "y-"), ("Exists", "xy"), ("DoesNotExist", "-")],
)
def test_selectors(operator, taken):
    selector = {"matchExpressions": [{"key": "k", "operator": operator, "values": ["x"]}]}
    pods = {"x": {"k": "x"}, "y": {"k": "y"}, "-": {}}
    assert "".join(name for name in pods if manifests.selects(selector, pods[name])) == taken


def test_the_manifest_grants_just_what_is_checked():
    _, role, _ = yaml.safe_load_all((EXAMPLES / "rbac.yaml").read_text())
    assert {(*r["apiGroups"], *r["resources"]): r["verbs"] for r in role["rules"]} == RIGHTS


def test_an_images_name_follows_its_inputs_and_needs_no_docker(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    dockerfile, hidden = tmp_path / "Dockerfile", tmp_path / "hidden"
    dockerfile.write_text("FROM base")

    def name(**keys):
        return image_name(CLUSTER, SandboxSettings(**keys), [hidden])

    first = name(dockerfile=str(dockerfile))
    hidden.write_text("tests")
    assert name(dockerfile=str(dockerfile)) == first
    dockerfile.write_text("FROM other")
    names = [name(), name(image="a"), name(image="b"), name(setup=["x"]), name(workdir="/app")]
    assert len({*names, first, name(dockerfile=str(dockerfile))}) == 7
    assert name(cpus=1, env={"A": "b"}, network="full") == name()
    chosen = [image_name(CLUSTER, SandboxSettings(), [], None, r) for r in ("0.2.199", "0.2.200")]
    assert len({name(), *chosen}) == 3


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("namespce: a", "bench-cluster.yaml:1: namespce: unknown key. Did you mean `namespace`"),
        ("namespace: ../x", "Write it like `my-team`"),
        ("registry: https://r.example.com/b", "with no tag"),
        ("registry: r.example.com/b:v1", "with no tag"),
        ("requests: {memory: 4g}", "`4Gi`"),
        ("limits: {memory: 4Gi}", "`sandbox.memory`"),
        ("namespace: a", "needs a registry"),
    ],
)
def test_a_wrong_cluster_file_is_refused(cluster_file, text, words):
    cluster_file.write_text(text)
    with pytest.raises(ConfigError, match=words):
        Engines("kubernetes").ready(SandboxSettings())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(cluster_file, encoding):
    cluster_file.write_text("namespace: a\r\nnode_selector:\r\n  spot: true\r\n", encoding)
    assert load_cluster() == ClusterSettings(namespace="a", node_selector={"spot": "true"})


@pytest.mark.parametrize(("limit", "longest"), [(5000, 5000), (10, 600)])
def test_a_deadline_that_a_run_or_its_checks_could_reach_is_refused(
    cluster_file, project, limit, longest
):
    cluster_file.write_text("{registry: r.example.com/b, deadline_seconds: 500}")
    project.benchmark(defaults={"timeout_seconds": limit})
    engines = Engines.of("kubernetes", load_benchmark(project.folder / "bench.yaml"))
    with pytest.raises(ConfigError, match=f"is 500, but .* may take {longest} s"):
        engines.ready(SandboxSettings())


def test_root_is_refused_by_name(cluster_file):
    with pytest.raises(ConfigError, match=r"`sandbox\.user: root` is refused on Kubernetes"):
        Engines("kubernetes").ready(SandboxSettings(user="root"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "There is no kubeconfig at .*kubeconfig"),
        ("", "kubeconfig cannot be used"),
        ("users: [token: hunter2: :", "cannot be used: it is malformed"),
        ("{current-context: gone, contexts: []}", "name gone"),
    ],
)
def test_a_bad_kubeconfig_is_named_and_never_quoted(cluster_file, text, words):
    if text is not None:
        cluster_file.with_name("kubeconfig").write_text(text)
    with pytest.raises(EngineError, match=words) as caught:
        Engines("kubernetes").ready(SandboxSettings())
    assert "hunter2" not in str(caught.value)


def test_a_server_that_is_no_cluster_is_named(cluster_file, endpoint):
    config = {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": endpoint.url}}],
    }
    cluster_file.with_name("kubeconfig").write_text(yaml.safe_dump(config))
    (finding,) = Engines("kubernetes").connect(SandboxSettings()).examine()
    assert (finding.status, finding.detail) == (
        "error",
        f"The cluster at {endpoint.url} answered 404: Not Found.",
    )


@pytest.mark.skipif("TEST_CLUSTER" in os.environ, reason="Docker cannot reach this loopback")
def test_a_push_that_fails_says_so_and_leaves_no_tag(cluster_file, endpoint, engine):
    registry = f"{endpoint.url.removeprefix('http://')}/bench"
    cluster_file.write_text(f"registry: {registry}")
    with pytest.raises(EngineError, match=r"(?s)could not be pushed: .*docker login"):
        Engines("docker").push(SandboxSettings())
    assert not engine.images.list(registry)


def test_without_the_extra_only_this_engine_is_refused(project):
    def bench(*args):
        program = "import sys; sys.modules['kubernetes'] = None; import orchestrator.cli.main as m"
        command = [sys.executable, "-c", f"{program}; m.main()", "clean", "--dry-run", *args]
        return subprocess.run(command, cwd=project.folder, capture_output=True, text=True)

    assert bench("--local").returncode == 0
    refused = bench("--engine=kubernetes")
    assert refused.returncode == 2
    assert "claude-workflow-bench[kubernetes]" in refused.stderr
