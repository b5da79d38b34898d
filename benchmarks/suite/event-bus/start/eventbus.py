"""Publish and subscribe within one thread.

A pattern is a topic such as `order.paid`, or has `*` in place of whole words: `order.*`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Handler = Callable[[str, Any], object]


@dataclass(eq=False)
class _Subscription:
    pattern: str
    handler: Handler


class Bus:
    def __init__(self) -> None:
        self._subscriptions: list[_Subscription] = []
        self._routes: dict[str, list[_Subscription]] = {}

    def subscribe(self, pattern: str, handler: Handler) -> Callable[[], None]:
        """Call `handler(topic, payload)` for matching events. A handler may subscribe many times.

        Returns a function that ends this one subscription, and does nothing if it has ended.
        """
        subscription = _Subscription(pattern, handler)
        self._subscriptions.append(subscription)
        self._routes.clear()
        return lambda: self._end(subscription)

    def unsubscribe(self, handler: Handler) -> int:
        """End every subscription of the handler, and return how many there were."""
        found = [each for each in self._subscriptions if each.handler == handler]
        for subscription in found:
            self._end(subscription)
        return len(found)

    def listeners(self, topic: str) -> list[Handler]:
        """Return the handlers that an event would reach, in the order of their calls."""
        return [subscription.handler for subscription in self._route(topic)]

    def publish(self, topic: str, payload: Any = None) -> int:
        """Call the handlers, and return how many were called.

        Handlers may use the bus. An event that they publish is delivered at once. A subscription
        that they make misses the current event, and one that has ended is not called any more.
        If handlers raise, the others still run, and then an ExceptionGroup is raised.
        """
        called = 0
        errors = []
        for subscription in self._route(topic):
            if subscription not in self._subscriptions:
                continue
            called += 1
            try:
                subscription.handler(topic, payload)
            except Exception as error:
                errors.append(error)
        if errors:
            raise ExceptionGroup(f"handlers of {topic} failed", errors)
        return called

    def copy(self) -> "Bus":
        """Return an independent bus with the same subscriptions."""
        other = Bus()
        for each in self._subscriptions:
            other.subscribe(each.pattern, each.handler)
        return other

    def _route(self, topic: str) -> list[_Subscription]:
        if topic not in self._routes:
            found = [each for each in self._subscriptions if _matches(each.pattern, topic)]
            self._routes[topic] = found
        return self._routes[topic]

    def _end(self, subscription: _Subscription) -> None:
        if subscription in self._subscriptions:
            self._subscriptions.remove(subscription)
            self._routes.clear()


def _matches(pattern: str, topic: str) -> bool:
    wanted, words = pattern.split("."), topic.split(".")
    return len(wanted) == len(words) and all(
        want in ("*", word) for want, word in zip(wanted, words, strict=True)
    )
