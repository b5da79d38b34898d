import pytest

from tests.stored import Stored


@pytest.fixture
def stored(project):
    return Stored(project)
