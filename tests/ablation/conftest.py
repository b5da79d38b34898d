from itertools import count

import pytest

from orchestrator.ablation.variants import take_apart
from orchestrator.app.loading import load_inputs
from orchestrator.store.results import Results


@pytest.fixture
def subject(project, tmp_path_factory):
    """Takes apart the workflow `flow`. With keys, it first writes a benchmark file with them."""
    numbers = count()

    def subject(flow=None, **keys):
        if flow is not None:
            project.benchmark(workflows={"flow": {"type": "direct"} | flow}, **keys)
        benchmark = load_inputs(project.folder / "bench.yaml").narrow(["flow"])
        results = Results(project.folder / "results", "calc", scripted=False)
        return take_apart(benchmark, results, tmp_path_factory.mktemp(f"scratch{next(numbers)}"))

    return subject
