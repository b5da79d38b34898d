import asyncio

import pytest

from orchestrator.agents.claude import Agent
from orchestrator.agents.developer import Developer
from orchestrator.config.load import load_benchmark
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.upstreams.anthropic import AnthropicUpstream
from orchestrator.gateway.upstreams.base import Caller
from sandbox import contract as c
from tests.support import KEY, SOLVE, lines, phases, rule

ANSWERS = [{"match": "database", "reply": "SQLite"}]


@pytest.fixture
def talk(project, endpoint):
    """Put messages to a Developer, and return its answers and its log."""

    def talk(messages, *replies, **settings):
        project.benchmark(brief="THE-BRIEF", developer={"answers": ANSWERS} | settings)
        benchmark = load_benchmark(project.folder / "bench.yaml")
        endpoint.play(*replies or [rule({"status": 500}, agent="developer")])
        gateway = Gateway(
            AnthropicUpstream({"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": endpoint.url})
        )
        ledger, log = Ledger(project.folder / "ledger"), project.folder / "log"
        agent = Agent(gateway, "claude-haiku-5-5", Caller(agent="developer"), ledger)
        developer = Developer(benchmark.developer, benchmark.tasks[0], agent, log)

        async def scenario():
            answers = [await developer.answer(message) for message in messages]
            await gateway.close()
            return answers

        return asyncio.run(scenario()), lines(log), developer.notes

    return talk


def asking(text, *labels):
    options = [c.Option(label=label) for label in labels]
    return c.Questions(questions=[c.Question(text=text, options=options)])


def saying(text, edited=False):
    return c.TurnEnded(text=text, edited=edited)


def model(prompt="", **answer):
    return rule({"answer": answer}, agent="developer", prompt=prompt)


@pytest.mark.parametrize(
    ("text", "labels", "answer"),
    [
        ("Which?", ["A", "B (Recommended)"], "B (Recommended)"),
        ("Which?", ["A (not recommended)", "B (recommended)"], "B (recommended)"),
        ("Which?", ["A", "B"], "A"),
        ("Which Database?", ["A (Recommended)", "B"], "SQLite"),
    ],
)
def test_the_rules_choice(talk, endpoint, text, labels, answer):
    (given,), _, _ = talk([asking(text, *labels)], mode="rules")
    assert (given.answers, endpoint.requests) == ({text: answer}, [])


def test_the_rules_answer_prose_only_when_the_worker_waits_and_only_so_often(talk):
    turns = [
        saying("Done."),
        saying("Done. Shall I add more?", edited=True),
        saying("Done. It uses a database.", edited=True),
        saying("Name the database to use."),
        saying("**Tabs or spaces?**\n1. Tabs\n2. Spaces"),
        saying("Sure?"),
    ]
    replies, log, notes = talk(turns, mode="rules", max_replies=2)
    assert [r.text and r.text[:6] for r in replies] == [None, None, None, "SQLite", "Decide", None]
    assert [entry["kind"] for entry in log][3:] == ["reply", "reply", "max_replies"]
    assert "`developer.max_replies` (2)" in notes["max_replies"]


def test_configured_answers_come_before_the_model(talk, endpoint):
    (chosen, reply), log, _ = talk([asking("A database?", "A", "B"), saying("Which database?")])
    assert (chosen.answers, reply.text) == ({"A database?": "SQLite"}, "SQLite")
    assert ([entry["by"] for entry in log], endpoint.requests) == (["answers"] * 2, [])


@pytest.mark.parametrize(("mode", "other"), [("model", "Two"), ("rules", "Decide")])
def test_a_configured_answer_does_not_swallow_the_other_questions(talk, mode, other):
    split = [{"question": q, "answer": "Two"} for q in ("Which database?", "How many?")]
    asked = [saying("**Which database?** How many?")]
    (reply,), log, _ = talk(asked, model(state="question", answers=split), mode=mode)
    assert [(each["answer"][:6], each["by"]) for each in log] == [
        ("SQLite", "answers"),
        (other, mode),
    ]
    assert "SQLite" in reply.text
    assert other in reply.text


def test_an_open_question_is_not_taken_for_done_when_the_money_runs_out(project):
    project.benchmark(developer={}, defaults={"max_budget_usd": 1})
    dear = {"text": "Tell me the format.", "usage": {"output_tokens": 200_000}}
    answer = model(state="question", answers=[{"answer": "JSON"}])
    assert project.run(rule(SOLVE, dear), answer).ending == ("budget", "partial", 100)


def test_the_brief_can_come_out_only_as_the_answer_to_a_question(talk, endpoint):
    blurted = [{"question": "-", "answer": "THE-BRIEF"}]
    (_, nudge, command), _, _ = talk(
        [c.PlanReview(plan="A plan"), saying("Half way."), saying("What next?")],
        model("assistant's plan", approved=True),
        model(r"BEGIN \w+\nHalf way", state="unfinished", answers=blurted),
        model(state="question", answers=[{"question": "What next?", "answer": "/mine:build"}]),
    )
    assert ["THE-BRIEF" in body for body in endpoint.bodies("developer")] == [False, True, True]
    assert nudge.text == "Go on, and finish this step."
    assert command.text == "- What next? /mine:build", "never a command"
    assert [tool["name"] for tool in endpoint.requests[0].parsed["tools"]] == ["StructuredOutput"]


def test_a_plan_is_not_sent_back_for_ever(talk):
    plans = [c.PlanReview(plan="A plan")] * 2
    reviews, _, notes = talk(plans, model(approved=False, feedback="No."), max_replies=1)
    assert ([review.approved for review in reviews], list(notes)) == (
        [False, True],
        ["max_replies"],
    )


@pytest.mark.parametrize("reply", [{"status": 404}, {"text": "Hm."}, {"answer": {"answers": []}}])
def test_if_its_model_fails_the_rules_answer_and_that_is_logged(talk, reply):
    (given,), log, notes = talk([asking("Which?", "A")], rule(reply, agent="developer", loop=True))
    assert given.answers == {"Which?": "A"}
    assert [(each["kind"], each["by"]) for each in log] == [
        ("fallback", "rules"),
        ("question", "rules"),
    ]
    assert "fell back on the rules" in notes["fallback"]


@pytest.mark.parametrize(("brief", "score"), [(None, 100), ("THE-BRIEF", None)])
def test_a_run_has_no_score_if_the_services_failure_kept_the_brief_from_it(project, brief, score):
    project.benchmark(brief=brief, developer={})
    script = (
        rule({"status": 404}, agent="developer", loop=True),
        rule({"text": "Which name?"}, SOLVE),
    )
    run = project.run(*script, code=0 if score else 3)
    assert run["score"] == score
    assert score or "only the Developer's model knows the brief" in run["detail"]


@pytest.mark.parametrize(("more", "score"), [([], 100), (["build"], None)])
def test_a_question_after_edits_needs_the_brief_unless_it_closes_the_run(project, more, score):
    steps = [
        {"name": n, "permission_mode": "acceptEdits", "prompt": "{{prompt}}"}
        for n in ("spec", *more)
    ]
    project.benchmark(brief="THE-BRIEF", developer={}, workflows=phases(*steps))
    down = rule({"status": 404}, agent="developer", loop=True)
    run = project.run(down, rule(SOLVE, {"text": "Which name?"}), code=0 if score else 3)
    assert run["score"] == score


def test_waiting_for_a_slot_and_between_tries_is_not_the_runs_time(endpoint, tmp_path):
    endpoint.play(rule({"status": 500}, agent="judge"))
    gateway = Gateway(
        AnthropicUpstream({"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": endpoint.url})
    )
    agent = Agent(gateway, "claude-haiku-5-5", Caller(agent="judge"), Ledger(tmp_path / "ledger"))

    async def scenario():
        while not gateway.agent_slots.locked():
            await gateway.agent_slots.acquire()
        agent.clock.start()
        asking = asyncio.create_task(agent.ask("System", "Text", {"type": "object"}))
        await asyncio.sleep(1)
        for_a_slot = agent.clock.waited
        gateway.agent_slots.release()
        while len(endpoint.requests) < 2:
            await asyncio.sleep(0.1)
        asking.cancel()
        await asyncio.gather(asking, gateway.close(), return_exceptions=True)
        return for_a_slot, agent.clock.waited

    for_a_slot, in_all = asyncio.run(scenario())
    assert for_a_slot > 0.5
    assert in_all > for_a_slot + 2


def test_its_tokens_count_and_its_brief_stays_out_of_the_box(isolated, endpoint):
    isolated.benchmark(brief="THE-BRIEF", developer={})
    search = {"bash": "grep -rs 'THE-BRIE[F]' /work /inputs /home /out /tmp; env"}
    isolated.use(endpoint, rule(SOLVE, search), model(state="done"))
    run = isolated.run()
    assert set(run["metrics"]["tokens_by_agent"]) == {"worker", "developer"}
    assert (run["metrics"]["total_tokens"], run["metrics"]["turn_count"]) == (endpoint.tokens, 3)
    assert "THE-BRIEF" not in "".join(endpoint.bodies())
