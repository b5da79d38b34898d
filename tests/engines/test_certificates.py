"""An image's build trusts what the host trusts."""

import pytest
import trustme

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.certificates import write_host_certificates
from orchestrator.engines.docker import DockerEngine


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    authority = trustme.CA()
    file = tmp_path / "authority.pem"
    file.write_bytes(authority.private_key_pem.bytes() + authority.cert_pem.bytes())
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(file))
    return authority.cert_pem.bytes().decode()


def test_certificates_enter_the_context_and_keys_do_not(tmp_path, certificate):
    write_host_certificates(tmp_path)
    copied = next(tmp_path.glob("*.crt")).read_text()
    assert certificate in copied and "PRIVATE KEY" not in copied


@pytest.mark.slow
def test_set_up_finds_the_certificate_and_the_recipe_ignores_it(image, certificate, monkeypatch):
    line = certificate.splitlines()[-3]
    settings = SandboxSettings(setup=[f"grep -F '{line}' $PIP_CERT"])
    (first := DockerEngine(settings)).prepare()
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    (second := DockerEngine(settings)).prepare()
    assert (first.recipe, first.image) == (second.recipe, second.image)
