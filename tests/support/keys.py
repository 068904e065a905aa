"""Reads keys the way a run does, and says with plain hashlib what their digests should be."""

import csv
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest

from blindalign.alignment.acquire import acquire
from blindalign.engines import LocalEngine
from blindalign.errors import InputError
from blindalign.keys.spec import key_names
from blindalign.options import EngineOptions, KeyOptions, ReadOptions
from blindalign.progress import Progress
from blindalign.tables.opening import open_source

BLANK = bytes(16)


def digest(*columns: str) -> bytes:
    return hashlib.sha256(b"ba1/key:" + b"\xff".join(column.encode() for column in columns)).digest()[:16]


def expected(*keys: str | None) -> list[bytes]:
    return [BLANK if key is None else digest(key) for key in keys]


def write_csv(folder: Path, *keys: str | Sequence[str], header: Sequence[str] = ("id",)) -> Path:
    """A table with one more column, so that a blank key is not a blank line."""
    path = folder / "table.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = [[key, "1"] if isinstance(key, str) else [*key, "1"] for key in keys]
        csv.writer(file).writerows([[*header, "value"], *rows])
    return path


def small_engine(block_bytes: int = 4 << 20) -> LocalEngine:
    engine = LocalEngine(EngineOptions(threads=2))
    engine.block_bytes = block_bytes
    return engine


def digests(
    table: Any, *key: str, block_bytes: int = 4 << 20, quoting: str | None = None, **options: Any
) -> list[bytes]:
    keys = KeyOptions(key, **options)
    with small_engine(block_bytes) as engine:
        read = acquire(open_source(table, ReadOptions(quoting=quoting), key_names(keys)), keys, engine, Progress())
        found = [row.astype(">u8").tobytes() for block in read.blocks for row in engine.get(block.digests)]
    assert (read.rows, read.blank_keys) == (len(found), found.count(BLANK))
    return found


def refusal(table: Any, *key: str, **options: Any) -> str:
    with pytest.raises(InputError) as caught:
        digests(table, *key, **options)
    assert caught.value.__cause__ is None and caught.value.__context__ is None
    return str(caught.value)
