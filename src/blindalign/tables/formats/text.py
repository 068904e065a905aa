"""What the readers of delimited text and JSON Lines share: closing lines, small files, and the words for a bad row."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from blindalign.errors import spell
from blindalign.tables.formats.fetching import fetched
from blindalign.tables.limits import ROW_BYTES
from blindalign.tables.rows import Rows, concatenate
from blindalign.tables.rows.numbering import Origin, RowError, Span
from blindalign.tables.source import Piece

TOO_LONG = (
    f"is longer than {ROW_BYTES >> 20} MiB, which is the limit.",
    "Look for an open quote or a missing line end.",
)
#: Whatever closes a file is looked for within this many bytes of its end.
TAIL_BYTES = 512
#: Each row takes about 100 bytes while its key is digested, however short it is.
_ROWS_A_BLOCK = 400_000
_STRIDE = 251


class SizedPiece(Piece, Protocol):
    @property
    def origin(self) -> Origin:
        """Where it begins."""

    @property
    def nbytes(self) -> int:
        """About the bytes of text that it stands for."""


@dataclass(frozen=True, repr=False)
class Batch:
    """Small pieces that one task loads as one block, so that many files cost little more than one."""

    pieces: Sequence[Piece]
    #: Whether loading them means waiting for an object store.
    distant: bool

    def load(self) -> Rows:
        blocks: list[Rows] = []
        try:
            for rows in fetched(lambda piece: piece.load(), self.pieces, self.distant):
                blocks.append(rows)
        except RowError as error:
            error.after = [rows.span for rows in blocks]
            raise
        span = Span.joined([rows.span for rows in blocks])
        rows = concatenate(blocks)
        rows.span = span
        return rows


def batched(pieces: Iterable[SizedPiece], block_bytes: int, distant: bool = False) -> Iterator[Piece]:
    """The same rows in pieces of about `block_bytes`, as far as joining small ones achieves that."""
    held: list[SizedPiece] = []
    size = 0
    for piece in pieces:
        # What was cut from a file for a reason stays apart. A last line without its line end was not.
        apart = piece.origin.above is None and piece.nbytes > block_bytes // 16
        if held and (apart or size + piece.nbytes > block_bytes):
            yield held[0] if len(held) == 1 else Batch(held, distant)
            held, size = [], 0
        held.append(piece)
        size += piece.nbytes
    if held:
        yield held[0] if len(held) == 1 else Batch(held, distant)


def without_ending(chunks: Iterable[bytes], size: int, trim: Callable[[bytes], bytes]) -> Iterator[bytes]:
    """The text in chunks of at most `size`, once `trim` has seen its end: at least TAIL_BYTES, or else all of it."""
    held = b""
    for chunk in chunks:
        if len(chunk) >= TAIL_BYTES:
            yield from _in_short_runs(held, size)
            held = chunk
        else:
            held += chunk
            if len(held) > TAIL_BYTES:
                yield from _in_short_runs(held[:-TAIL_BYTES], size)
                held = held[-TAIL_BYTES:]
    yield from _in_short_runs(trim(held), size)


def without_ctrl_z(text: bytes) -> bytes:
    """DOS marks the end of a text so, and `copy` on Windows still does."""
    tail = text[-TAIL_BYTES:].rstrip(b"\r\n")
    return text.rstrip(b"\r\n").rstrip(b"\x1a") if tail.endswith(b"\x1a") else text


def bad_bytes(encoding: str | None) -> tuple[str, str]:
    """What to say of a row that is not in this encoding, and the cure."""
    cure = f"Name the file's encoding with {spell('encoding')}, such as cp1252, gb18030, shift_jis or utf-16-le."
    return f"has bytes that are not {encoding or 'UTF-8'}.", cure


def _in_short_runs(chunk: bytes, size: int) -> Iterator[bytes]:
    """The chunk, in several if a sample shows very many rows."""
    parts = 1 + chunk[::_STRIDE].count(b"\n") * _STRIDE // _ROWS_A_BLOCK
    step = min(size, len(chunk) // parts + 1)
    return (chunk[start : start + step] for start in range(0, len(chunk), step))
