"""A recursive-descent parser for arithmetic expressions."""

import re
from typing import Any

TOKEN = re.compile(
    r"(?P<number>[0-9]+(?:\.[0-9]+)?)|(?P<name>[A-Za-z_][A-Za-z_0-9]*)|(?P<other>[<>=!]=|\S)"
)
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


class ParseError(ValueError):
    def __init__(self, position: int) -> None:
        super().__init__(f"the expression cannot continue at {position}")
        self.position = position


def parse(text: str) -> Any:
    parser = _Parser(text)
    tree = parser.comparison()
    parser.expect("")
    return tree


class _Parser:
    def __init__(self, text: str) -> None:
        tokens = [(match.lastgroup, match[0], match.start()) for match in TOKEN.finditer(text)]
        self._ahead = [("end", "", len(text)), *reversed(tokens)]

    def take(self, *texts: str) -> str | None:
        return self._ahead.pop()[1] if self._ahead[-1][1] in texts else None

    def expect(self, text: str) -> None:
        if self.take(text) is None:
            raise ParseError(self._ahead[-1][2])

    def comparison(self) -> Any:
        tree = self.sum()
        if operator := self.take(*COMPARISONS):
            tree = (operator, tree, self.sum())
        return tree

    def sum(self) -> Any:
        tree = self.product()
        while operator := self.take("+", "-"):
            tree = (operator, tree, self.product())
        return tree

    def product(self) -> Any:
        tree = self.signed()
        while operator := self.take("*", "/", "%"):
            tree = (operator, tree, self.signed())
        return tree

    def signed(self) -> Any:
        if self.take("-"):
            return ("neg", self.signed())
        tree = self.atom()
        return ("^", tree, self.signed()) if self.take("^") else tree

    def atom(self) -> Any:
        kind, text, position = self._ahead.pop()
        if kind == "number":
            return float(text) if "." in text else int(text)
        if kind == "name":
            return ("call", text, self.arguments()) if self.take("(") else ("name", text)
        if text != "(":
            raise ParseError(position)
        tree = self.comparison()
        self.expect(")")
        return tree

    def arguments(self) -> list[Any]:
        if self.take(")"):
            return []
        found = [self.comparison()]
        while self.take(","):
            found.append(self.comparison())
        self.expect(")")
        return found
