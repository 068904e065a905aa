"""Finds the files of a folder or a pattern, the same way on a disk and in a bucket.

Each file is either listed or refused by name. Only empty files, and the markers and work folders that other programs
leave, are passed over. A folder whose log says which of its files count, such as a Delta table, is never listed.
"""

import fnmatch
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from urllib.parse import unquote

from blindalign.errors import InputError
from blindalign.storage.access import entries, has_folder, have_folders
from blindalign.storage.inputs import Entry, InputFile
from blindalign.storage.location import Location, is_pattern, printable
from blindalign.storage.outputs import PARTIAL

DELTA_LOG = "_delta_log"

_MARKERS = re.compile(
    r"_(SUCCESS|DONE|READY|metadata|common_metadata|(started|committed)_\w+)|.*\.crc|.*_\$folder\$"
    r"|\.(DS_Store|directory|keep|gitkeep|gitignore|gitattributes|nfs[0-9a-f]+|_.*|~lock\..*|.*\.sw[op])"
    rf"|~\$.*|Thumbs\.db|desktop\.ini|{PARTIAL}"
)
_WORK_FOLDERS = re.compile(
    rf"_(temporary.*|tmp\..*|logs|impala_insert_staging|_magic.*|_MACOSX)|lost\+found|{PARTIAL}"
    r"|\.((spark|hive)-staging.*|ipynb_checkpoints|git|snapshots?|Trash.*)"
)
#: By the folder that holds its log: a kind of table and, if that folder's name is a common one, a file in it.
_LOGS = {
    DELTA_LOG: ("a Delta table", None),
    ".hoodie": ("a Hudi table", None),
    "metadata": ("an Iceberg table", r".*\.metadata\.json(\.gz)?"),
    "snapshot": ("a Paimon table", r"snapshot-\d+"),
    "_spark_metadata": ("the output of a Spark stream", None),
}
_HIVE_TRANSACTION = re.compile(r"(delete_)?delta_\d{7,}_\d{7,}.*")
_REDSHIFT_PART = re.compile(r"(.*)\d{4}_part_\d\d+(\.\w+)*")
_PICK = "Move it away, or pick the table's files with a pattern, such as 'data/part-*.csv'."


@dataclass(frozen=True)
class _Visit:
    """A file or a folder that the listing has come to."""

    place: Location
    #: Its path with every link resolved, and its names below the table's folder.
    real: str
    names: tuple[str, ...]
    #: The parts of the pattern, by index, that its entries may match. The index past its end takes everything.
    steps: frozenset[int]
    #: What is wrong with taking a file from here, if anything.
    refusal: InputError | None = None


def list_files(location: Location) -> list[InputFile]:
    """The files in a folder or under a pattern, with part-2 before part-10. A folder that matches is taken whole."""
    root, pattern = _split(location)
    if not root.bucket and not has_folder(root):
        return []
    refuse_inside_logged_table(root)
    walk = _Walk(pattern)
    level = [_Visit(root, "" if root.bucket else os.path.realpath(root), (), _closed({0}, pattern))]
    walk.seen[level[0].real] = root
    # A level at a time, since a store can list many folders at once.
    while level:
        listings = zip(level, entries([visit.place for visit in level]), strict=True)
        level = [inner for visit, found in listings for inner in walk.look_into(visit, found)]
    return sorted(walk.files, key=lambda file: (re.sub(r"\d+", lambda n: n[0].zfill(20), file.label), file.label))


class _Walk:
    def __init__(self, pattern: Sequence[str]) -> None:
        self._pattern = pattern
        self.files: list[InputFile] = []
        #: By its real path, the name under which each file and folder was met.
        self.seen: dict[str, Location] = {}

    def look_into(self, folder: _Visit, found: Sequence[Entry]) -> Iterator[_Visit]:
        """Take the folder's files, and yield the folders to look into next."""
        logs = (_logged(folder.place, entry.name) for entry in found if entry.is_folder)
        refusal = next(filter(None, logs), None) or _unfinished(folder.place, found) or folder.refusal
        folder, partitions = replace(folder, refusal=refusal), _partitions(folder.names)
        companions = _companions({entry.name for entry in found if not entry.is_folder})
        for entry in found:
            if entry.name in companions or not (inner := _follow(folder, entry, self._pattern)):
                continue
            if (first := self.seen.setdefault(inner.real, inner.place)) is not inner.place:
                raise InputError(f"Through a link, {inner.place} and {first} are one, and would count twice.", _PICK)
            if entry.is_link and (entry.is_folder or entry.name.endswith(".parquet")):
                refuse_inside_logged_table(Location(Path(inner.real)).parent)
            if entry.is_folder:
                yield inner
            # Jobs that write in parts leave empty ones.
            elif entry.file and (file := entry.file()).size:
                if inner.refusal:
                    raise inner.refusal
                file.label, file.partitions = printable("/".join(inner.names)), partitions
                self.files.append(file)


def refuse_inside_logged_table(folder: Location) -> None:
    """Refuse a folder that lies in a table with a log, where files hold rows that have been deleted since."""
    if not folder.bucket:
        folder = Location(Path(os.path.realpath(folder)))
    above = [Location(path, folder.bucket) for path in (folder.path, *folder.path.parents)]
    logs = [place / name for place in above for name in _LOGS]
    transactions = [place for place in above if _HIVE_TRANSACTION.fullmatch(place.name)]
    for log in [*compress(logs, have_folders(logs)), *transactions]:
        if refusal := _logged(log.parent, log.name):
            raise refusal


def _logged(folder: Location, subfolder: str) -> InputError | None:
    """The refusal of a folder, if this subfolder shows that it has a log."""
    hive = "a transactional Hive table" if _HIVE_TRANSACTION.fullmatch(subfolder) else None
    kind, sign = _LOGS.get(subfolder, (hive, None))
    try:
        if not kind or (sign and not any(re.fullmatch(sign, it.name) for it in entries([folder / subfolder])[0])):
            return None
    except InputError:
        # Somebody else's folder of that name, far above the table. A store that fails must not hide a log, though.
        if folder.bucket:
            raise
        return None
    whole = f"Give {folder} itself as the table, and it is read as its log says."
    export = "Export its present rows as Parquet or CSV, with the program that keeps it."
    cause = f"{folder} is {kind}, whose files also hold rows that were deleted or never committed."
    return InputError(cause, whole if subfolder == DELTA_LOG else export)


def _companions(files: set[str]) -> set[str]:
    """Redshift's manifest and Athena's metadata. A table may have such a name too, so the files beside it decide."""
    prefixes = {part[1] for name in files if (part := _REDSHIFT_PART.fullmatch(name))}
    results = (name for name in files if name.endswith((".csv", ".txt")))
    return files & {*(f"{prefix}manifest" for prefix in prefixes), *(f"{name}.metadata" for name in results)}


def _unfinished(folder: Location, found: Sequence[Entry]) -> InputError | None:
    """In a bucket, our own parts get their names one by one."""
    names = [entry.name for entry in found] if folder.bucket else []
    if "_SUCCESS" not in names and any(re.fullmatch(PARTIAL, name) for name in names):
        return InputError(f"Another run is still writing {folder}, or was cut off.", "Wait for it, or run it again.")
    return None


def _split(location: Location) -> tuple[Location, Sequence[str]]:
    """The folder to start from, and the pattern below it. A folder may really be called `[2024]`."""
    parts = location.path.parts
    for index, part in enumerate(parts):
        folder = Location(type(location.path)(*parts[: index + 1]), location.bucket)
        if is_pattern(part) and not has_folder(folder):
            return folder.parent, parts[index:]
    return location, ()


def _follow(visit: _Visit, entry: Entry, pattern: Sequence[str]) -> _Visit | None:
    """Where an entry stands in the pattern, or None if it is no part of the table."""
    name, end = entry.name, len(pattern)
    spelled = any(step < end and pattern[step] == name for step in visit.steps)
    if not spelled and (_WORK_FOLDERS if entry.is_folder else _MARKERS).fullmatch(name):
        return None
    matched = {step + 1 for step in visit.steps if step < end and _matches(name, pattern[step])}
    deeper = {step for step in visit.steps if step == end or (pattern[step] == "**" and name[0] != ".")}
    steps = _closed(matched | deeper, pattern)
    if not steps or not (entry.is_folder or end in steps):
        return None
    # As in a shell, `*.csv` means `_old.csv` too. Spark reads a partition such as `_year=2024`.
    meant = spelled or "=" in name or (end in matched and not entry.is_folder)
    place, refusal = visit.place / name, visit.refusal
    if not refusal and name[0] in "._" and not meant:
        cause = f"{place} may be hidden or part of the table: programs differ on such a name."
        refusal = InputError(cause, "Rename it, move it away, or pick the table's files with a pattern.")
    real = os.path.join(visit.real, name)
    return _Visit(place, os.path.realpath(real) if entry.is_link else real, (*visit.names, name), steps, refusal)


def _matches(name: str, part: str) -> bool:
    return part != "**" and (name[0] != "." or part[0] == ".") and (name == part or fnmatch.fnmatchcase(name, part))


def _closed(steps: set[int], pattern: Sequence[str]) -> frozenset[int]:
    """`**` may also stand for no folder at all."""
    for step, part in enumerate(pattern):
        if part == "**" and step in steps:
            steps.add(step + 1)
    return frozenset(steps)


def _partitions(folders: Sequence[str]) -> dict[str, str | None]:
    """Values stay text, since a folder's name does not say whether 007 is a number."""
    pairs = [map(unquote, printable(folder).split("=", 1)) for folder in folders if "=" in folder[1:]]
    return {name: None if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in pairs}
