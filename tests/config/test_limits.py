import subprocess
import sys

import pytest

from orchestrator.errors import ConfigError

ALMOST = (4 << 20) - 200
FILES = {
    "large.yaml": ("a: " + "b" * (4 << 20), "over 4 MiB"),
    "many.yaml": ("- a\n" * (ALMOST // 4), "over 200,000 keys and values"),
    "many.json": ("[" + "[]," * (ALMOST // 3) + "1]", "over 200,000 keys and values"),
    "strings.json": ("[" + '"é",' * (ALMOST // 5) + "1]", "over 200,000 keys and values"),
    "deep.yaml": ("[" * ALMOST, "nested over 40"),
    "indented.yaml": ("- " * (ALMOST // 2), "nested over 40"),
    "deep.json": ("[" * (ALMOST // 2) + "]" * (ALMOST // 2), "nested over 40"),
    "nested.json": ('{"a":' * 41 + "1" + "}" * 41, "nested over 40"),
    "echo.yaml": (f"a: &a {'b' * (1 << 20)}\nb: [{'*a,' * 1000}]", "MiB of text, with aliases"),
    "chain.yaml": (
        "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 60)),
        "nested over 40",
    ),
}
LOAD = """\
import resource, sys
from pathlib import Path
from orchestrator.config.load import load_benchmark
from orchestrator.errors import ConfigError
resource.setrlimit(resource.RLIMIT_DATA, (300 << 20, 300 << 20))
for name in sys.argv[1:]:
    try:
        load_benchmark(Path(name))
    except ConfigError as error:
        print(error)
"""


def test_a_file_past_a_limit_is_refused_in_bounded_memory(tmp_path):
    for name, (content, _) in FILES.items():
        (tmp_path / name).write_text(content)
    said = subprocess.check_output([sys.executable, "-c", LOAD, *FILES], cwd=tmp_path, text=True)
    for line, (name, (_, message)) in zip(said.splitlines(), FILES.items(), strict=True):
        assert line.startswith(name)
        assert message in line


@pytest.mark.parametrize("form", ["name: a", "test_cases: []"])
def test_a_file_of_noise_gets_a_short_answer(load, form):
    with pytest.raises(ConfigError, match="more problems than these") as caught:
        load(form + "".join(f"\nnoise{n}: 1" for n in range(5000)))
    assert len(str(caught.value).splitlines()) == 31
