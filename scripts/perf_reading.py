"""Measure `bench compare` on many stored runs and on many baselines, and `bench --help`.

The runs are made up, in the shape that `bench run` stores: 4 workflows, 10 tasks, 3 criteria.
"""

from __future__ import annotations

import json
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean, median

from orchestrator.config.load import load_benchmark
from orchestrator.store.records import Metrics, Run
from orchestrator.store.results import Results
from orchestrator.store.scorings import CriterionScore, Measures, Scoring

__all__: list[str] = []

BENCH = Path(sys.executable).with_name("bench")
REPEATS = 5
BENCHMARK = {
    "name": "perf",
    "tasks": [{"id": f"task-{number}", "prompt": "Write it."} for number in range(10)],
    "workflows": {name: {"type": "direct"} for name in ("direct", "b", "c", "d")},
}


def made_up(source: random.Random, workflow: str, number: int, mean: float) -> Run:
    when = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=number)
    scores = [min(100, round(source.gauss(mean, 12))) for _ in range(3)]
    criteria = [
        CriterionScore(name=f"criterion-{i}", kind="tests", weight=1 / 3, score=score)
        for i, score in enumerate(scores)
    ]
    scoring = Scoring(
        fingerprint="scoring",
        timestamp=when,
        score=fmean(scores),
        passed=scores[0] == 100,
        criteria=criteria,
        measures=Measures(files=3, lines_added=200, lines_removed=10, test_lines=80),
        judge_tokens=9000,
        judge_cost_usd=0.1,
        error=None,
    )
    metrics = Metrics(
        total_tokens=150_000,
        total_cost_usd=source.uniform(0.4, 0.8),
        tokens_by_agent={"worker": 140_000, "developer": 10_000},
        tokens_by_phase={"planning": 50_000, "implementation": 100_000},
        tokens_by_kind={"input": 100, "output": 9_900, "cache_read": 140_000},
        tool_counts={"Bash": 12, "Edit": 7, "Read": 9, "Write": 3},
    )
    return Run(
        run_id=f"{workflow}-{number}",
        workflow_name=workflow,
        task=f"task-{number % 10}",
        timestamp=when,
        score=scoring.score,
        duration_seconds=source.uniform(200, 400),
        metrics=metrics,
        scorings=[scoring],
    )


def compare_seconds(runs: int) -> float:
    source = random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "bench.yaml")
        file.write_text(json.dumps(BENCHMARK))
        results = Results(Path(scratch), "perf", scripted=False)
        workflows = load_benchmark(file, inputs=False).workflows
        for rank, workflow in enumerate(workflows):
            with results.editing(workflow.key, workflow) as baseline:
                numbers = range(runs // len(workflows))
                baseline.runs = [made_up(source, workflow.name, n, 75 + 2 * rank) for n in numbers]
        return seconds("compare", str(file), "--results-dir", scratch)


def many_baselines_seconds(count: int) -> tuple[float, float]:
    """Return the time of `list` and of `compare` on so many versions with ten runs each."""
    source = random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "bench.yaml")
        file.write_text(json.dumps(BENCHMARK))
        results = Results(Path(scratch), "perf", scripted=False)
        workflow = load_benchmark(file, inputs=False).workflows[0]
        for version in (replace(workflow, version=str(number)) for number in range(count)):
            with results.editing(version.key, version) as baseline:
                baseline.runs = [made_up(source, version.name, 10 * n, 75) for n in range(10)]
        arguments = (str(file), "--results-dir", scratch)
        return seconds("list", *arguments), seconds("compare", *arguments)


def seconds(*args: str) -> float:
    def once() -> float:
        start = time.perf_counter()
        subprocess.run([BENCH, *args], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    return median(once() for _ in range(REPEATS))


def main() -> None:
    print(f"Medians of {REPEATS} runs of the command.")
    print(f"bench --help: {seconds('--help'):.2f} s")
    small, large = compare_seconds(1_000), compare_seconds(10_000)
    print(f"bench compare, 1,000 runs: {small:.2f} s")
    print(f"bench compare, 10,000 runs: {large:.2f} s, {large / small:.1f} times as long")
    for count in (100, 400):
        listing, comparing = many_baselines_seconds(count)
        print(f"{count} baselines: bench list {listing:.2f} s, bench compare {comparing:.2f} s")


if __name__ == "__main__":
    main()
