import pytest
from ratelimit import RateLimiter


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def make(limit, *spendings):
    clock = Clock()
    limiter = RateLimiter(limit, 10, clock)
    for time, cost in spendings:
        clock.now = time
        assert limiter.allow("a", cost)
    return limiter, clock


def test_each_key_has_its_own_limit():
    limiter, _ = make(2)
    assert [limiter.allow(key) for key in "aaabbb"] == [True, True, False] * 2


def test_units_return_exactly_after_the_window():
    limiter, clock = make(1, (0, 1))
    clock.now = 9.75
    assert not limiter.allow("a")
    clock.now = 10
    assert limiter.allow("a")


def test_the_window_slides():
    limiter, clock = make(5, (1, 2), (9, 3))
    seen = []
    for time in (10, 11, 18, 19, 500):
        clock.now = time
        seen.append(limiter.remaining("a"))
    assert seen == [0, 2, 2, 5, 5]


def test_a_refusal_spends_nothing():
    limiter, clock = make(5, (0, 3))
    clock.now = 5
    assert not limiter.allow("a", cost=3)
    assert limiter.remaining("a") == 2
    clock.now = 10
    assert limiter.allow("a", cost=5)


@pytest.mark.parametrize(("cost", "wait"), [(1, 0), (2, 4.5), (4, 6.5), (6, 8.5)])
def test_retry_after_waits_for_enough_units(cost, wait):
    limiter, clock = make(6, (0, 1), (2, 2), (4, 2))
    clock.now = 5.5
    assert limiter.retry_after("a", cost) == pytest.approx(wait)
    assert limiter.remaining("a") == 1
    clock.now += wait
    assert limiter.allow("a", cost)


def test_a_clock_that_steps_back_stands_still_for_all_keys():
    limiter, clock = make(1, (100, 1))
    clock.now = 50
    assert limiter.retry_after("a") == pytest.approx(10)
    assert limiter.allow("b")
    clock.now = 109
    assert not limiter.allow("b")


def test_reset_forgets_one_key():
    limiter, _ = make(2, (0, 2))
    limiter.allow("b")
    limiter.reset("a")
    limiter.reset("unknown")
    assert [limiter.remaining("a"), limiter.remaining("b")] == [2, 1]


def test_active_keys_are_those_whose_units_count():
    limiter, clock = make(2, (0, 1))
    clock.now = 5
    limiter.allow("b")
    limiter.remaining("c")
    limiter.retry_after("d")
    assert limiter.active_keys() == {"a", "b"}
    clock.now = 10
    assert limiter.active_keys() == {"b"}


def test_bad_settings_are_refused():
    for limit, window in [(0, 1), (1, 0), (1, -1)]:
        with pytest.raises(ValueError):
            RateLimiter(limit, window, Clock())


def test_impossible_costs_are_refused():
    limiter, _ = make(3)
    for method in (limiter.allow, limiter.retry_after):
        for cost in (0, -1, 4):
            with pytest.raises(ValueError):
                method("a", cost)
