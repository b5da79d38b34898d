"""Measures what a repository of 20,000 files adds to a run, against copying it by hand with tar.

bench is timed with and without the large tree, and the difference is the tree's own cost. The copy
by hand is timed plain, and compressed as bench's archives are.
"""

from __future__ import annotations

import json
import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from stand import BENCH, environment, model

__all__ = ["large_tree"]

FILES = 20_000
RUNS = 3
TESTS = "python -m pytest -q tests --junitxml=report.xml"
FIX = "printf 'def add(a, b):\\n    return a + b\\n' > calc.py"


def make_project(folder: Path, files: int) -> Path:
    """Write a repository whose last commit is a task, and a benchmark file for it."""
    repository, chance = folder / "repo", random.Random(0)
    words = [chance.randbytes(4).hex() for _ in range(60)]
    for number in range(files):
        path = repository / f"src/{number // 100}/module_{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"# {' '.join(chance.choices(words, k=8))}\n" for _ in range(25)))
    (repository / "tests").mkdir(parents=True)
    test = "from calc import add\ndef test_add(): assert add(1, 2) == 3"
    commit = "git add -A; git -c user.name=B -c user.email=b@bench.invalid commit -qm Add"
    steps = f"git init -q; git config gc.auto 0; echo 'add = max' > calc.py; {commit}; {FIX}"
    steps += f"; echo '{test}' > tests/test_calc.py; {commit}; git gc -q"
    subprocess.run(["bash", "-ec", steps], cwd=repository, check=True)
    content = {
        "name": "tree",
        "repository": "repo",
        "tasks": [{"id": "add", "commit": "HEAD"}],
        "developer": {"mode": "rules"},
        "evaluation": {"criteria": [{"name": "tests", "command": TESTS, "report": "report.xml"}]},
        "workflows": {"direct": {"type": "direct"}},
    }
    (folder / "bench.yaml").write_text(json.dumps(content))
    return folder


def with_bench(project: Path, url: str) -> list[Path]:
    command = [BENCH, "run", "bench.yaml", f"--runs={RUNS}", "--json"]
    done = subprocess.run(command, cwd=project, env=environment(url), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    runs = json.loads(done.stdout)["runs"]
    assert [run["score"] for run in runs] == [100] * RUNS
    return [Path(run["dir"]) for run in runs]


def by_hand(project: Path, image: str, z: str = "") -> None:
    """Copy the tree into a container, run the tests and copy it out. `z` is tar's flag for gzip."""
    inside = f"cd /work && tar -x{z}f - && {TESTS} >&2 && tar -c{z}f - ."
    container = ["docker", "run", "--rm", "-i", "--network=none", "--log-driver=none", "-v/work"]
    for _ in range(RUNS):
        with (
            tempfile.TemporaryFile() as copy,
            subprocess.Popen(
                ["tar", f"-c{z}f-", "."], cwd=project / "repo", stdout=subprocess.PIPE
            ) as tar,
        ):
            command = [*container, image, "bash", "-c", inside]
            subprocess.run(
                command, stdin=tar.stdout, stdout=copy, stderr=subprocess.PIPE, check=True
            )


def large_tree(folder: Path, rounds: int) -> None:
    image = subprocess.check_output([BENCH, "build"], text=True).strip()
    large, small = make_project(folder / "large", FILES), make_project(folder / "small", 0)
    with model([{"bash": FIX}]) as url:
        jobs: dict[str, Callable[[], object]] = {
            "bench, large": lambda: with_bench(large, url),
            "bench, small": lambda: with_bench(small, url),
            "by hand, tar": lambda: by_hand(large, image),
            "by hand, tar -z": lambda: by_hand(large, image, "z"),
        }
        seconds: dict[str, list[float]] = {name: [] for name in jobs}
        for _ in range(rounds + 1):  # The first round only warms the caches.
            for name, job in jobs.items():
                began = time.perf_counter()
                job()
                seconds[name].append((time.perf_counter() - began) / RUNS)
        stored = sum(path.stat().st_size for path in with_bench(large, url)[0].iterdir())
    took = {name: median(each[1:]) for name, each in seconds.items()}
    added = took["bench, large"] - took["bench, small"]
    (shared,) = (large / "results/tree/runs/.shared").iterdir()
    print(f"A run on {FILES:,} files and on none, median of {rounds} interleaved rounds")
    print(*(f"  {name}: {each:.2f} s" for name, each in took.items()), sep="\n")
    print(f"  the tree adds {added:.2f} s to a run")
    for way in ("by hand, tar", "by hand, tar -z"):
        print(f"  added / {way}: {added / took[way]:.2f} (target: at most 1.5)")
    print(
        f"  stored once: {shared.stat().st_size / 1e6:.0f} MB; for each run: {stored / 1e3:.0f} kB"
    )
