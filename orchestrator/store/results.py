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

__all__ = ["Results", "as_storage_error", "require_same_work"]

log = get_logger(__name__)


class Results:
    """The baselines and run folders of one benchmark. Scripted results are kept apart."""

    def __init__(self, results_dir: Path, benchmark: str, *, scripted: bool) -> None:
        root = results_dir.resolve()
        self.folder = root / benchmark / ("scripted" if scripted else "")
        self.places = [root, root / benchmark, root / benchmark / "runs", self.folder]
        """The folders that hold results. A copy of an input folder leaves them out."""
        self.scripted = scripted
        self.history = self.folder / "history.jsonl"
        self._runs = self.folder / "runs"
        self._lock = FileLock(self._runs / ".lock")

    def scripted_twin(self) -> Results:
        """Return the scripted results of the same benchmark."""
        return Results(self.places[0], self.places[1].name, scripted=True)

    def keys(self) -> list[str]:
        """Return the keys of the stored baselines, such as `direct-v1.0.0`."""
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
                message = f"{self._path(key)} is not a baseline, so it is passed over."
                log.warning("stray_file_skipped", message=message)
        return baselines

    def read(self, key: str) -> Baseline:
        path = self._path(key)
        with as_storage_error(path):
            content = path.read_bytes().removeprefix(BOM_UTF8)
        try:
            return Baseline.model_validate_json(content)
        except ValidationError as error:
            problems = error.errors()
        for problem in problems:
            if problem["loc"] == ("format",):
                number = problem["input"]
                raise StorageError(f"{path} has format {number}. Upgrade bench to read it.")
        field = ".".join(map(str, problems[0]["loc"]))
        cause = f"{field}: {problems[0]['msg']}" if field else problems[0]["msg"]
        raise StorageError(
            f"{path} is not a whole baseline ({cause}). It was left as it is: restore it from git,"
            " or move it out of the folder."
        )

    def run_folder(self, run_id: str) -> RunFolder:
        return RunFolder(self._runs / run_id)

    def run_ids_with_folders(self) -> set[str]:
        """Return the ids of the runs whose folders are here.

        Baselines come through git from anyone, so an id is looked up, never followed as a path.
        """
        return {path.name for path in self._runs.glob("*/") if not path.is_symlink()}

    def make_ready(self) -> None:
        """Make the folders, which also shows before any spending that they can be written."""
        with as_storage_error(self._runs):
            self._runs.mkdir(parents=True, exist_ok=True)
            (self._runs / ".gitignore").write_text("*\n")

    def save(self, run: Run) -> None:
        """Write a run's record to its own folder."""
        folder = self.run_folder(run.run_id)
        with as_storage_error(folder.path):
            folder.path.mkdir(exist_ok=True)
        self.write(folder.record, run.model_dump_json(indent=2))
        self.write(folder.metrics, run.metrics.model_dump_json(indent=2))

    def merge(
        self,
        key: str,
        run: Run,
        fingerprints: Mapping[str, Fingerprint],
        workflow: Workflow | None = None,
    ) -> None:
        """Put a run into its baseline. Other processes may safely do so at the same time.

        With `workflow`, the run is added, and must be the same work as the stored runs. Without
        it, the run replaces its stored copy.
        """
        with self.editing(key, workflow) as baseline:
            if workflow:
                work = fingerprints[run.work_fingerprint or ""]
                require_same_work(key, baseline, run.task, work)
                baseline.runs = [*(r for r in baseline.runs if r.run_id != run.run_id), run]
                baseline.workflow_version = workflow.version
                if run.kind != "manual":
                    baseline.model = workflow.settings.model
            else:
                baseline.runs[[r.run_id for r in baseline.runs].index(run.run_id)] = run
            baseline.fingerprints.update(fingerprints)

    @contextmanager
    def editing(self, key: str, workflow: Workflow | None = None) -> Iterator[Baseline]:
        """Yield a baseline under the lock, then write it back. With `workflow`, it may be new."""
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
        with as_storage_error(self._runs), self._lock:
            yield

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.json"

    def write(self, path: Path, text: str) -> None:
        """Replace a file atomically with `text` and a final newline."""
        partial = path.with_name(f".{path.name}.partial")
        with as_storage_error(path):
            try:
                with partial.open("w", encoding="utf-8") as file:
                    file.writelines([text, "\n"])
                    file.flush()
                    os.fsync(file.fileno())
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)


def _as_json(baseline: Baseline) -> str:
    """Serialise a baseline with one line a run, which halves its size and keeps diffs short."""
    head = baseline.model_dump_json(indent=2, exclude={"runs"}).removesuffix("\n}")
    runs = ",".join(f"\n    {run.model_dump_json()}" for run in baseline.runs)
    return f'{head},\n  "runs": [{runs}\n  ]\n}}'


@contextmanager
def as_storage_error(path: Path) -> Iterator[None]:
    """Turn an OSError inside the block into a StorageError that names `path`."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"{path}: {error.strerror}. No stored result was changed.") from error


def _is_stray(path: Path) -> bool:
    """Return whether a JSON file is some other file, and not a damaged baseline."""
    with as_storage_error(path):
        content = path.read_bytes()
    try:
        data = json.loads(content)
    except (ValueError, RecursionError):
        starts_like_baseline = re.match(rb'\W*(format|workflow_name)"', content)
        return not starts_like_baseline and "-v" not in path.stem
    keys = set(data) if isinstance(data, dict) else set()
    has_baseline_keys = "format" in keys or {"workflow_name", "runs"} <= keys
    return not has_baseline_keys and not re.search(r"-v\d", path.stem)


def require_same_work(key: str, baseline: Baseline, task: str | None, work: Fingerprint) -> None:
    """Raise a StorageError if the task's stored runs were made under another work fingerprint."""
    # Runs that can never be scored do not count, so a misspelt command can be corrected.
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
