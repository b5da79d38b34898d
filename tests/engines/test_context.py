import json

import pytest

from orchestrator.engines.context import BuildContext
from orchestrator.errors import ConfigError
from tests.support import write_files

BASELINE = json.dumps({"format": 1, "workflow_name": "direct"})


def files(context):
    return [
        name
        for name in context.names
        if not (context.root / name).is_dir() and name != ".dockerignore"
    ]


def test_hidden_files_their_copies_and_results_stay_out(tmp_path):
    kept = {
        "Dockerfile": "",
        "src/a.py": "",
        "src/api-v1.json": "{}",
        "runs/a": "",
        "ml/train.py": "",
        "keep.log": "",
    }
    write_files(tmp_path, kept | {".dockerignore": "# logs\n/*.log\n!keep.log"})
    (tmp_path / "link").symlink_to("hidden/test_a.py")
    hidden = [tmp_path / name for name in ("bench.yaml", "hidden", "src/test_b.py")]
    before = BuildContext(tmp_path / "Dockerfile", hidden).digest()
    unwanted = ["a.log", "bench.yaml", "hidden/test_a.py", "src/test_b.py", ".git/objects/pack"]
    unwanted += [
        "src/__pycache__/test_b.pyc",
        "out/calc/runs/1/work.tgz",
        "out/calc/notes",
        "new/calc/runs/.lock",
        "ml/runs/1",
    ]
    write_files(tmp_path, dict.fromkeys(unwanted, "secret"))
    write_files(
        tmp_path,
        {
            "new/calc/runs/.gitignore": "*\n",
            "ml/runs/.gitignore": "*\n",
            "out/calc/direct-v2.json": BASELINE,
            "old/x/direct-v1.0.0.json": BASELINE,
        },
    )
    context = BuildContext(tmp_path / "Dockerfile", hidden)
    assert files(context) == sorted([*kept, "link"])
    assert context.digest() == before


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_the_images_that_a_build_starts_from(tmp_path, encoding, newline):
    dockerfile = """ARG TAG="12"
    ARG OTHER
    # FROM comment
    from --platform=linux/amd64 \\
        debian:${TAG} as Build
    FROM ${OTHER:-ubuntu}
    COPY --from=build /a /a
    COPY --chown=1 --from=tools:1 /a /a
    COPY --from=0 /a /a
    FROM scratch
    FROM build
    """
    for name, text in {"Dockerfile": dockerfile, ".dockerignore": "a\n", "a": ""}.items():
        (tmp_path / name).write_text(text, encoding=encoding, newline=newline)
    context = BuildContext(tmp_path / "Dockerfile", [])
    assert (context.parents(), files(context)) == (
        ["debian:12", "ubuntu", "tools:1"],
        ["Dockerfile"],
    )


def test_ignore_rules_that_cannot_be_read_are_refused(tmp_path):
    (tmp_path / ".dockerignore").write_text("secret", encoding="utf-16")
    with pytest.raises(ConfigError, match="Save it as UTF-8"):
        BuildContext(tmp_path / "Dockerfile", [])


def test_a_heredoc_is_refused_by_name_and_a_shift_is_not(tmp_path):
    write_files(tmp_path, {"Dockerfile": "FROM a\nRUN python3 <<'END'\nfrom os import sep\nEND\n"})
    with pytest.raises(ConfigError, match="heredoc, which needs BuildKit"):
        BuildContext(tmp_path / "Dockerfile", []).parents()
    write_files(tmp_path, {"Dockerfile": "FROM a\nRUN echo $((1<<N))\n"})
    assert BuildContext(tmp_path / "Dockerfile", []).parents() == ["a"]
