import pytest
from slug import slugify


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Hello", "hello"),
        ("Hello World", "hello-world"),
        ("Top 10 tips", "top-10-tips"),
        ("one,  two -- three", "one-two-three"),
        ("  ...and then?  ", "and-then"),
        ("", ""),
        ("Crème brûlée", "creme-brulee"),
        ("Don't panic", "dont-panic"),
    ],
)
def test_slug(title, expected):
    assert slugify(title) == expected


def test_a_cut_falls_between_words():
    assert slugify("The quick brown fox", max_length=12) == "the-quick"


def test_a_slug_that_fits_is_not_cut():
    assert slugify("The quick fox", max_length=13) == "the-quick-fox"
