"""Cuts a table into pieces for an engine. On a cluster, workers pass over the text files, so the driver reads none."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from blindalign.engines import Engine
from blindalign.tables.source import Piece, Source, labels

if TYPE_CHECKING:
    from blindalign.tables.formats.csv.reader import TextSource


def pieces_for(engine: Engine, source: Source) -> Iterator[Piece]:
    if not engine.remote:
        return source.pieces(engine.block_bytes)
    from blindalign.tables.formats.csv.reader import TextSource

    if not isinstance(source, TextSource):
        return source.pieces(engine.block_bytes, remote=True)
    shared = engine.put(source)

    def lane(file: tuple[Path, str | None]) -> Iterable[Piece]:
        path, label = file
        if source.stays_in_place(path, engine.block_bytes):
            return engine.run(_listed, shared, path.absolute(), label, engine.block_bytes)
        return source.pieces_of(path, label, engine.block_bytes, remote=True)

    return chain.from_iterable(engine.each(lane, zip(source.paths, labels(source.paths), strict=True)))


def _listed(source: "TextSource", path: Path, label: str | None, block_bytes: int) -> list[Piece]:
    return list(source.pieces_of(path, label, block_bytes, remote=True))
