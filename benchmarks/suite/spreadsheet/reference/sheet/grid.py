"""The cells of a sheet."""

from collections.abc import Callable
from typing import Any

from .address import Cell, parse_address
from .evaluate import Error, evaluate
from .formula import Corner, cells_read, parse, rewrite

Content = float | str | None
Move = Callable[[list[Corner]], list[Corner]]


class Sheet:
    def __init__(self) -> None:
        self._cells: dict[Cell, Content] = {}

    def set(self, address: str, content: Content) -> None:
        if _is_formula(content):
            parse(content)
        self._cells[parse_address(address)] = content

    def content(self, address: str) -> Content:
        return self._cells.get(parse_address(address))

    def value(self, address: str) -> Content:
        wanted = parse_address(address)
        values: dict[Cell, Any] = {}
        started = set()
        todo = [(wanted, False)]
        while todo:
            cell, inputs_ready = todo.pop()
            content = self._cells.get(cell)
            if not _is_formula(content):
                values[cell] = content
            elif inputs_ready:
                values[cell] = evaluate(parse(content), values)
            elif cell not in started:
                started.add(cell)
                todo += [(cell, True), *((other, False) for other in cells_read(content))]
            elif cell not in values:
                return "#CYCLE!"
        result = values[wanted]
        return result.code if isinstance(result, Error) else result

    def copy(self, source: str, target: str) -> None:
        old, new = parse_address(source), parse_address(target)

        def move(corners: list[Corner]) -> list[Corner]:
            moved = [
                c._replace(
                    column=c.column if c.column_fixed else c.column + new[0] - old[0],
                    row=c.row if c.row_fixed else c.row + new[1] - old[1],
                )
                for c in corners
            ]
            return moved if all(c.column > 0 and c.row > 0 for c in moved) else []

        self._cells[new] = _moved(self._cells.get(old), move)

    def insert_row(self, n: int) -> None:
        def move(corners: list[Corner]) -> list[Corner]:
            return [c._replace(row=c.row + (c.row >= n)) for c in corners]

        self._cells = {
            (column, row + (row >= n)): _moved(content, move)
            for (column, row), content in self._cells.items()
        }

    def delete_row(self, n: int) -> None:
        def move(corners: list[Corner]) -> list[Corner]:
            if all(c.row == n for c in corners):
                return []
            bottom = max(c.row for c in corners)
            return [c._replace(row=c.row - (c.row > n or c.row == n == bottom)) for c in corners]

        self._cells = {
            (column, row - (row > n)): _moved(content, move)
            for (column, row), content in self._cells.items()
            if row != n
        }


def _is_formula(content: Content) -> bool:
    return isinstance(content, str) and content.startswith("=")


def _moved(content: Content, move: Move) -> Content:
    return rewrite(content, move) if _is_formula(content) else content
