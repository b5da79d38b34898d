"""A kubeconfig's credential plugin. No cluster is needed."""

import asyncio
import json
from base64 import b64encode
from pathlib import Path

import pytest
import yaml
from kubernetes.aio import client

from orchestrator.config.kubernetes import ClusterSettings
from orchestrator.engines.kubernetes.api import Api
from orchestrator.engines.kubernetes.credential_plugin import load_kubeconfig
from orchestrator.errors import EngineError


def kubeconfig(folder, script, **more):
    (folder / "plugin").write_text(f"#!/bin/sh\n{script}")
    (folder / "plugin").chmod(0o755)
    (folder / "ca.pem").write_text("AUTHORITY")
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", **more}
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
    cluster = {"server": "https://127.0.0.1:1", "certificate-authority": "ca.pem"}
    content = {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a", "namespace": "ns"}}],
        "clusters": [{"name": "a", "cluster": cluster | {"extensions": [extension]}}],
        "users": [{"name": "a", "user": {"exec": plugin}}],
    }
    (folder / "config").write_text(yaml.safe_dump(content))
    return str(folder / "config")


def load(file):
    configuration = client.Configuration()
    assert asyncio.run(load_kubeconfig(file, None, configuration)) == "ns"
    return configuration


def test_the_plugin_can_prompt_and_learns_of_the_cluster(tmp_path, capfd):
    script = """echo "$KUBERNETES_EXEC_INFO" > "$1"; printf "Enter $CODE: " >&2
        echo '{"status": {"token": "t"}}'"""
    more = {"args": [str(tmp_path / "seen")], "env": [{"name": "CODE", "value": "AB-12"}]}
    configuration = load(kubeconfig(tmp_path, script, provideClusterInfo=True, **more))
    assert configuration.api_key == {"BearerToken": "Bearer t"}
    assert capfd.readouterr().err == "Enter AB-12: "
    assert json.loads((tmp_path / "seen").read_text())["spec"]["cluster"] == {
        "server": "https://127.0.0.1:1",
        "certificate-authority-data": b64encode(b"AUTHORITY").decode(),
        "config": {"audience": "a"},
    }


def test_the_plugin_may_give_a_certificate(tmp_path):
    status = json.dumps({"status": {"clientCertificateData": "CERT", "clientKeyData": "KEY"}})
    loaded = load(kubeconfig(tmp_path, f"echo '{status}'"))
    assert [Path(f).read_text() for f in (loaded.cert_file, loaded.key_file)] == ["CERT", "KEY"]


@pytest.mark.parametrize(
    ("script", "more", "words"),
    [
        ("exit 3", {}, "exited with 3. Sign in again"),
        ("echo hunter2", {}, "gave no token or certificate"),
        ("", {"command": "absent-plugin", "installHint": "Ask IT."}, "cannot start .* Ask IT"),
    ],
)
def test_a_failing_plugin_does_not_lead_to_anonymous_calls(
    tmp_path, monkeypatch, script, more, words
):
    monkeypatch.setenv("KUBECONFIG", kubeconfig(tmp_path, script, **more))
    with pytest.raises(EngineError, match=f"The credential plugin of .* {words}"):
        asyncio.run(Api(ClusterSettings()).connect())
