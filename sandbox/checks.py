"""The checking box: answering the requests of `contract.checks`."""

from __future__ import annotations

import asyncio
from pathlib import Path

from sandbox import processes
from sandbox.background import start_entrypoint
from sandbox.checked_work import CheckedWork
from sandbox.contract import Done, Layout, Message
from sandbox.contract import checks as m
from sandbox.git import git
from sandbox.hidden_pytest import run_pytest
from sandbox.project_tests import run_tests
from sandbox.start import Start

__all__ = ["Checks"]


class Checks:
    def __init__(self, layout: Layout, start: Start) -> None:
        self.project_folder = ""
        self._layout = layout
        self._work = CheckedWork(layout, start)

    async def answer(self, request: Message) -> Message:
        match request:
            case m.RunCommand():
                argv = ["bash", "-c", request.command]
                return await processes.run(argv, self._project(), request.timeout_seconds)
            case m.RunTests():
                return await run_tests(request, self._project())
            case m.RunPython():
                files = [str(self._layout.root / name) for name in request.files]
                # Through bash, so that a missing Python is exit code 127.
                argv = ["bash", "-c", 'python3 -c "$0" "$@"', request.source, request.argument]
                return await processes.run([*argv, *files], self._project(), 120)
            case m.RunPytest():
                try:
                    return await run_pytest(request, self._layout, self._project())
                except ChildProcessError as error:
                    return m.CommandReport(exit_code=1, output="", problem=str(error))
            case m.Entrypoint():
                return await start_entrypoint(request)
            case m.ApplyPatch():
                return self._apply(request.patch)
        return await asyncio.to_thread(self._answer_about_files, request)

    def _answer_about_files(self, request: Message) -> Message:
        work = self._work
        match request:
            case m.FindChange():
                return work.find_change(
                    request.base_tree, set(request.named), request.old_branch_trees
                )
            case m.ReadFiles():
                return m.Texts(by_path=dict(work.read_texts(request.paths)))
            case m.ListTouched():
                return m.Touched(paths=work.touched)
            case m.ReadVersions():
                return work.read_versions(request.path)
            case m.RestoreWork():
                work.restore()
            case m.DeleteFiles():
                work.delete(request.paths)
            case m.FinishSolution():
                work.finish_solution(request.base_tree)
            case m.MoveWork():
                work.move_to(Path(request.workdir))
            case m.LayOverlay():
                work.lay_overlay(request)
            case m.LiftOverlay():
                work.lift_overlay()
            case _:
                raise ValueError(f"the harness does not answer `{request.kind}`")
        return Done()

    def _project(self) -> Path:
        folder = self._work.folder / self.project_folder
        if not folder.is_dir():  # The work removed it. The checks then fail in an empty one.
            folder.unlink(missing_ok=True)
            folder.mkdir(parents=True)
        return folder

    def _apply(self, patch: str) -> m.CommandReport:
        try:
            git(self._work.folder, "apply", "--whitespace=nowarn", stdin=patch.encode())
        except ChildProcessError as error:
            return m.CommandReport(exit_code=1, output=str(error)[-2000:])
        return m.CommandReport(exit_code=0, output="")
