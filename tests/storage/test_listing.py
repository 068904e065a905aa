import gzip
import hashlib
import os
import random
import subprocess
from pathlib import Path

import polars as pl
import pytest
from support.tables import CANARY, deliver, frame_of, refusal, saved

from blindalign.storage import Location
from blindalign.storage.listing import list_files
from blindalign.tables.opening import open_source


def filled(folder, *names):
    """Each file has one row, whose key is the file's name."""
    for name in names:
        saved(folder, f"id\n{name}\n", name)
    return folder


def keys(table, **read):
    return frame_of(table, **read)["id"].to_list()


def test_files_of_other_names_are_read(tmp_path):
    names = ["000000_0", "q1.csv", "q3.csv.1", "q4.csv.2024-01-31", "sub/Q10.TXT"]
    saved(filled(tmp_path, *names), gzip.compress(b"id\npacked\n"), "z.csv.2.gz")
    assert keys(tmp_path) == [*names, "packed"]
    assert keys(filled(tmp_path / "own", "a.dat", "b.dat")) == ["a.dat", "b.dat"]


def test_markers_and_work_folders_are_passed_over(tmp_path):
    litter = ["_SUCCESS", ".q1.csv.crc", "_committed_1", ".DS_Store", "._q1.csv", "~$q1.csv", "Thumbs.db"]
    work = ["_temporary/0/q2.csv", "a/.spark-staging-1/q2.csv", "__MACOSX/q1.csv", ".ipynb_checkpoints/q1.csv"]
    saved(filled(tmp_path, "a/q1.csv", *litter, *work), "", "empty.bin")
    for given in ("", "*", "**", "**/*", "**/*.csv", "*/*.csv", "*/**/q?.csv"):
        assert keys(tmp_path / given) == ["a/q1.csv"]
    assert keys(tmp_path / "_temporary/*/*.csv") == [work[0]]


@pytest.mark.parametrize(
    ("part", "companion"),
    [("0000_part_00", "manifest"), ("venue_0001_part_00.csv", "venue_manifest"), ("q.csv", "q.csv.metadata")],
)
def test_what_a_warehouse_writes_about_its_files_is_passed_over(tmp_path, part, companion):
    assert keys(filled(tmp_path, part, companion)) == [part]


def test_a_manifest_beside_other_files_is_a_table(tmp_path):
    assert keys(filled(tmp_path, "a_0000_part_00", "manifest")) == ["a_0000_part_00", "manifest"]


@pytest.mark.parametrize(
    "name", ["q1.csv.bak", "q1.csv~", "q2.csv._COPYING_", "README.md", "_q2.csv", ".q2.csv", "_old/q.csv"]
)
def test_a_file_that_may_be_no_part_of_the_table_is_refused_by_name(tmp_path, name):
    assert name.partition("/")[0] in refusal(filled(tmp_path, "q1.csv", name))
    assert keys(tmp_path / "q?.csv") == ["q1.csv"]


def test_a_file_that_is_no_such_table_is_refused_by_name(tmp_path):
    note = saved(filled(tmp_path, "q1.csv"), "Exported on Monday\n", "readme")
    assert "readme" in refusal(tmp_path) and "readme" in refusal(tmp_path, key="1", no_header=True)
    pl.DataFrame({"id": ["a"]}).write_parquet(note)
    assert "several formats, such as readme and q1.csv" in refusal(tmp_path)
    note.unlink()
    for make in (os.mkfifo, lambda path: path.symlink_to("gone"), lambda path: path.symlink_to("q1.csv")):
        make(tmp_path / "q2.csv")
        assert "q2.csv" in refusal(tmp_path)
        (tmp_path / "q2.csv").unlink()
    (tmp_path / "loop").symlink_to(".")
    assert "count twice" in refusal(tmp_path)


def test_a_pattern_takes_the_folders_that_it_matches_and_each_file_once(tmp_path):
    names = ["[2024]/a.csv", "x.csv/sub/part-2.csv", "x.csv/sub/part-10.csv"]
    filled(tmp_path, *names)
    assert keys(tmp_path / "*.csv") == names[1:] and keys(tmp_path / "[2024]/*.csv") == names[:1]
    assert keys(tmp_path / "**/**/*") == names
    assert frame_of(filled(tmp_path / "spark", "_year=1/a.csv"))["_year"].to_list() == ["1"]


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
        ("snapshot/snapshot-1", "Paimon"),
        ("_spark_metadata/0", "Spark stream"),
    ],
)
def test_a_table_with_a_log_is_refused_by_its_name(tmp_path, log, kind):
    table = filled(tmp_path / "lake/table", log, "data/day=1/a.parquet")
    pl.DataFrame({"id": [CANARY]}).write_parquet(table / "data/day=1/a.parquet")
    for given in (".", "..", "data", "data/day=1", "data/*/*.parquet", "../**/*.parquet", "data/day=1/a.parquet"):
        assert kind in refusal(table / given)
    assert keys(filled(tmp_path / "lake/plain", "metadata/a.csv")) == keys(tmp_path / "**/*.csv") == ["metadata/a.csv"]


def test_a_pattern_finds_what_pathlib_finds(tmp_path):
    chance = random.Random(0)
    filled(tmp_path, *("/".join([*chance.choices("ab", k=chance.randrange(4)), f"{n}.csv"]) for n in range(40)))
    for _ in range(100):
        pattern = "/".join(
            [*chance.choices(["a", "[ab]", "?", "**"], k=chance.randrange(4)), chance.choice(["*", "?", "1*"]) + ".csv"]
        )
        found = [Path(file.location) for file in list_files(Location.of(tmp_path / pattern))]
        assert sorted(found) == sorted(set(tmp_path.glob(pattern)))


def test_many_files_are_listed_with_one_look_at_each_and_no_descriptor(tmp_path, monkeypatch):
    filled(tmp_path, *(f"day={n % 20}/{n}.csv" for n in range(2000)))
    looks, before, stat = [], len(os.listdir("/proc/self/fd")), os.stat
    monkeypatch.setattr(os, "stat", lambda *words, **more: looks.append(1) or stat(*words, **more))
    files = list_files(Location.of(tmp_path))
    assert len(files) == 2000 and len(looks) < 2500 and len(os.listdir("/proc/self/fd")) <= before


def test_a_folder_s_record_can_be_checked_with_sha256sum(tmp_path):
    source = open_source(filled(tmp_path, "part-2.csv", "part-10.csv", "a b/é.csv"))
    script = "find * -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum"
    listing = subprocess.run(script, shell=True, cwd=tmp_path, capture_output=True, check=True).stdout
    record = source.record()
    assert record["sha256"] == hashlib.sha256(listing).hexdigest() and "3 file" in record["hashed"]
    assert record["bytes"] == sum(file.stat().st_size for file in tmp_path.rglob("*.csv"))


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet", "arrow", "xlsx"])
def test_a_path_need_not_be_utf_8(tmp_path, ending):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    path = folder / os.fsdecode(b"\xe9t\xe9." + ending.encode())
    folder.mkdir()
    deliver(saved(tmp_path, "id\na\n"), path)
    assert keys(path) == keys(folder) == ["a"]
    assert (
        f"caf\\xe9/\\xe9t\\xe9.{ending}" in refusal(path, Location.of(path))
        and open_source(folder).record()["name"].isascii()
    )
