"""One benchmark's results on disk."""

from __future__ import annotations

import json
import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock
from pydantic import ValidationError
from structlog import get_logger

from orchestrator.config.benchmark import Workflow
from orchestrator.errors import StorageError
from orchestrator.stats.estimates import summarise
from orchestrator.store.baseline import Baseline
from orchestrator.store.fields import Fingerprint
from orchestrator.store.records import UNSCORED_REASONS, Run
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.same_work import require_same_work

__all__ = ["ABLATIONS", "UNSTORED", "Results", "as_storage_error", "require_no_conflict"]

ABLATIONS = ".ablations"
UNSTORED = ".unstored"
_BENCHMARK_FILE = ".benchmark"

log = get_logger(__name__)


class Results:
    """The baselines and run folders of one benchmark. Scripted results are kept apart."""

    def __init__(self, results_dir: Path, benchmark: str, *, scripted: bool) -> None:
        root = results_dir.resolve()
        self.folder = root / benchmark / ("scripted" if scripted else "")
        self.places = [root, root / benchmark, root / benchmark / "runs", self.folder]
        """The folders that hold results. A copy of an input folder leaves them out."""
        self.name = benchmark
        self.scripted = scripted
        self.history = self.folder / "history.jsonl"
        self._runs = self.folder / "runs"
        self._lock = FileLock(self._runs / ".lock")

    @property
    def is_stored(self) -> bool:
        """Whether these are a benchmark's own results, and not those of `--no-store`."""
        return self.places[0].parent.name != UNSTORED

    def scripted_twin(self) -> Results:
        """Return the scripted results of the same benchmark."""
        return Results(self.places[0], self.name, scripted=True)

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
                if not self.is_stray(key):
                    raise
                message = f"{self._path(key)} is not a baseline, so it is passed over."
                log.warning("stray_file_skipped", message=message)
        return baselines

    def is_stray(self, key: str) -> bool:
        return _is_stray(self._path(key))

    def read(self, key: str) -> Baseline:
        with as_storage_error(self._path(key)):
            return self.parse(key, self._path(key).read_bytes())

    def parse(self, key: str, content: bytes) -> Baseline:
        """Return the baseline in one version of its file."""
        path, content = self._path(key), content.removeprefix(BOM_UTF8)
        try:
            return Baseline.model_validate_json(content)
        except ValidationError as error:
            problems = error.errors()
        require_no_conflict(path, content)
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

    def existing_run_folder(self, run_id: str) -> RunFolder | None:
        """Return a run's folder if it is here. An id may come from anyone, so it must be a name."""
        folder = self.run_folder(run_id)
        is_name = folder.path.name == run_id and not run_id.startswith(".")
        with suppress(OSError, ValueError):
            return (
                folder
                if is_name and folder.path.is_dir() and not folder.path.is_symlink()
                else None
            )
        return None

    def unstored(self, batch_id: str) -> Results:
        """Return the results of one batch of `--no-store`. They lie where git ignores them."""
        return self.nested(self._runs / UNSTORED / batch_id)

    def nested(self, folder: Path) -> Results:
        """Return results of the same benchmark that lie apart, in a folder among its runs."""
        inner = Results(folder, self.name, scripted=self.scripted)
        inner.places += self.places
        return inner

    def all_unstored(self) -> list[Results]:
        """Return the results of each batch of `--no-store`, the newest last."""
        return [self.unstored(path.name) for path in sorted(self._runs.glob(f"{UNSTORED}/*/"))]

    def benchmark_file(self) -> Path | None:
        """Return the benchmark file that last ran with these results on this machine."""
        with suppress(OSError, ValueError):
            return Path((self._runs / _BENCHMARK_FILE).read_text("utf-8").removesuffix("\n"))
        return None

    def note_benchmark_file(self, file: Path) -> None:
        with self.locked():
            self.write(self._runs / _BENCHMARK_FILE, str(file))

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
                require_same_work(key, baseline, run.task, work, workflow.listings)
                if workflow.content:
                    others = [
                        r for r in baseline.runs if r.termination_reason not in UNSCORED_REASONS
                    ]
                    baseline.note_content(workflow.content, proven=not others)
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
            self.put(key, baseline)

    def put(self, key: str, baseline: Baseline) -> None:
        """Write a baseline. The caller holds the lock."""
        baseline.updated_at = datetime.now(UTC)
        summary = summarise(list(baseline.scores().values()))
        baseline.stats = json.loads(json.dumps(summary._asdict()))
        self.write(self._path(key), _as_json(baseline))

    def remove(self, key: str) -> None:
        with as_storage_error(self._path(key)):
            self._path(key).unlink(missing_ok=True)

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


def require_no_conflict(path: Path, content: bytes) -> None:
    """Raise a StorageError if a stored file holds git's conflict markers."""
    if re.search(rb"^<{7}", content, re.MULTILINE):
        raise StorageError(
            f"{path} has a git conflict. `bench merge FILE`, with your benchmark file, resolves it"
            " and keeps the runs of both sides."
        )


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
