"""One benchmark's results on disk."""

from __future__ import annotations

import json
import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock
from pydantic import ValidationError
from structlog import get_logger

from orchestrator.config.benchmark import Workflow
from orchestrator.errors import StorageError
from orchestrator.stats.estimates import summarise
from orchestrator.store.baseline import Baseline
from orchestrator.store.fields import Fingerprint, changed_fields
from orchestrator.store.records import UNSCORED_REASONS, Run
from orchestrator.store.run_folder import RunFolder

__all__ = ["Results", "reported", "require_same_work"]

log = get_logger(__name__)


class Results:
    """The baselines and run folders of one benchmark. Scripted ones are kept apart."""

    def __init__(self, results_dir: Path, benchmark: str, *, scripted: bool) -> None:
        root = results_dir.resolve()
        self.folder = root / benchmark / ("scripted" if scripted else "")
        self.places = [root, root / benchmark, root / benchmark / "runs", self.folder]
        """Where results lie, so that a folder of inputs around them can leave them out."""
        self.scripted = scripted
        self.history = self.folder / "history.jsonl"
        self._runs = self.folder / "runs"
        self._lock = FileLock(self._runs / ".lock")

    def scripted_twin(self) -> Results:
        return Results(self.places[0], self.places[1].name, scripted=True)

    def keys(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("[!.]*.json"))

    def read_all(self) -> dict[str, Baseline]:
        """Return every baseline by its key. Other JSON files are passed over."""
        baselines = {}
        for key in self.keys():
            try:
                baselines[key] = self.read(key)
            except StorageError:
                if not _is_stray(self._path(key)):
                    raise
                log.warning(f"{self._path(key)} is not a baseline, so it is passed over.")
        return baselines

    def read(self, key: str) -> Baseline:
        path = self._path(key)
        with reported(path):
            content = path.read_bytes().removeprefix(BOM_UTF8)
        try:
            return Baseline.model_validate_json(content)
        except ValidationError as error:
            problems = error.errors()
        for number in (each["input"] for each in problems if each["loc"] == ("format",)):
            raise StorageError(f"{path} has format {number}. Upgrade bench to read it.")
        place = ".".join(map(str, problems[0]["loc"]))
        raise StorageError(
            f"{path} is not a whole baseline ({place and f'{place}: '}{problems[0]['msg']}). It was"
            " left as it is: restore it from git, or move it out of the folder."
        )

    def run_folder(self, run_id: str) -> RunFolder:
        return RunFolder(self._runs / run_id)

    def make_ready(self) -> None:
        """Make the folders, which also shows before any spending that they can be written."""
        with reported(self._runs):
            self._runs.mkdir(parents=True, exist_ok=True)
            (self._runs / ".gitignore").write_text("*\n")

    def save(self, run: Run) -> None:
        """Write a run's record to its own folder."""
        folder = self.run_folder(run.run_id)
        with reported(folder.path):
            folder.path.mkdir(exist_ok=True)
        self.write(folder.record, run.model_dump_json(indent=2))
        self.write(folder.metrics, run.metrics.model_dump_json(indent=2))

    def merge(self, workflow: Workflow, run: Run, fingerprints: Mapping[str, Fingerprint]) -> None:
        """Add a run to its baseline, atomically, whoever else is adding to it."""
        with self.editing(workflow.key, workflow) as baseline:
            work = fingerprints[run.work_fingerprint or ""]
            require_same_work(workflow.key, baseline, run.task, work)
            baseline.runs = [*(r for r in baseline.runs if r.run_id != run.run_id), run]
            baseline.fingerprints.update(fingerprints)
            baseline.workflow_version = workflow.version
            baseline.model = workflow.settings.model

    @contextmanager
    def editing(self, key: str, workflow: Workflow | None = None) -> Iterator[Baseline]:
        """Lend a baseline under the lock, then store it. Given its workflow, it may be new."""
        path = self._path(key)
        with self.locked():
            if workflow and not path.exists():
                baseline = Baseline(
                    workflow_name=workflow.name, workflow_version=workflow.version, runs=[]
                )
            else:
                baseline = self.read(key)
            yield baseline
            baseline.updated_at = datetime.now(UTC)
            summary = summarise(list(baseline.scores().values()))
            baseline.stats = json.loads(json.dumps(summary._asdict()))
            self.write(path, _as_json(baseline))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes and threads from changing the baselines and the history."""
        if not self._runs.exists():
            self.make_ready()
        with reported(self._runs), self._lock:
            yield

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.json"

    def write(self, path: Path, text: str) -> None:
        """Replace a file atomically with `text` and a final newline."""
        partial = path.with_name(f".{path.name}.partial")
        with reported(path):
            try:
                with partial.open("w", encoding="utf-8") as file:
                    file.writelines([text, "\n"])
                    file.flush()
                    os.fsync(file.fileno())
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)


def _as_json(baseline: Baseline) -> str:
    """Give each run one line: the file is half the size, and git shows an added run as one."""
    head = baseline.model_dump_json(indent=2, exclude={"runs"}).removesuffix("\n}")
    runs = ",".join(f"\n    {run.model_dump_json()}" for run in baseline.runs)
    return f'{head},\n  "runs": [{runs}\n  ]\n}}'


@contextmanager
def reported(path: Path) -> Iterator[None]:
    """Turn the system's complaint about a file into a StorageError."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"{path}: {error.strerror}. No stored result was changed.") from error


def _is_stray(path: Path) -> bool:
    """Return whether neither a file's name nor its content is a baseline's, whole or cut."""
    with reported(path):
        content = path.read_bytes()
    try:
        data = json.loads(content)
    except (ValueError, RecursionError):
        return "-v" not in path.stem and not re.match(rb'\W*(format|workflow_name)"', content)
    ours = isinstance(data, dict) and ("format" in data or {"workflow_name", "runs"} <= data.keys())
    return not ours and not re.search(r"-v\d", path.stem)


def require_same_work(key: str, baseline: Baseline, task: str | None, work: Fingerprint) -> None:
    """Refuse work that is not the same as that of the task's stored runs."""
    # A run that could never be scored, such as one with a misspelt command, binds nothing.
    stored = {
        run.work_fingerprint
        for run in baseline.runs
        if run.task in (task, None) and run.termination_reason not in UNSCORED_REASONS
    }
    for digest in stored:
        old = baseline.fingerprints.get(digest or "")
        if old is None:
            problem = "its runs do not record how they were made"
        elif fields := changed_fields(old, work):
            changes = "".join(f"\n  {f}: {old.get(f)} -> {work.get(f)}" for f in fields)
            problem = f"this changed for task `{task}` since its runs were made:{changes}"
        else:
            continue
        raise StorageError(
            f"New runs cannot join the baseline {key}, because {problem}\n"
            "Give the workflow a new `version` or pass --version, use another --results-dir,"
            f" move {key}.json away, or undo the change (for a commit, set `repository.ref`)."
        )
