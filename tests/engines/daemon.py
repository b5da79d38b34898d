"""A second Docker engine, which sees neither the client's files nor its network."""

import socket
import socketserver
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import docker
import trustme

from tests.support import wait_for

# Without a network namespace of its own, `--bridge=none` would delete the first engine's bridge.
# The TLS socket is made outside the namespace and handed in.
_START = """
set -e
for folder in /run "$1" "$2/data"; do mount -t tmpfs none "$folder"; done
exec 3<&"$3"
cd "$2"
LISTEN_PID=$$ LISTEN_FDS=1 exec dockerd --config-file="$2/daemon.json" --data-root="$2/data" \
  --bridge=none --iptables=false --host="unix://$2/docker.sock" --host=fd:// \
  --tlsverify --tlscacert=ca.pem --tlscert=server.pem --tlskey=server.pem
"""


@contextmanager
def second_engine(unseen):
    """Start an engine on a socket and on loopback TLS. To it, the folder `unseen` is empty."""
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as name,  # A socket's path must be short.
        socket.create_server(("127.0.0.1", 0)) as listener,
        Path(name, "log").open("w") as log,
    ):
        folder = Path(name)
        (folder / "data").mkdir()
        (folder / "daemon.json").write_text("{}")
        _issue_certificates(folder)
        command = ["setpriv", "--pdeathsig=TERM", "unshare", "--mount", "--net", "bash", "-c"]
        command += [_START, "-", unseen, folder, str(listener.fileno())]
        process = subprocess.Popen(command, pass_fds=[listener.fileno()], stdout=log, stderr=log)

        def answers():
            assert process.poll() is None, (folder / "log").read_text()
            with suppress(docker.errors.DockerException):
                return docker.DockerClient(f"unix://{folder}/docker.sock", timeout=600)

        try:
            yield SimpleNamespace(
                client=wait_for(answers),
                folder=folder,
                socket=f"unix://{folder}/docker.sock",
                tls=f"tcp://127.0.0.1:{listener.getsockname()[1]}",
            )
        finally:
            process.terminate()
            process.wait()


@contextmanager
def over_tcp(path):
    """Give the address of a plain TCP port that leads to a socket."""

    def carry(source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.socket(socket.AF_UNIX) as far:
                far.connect(str(path))
                threading.Thread(target=carry, args=(self.request, far), daemon=True).start()
                carry(far, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forward) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"tcp://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def _issue_certificates(folder):
    authority = trustme.CA()
    client = authority.issue_cert("client")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    server = authority.issue_cert("127.0.0.1")
    server.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    client.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    client.private_key_pem.write_to_path(folder / "key.pem")
