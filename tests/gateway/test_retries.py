import time

from orchestrator.gateway.clock import Clock
from orchestrator.gateway.faults import Fault
from orchestrator.gateway.loops import LoopDetector
from orchestrator.gateway.retries import ERROR_TRIES, RetryPolicy


def test_a_rate_limit_holds_the_whole_batch_back_and_an_error_only_its_request():
    retry_policy, now = RetryPolicy(), time.monotonic()
    assert retry_policy.retry_at(Fault("", 500), {}, 1, now) > now > retry_policy.paused_until
    assert (
        retry_policy.retry_at(Fault("", 429), {"retry-after": "30"}, 1, now)
        == retry_policy.paused_until
    )
    assert retry_policy.paused_until >= now + 30


def test_what_is_given_up():
    retry_policy, now = RetryPolicy(60), time.monotonic()
    assert retry_policy.retry_at(Fault("", 404), {}, 1, now) is None
    assert retry_policy.retry_at(Fault("", 500), {}, ERROR_TRIES, now) is None
    assert retry_policy.abandoned_rate_limit is None
    assert retry_policy.retry_at(Fault("limit", 429), {"retry-after": "3600"}, 1, now) is None
    assert retry_policy.abandoned_rate_limit.text == "limit"


def test_waits_that_overlap_are_left_out_once(monkeypatch):
    times = [100]
    monkeypatch.setattr("time.monotonic", lambda: times[-1])
    clock = Clock()
    clock.start()
    clock.exclude(102, 110)
    clock.exclude(105, 112)
    times.append(108)
    assert (clock.elapsed, clock.waited) == (2, 6)
    times.append(115)
    assert (clock.elapsed, clock.waited) == (5, 10)


def test_a_step_that_recurs_among_new_ones_or_brings_news_is_no_loop():
    loops = LoopDetector()
    steps = [step for name in "abc" for step in (("status", "clean"), (f"read {name}", ""))]
    steps += [("tail log", word) for word in ("compiling", "1 of 9", "2 of 9")]
    assert {loops.count_step(*step) for step in steps} == {1}
    assert [loops.count_step("pytest", f"1 failed in 0.{n}s") for n in range(3)] == [1, 2, 3]
