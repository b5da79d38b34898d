"""The trivial task of `perf.py`, for Harbor: the same image and Claude Code, with `init: true`."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from stand import environment

__all__ = ["harbor_job"]

IMAGE = "claude-workflow-bench-perf:harbor"
DOCKERFILE = """FROM {}
USER root
RUN ln -s "$(find /opt/bench -path '*/_bundled/claude')" /usr/local/bin/claude
WORKDIR /app
ENTRYPOINT []
"""
FILES = {
    "task/instruction.md": "Write done.txt.\n",
    "task/task.toml": f'[environment]\ndocker_image = "{IMAGE}"\n',
    "task/environment/.keep": "",
    "task/tests/test.sh": "#!/bin/bash\ngrep -c done done.txt > /logs/verifier/reward.txt\n",
    "overlay.yaml": "services:\n  main: {pull_policy: never, network_mode: host, init: true}\n",
}


def harbor_job(folder: Path, url: str, image: str, runs: int, at_once: int) -> Callable[[], None]:
    """Build its image, and return what makes the runs."""
    build = ["docker", "build", "--quiet", f"--tag={IMAGE}", "-"]
    subprocess.run(build, input=DOCKERFILE.format(image).encode(), check=True, capture_output=True)
    for name, content in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    env = environment(url) | {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}

    env |= {
        "HOME": str(folder),
        "DOCKER_CONFIG": env.get("DOCKER_CONFIG", str(Path.home() / ".docker")),
    }

    def job() -> None:
        jobs = Path(tempfile.mkdtemp(dir=folder))
        command = ["harbor", "run", "-p", "task", "-a", "claude-code", "-y", "-o", str(jobs)]
        command += ["-m", "anthropic/claude-sonnet-5-6", "--extra-docker-compose", "overlay.yaml"]
        command += ["-k", str(runs), "-n", str(at_once)]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True)
        rewards = [path.read_text().strip() for path in jobs.rglob("reward.txt")]
        assert rewards == ["1"] * runs, done.stdout + done.stderr

    return job
