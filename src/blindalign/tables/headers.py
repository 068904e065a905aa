"""Column names: matching them, and finding the row that holds them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from blindalign.errors import InputError, spell
from blindalign.storage import InputFile

Grid = Sequence[Sequence[str]]

_LISTED = 60
_MISSING_VALUES = {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "nil", "unknown", "missing", "\\n"}


class MissingColumnError(InputError):
    """The table has no column of the name `column`."""

    def __init__(self, cause: str, cure: str = "", *, column: str = "") -> None:
        super().__init__(cause, cure)
        self.column = column


def fold(name: str) -> str:
    """A name as it is compared: without letter case, outer spaces or invisible marks."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\ufeff", "").replace("\u200b", "").casefold().split())


def is_among(name: str, wanted: Sequence[str]) -> bool:
    return fold(name) in map(fold, wanted)


def numbered(count: int) -> list[str]:
    """The columns' names in a table without a header."""
    return [str(number) for number in range(1, count + 1)]


def unique_names(columns: Sequence[str]) -> list[str]:
    """Names for formats that allow no repeats: the second `note` becomes `note_2`."""
    taken, uses, names = set(columns), Counter[str](), []
    for column in columns:
        name = column
        uses[column] += 1
        while uses[column] > 1 and name in taken:
            name = f"{column}_{uses[column]}"
            uses[column] += name in taken
        taken.add(name)
        names.append(name)
    return names


def find_column(columns: Sequence[str], name: str) -> int:
    """The position of the one column that has this name, exactly or else once both are folded."""
    found = [i for i, column in enumerate(columns) if column == name]
    found = found or [i for i, column in enumerate(columns) if fold(column) == fold(name)]
    if not found:
        raise MissingColumnError(
            f"The table has no column {name!r}. Its columns are: {_listing(columns)}.", column=name
        )
    if len(found) > 1:
        places = " and ".join(str(i + 1) for i in found[:2])
        raise InputError(f"Columns {places} are both named {name!r}.", "Rename one of them.")
    return found[0]


def check_same_columns(columns: Sequence[str], first_columns: Sequence[str], file: object, first: object) -> None:
    if list(map(fold, columns)) != list(map(fold, first_columns)):
        raise InputError(f"{file} and {first} differ in their columns.", "Give every file the same header.")


def partition_names(files: Sequence[InputFile], columns: Sequence[str] = ()) -> list[str]:
    """The columns that folders such as year=2024 give a table, besides the `columns` that its files hold."""
    for file in files:
        if file.partitions.keys() != files[0].partitions.keys():
            cure = "Pick folders of one depth with a pattern."
            raise InputError(f"The folders of {file} and {files[0]} name different columns.", cure)
    return [name for name in files[0].partitions if not is_among(name, columns)]


def is_blank(row: Sequence[str]) -> bool:
    return not any(cell.strip() for cell in row)


def rows_naming(grid: Grid, wanted: Sequence[str]) -> list[int]:
    """The rows that hold every wanted name."""
    names = {fold(name) for name in wanted}
    return [i for i, row in enumerate(grid) if names <= set(map(fold, row))]


def likely_header(grid: Grid) -> int:
    """With no name to go by: the first row that is as wide as the table and, unlike a title, mostly filled."""
    filled = {i: sum(bool(cell.strip()) for cell in row) for i, row in enumerate(grid) if not is_blank(row)}
    width = Counter(len(grid[i]) for i in reversed(filled)).most_common(1)[0][0]
    most = max(count for i, count in filled.items() if len(grid[i]) == width)
    return next(i for i, count in filled.items() if len(grid[i]) >= width and count >= min(most, max(2, most / 2)))


def no_header_found(grid: Grid, wanted: Sequence[str], table: str) -> InputError:
    """Lists the columns only if they cannot be taken for data, since a file may have no header at all."""
    top = likely_header(grid)
    header, known = grid[top], set(map(fold, grid[top]))
    name = next((name for name in wanted if fold(name) not in known), wanted[0])
    if _unlike_data(header, [row for row in grid[top + 1 :] if len(row) == len(header)]):
        return MissingColumnError(f"{table} has no column {name!r}. Its columns are: {_listing(header)}.", column=name)
    return MissingColumnError(
        f"{table} has no column {name!r}. Row {top + 1} has {len(header)} cell(s), not shown as they may be data.",
        f"Check the name against that row. If the table has no header, add {spell('no_header', True)} "
        "and name columns 1, 2, ...",
        column=name,
    )


def _unlike_data(header: Sequence[str], body: Grid) -> bool:
    evidence = False
    for column, name in enumerate(header):
        shapes = {_shape(row[column]) for row in body if fold(row[column]) not in _MISSING_VALUES}
        shape = _shape(name)
        if "@" in shape or re.search(r"\d{5}", name) or ("9" in shape and (shape in shapes or "a" not in shape)):
            return False
        if shapes and "a" in shape and fold(name) not in _MISSING_VALUES:
            # A word above numbers or addresses, or a name such as x1 above plain numbers.
            evidence |= all("a" not in cell or ("9" not in shape and bool({"9", "@"} & set(cell))) for cell in shapes)
    return evidence


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", cell.strip()))


def _listing(columns: Sequence[str]) -> str:
    more = f" and {len(columns) - _LISTED:,} more" if len(columns) > _LISTED else ""
    return ", ".join(repr(column[:80]) for column in columns[:_LISTED]) + more
