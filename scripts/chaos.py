"""Makes scripted runs in containers while breaking all that can break, and checks what is stored.

The seed fixes the sequence of faults, the run at which each kill or pause is due and its delay.
What each one hits still depends on timing.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import docker
import docker.errors
from stand import BENCH, SOLVE, environment, model, trivial_benchmark

from orchestrator.engines.docker import RUN_LABEL

REQUEST_FAULTS = {429: 0.04, 500: 0.04, "cut": 0.04, None: 0.88}
RUN_SECONDS = 4
SPARE_RUNS = 6
"""No kill or pause is due in the last runs, or the batch could end before it."""
TIME_LIMIT_SECONDS = 15
PAUSE_SECONDS = {"pause": TIME_LIMIT_SECONDS + 1, "long pause": 150}
"""Each pause is over the runs' time limit. The long one is also over the link's two minutes."""


class Chaos:
    """Runs one batch, injects faults into it, and checks the results."""

    def __init__(self, folder: Path, runs: int, seed: int) -> None:
        self.injected: Counter[str] = Counter()
        self._ended_in_a_pause: set[str] = set()
        self._folder = folder
        self._results = folder / "results" / "trivial"
        self._runs = runs
        self._docker = docker.from_env()
        self._requests, self._kills = random.Random(seed), random.Random(seed + 1)
        self._first_faults: list[int | str] = [429, "cut", 500]  # Even a small batch meets each.

    def fault(self) -> int | str | None:
        """Return the fault for the next model request: a status, a cut stream or none."""
        (drawn,) = self._requests.choices(list(REQUEST_FAULTS), list(REQUEST_FAULTS.values()))
        if self._first_faults:
            drawn = self._first_faults.pop()
        if drawn:
            self.injected["cut stream" if drawn == "cut" else f"HTTP {drawn}"] += 1
        return drawn

    def run(self, url: str) -> None:
        """Start and resume the batch until it is done, with one kill for every two runs.

        There is one pause for every ten runs, and a long one for every fifty.
        """
        victims = ["container", "host"] * max(2, self._runs // 4)
        pauses = ["pause"] * max(1, self._runs // 10) + ["long pause"] * (self._runs // 50)
        for pause in pauses:
            victims.insert(self._kills.randrange(len(victims)), pause)
        last = max(1, self._runs - SPARE_RUNS)
        kills = list(
            zip(sorted(self._kills.randint(1, last) for _ in victims), victims, strict=True)
        )
        benchmark = trivial_benchmark(self._folder, timeout_seconds=TIME_LIMIT_SECONDS)
        command = [BENCH, "run", str(benchmark), "--jobs=2"]
        for _ in range(len(kills) + 10):
            how = "--resume" if self._ids() else f"--runs={self._runs}"
            with (self._folder / "log").open("a") as log:
                process = subprocess.Popen(
                    [*command, how], cwd=self._folder, env=environment(url), stdout=log, stderr=log
                )
            self._inject_kills(process, kills)
            if process.wait() not in (-9, 3):
                break
        if process.returncode:
            sys.exit(f"bench ended with {process.returncode}:\n{self.log()[-3000:]}")

    def _inject_kills(self, process: subprocess.Popen[bytes], kills: list[tuple[int, str]]) -> None:
        while kills and process.poll() is None:
            due_at, victim = kills[0]
            if len(self._ids()) < due_at or not self._containers(status="running"):
                time.sleep(0.2)
                continue
            time.sleep(self._kills.uniform(0, min(RUN_SECONDS, self._runs / 4)))
            if victim in PAUSE_SECONDS:
                self._pause(process, PAUSE_SECONDS[victim])
            elif victim == "host":
                process.kill()
                self.injected["host killed"] += process.wait() == -9
            else:
                try:
                    self._docker.api.kill(self._kills.choice(self._containers(status="running")))
                except (docker.errors.APIError, IndexError):  # It had ended. Take another.
                    continue
                self.injected["container killed"] += 1
            kills.pop(0)

    def _pause(self, process: subprocess.Popen[bytes], seconds: int) -> None:
        """Stop bench as Ctrl-Z does, and note each container that does not wait for it."""
        process.send_signal(signal.SIGSTOP)
        try:
            time.sleep(seconds / 2)  # By now Docker has done all that bench asked for.
            waiting = set(self._containers(status="running"))
            time.sleep(seconds / 2)
            self._ended_in_a_pause |= waiting - set(self._containers(status="running"))
        finally:
            process.send_signal(signal.SIGCONT)
        self.injected["host paused"] += process.poll() is None

    def problems(self) -> list[str]:
        """Return each promise that the finished batch breaks."""
        runs = json.loads((self._results / "direct-v1.0.0.json").read_text())["runs"]
        ids = self._ids()
        volumes = self._docker.api.volumes({"label": RUN_LABEL})["Volumes"] or []
        attempts = [attempt for run in runs for attempt in run["attempts"]]
        retried = sum(bool(run["attempts"]) for run in runs)
        print(f"Stored: {len(runs)} runs. {retried} of them have {len(attempts)} failed attempts.")
        endings = Counter((run["termination_reason"], run["score"]) for run in runs)
        checks = {
            f"{len(runs)} runs are stored": len(runs) == len(ids) == self._runs,
            "a run is stored twice": len({run["run_id"] for run in runs}) == len(runs),
            # The script always solves the task, so any other score is one for our failure.
            f"the endings are {dict(endings)}": set(endings) == {("completed", 100)},
            "a container gave up during a pause": not self._ended_in_a_pause,
            "a container is left": not self._containers(),
            "a volume is left": not [v for v in volumes if v["Labels"][RUN_LABEL] in ids],
            "bench showed a traceback": "Traceback" not in self.log(),
            "a kind of fault never struck": len(+self.injected) == 6,
        }
        return [problem for problem, holds in checks.items() if not holds]

    def remove_containers(self) -> None:
        for container in self._containers():
            with suppress(docker.errors.APIError):
                self._docker.api.remove_container(container, v=True, force=True)

    def log(self) -> str:
        return (self._folder / "log").read_text()

    def _ids(self) -> set[str]:
        return {path.name for path in self._results.glob("runs/direct-*")}

    def _containers(self, **filters: str) -> list[str]:
        """Return the ids of this batch's containers, and of no others."""
        found = self._docker.api.containers(all=True, filters=filters | {"label": RUN_LABEL})
        ids = self._ids()
        return sorted(each["Id"] for each in found if each["Labels"][RUN_LABEL] in ids)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TMPDIR"] = folder  # What a killed bench leaves there goes with it.
        chaos = Chaos(Path(folder), options.runs, options.seed)
        try:
            with model([SOLVE], chaos.fault) as url:
                chaos.run(url)
            print(
                "Injected:",
                ", ".join(f"{n} x {name}" for name, n in sorted(chaos.injected.items())),
            )
            if problems := chaos.problems():
                sys.exit(f"FAILED: {'; '.join(problems)}\n{chaos.log()[-3000:]}")
        finally:
            chaos.remove_containers()
    print("None is duplicated or scored for our failure, and no container or volume is left.")


if __name__ == "__main__":
    main()
