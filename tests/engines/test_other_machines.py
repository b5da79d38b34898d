"""Set-ups that this machine may not have: broken credential helpers, old certificates, Windows."""

import datetime
import json
import os
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from structlog.testing import capture_logs
from urllib3.util import ssl_

from orchestrator.engines import connection
from orchestrator.errors import EngineError
from tests.company import Authority, behind_tls


@pytest.fixture
def daemon(tmp_path, monkeypatch):
    """A server that answers every call with its version, and keeps the headers."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            server.headers.append(self.headers)
            self.rfile.read(int(self.headers.get("content-length", 0)))
            self.wfile.write(b'HTTP/1.0 200 OK\r\nContent-Length: 22\r\n\r\n{"ApiVersion": "1.41"}')

        do_GET = do_POST = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.headers = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name in [name for name in os.environ if name.startswith("DOCKER_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "config",
    [
        {"credsStore": "absent"},
        {"credsStore": "locked"},
        {"credHelpers": {"r.test": "locked"}},
        {"credHelpers": {"r.test": "garbled"}},
    ],
)
def test_a_broken_credential_helper_stops_no_build_or_pull(daemon, tmp_path, monkeypatch, config):
    for name, script in {"locked": "echo It is locked; exit 1", "garbled": "echo Hello"}.items():
        (tmp_path / f"docker-credential-{name}").write_text(f"#!/bin/sh\n{script}")
        (tmp_path / f"docker-credential-{name}").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    (tmp_path / "config.json").write_text(json.dumps(config))
    api, _ = connection.connect()
    with capture_logs() as events:
        assert list(api.build(fileobj=b"tar", custom_context=True))
        assert not events
        assert api.pull("r.test/image")
    assert "credential helper failed for r.test" in events[0]["message"]


def test_a_login_goes_to_a_pull_and_not_to_a_build(daemon, tmp_path):
    (tmp_path / "config.json").write_text('{"auths": {"r.test": {"auth": "bWU6cHc="}}}')
    api, _ = connection.connect()
    list(api.build(fileobj=b"tar", custom_context=True))
    api.pull("r.test/image")
    build, pull = daemon.headers[-2:]
    assert "X-Registry-Config" not in build and "X-Registry-Auth" in pull


def authority_without_key_usage():
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=old")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.BasicConstraints(True, None), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    return trustme.CA.from_pem(certificate.public_bytes(pem), private)


def test_an_authority_from_dockers_guide_is_trusted_and_another_is_not(
    daemon, tmp_path, monkeypatch
):
    def as_from_python_3_13(*args, create=ssl_.create_urllib3_context, **options):
        context = create(*args, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    for module in ("urllib3.connection", "orchestrator.engines.connection"):
        monkeypatch.setattr(f"{module}.create_urllib3_context", as_from_python_3_13)
    authority = Authority(tmp_path)
    authority.issuer = authority_without_key_usage()
    authority.client()
    with behind_tls(daemon.server_port, authority.server()) as port:
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{port}")
        monkeypatch.setenv("DOCKER_TLS_VERIFY", "1")
        monkeypatch.setenv("DOCKER_CERT_PATH", str(tmp_path))
        trustme.CA().cert_pem.write_to_path(tmp_path / "ca.pem")
        with pytest.raises(EngineError, match="Check the certificates"):
            connection.connect()
        authority.issuer.cert_pem.write_to_path(tmp_path / "ca.pem")
        assert connection.connect()[0].api_version == "1.41"


@pytest.mark.parametrize(
    "start", ["from orchestrator.cli.main import main; main()", "import claude_workflow_bench"]
)
def test_native_windows_is_sent_to_wsl(start):
    windows = (
        "import sys, click, pydantic; sys.platform = 'win32';"
        "sys.modules.update(dict.fromkeys(['fcntl', 'termios', 'tty', 'pwd', 'resource']))"
    )
    command = [sys.executable, "-c", f"{windows}; {start}", "demo"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode and done.stderr.endswith("run it in WSL 2.\n")
