"""The programs that run in a Kubernetes pod: `python -m sandbox.pod ROLE ...`.

Each public function is one role. The harness is process 1 of one container. The keeper is process 1
of a second container, which shares the volume and the network but no processes, and keeps the files
readable after the harness has ended. The host's `exec` goes only into the keeper's container.

Two sockets join the containers. The link socket passes the host's streams to the harness, and the
harness exits when the lifeline socket closes. Each accepts once, before any Worker exists.

This module imports little, since every `exec` starts it.
"""

from __future__ import annotations

import json
import os
import runpy
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

__all__: list[str] = []

HOST_SECONDS = 300
"""How long a started pod waits for its host."""
_LIFELINE, _LINK = "\0bench-lifeline", "\0bench-link"
_TOOLS = Path("/opt/bench/bin")
_KEEPER_READY = Path("/inputs/keeper")
_PORT = 7000
_STOP, _STAY = signal.SIGUSR1, signal.SIGUSR2


def fill(volume: str, *folders: str) -> None:
    """Copy the image's folders to the volume, so that the pod's user owns them there too."""
    for folder in folders:
        shutil.copytree(f"/{folder}", f"{volume}/{folder}", symlinks=True, dirs_exist_ok=True)


def harness() -> None:
    """Run the harness on the streams of the host's `exec`, which keeps the pod's log empty."""

    def exit_when_lifeline_closes() -> None:
        with suppress(OSError):
            lifeline.recv(1)
        os._exit(0)  # The kernel then kills every other process of the container.

    with _listen(_LIFELINE) as lifeline_server, _listen(_LINK) as link_server:
        try:
            lifeline = lifeline_server.accept()[0]
            threading.Thread(target=exit_when_lifeline_closes, daemon=True).start()
            lender = link_server.accept()[0]
        except TimeoutError:
            sys.exit(f"No host came in {HOST_SECONDS} s.")
    for number, stream in enumerate(socket.recv_fds(lender, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    for name in [name for name in os.environ if name.startswith("KUBERNETES_")]:
        del os.environ[name]
    os.environ.update(json.loads(_read(int.from_bytes(_read(4)))))
    lifeline.sendall(b"!")
    sys.argv[1:] = ["/"]
    runpy.run_module("sandbox", run_name="__main__")


def keep(seconds: str) -> None:
    """Hold the lifeline open. After the harness ends, keep its files readable for a while."""
    # With 0, an evicted pod would count as a success, and its status would lose the reason.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(128 + signal.SIGTERM))
    signal.pthread_sigmask(signal.SIG_BLOCK, {_STOP, _STAY})  # They stay pending until handled.
    _KEEPER_READY.touch()
    lifeline = _dial(_LIFELINE)
    signal.signal(_STOP, lambda *_: lifeline.shutdown(socket.SHUT_WR))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {_STOP})
    with suppress(OSError):
        if not lifeline.recv(1) and _STAY not in signal.sigpending():
            return  # No host came, so there is no work.
        lifeline.recv(1)
    signal.signal(_STOP, signal.SIG_IGN)
    while signal.sigtimedwait({_STAY}, float(seconds)):
        pass


def link() -> None:
    """Lend this `exec`'s streams to the harness, for as long as that lives."""
    with _dial(_LINK) as borrower, suppress(OSError):
        socket.send_fds(borrower, [b"!"], [0, 1, 2])
        borrower.recv(1)


def stop() -> None:
    """Make the keeper close the lifeline, and stay alive afterwards."""
    while not _KEEPER_READY.exists():
        time.sleep(0.05)
    os.kill(1, _STAY)
    os.kill(1, _STOP)


def export(volume: str, folder: str) -> None:
    """Write a tar in length-prefixed chunks. An empty one ends it, so that a cut is detected."""
    os.kill(1, _STAY)
    subprocess.run([_TOOLS / "chmod", "-R", "u+rX", folder], cwd=volume)
    command = [str(_TOOLS / "tar"), "--warning=none", "-cf", "-", folder]
    with subprocess.Popen(command, cwd=volume, env={}, stdout=subprocess.PIPE) as tar:
        assert tar.stdout
        while chunk := tar.stdout.read(1 << 18):
            os.kill(1, _STAY)
            sys.stdout.buffer.write(len(chunk).to_bytes(4) + chunk)
    if tar.returncode:
        sys.exit(f"tar could not read all of /{folder}.")
    sys.stdout.buffer.write(bytes(4))
    sys.stdout.flush()
    sys.stdin.read()  # A runtime may drop the unsent output of a process that has ended.


def listen() -> None:
    """Listen on a port, as the target of the network policy test."""
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    both = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    with socket.create_server(("", _PORT), family=family, dualstack_ipv6=both):
        time.sleep(3 * HOST_SECONDS)


def reach(address: str) -> None:
    """Print whether a pod that listens can be reached."""
    for _ in range(3):
        with suppress(OSError), socket.create_connection((address, _PORT), timeout=1):
            sys.stdout.write("true")
            return
        time.sleep(0.3)
    sys.stdout.write("false")


def show(path: str) -> None:
    sys.stdout.write(Path(path).read_text())


def _listen(name: str) -> socket.socket:
    server = socket.socket(socket.AF_UNIX)
    server.bind(name)
    server.listen()
    server.settimeout(HOST_SECONDS)
    return server


def _dial(name: str) -> socket.socket:
    client, deadline = socket.socket(socket.AF_UNIX), time.monotonic() + 60
    while client.connect_ex(name):
        if time.monotonic() > deadline:
            sys.exit("The harness did not start.")
        time.sleep(0.05)
    return client


def _read(size: int) -> bytes:
    """Read exactly `size` bytes from stdin, unbuffered, since the link's bytes follow."""
    data = b""
    while len(data) < size:
        data += os.read(0, size - len(data)) or sys.exit("The host has gone.")
    return data


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
