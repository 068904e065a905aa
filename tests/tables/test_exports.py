"""Tables as PostgreSQL, Spark's flavour of PyArrow and pandas really write them."""

import csv
import subprocess
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.keys import digests, expected
from support.postgres import postgres
from support.tables import csv_rows, deliver, frame_of, refusal, saved

NOTES = ['"open', None, "a\tb", "two\nlines\r", "C:\\new", "", "\\N", '5"', '"Bo"', "Lée, Bo; x|y", "\\.", "\x01\b"]
ROWS = [(f"k{number}", note, str(number)) for number, note in enumerate(NOTES)]


@pytest.fixture(scope="module")
def psql():
    with postgres() as url:
        program = sorted(Path("/usr/lib/postgresql").glob("*/bin/psql"))[-1]

        def run(*words):
            return subprocess.check_output([program, url, "-X", *words])

        values = (f"('{key}', {'NULL' if note is None else f'$${note}$$'}, {n})" for key, note, n in ROWS)
        run("-c", f"CREATE TABLE people (id text, note text, n int); INSERT INTO people VALUES {', '.join(values)}")
        yield run


@pytest.mark.parametrize(
    ("options", "read"),
    [
        ("HEADER", {"quoting": "backslash"}),
        ("HEADER, DELIMITER '|'", {"quoting": "backslash"}),
        ("HEADER, DELIMITER ','", {"quoting": "backslash"}),
        ("HEADER, DELIMITER E'\\001'", {"quoting": "backslash"}),
        ("FORMAT text", {"quoting": "backslash", "no_header": True, "key": "1"}),
        ("FORMAT csv, HEADER", {}),
        ("FORMAT csv, HEADER, DELIMITER E'\\t'", {}),
        ("FORMAT csv, HEADER, FORCE_QUOTE *", {}),
    ],
)
def test_copy_gives_back_every_cell(psql, tmp_path, options, read):
    table = saved(tmp_path, psql("-c", f"COPY people TO STDOUT ({options})"), "people.txt")
    for block_bytes in (3, 40, 1 << 20):
        assert frame_of(table, block_bytes=block_bytes, **read).rows() == ROWS


def test_copy_as_text_is_not_taken_for_csv(psql, tmp_path):
    for rows in (
        "true",
        "note IS NULL OR note LIKE 'C:%'",
        "note LIKE 'a_b' OR note IS NULL",
        "note LIKE '_open' OR n = 7",
    ):
        table = saved(tmp_path, psql("-c", f"COPY (SELECT * FROM people WHERE {rows}) TO STDOUT (HEADER)"), "a.tsv")
        assert 'quoting="backslash"' in refusal(table)


def test_the_count_that_psql_prints_is_no_row(psql, tmp_path):
    for columns in ("id", "id, n"):
        table = saved(tmp_path, psql("-A", "-c", f"SELECT {columns} FROM people"))
        assert b"(12 rows)" in table.read_bytes() and frame_of(table)["id"].to_list() == [row[0] for row in ROWS]


MOMENTS = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2024, 5, 6, 7, 8, 9, 123456), None]


@pytest.mark.parametrize("store_schema", [False, True])
def test_spark_s_timestamps_keep_their_years(tmp_path, store_schema):
    columns = {"id": list("abcd"), "until": MOMENTS, "all": [MOMENTS] * 4, "in": [{"n": 1, "at": at} for at in MOMENTS]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", flavor="spark", store_schema=store_schema)
    assert pq.read_metadata(tmp_path / "a.parquet").schema.column(1).physical_type == "INT96"
    for block_bytes in (16, 1 << 20):
        assert frame_of(tmp_path / "a.parquet", block_bytes=block_bytes).to_dict(as_series=False) == columns
    deliver(tmp_path / "a.parquet", None, tmp_path / "out.csv", common=lambda positions: positions < 0)
    assert [row[1][:10] for row in csv_rows((tmp_path / "out.csv").read_bytes())[1:3]] == ["9999-12-31", "0001-01-01"]


def test_nanoseconds_in_int96_are_kept_or_refused(tmp_path):
    def write(name, moments):
        pq.write_table(pa.table({"id": ["a"], "at": moments}), tmp_path / name, flavor="spark", store_schema=False)

    write("1.parquet", pa.array([10**18 + 1], pa.timestamp("ns")))
    assert frame_of(tmp_path)["at"].to_physical().to_list() == [10**18 + 1]
    write("2.parquet", MOMENTS[:1])
    assert "INT96" in refusal(tmp_path)


FRAME = pd.DataFrame(
    {"id": ["007", "13800138000", None], "note": ['5" nail\\', "Lée,\nBo\t", None], "n": [1.5, None, 3]}
)


@pytest.mark.parametrize(
    ("name", "options", "read"),
    [
        ("a.csv", {}, {}),
        ("a.csv.gz", {"sep": ";"}, {}),
        ("a.tsv", {"sep": "\t", "encoding": "utf-16"}, {}),
        ("a.csv", {"escapechar": "\\", "doublequote": False}, {"quoting": "backslash"}),
        ("a.tsv", {"sep": "\t", "escapechar": "\\", "quoting": csv.QUOTE_NONE}, {"quoting": "backslash"}),
    ],
)
def test_text_from_pandas(tmp_path, name, options, read):
    FRAME.to_csv(tmp_path / name, index=False, **options)
    rows = [("007", '5" nail\\', "1.5"), ("13800138000", "Lée,\nBo\t", None), (None, None, "3.0")]
    assert frame_of(tmp_path / name, **read).rows() == rows


@pytest.mark.parametrize("name", ["a.parquet", "a.feather", "a.jsonl", "a.xlsx"])
def test_typed_formats_from_pandas(tmp_path, name):
    path = tmp_path / name
    {
        "a.parquet": FRAME.to_parquet,
        "a.feather": FRAME.to_feather,
        "a.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
        "a.xlsx": lambda path: FRAME.to_excel(path, index=False),
    }[name](path)
    assert frame_of(path).equals(pl.from_pandas(FRAME))
    assert digests(path, "id") == expected("007", "13800138000", None)


@pytest.mark.parametrize("name", ["a.parquet", "a.feather"])
def test_the_types_that_only_arrow_names_survive(tmp_path, name):
    frame = pd.DataFrame(
        {
            "id": ["a"],
            "india": pd.to_datetime(["2024-01-02T03:04:05+05:30"]),
            "china": pd.to_datetime(["2024-01-02T03:04:05"]).tz_localize("Asia/Shanghai"),
            "span": pd.to_timedelta(["36h"]),
            "tier": pd.Categorical(["gold"]),
            "day": [date(1, 1, 1)],
            "price": [Decimal("0.50")],
        }
    )
    (frame.to_parquet if name == "a.parquet" else frame.to_feather)(tmp_path / name)
    deliver(tmp_path / name, tmp_path / "out.parquet")
    written = pq.read_table(tmp_path / "out.parquet")
    assert written.to_pylist() == pa.Table.from_pandas(frame).to_pylist()
    assert written["india"][0].as_py() == datetime(2024, 1, 1, 21, 34, 5, tzinfo=UTC)
    assert written["china"].type.tz == "Asia/Shanghai" and pa.types.is_dictionary(written["tier"].type)
