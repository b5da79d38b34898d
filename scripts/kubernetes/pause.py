"""`pause.py ARCHIVE`: the image that holds a pod's namespaces, made of this machine's `sleep`."""

import hashlib
import io
import json
import platform
import re
import shutil
import subprocess
import sys
import tarfile

sleep = shutil.which("sleep")
layer = io.BytesIO()
with tarfile.open(fileobj=layer, mode="w", dereference=True) as tar:
    for path in [sleep, *re.findall(r"/\S+", subprocess.check_output(["ldd", sleep], text=True))]:
        tar.add(path)
digest = hashlib.sha256(layer.getvalue()).hexdigest()
config = {
    "os": "linux",
    "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
    "config": {"Entrypoint": [sleep, "infinity"]},
    "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
}
manifest = [{"Config": "config.json", "RepoTags": ["localhost/pause:1"], "Layers": ["layer.tar"]}]
with tarfile.open(sys.argv[1], "w") as tar:
    for name, data in {
        "layer.tar": layer.getvalue(),
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }.items():
        member = tarfile.TarInfo(name)
        member.size = len(data)
        tar.addfile(member, io.BytesIO(data))
