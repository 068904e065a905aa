import uuid

from support.keys import refusal, small_engine, write_csv

from blindalign.alignment.inspection import inspect_table
from blindalign.options import KeyOptions
from blindalign.tables.opening import open_source


def inspect(table, *key, block_bytes=1 << 20, **options):
    with small_engine(block_bytes) as engine:
        return inspect_table(open_source(table), KeyOptions(key, **options), engine)


def test_it_counts_rows_blanks_repeats_and_shapes(tmp_path):
    table = write_csv(tmp_path, *(f"555-{number:04}" for number in range(50)), "", " 555-0001", "Zq7")
    found = inspect(table, "id")
    assert (found.rows, found.blank_keys, found.duplicate_rows, found.keys) == (53, 1, 1, 51)
    assert found.columns[0].written == {"999-9999": 50, "_999-9999": 1, "Aa9": 1}
    assert found.columns[0].compared == {"999-9999": 51, "Aa9": 1}
    assert "A run would refuse" in str(found) and "row 53 repeats row 3" in str(found)
    assert inspect(table, "id", block_bytes=64) == found
    assert "A run would accept" in str(inspect(table, "id", duplicates="first"))
    assert "md5" in str(inspect(table, "id", hash="md5")) and "hash" not in str(found)


def test_no_shape_shows_a_key(tmp_path):
    keys = ["Zebulon", "王小明", "zq@secret.org", str(uuid.UUID(int=5)), "f7" * 16, "#!?", "z1q2z3q4z5", "7\x1b[31m€"]
    found = inspect(write_csv(tmp_path, *keys), "id")
    assert set(found.columns[0].written) == {
        *("Aaaa*", "xxx", "e-mail address", "UUID", "hex digest of 32 digits", "punctuation only"),
        *("mixed text of 10 characters", "9?[99a?"),
    }
    assert not any(key in str(found) for key in keys)


def test_rare_shapes_are_summed(tmp_path):
    shapes = inspect(write_csv(tmp_path, *("1" * size for size in range(1, 21))), "id").columns[0].written
    assert (len(shapes), shapes["other shapes"]) == (9, 12)


def test_it_lists_all_that_a_run_would_refuse(tmp_path):
    table = write_csv(tmp_path, ["x", "03/04/1990"], ["1", "05/04/1990"], ["", "05/04/1990"], header="ab")
    found = inspect(table, "a:int", "b:date")
    assert len(found.refusals) == 2 and "\n".join(found.refusals) == refusal(table, "a:int", "b:date")
    assert (found.columns[0].blanks, found.columns[0].unreadable, found.blank_keys) == (1, 1, 2)


def test_a_table_without_rows_can_be_inspected(tmp_path):
    for key in ("id", "id:phone", "id:date", "id:nocase", "id:int"):
        assert inspect(write_csv(tmp_path), key).keys == 0
