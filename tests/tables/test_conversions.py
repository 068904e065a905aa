"""No cell changes on its way from one format to another."""

import json
import random
import uuid
from datetime import datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from support.tables import CANARY, csv_rows, deliver, engine_with, frame_of, refusal, saved

ENDINGS = ["csv", "tsv", "jsonl", "parquet", "arrow", "xlsx"]


def converted(table, target, **options):
    """Every row in its own order."""
    deliver(table, None, target, common=lambda positions: positions < 0, force=True, **options)
    return target


def strict_json(path):
    return [json.loads(line, parse_constant=pytest.fail) for line in path.read_bytes().splitlines()]


@pytest.mark.parametrize("first", ENDINGS)
def test_text_is_the_same_after_any_two_formats(tmp_path, first):
    chance = random.Random(first)
    parts = [*'",;\t\n\r\\ _x=\x01é甲😀', "007", "0.50", "_x0041", "_x0041_", "NA", "&amp;", "\\u0041", "\u2028"]
    texts = ["".join(chance.choices(parts, k=chance.randint(1, 4))) for _ in range(300)]
    frame = pl.DataFrame({"id": [f"k{n}" for n in range(301)], "max_x": [*texts, None]})
    source = converted(frame, tmp_path / f"first.{first}")
    for second in ENDINGS:
        assert frame_of(converted(source, tmp_path / f"second.{second}", engine=engine_with(999))).equals(frame), second


def test_a_workbook_escapes_only_what_looks_like_an_escape(tmp_path):
    converted(pl.DataFrame({"id": ["a_xyz"], "max_x": ["_x_x12"]}), tmp_path / "out.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values) == [("id", "max_x"), ("a_xyz", "_x_x12")]


def test_a_sheet_s_whole_numbers_gain_no_point(tmp_path):
    book = converted(pl.DataFrame({"id": ["a", "b"], "n": [3, 0.5]}, strict=False), tmp_path / "a.xlsx")
    assert converted(book, tmp_path / "out.csv").read_text() == "id,n\na,3\nb,0.5\n"


def test_the_zero_that_a_library_stores_for_a_formula_is_no_result(tmp_path):
    def book(*results):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["id", "n"])
            for row, result in enumerate(results, 1):
                sheet.write_string(row, 0, f"{CANARY}{row}")
                sheet.write_formula(row, 1, "=ROW()-2", None, *result)
        return tmp_path / "a.xlsx"

    assert "never calculated, first in cell B2" in refusal(book((), ()))
    assert frame_of(book([0], [1]))["n"].to_list() == [0, 1]


NUMBERS = {
    "whole": (["9223372036854775807", "-1"], pl.Int64),
    "huge": (["9223372036854775808", "1"], pl.String),
    "floats": (["0.30000000000000004", "1e-07", "3"], pl.Float64),
    "money": (["0.50", "12.25"], pl.Decimal(38, 2)),
    "long": (["1234567890123456.78", "0.25"], pl.Decimal(38, 2)),
    "long and whole": (["9007199254740993", "0.5"], pl.Decimal(38, 1)),
    "beyond": (["1e999", "0.5"], pl.String),
    "nested": (['{"a": [0.50, 1234567890123456.78], "b": "}\\""}', "1.0"], pl.String),
}


@pytest.mark.parametrize("name", NUMBERS)
def test_json_numbers_keep_their_digits(tmp_path, name):
    texts, dtype = NUMBERS[name]
    table = saved(tmp_path, "".join(f'{{"n" : {text} , "id":"k{i}"}}\n' for i, text in enumerate(texts)), "a.jsonl")
    for ending, separator in (("csv", ","), ("tsv", "\t")):
        rows = csv_rows(converted(table, tmp_path / f"out.{ending}").read_bytes(), separator)
        assert [row[0] for row in rows[1:]] == texts
    column = pl.read_parquet(converted(table, tmp_path / "out.parquet"))["n"]
    exact = str if dtype == pl.String else lambda value: Decimal(str(value))
    assert column.dtype == dtype and list(map(exact, column)) == list(map(exact, texts))


def test_json_fields_agree_with_the_standard_library(tmp_path):
    chance = random.Random(0)

    def text():
        return "".join(chance.choices('"\\/{}[],: \n\t\b\fé甲😀\0a', k=chance.randrange(4)))

    names = sorted({f"{text()}{number}" for number in range(12)})
    values = [text, lambda: None, lambda: [text(), {text(): [None]}], lambda: True]
    records = [{"id": "k", **{name: chance.choice(values)() for name in chance.sample(names, 5)}} for _ in range(300)]
    lines = (json.dumps(record, ensure_ascii=chance.random() < 0.5) for record in records)
    frame = frame_of(saved(tmp_path, "\n".join(lines), "a.jsonl"), block_bytes=999)
    for record, row in zip(records, frame.to_dicts(), strict=True):
        for name, cell in row.items():
            value = record.get(name)
            assert (cell if value is None or isinstance(value, str) else json.loads(cell)) == value


def test_a_field_that_stands_twice_is_refused(tmp_path):
    assert refusal(saved(tmp_path, f'{{"id":1}}\n{{"id":"{CANARY}","id":2}}\n', "a.jsonl")).startswith(
        "Row 2 has one field"
    )


def test_numbers_that_json_lacks_do_not_become_null(tmp_path):
    odd = [0.5, float("inf"), float("-inf"), float("nan"), None]
    frame = pl.DataFrame({"id": list("abcde"), "n": odd, "deep": [{"all": odd}] * 5})
    spelled = [0.5, "Infinity", "-Infinity", "NaN", None]
    records = strict_json(converted(frame, tmp_path / "out.jsonl"))
    assert [record["n"] for record in records] == records[0]["deep"]["all"] == spelled
    assert json.loads(frame_of(converted(frame, tmp_path / "out.csv"))["deep"][0]) == {"all": spelled}


@pytest.mark.parametrize("ending", ["csv", "jsonl", "xlsx"])
def test_a_moment_before_zones_had_whole_minutes_stays_that_moment(tmp_path, ending):
    moments = [datetime(year, 1, 2, tzinfo=ZoneInfo("Asia/Shanghai")) for year in (1890, 2024)]
    written = frame_of(converted(pl.DataFrame({"id": ["a", "b"], "at": moments}), tmp_path / f"out.{ending}"))
    assert list(map(datetime.fromisoformat, written["at"])) == moments


@pytest.mark.parametrize("ending", ["csv", "jsonl", "xlsx"])
def test_an_infinite_date_is_refused_without_a_panic(tmp_path, ending, capfd):
    for column in (pl.Series([2**31 - 1]).cast(pl.Date), pl.Series([[2**63 - 1]]).cast(pl.List(pl.Datetime))):
        assert "infinite date" in refusal(pl.DataFrame({"id": ["a"], "at": column}), tmp_path / f"out.{ending}")
    assert not capfd.readouterr().err


@pytest.mark.parametrize("ending", ["parquet", "arrow", None])
def test_uuids_are_text_whatever_their_version(tmp_path, ending):
    ids = [uuid.UUID(int=0), uuid.UUID(int=2**128 - 1), uuid.UUID("6f9619ff-8b86-d011-b42d-00c04fc964ff")]
    column = pa.array([it.bytes for it in ids], pa.uuid())
    table = pa.table({"id": column, "all": pa.ListArray.from_arrays([0, 3, 3, 3], column)})
    if ending:
        path = tmp_path / f"a.{ending}"
        with (
            pq.ParquetWriter(path, table.schema) if ending == "parquet" else pa.ipc.new_file(path, table.schema) as file
        ):
            file.write(table)
    frame = frame_of(path if ending else table)
    assert frame["id"].to_list() == frame["all"][0].to_list() == list(map(str, ids))


def test_nested_values_of_any_type_become_json(tmp_path):
    columns = {
        "by_number": (pa.array([[(1, b"a")]], pa.map_(pa.int8(), pa.binary())), [{"key": 1, "value": "61"}]),
        "by_name": (pa.array([[("k", b"a")]], pa.map_(pa.string(), pa.binary())), {"k": "61"}),
        "plain": (pa.array([[(1, 2)]], pa.map_(pa.int8(), pa.int8())), [{"key": 1, "value": 2}]),
        "pair": (pa.array([[b"a", None]], pa.list_(pa.binary(), 2)), ["61", None]),
        "deep": (pa.array([{"*": [{"raw": b"a", "t": time(1)}]}]), {"*": [{"raw": "61", "t": "01:00:00"}]}),
        "spans": (pa.array([[timedelta(seconds=90)]]), ["PT90S"]),
    }
    pq.write_table(pa.table({"id": ["a"], **{name: it[0] for name, it in columns.items()}}), tmp_path / "a.parquet")
    wanted = {name: it[1] for name, it in columns.items()}
    assert strict_json(converted(tmp_path / "a.parquet", tmp_path / "out.jsonl")) == [{"id": "a", **wanted}]
    cells = frame_of(converted(tmp_path / "a.parquet", tmp_path / "out.csv")).drop("id").row(0, named=True)
    assert {name: json.loads(cell) for name, cell in cells.items()} == wanted


@pytest.mark.parametrize("ending", ENDINGS)
def test_sparse_rows_are_written_in_slices(tmp_path, ending, monkeypatch):
    monkeypatch.setattr("blindalign.tables.writers._CELLS_AT_ONCE", 300)
    monkeypatch.setattr("blindalign.tables.writers._CELLS_A_TASK", 1000)
    table = saved(tmp_path, "".join(f'{{"id":"k{n}","f{n}":"v{n}"}}\n' for n in range(80)), "a.jsonl")
    deliver(table, tmp_path / f"out.{ending}", sample_index=True)
    written = frame_of(tmp_path / f"out.{ending}")
    assert written["sample_index"].cast(int).to_list() == list(range(80))
    assert written.select(frame_of(table).columns).sort("id").equals(frame_of(table).sort("id"))


@pytest.mark.parametrize("ending", ENDINGS)
def test_no_column_is_renamed_or_taken_for_a_pattern(tmp_path, ending):
    frame = pl.DataFrame({"": ["0"], "id": ["a"], "*": [b"a"], "^x$": [[0.5]], "^y$": [0.5]})
    frame.write_parquet(tmp_path / "a.parquet")
    deliver(tmp_path / "a.parquet", tmp_path / f"out.{ending}", sample_index=True)
    written = frame_of(tmp_path / f"out.{ending}")
    assert written.columns == ["sample_index", *frame.columns] and None not in written.row(0)
