"""The last step of every image, as root on the runtime's Python: `fit.py UID [WORKDIR]`."""

import compileall
import os
import pwd
import shutil
import sys
from contextlib import suppress
from pathlib import Path

RUNTIME = Path("/opt/bench")
HOME = Path("/home/worker")


def lend_tools() -> None:
    """Link the programs that the harness calls and the image lacks, where a package would."""
    if not Path("/bin/sh").exists():
        Path("/bin").mkdir(exist_ok=True)
        Path("/bin/sh").symlink_to(shutil.which("bash"))
    path = os.get_exec_path()
    folder = Path("/usr/bin") if "/usr/bin" in path else Path(shutil.which("bash")).parent
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("chmod", "git", "gzip", "tar"):
        if not shutil.which(name):
            (folder / name).symlink_to(RUNTIME / "bin" / name)


def make_user(uid: int) -> None:
    HOME.parent.mkdir(exist_ok=True)
    if uid == 0:  # Toolchains that were installed as root look for their files in /root.
        Path("/root").mkdir(exist_ok=True)
        for path in list(HOME.glob("*")):
            if not os.path.lexists(Path("/root", path.name)):
                shutil.move(path, "/root")
        shutil.rmtree(HOME, ignore_errors=True)
        HOME.symlink_to("/root")
    else:
        give(HOME, uid)
    with suppress(KeyError):
        pwd.getpwuid(uid)
        return
    name = "worker" if uid else "root"
    for file, entry in (
        ("passwd", f"{uid}:{uid}::{HOME}:{shutil.which('bash')}"),
        ("group", f"{uid}:"),
    ):
        path = Path("/etc", file)
        lines = path.read_bytes().splitlines() if path.exists() else []
        path.write_bytes(b"\n".join([*lines, f"{name}:x:{entry}\n".encode()]))


def give(folder: Path, uid: int) -> None:
    """Make a folder, and make it and all in it the user's."""
    folder = folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    if uid == 0:
        return
    if RUNTIME.is_relative_to(folder):
        sys.exit(f"{folder} holds the harness, so it cannot be `sandbox.workdir`.")
    for parent in folder.parents:
        if not parent.stat().st_mode & 0o001:
            parent.chmod(parent.stat().st_mode | 0o001)
    folder.chmod(folder.stat().st_mode | 0o700)
    for top, folders, files in os.walk(folder):
        for path in (Path(top, name) for name in (".", *folders, *files)):
            if path.lstat().st_uid != uid:  # A change copies the file into this layer.
                os.lchown(path, uid, uid)


def main(uid: int, *workdir: str) -> None:
    lend_tools()
    make_user(uid)
    for folder in ("/out", "/work", "/inputs", *workdir):
        give(Path(folder), uid)
    if not Path("/tmp").exists():
        Path("/tmp").mkdir()
        Path("/tmp").chmod(0o1777)
    compileall.compile_dir(RUNTIME / "lib/python3.11/dist-packages/sandbox", quiet=1)


main(int(sys.argv[1]), *sys.argv[2:])
