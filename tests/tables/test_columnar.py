import random

import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from support.keys import refusal as key_refusal
from support.tables import CANARY, deliver, frame_of, refusal, saved

from blindalign.tables.opening import open_source

FRAME = pl.DataFrame({"id": [f"{CANARY}{n}" for n in range(500)], "n": range(500)})
WRITERS = {
    "a [1].parquet": lambda path: FRAME.write_parquet(path, row_group_size=64),
    "no_extension": FRAME.write_parquet,
    "a.arrow": FRAME.write_ipc,
    "a.arrows": FRAME.write_ipc_stream,
    "a.feather": lambda path: pyarrow.feather.write_feather(FRAME.to_arrow(), path, chunksize=64),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("remote", [False, True])
def test_a_file_is_read_whole_in_pieces(tmp_path, name, remote):
    WRITERS[name](tmp_path / name)
    pieces = list(open_source(tmp_path / name).pieces(1000, remote))
    assert len(pieces) > 10 and pl.concat(piece.load().frame() for piece in pieces).equals(FRAME)


@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_is_refused(tmp_path, name):
    WRITERS[name](tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    assert "truncated" in refusal(saved(tmp_path, whole[: len(whole) // 2], name))


def test_a_damaged_page_is_refused(tmp_path):
    FRAME.write_parquet(tmp_path / "a.parquet")
    whole = (tmp_path / "a.parquet").read_bytes()
    assert "damaged" in refusal(saved(tmp_path, whole[:4] + random.Random(0).randbytes(200) + whole[204:], "a.parquet"))


def test_a_partitioned_folder_gives_its_folders_names_as_columns(tmp_path):
    table = pa.table({"id": ["1", "2", "x"], "branch": ["007", "a/b", None]})
    pq.write_to_dataset(table, tmp_path / "data", partition_cols=["branch"], basename_template="p{i}.parquet")
    saved(tmp_path, "", "data/_SUCCESS")
    for given in (tmp_path / "data", tmp_path / "data/*/*.parquet", tmp_path / "data/**/*.parquet"):
        assert frame_of(given).sort("id").equals(pl.from_arrow(table))
    assert "row 1 of branch=__HIVE" in key_refusal(tmp_path / "data", "id:int")


def test_parts_may_differ_in_order_and_in_unknown_types_only(tmp_path):
    pl.DataFrame({"id": ["a"], "n": [None]}).write_parquet(tmp_path / "1.parquet")
    pl.DataFrame({"n": [1], "id": ["b"]}).write_parquet(tmp_path / "2.parquet")
    assert frame_of(tmp_path).rows() == [("a", None), ("b", 1)]
    pl.DataFrame({"id": [3], "n": [1]}).write_parquet(tmp_path / "3.parquet")
    assert "differs" in refusal(tmp_path)


def test_arrow_s_rarer_types_go_into_every_format(tmp_path):
    table = pa.table(
        {
            "id": ["a"],
            "uuid": pa.array([bytes(range(16))], pa.uuid()),
            "pairs": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int64())),
            "raw": pa.array([[(1, b"a")]], pa.map_(pa.int64(), pa.binary())),
            "blobs": pa.array([[b"a", None]]),
            "half": pa.array([1.5], pa.float16()),
            "second": pa.array([1], pa.timestamp("s", "Asia/Shanghai")),
            "json": pa.array(["{}"], pa.json_()),
        }
    )
    pq.write_table(table, tmp_path / "a.parquet")
    for ending in ("parquet", "arrow", "csv", "jsonl", "xlsx"):
        deliver(tmp_path / "a.parquet", tmp_path / f"out.{ending}")
    assert pl.read_parquet(tmp_path / "out.parquet").equals(pl.read_parquet(tmp_path / "a.parquet"))
    for ending in ("csv", "jsonl", "xlsx"):
        assert frame_of(tmp_path / f"out.{ending}")["uuid"].item() == "000102030405060708090a0b0c0d0e0f"
