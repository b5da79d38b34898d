"""The local engine runs the harness in a temporary folder, with no isolation."""

from __future__ import annotations

import asyncio
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Literal

from structlog import get_logger

from orchestrator import folders
from orchestrator.bundles import digest
from orchestrator.config.models import CLAUDE_CODE_VERSION
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines import archives
from orchestrator.engines.base import Box, BoxExit, Finding, Leftover
from orchestrator.engines.claude_code import fetch_claude_code
from orchestrator.engines.threads import in_thread
from orchestrator.errors import EngineError
from sandbox.contract import Layout
from sandbox.link import StreamWire, Wire

__all__ = ["LocalEngine", "box_folder"]

_GRACE_SECONDS = 5

log = get_logger(__name__)


class LocalEngine:
    kind: Literal["local"] = "local"
    recipe = image = image_id = workdir = entrypoint = None
    can_snapshot = False
    notes = earlier_recipes = ()

    def __init__(self, settings: SandboxSettings, release: str | None = None) -> None:
        self._settings = settings
        self._release = release
        self._chosen_claude: Path | None = None
        self.claude_code_version = CLAUDE_CODE_VERSION
        self._temp = Path(tempfile.gettempdir()).resolve()

    def prepare(self) -> None:
        # Claude Code starts the MCP servers of every folder above its own, and no setting stops it.
        for folder in (self._temp, *self._temp.parents):
            if (folder / ".mcp.json").exists():
                problem = f"The servers in {folder / '.mcp.json'} would reach a local Worker."
                raise EngineError(f"{problem} Set TMPDIR to a folder outside {folder}.")
        if self._release:
            chosen = fetch_claude_code(self._release)
            self._chosen_claude, self.claude_code_version = chosen.binary, chosen.version

    @asynccontextmanager
    async def box(
        self, run_id: str, snapshot: str | None = None, beside: Box | None = None
    ) -> AsyncIterator[Box]:
        async with self.reopen(run_id):
            pass  # This removes what an earlier attempt at the run left.
        layout = _layout(run_id)
        layout.root.mkdir(mode=0o700)
        box = None
        with folders.locked(layout.root):
            try:
                yield (box := await self._start(layout))
            finally:
                if box:
                    await box.stop()
                if not (box and box.keep):
                    folders.remove(layout.root)

    @asynccontextmanager
    async def reopen(self, run_id: str) -> AsyncIterator[Box | None]:
        layout = _layout(run_id)
        if not layout.root.exists():
            yield None
            return
        if not folders.is_free(layout.root):
            raise EngineError(f"{layout.root} is in use, or is not yours.")
        with folders.locked(layout.root):
            yield _StoppedBox(layout) if layout.work.is_dir() else None
            folders.remove(layout.root)

    async def discard(self, snapshot: str) -> None:
        """Do nothing, since this engine makes no snapshots."""

    def leftovers(self, *, images: bool) -> list[Leftover]:
        return []  # Its boxes are scratch folders, which are cleaned whatever the engine.

    def examine(self) -> list[Finding]:
        try:
            self.prepare()
        except EngineError as error:
            return [Finding("engine", "error", str(error))]
        if missing := [name for name in ("bash", "chmod", "tar") if not shutil.which(name)]:
            return [
                Finding("engine", "error", f"Not on PATH: {', '.join(missing)}.", "Install it.")
            ]
        return [Finding("engine", "ok", "Local folders, which confine nothing")]

    async def _start(self, layout: Layout) -> _RunningBox:
        scratch = layout.root / "tmp"
        for folder in (layout.out, layout.work, layout.home, layout.inputs, scratch):
            folder.mkdir(parents=True)
        if self._chosen_claude:
            layout.chosen_claude.parent.mkdir(parents=True)
            layout.chosen_claude.symlink_to(self._chosen_claude)
        # This Python goes first on the PATH, so that checks find its pytest.
        path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
        environment = {"PATH": path, "LANG": "C.UTF-8", "HOME": str(layout.home)}
        with (layout.root / "stderr").open("wb") as stderr:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-m", "sandbox", layout.root),
                cwd=layout.root,
                env=environment | {"TMPDIR": str(scratch)} | self._settings.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                start_new_session=True,
            )
        log.debug("box_started", folder=str(layout.root), pid=process.pid)
        return _RunningBox(layout, process)


def box_folder(run_id: str) -> Path:
    """Return the folder that holds a run's local box."""
    return folders.scratch_path(digest(run_id)[:12])


def _layout(run_id: str) -> Layout:
    return Layout(box_folder(run_id))


class _StoppedBox:
    """The folder of a harness that has ended."""

    wire: Wire
    keep = False

    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    async def stop(self) -> BoxExit:
        return BoxExit(out_of_memory=False, stderr="")

    async def snapshot(self) -> str:
        raise EngineError("A local run has no file system of its own to keep.")

    async def export(self, folder: Path, archive: Path) -> None:
        await in_thread(lambda: self._export(folder, archive))

    def _export(self, folder: Path, archive: Path) -> None:
        subprocess.run(["chmod", "-R", "u+rX", self._layout.root / folder], capture_output=True)
        with subprocess.Popen(
            ["tar", "-cf", "-", folder],
            cwd=self._layout.root,
            env={"PATH": os.pathsep.join(os.get_exec_path()), "COPYFILE_DISABLE": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as tar:
            assert tar.stdout
            archives.save(tar.stdout.read, archive)
        if tar.returncode not in (0, 1):  # 1: a file changed meanwhile.
            raise EngineError(f"tar could not read all of {self._layout.root / folder}.")


class _RunningBox(_StoppedBox):
    def __init__(self, layout: Layout, process: asyncio.subprocess.Process) -> None:
        super().__init__(layout)
        assert process.stdin and process.stdout
        self.wire = StreamWire(process.stdout, process.stdin)
        self._stdin = process.stdin
        self._process = process

    async def stop(self) -> BoxExit:
        self._stdin.close()  # The harness ends its descendants when the link closes.
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), _GRACE_SECONDS)
        if self._process.returncode != 0:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        log.debug("box_stopped", pid=self._process.pid, exit_code=self._process.returncode)
        stderr = (self._layout.root / "stderr").read_text(errors="replace")
        return BoxExit(out_of_memory=False, stderr=stderr[-4000:])
