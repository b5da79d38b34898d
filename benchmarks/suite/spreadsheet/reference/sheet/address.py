"""Cell addresses, such as `AB3`."""

import re

Cell = tuple[int, int]


def parse_address(text: str) -> Cell:
    match = re.fullmatch("([A-Z]+)([1-9][0-9]*)", text)
    if not match:
        raise ValueError(f"not an address: {text!r}")
    column = 0
    for letter in match[1]:
        column = column * 26 + ord(letter) - ord("A") + 1
    return column, int(match[2])


def format_address(column: int, row: int) -> str:
    letters = ""
    while column > 0:
        column, index = divmod(column - 1, 26)
        letters = chr(ord("A") + index) + letters
    return f"{letters}{row}"
