import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from support.keys import digests, expected, refusal

DAY = dt.datetime(1990, 3, 25)
UUID = uuid.UUID("123e4567-e89b-12d3-a456-426614174000")


@pytest.mark.parametrize(
    ("values", "dtype", "texts"),
    [
        ([42, -7, None], pl.Int8, ["42", "-7", None]),
        ([2**64 - 1], pl.UInt64, [str(2**64 - 1)]),
        ([42.0, float("nan"), None, -0.0, 2.0**53 - 1], pl.Float64, ["42", None, None, "0", str(2**53 - 1)]),
        ([250.0, 250.1], pl.Float64, ["250.0", "250.1"]),
        ([250.0, 250.1], pl.Float32, ["250.0", "250.1"]),
        ([Decimal(10**30), None], pl.Decimal(38, 2), [str(10**30), None]),
        ([Decimal("0.50"), Decimal(1)], pl.Decimal(5, 2), ["0.50", "1.00"]),
        ([DAY.date(), None], pl.Date, ["1990-03-25", None]),
        ([DAY, None], pl.Datetime("ns"), ["1990-03-25", None]),
        ([DAY, DAY.replace(hour=9)], pl.Datetime("ms"), ["1990-03-25 00:00:00", "1990-03-25 09:00:00"]),
        ([DAY.replace(hour=9, tzinfo=dt.UTC)], pl.Datetime("us", "Asia/Tokyo"), ["1990-03-25 09:00:00+00:00"]),
        ([dt.time(9), dt.time(9, 0, 0, 500_000)], pl.Time, ["09:00:00", "09:00:00.500"]),
        ([" A@b.cd", None], pl.Categorical, ["a@b.cd", None]),
        (["b"], pl.Enum(["a", "b"]), ["b"]),
        ([True, False, None], pl.Boolean, ["true", "false", None]),
        ([" René".encode(), b"", None], pl.Binary, ["René", None, None]),
        ([b"ab", b"\xff\0"], pl.Binary, ["6162", "ff00"]),
        ([UUID.bytes, None], pl.Binary, [str(UUID), None]),
        ([UUID.bytes, b"\xee" * 16], pl.Binary, [UUID.hex, "ee" * 16]),
        ([UUID.bytes, bytes(16)], pl.Binary, [str(UUID), str(uuid.UUID(int=0))]),
        ([None], pl.Null, [None]),
        ([], pl.String, []),
    ],
)
def test_a_typed_key_is_its_text_in_every_format(tmp_path, values, dtype, texts):
    frame = pl.DataFrame({"id": pl.Series(values, dtype=dtype)})
    frame.write_parquet(tmp_path / "table.parquet")
    frame.write_ipc(tmp_path / "table.arrow")
    for table in (frame, tmp_path / "table.parquet", tmp_path / "table.arrow"):
        assert digests(table, "id") == expected(*texts)
    assert digests(frame, "id", block_bytes=1) == expected(*texts)


def test_json_lines_excel_and_pandas_agree(tmp_path):
    frame = pl.DataFrame({"id": [13800138000.0, 42.0], "born": [DAY.date(), dt.date(2001, 2, 3)]})
    frame.write_csv(tmp_path / "table.csv")
    frame.write_ndjson(tmp_path / "table.jsonl")
    frame.write_excel(tmp_path / "table.xlsx")
    wanted = digests(pl.DataFrame({"id": ["13800138000", "42"], "born": ["1990-03-25", "2001-02-03"]}), "id", "born")
    for table in (*tmp_path.iterdir(), frame.to_pandas(), frame.to_arrow()):
        assert digests(table, "id", "born") == wanted, table


@pytest.mark.parametrize("kind", ["exact", "nocase", "int"])
def test_whole_floats_are_integers_under_every_kind(kind):
    assert digests(pl.DataFrame({"id": [42.0, None]}), f"id:{kind}") == expected("42", None)


def test_kinds_read_typed_columns():
    assert digests(pl.DataFrame({"id": [13800138000.0]}), "id:phone", region="CN") == expected("+8613800138000")
    for value in (19900403, dt.date(1990, 4, 3), dt.datetime(1990, 4, 3, 23, 59)):
        assert digests(pl.DataFrame({"id": [value]}), "id:date") == expected("1990-04-03")
    assert digests(pl.DataFrame({"id": [dt.date(1990, 4, 3)]}), "id:date", date_format="%Y-%d-%m") == expected(
        "1990-04-03"
    )


@pytest.mark.parametrize(("value", "dtype"), [(2.0**53, pl.Float64), (-(2.0**24), pl.Float32), (np.inf, pl.Float64)])
def test_a_float_too_large_to_be_exact_is_an_error(value, dtype):
    frame = pl.DataFrame({"id": pl.Series([1.0, value], dtype=dtype)})
    for key in ("id", "id:exact", "id:int"):
        assert "too large to be exact" in refusal(frame, key)
    assert digests(frame, "id:int", skip_invalid=True) == expected("1", None)


@pytest.mark.parametrize("value", [["CANARY"], {"a": "CANARY"}, dt.timedelta(1)])
def test_some_types_cannot_be_keys(value):
    message = refusal(pl.DataFrame({"id": [value]}), "id")
    assert "cannot be a key" in message and "CANARY" not in message


@pytest.mark.parametrize("keys", [[42, 7], ["42", " 7"], np.array([42.0, 7.0]), pl.Series([42, 7])])
def test_a_list_or_array_needs_no_column_name(keys):
    assert digests(keys) == digests(keys, ":int") == expected("42", "7")
