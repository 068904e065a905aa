import bz2
import gzip
import hashlib
import io
import lzma
import os
import pickle
import random
import tarfile
import threading
import zipfile
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import zstandard
from pyarrow import orc
from support.processes import Parties
from support.tables import CANARY, deliver, frame_of, refusal, saved

from blindalign.errors import InputError
from blindalign.storage import Location, find_file, spooling
from blindalign.tables.opening import open_source

TABLE = b"id,n\n007,1\nb,2\n"
ROWS = [("007", "1"), ("b", "2")]


def zipped(content, *more, name="export/t.csv"):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for member in (*more, name):
            archive.writestr(member, content)
    return packed.getvalue()


PACKERS = {"gz": gzip.compress, "zst": zstandard.compress, "bz2": bz2.compress, "xz": lzma.compress, "zip": zipped}


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def rewrite(path):
    """To the same size, with its time set back."""
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"7", b"8"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def rename_over(path):
    saved(path.parent, path.read_bytes().replace(b"7", b"8"), "new").replace(path)


@pytest.mark.parametrize("change", [truncate, rewrite, rename_over, os.unlink])
@pytest.mark.parametrize("ending", ["csv", "csv.gz", "jsonl", "parquet", "arrow", "xlsx"])
def test_a_file_that_changes_gives_one_version_or_a_refusal(tmp_path, change, ending):
    path = tmp_path / f"changing.{ending}"
    deliver(saved(tmp_path, "id\n" + "".join(f"7-{n}\n" for n in range(300))), path)
    whole, source = frame_of(path), open_source(path)
    blocks = source.blocks(256)
    read = [next(blocks)]
    change(path)
    try:
        read += blocks
    except InputError as error:
        assert "changed while it was read" in error.cause
    else:
        assert pl.concat(rows.frame() for rows in read).equals(whole)
    with pytest.raises(InputError, match="changed"):
        source.check_unchanged()


def test_another_process_may_read_its_own_copy_but_not_one_of_another_size(tmp_path):
    path = saved(tmp_path, TABLE)
    copy = pickle.loads(pickle.dumps(find_file(path)))
    saved(tmp_path, TABLE, "new").replace(path)
    assert copy.read() == TABLE
    truncate(path)
    with pytest.raises(InputError, match="differs between nodes"):
        copy.read(0, 1)


def test_the_hash_is_the_file_s_in_whatever_order_it_is_read(tmp_path):
    chance = random.Random(0)
    content = chance.randbytes(5000)
    for _ in range(30):
        file = find_file(tmp_path / "table.csv") or find_file(saved(tmp_path, content))
        file.start_hashing()
        for _ in range(chance.randrange(8)):
            start, size = chance.randrange(5100), chance.randrange(2000)
            with file.open() as stream:
                stream.seek(start)
                assert file.read(start, size) == stream.read(size) == content[start:][:size]
        assert file.record()["sha256"] == hashlib.sha256(content).hexdigest()


def test_a_table_that_was_read_is_recorded_without_reading_it_again(tmp_path):
    source = open_source(path := saved(tmp_path, TABLE))
    source.start_hashing()
    list(source.blocks(4))
    rewrite(path)
    assert source.record() == {"name": str(path), "bytes": len(TABLE), "sha256": hashlib.sha256(TABLE).hexdigest()}


def test_a_table_in_memory_says_what_was_hashed():
    frame = pd.DataFrame({"id": ["007", "b"], "n": [1, 2]})
    assert open_source(frame).record()["sha256"] == hashlib.sha256(TABLE).hexdigest()
    record = open_source(frame.assign(n=["\ud800", object()]), wanted=["id"]).record()
    assert record["sha256"] == hashlib.sha256(b"id\n007\nb\n").hexdigest() and "only the columns" in record["hashed"]


@pytest.mark.parametrize("ending", PACKERS)
def test_an_archive_is_read_whole_or_refused(tmp_path, ending):
    packed = PACKERS[ending](TABLE)
    assert (
        frame_of(saved(tmp_path, packed, f"t.csv.{ending}")).rows()
        == frame_of(saved(tmp_path, packed, "t")).rows()
        == ROWS
    )
    for cut in range(12, len(packed)):
        assert "truncated" in refusal(saved(tmp_path, packed[:cut], f"t.csv.{ending}"))
    if ending != "zip":
        more = PACKERS[ending](b"c,3\n" * 400_000)
        assert len(frame_of(saved(tmp_path, packed + more, "twice"))) == 400_002
        assert "damaged" in refusal(saved(tmp_path, packed + b"?" + more[1:], "twice"))


@pytest.mark.parametrize("ending", ["tsv", "jsonl", "parquet", "arrow", "xlsx"])
def test_a_zip_may_hold_any_one_table(tmp_path, ending):
    deliver(saved(tmp_path, TABLE), inner := tmp_path / f"inner.{ending}")
    packed = zipped(inner.read_bytes(), "__MACOSX/._t", ".DS_Store", name=inner.name)
    path = saved(tmp_path, packed, "t.zip")
    assert sorted(frame_of(path).rows()) == ROWS
    assert open_source(path).record()["sha256"] == hashlib.sha256(packed).hexdigest()


def test_what_is_not_supported_is_called_so(tmp_path):
    assert "2 files, not one table" in refusal(saved(tmp_path, zipped(TABLE, "other.csv"), "t.zip"))
    orc.write_table(pa.table({"id": [CANARY]}), tmp_path / "000000_0")
    pl.DataFrame({"id": [CANARY]}).write_avro(tmp_path / "t.csv")
    with tarfile.open(tmp_path / "t.tgz", "w:gz") as archive:
        archive.add(saved(tmp_path, TABLE, "inner.csv"), "inner.csv")
    saved(tmp_path, pa.compress(TABLE, "lz4", asbytes=True), "t.bin")
    saved(tmp_path, pa.compress(TABLE, "snappy", asbytes=True), "t.snappy")
    for name, kind in {
        "000000_0": "ORC",
        "t.csv": "Avro",
        "t.tgz": "tar",
        "t.bin": "LZ4",
        "t.snappy": "Snappy",
    }.items():
        message = refusal(tmp_path / name)
        assert kind in message and "not supported" in message


@pytest.mark.parametrize("ending", ["csv", "csv.gz", "jsonl", "parquet"])
def test_a_named_pipe_is_a_table(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(spooling, "_IN_MEMORY_BYTES", 20)
    deliver(saved(tmp_path, TABLE), file := tmp_path / f"t.{ending}")
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[file.read_bytes()], daemon=True).start()
    source = open_source(pipe)
    for _ in range(2):
        assert sorted(row for rows in source.blocks(8) for row in rows.frame().rows()) == ROWS
    assert source.record()["sha256"] == hashlib.sha256(file.read_bytes()).hexdigest() and not source.shared


def test_standard_input_is_a_table(tmp_path):
    reading, writing = os.pipe()
    os.write(writing, TABLE), os.close(writing)
    with Parties(tmp_path) as parties, open(reading) as pipe:
        parties.host(parties.table("host", ["b", "c"]))
        guest = parties.join("guest", "-", stdin=pipe)
        empty = parties.start("empty", "inspect", "-", "--key", "id")
        assert parties.finish() == [0, 0, 2]
    (record,) = guest.report["inputs"]
    assert guest.rows == [{"id": "b", "n": "2"}] and "standard input is empty" in empty.said
    assert record["sha256"] == hashlib.sha256(TABLE).hexdigest() and "pipe" in record["hashed"]


def test_a_location_never_holds_a_secret():
    for url in (
        "s3://key:{}@a/b",
        "s3://key:a/{}@a/b",
        "gs://a/b?X-Goog-Signature={}",
        "az://a/b?sv=1&sig={}",
        "https://a/b?{}",
    ):
        with pytest.raises(InputError) as caught:
            Location.of(url.format(CANARY))
        assert CANARY not in str(caught.value)
    for mistyped in ("postgresql:/ana:{}@db/sales", "ana:{}@db", "host=db password={}"):
        assert CANARY not in str(Location.of(mistyped.format(CANARY)))
    assert str(Location.of(Path("s3://a/b")) / "c?.csv") == str(Location.of("S3A://a//b/c?.csv")) == "s3://a/b/c?.csv"
