import random

import polars as pl
import pytest
from support.keys import digests, expected, refusal, small_engine, write_csv

from blindalign.alignment import acquire, settling
from blindalign.alignment.passes import passes_for
from blindalign.options import KeyOptions
from blindalign.progress import Progress
from blindalign.tables.opening import open_source

SIZES = [64, 300, 1 << 20]
FLOATS = [f"{number}.0" for number in range(100)]


@pytest.mark.parametrize("block_bytes", SIZES)
@pytest.mark.parametrize(
    ("key", "written", "compared"),
    [
        ("id", FLOATS + [""] * 40, [text[:-2] for text in FLOATS] + [None] * 40),
        ("id", [*FLOATS, "7.5"], [*FLOATS, "7.5"]),
        ("id:date", ["03/04/1990"] * 60 + ["03/25/1990"], ["1990-03-04"] * 60 + ["1990-03-25"]),
        ("id:date", ["25/03/1990"] + ["03/04/1990"] * 60, ["1990-03-25"] + ["1990-04-03"] * 60),
    ],
)
def test_one_row_decides_for_the_whole_column(tmp_path, block_bytes, key, written, compared):
    assert digests(write_csv(tmp_path, *written), key, block_bytes=block_bytes) == expected(*compared)


def test_one_decision_can_overturn_the_next():
    frame = pl.DataFrame({"id": [b"1.0", b"2.0", b"\xff\1"]})
    assert digests(frame, "id", block_bytes=1) == expected("312e30", "322e30", "ff01")


def test_only_blocks_that_assumed_wrongly_are_digested_again(tmp_path, monkeypatch):
    settled, digest_block = [], acquire.digest_block

    def spy(rows, recipe, answers):
        settled.append(bool(answers[0]))
        return digest_block(rows, recipe, answers)

    monkeypatch.setattr(acquire, "digest_block", spy)
    monkeypatch.setattr(settling, "digest_block", spy)
    digests(write_csv(tmp_path, *FLOATS, *(f"c{number}" for number in range(1000))), "id", block_bytes=300)
    assert settled.count(False) > 20 and 0 < settled.count(True) < 5


@pytest.mark.parametrize("seed", range(6))
def test_a_near_majority_is_judged_alike_in_any_order_and_blocks(tmp_path, seed):
    rng = random.Random(seed)
    keys = [f"(202) 555-{number:04}" for number in rng.sample(range(10_000), 1000)] + [f"c{n}" for n in range(1000)]
    verdicts = set()
    for block_bytes in (2000, 20_000, 1 << 20):
        with small_engine(block_bytes) as engine:
            source = open_source(write_csv(tmp_path, *keys))
            table = acquire.read_table(source, KeyOptions(("id",)), engine, Progress())
            verdicts.add(tuple(map(str, acquire.refusals_of(table))))
        rng.shuffle(keys)
    assert len(verdicts) == 1


@pytest.mark.parametrize("block_bytes", SIZES)
def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path, block_bytes):
    path = tmp_path / "table.csv"
    start = "Export\n\nid,value\n" + "1,1\n\n" * 100
    path.write_text(start + "x,1\n")
    assert "(row 204)" in refusal(path, "id:int", block_bytes=block_bytes)
    path.write_text(start + "2,1,CANARY\n")
    message = refusal(path, "id", block_bytes=block_bytes)
    assert "Row 204" in message and "CANARY" not in message


def test_repeats_are_refused_with_counts_and_rows_or_else_counted(tmp_path):
    source = open_source(write_csv(tmp_path, "CANARY@a.bc", "", "c1", "", "canary@a.bc"))

    def passes(policy):
        return passes_for(acquire.acquire(source, KeyOptions(("id",), duplicates=policy), engine, Progress()), engine)

    with small_engine() as engine:
        error = passes(None).refusal
        assert "1 row with the key of an earlier row (row 6 repeats row 2)" in error.cause
        assert error.cure.startswith('Add duplicates="drop"') and "canary" not in str(error).lower()
        for policy, pair in (("first", (4, 0)), ("keep", (4, 0)), ("last", (0, 4))):
            found = passes(policy)
            assert (found.declared, found.distinct.examples, found.refusal) == (2, [pair], None)
        assert (passes("drop").declared, passes("drop").distinct.duplicate_rows) == (1, 2)
