"""What runs in a Kubernetes pod: `python -m sandbox.pod ROLE ...`.

The harness is process 1 of one container. The keeper is process 1 of another, which shares the
volume and the network, and none of the processes. The host's `exec` goes only into the keeper's.
The two sockets between them each accept once, before any Worker exists.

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
_HEEDS_SIGNALS = Path("/inputs/keeper")
_PORT = 7000
_STOP, _STAY = signal.SIGUSR1, signal.SIGUSR2


def fill(volume: str, *folders: str) -> None:
    """Copy the image's folders to the volume, so that they are the user's, as in the image."""
    for folder in folders:
        shutil.copytree(f"/{folder}", f"{volume}/{folder}", symlinks=True, dirs_exist_ok=True)


def harness() -> None:
    """Take the streams of the host's `exec` as our own, and so keep the pod's log empty."""

    def end_with_the_lifeline() -> None:
        with suppress(OSError):
            lifeline.recv(1)
        os._exit(0)  # The kernel then kills every other process of the container.

    with _listen(_LIFELINE) as first, _listen(_LINK) as second:
        try:
            lifeline = first.accept()[0]
            threading.Thread(target=end_with_the_lifeline, daemon=True).start()
            lender = second.accept()[0]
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
    """Hold the harness's lifeline. Once it has ended, keep its files readable for a while."""
    # With 0, an evicted pod would count as a success, and its status would lose the reason.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(128 + signal.SIGTERM))
    signal.pthread_sigmask(signal.SIG_BLOCK, {_STOP, _STAY})  # They wait until they can be met.
    _HEEDS_SIGNALS.touch()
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
    while not _HEEDS_SIGNALS.exists():
        time.sleep(0.05)
    os.kill(1, _STAY)
    os.kill(1, _STOP)


def export(volume: str, folder: str) -> None:
    """Write a tar in counted pieces. An empty one ends it, so that a cut is never an end."""
    os.kill(1, _STAY)
    subprocess.run([_TOOLS / "chmod", "-R", "u+rX", folder], cwd=volume)
    command = [str(_TOOLS / "tar"), "--warning=none", "-cf", "-", folder]
    with subprocess.Popen(command, cwd=volume, env={}, stdout=subprocess.PIPE) as tar:
        assert tar.stdout
        while piece := tar.stdout.read(1 << 18):
            os.kill(1, _STAY)
            sys.stdout.buffer.write(len(piece).to_bytes(4) + piece)
    if tar.returncode:
        sys.exit(f"tar could not read all of /{folder}.")
    sys.stdout.buffer.write(bytes(4))
    sys.stdout.flush()
    sys.stdin.read()  # A runtime may drop the unsent output of a process that has ended.


def listen() -> None:
    """Be the far end of a test of the network policy."""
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
    client, give_up = socket.socket(socket.AF_UNIX), time.monotonic() + 60
    while client.connect_ex(name):
        if time.monotonic() > give_up:
            sys.exit("The harness did not start.")
        time.sleep(0.05)
    return client


def _read(size: int) -> bytes:
    """Read no byte more than asked for: the link follows."""
    data = b""
    while len(data) < size:
        data += os.read(0, size - len(data)) or sys.exit("The host has gone.")
    return data


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
