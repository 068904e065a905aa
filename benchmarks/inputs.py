"""Fresh random tables. Every cell follows from its row's sample number, so a result is checked without the input."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from jobs import Job

CELLS_A_CHUNK = 8_000_000
QUERY = "SELECT * FROM samples"
KEY_COLUMNS = {
    "digits": ["id"],
    "email": ["email"],
    "two-columns": ["branch", "account"],
    "int": ["id:int"],
    "date": ["id", "born:date"],
    "phone": ["phone:phone"],
}
NAMES = ["anna.berg", "li.wei", "Omar.Haddad", "j_smith", "maria", "k.tanaka", "priya.nair"]
DOMAINS = ["example.com", "mail.example.org", "example.net"]


class Inputs:
    """One job's tables. Samples below `job.common` are held by all parties, and every other by one alone."""

    def __init__(self, job: Job, folder: Path) -> None:
        self.job = job
        self.folder = folder
        self.paths = [folder / f"table{party}.{job.format}" for party in range(len(job.rows))]
        self._random = np.random.default_rng()
        # Coprime to 30, so that scrambling is one to one for the moduli used here.
        self._factor = 30 * int(self._random.integers(1 << 26, 1 << 27)) + 7
        self._offset = int(self._random.integers(1 << 36))

    def write(self) -> None:
        for party, path in enumerate(self.paths):
            _WRITERS[self.job.format](self._chunks(party), path)
            with path.open("rb") as file:
                os.fsync(file.fileno())  # Or the write-back would fall into a timed run.

    def common_samples(self) -> np.ndarray:
        """The sample number of each row that a party must get back, ascending."""
        numbers = self._numbers(min(self.job.common + 1, *self.job.rows))
        return numbers[numbers < self.job.common]

    def rows(self, party: int, samples: np.ndarray) -> pl.DataFrame:
        sample = pl.col("sample")
        numbers = [
            (sample.hash(self._offset + 1000 * party + column) % 1_000_000).cast(pl.Int64).alias(f"x{column}")
            for column in range(1, self.job.columns - 1)
        ]
        amounts = [(number / 100).round(2) if i % 2 == 0 else number for i, number in enumerate(numbers)]
        frame = pl.LazyFrame({"sample": samples.astype(np.int64)})
        return frame.select(*self._key(party), sample, *amounts).collect()

    def _numbers(self, rows: int) -> np.ndarray:
        numbers = np.arange(rows, dtype=np.uint32)
        if self.job.repeats:
            numbers[9::10] -= 1
        return numbers

    def _chunks(self, party: int) -> Iterator[pl.DataFrame]:
        samples = self._numbers(self.job.rows[party])
        samples[len(self.common_samples()) :] += sum(self.job.rows[:party])
        self._random.shuffle(samples)
        step = CELLS_A_CHUNK // self.job.columns
        for start in range(0, len(samples), step):
            yield self.rows(party, samples[start : start + step])

    def _key(self, party: int) -> list[pl.Expr]:
        scrambled = pl.col("sample") * self._factor + self._offset
        number = scrambled % (9 * 10**10) + 10**10
        host = party == 0
        match self.job.keys:
            case "digits":
                return [number.alias("id")]
            case "email":
                return [pl.format("{}{}@{}", _pick(NAMES, number), number, _pick(DOMAINS, number)).alias("email")]
            case "two-columns":
                return [pl.format("B{}", number % 900 + 100).alias("branch"), (number // 900).alias("account")]
            case "int":
                return [(number.cast(pl.String).str.zfill(14) if host else number).alias("id")]
            case "date":
                born = (number % 30_000 - 14_000).cast(pl.Date).dt.strftime("%Y-%m-%d" if host else "%d/%m/%Y")
                return [(number // 30_000).alias("id"), born.alias("born")]
            case "phone":
                mobile = (scrambled % (5 * 10**8) + 135 * 10**8).cast(pl.String)
                groups = mobile.str.slice(0, 3), mobile.str.slice(3, 4), mobile.str.slice(7)
                return [pl.format("+86{}{}{}" if host else "{} {} {}", *groups).alias("phone")]


def _pick(words: list[str], number: pl.Expr) -> pl.Expr:
    return (number % len(words)).replace_strict(dict(enumerate(words)))


def _write_csv(chunks: Iterator[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        for i, chunk in enumerate(chunks):
            chunk.write_csv(file, include_header=i == 0)


def _write_sqlite(chunks: Iterator[pl.DataFrame], path: Path) -> None:
    table = pl.concat(chunks)
    columns = ", ".join(f"{name} {'REAL' if kind.is_float() else 'INTEGER'}" for name, kind in table.schema.items())
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute(f"CREATE TABLE samples ({columns})")
        database.executemany(f"INSERT INTO samples VALUES ({', '.join('?' * table.width)})", table.iter_rows())


_WRITERS = {
    "csv": _write_csv,
    "parquet": lambda chunks, path: pl.concat(chunks).write_parquet(path),
    "xlsx": lambda chunks, path: pl.concat(chunks).write_excel(path),
    "sqlite": _write_sqlite,
}
