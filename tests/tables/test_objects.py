import uuid
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.keys import digest, digests, expected
from support.tables import CANARY, deliver, engine_with, refusal

KEYS = [10, 11, 12, 13, 14]
#: The positions that the partner holds too, in the common order, and the others.
COMMON, REST = sorted([0, 2, 3], key=lambda position: digest(str(KEYS[position]))), [1, 4]


def aligned(table, key="id", **options):
    return deliver(table, key=key, common=lambda at: np.isin(at, COMMON), keep=True, engine=engine_with(80), **options)


def pandas_frame():
    columns = {
        "id": KEYS,
        "count": pd.array([1, None, 3, 4, 5], "Int32"),
        "group": pd.Categorical(list("ababa"), ["b", "a", "z"], ordered=True),
        "seen": pd.date_range("2024-01-01", periods=5, tz="Asia/Shanghai"),
        "thing": [object(), {}, None, 1, "x"],
        7: np.arange(5, dtype=np.float32),
    }
    return pd.DataFrame(columns, index=pd.Index(list("vvxyz"), name="label"))


def test_pandas_keeps_its_index_and_dtypes_and_is_not_changed():
    frame = pandas_frame()
    before = frame.copy()
    result = aligned(frame, sample_index=True)
    assert result.table.pop("sample_index").tolist() == [0, 1, 2] and result.rows.tolist() == COMMON
    pd.testing.assert_frame_equal(result.table, frame.iloc[COMMON])
    pd.testing.assert_frame_equal(result.unmatched, frame.iloc[REST])
    pd.testing.assert_frame_equal(frame, before)


def test_a_pandas_key_may_be_a_level_of_the_index(tmp_path):
    frame = pandas_frame().drop(columns="thing").set_index("id", append=True)
    pd.testing.assert_frame_equal(aligned(frame, out=tmp_path / "out.parquet").table, frame.iloc[COMMON])
    assert pl.read_parquet(tmp_path / "out.parquet").columns == ["label", "id", "count", "group", "seen", "7"]


@pytest.mark.parametrize(
    ("make", "key"),
    [
        (lambda keys: pl.DataFrame({"id": keys, "n": pl.Series(keys, dtype=pl.UInt8)}), "id"),
        (lambda keys: pa.table({"id": keys, "n": pa.array(keys, pa.uint8())}), "id"),
        (lambda keys: pa.record_batch({"id": keys}), "id"),
        (lambda keys: [{"id": key, "n": 1} for key in keys], "id"),
        (lambda keys: [("x", key) for key in keys], "2"),
        (lambda keys: np.array([(key, 1.5) for key in keys], [("id", ">i4"), ("n", "f8")]), "id"),
        (lambda keys: np.array([[key, 1] for key in keys]), "1"),
        *((make, "") for make in (list, tuple, np.array, pl.Series, pd.Index, pa.array)),
        (lambda keys: np.array(keys, str), ""),
        (lambda keys: pd.Series(keys, keys, "Int64"), ""),
        (lambda keys: pa.chunked_array([keys[:1], keys[1:]]), ""),
    ],
)
def test_the_result_has_the_type_that_was_passed(make, key):
    result = aligned(make(KEYS), key)
    for table, positions in ((result.table, COMMON), (result.unmatched, REST)):
        wanted = make([KEYS[position] for position in positions])
        assert type(table) is type(wanted)
        assert table.equals(wanted) if hasattr(table, "equals") else np.array_equal(table, wanted)


def test_a_lazy_frame_and_a_path_give_a_polars_frame(tmp_path):
    frame = pl.DataFrame({"id": KEYS})
    frame.write_parquet(tmp_path / "a.parquet")
    assert aligned(frame.lazy()).table.equals(frame[COMMON])
    assert aligned(tmp_path / "a.parquet").table.equals(frame[COMMON])


@pytest.mark.parametrize("empty", [[], pl.DataFrame({"id": [1]}).clear(), pd.DataFrame({"id": []}), np.array([])])
def test_an_empty_object_gives_an_empty_one(empty):
    result = deliver(empty, keep=True)
    assert type(result.table) is type(empty) and len(result.table) == len(result.rows) == 0


@pytest.mark.parametrize(
    ("column", "texts"),
    [
        ([41.0, float("nan"), np.int64(42), None, pd.NA], ["41", None, "42", None, None]),
        (["a1", 2**70, 7.0, float("nan")], ["a1", str(2**70), "7", None]),
        ([Decimal(42), uuid.UUID(int=1), date(1990, 3, 25)], ["42", str(uuid.UUID(int=1)), "1990-03-25"]),
        ([pd.Timestamp("1990-03-25"), pd.NaT], ["1990-03-25", None]),
        (pd.Series([42, None], dtype="category"), ["42", None]),
        (pd.Series(["a", None], dtype="category"), ["a", None]),
        (pd.Series(["a", None], dtype="string[python]"), ["a", None]),
        (pd.Series([2**63 + 1, None], dtype="UInt64"), [str(2**63 + 1), None]),
        (np.array(["1990-03-25", "NaT"], "M8[s]"), ["1990-03-25", None]),
        (np.array([b"ab", b""]), ["ab", None]),
        (np.ma.array([1, 2], mask=[False, True]), ["1", None]),
        (pa.array(["a", None]).dictionary_encode(), ["a", None]),
    ],
)
def test_each_library_s_values_and_gaps_are_read_as_keys(column, texts):
    assert digests(column) == expected(*texts)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({CANARY}, "not a table"),
        (np.zeros((1, 1, 1)), "not a table"),
        ([(CANARY, 1), (2,)], "Row 2"),
        ([f"{CANARY}\ud83d"], "Unicode"),
        (pd.Series([f"{CANARY}\ud83d"], dtype="string[python]"), "Unicode"),
        (pd.DataFrame({"id": [1j]}), "Convert"),
        (pd.DataFrame([[1, 2]], columns=["id", "id"]), "both named"),
        (pl.DataFrame({"mail": [CANARY]}), "'mail'"),
        (pl.LazyFrame({"id": [CANARY]}).cast(pl.Int64), "collect"),
    ],
    ids=range(9),
)
def test_an_object_that_is_no_table_is_explained(table, cause):
    assert cause in refusal(table)
