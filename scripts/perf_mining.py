"""Measures `bench mine`: its choice against `git log`, and its verifying against bare tests."""

from __future__ import annotations

import json
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import median

from stand import BENCH

from orchestrator.mining.candidates import Candidate, choose_candidates
from orchestrator.mining.commits import read_commits
from orchestrator.mining.project import open_project

__all__ = ["mining"]

COMMITS, TASKS, SUITE_SECONDS = 10_000, 3, 3
TESTS = "python -m pytest --junitxml=report.xml"
BUSY_TEST = f"""\
import time
def test_takes_time():
    end = time.process_time() + {SUITE_SECONDS}
    while time.process_time() < end:
        pass
"""


def make_repository(folder: Path, commits: Iterable[dict[str, str]]) -> Path:
    """Make a repository with a commit for each set of files."""
    stream = []
    for number, files in enumerate(commits):
        author = f"B <b@bench.invalid> {1_600_000_000 + 60 * number} +0000"
        stream.append(f"commit refs/heads/main\ncommitter {author}\ndata <<.\nChange {number}\n.\n")
        stream += [
            f"M 644 inline {name}\ndata {len(text)}\n{text}\n" for name, text in files.items()
        ]
    subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
    imported = "".join(stream).encode()
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input=imported, check=True)
    return folder


def long_history() -> Iterator[dict[str, str]]:
    """Change two of 500 modules of 100 lines in each commit, and a test in every other."""
    chance, files = random.Random(0), {}
    for number in range(COMMITS):
        names = [f"src/module_{each}.py" for each in chance.sample(range(500), 2)]
        names += [f"tests/test_{chance.randrange(500)}.py"] * (number % 2)
        for name in names:
            lines = files.setdefault(name, [f"value_{n} = {chance.random()}\n" for n in range(100)])
            lines[chance.randrange(100)] = f"changed = {number}\n"
        yield {name: "".join(files[name]) for name in names}


def short_history() -> Iterator[dict[str, str]]:
    yield {"calc.py": "LIMIT = 0\n", "tests/test_busy.py": BUSY_TEST}
    for number in range(1, TASKS + 1):
        test = f"import calc\ndef test_limit(): assert calc.LIMIT == {number}\n"
        yield {"calc.py": f"LIMIT = {number}\n", "tests/test_limit.py": test}


def choose(repository: Path) -> None:
    project = open_project(str(repository))
    choices = choose_candidates(read_commits(project, None), project.paths)
    assert sum(isinstance(each, Candidate) for each in choices) == COMMITS // 2


def git_log(repository: Path) -> None:
    subprocess.run(["git", "log", "--numstat"], cwd=repository, check=True, capture_output=True)


def verify(repository: Path) -> None:
    """Run the whole command, with nothing cached but the image."""
    with tempfile.TemporaryDirectory() as folder:
        command = [BENCH, "mine", repository, "--no-model", "--jobs=1", "--json"]
        environment = os.environ | {"XDG_CACHE_HOME": folder}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
    assert len(json.loads(done.stdout)["tasks"]) == TASKS, done.stderr.decode()


def bare_tests(repository: Path, image: str) -> None:
    """Run the tests four times for each task, as mining must, in a fresh container each."""
    tree = subprocess.check_output(["git", "archive", "HEAD"], cwd=repository)
    container = ["docker", "run", "--rm", "-i", "--network=none", image]
    for _ in range(4 * TASKS):
        command = [*container, "bash", "-c", f"cd /work && tar -xf - && {TESTS}"]
        subprocess.run(command, input=tree, capture_output=True, check=True)


def compare(ours: Callable[[], None], theirs: Callable[[], None], rounds: int) -> list[float]:
    """Return the median seconds of each, over interleaved rounds."""
    seconds: list[list[float]] = [[], []]
    for _ in range(rounds):
        for job, taken in zip((ours, theirs), seconds, strict=True):
            began = time.perf_counter()
            job()
            taken.append(time.perf_counter() - began)
    return [median(each) for each in seconds]


def mining(folder: Path, rounds: int) -> None:
    long = make_repository(folder / "long", long_history())
    ours, theirs = compare(lambda: choose(long), lambda: git_log(long), rounds)
    print(f"Choosing candidates among {COMMITS:,} commits, median of {rounds} interleaved rounds")
    print(f"  bench: {ours:.2f} s; git log --numstat: {theirs:.2f} s")
    print(f"  ratio: {ours / theirs:.2f} (target: at most 3)")
    short = make_repository(folder / "short", short_history())
    image = subprocess.check_output([BENCH, "build"], text=True).strip()
    ours, theirs = compare(lambda: verify(short), lambda: bare_tests(short, image), rounds)
    print(f"Verifying {TASKS} commits whose tests take {SUITE_SECONDS} s, one at a time")
    print(f"  bench mine: {ours:.1f} s; {4 * TASKS} bare test runs: {theirs:.1f} s")
    print(f"  ratio: {ours / theirs:.2f} (target: at most 1.5)")
