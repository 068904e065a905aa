"""Time the standard job from and to S3, and from Delta, MariaDB and PostgreSQL, against local files. Linux only.

The servers are started here, on loopback, and share the cores with both parties. They are those of the tests: see
.ci/run for how to install them.

Examples:
  python benchmarks/sources.py --repeat 3
  python benchmarks/sources.py s3 delta --rows 100,000
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ours
import polars as pl
import printing
from checking import check_outputs
from inputs import Inputs
from jobs import Job
from results import DEFAULT_FOLDER, Measure, exit_with, hardware, median
from run import positive
from runs import empty_folder, total
from supervisor import Command, supervise

HEADINGS = ["Table", "Output", "Seconds", "Reading", "Writing", "Peak GB a party", "× local files", "Target"]
COLUMNS = "id bigint, sample bigint, x1 decimal(8, 2), x2 bigint"
WARM_UP_ROWS = 2000


@dataclass
class Place:
    """Where both parties read their tables, and perhaps write."""

    title: str
    #: For each party, the words that name its table.
    tables: list[list[str]]
    #: The local files that it is compared with. Its outputs have their format.
    format: str = "csv"
    bucket: Any = None
    environment: dict[str, str] = field(default_factory=dict)


def files(inputs: Inputs) -> list[Place]:
    for path in inputs.paths:
        pl.read_csv(path).write_parquet(path.with_suffix(".parquet"))
    return [
        Place(f"local {format}", [[str(path.with_suffix(f".{format}"))] for path in inputs.paths], format)
        for format in ("csv", "parquet")
    ]


@contextmanager
def s3(inputs: Inputs) -> Iterator[list[Place]]:
    from support.s3 import environment, s3_server

    with s3_server() as bucket:
        places = []
        for format in ("csv", "parquet"):
            paths = [path.with_suffix(f".{format}") for path in inputs.paths]
            tables = [[bucket.put(path.name, path.read_bytes())] for path in paths]
            places.append(Place(f"S3 {format}", tables, format, bucket, environment(bucket.port)))
        yield places


@contextmanager
def delta(inputs: Inputs) -> Iterator[list[Place]]:
    from deltalake import write_deltalake

    for path in inputs.paths:
        write_deltalake(path.with_suffix(""), pl.read_csv(path).to_arrow())
    yield [Place("Delta", [[str(path.with_suffix(""))] for path in inputs.paths], "parquet")]


@contextmanager
def mariadb(inputs: Inputs) -> Iterator[list[Place]]:
    from support.mariadb import mariadb, run

    with mariadb() as url:
        for path in inputs.paths:
            load = f"LOAD DATA LOCAL INFILE '{path}' INTO TABLE {path.stem} FIELDS TERMINATED BY ',' IGNORE 1 LINES"
            run(url, f"CREATE TABLE {path.stem} ({COLUMNS})", load)
        yield [Place("MariaDB", _queries(url, inputs))]


@contextmanager
def postgresql(inputs: Inputs) -> Iterator[list[Place]]:
    from adbc_driver_postgresql import dbapi
    from support.postgres import postgres

    with postgres() as url:
        with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
            for path in inputs.paths:
                cursor.adbc_ingest("loaded", pl.read_csv(path).to_arrow(), mode="replace", temporary=True)
                cursor.execute(f"CREATE TABLE {path.stem} ({COLUMNS})")
                cursor.execute(f"INSERT INTO {path.stem} SELECT * FROM loaded")
            cursor.execute("VACUUM FREEZE")
        yield [Place("PostgreSQL", _queries(url, inputs))]


SOURCES = {source.__name__: source for source in (s3, delta, mariadb, postgresql)}


def _queries(url: str, inputs: Inputs) -> list[list[str]]:
    return [[url, "--query", f"SELECT * FROM {path.stem}"] for path in inputs.paths]


def align(inputs: Inputs, place: Place) -> Measure:
    """One checked run."""
    folder, invite = empty_folder(inputs, "ours"), "invites/guest.invite"
    outputs = [folder / f"aligned{party}.{place.format}" for party in range(2)]
    bucket = place.bucket and place.bucket.folder()
    roles = [["host", "--guest", "guest", "--invite-dir", "invites"], ["join", "--invite-file", invite]]
    commands = []
    for role, table, output in zip(roles, place.tables, outputs, strict=True):
        written = ["--out", bucket.url(output.name) if bucket else str(output), "--report", f"{role[0]}.json"]
        words = [ours.BLINDALIGN, *role, *table, "--key", "id", *written]
        commands.append(Command(role[0], words, invite if commands else None))
    measure = total(supervise(commands, folder, 3 * inputs.job.limit, place.environment))
    for output in outputs if bucket else []:
        output.write_bytes(bucket.get(output.name))
    check_outputs(inputs, outputs)
    measure.phases = {"centre": json.loads((folder / "host.json").read_text())["seconds_by_phase"]}
    return measure


def time_places(names: list[str], rows: int, repeat: int, work_dir: Path) -> list[tuple[Place, Measure]]:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="sources-", dir=work_dir))
        inputs = Inputs(Job("sources", "sources", "").resized(rows), Path(folder))
        inputs.write()
        places = files(inputs) + [place for name in names for place in stack.enter_context(SOURCES[name](inputs))]
        # In turns, so that a drift in the machine's speed falls on all alike.
        turns = [[align(inputs, place) for place in places] for _ in range(repeat)]
    return list(zip(places, (median(list(runs)) for runs in zip(*turns, strict=True)), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("sources", nargs="*", metavar="SOURCE", help=f"of {', '.join(SOURCES)}; default: all")
    add("--rows", type=positive, default=1_000_000, help="of each party")
    add("--repeat", type=positive, default=1, help="run each this often, and report the median run")
    add("--work-dir", type=Path, default=DEFAULT_FOLDER / "work", help="where the tables live while a job runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.sources) - SOURCES.keys():
        parser.error(f"no such source: {', '.join(unknown)}")
    ours.compile_bytecode()
    arguments.work_dir.mkdir(parents=True, exist_ok=True)
    # An untimed small run compiles the kernels.
    time_places([], WARM_UP_ROWS, 1, arguments.work_dir.absolute())
    timed = time_places(
        arguments.sources or list(SOURCES), arguments.rows, arguments.repeat, arguments.work_dir.absolute()
    )
    local = {place.format: run.seconds for place, run in timed[:2]}
    rows = [
        [
            place.title,
            f"{'S3' if place.bucket else 'local'} {place.format}",
            *(f"{seconds:.2f}" for seconds in (run.seconds, *map(run.phases["centre"].get, ("reading", "writing")))),
            ", ".join(f"{peak / 1e9:.2f}" for peak in run.peak_bytes),
            f"{run.seconds / local[place.format]:.2f}",
            "1.5" if place.bucket else "",
        ]
        for place, run in timed
    ]
    print(f"On {hardware()}. {arguments.rows:,} rows a party. Both parties and the servers share these cores.\n")
    print(printing.table(HEADINGS, rows))


if __name__ == "__main__":
    exit_with(main)
