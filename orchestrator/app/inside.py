"""Getting inside a stored run: a shell in a copy of its box, or its work in a folder.

Both work on a fresh checking box, so neither changes anything that is stored.
"""

from __future__ import annotations

import asyncio
import shutil
import threading
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from structlog import get_logger

from orchestrator import folders
from orchestrator.app.engines import open_engines
from orchestrator.app.loading import OneOffTask, load_inputs
from orchestrator.bundles import digest
from orchestrator.config.benchmark import Benchmark
from orchestrator.config.load import load_benchmark
from orchestrator.engines.base import Engine
from orchestrator.engines.local import box_folder
from orchestrator.engines.unpacking import unpack_workspace
from orchestrator.errors import BenchError, ConfigError, EngineError, StorageError
from orchestrator.inputs.checkout import commit_everything, init_repository
from orchestrator.interrupts import run_interruptibly
from orchestrator.scoring.by_hand import install_checks
from orchestrator.scoring.checking_box import CheckingBox, open_checking_box
from orchestrator.scoring.plan import ScoringPlan, plan_all_scoring
from orchestrator.store.attempts import read_run
from orchestrator.store.finding import find_run, results_of
from orchestrator.store.records import Run
from orchestrator.store.results import Results, as_storage_error
from orchestrator.store.run_folder import RunFolder
from orchestrator.units import some_of
from sandbox.contract import LITTER
from sandbox.contract import shell as frames
from sandbox.link import Channel, LinkError

__all__ = ["StoredRun", "Terminal", "checkout", "open_run", "shell"]

_RESIZE_SECONDS = 0.3

log = get_logger(__name__)


class Terminal(Protocol):
    """The user's side of a shell."""

    def attached(self, folder: str, checks: Sequence[str]) -> AbstractContextManager[None]:
        """Greet the user, and hand the terminal over until the context ends."""

    def size(self) -> tuple[int, int] | None:
        """Return the rows and columns, or None if the input or the output is no terminal."""

    def read(self) -> bytes:
        """Wait for input. Return no bytes at its end."""

    def write(self, data: bytes, *, is_error: bool) -> None: ...


@dataclass(frozen=True)
class StoredRun:
    """A run whose work is here, with the benchmark narrowed to its task."""

    run: Run
    folder: RunFolder
    results: Results
    benchmark: Benchmark
    engine: str | None

    def plan(self, scratch: Path) -> tuple[ScoringPlan, Engine]:
        (plan,) = plan_all_scoring(self.benchmark, self.results, scratch)
        if plan.task.evaluation.verifier and self.engine == "local":
            raise ConfigError("A Harbor task needs a container. Leave out --local.")
        return plan, plan.engine(open_engines(self.benchmark, self.engine))


def open_run(results_dir: Path, run_id: str, file: Path | None, engine: str | None) -> StoredRun:
    """Find a run and its task. With no benchmark file, it gets the default box and no checks."""
    folder = find_run(results_dir, run_id)
    run, results = read_run(folder), results_of(folder)
    if run is None or not folder.has_work:
        why = "It may still be running, have failed before the Worker began, or have been pruned."
        raise StorageError(f"{folder.path} does not hold the run's work. {why}")
    file = file or _find_benchmark_file(results, results_dir)
    benchmark = load_inputs(file, warn=False) if file else None
    tasks = [task for task in benchmark.tasks if task.id == run.task] if benchmark else []
    if benchmark and tasks:
        return StoredRun(run, folder, results, replace(benchmark, tasks=tasks), engine)
    log.warning(
        "task_not_found",
        message=f"No benchmark file with the task `{run.task}` was found, so this uses the default"
        " image and no checks. --file names one.",
    )
    plain = load_inputs(OneOffTask("No task.", None, ()), warn=False)
    return StoredRun(run, folder, results, plain, engine)


def shell(stored: StoredRun, command: Sequence[str], terminal: Terminal, *, start: bool) -> int:
    """Run a command, by default bash, in a box with a run's work. Return its exit code."""
    codes = []

    async def session(plan: ScoringPlan, engine: Engine) -> None:
        async with _box_of(stored, plan, engine, start=start) as box:
            project = (await box.run("pwd")).output.splitlines()[-1]
            checks = await install_checks(box, plan, project)
            size = terminal.size()
            argv = [*command] or ["bash", "--norc"]
            order = frames.Run(argv, project, frames.Resize(*size) if size else None)
            with terminal.attached(project, checks), box.open(frames.SHELL_CHANNEL) as channel:
                codes.append(await _converse(channel, order, terminal))

    with folders.scratch("inputs") as scratch:
        plan, engine = stored.plan(scratch)
        _warn_of_changes(stored.run, plan, engine)
        run_interruptibly(session(plan, engine))
    return codes[0]


def checkout(stored: StoredRun, target: Path) -> None:
    """Write a run's start to a new git repository, and its work over that, uncommitted."""
    with as_storage_error(target):
        if target.exists() and any(target.iterdir()):
            raise ConfigError(f"{target} is not empty. Name a new or an empty folder.")

    async def export(plan: ScoringPlan, engine: Engine, archive: Path, *, start: bool) -> None:
        async with _box_of(stored, plan, engine, start=start, only_tracked=True) as box:
            await box.export_work(archive)

    with folders.scratch("checkout") as scratch:
        plan, engine = stored.plan(scratch)
        trees = {name: scratch / name for name in ("start", "work")}
        left_out = {}
        for name, tree in trees.items():
            archive = tree.with_suffix(".tgz")
            run_interruptibly(export(plan, engine, archive, start=name == "start"))
            tree.mkdir()
            left_out[name] = unpack_workspace(archive, tree)
        # git runs only among the files from before the Worker began. The repository then moves.
        init_repository(trees["start"])
        commit_everything(trees["start"])
        with as_storage_error(target):
            (trees["start"] / ".git" / "info").mkdir(exist_ok=True)
            (trees["start"] / ".git" / "info" / "exclude").write_text(LITTER)
            (trees["start"] / ".git").rename(trees["work"] / ".git")
            target.mkdir(parents=True, exist_ok=True)
            for path in trees["work"].iterdir():
                shutil.move(path, target / path.name)
    if names := left_out["work"]:
        why = "Links that lead out, special files and git's own files are not written."
        log.warning("files_left_out", message=f"Left out: {some_of(names)}. {why}")


@asynccontextmanager
async def _box_of(
    stored: StoredRun, plan: ScoringPlan, engine: Engine, *, start: bool, only_tracked: bool = False
) -> AsyncIterator[CheckingBox]:
    # A local box has the run's own paths only under its id. A container always has them.
    run_id = stored.folder.path.name
    own_paths = engine.kind == "local" and not box_folder(run_id).exists()
    async with open_checking_box(engine, plan.task, run_id if own_paths else None) as box:
        if start:
            await box.load_start(stored.folder, only_tracked=only_tracked)
        else:
            found_in, scored_in = (await box.load(stored.folder)).found_in, stored.run.found_in
            if scored_in not in (None, found_in):
                message = f"The scored work was in {scored_in}, and this is the {found_in}."
                log.warning("work_found_elsewhere", message=message)
        yield box


async def _converse(channel: Channel, order: frames.Run, terminal: Terminal) -> int:
    loop, sending = asyncio.get_running_loop(), asyncio.Lock()

    async def send(frame: frames.Frame) -> None:
        async with sending:
            await channel.write(frames.encode(frame))

    def send_input() -> None:
        with suppress(LinkError, RuntimeError, CancelledError):  # The command has ended.
            data = b"more"
            while data:
                data = terminal.read()
                asyncio.run_coroutine_threadsafe(send(frames.Input(data)), loop).result()

    async def send_sizes() -> None:
        while size := terminal.size():
            await send(frames.Resize(*size))
            while terminal.size() == size:
                await asyncio.sleep(_RESIZE_SECONDS)

    await send(order)
    # A daemon, because a read from the terminal cannot be cancelled.
    threading.Thread(target=send_input, daemon=True).start()
    resizing = asyncio.create_task(send_sizes())
    try:
        async for frame in frames.read_frames(channel.read):
            if isinstance(frame, frames.Exited):
                return frame.code
            if isinstance(frame, frames.Output):
                await asyncio.to_thread(terminal.write, frame.data, is_error=frame.is_error)
    finally:
        resizing.cancel()
    raise EngineError("The shell's box ended before its command did.")


def _find_benchmark_file(results: Results, results_dir: Path) -> Path | None:
    """Return the file that last ran with these results, or else one nearby with their name."""
    nearby = [Path.cwd(), results_dir.resolve().parent]
    candidates = [file for folder in nearby for file in sorted(folder.glob("*.y*ml"))]
    for file in filter(None, [results.benchmark_file(), *candidates]):
        with suppress(BenchError):
            if load_benchmark(file, inputs=False).name == results.name:
                return file
    return None


def _warn_of_changes(run: Run, plan: ScoringPlan, engine: Engine) -> None:
    if plan.checks and run.scoring_fingerprint not in (None, digest(plan.fingerprint)):
        message = "The checks are today's, and have changed since this run was scored."
        log.warning("checks_changed", message=message)
    if engine.kind == "isolated" and run.image != engine.image:
        made_in = f"the image {run.image}" if run.image else "no container"
        log.info("image_changed", message=f"The run had {made_in}, and this is {engine.image}.")
