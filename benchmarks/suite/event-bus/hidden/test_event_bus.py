import pytest
from eventbus import Bus


def noting(calls, name):
    return lambda topic, payload: calls.append(name)


def test_higher_priorities_come_first_across_patterns():
    bus, calls = Bus(), []
    bus.subscribe("a.b", noting(calls, "low"), priority=-1)
    bus.subscribe("a.b", noting(calls, "usual"))
    bus.subscribe("a.*", noting(calls, "high"), priority=5)
    bus.subscribe("*", noting(calls, "other"), priority=9)
    assert bus.publish("a.b") == 3
    assert calls == ["high", "usual", "low"]


def test_ties_keep_the_order_of_subscription():
    bus, calls = Bus(), []
    for name, pattern in enumerate(["a", "*", "a"]):
        bus.subscribe(pattern, noting(calls, name), priority=1)
    bus.publish("a")
    assert calls == [0, 1, 2]


def test_listeners_are_in_the_order_of_calls():
    bus, first, second = Bus(), noting([], 1), noting([], 2)
    bus.subscribe("a", second)
    bus.publish("a")
    bus.subscribe("a", first, priority=1, once=True)
    assert bus.listeners("a") == [first, second]
    bus.publish("a")
    assert bus.listeners("a") == [second]


def test_once_means_one_event_of_any_topic():
    bus, calls = Bus(), []
    bus.subscribe("*", lambda *event: calls.append(event), once=True)
    bus.listeners("b")
    assert [bus.publish("a", 1), bus.publish("b", 2), bus.publish("a", 3)] == [1, 0, 0]
    assert calls == [("a", 1)]


def test_once_holds_when_the_handler_publishes():
    bus, calls = Bus(), []

    def again(topic, payload):
        calls.append(payload)
        if payload == "outer":
            bus.publish(topic, "inner")

    bus.subscribe("a", again, once=True)
    bus.publish("a", "outer")
    assert calls == ["outer"]


def test_once_holds_when_an_earlier_handler_publishes():
    bus, calls = Bus(), []
    bus.subscribe("*", lambda topic, _: calls.append(topic), once=True)
    bus.subscribe("outer", lambda *_: bus.publish("inner"), priority=1)
    assert bus.publish("outer") == 1
    assert calls == ["inner"]


def test_once_holds_when_the_handler_raises():
    bus, calls = Bus(), []
    bus.subscribe("a", lambda *_: 1 / 0, once=True)
    bus.subscribe("a", noting(calls, "next"))
    with pytest.raises(ExceptionGroup):
        bus.publish("a")
    assert bus.publish("a") == 1
    assert calls == ["next", "next"]


def test_once_ends_only_its_own_subscription():
    bus, handler = Bus(), noting([], 1)
    bus.subscribe("a", handler)
    cancel = bus.subscribe("a", handler, once=True)
    assert bus.publish("a") == 2
    cancel()
    assert bus.publish("a") == 1


def test_a_waiting_subscription_can_be_ended_both_ways():
    bus, handler = Bus(), noting([], 1)
    bus.subscribe("a", handler, once=True)()
    bus.subscribe("a", handler, once=True)
    assert bus.unsubscribe(handler) == 1
    assert bus.publish("a") == 0


def test_a_handler_can_subscribe_itself_for_the_next_event():
    bus, calls = Bus(), []

    def renew(topic, payload):
        calls.append(payload)
        if len(calls) < 5:
            bus.subscribe("a", renew, once=True, priority=-len(calls))

    bus.subscribe("a", renew, once=True)
    bus.publish("a", 1)
    bus.publish("a", 2)
    assert calls == [1, 2]


def test_a_copy_keeps_priorities():
    bus, calls = Bus(), []
    bus.subscribe("a", noting(calls, "high"), priority=2)
    other = bus.copy()
    other.subscribe("a", noting(calls, "low"), priority=1)
    other.publish("a")
    assert calls == ["high", "low"]


def test_a_copy_has_its_own_one_time_subscription():
    bus = Bus()
    bus.subscribe("a", noting([], 1), once=True)
    other = bus.copy()
    assert [each.publish("a") for each in (other, other, bus, bus)] == [1, 0, 1, 0]
