"""A person's answers for one task of `bench submit`. Each is saved at once, as the checkpoint."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path, PurePosixPath

from orchestrator.config.evaluation import PATCH_SUFFIXES
from orchestrator.errors import ConfigError
from orchestrator.scoring.plan import ScoringPlan
from orchestrator.scoring.submission import Submission, is_patch, read_document, require_python
from sandbox.contract import Layout

__all__ = ["DOCUMENTS", "Draft"]

DOCUMENTS = ("spec", "plan")


class Draft:
    """The documents and the workspace of one task, until they become a stored run.

    Making a draft lays out the task's starting files, unless its workspace exists already.

    Args:
        plan: The task's scoring plan.
        folder: Where the answers are saved.
        as_is: Whether to accept Python that does not parse.
    """

    def __init__(self, plan: ScoringPlan, folder: Path, *, as_is: bool) -> None:
        self.task = plan.task
        self.workspace = folder / "workspace"
        self._folder = folder
        self._as_is = as_is
        if not self.workspace.exists():
            self._unpack(plan.untouched().start)

    def has_document(self, name: str) -> bool:
        return self._document(name).exists()

    def set_document(self, name: str, source: Path | None) -> None:
        """Save a file's text as a document. None records that there is no such document."""
        _save(self._document(name), read_document(source).encode() if source else b"")

    def paste_document(self, name: str, text: str) -> None:
        _save(pasted := self._folder / "pasted.md", text.encode())
        try:
            self.set_document(name, pasted)
        except ConfigError as error:
            raise ConfigError(str(error).replace(str(pasted), f"The {name}")) from None

    def add_file(self, name: str, content: bytes) -> None:
        """Put a file into the workspace."""
        path = PurePosixPath(name)
        if not path.name or path.is_absolute() or {"..", ".git"} & set(path.parts):
            raise ConfigError(f"`{name}` is not a path inside the workspace.")
        if not content.strip() and path.name != "__init__.py":
            raise ConfigError(f"{name} is empty.")
        if path.suffix == ".py" and not self._as_is:
            require_python(content, name)
        _save(self.workspace / path, content)

    def submit_path(self, path: Path) -> Submission | None:
        """Return the submission of a folder or a patch, or None for any other file."""
        if not path.is_dir() and path.suffix not in PATCH_SUFFIXES:
            return None
        answered = (name for name in DOCUMENTS if self._document(name).stat().st_size)
        documents = {name: self._document(name) for name in answered}
        return Submission(path, documents, whole=path == self.workspace)

    def submit_text(self, text: str) -> Submission | None:
        """Return the submission of a pasted patch, or None for any other text."""
        if not is_patch(text):
            return None
        _save(patch := self._folder / "pasted.patch", text.encode())
        return self.submit_path(patch)

    def _document(self, name: str) -> Path:
        return self._folder / f"{name}.md"

    def _unpack(self, archive: Path | None) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            unpacked = Path(scratch, Layout().workspace)
            unpacked.mkdir(parents=True)
            if archive:
                shutil.unpack_archive(archive, scratch, "gztar")
            unpacked.rename(self.workspace)


def _save(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)
