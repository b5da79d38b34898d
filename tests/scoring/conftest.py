import pytest

from tests.scoring.helpers import QuickProject


@pytest.fixture
def project(tmp_path):
    return QuickProject(tmp_path, "--local")


@pytest.fixture
def isolated(tmp_path, image):
    return QuickProject(tmp_path, "--isolated")
