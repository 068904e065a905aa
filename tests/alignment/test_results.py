"""What comes back for each type of table."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import blindalign

FRAME = pl.DataFrame(
    {
        "id": [7, 8, 9, None],
        "tier": pl.Series(["a", "b", "a", "b"], dtype=pl.Categorical),
        "seen": [dt.datetime(2020, 1, day, tzinfo=dt.UTC) for day in (1, 2, 3, 4)],
    }
)
PARTNER = pl.DataFrame({"id": ["9", "7", "5"]})


def test_tables_come_back_in_their_type_with_their_dtypes_and_index(tmp_path):
    labelled = FRAME.to_pandas().astype({"id": "Int16"}).set_axis(pd.Index(list("wxyz"), name="label"))
    FRAME.write_parquet(tmp_path / "t.parquet")
    tables = [PARTNER, FRAME, labelled, FRAME.to_arrow(), tmp_path / "t.parquet"]
    partner, polars, pandas, arrow, path = blindalign.rehearse(tables, key="id")
    rows = [{"7": 0, "9": 2}[key] for key in partner.table["id"]]
    assert sorted(rows) == [0, 2]
    assert all(isinstance(each.rows, np.ndarray) and list(each.rows) == rows for each in (polars, pandas, arrow, path))
    for result in (polars, path):
        assert result.table.equals(FRAME[rows]) and result.table.schema == FRAME.schema
    pd.testing.assert_frame_equal(pandas.table, labelled.iloc[rows])
    pd.testing.assert_frame_equal(pandas.unmatched, labelled.iloc[[1, 3]])
    assert isinstance(arrow.table, pa.Table) and arrow.table.schema == FRAME.to_arrow().schema
    assert arrow.table["id"].to_pylist() == polars.table["id"].to_list()


def test_lists_and_arrays_of_keys_come_back_as_they_went_in():
    tables = [[3, 1, 2], np.array([2.0, 4.0]), pl.Series(["5", " 2"]), pd.Series([2, 6], index=["p", "q"])]
    results = blindalign.rehearse(tables)
    assert [type(result.table) for result in results] == [type(table) for table in tables]
    assert [list(result.table) for result in results] == [[2], [2.0], [" 2"], [2]]
    assert list(results[3].table.index) == ["p"]


def test_kept_repeats_point_at_the_partners_row():
    visits = pd.DataFrame({"id": ["b", "a", "x", "b", "a", "b"]})
    ours, theirs = blindalign.rehearse([visits, pl.DataFrame({"id": ["a", "b"]})], key="id", duplicates="keep")
    assert list(ours.table.columns) == ["sample_index", "id"] and sorted(ours.rows) == [0, 1, 3, 4, 5]
    assert [theirs.table["id"][int(index)] for index in ours.table["sample_index"]] == list(ours.table["id"])
    assert (ours.report.common, ours.report.common_rows, ours.report.duplicate_rows) == (2, 5, 3)


def test_an_empty_overlap_keeps_the_columns():
    ours, _ = blindalign.rehearse([FRAME, pl.DataFrame({"id": ["none"]})], key="id")
    assert (ours.table.schema, len(ours.table), len(ours.rows)) == (FRAME.schema, 0, 0)


@pytest.mark.parametrize("repeated", [False, True])
def test_no_report_or_repr_holds_a_key_or_a_cell(tmp_path, repeated):
    table = pl.DataFrame({"id": ["CANARY1", "CANARY2", "CANARY1" if repeated else ""], "note": ["CANARY3"] * 3})
    reports = [tmp_path / "r.json", tmp_path / "r.html"]
    try:
        shown = repr(blindalign.rehearse([table, table[:1]], key="id", report=reports))
    except blindalign.InputError as error:
        shown = str(error)
    texts = [shown, *(path.read_text() for path in reports)]
    assert all(("duplicates=" in text) == repeated and "canary" not in text.lower() for text in texts)
    assert repeated or all(f'id="{part}"' in texts[2] for part in ("rows", "time", "terms", "fingerprint", "overview"))
