"""Making the tests in a checking box the task's own, whatever the work did to them."""

from __future__ import annotations

import asyncio
import secrets
import shlex
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path, PurePosixPath

from orchestrator import bundles
from orchestrator.config.evaluation import Criterion
from orchestrator.errors import ConfigError
from orchestrator.inputs.references import Reference
from orchestrator.inputs.task_inputs import TaskInputs
from orchestrator.scoring.checking_box import CheckingBox
from orchestrator.scoring.project_tests.mixed_files import is_mixed, with_trusted_tests
from orchestrator.scoring.project_tests.paths import ProjectPaths
from sandbox.contract import Done, Layout
from sandbox.contract import checks as m

__all__ = ["TaskTests"]

_FOLDER = PurePosixPath(Layout().checks, "overlay")


class TaskTests:
    """The tests of a task's commit and the files of a criterion's `overlay`.

    While they are laid, the project's other tests and its runner's settings are as at the start.
    Tests that the work added are taken away, so they neither earn nor cost anything.
    """

    def __init__(self, criterion: Criterion, inputs: TaskInputs) -> None:
        task = inputs.task
        self.paths = ProjectPaths(task.project_folder, task.test_paths, criterion.command or "")
        commit = (task.commit and inputs.reference) or Reference({})
        files = self._overlay_files(criterion, inputs, commit)
        self._project_folder = task.project_folder
        self._names = set(files)
        self._deleted = [name for name in commit.deleted if self.paths.is_test(name)]
        self._commit_source = {*commit.files, *commit.deleted} - {*files, *self._deleted}
        """What the commit changed besides tests is the Worker's to change, whatever its name."""
        self._commit_mixed = {
            name: path
            for name, path in commit.files.items()
            if is_mixed(name) and self.paths.is_guess and not path.is_symlink()
        }
        bundle = {_FOLDER / name: path for name, path in files.items()}
        contents = bundles.digest_files(bundle)
        self._archive = bundles.pack(bundle, inputs.scratch / f"{contents}.overlay")
        self.digest = bundles.digest([contents, commit.digest, [*task.test_paths]])

    def _overlay_files(
        self, criterion: Criterion, inputs: TaskInputs, commit: Reference
    ) -> dict[str, Path]:
        """Return the commit's test files and the criterion's `overlay`, by their paths."""
        task = inputs.task
        files = {name: path for name, path in commit.files.items() if self.paths.is_test(name)}
        if commit.files and not (files or self.paths.is_guess or criterion.overlay):
            raise ConfigError(
                f"Task `{task.id}`: `test_paths` matches no file that its commit changed. Patterns"
                " are relative to the project's folder."
            )
        if criterion.overlay:
            at = PurePosixPath(task.project_folder)
            own = bundles.collect(criterion.overlay, at, inputs.results)
            files |= {str(name): path for name, path in own.items()}
        return files

    def holds(self, path: str) -> bool:
        return path in self._names

    @asynccontextmanager
    async def laid(self, box: CheckingBox) -> AsyncIterator[list[str]]:
        """Lay the overlay, and give the files of the work whose changes do not count meanwhile."""
        restore = await self._upload(box)
        await box.ask(m.LayOverlay(str(_FOLDER), restore=restore, remove=self._deleted), Done)
        yield restore
        await box.end_processes()
        await box.ask(m.LiftOverlay(), Done)

    async def by_hand(self, box: CheckingBox, root: PurePosixPath) -> str:
        """Put the overlay beside the work, and return a shell command that lays it for good."""
        restore = await self._upload(box)
        with tempfile.TemporaryDirectory() as scratch:
            originals = {}
            for number, path in enumerate(restore):
                start = (await box.ask(m.ReadVersions(path), m.Versions)).start
                if start is not None:
                    originals[_FOLDER / path] = Path(scratch, str(number))
                    originals[_FOLDER / path].write_bytes(start)
                    originals[_FOLDER / path].chmod(0o755 if start.startswith(b"#!") else 0o644)
            await box.upload(bundles.pack(originals, Path(scratch, "archive")))
        # Another criterion's overlay is uploaded to the same folder.
        uploaded = shlex.quote(str(root / _FOLDER))
        kept = shlex.quote(f"{root / _FOLDER}-{secrets.token_hex(4)}")
        await box.run(f"mkdir -p {uploaded} && mv {uploaded} {kept}")
        work = "../" * len(PurePosixPath(self._project_folder).parts) or "."
        remove = shlex.join(["rm", "-rf", "--", *restore, *self._deleted])
        return f"(cd {work} && {remove} && tar -cf - -C {kept} . | tar -xmf -)"

    async def _upload(self, box: CheckingBox) -> list[str]:
        """Put the overlay's files into the box, and return the work's files to restore."""
        touched = [
            p for p in (await box.ask(m.ListTouched(), m.Touched)).paths if not self.holds(p)
        ]
        restore = [
            p for p in touched if self.paths.is_protected(p) and p not in self._commit_source
        ]
        mixed = {*filter(is_mixed, touched), *self._commit_mixed} - {*restore, *self._names}
        await box.upload(self._archive)
        await self._upload_mixed_files(box, sorted(mixed))
        return [path for path in restore if path not in self._deleted]

    async def _upload_mixed_files(self, box: CheckingBox, paths: list[str]) -> None:
        """Add to the overlay the files in which the work differs from the task in its tests."""
        with tempfile.TemporaryDirectory() as scratch:
            files = {}
            for number, path in enumerate(paths):
                versions = await box.ask(m.ReadVersions(path), m.Versions)
                if versions.work is None:
                    continue
                in_commit = self._commit_mixed.get(path)
                trusted = in_commit.read_bytes() if in_commit else versions.start or b""
                merged = await asyncio.to_thread(with_trusted_tests, path, versions.work, trusted)
                if merged != versions.work:
                    files[_FOLDER / path] = Path(scratch, str(number))
                    files[_FOLDER / path].write_bytes(merged)
            if files:
                await box.upload(bundles.pack(files, Path(scratch, "archive")))
