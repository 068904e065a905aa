"""A column of UTF-8 texts as spans of one byte array, so that trimming or blanking a text copies nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from blindalign.kernels import kernel

if TYPE_CHECKING:
    import polars as pl

KEEP, LOWER, UPPER = 0, 1, 2
_BYTES = bytes(range(256))
CASES = np.frombuffer(_BYTES + _BYTES.lower() + _BYTES.upper(), np.uint8).reshape(3, 256)
#: The same tables with 0 for every ASCII byte that is neither a letter nor a digit.
_ALPHANUMERIC = CASES * np.array([byte > 127 or chr(byte).isalnum() for byte in _BYTES])
#: Joins the columns of a key. It occurs in no UTF-8 text, so the join is unambiguous.
SEPARATOR = 0xFF
#: Rows that are looked at in one go, where the first few usually settle the matter.
_LOOK = 1024


@dataclass(frozen=True, repr=False)
class Texts:
    """Text i is data[starts[i]:ends[i]], with its ASCII letters put in cases[i]. An empty text is a blank."""

    data: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    cases: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.starts)

    @classmethod
    def from_offsets(cls, data: np.ndarray, offsets: np.ndarray) -> Texts:
        return cls(data, offsets[:-1], offsets[1:])

    @classmethod
    def from_lengths(cls, data: bytes, lengths: np.ndarray) -> Texts:
        return cls.from_offsets(np.frombuffer(data, np.uint8), _offsets(lengths))

    @classmethod
    def from_list(cls, texts: Sequence[bytes]) -> Texts:
        return cls.from_lengths(b"".join(texts), np.fromiter(map(len, texts), np.int64, len(texts)))

    @classmethod
    def from_series(cls, series: pl.Series) -> Texts:
        import polars as pl

        series = series.fill_null("")
        return cls.from_lengths(series.str.join("").cast(pl.Binary).item(), series.str.len_bytes().to_numpy())

    @classmethod
    def from_numbers(cls, numbers: np.ndarray, template: bytes) -> Texts:
        """Write each number into the template's zeros, right-aligned. The number 0 is a blank."""
        matrix = np.tile(np.frombuffer(template, np.uint8), (len(numbers), 1))
        starts = np.arange(len(numbers)) * len(template)
        ends = starts + (numbers != 0) * len(template)
        for place in reversed([place for place, byte in enumerate(template) if byte == ord("0")]):
            higher = numbers // 10
            matrix[:, place] = numbers - higher * 10 + ord("0")
            numbers = higher
        return cls(matrix.ravel(), starts, ends)

    def to_series(self) -> pl.Series:
        import polars as pl

        data, offsets = pack([self])
        spans = pl.DataFrame({"start": offsets[:-1], "length": np.diff(offsets)})
        cut = pl.lit(data.tobytes()).bin.slice(pl.col("start"), pl.col("length"))
        return spans.select(cut.cast(pl.String)).to_series()

    def to_list(self) -> list[bytes]:
        data, offsets = pack([self])
        whole, bounds = data.tobytes(), offsets.tolist()
        return list(map(whole.__getitem__, map(slice, bounds, bounds[1:])))

    @property
    def filled(self) -> np.ndarray:
        return self.ends > self.starts

    def take(self, rows: np.ndarray | slice) -> Texts:
        return Texts(self.data, self.starts[rows], self.ends[rows], None if self.cases is None else self.cases[rows])

    def only(self, kept: np.ndarray) -> Texts:
        """The same rows, blank wherever `kept` is false."""
        return self if kept.all() else replace(self, ends=np.where(kept, self.ends, self.starts))

    def overwrite(self, rows: np.ndarray, others: Texts) -> Texts:
        """Replace some rows by texts that are already in their final case."""
        if not len(rows):
            return self
        starts, ends = self.starts.copy(), self.ends.copy()
        starts[rows], ends[rows] = others.starts + len(self.data), others.ends + len(self.data)
        cases = None if self.cases is None else self.cases.copy()
        if cases is not None:
            cases[rows] = KEEP
        return Texts(np.concatenate([self.data, others.data]), starts, ends, cases)

    def in_case(self, case: int) -> Texts:
        """The same texts with their ASCII letters in one case."""
        return replace(self, cases=np.full(len(self), case, np.uint8))

    def alphanumeric(self, case: int) -> Texts:
        """The same texts without ASCII punctuation and white space, and with their ASCII letters in one case."""
        data, offsets = np.empty(int((self.ends - self.starts).sum()) + 1, np.uint8), np.zeros(len(self) + 1, np.int64)
        _translate(*self.spans(), _ALPHANUMERIC[case], data, offsets)
        return Texts.from_offsets(data[: offsets[-1]], offsets)

    def rows_beyond_ascii(self) -> np.ndarray:
        if self.data.max(initial=0) < 128:
            return np.empty(0, np.int64)
        before = np.zeros(len(self.data) + 1, np.uint32)
        np.cumsum(self.data >> 7, out=before[1:])
        return np.flatnonzero(before[self.ends] != before[self.starts])

    def beyond_ascii(self, change: Callable[[pl.Series], pl.Series]) -> Texts:
        """Let Polars change the texts that are not ASCII. Most tables have none, and then it is not even imported."""
        rows = self.rows_beyond_ascii()
        return self.overwrite(rows, Texts.from_series(change(self.take(rows).to_series()))) if len(rows) else self

    def some_distinct(self, rows: np.ndarray, most: int) -> set[bytes]:
        """The distinct texts of these rows: all of them, or else at least `most`."""
        found: set[bytes] = set()
        for start in range(0, len(rows), _LOOK):
            found.update(self.take(rows[start : start + _LOOK]).to_list())
            if len(found) >= most:
                return set(sorted(found)[:most])
        return found

    def spans(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The data, starts and ends, as the one type that the kernels are compiled for."""
        return _frozen(self.data), _frozen(self.starts.view(np.uint64)), _frozen(self.ends.view(np.uint64))

    def number_at(self, rows: np.ndarray, places: Iterable[int]) -> np.ndarray:
        """For rows of one shape, the number that the digits at these places spell."""
        starts = self.starts[rows]
        numbers = np.zeros(len(rows), np.int64)
        for place in places:
            numbers *= 10
            numbers += self.data[place:].take(starts) & 15
        return numbers

    def by_shape(self) -> Iterator[tuple[bytes, np.ndarray]]:
        """Each shape, which is a text with 9 for every digit, and the rows that have it. Blanks are left out."""
        marks = np.empty(len(self), np.uint64)
        _mark_shapes(*self.spans(), marks)
        rows = np.flatnonzero(self.filled)
        marks = marks[rows]
        order = np.argsort(marks, kind="stable")
        marks, rows = marks[order], rows[order]
        for group in np.split(rows, np.flatnonzero(marks[1:] != marks[:-1]) + 1) if len(rows) else []:
            yield digit_shape(self.data[self.starts[group[0]] : self.ends[group[0]]].tobytes()), group


def digit_shape(text: bytes, nines: bytes = bytes.maketrans(b"012345678", b"9" * 9)) -> bytes:
    """The text with 9 for every digit."""
    return text.translate(nines)


def pack(columns: Sequence[Texts], wanted: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Each wanted row's texts, joined, as data and offsets. Other rows are empty: by default, those with a blank."""
    first = columns[0]
    if len(columns) == 1 and wanted is None and len(first) and np.array_equal(first.starts[1:], first.ends[:-1]):
        # The texts already lie end to end, so only those that change their case are written again.
        data = first.data
        if first.cases is not None and first.cases.any():
            data, cased = data.copy(), first.take(np.flatnonzero(first.cases != KEEP))
            _place(*cased.spans(), cased.cases, CASES, data, cased.starts.astype(np.uint64))  # type: ignore[arg-type]
        return data, np.append(first.starts, first.ends[-1])
    filled = np.logical_and.reduce([column.filled for column in columns]) if wanted is None else wanted
    columns = [column.only(filled) for column in columns]
    offsets = _offsets(sum(column.ends - column.starts for column in columns) + filled * (len(columns) - 1))
    data = np.full(offsets[-1], SEPARATOR, np.uint8)
    places = offsets[:-1].astype(np.uint64)
    for column in columns:
        cases = np.zeros(len(column), np.uint8) if column.cases is None else column.cases
        _place(*column.spans(), cases, CASES, data, places)
    return data, offsets


def _offsets(lengths: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def _frozen(array: np.ndarray) -> np.ndarray:
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@kernel
def _place(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    cases: np.ndarray,
    tables: np.ndarray,
    out: np.ndarray,
    places: np.ndarray,
) -> None:
    """Copy text i through tables[cases[i]] to out[places[i]:], and move places[i] past it and one separator."""
    one = np.uint64(1)
    for row in range(len(starts)):
        place, case = places[row], cases[row]
        for at in range(starts[row], ends[row]):
            out[place] = tables[case, data[at]]
            place += one
        places[row] = place + one


@kernel
def _translate(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, table: np.ndarray, out: np.ndarray, offsets: np.ndarray
) -> None:
    """out[offsets[i]:offsets[i + 1]] = the nonzero values of table[text i]. `out` has one byte to spare."""
    place = np.uint64(0)
    for row in range(len(starts)):
        for at in range(starts[row], ends[row]):
            out[place] = byte = table[data[at]]
            place += np.uint64(byte != 0)
        offsets[row + 1] = place


@kernel
def _mark_shapes(data: np.ndarray, starts: np.ndarray, ends: np.ndarray, marks: np.ndarray) -> None:
    """marks[i] = the 64-bit FNV-1a hash of text i's shape."""
    for row in range(len(starts)):
        mark = np.uint64(0xCBF29CE484222325)
        for at in range(starts[row], ends[row]):
            byte = data[at]
            mark = (mark ^ np.uint64(57 if 48 <= byte <= 57 else byte)) * np.uint64(0x100000001B3)
        marks[row] = mark
