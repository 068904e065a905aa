"""Cuts a table into pieces for an engine. On a cluster, workers pass over the text files, so the driver reads none."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

from blindalign.engines import Engine
from blindalign.storage import InputFile
from blindalign.tables.formats.fetching import is_distant
from blindalign.tables.formats.text import SizedPiece, batched
from blindalign.tables.limits import HELD_FREELY
from blindalign.tables.source import Piece, Source, labels

if TYPE_CHECKING:
    from blindalign.tables.formats.csv.reader import TextTable


def pieces_for(engine: Engine, source: Source) -> Iterator[Piece]:
    """The table's pieces in order, each for one of the engine's tasks to load."""
    if source.held_bytes > HELD_FREELY:
        engine.reserve(source.held_bytes - HELD_FREELY)
    if not engine.remote or not source.shared:
        return source.pieces(engine.block_bytes)
    from blindalign.tables.formats.csv.reader import TextSource

    if not isinstance(source, TextSource):
        return source.pieces(engine.block_bytes, remote=True)
    table, size = source.table, engine.block_bytes

    def pieces_of(labelled: tuple[InputFile, str | None]) -> Iterable[SizedPiece]:
        file, label = labelled
        if table.needs_a_pass(file, size):
            return engine.run(_listed, table, file, label, size)
        return table.pieces(file, label, size, remote=True)

    files = zip(source.files, labels(source.files), strict=True)
    return batched(chain.from_iterable(engine.each(pieces_of, files)), size, is_distant(source.files))


def _listed(table: "TextTable", file: InputFile, label: str | None, block_bytes: int) -> list[SizedPiece]:
    return list(table.pieces(file, label, block_bytes, remote=True))
