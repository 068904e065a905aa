"""Cells as people and programs save them."""

import csv
import datetime
import decimal

import numpy as np
import polars as pl
import pytest

from blindalign import InputError
from blindalign.tables.opening import open_source
from blindalign.training.columns.cells import CellOptions, joined
from blindalign.training.columns.reading import choose_columns, read_table, stream_cells

NAN = float("nan")


def read(table, label=None, category=(), classes=None, text="refuse", keep=None, **options):
    source = open_source(table if not isinstance(table, list) else pl.DataFrame({"x": table}))
    selection = choose_columns(source, label, (), category, classes, text)
    return read_table(source, selection, CellOptions(**options), keep=keep)


def numbers(cells, **options):
    return read(cells, **options).cells.values[:, 0]


def categories(cells, **options):
    return read(cells, category=["x"], **options).cells.texts_of("x").to_list()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1250,5", "2,25", "-3"], [1250.5, 2.25, -3]),
        (["1,250.5", "1,250", "2.25"], [1250.5, 1250, 2.25]),
        (["1.250", "1.250,5", "980"], [1250, 1250.5, 980]),
        (["1,250", "0,125"], [1.25, 0.125]),
        (["1,250", "1,250,000"], [1250, 1250000]),
        (["1.250", "1.250.000"], [1250, 1250000]),
        (["1.250", "2.125"], [1.25, 2.125]),
        (["1.250", "2.5", "980"], [1.25, 2.5, 980]),
        (["1 250,5", "1\xa0250", "1\u202f250\u202f000"], [1250.5, 1250, 1250000]),
        (["1'250.5", "1\u2019250"], [1250.5, 1250]),
        (["12,34,567.5"], [1234567.5]),
        (["(1,250.50)", "\u22122.5", "7-", "+4", " 5 "], [-1250.5, -2.5, -7, 4, 5]),
        (["$1,250.50", "-$3", "$-4", "($5.00)"], [1250.5, -3, -4, -5]),
        (["1.250,50 €", "3 €"], [1250.5, 3]),
        (["12.5%", "7 %", "0.3"], [0.125, 0.07, 0.3]),
        (["1,5E+03", "2e-1", ",5"], [1500, 0.2, 0.5]),
        (['="007"', "'12", "\uff11\uff12", "\u200b3"], [7, 12, 12, 3]),
        (["True", "FALSE", "true ", "1", "WAHR", "faux"], [1, 0, 1, 1, 1, 0]),
        (["t", "f", "Yes", "no", "Y", "N"], [1, 0, 1, 0, 1, 0]),
        (["2", None, "", " ", "NA", "NULL", "\\N", "NaN", "#N/A", "None", "?", "-", "."], [2] + [NAN] * 12),
        ([True, None, False], [1, NAN, 0]),
        ([1.5, NAN, None], [1.5, NAN, NAN]),
        ([decimal.Decimal("1.250"), None], [1.25, NAN]),
        ([None, None], [NAN, NAN]),
    ],
)
def test_numbers_as_they_are_saved(cells, expected):
    np.testing.assert_array_equal(numbers(cells), expected)


@pytest.mark.parametrize("cells", [["1,250", "2,500"], ["980", "1,250"], ["980", "1.250"]])
def test_a_column_of_two_readings_asks_for_the_decimal_mark(cells):
    with pytest.raises(InputError, match=r'(?s)\'x\' holds a number that can be read two ways.*decimal="comma"'):
        numbers(cells)
    for mark, sign, other in (("point", ".", ","), ("comma", ",", ".")):
        expected = [float(cell.replace(other, "").replace(sign, ".")) for cell in cells]
        assert numbers(cells, decimal=mark).tolist() == expected


def test_a_column_that_shows_its_mark_overrules_the_option():
    assert numbers(["1.250", "2.5"], decimal="comma").tolist() == [1.25, 2.5]


def test_three_decimals_beside_zeros_follow_the_other_columns_decimal_point():
    table = pl.DataFrame({"a": ["0.25", "3"], "b": ["0", "12.375"]})
    assert read(table).cells.numbers_of("b").tolist() == [0, 12.375]
    for doubtful in (
        table.drop("a"),
        table.with_columns(c=pl.lit("2,5")),
        *(table.with_columns(b=pl.Series([whole, "12.375"])) for whole in ("980", "$980")),
    ):
        with pytest.raises(InputError, match="'b' holds a number that can be read two ways"):
            read(doubtful)


def test_three_decimals_are_doubted_in_a_table_with_decimal_commas():
    with pytest.raises(InputError, match="'b' holds a number that can be read two ways"):
        read(pl.DataFrame({"a": ["2,5", "3"], "b": ["1.250", "2.500"]}))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1", "2", "secret"], r"(?s)holds text, not a number, in row 3.*category="),
        (["5", "yes"], "holds text, not a number, in row 2"),
        (["1", "1,2,3"], "holds text"),
        (["1", "12,34.5"], "holds text"),
        (["1", "01.02.2020"], "holds text"),
        (["1", "(5"], "holds text"),
        (["1", "--5"], "holds text"),
        (["2.5", "2,5"], "decimal point in row 1, but a decimal comma in row 2"),
        (["$5", "$6", "€7"], "another currency in row 3"),
        (["1", " inf"], "not finite in row 2"),
        ([None, datetime.date(2020, 1, 1)], "holds a Date, not a number, in row 2"),
    ],
)
def test_a_cell_that_is_no_number_is_named_by_its_row(cells, cause):
    with pytest.raises(InputError, match=cause) as error:
        numbers(cells)
    assert "secret" not in str(error.value)


def test_the_users_own_markers_match_as_text_and_by_value():
    np.testing.assert_array_equal(numbers(["k.A.", "-999.0", "3"], null=("k.A.", "-999")), [NAN, NAN, 3])
    np.testing.assert_array_equal(numbers([-999, 3], null=("-999",)), [NAN, 3])
    assert categories(["k.A.", "-999.0", "a"], null=("k.A.", "-999")) == [None, None, "a"]


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "0", None],
        [" 01", "0.0", "NULL"],
        ["1,0", "-0", ""],
        ["TRUE", "False", "\\N"],
        [True, False, None],
        [1.0, 0.0, NAN],
        [1, 0, None],
    ],
)
def test_a_category_has_one_spelling_in_every_format(cells):
    assert categories(cells) == ["1", "0", None]


def test_signs_are_categories_and_a_day_is_one_with_or_without_its_midnight():
    assert categories(["+", "***", "$$", "-", "?"]) == ["+", "***", "$$", None, None]
    assert categories([datetime.datetime(2020, 1, 2)]) == categories([datetime.date(2020, 1, 2)]) == ["2020-01-02"]


def test_categories_that_differ_stay_apart():
    cells = ["Aa", "AA", "NA", "F", "Nan", "9007199254740993", "9007199254740992", "é" * 200, "é" * 201]
    found = categories([*cells, "Jose\u0301"])
    assert found[:7] == cells[:7] and len(set(found)) == 10 and found[-1] == "José"


def test_text_can_be_taken_as_categories_unless_it_strays_among_numbers():
    frame = pl.DataFrame({"sex": ["M", "F", "F"], "flag": ["Y", "N", None], "code": ["7", "A1", "B"], "n": ["1,5"] * 3})
    cells = read(frame, text="category").cells
    assert {place: column.to_list() for place, column in cells.texts.items()} == {0: list("MFF"), 2: ["7", "A1", "B"]}
    np.testing.assert_array_equal(cells.values[:, [1, 3]].T, [[1, 0, NAN], [1.5] * 3])
    with pytest.raises(InputError, match="holds text, not a number, in row 2"):
        read(["1", "two", "3"], text="category")
    with pytest.raises(InputError, match="neither a number nor a category"):
        read([[1], [2]], text="category")


@pytest.mark.parametrize(
    ("labels", "classes"), [(["-", "+"], ("-", "+")), (["None", "Some"], ("None", "Some")), (["no", "yes"], None)]
)
def test_classes_may_look_like_markers(labels, classes):
    assert read(pl.DataFrame({"x": [1, 2], "y": labels}), "y", classes=classes).labels.tolist() == [0, 1]


@pytest.fixture(scope="module")
def late(tmp_path_factory):
    """Several blocks, of which only the last shows that `a` has decimal commas and that `b` holds text."""
    path = tmp_path_factory.mktemp("late") / "late.csv"
    with path.open("w", newline="") as file:
        early = [["1.250", "07", "x" * 500, "1"]] * 10_000
        csv.writer(file).writerows([["a", "b", "pad", "y"], *early, *[["2,5", "B", "", ""]] * 10_001])
    return path


def test_the_last_block_decides_how_the_first_is_read(late):
    table = read(late, text="category")
    assert len(table.blocks) > 1
    assert table.cells.numbers_of("a")[[0, -1]].tolist() == [1250, 2.5]
    assert table.cells.texts_of("b")[[0, -1]].to_list() == ["7", "B"]
    _, blocks = stream_cells(open_source(late), ["a"], ["number"], CellOptions())
    assert np.array_equal(joined([cells for _, cells in blocks]).numbers_of("a"), table.cells.numbers_of("a"))


def test_rows_that_are_not_kept_show_the_mark_and_need_no_label(late):
    keep = np.isin(np.arange(20_001), [3, 9_999])
    table = read(late, "y", text="category", keep=keep)
    assert table.cells.numbers_of("a").tolist() == [1250, 1250] and table.labels.tolist() == [1, 1]
    keep[15_000] = True
    with pytest.raises(InputError, match="'y' is empty in row 15002"):
        read(late, "y", text="category", keep=keep)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("group", "mark"), [("", ","), (",", "."), (".", ","), (" ", ","), ("'", ".")])
def test_any_amounts_survive_any_convention(seed, group, mark):
    rng = np.random.default_rng(seed)
    values = [
        round(value, int(rng.integers(5)))
        for value in (rng.normal(size=200) * 10.0 ** rng.integers(9, size=200)).tolist()
    ]
    cells = [f"{value:,}".removesuffix(".0").translate({ord(","): group, ord("."): mark}) for value in values]
    assert numbers(cells).tolist() == values


def test_a_column_without_a_name_must_be_empty_or_ignored(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,,\n1,0,,\n2,1,,\n")
    assert read(tmp_path / "a.csv", "y").cells.names == ["x"]
    (tmp_path / "a.csv").write_text(",x,y,\n7,1,0,\n8,2,1,\n")
    with pytest.raises(InputError, match="Column 1 needs a name"):
        read(tmp_path / "a.csv", "y")
    source = open_source(tmp_path / "a.csv")
    assert read_table(source, choose_columns(source, "y", [""]), CellOptions()).cells.names == ["x"]


@pytest.mark.parametrize(
    ("last", "rows"), [((15, 7.5, 35), 5), ((15, 7.5, None), 5), ((2, 1.5, 35), 6), ((15, 7.5, 3), 6)]
)
def test_a_row_of_totals_is_left_out_with_a_note(last, rows):
    table = read(pl.DataFrame([*((n, 1.5, n + 4) for n in range(1, 6)), last], ["a", "b", "y"], orient="row"), "y")
    assert (table.rows, len(table.labels), len(table.notes)) == (rows, rows, 6 - rows)
