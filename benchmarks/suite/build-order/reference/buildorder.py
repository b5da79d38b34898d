"""Orders names after their dependencies."""

import heapq
from collections import defaultdict
from collections.abc import Iterable

Graph = dict[str, list[str]]


class CycleError(Exception):
    def __init__(self, cycle: list[str]) -> None:
        super().__init__(" -> ".join(cycle))
        self.cycle = cycle


def order(graph: Graph, targets: Iterable[str] | None = None) -> list[str]:
    waiting: dict[str, set[str]] = {}
    users = defaultdict(list)
    todo = list(graph) if targets is None else _known(graph, targets)
    while todo:
        name = todo.pop()
        if name not in waiting:
            waiting[name] = set(graph.get(name, []))
            for need in waiting[name]:
                users[need].append(name)
                todo.append(need)
    ready = sorted(name for name, needs in waiting.items() if not needs)
    done = []
    while ready:
        name = heapq.heappop(ready)
        done.append(name)
        del waiting[name]
        for user in users[name]:
            waiting[user].remove(name)
            if not waiting[user]:
                heapq.heappush(ready, user)
    if waiting:
        raise CycleError(_cycle(waiting))
    return done


def stages(graph: Graph, targets: Iterable[str] | None = None) -> list[list[str]]:
    depth: dict[str, int] = {}
    groups = defaultdict(list)
    for name in order(graph, targets):
        depth[name] = max((depth[need] + 1 for need in graph.get(name, [])), default=0)
        groups[depth[name]].append(name)
    return [sorted(groups[number]) for number in sorted(groups)]


def affected(graph: Graph, changed: Iterable[str]) -> list[str]:
    stale = set(_known(graph, changed))
    names = order(graph)
    for name in names:
        if stale.intersection(graph.get(name, [])):
            stale.add(name)
    return [name for name in names if name in stale]


def _known(graph: Graph, names: Iterable[str]) -> list[str]:
    given = list(names)
    if unknown := set(given).difference(graph, *graph.values()):
        raise KeyError(min(unknown))
    return given


def _cycle(waiting: dict[str, set[str]]) -> list[str]:
    seen: dict[str, int] = {}
    name = min(waiting)
    while name not in seen:
        seen[name] = len(seen)
        name = min(waiting[name])
    ring = list(seen)[seen[name] :]
    first = ring.index(min(ring))
    return ring[first:] + ring[: first + 1]
