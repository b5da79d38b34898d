import pytest

from orchestrator.agents.developer import RulesDeveloper
from orchestrator.config.schema import DeveloperSettings
from sandbox import contract as c
from tests.support import lines


@pytest.fixture
def developer(tmp_path):
    settings = DeveloperSettings(max_replies=2, answers=[{"match": "database", "reply": "SQLite"}])
    return RulesDeveloper(settings, tmp_path / "log")


@pytest.mark.parametrize(
    ("text", "labels", "answer"),
    [
        ("Which?", ["A", "B (Recommended)"], "B (Recommended)"),
        ("Which?", ["A (not recommended)", "B (recommended)"], "B (recommended)"),
        ("Which?", ["A", "B"], "A"),
        ("Which Database?", ["A (Recommended)", "B"], "SQLite"),
    ],
)
def test_choice(developer, text, labels, answer):
    question = c.Question(text=text, options=[c.Option(label=label) for label in labels])
    assert developer.answer(c.Questions(questions=[question])).answers == {text: answer}


def test_prose_is_answered_only_when_the_worker_waits_and_only_so_often(developer, tmp_path):
    def reply(text, edited=False):
        return developer.answer(c.TurnEnded(text=text, edited=edited)).text

    assert reply("Done.") is None
    assert reply("Done. Shall I add more?", edited=True) is None
    assert reply("Done. It uses a database.", edited=True) is None
    assert reply("Name the database to use.") == "SQLite"
    assert reply("**Tabs or spaces?**\n1. Tabs\n2. Spaces").startswith("Decide")
    assert reply("Sure?") is None
    assert [entry["kind"] for entry in lines(tmp_path / "log")] == ["reply", "reply", "max_replies"]
