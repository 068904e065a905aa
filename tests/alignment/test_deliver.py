import csv
import gzip
import io
import json
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
import zstandard
from polars.testing import assert_frame_equal
from support.keys import digest
from support.tables import csv_rows, deliver, engine_with, frame_of, refusal, saved

from blindalign.alignment.rows import ordering
from blindalign.engines.store import Spillable

CELLS = [
    "",
    "007",
    "0.50",
    "NA",
    "=1+1",
    " a ",
    'a "b"',
    '"',
    "a,b",
    "a;b",
    "a\tb",
    "a\nb",
    "a\r\nb",
    "\r",
    "甲é",
    "x" * 70,
]
TYPED = pl.DataFrame(
    {
        "id": ["a", "b", "c"],
        "small": pl.Series([1, None, -3], dtype=pl.Int8),
        "huge": pl.Series([2**64 - 1, 0, None], dtype=pl.UInt64),
        "real": [0.1, None, 1e300],
        "price": [Decimal("0.50"), None, Decimal("12.00")],
        "flag": [True, False, None],
        "day": [date(1990, 3, 25), None, date(2024, 2, 29)],
        "moment": [datetime(2024, 1, 2, 3, 4, 5, 6, UTC), None, None],
        "clock": [time(1, 2, 3), None, None],
        "span": [timedelta(hours=25), None, None],
        "blob": [b"\0\xff", None, b""],
        "group": pl.Series(["x", None, "y"], dtype=pl.Categorical),
        "level": pl.Series(["hi", None, "lo"], dtype=pl.Enum(["lo", "hi"])),
        "tags": [["p", "q"], None, []],
        "place": [{"n": 1, "raw": b"\1"}, None, {"n": None, "raw": None}],
        "pair": pl.Series([[1, 2], None, [3, 4]], dtype=pl.Array(pl.Int32, 2)),
        "nothing": [None, None, None],
    }
)


def written(path):
    """An output's header and rows, as an outside library reads them."""
    if path.name.startswith("*"):
        parts = [written(part) for part in sorted(path.parent.iterdir())]
        return [parts[0][0], *(row for part in parts for row in part[1:])]
    if path.suffix in (".parquet", ".arrow"):
        frame = pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_ipc(path)
        return [frame.columns, *([cell or "" for cell in row] for row in frame.rows())]
    unpack = {".gz": gzip.decompress, ".zst": zstandard.ZstdDecompressor().decompressobj().decompress}
    return csv_rows(unpack.get(path.suffix, bytes)(path.read_bytes()), "\t" if ".tsv" in path.name else ",")


def random_table(folder, chance, count):
    header = ["id", *(f"c{i}" for i in range(chance.randrange(4)))]
    rows = [[f"k{i}", *chance.choices(CELLS, k=len(header) - 1)] for i in range(count)]
    form = chance.choice([",", ";", "\t", "|", "parquet", "arrow", "jsonl"])
    if len(form) == 1:
        text = io.StringIO()
        quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        csv.writer(text, delimiter=form, quoting=quoting).writerows([header, *rows])
        return saved(folder, text.getvalue()), header, rows
    frame = pl.DataFrame(rows, dict.fromkeys(header, pl.String), orient="row")
    write = {"parquet": frame.write_parquet, "arrow": frame.write_ipc, "jsonl": frame.write_ndjson}
    form = form if count else "parquet"
    write[form](folder / f"table.{form}")
    return folder / f"table.{form}", header, rows


@pytest.mark.parametrize("seed", range(60))
def test_out_and_unmatched_hold_every_row_once_cell_for_cell(tmp_path, seed):
    chance = random.Random(seed)
    count = chance.choice([0, 1, 7, 8, 9, 150])
    table, header, rows = random_table(tmp_path, chance, count)
    share = chance.choice([0, 0.5, 0.5, 1])
    marked = np.array([chance.random() < share for _ in rows], bool)
    endings = [".csv", ".csv", ".tsv", ".csv.gz", ".tsv.zst", ".parquet", ".arrow", "/*.csv", "/*.parquet"]
    out, rest = (tmp_path / (name + chance.choice(endings)) for name in ("out", "rest"))

    deliver(table, out, rest, common=lambda _: marked, engine=engine_with(chance.choice([200, 1000, 4 << 20])))

    common = [row for row, mark in zip(rows, marked, strict=True) if mark]
    assert written(out) == [header, *sorted(common, key=lambda row: digest(row[0]))]
    assert written(rest) == [header, *(row for row, mark in zip(rows, marked, strict=True) if not mark)]


@pytest.mark.parametrize("source", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_run_that_spills_writes_the_same_bytes(tmp_path, monkeypatch, source, ending):
    frame = pl.DataFrame({"id": [f"k{i % 1500}" for i in range(2000)], "note": [f"note {i:020}" for i in range(2000)]})
    table = tmp_path / f"table.{source}"
    {"csv": frame.write_csv, "parquet": frame.write_parquet, "jsonl": frame.write_ndjson}[source](table)
    results, engines = [], [engine_with(8000), engine_with(8000, budget=10_000)]
    spilled, spill = [], Spillable.spill
    monkeypatch.setattr(Spillable, "spill", lambda held: spilled.append(number) or spill(held))
    for number, engine in enumerate(engines):
        outputs = [tmp_path / f"{name}{number}.{ending}" for name in ("out", "rest")]
        deliver(table, *outputs, common=lambda positions: positions % 3 > 0, engine=engine, sample_index=True)
        results.append([output.read_bytes() for output in outputs])
    assert 0 not in spilled and len(spilled) > 20
    assert results[0] == results[1]


@pytest.mark.parametrize("source", ["csv", "parquet", "jsonl"])
def test_sample_index_numbers_the_keys_even_when_one_fills_many_blocks(tmp_path, source):
    keys = [f"k{i % 200}" if i % 2 else "crowd" for i in range(1500)]
    frame = pl.DataFrame({"id": keys, "n": list(map(str, range(1500)))})
    table, out = tmp_path / f"table.{source}", tmp_path / f"out.{source}"
    {"csv": frame.write_csv, "parquet": frame.write_parquet, "jsonl": frame.write_ndjson}[source](table)

    aligned = deliver(table, out, sample_index=True, keep=True, engine=engine_with(1000))

    order = sorted(set(keys), key=digest)
    expected = sorted((order.index(key), key, i) for i, key in enumerate(keys))
    for result in (aligned.table, frame_of(out)):
        assert result.columns == ["sample_index", "id", "n"]
        assert [(int(index), key, int(n)) for index, key, n in result.rows()] == expected
    assert aligned.rows.tolist() == [i for _, _, i in expected]


def test_sample_index_never_shadows_a_column(tmp_path):
    assert "Rename" in refusal(saved(tmp_path, "id,sample_index\na,1\n"), tmp_path / "out.csv", sample_index=True)


@pytest.mark.parametrize("ending", ["parquet", "arrow"])
@pytest.mark.parametrize("budget", [None, 0])
def test_typed_columns_keep_their_types(tmp_path, ending, budget):
    TYPED.write_ipc(tmp_path / "table.arrow")
    out, rest = tmp_path / f"out.{ending}", tmp_path / f"rest.{ending}"
    deliver(tmp_path / "table.arrow", out, rest, engine=engine_with(budget=budget))
    read = pl.read_parquet if ending == "parquet" else pl.read_ipc
    assert_frame_equal(read(out).sort("id"), TYPED)
    assert_frame_equal(read(rest), TYPED.clear())


def test_typed_columns_are_spelled_in_full_as_text(tmp_path):
    deliver(TYPED.head(2), tmp_path / "out.jsonl", tmp_path / "rest.csv", common=lambda positions: positions < 0)
    assert written(tmp_path / "rest.csv")[1:] == [
        [
            *("a", "1", "18446744073709551615", "0.1", "0.50", "true", "1990-03-25", "2024-01-02T03:04:05.000006+0000"),
            *("01:02:03.000000000", "P1DT1H", "00ff", "x", "hi", '["p","q"]', '{"n":1,"raw":"01"}', "[1,2]", ""),
        ],
        ["b", "", "0", "", "", "false", *[""] * 11],
    ]
    assert (tmp_path / "out.jsonl").read_bytes() == b""
    deliver(TYPED.head(1), tmp_path / "one.jsonl")
    record = json.loads((tmp_path / "one.jsonl").read_text())
    assert (record["huge"], record["price"], record["place"]) == (2**64 - 1, "0.50", {"n": 1, "raw": "01"})


def test_repeated_and_empty_names_stay_in_text_and_are_told_apart_in_parquet(tmp_path):
    table = saved(tmp_path, 'id,note,note,,"a\nb",^x$,*\na,1,2,3,4,5,6\nb,1,2,3,4,5,6\n')
    deliver(table, tmp_path / "out.tsv", tmp_path / "rest.parquet", common=lambda positions: positions == 0)
    assert written(tmp_path / "out.tsv") == [["id", "note", "note", "", "a\nb", "^x$", "*"], list("a123456")]
    assert written(tmp_path / "rest.parquet") == [["id", "note", "note_2", "", "a\nb", "^x$", "*"], list("b123456")]


def test_a_blank_cell_of_a_lone_column_is_not_written_as_a_blank_line(tmp_path):
    deliver(pl.DataFrame({"id": ["a", None]}), None, tmp_path / "rest.csv", common=lambda positions: positions < 0)
    assert (tmp_path / "rest.csv").read_text() == 'id\na\n""\n'


@pytest.mark.parametrize("ending", ["csv", "jsonl", "xlsx"])
def test_a_date_beyond_any_calendar_is_an_error_that_names_a_format_which_holds_it(tmp_path, ending):
    frame = pl.DataFrame({"id": ["a"], "until": pl.Series([2**31 - 1]).cast(pl.Date)})
    assert ".parquet" in refusal(frame, tmp_path / f"out.{ending}")
    deliver(frame, tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").equals(frame)


def test_no_task_is_given_all_the_rows_of_a_crowded_key_or_of_the_widest_cells(tmp_path, monkeypatch):
    lines = [f"crowd,{n}\n" if n % 9 else f"k{n},\n" for n in range(3000)] + [f"w{n},{'x' * 400}\n" for n in range(200)]
    sizes, joined = [], ordering._joined
    monkeypatch.setattr(ordering, "_joined", lambda parts: sizes.append(sum(p.nbytes for p in parts)) or joined(parts))
    out = tmp_path / "out.csv"
    deliver(saved(tmp_path, "id,n\n" + "".join(lines)), out, sample_index=True, engine=engine_with(2000, budget=0))
    assert [line.split(",", 1)[1] for line in out.read_text().splitlines(True)[1:]] == sorted(
        lines, key=lambda line: digest(line.split(",")[0])
    )
    assert max(sizes) < 10 * 2000
