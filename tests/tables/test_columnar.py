import os
import pickle
import random
import re
import sys
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal
from support.keys import refusal as key_refusal
from support.tables import CANARY, deliver, engine_with, frame_of, refusal, saved

from blindalign.errors import InputError
from blindalign.options import ReadOptions
from blindalign.storage import InputFile
from blindalign.tables.opening import open_source
from blindalign.tables.rows.frames import FrameRows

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
    table = pa.table({"id": ["1", "2", "x3"], "branch": ["007", "a/b", None]})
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
    assert frame_of(tmp_path / "out.parquet").equals(frame_of(tmp_path / "a.parquet"))
    for ending in ("csv", "jsonl", "xlsx"):
        assert frame_of(tmp_path / f"out.{ending}")["uuid"].item() == "00010203-0405-0607-0809-0a0b0c0d0e0f"


def varied(rows, seed=0):
    """Every layout that Arrow has for a type which is read, with nulls, and with cells that grow along the table."""
    chance = random.Random(seed)

    def column(value, dtype=None):
        return pa.array([None if chance.random() < 0.2 else value(n) for n in range(rows)], dtype)

    def text(n):
        return "é" * chance.randrange(3 if n < rows // 2 else 90)

    return pa.table(
        {
            "id": [f"k{n}" for n in range(rows)],
            "text": column(text),
            "view": column(text, pa.string_view()),
            "flag": column(lambda n: n % 3 == 0),
            "small": column(lambda n: n % 100, pa.int8()),
            "real": column(float, pa.float32()),
            "price": column(Decimal, pa.decimal128(20, 2)),
            "day": column(int, pa.date32()),
            "clock": column(int, pa.time32("ms")),
            "span": column(int, pa.duration("s")),
            "at": column(int, pa.timestamp("ns", "Europe/Oslo")),
            "tier": column(lambda n: "abc"[n % 3]).dictionary_encode(),
            "nothing": pa.nulls(rows),
            "four": column(lambda n: n.to_bytes(4), pa.binary(4)),
            "tags": column(lambda n: [text(n), None][: n % 3], pa.large_list(pa.large_string())),
            "pair": pa.array([[n, -n] for n in range(rows)], pa.list_(pa.int16(), 2)),
            "point": column(lambda n: {"x": n, "on": [True] * (n % 4)}),
            "pairs": column(lambda n: [("k", n)], pa.map_(pa.string(), pa.int64())),
        }
    )


def write_arrow(table, path, opener=pa.ipc.new_file, rows=None, **options):
    with opener(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as file:
        file.write_table(table, rows)


SMALL_PAGES = {"data_page_size": 200, "write_batch_size": 16, "dictionary_pagesize_limit": 300}
ONE_GROUP = {
    "pages.parquet": partial(pq.write_table, **SMALL_PAGES, write_page_index=False),
    "indexed.parquet": partial(pq.write_table, **SMALL_PAGES, write_page_index=True, compression="zstd"),
    "second.parquet": partial(pq.write_table, **SMALL_PAGES, data_page_version="2.0", use_dictionary=False),
    "polars.parquet": lambda table, path: pl.from_arrow(table).write_parquet(path, data_page_size=300),
    "file.arrow": write_arrow,
    "stream.arrow": partial(write_arrow, opener=pa.ipc.new_stream),
    "packed.arrow": partial(write_arrow, compression="lz4"),
    "polars.arrow": lambda table, path: pl.from_arrow(table).write_ipc(path),
}


@pytest.mark.parametrize("name", ONE_GROUP)
def test_a_large_row_group_is_read_in_parts_as_polars_reads_it_whole(tmp_path, name):
    ONE_GROUP[name](varied(700), tmp_path / name)
    read = pl.read_parquet if name.endswith("parquet") else pl.read_ipc_stream if "stream" in name else pl.read_ipc
    for remote in (False, True):
        pieces = open_source(tmp_path / name).pieces(8000, remote)
        blocks = [pickle.loads(pickle.dumps(piece)).load() for piece in pieces]
        assert len(blocks) > 10 and (remote or max(rows.frame().estimated_size() for rows in blocks) < 16_000)
        assert_frame_equal(pl.concat(rows.frame() for rows in blocks), read(tmp_path / name))


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
def test_no_read_takes_a_large_group_whole(tmp_path, name, monkeypatch):
    table = pa.table({"id": pa.array(range(600_000)), "n": pa.array(range(600_000))})
    (partial(pq.write_table, compression="none") if name == "a.parquet" else write_arrow)(table, tmp_path / name)
    sizes, read = [], InputFile.read
    monkeypatch.setattr(InputFile, "read", lambda *args: sizes.append(len(data := read(*args))) or data)
    assert frame_of(tmp_path / name, block_bytes=1 << 19).equals(pl.from_arrow(table))
    assert max(sizes) < 1.1 * 2**20 and sum(sizes) < 1.1 * (tmp_path / name).stat().st_size


def test_what_cannot_be_read_in_parts_is_refused_with_the_memory_that_it_needs(tmp_path):
    write_arrow(pa.table({"id": np.zeros(9_000_000)}), tmp_path / "a.arrow", compression="zstd")
    needed = re.search(r"needs about (\d+) MB", refusal(tmp_path / "a.arrow", memory=450 * 10**6))
    assert open_source(tmp_path / "a.arrow", ReadOptions(memory=int(needed[1]) * 10**6)).held_bytes > 10**8


@pytest.mark.parametrize("ending", ["parquet", "arrow"])
def test_a_wide_table_of_every_type_survives_a_shuffle_and_a_spill(tmp_path, ending):
    frames = [pl.from_arrow(varied(60, seed)).select(pl.all().name.suffix(str(seed or ""))) for seed in range(5)]
    wide = pl.concat(frames, how="horizontal")
    wide.write_parquet(tmp_path / "a.parquet", row_group_size=25)
    deliver(tmp_path / "a.parquet", tmp_path / f"out.{ending}", engine=engine_with(20_000, budget=0))
    assert_frame_equal(frame_of(tmp_path / f"out.{ending}").sort("id"), wide.sort("id"))


def test_a_file_of_several_row_groups_is_written_for_any_reader(tmp_path, monkeypatch):
    monkeypatch.setattr("blindalign.tables.formats.parquet.writer._MOST_BYTES", 5000)
    pq.write_table(table := varied(200), tmp_path / "a.parquet")
    out = tmp_path / "out.parquet"
    deliver(tmp_path / "a.parquet", None, out, common=lambda positions: positions < 0, engine=engine_with(5000))
    assert pq.read_metadata(out).num_row_groups > 3 and pq.read_metadata(out).row_group(1).column(0).is_stats_set
    assert pq.read_table(out).to_pylist() == table.to_pylist()


def test_small_files_are_decoded_together_and_keep_their_row_numbers(tmp_path):
    for number in range(40):
        pd.DataFrame({"id": ["7", "x1" if number == 23 else "8"]}, index=range(number, number + 2)).to_parquet(
            tmp_path / f"{number}.parquet"
        )
    assert len(list(open_source(tmp_path).pieces(1 << 20))) < 10
    assert "row 2 of 23.parquet" in key_refusal(tmp_path, "id:int")


@pytest.mark.parametrize(
    ("name", "column", "called"),
    [
        ("a.parquet", pa.array([1], pa.decimal256(50, 2)), "decimal(50, 2)"),
        ("a.parquet", pa.array([[1]], pa.list_view(pa.int8())), "list view"),
        ("a.parquet", pa.array([86_400_000], pa.time32("ms")), "24:00"),
        ("a.arrow", pa.array([[1]], pa.list_(pa.decimal256(20, 2))), "decimal256"),
        ("a.arrow", pa.array([(1, 2, 3)], pa.month_day_nano_interval()), "interval"),
        ("a.arrow", pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])]), "union"),
    ],
)
def test_an_unsupported_type_is_called_that_without_a_panic(tmp_path, name, column, called, capfd):
    (pq.write_table if name == "a.parquet" else write_arrow)(pa.table({"id": [CANARY], "odd": column}), tmp_path / name)
    message = refusal(tmp_path / name)
    assert "'odd'" in message and called in message and "not supported" in message and not capfd.readouterr().err


def test_orc_and_avro_are_called_by_their_names(tmp_path):
    pyarrow.orc.write_table(FRAME.to_arrow(), tmp_path / "000000_0")
    FRAME.write_avro(tmp_path / "a.csv")
    assert "is ORC, which is not supported" in refusal(tmp_path / "000000_0")
    assert "is Avro, which is not supported" in refusal(tmp_path / "a.csv")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_path_need_not_be_utf8(tmp_path):
    FRAME.write_parquet(tmp_path / "a.parquet")
    assert frame_of((tmp_path / "a.parquet").rename(tmp_path / os.fsdecode(b"\xbf\xcd.parquet"))).equals(FRAME)


@pytest.mark.parametrize("name", ["pages.parquet", "file.arrow"])
def test_damage_anywhere_gives_rows_or_a_refusal(tmp_path, name):
    ONE_GROUP[name](varied(40).select(["id", "view", "flag", "tags"]), tmp_path / name)
    whole, chance, refused = (tmp_path / name).read_bytes(), random.Random(0), 0
    for _ in range(80):
        at = chance.randrange(len(whole))
        try:
            frame_of(saved(tmp_path, whole[:at] + chance.randbytes(2) + whole[at + 2 :], name), block_bytes=500)
        except InputError:
            refused += 1
    assert refused > 10


def test_threads_never_share_one_frame_object():
    """Polars deadlocks if one thread looks at a frame while another writes it."""
    rows = FrameRows(FRAME)
    assert rows.frame().equals(FRAME) and len({id(frame) for frame in (FRAME, rows.frame(), rows.frame())}) == 3
