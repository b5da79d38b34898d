import pytest
from sheet.address import format_address, parse_address
from sheet.formula import FormulaError, references
from sheet.grid import Sheet


def make(**cells):
    sheet = Sheet()
    for address, content in cells.items():
        sheet.set(address, content)
    return sheet


def result(formula, **cells):
    return make(Z99=formula, **cells).value("Z99")


def test_addresses():
    for text, cell in [("A1", (1, 1)), ("Z10", (26, 10)), ("AZ2", (52, 2)), ("AAA3", (703, 3))]:
        assert parse_address(text) == cell
        assert format_address(*cell) == text
    for text in ("", "A0", "A01", "a1", "1A", "$A1", "A1\n"):
        with pytest.raises(ValueError):
            parse_address(text)


def test_references_spell_out_ranges():
    assert references("=$C$1 + SUM(B2:$A1, 3) + #REF!") == {"A1", "A2", "B1", "B2", "C1"}


def test_bad_formulas_are_refused_and_change_nothing():
    sheet = make(A1=1)
    for text in ("=", "=1+", "=(1", "=1 2", "=A0", "=2**3", "=SUM()", "=AVG(1)", "=A2:A3"):
        with pytest.raises(FormulaError):
            sheet.set("A1", text)
    for text in ("A1", "=SUM(A1:A2+1)", "=SUM(1,)"):
        with pytest.raises(FormulaError):
            references(text)
    assert sheet.content("A1") == 1
    assert issubclass(FormulaError, ValueError)


def test_arithmetic():
    assert result("=10 - 2 - 3 * (1 + --A1) / 4 / 1.5 * -1", A1=3) == 10


def test_empty_cells_and_text():
    sheet = make(A1="A2 + 1", B1="=A2", B2="=A1", B3="=SUM(A1)")
    values = [sheet.value(cell) for cell in ("A1", "A2", "B1", "B2", "B3")]
    assert values == ["A2 + 1", None, 0, "#VALUE!", "#VALUE!"]


def test_ranges_skip_what_is_no_number():
    cells = {"A1": -2, "A2": "7", "B1": "=-5", "C1": 0}
    assert result("=SUM(A1:B3, 10, MAX(1, 2))", **cells) == 5
    assert result("=COUNT(C3:A1, 1)", **cells) == 4
    assert result("=MAX(A1:B3)", **cells) == -2
    assert result("=MAX(A2:B3)", **cells) == 0


def test_text_that_looks_like_an_error_is_text():
    assert result("=SUM(A1:A2)", A1="#REF!", A2=4) == 4
    assert result("=A1", A1="#DIV/0!") == "#VALUE!"


def test_values_follow_changes():
    sheet = make(A1=1, B1="=SUM(A1:A3)", C1="=B1*B1")
    seen = [sheet.value("C1")]
    for cell, content in [("A3", 2), ("A1", None), ("B1", "=A3+5")]:
        sheet.set(cell, content)
        seen.append(sheet.value("C1"))
    assert seen == [1, 9, 4, 49]


def test_the_first_error_wins():
    assert result("=1/A1 + #REF!") == "#DIV/0!"
    assert result("=A1/0", A1="=#REF!") == "#REF!"
    assert result("=COUNT(B2:A1)", B1="=1/0", A2="=#REF!") == "#DIV/0!"


def test_a_cycle_beats_other_errors_and_can_be_mended():
    sheet = make(A1="=1/0 + B1", B1="=A1", C1="=#REF! + B1", D1="=SUM(D1:D2)")
    assert [sheet.value(cell) for cell in ("C1", "A1", "B1", "D1")] == ["#CYCLE!"] * 4
    sheet.set("A1", 3)
    assert [sheet.value("B1"), sheet.value("C1")] == [3, "#REF!"]


def test_two_paths_to_one_cell_are_no_cycle():
    assert result("=A1+B1+C1", A1="=C1+B1", B1="=C1", C1="=2") == 8


def test_a_long_chain():
    sheet = make(**{f"A{row}": f"=A{row + 1}+1" for row in range(1, 1201)})
    assert sheet.value("A1") == 1200
    sheet.set("A1201", "=A1")
    assert sheet.value("A1") == "#CYCLE!"


def test_copy_shifts_what_has_no_dollar():
    sheet = make(B2="=Z1 +$A1*( A$1-$A$1 )+SUM(A1:$A$3, 1.50)")
    sheet.copy("B2", "C5")
    assert sheet.content("C5") == "=AA4 +$A4*( B$1-$A$1 )+SUM(B4:$A$3, 1.50)"


def test_copy_off_the_sheet():
    sheet = make(B2="=C3 + A2 + SUM(B1:C3)")
    sheet.copy("B2", "A1")
    assert sheet.content("A1") == "=B2 + #REF! + SUM(#REF!)"


def test_copy_of_text_and_of_nothing():
    sheet = make(A1="see B2", C3=1)
    sheet.copy("A1", "A2")
    sheet.copy("D4", "C3")
    assert [sheet.content("A2"), sheet.content("C3")] == ["see B2", None]


def test_insert_row_moves_cells_and_references():
    sheet = make(A1=1, A2=2, A3="A2", B1="=A1 + A$2", B2="=SUM(A1:A2, A3:A2, A1:A1)")
    assert sheet.value("B2") == 6
    sheet.insert_row(2)
    contents = [sheet.content(cell) for cell in ("A2", "A3", "A4", "B1", "B3")]
    assert contents == [None, 2, "A2", "=A1 + A$3", "=SUM(A1:A3, A4:A3, A1:A1)"]
    sheet.set("A2", 10)
    assert sheet.value("B3") == 16


def test_delete_row_moves_cells_and_references():
    sheet = make(A2=2, A3=3, B1="=A2+1", B3="=$A$3*2", C2="gone")
    assert sheet.value("B1") == 3
    sheet.delete_row(2)
    assert [sheet.content(cell) for cell in ("B1", "B2", "C2", "A3")] == [
        "=#REF!+1",
        "=$A$2*2",
        None,
        None,
    ]
    assert [sheet.value("B1"), sheet.value("B2")] == ["#REF!", 6]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("A2:A5", "A2:A4"),
        ("A3:A5", "A3:A4"),
        ("A2:B$3", "A2:B$2"),
        ("B3:A2", "B2:A2"),
        ("A3:C3", "#REF!"),
    ],
)
def test_delete_row_shrinks_ranges(before, after):
    sheet = make(F1=f"=SUM({before})")
    sheet.delete_row(3)
    assert sheet.content("F1") == f"=SUM({after})"
