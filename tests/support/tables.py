"""One party's side of a run without the network: open a table, read it, and write the rows that a test picks."""

import csv
import io
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pytest

from blindalign.alignment.acquire import acquire
from blindalign.alignment.rows.deliver import Aligned, Outputs
from blindalign.engines import LocalEngine
from blindalign.engines.store import Store
from blindalign.errors import InputError
from blindalign.options import EngineOptions, KeyOptions, OutputOptions, ReadOptions
from blindalign.progress import Progress
from blindalign.storage import publish_together
from blindalign.tables.opening import open_source

#: Stands in a cell or a password, which no message may hold.
CANARY = "CANARY"


def engine_with(block_bytes: int = 4 << 20, budget: int | None = None) -> LocalEngine:
    engine = LocalEngine(EngineOptions(threads=2))
    engine.block_bytes = block_bytes
    if budget is not None:
        engine._store = Store(budget, None)
    return engine


def deliver(
    table: Any,
    out: Path | None = None,
    unmatched: Path | None = None,
    *,
    common: Callable[[np.ndarray], np.ndarray] = lambda positions: positions >= 0,
    key: str = "id",
    engine: LocalEngine | None = None,
    sample_index: bool = False,
    force: bool = False,
    keep: bool = False,
    **read: Any,
) -> Aligned | None:
    """`common` says which positions the other parties hold too."""
    source = open_source(table, ReadOptions(**read), [key] if key else [])
    options = OutputOptions(out, unmatched, force)
    with engine or engine_with() as engine, Outputs(options, source, sample_index=sample_index) as outputs:
        held = acquire(source, KeyOptions((f"{key}:exact",)), engine, Progress())
        marks = np.packbits(common(np.arange(held.rows)), bitorder="little")
        aligned = outputs.write(engine, held, marks, Progress(), keep)
        publish_together([target.pending for target in outputs.targets])
    return aligned


def frame_of(table: Any, key: str = "id", block_bytes: int = 4 << 20, **read: Any) -> pl.DataFrame:
    """The whole table as the readers give it."""
    source = open_source(table, ReadOptions(**read), [key] if key else [])
    return pl.concat(rows.frame() for rows in source.blocks(block_bytes))


def refusal(table: Any, *outputs: Path | None, **options: Any) -> str:
    """The message of a run that must stop. Neither it nor any exception behind it may hold the canary."""
    with pytest.raises(InputError) as caught:
        deliver(table, *outputs, **options)
    error: BaseException | None = caught.value
    while error:
        assert CANARY not in "".join(traceback.format_exception_only(error)) + repr(error)
        error = error.__cause__ or error.__context__
    return str(caught.value)


def saved(folder: Path, content: str | bytes, name: str = "table.csv") -> Path:
    path = folder / name
    path.parent.mkdir(exist_ok=True, parents=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def csv_rows(text: bytes, separator: str = ",") -> list[list[str]]:
    return list(csv.reader(io.StringIO(text.decode(), newline=""), delimiter=separator, strict=True))
