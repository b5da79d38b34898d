"""Runs around `sandbox.setup`, as root on the runtime's Python: `checkout.py place|clear FOLDER`.

The set-up commands run in a checkout of the repository, in the folder where the Worker will work.
Afterwards only what they added stays in the image, such as `node_modules` or `target`.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

WORKSPACE = Path("/work/workspace")
PLACED = Path("/opt/bench/placed.json")
RECORD = Path("/inputs/setup-checkout")


def place(folder: Path) -> None:
    """Note the checkout's files, and copy them to `sandbox.workdir` if there is one."""
    RECORD.parent.mkdir(exist_ok=True)
    listing = ["/opt/bench/bin/git", "ls-files", "--stage", "-z"]
    RECORD.write_bytes(subprocess.check_output(listing, cwd=WORKSPACE))
    paths = (path.relative_to(WORKSPACE) for path in WORKSPACE.rglob("*"))
    names = [str(path) for path in paths if path.parts[0] != ".git"]
    PLACED.write_text(json.dumps(names))
    if folder != WORKSPACE:
        for name in names:
            if (WORKSPACE / name).is_symlink() or (WORKSPACE / name).is_file():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).unlink(missing_ok=True)
                shutil.copy2(WORKSPACE / name, folder / name, follow_symlinks=False)
        shutil.rmtree(WORKSPACE)


def clear(folder: Path) -> None:
    """Remove the checkout's files and every copy of them that Python would import."""
    names = json.loads(PLACED.read_text())
    for record in installation_records():
        link_installed_copy(record, folder, names)
    for name in ["", *names]:
        shutil.rmtree(folder / name / "__pycache__", ignore_errors=True)
    shutil.rmtree(WORKSPACE / ".git", ignore_errors=True)
    for name in sorted(names, reverse=True):
        is_folder = (folder / name).is_dir() and not (folder / name).is_symlink()
        with suppress(OSError):  # A folder stays if set-up put something into it.
            (os.rmdir if is_folder else os.unlink)(folder / name)
    PLACED.unlink()


def link_installed_copy(record: Path, folder: Path, names: list[str]) -> None:
    """Replace the modules that `pip install .` copied with links to the work's own."""
    origin = json.loads(record.read_text())
    project = Path(origin["url"].removeprefix("file://"))
    is_folder, is_editable = "dir_info" in origin, origin.get("dir_info", {}).get("editable")
    if not project.is_relative_to(folder) or not is_folder or is_editable:
        return
    sources = sorted((folder / name for name in names), key=lambda path: len(path.parts))
    sources = [path for path in sources if path.is_relative_to(project)]
    with record.with_name("RECORD").open(newline="") as rows:
        modules = [Path(row[0]) for row in csv.reader(rows) if row[0].endswith(".py")]
    for module in modules:
        if module.parts[0] == ".." or (record.parent.parent / module.parts[0]).is_symlink():
            continue
        source = next((path for path in sources if path.match(str(module))), None)
        if source:
            link(record.parent.parent / module.parts[0], source.parents[len(module.parts) - 1])
    if not any((record.parent.parent / each.parts[0]).is_symlink() for each in modules):
        sys.exit(f"The tests would import a copy of {project}. Install it with `pip install -e`.")
    for copy in project.glob("build/lib*"):  # setuptools leaves a further copy here.
        shutil.rmtree(copy)


def link(installed: Path, source_root: Path) -> None:
    if any(installed.rglob("*.so")):
        sys.exit(f"The tests would import a copy of {installed.name}. Use `pip install -e`.")
    if installed.is_dir():
        shutil.rmtree(installed)
    else:
        installed.unlink()
    installed.symlink_to(source_root / installed.name)


def installation_records() -> list[Path]:
    """Return the files in which pip and uv note where each installed package came from."""
    found = []
    for top, folders, files in os.walk("/"):
        skipped = ("dev", "proc", "sys") if top == "/" else ("node_modules", ".cache", ".git")
        folders[:] = [name for name in folders if name not in skipped]
        if top.endswith(".dist-info") and "direct_url.json" in files:
            found.append(Path(top, "direct_url.json"))
    return found


{"place": place, "clear": clear}[sys.argv[1]](Path(sys.argv[2]))
