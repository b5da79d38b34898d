"""A company's network on loopback: a private authority, TLS servers, and a proxy with a login."""

import base64
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from urllib.parse import quote, urlsplit

import trustme

PASSWORD = "pa/ss wörd#51c9"
LOGIN = base64.b64encode(f"me:{PASSWORD}".encode()).decode()


class Authority:
    """A certificate authority, whose own certificate is in `file`."""

    def __init__(self, folder):
        self.folder, self.issuer = folder, trustme.CA()
        self.file = str(folder / "authority.pem")
        self.issuer.cert_pem.write_to_path(self.file)

    def server(self, *, wants_client=False):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.issuer.issue_cert("127.0.0.1", "*.corp.test").configure_cert(tls)
        if wants_client:
            self.issuer.configure_trust(tls)
            tls.verify_mode = ssl.CERT_REQUIRED
        return tls

    def client(self):
        """Return the variables for a client certificate."""
        issued = self.issuer.issue_cert("me@corp.test")
        issued.cert_chain_pems[0].write_to_path(self.folder / "cert.pem")
        issued.private_key_pem.write_to_path(self.folder / "key.pem")
        return {
            "CLAUDE_CODE_CLIENT_CERT": str(self.folder / "cert.pem"),
            "CLAUDE_CODE_CLIENT_KEY": str(self.folder / "key.pem"),
        }


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def handle_error(self, *_):
        """Tests cut connections and refuse certificates on purpose."""


@contextmanager
def _serving(handle, tls):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            near = self.request
            if tls:
                near = tls.wrap_socket(near, server_side=True, do_handshake_on_connect=False)
                try:
                    near.do_handshake()
                except ssl.SSLError:  # Closing at once could reset the alert away.
                    while socket.socket.recv(near, 1 << 16):
                        pass
                    raise
            with near:
                handle(near)

    with _Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def _join(near, port, first=b""):
    def carry(source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            socket.socket.shutdown(sink, socket.SHUT_WR)

    with socket.create_connection(("127.0.0.1", port)) as far:
        far.sendall(first)
        threading.Thread(target=carry, args=(near, far), daemon=True).start()
        carry(far, near)


def _read_head(near):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := near.recv(1)):
        head += byte
    return head.decode()


def behind_tls(port, tls):
    """Give a port at which a plain server on loopback is served over TLS."""
    return _serving(lambda near: _join(near, port), tls)


def echo(tls=None):
    """Give the port of a server that answers a request with all that it was sent."""

    def handle(near):
        seen = _read_head(near).encode()
        near.settimeout(0.1)
        with suppress(TimeoutError):
            while data := near.recv(1 << 16):
                seen += data
        near.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(seen), seen))

    return _serving(handle, tls)


class CompanyProxy:
    """A proxy that wants a login. To it alone, every name means 127.0.0.1."""

    def __init__(self, tls=None):
        self.seen = []
        self._scheme = "https" if tls else "http"
        self._server = _serving(self._handle, tls)

    def __enter__(self):
        self.address = f"127.0.0.1:{self._server.__enter__()}"
        self.url = f"{self._scheme}://me:{quote(PASSWORD, safe='')}@{self.address}"
        return self

    def __exit__(self, *error):
        self._server.__exit__(*error)

    def _handle(self, near):
        head = _read_head(near)
        method, target, _ = head.split(" ", 2)
        login = f"Proxy-Authorization: Basic {LOGIN}\r\n"
        if login not in head:
            near.sendall(f"HTTP/1.1 407 Who\r\nContent-Length: {len(head)}\r\n\r\n{head}".encode())
            while near.recv(1 << 16):
                pass
            return
        self.seen.append(f"{method} {target}")
        if method == "CONNECT":
            near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            _join(near, urlsplit(f"//{target}").port)
        else:
            url = urlsplit(target)
            head = head.replace(login, "").replace(f"http://{url.netloc}", "", 1)
            _join(near, url.port, head.encode())
