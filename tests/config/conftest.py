import pytest

from orchestrator.config.load import load_benchmark


@pytest.fixture
def load(tmp_path):
    def load(content, name="bench.yaml", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_benchmark(path, **options)

    return load
