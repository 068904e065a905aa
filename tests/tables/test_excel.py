import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.keys import digests, expected
from support.keys import refusal as key_refusal
from support.tables import CANARY, deliver, engine_with, frame_of, refusal, saved

PLAIN = [["id", "n"], ["a", 1], ["b", 2]]


def workbook(folder, name="book.xlsx", hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(folder / name)
    return folder / name


def edited(path, old, new):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in text for text in members.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text.replace(old, new))
    return path


def cells(path):
    return list(openpyxl.load_workbook(path).active.iter_rows())


def test_columns_keep_their_types_from_workbook_to_workbook(tmp_path):
    table = {
        "id": ["007", "NA", "NULL"],
        "whole": [1, None, 13800138000],
        "real": [0.123456789012345, 1e-12, 3.0],
        "flag": [True, False, None],
        "day": [date(1990, 3, 25), None, date(2024, 2, 29)],
        "moment": [datetime(2024, 1, 2, 3, 4, 5), datetime(2024, 1, 3), None],
        "clock": [time(3, 4, 5), None, None],
        "span": [timedelta(hours=36), None, None],
    }
    book = workbook(tmp_path, Data=[list(table), *zip(*table.values(), strict=True)])
    assert_frame_equal(frame_of(book), pl.DataFrame(table), check_exact=True)
    deliver(book, tmp_path / "out.xlsx")
    assert_frame_equal(frame_of(tmp_path / "out.xlsx").sort("id"), pl.DataFrame(table), check_exact=True)


def test_a_mixed_column_becomes_text_and_loses_no_cell(tmp_path):
    mixed = [42, "NA", 1e-12, True, date(2020, 1, 2), "#N/A", 0.123456789012345]
    book = workbook(tmp_path, Data=[["id"], *([cell] for cell in mixed)])
    assert frame_of(book)["id"].to_list() == ["42", "NA", "1e-12", "true", "2020-01-02", "#N/A", "0.123456789012345"]


def test_numbers_and_dates_match_their_text(tmp_path):
    book = workbook(tmp_path, Data=[["id", "born"], [42, date(1990, 3, 25)], [13800138000, date(1990, 4, 3)]])
    assert digests(book, "id") == expected("42", "13800138000")
    for keys in ([250, 250.1], [4111111111111111, 4111111111111110]):
        other = workbook(tmp_path, "other.xlsx", Data=[["id"], *([key] for key in keys)])
        assert digests(other, "id") == expected(*map(str, keys))
    assert digests(book, "born") == expected("1990-03-25", "1990-04-03")


@pytest.mark.parametrize("other", [7, "a7"])
def test_a_key_whose_digits_the_spreadsheet_dropped_is_refused(tmp_path, other):
    message = key_refusal(workbook(tmp_path, Data=[["id"], [other], [4111111111111110]]), "id")
    assert "spreadsheet" in message and "row 3" in message


@pytest.mark.parametrize("block_bytes", [40, 4 << 20])
def test_rows_are_numbered_as_the_sheet_shows_them(tmp_path, block_bytes):
    rows = [[], ["ID"], [None, "ID ", "n", "m"], [None, "1", 1], [], [], [None, "2", 2], [], [None, "x3", 3]]
    book = workbook(tmp_path, Data=rows)
    assert frame_of(book).rows() == [("1", 1, None), ("2", 2, None), ("x3", 3, None)]
    assert "row 9" in key_refusal(book, "id:int", block_bytes=block_bytes)


def test_the_only_visible_sheet_with_the_key_is_taken(tmp_path):
    book = workbook(tmp_path, hidden=["Old"], Notes=[["Exported today"]], Empty=[], Old=[["id"], ["z"]], Data=PLAIN)
    assert frame_of(book)["id"].to_list() == ["a", "b"]
    assert frame_of(book, sheet="old").rows() == frame_of(book, sheet="3").rows() == [("z",)]
    assert "'Notes', 'Empty', 'Old', 'Data'" in refusal(book, sheet="Other")
    assert "no column 'mail'" in refusal(book, key="mail")


def test_several_candidate_sheets_need_the_option(tmp_path):
    book = workbook(tmp_path, May=PLAIN, June=[["id"], [CANARY]])
    assert "both 'May' and 'June'" in refusal(book) and "sheet=" in refusal(book)
    assert len(frame_of(book, sheet="May")) == 2


def test_no_header_a_header_alone_and_no_rows(tmp_path):
    assert frame_of(workbook(tmp_path, Data=PLAIN[1:]), "1", no_header=True).to_dict(as_series=False) == {
        "1": ["a", "b"],
        "2": [1, 2],
    }
    assert frame_of(workbook(tmp_path, Data=PLAIN[:1])).shape == (0, 2)
    assert "empty" in refusal(workbook(tmp_path, Data=[]))
    assert "no_header" in refusal(workbook(tmp_path, Data=[[CANARY, "x"], ["b", "y"]]))


def test_several_workbooks_are_one_table(tmp_path):
    workbook(tmp_path, "1.xlsx", Data=[["id"], [1]])
    workbook(tmp_path, "2.xlsx", Data=[["title"], ["id"], ["x"]])
    assert frame_of(tmp_path / "*.xlsx")["id"].to_list() == ["1", "x"]
    assert "row 3 of 2.xlsx" in key_refusal(tmp_path / "*.xlsx", "id:int")


def test_a_formula_gives_its_stored_result_and_is_refused_without_one(tmp_path):
    book = workbook(tmp_path, Data=[["id", "n"], [CANARY, "=1+1"]])
    assert "B2" in refusal(book)
    assert frame_of(edited(book, b"</f><v />", b"</f><v>2</v>"))["n"].to_list() == [2]


def test_a_damaged_workbook_is_refused(tmp_path):
    whole = workbook(tmp_path, Data=PLAIN).read_bytes()
    assert "truncated" in refusal(saved(tmp_path, whole[:-100], "cut.xlsx"))
    assert "damaged" in refusal(edited(tmp_path / "book.xlsx", b"<v>1</v>", b"<v>CANARY</v>"))
    assert ".xlsx" in refusal(saved(tmp_path, "id\na\n", "text.xlsx"))
    assert "Save it as .xlsx" in refusal(saved(tmp_path, b"\xd0\xcf\x11\xe0" + bytes(600), "old.xls"))


def test_text_stays_text_in_a_workbook(tmp_path):
    texts = ["007", "0.50", "=1+1", "#N/A", " a ", "<b>&amp;", "a\r\nb\tc", "甲😀", "http://a.example", "TRUE"]
    frame = pl.DataFrame({"id": texts})
    deliver(frame, None, tmp_path / "out.xlsx", common=lambda positions: positions < 0, engine=engine_with(100))
    assert [(cell.value, cell.data_type) for (cell,) in cells(tmp_path / "out.xlsx")] == [
        (text, "s") for text in ["id", *texts]
    ]


def test_characters_that_xml_forbids_survive(tmp_path):
    text = "a\0b\x1b_x0041_ _x\uffff"
    deliver(pl.DataFrame({"id": [text]}), tmp_path / "out.xlsx")
    assert len(cells(tmp_path / "out.xlsx")) == 2
    assert frame_of(tmp_path / "out.xlsx")["id"].item() == text


def test_what_a_spreadsheet_would_round_is_written_as_text(tmp_path):
    values = {
        "id": (900000000000000001, "900000000000000001"),
        "short": (123456789012345, 123456789012345),
        "third": (0.1 + 0.2, 0.1 + 0.2),
        "infinite": (float("inf"), "inf"),
        "price": (Decimal("0.50"), 0.5),
        "exact": (Decimal("0.12345678901234567"), "0.12345678901234567"),
        "early": (date(1899, 1, 2), "1899-01-02"),
        "fine": (datetime(2024, 1, 2, 3, 4, 5, 6), "2024-01-02 03:04:05.000006"),
        "zoned": (datetime(2024, 1, 2, tzinfo=UTC), "2024-01-02 00:00:00.000000+00:00"),
        "tags": (["p"], '["p"]'),
        "blob": (b"\xff", "ff"),
        "nothing": (None, None),
        **{f"c{i}": (i, i) for i in range(20)},
    }
    deliver(pl.DataFrame({name: [pair[0]] for name, pair in values.items()}), tmp_path / "out.xlsx")
    assert [cell.value for cell in cells(tmp_path / "out.xlsx")[1]] == [pair[1] for pair in values.values()]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (lambda: pl.DataFrame({"id": ["a"], "note": [CANARY + "😀" * 16_381]}), "Row 2 of the result"),
        (lambda: pl.select(id=pl.int_range(1 << 20)), "1,048,575 rows"),
        (lambda: [{"id": "a", **dict.fromkeys(map(str, range(16_384)))}], "16,384 columns"),
    ],
)
def test_a_result_that_a_workbook_cannot_hold_is_an_error(tmp_path, table, cause):
    assert cause in refusal(table(), tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_the_zeros_that_a_format_shows_are_part_of_the_cell(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "n"], [42, 42], [12345, 7], ["a7", 1]):
        book.active.append(row)
    for key, number in book.active.iter_rows():
        key.number_format, number.number_format = "00000", "0.00"
    book.save(tmp_path / "a.xlsx")
    assert frame_of(tmp_path / "a.xlsx").rows() == [("00042", 42), ("12345", 7), ("a7", 1)]
