"""Parsing formulas, and rewriting their references."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from .address import Cell, format_address, parse_address

REFERENCE = r"\$?[A-Z]+\$?[1-9][0-9]*"
AREA = re.compile(f"{REFERENCE}(?::{REFERENCE})?")
NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")
TOKEN = re.compile(rf"{AREA.pattern}|{NUMBER.pattern}|[A-Z]+|#REF!|\S")


class FormulaError(ValueError):
    """The text is no formula."""


class Corner(NamedTuple):
    column: int
    row: int
    column_fixed: bool
    row_fixed: bool

    def __str__(self) -> str:
        letters = format_address(self.column, 1)[:-1]
        return f"{'$' * self.column_fixed}{letters}{'$' * self.row_fixed}{self.row}"


def parse(formula: str) -> Any:
    """Return a tree of tuples, each starting with its kind."""
    if not formula.startswith("="):
        raise FormulaError("a formula starts with =")
    parser = _Parser(formula[1:])
    tree = parser.sum()
    parser.expect("")
    return tree


def references(formula: str) -> set[str]:
    parse(formula)
    return {format_address(*cell) for cell in cells_read(formula)}


def cells_read(formula: str) -> list[Cell]:
    return [cell for area in AREA.findall(formula) for cell in _cells(area)]


def rewrite(formula: str, move: Callable[[list[Corner]], list[Corner]]) -> str:
    """Replace each reference or range by what `move` returns, which is nothing if it is lost."""
    return AREA.sub(lambda area: ":".join(map(str, move(_corners(area[0])))) or "#REF!", formula)


def _corners(area: str) -> list[Corner]:
    return [
        Corner(*parse_address(text.replace("$", "")), text[0] == "$", "$" in text[1:])
        for text in area.split(":")
    ]


def _cells(area: str) -> list[Cell]:
    columns = sorted(corner.column for corner in _corners(area))
    rows = sorted(corner.row for corner in _corners(area))
    return [
        (c, r) for r in range(rows[0], rows[-1] + 1) for c in range(columns[0], columns[-1] + 1)
    ]


class _Parser:
    def __init__(self, text: str) -> None:
        self._ahead = ["", *reversed(TOKEN.findall(text))]

    def take(self, *tokens: str) -> str | None:
        return self._ahead.pop() if self._ahead[-1] in tokens else None

    def expect(self, token: str) -> None:
        if self.take(token) is None:
            raise FormulaError(f"unexpected {self._ahead[-1] or 'end'}")

    def sum(self) -> Any:
        tree = self.product()
        while operator := self.take("+", "-"):
            tree = (operator, tree, self.product())
        return tree

    def product(self) -> Any:
        tree = self.atom()
        while operator := self.take("*", "/"):
            tree = (operator, tree, self.atom())
        return tree

    def atom(self) -> Any:
        token = self._ahead.pop()
        if token == "-":
            return ("-", ("number", 0), self.atom())
        if token == "#REF!":
            return ("error", token)
        if NUMBER.fullmatch(token):
            return ("number", float(token) if "." in token else int(token))
        if re.fullmatch(REFERENCE, token):
            return ("cell", *_cells(token))
        if token == "(":
            tree = self.sum()
        elif token in ("SUM", "COUNT", "MAX"):
            self.expect("(")
            tree = (token, self.argument())
            while self.take(","):
                tree += (self.argument(),)
        else:
            raise FormulaError(f"unexpected {token or 'end'}")
        self.expect(")")
        return tree

    def argument(self) -> Any:
        if ":" in self._ahead[-1][1:]:
            return ("range", *_cells(self._ahead.pop()))
        return self.sum()
