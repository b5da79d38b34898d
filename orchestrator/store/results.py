"""One benchmark's results on disk."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock
from pydantic import ValidationError

from orchestrator.config.benchmark import Workflow
from orchestrator.errors import StorageError
from orchestrator.store.baseline import FORMAT, Baseline
from orchestrator.store.fields import Fingerprint, changed_fields
from orchestrator.store.records import UNSCORED_REASONS, Run
from orchestrator.store.run_folder import RunFolder

__all__ = ["Results", "require_same_work"]


class Results:
    """The baselines and run folders of one benchmark. Scripted ones are kept apart."""

    def __init__(self, results_dir: Path, benchmark: str, *, scripted: bool) -> None:
        root = results_dir.resolve()
        self.folder = root / benchmark / ("scripted" if scripted else "")
        self.places = [root, root / benchmark, root / benchmark / "runs", self.folder]
        """Where results lie, so that a folder of inputs around them can leave them out."""
        self.scripted = scripted
        self._runs = self.folder / "runs"

    def keys(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("[!.]*.json"))

    def read_all(self) -> dict[str, Baseline]:
        return {key: self.read(key) for key in self.keys()}

    def read(self, key: str) -> Baseline:
        path = self._path(key)
        try:
            with _reported(path):
                data = json.loads(path.read_bytes())
            if isinstance(data, dict) and data.get("format", FORMAT) != FORMAT:
                raise StorageError(f"{path} has format {data['format']}. Upgrade bench to read it.")
            return Baseline.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        except ValueError as error:
            problem = str(error)
        raise StorageError(
            f"{path} is not a whole baseline ({problem}). It was left as it is: restore it from"
            " git, or move it out of the folder."
        )

    def run_folder(self, run_id: str) -> RunFolder:
        return RunFolder(self._runs / run_id)

    def make_ready(self) -> None:
        """Make the folders, which also shows before any spending that they can be written."""
        with _reported(self._runs):
            self._runs.mkdir(parents=True, exist_ok=True)
            (self._runs / ".gitignore").write_text("*\n")

    def save(self, run: Run) -> None:
        """Write a run's record to its own folder."""
        folder = self.run_folder(run.run_id)
        with _reported(folder.path):
            folder.path.mkdir(exist_ok=True)
        self.write(folder.record, run.model_dump_json(indent=2))
        self.write(folder.metrics, run.metrics.model_dump_json(indent=2))

    def merge(self, workflow: Workflow, run: Run, fingerprints: Mapping[str, Fingerprint]) -> None:
        """Add a run to its baseline, atomically, whoever else is adding to it."""
        from orchestrator.stats.estimates import summarise  # scipy loads slowly.

        path = self._path(workflow.key)
        with _reported(path), FileLock(self._runs / ".lock"):
            baseline = Baseline(workflow_name=workflow.name, runs=[])
            if path.exists():
                baseline = self.read(workflow.key)
            work = fingerprints[run.work_fingerprint or ""]
            require_same_work(workflow.key, baseline, run.task, work)
            baseline.runs = [*(r for r in baseline.runs if r.run_id != run.run_id), run]
            baseline.fingerprints.update(fingerprints)
            baseline.workflow_version = workflow.version
            baseline.model = workflow.settings.model
            baseline.updated_at = datetime.now(UTC)
            summary = summarise(list(baseline.scores().values()))
            baseline.stats = json.loads(json.dumps(summary._asdict()))
            self.write(path, baseline.model_dump_json(indent=2))

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.json"

    def write(self, path: Path, text: str) -> None:
        """Replace a file atomically with `text` and a final newline."""
        partial = path.with_name(f".{path.name}.partial")
        with _reported(path):
            try:
                with partial.open("w", encoding="utf-8") as file:
                    file.write(text + "\n")
                    file.flush()
                    os.fsync(file.fileno())
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"{path}: {error.strerror}. No stored result was changed.") from error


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
