import pytest
from click.testing import CliRunner
from structlog import get_logger
from structlog.contextvars import bound_contextvars

from orchestrator.batch.batch import Batch
from orchestrator.cli.main import main
from orchestrator.logs import redact
from tests.support import KEY, SOLVE, rule

log = get_logger("orchestrator.somewhere")


@pytest.mark.parametrize(
    ("variables", "text", "expected"),
    [
        ({"ANTHROPIC_API_KEY": f" {KEY}\n"}, f"key {KEY}.", "key [credential]."),
        ({"CLAUDE_CODE_OAUTH_TOKEN": KEY}, f"b'{KEY}'", "b'[credential]'"),
        ({}, "https://me:p@ss@host/a@b", "https://[credential]@host/a@b"),
        ({}, "https://host/?access_token=abc&x=1", "https://host/?access_token=[credential]&x=1"),
        ({}, "Basic bWU6c2VjcmV0MTIz, Basic usage", "Basic [credential], Basic usage"),
        ({"https_proxy": "http://me:se%2Fcret@proxy:1"}, "was se/cret", "was [credential]"),
        ({"HTTPS_PROXY": "me:pw@proxy:1"}, "via me:pw@proxy:1", "via [credential]proxy:1"),
        ({"SOME_KEY": "a"}, "a plain https://host/path", "a plain https://host/path"),
    ],
)
def test_credentials_are_redacted(monkeypatch, variables, text, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert redact(text) == expected


@pytest.fixture
def crashing(project, monkeypatch):
    """The arguments of a batch that logs two events, and then meets a fault of bench's own."""

    def crash(*_):
        with bound_contextvars(run_id="run-1", phase="plan", attempt=2):
            log.debug("box_started", url="http://me:hunter22@proxy")
            log.warning("box_slow", message="The box is slow.")
        raise ValueError(f"bad header {KEY}")

    monkeypatch.setattr(Batch, "run", crash)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.chdir(project.folder)
    return project.run_args(rule(SOLVE))


def test_an_unexpected_error_names_a_log_with_its_traceback_and_no_credential(project, crashing):
    done = CliRunner().invoke(main, crashing)
    (path,) = project.results.glob("scripted/runs/.logs/*.log")
    assert (done.exit_code, "ValueError" in done.stderr, str(path) in done.stderr) == (
        2,
        True,
        True,
    )
    assert "warning: The box is slow.\n" in done.stderr
    assert "Traceback" not in done.stderr
    assert "box_started" not in done.stderr
    logged = path.read_text()
    assert "event=box_started run_id=run-1 phase=plan attempt=2" in logged
    assert "Traceback" in logged
    assert not [secret for secret in (KEY, "hunter22") if secret in logged + done.stderr]
    assert (path.parent.parent / ".gitignore").read_text() == "*\n"


def test_verbose_shows_every_event_on_stderr(crashing):
    done = CliRunner().invoke(main, ["--verbose", *crashing])
    assert "level=debug event=box_started run_id=run-1 phase=plan attempt=2" in done.stderr
    assert "warning: The box is slow.\n" in done.stderr
    assert "Traceback" in done.stderr
    assert not [secret for secret in (KEY, "hunter22") if secret in done.stderr]
    assert done.stdout == ""


def test_a_batch_that_goes_well_leaves_a_log_and_a_refused_one_leaves_nothing(project):
    project.bench(*project.run_args(rule(SOLVE)), "--workflow=absent", code=2)
    assert not project.results.exists()
    run = project.run(rule(SOLVE))
    logged = (project.results / f"scripted/runs/.logs/{run['evaluation_id']}.log").read_text()
    assert "event=batch_started" in logged
    assert "event=batch_ended" in logged
