import pytest
from durations import format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90s", 90),
        ("1w2d3h4m5s", 788645),
        ("  2D  4h ", 187200),
        ("-1h 30m", -5400),
        ("0h007m", 420),
    ],
)
def test_parse(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    "texts",
    [
        ["", "  ", "-"],
        ["10", "h", "1h30", "5x", "1ms"],
        ["30m1h", "1h1h"],
        ["1.5h", "1 h", "1h, 2m", "\u0663h"],
        ["1h-2m", "--1h", "+1h", "- 1h"],
    ],
)
def test_other_text_is_refused(texts):
    for text in texts:
        with pytest.raises(ValueError):
            parse_duration(text)


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "0s"), (3605, "1h 5s"), (788645, "1w 2d 3h 4m 5s"), (-5400, "-1h 30m")],
)
def test_format(seconds, text):
    assert format_duration(seconds) == text


def test_max_parts_cuts_without_rounding():
    assert format_duration(7199, max_parts=1) == "1h"
    assert format_duration(-86465, max_parts=2) == "-1d 1m"
    assert format_duration(60, max_parts=3) == "1m"


def test_format_and_parse_are_inverse():
    for seconds in [*range(-700000, 700000, 9973), 10**20 + 1]:
        assert parse_duration(format_duration(seconds)) == seconds
