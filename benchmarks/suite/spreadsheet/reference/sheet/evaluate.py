"""The result of one formula, given the values of the cells that it reads."""

import operator
from dataclasses import dataclass
from typing import Any

from .address import Cell

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
FUNCTIONS = {"SUM": sum, "COUNT": len, "MAX": lambda numbers: max(numbers, default=0)}


@dataclass(frozen=True)
class Error:
    """Kept apart from text, which may read the same."""

    code: str


def evaluate(tree: Any, values: dict[Cell, Any]) -> float | Error:
    kind, *parts = tree
    if kind == "number":
        return parts[0]
    if kind == "error":
        return Error(parts[0])
    if kind == "cell":
        value = values[parts[0]]
        return Error("#VALUE!") if isinstance(value, str) else value or 0
    operands = []
    for part in parts:
        if part[0] == "range":
            found = (values[cell] for cell in part[1:])
            operands += [value for value in found if not isinstance(value, str | None)]
        else:
            operands.append(evaluate(part, values))
    for operand in operands:
        if isinstance(operand, Error):
            return operand
    if kind in FUNCTIONS:
        return FUNCTIONS[kind](operands)
    return Error("#DIV/0!") if kind == "/" and operands[1] == 0 else OPERATORS[kind](*operands)
