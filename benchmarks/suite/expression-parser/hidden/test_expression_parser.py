import pytest
from expression import ParseError, parse


def test_numbers_keep_their_type():
    assert [(parse(text), type(parse(text))) for text in ("12", " 2.0\n")] == [
        (12, int),
        (2, float),
    ]


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("_a1 + 2 * 3", ("+", ("name", "_a1"), ("*", 2, 3))),
        ("1-2-3", ("-", ("-", 1, 2), 3)),
        ("8 / 4 % 3 * 2", ("*", ("%", ("/", 8, 4), 3), 2)),
        ("((1 + 2)) * 3", ("*", ("+", 1, 2), 3)),
        ("2 ^ 3 ^ 4", ("^", 2, ("^", 3, 4))),
        ("-2 ^ 2", ("neg", ("^", 2, 2))),
        ("2 ^ -3 ^ 4 * 5", ("*", ("^", 2, ("neg", ("^", 3, 4))), 5)),
        ("1---2*3", ("-", 1, ("*", ("neg", ("neg", 2)), 3))),
        ("1+2<=3", ("<=", ("+", 1, 2), 3)),
        ("(1 < 2) != (3 >= 4)", ("!=", ("<", 1, 2), (">=", 3, 4))),
        ("f (g(), 1 == 2) ^ 2", ("^", ("call", "f", [("call", "g", []), ("==", 1, 2)]), 2)),
    ],
)
def test_tree(text, tree):
    assert parse(text) == tree


@pytest.mark.parametrize(
    ("text", "position"),
    [
        ("", 0),
        ("(1 + 2  ", 8),
        ("1 + +2", 4),
        ("1 < 2 < 3", 6),
        ("f(1, )", 5),
        ("(f)(1)", 3),
        ("2x", 1),
        ("1.5.2", 3),
        ("a = b", 2),
        ("1 + * $", 4),
        ("caf\u00e9", 3),
    ],
)
def test_error_position(text, position):
    with pytest.raises(ParseError) as caught:
        parse(text)
    assert isinstance(caught.value, ValueError)
    assert caught.value.position == position
