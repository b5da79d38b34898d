"""The cluster of scripts/test-kubernetes, as its administrator sees it."""

import json
import os
import secrets
import subprocess
from functools import cache
from pathlib import Path

import pytest
import yaml

from tests.support import BENCH, ROOT, wait_for

FOLDER = Path(os.environ.get("TEST_CLUSTER", ""))
REGISTRY = f"{os.environ.get('TEST_REGISTRY')}/bench"
NODE = "10.88.0.1"


def kubectl(*args, given=None):
    command = ["kubectl", f"--kubeconfig={FOLDER / 'admin.yaml'}", *args]
    text = given and json.dumps(given)
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@cache
def _push():
    (FOLDER / "bench-cluster.yaml").write_text(f"registry: {REGISTRY}")
    subprocess.run([BENCH, "build", "--push"], cwd=FOLDER, check=True)


class Namespace:
    """A `restricted` namespace, and an account with only the rights of the example manifest."""

    def __init__(self, folder, suffix=""):
        if "TEST_CLUSTER" not in os.environ:
            pytest.skip("needs the cluster of `make test-kubernetes`")
        self.name = f"test-{secrets.token_hex(4)}{suffix}"
        self.folder = folder
        self.env = {
            "KUBECONFIG": str(folder / "kubeconfig"),
            "BENCH_CLUSTER": str(folder / "cluster.yaml"),
        }
        kubectl("create", "namespace", self.name)
        kubectl("label", "namespace", self.name, "pod-security.kubernetes.io/enforce=restricted")
        self.sign_in()
        self.connect()
        self.settings()
        wait_for(lambda: "default" in self.kubectl("get", "serviceaccounts"))
        _push()

    def sign_in(self):
        self.kubectl("apply", "--filename", str(ROOT / "examples/kubernetes/rbac.yaml"))
        (self.folder / "token").write_text(self.kubectl("create", "token", "bench").strip())

    def connect(self, **cluster):
        config = yaml.safe_load((FOLDER / "admin.yaml").read_text())
        config["users"][0]["user"] = {"tokenFile": "token"}
        config["contexts"][0]["context"]["namespace"] = self.name
        config["clusters"][0]["cluster"] |= cluster
        Path(self.env["KUBECONFIG"]).write_text(yaml.safe_dump(config))

    def settings(self, **keys):
        usual = {"registry": REGISTRY, "requests": {"cpu": "50m", "memory": "256Mi"}}
        Path(self.env["BENCH_CLUSTER"]).write_text(yaml.safe_dump(usual | keys))

    def kubectl(self, *args, given=None):
        return kubectl("--namespace", self.name, *args, given=given)

    def pods(self):
        found = json.loads(self.kubectl("get", "pods", "--output=json"))["items"]
        return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]

    def quota(self, hard):
        self.kubectl("create", "quota", "cap", f"--hard={hard}")
        wait_for(lambda: self.kubectl("get", "quota", "cap", "-ojsonpath={.status.used}"))

    def remove(self):
        kubectl("delete", "namespace", self.name, "--wait=false")
