"""Tables of awkward shapes, each at a size and at ten times it: time beside the standard job, and memory under a cap.

    python benchmarks/shapes.py [NAME ...] [--scale 0.1] [--work-dir DIR]

Both parties have the shape. The standard job beside it has as many bytes: those of the shape's files or, if that is
more, of its values unpacked. A shape that cannot be read in parts may be refused, and is then run with the memory that
the refusal asks for. Exits with 1 if a result is wrong or a party exceeds its cap.
"""

import argparse
import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import ours
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from inputs import Inputs
from jobs import Job
from results import Measure, RunFailed, hardware
from runs import empty_folder, total
from supervisor import Command, supervise

SAMPLE = pl.col("sample")
_READERS = {"csv": pl.scan_csv, "parquet": pl.scan_parquet, "arrow": pl.scan_ipc, "jsonl": pl.scan_ndjson}


@dataclass(frozen=True)
class Shape:
    name: str
    #: The larger of its two sizes.
    rows: int
    formats: str
    #: Saves the standard table's rows in this shape, and gives the bytes of its values.
    save: Callable[[pl.DataFrame, Path], float]
    columns: int = 4
    megabytes: int = 450
    options: str = ""


def plain(
    write: Callable[..., object], change: Callable[[pl.DataFrame], pl.DataFrame] = lambda frame: frame
) -> Callable:
    def save(frame: pl.DataFrame, path: Path) -> float:
        write(frame := change(frame), path)
        return frame.estimated_size()

    return save


def in_files(write: Callable[..., object], frame: pl.DataFrame, path: Path) -> None:
    path.mkdir()
    for number, part in enumerate(frame.iter_slices(50)):
        write(part, path / f"part-{number}{path.suffix}")


def parquet(frame: pl.DataFrame, path: Path, **options: object) -> None:
    pq.write_table(frame.to_arrow(), path, **options)


def one_batch(frame: pl.DataFrame, path: Path, opener: Callable = pa.ipc.new_file, packing: str | None = None) -> None:
    table = frame.to_arrow().combine_chunks()
    with opener(path, table.schema, options=pa.ipc.IpcWriteOptions(compression=packing)) as file:
        file.write_table(table)


def growing(frame: pl.DataFrame, empty: float) -> pl.DataFrame:
    """Cells of 2 KB, after that share of the rows without any."""
    note = SAMPLE.cast(pl.String).str.pad_end(2000, "x")
    return frame.with_columns(note=pl.when(pl.int_range(pl.len()) >= empty * len(frame)).then(note))


def one_key(frame: pl.DataFrame) -> pl.DataFrame:
    """The first row again, 300 times for each row."""
    return pl.concat([frame, frame[0].select(pl.all().repeat_by(300 * len(frame)).explode())])


def with_lists(frame: pl.DataFrame) -> pl.DataFrame:
    tags = pl.concat_list(pl.format("a longer tag {}", SAMPLE % (97 + n)) for n in range(3))
    return frame.with_columns(tags=tags, scores=pl.concat_list(SAMPLE % (1000 + n) for n in range(4)))


def nested(frame: pl.DataFrame) -> pl.DataFrame:
    return with_lists(frame).select("id", "sample", profile=pl.struct("x1", "tags", more=pl.struct("x2", "scores")))


def sparse(frame: pl.DataFrame, path: Path) -> None:
    """Each line has two of 1,000 fields."""
    line = '{{"id":{},"sample":{},"f{}":{},"f{}":{}}}'
    lines = frame.select(pl.format(line, "id", SAMPLE, SAMPLE % 500, "x1", SAMPLE % 499 + 500, "x2"))
    lines.write_csv(path, include_header=False, quote_style="never")


CSV, JSON, EXCEL = pl.DataFrame.write_csv, pl.DataFrame.write_ndjson, pl.DataFrame.write_excel
ONE_GROUP = partial(parquet, row_group_size=1 << 26)
SHAPES = [
    Shape("files-csv", 1_000_000, "csv csv", plain(partial(in_files, CSV))),
    Shape("files-parquet", 150_000, "parquet parquet", plain(partial(in_files, parquet))),
    Shape("files-jsonl", 150_000, "jsonl jsonl", plain(partial(in_files, JSON))),
    Shape("one-key-300-times-rows", 100_000, "csv csv", plain(CSV, one_key), 4, 1000, "--duplicates first"),
    Shape("wide-csv", 20_000, "csv parquet", plain(CSV), 5000, 1000),
    Shape("wide-parquet", 20_000, "parquet csv", plain(partial(parquet, row_group_size=2000)), 5000, 1000),
    Shape("wide-arrow", 20_000, "arrow arrow", plain(one_batch), 5000, 1000),
    Shape("growing-at-once", 1_000_000, "parquet parquet", plain(ONE_GROUP, partial(growing, empty=0.0003)), 4, 1000),
    Shape("growing-late", 2_000_000, "parquet arrow", plain(ONE_GROUP, partial(growing, empty=0.8))),
    Shape("one-row-group", 10_000_000, "parquet parquet", plain(ONE_GROUP)),
    Shape("one-batch", 10_000_000, "arrow arrow", plain(one_batch)),
    Shape("stream", 10_000_000, "arrows csv", plain(partial(one_batch, opener=pa.ipc.new_stream))),
    Shape("packed-batch", 10_000_000, "arrow csv", plain(partial(one_batch, packing="lz4"))),
    Shape("lists", 3_000_000, "parquet csv", plain(pl.DataFrame.write_parquet, with_lists)),
    Shape("nested-json", 2_000_000, "jsonl csv", plain(JSON, nested)),
    Shape("sparse-json", 1_000_000, "jsonl csv", plain(sparse)),
    Shape("json-to-parquet", 5_000_000, "jsonl parquet", plain(JSON)),
    Shape("csv-to-json", 5_000_000, "csv jsonl", plain(CSV)),
    Shape("workbook", 1_000_000, "xlsx csv", plain(EXCEL)),
    Shape("to-workbook", 1_000_000, "csv xlsx", plain(CSV)),
]


def standard_job(rows: int, columns: int = 4) -> Job:
    return Job("standard", "shapes", "The standard job", (rows, rows), columns=columns)


def align(inputs: Inputs, tables: list[Path], ending: str, megabytes: int, options: str) -> Measure:
    """Both outputs are written, since each takes another way through the writers."""
    folder = empty_folder(inputs, "ours")

    def files(party: int) -> list[str]:
        outputs = ["--out", f"common{party}.{ending}", "--unmatched", f"rest{party}.{ending}"]
        return [str(tables[party]), "--key", "id", "--memory", f"{megabytes}MB", *outputs, *options.split()]

    invite = "invites/p1.invite"
    host = Command("p0", [ours.BLINDALIGN, "host", *files(0), "--invite-dir", "invites", "--guest", "p1"])
    guest = Command("p1", [ours.BLINDALIGN, "join", *files(1), "--invite-file", invite], after=invite)
    measure = total(supervise([host, guest], folder, inputs.job.limit, {}))
    first, second = (samples_in(folder / f"common{party}.{ending}") for party in range(2))
    if not np.array_equal(first, second) or not np.array_equal(np.sort(first), inputs.common_samples()):
        raise RunFailed("the aligned rows are not the common ones, in one order")
    return measure


def samples_in(path: Path) -> np.ndarray:
    if path.suffix == ".xlsx":
        from python_calamine import CalamineWorkbook

        sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
        return np.array([int(row[1]) for row in sheet.to_python()[1:]])
    return _READERS[path.suffix[1:]](path).select(SAMPLE.cast(pl.Int64)).collect().to_series().to_numpy()


def run_shape(shape: Shape, rows: int, work_dir: Path | None, beside: bool) -> tuple[str, bool]:
    """A line of the table, and whether every party kept to its cap."""
    source, ending = shape.formats.split()
    with tempfile.TemporaryDirectory(dir=work_dir) as name:
        inputs = Inputs(standard_job(rows, shape.columns), Path(name))
        tables = [Path(name, f"shaped{party}.{source}") for party in range(2)]
        inputs.write()
        values = max(shape.save(pl.read_csv(inputs.paths[party]).rechunk(), tables[party]) for party in range(2))
        size = max(values, sum(file.stat().st_size for file in [tables[0], *tables[0].glob("*")] if file.is_file()))
        cap, note = shape.megabytes, ""
        try:
            measure = align(inputs, tables, ending, cap, shape.options)
        except RunFailed as failure:
            if not (needed := re.search(r"needs\s+about\s+([\d,]+)\s+MB", str(failure))):
                raise
            cap, note = int(needed[1].replace(",", "")), f"refused under {cap} MB"
            # The other party's table may need a step more.
            measure = align(inputs, tables, ending, cap := cap + 50, shape.options)
    ratio = f"{measure.seconds / time_standard_job(size, work_dir):.1f}" if beside else ""
    peak = max(measure.peak_bytes) / 1e6
    cells = [
        shape.name,
        f"{rows:,}",
        f"{size / 1e6:,.0f}",
        f"{measure.seconds:.1f}",
        f"{measure.cpu_seconds:.1f}",
        ratio,
    ]
    return "| " + " | ".join([*cells, f"{peak:,.0f} of {cap:,}", note]) + " |", peak <= cap


def time_standard_job(size: float, work_dir: Path | None) -> float:
    with tempfile.TemporaryDirectory(dir=work_dir) as name:
        sample = Inputs(standard_job(1_000_000), Path(name)).rows(0, np.arange(0, 1_000_000, 100)).write_csv()
        inputs = Inputs(standard_job(max(10, int(size * 10_000 / len(sample)))), Path(name))
        inputs.write()
        return ours.run(inputs, inputs.job).seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="Beginnings of: " + ", ".join(shape.name for shape in SHAPES))
    parser.add_argument("--scale", type=float, default=1, help="Multiplies every number of rows.")
    parser.add_argument("--work-dir", type=Path, help="Where the tables are made. The largest take 6 GB.")
    parser.add_argument("--memory-only", action="store_true", help="One size, and no standard job.")
    options = parser.parse_args()
    ours.compile_bytecode()
    print(
        hardware(),
        "\n\n| Shape | Rows | MB | Seconds | CPU | Times the standard job | Peak MB | |\n" + "|---" * 8 + "|",
    )
    sound = True
    for shape in SHAPES:
        if options.names and not shape.name.startswith(tuple(options.names)):
            continue
        rows = int(shape.rows * options.scale)
        try:
            if not options.memory_only:
                # An untimed small run compiles the kernels.
                run_shape(shape, 100, options.work_dir, False)
            for size in [rows] if options.memory_only else [max(10, rows // 10), rows]:
                line, kept = run_shape(shape, size, options.work_dir, not options.memory_only)
                print(line, flush=True)
                sound &= kept
        except RunFailed as failure:
            print(f"{shape.name}: {failure}", file=sys.stderr)
            sound = False
    return int(not sound)


if __name__ == "__main__":
    sys.exit(main())
