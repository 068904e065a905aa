import json
import struct
import zlib
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from support.tables import CANARY, deliver, frame_of, refusal, saved

from blindalign.tables.opening import open_source


@pytest.fixture
def table(tmp_path):
    """One customer has been erased, and is still in an old file."""
    path = tmp_path / "the table"
    write_deltalake(path, pa.table({"id": ["a", CANARY, "c"], "year": [1, 1, 2]}), partition_by=["year"])
    DeltaTable(path).delete(f"id = '{CANARY}'")
    return path


def logged(folder, data, fields, features=(), settings=None, version=3, **add):
    """A table of one file, with what other programs can put in a log."""
    folder.mkdir()
    pq.write_table(data, folder / "data.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    listed = {"readerFeatures": list(features), "writerFeatures": list(features)} if version >= 3 else {}
    schema = {"type": "struct", "fields": [{"nullable": True, "metadata": {}, **field} for field in fields]}
    about = {"id": "1", "format": {"provider": "parquet", "options": {}}, "partitionColumns": []}
    file = {"path": "data.parquet", "partitionValues": {}, "size": (folder / "data.parquet").stat().st_size}
    actions = [
        {"protocol": {"minReaderVersion": version, "minWriterVersion": 7 if listed else 5, **listed}},
        {"metaData": {**about, "schemaString": json.dumps(schema), "configuration": settings or {}}},
        {"add": {**file, "modificationTime": 1, "dataChange": True, **add}},
    ]
    saved(folder, "\n".join(map(json.dumps, actions)), f"_delta_log/{0:020}.json")
    return folder


def test_an_erased_row_stays_erased(table, tmp_path):
    deliver(table, tmp_path / "out.csv")
    assert sorted((tmp_path / "out.csv").read_text().split()) == ["a,1", "c,2", "id,year"]
    assert "is the input" in refusal(table, table / "out.csv")


def test_no_way_into_its_files_goes_around_the_log(table, tmp_path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links/year").symlink_to(table / "year=1")
    inside = [table / "*/*.parquet", table / "**", table / "year=1", next(table.glob("*/*.parquet"))]
    for way in [*inside, tmp_path / "links/year", tmp_path / "links", tmp_path / "the*/*/*.parquet"]:
        assert f"Give {table} itself" in refusal(way)


def test_one_version_is_read_whatever_is_written_meanwhile(table):
    source = open_source(table)
    write_deltalake(table, pa.table({"id": ["z"], "year": [3]}), mode="overwrite")
    assert sorted(key for rows in source.blocks() for key in rows.frame()["id"]) == ["a", "c"]
    assert source.record()["name"] == f"{table} (version 1)"
    DeltaTable(table).vacuum(0, dry_run=False, enforce_retention_duration=False)
    with pytest.raises(Exception, match="lacks a file"):
        list(source.blocks())


def test_types_added_columns_and_checkpoints(tmp_path):
    row = {"id": "007", "sum": Decimal("0.50"), "tags": ["x"], "day": date(2024, 1, 2), "area": "a/b %"}
    write_deltalake(tmp_path, pa.Table.from_pylist([row]), partition_by=["day", "area"])
    later = row | {"id": "8", "area": None, "Seen at": datetime(9999, 12, 31)}
    write_deltalake(tmp_path, pa.Table.from_pylist([later]), mode="append", schema_mode="merge")
    DeltaTable(tmp_path).create_checkpoint()
    frame = frame_of(tmp_path)
    assert frame.sort("id").to_dicts() == [row | {"Seen at": None}, later] and frame["area"].dtype == frame["id"].dtype
    DeltaTable(tmp_path).delete()
    assert frame_of(tmp_path).clear().schema == frame.schema and frame_of(tmp_path).is_empty()


def test_the_same_version_gives_the_same_order(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": range(3000), "part": [n % 30 for n in range(3000)]}), partition_by="part")
    first, *others = (frame_of(tmp_path) for _ in range(5))
    assert len(first) == 3000 and all(map(first.equals, others))


def test_a_deletion_vector_is_honoured(tmp_path):
    # The rows 1 and 3 as a portable 64-bit Roaring bitmap, after Delta's magic number.
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + struct.pack("<IIHHIHH", 12346, 1, 0, 1, 16, 1, 3)
    vector = tmp_path / "deleted.bin"
    vector.write_bytes(b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap)))
    place = {"storageType": "p", "pathOrInlineDv": vector.as_uri(), "offset": 1, "sizeInBytes": len(bitmap)}
    data, fields = pa.table({"id": list("abcde")}), [{"name": "id", "type": "string"}]
    more = {"deletionVector": place | {"cardinality": 2}, "stats": '{"numRecords": 5}'}
    table = logged(tmp_path / "table", data, fields, ["deletionVectors"], **more)
    assert frame_of(table)["id"].to_list() == ["a", "c", "e"]
    vector.unlink()
    assert "Delta table" in refusal(table)


def test_renamed_columns_and_spark_s_timestamps(tmp_path):
    ends = [datetime(1, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)]
    data = pa.table({"dropped": [CANARY] * 2, "col-1": ["a", "b"], "col-2": ends})
    fields = [
        {
            "name": name,
            "type": kind,
            "metadata": {"delta.columnMapping.id": n, "delta.columnMapping.physicalName": f"col-{n}"},
        }
        for n, name, kind in [(1, "id", "string"), (2, "until", "timestamp")]
    ]
    settings = {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "2"}
    frame = frame_of(logged(tmp_path / "table", data, fields, settings=settings, version=2))
    assert frame.to_dict(as_series=False) == {"id": ["a", "b"], "until": ends}


@pytest.mark.parametrize("feature", ["typeWidening", "variantType", "catalogManaged", "notYetInvented"])
def test_a_feature_that_is_not_honoured_is_refused_by_name(tmp_path, feature):
    table = logged(tmp_path / "table", pa.table({"id": ["a"]}), [{"name": "id", "type": "string"}], [feature])
    assert f"uses {feature}, which is not supported" in refusal(table)


def test_a_damaged_table_is_called_so(table, tmp_path, capfd):
    for file in table.glob("*/*.parquet"):
        file.write_bytes(CANARY.encode().ljust(file.stat().st_size))
    assert "Delta table" in refusal(table)
    saved(table, f'{{"add": {CANARY}', f"_delta_log/{2:020}.json")
    assert "damaged" in refusal(table)
    later = logged(tmp_path / "later", pa.table({"id": ["a"]}), [{"name": "id", "type": "string"}], version=4)
    assert "Delta table" in refusal(later) and not capfd.readouterr().err
