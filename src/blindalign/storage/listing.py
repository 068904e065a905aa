"""Finds the files of a folder or a pattern, the same way on a disk and in a bucket.

Each file is either listed or refused by name. Only empty files, and the markers and work folders that other programs
leave, are passed over. A folder whose log says which of its files count, such as a Delta table, is never listed.
"""

import fnmatch
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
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
#: The folder that holds each kind of table's log.
_LOGS = {
    DELTA_LOG: "a Delta table",
    ".hoodie": "a Hudi table",
    "metadata": "an Iceberg table",
    "_spark_metadata": "the output of a Spark stream",
}
_ICEBERG_LOG = re.compile(r".*\.metadata\.json(\.gz)?")
_HIVE_TRANSACTION = re.compile(r"(delete_)?delta_\d{7,}_\d{7,}.*")
_PICK = "Move it away, or pick the table's files with a pattern, such as 'data/part-*.csv'."


@dataclass(frozen=True)
class _Visit:
    """A folder to look into."""

    names: tuple[str, ...]
    #: The places in the pattern that its entries may match. The pattern's length stands for "take everything".
    places: frozenset[int]
    #: Its name or that of a folder above it, if some programs take that for hidden and the user did not spell it.
    doubtful: Location | None = None


def list_files(location: Location) -> list[InputFile]:
    """The files in a folder or under a pattern, with part-2 before part-10. A folder that matches is taken whole."""
    root, pattern = _split(location)
    if not root.bucket and not has_folder(root):
        return []
    refuse_inside_logged_table(root)
    real_root = "" if root.bucket else os.path.realpath(root)
    files: list[InputFile] = []
    seen = {real_root: root}
    level = [(root, real_root, _Visit((), _closed({0}, pattern)))]
    while level:
        visits, level = level, []
        for (folder, real, visit), found in zip(visits, entries([folder for folder, *_ in visits]), strict=True):
            _refuse_logged(folder, [entry.name for entry in found if entry.is_folder])
            _refuse_unfinished(folder, [entry.name for entry in found])
            partitions = _partitions(visit.names)
            for entry in found:
                if not (inner := _follow(folder, visit, entry, pattern)):
                    continue
                place, target = folder / entry.name, os.path.join(real, entry.name)
                if entry.is_link:
                    target = os.path.realpath(target)
                    if entry.is_folder or entry.name.endswith(".parquet"):
                        refuse_inside_logged_table(Location(Path(target)).parent)
                if (first := seen.setdefault(target, place)) is not place:
                    raise InputError(f"Through a link, {place} and {first} are the same, and would count twice.", _PICK)
                if entry.is_folder:
                    level.append((place, target, inner))
                # Jobs that write in parts leave empty ones.
                elif entry.file and (file := entry.file()).size:
                    if inner.doubtful:
                        cause = f"{inner.doubtful} may be hidden or part of the table: programs differ on such a name."
                        raise InputError(cause, f"If it is part of the table, rename it. {_PICK}")
                    file.label, file.partitions = printable("/".join(inner.names)), partitions
                    files.append(file)
    return sorted(files, key=lambda file: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.label), file.label))


def refuse_inside_logged_table(folder: Location) -> None:
    """Refuse a folder that lies in a table with a log, where files hold rows that have been deleted since."""
    if not folder.bucket:
        folder = Location(Path(os.path.realpath(folder)))
    logs = [Location(path, folder.bucket) / name for path in (folder.path, *folder.path.parents) for name in _LOGS]
    for log in compress(logs, have_folders(logs)):
        _refuse_logged(log.parent, [log.name])


def _refuse_logged(folder: Location, subfolders: Collection[str]) -> None:
    for name in subfolders:
        kind = "a transactional Hive table" if _HIVE_TRANSACTION.fullmatch(name) else _LOGS.get(name)
        if name == "metadata" and not any(_ICEBERG_LOG.fullmatch(entry.name) for entry in entries([folder / name])[0]):
            continue
        if kind:
            whole = f"Give {folder} itself as the table, and it is read as its log says."
            export = "Export its present rows as Parquet or CSV, with the program that keeps it."
            cause = f"{folder} is {kind}, whose files also hold rows that were deleted or never committed."
            raise InputError(cause, whole if name == DELTA_LOG else export)


def _refuse_unfinished(folder: Location, names: Collection[str]) -> None:
    """In a bucket, our own parts get their names one by one."""
    if folder.bucket and "_SUCCESS" not in names and any(re.fullmatch(PARTIAL, name) for name in names):
        raise InputError(f"Another run is still writing {folder}, or was cut off.", "Wait for it, or run it again.")


def _split(location: Location) -> tuple[Location, Sequence[str]]:
    """The folder to start from, and the pattern below it. A folder may really be called `[2024]`."""
    parts = location.path.parts
    for index, part in enumerate(parts):
        folder = Location(type(location.path)(*parts[: index + 1]), location.bucket)
        if is_pattern(part) and not has_folder(folder):
            return folder.parent, parts[index:]
    return location, ()


def _follow(folder: Location, visit: _Visit, entry: Entry, pattern: Sequence[str]) -> _Visit | None:
    """Where an entry stands in the pattern, or None if it is no part of the table."""
    name, end = entry.name, len(pattern)
    spelled = any(place < end and pattern[place] == name for place in visit.places)
    if not spelled and (_WORK_FOLDERS if entry.is_folder else _MARKERS).fullmatch(name):
        return None
    matched = {place + 1 for place in visit.places if place < end and _matches(name, pattern[place])}
    deeper = {place for place in visit.places if place == end or (pattern[place] == "**" and name[0] != ".")}
    places = _closed(matched | deeper, pattern)
    if not places or not (entry.is_folder or end in places):
        return None
    # As in a shell, `*.csv` means `_old.csv` too. Spark reads a partition such as `_year=2024`.
    meant = spelled or "=" in name or (end in matched and not entry.is_folder)
    doubtful = folder / name if name[0] in "._" and not meant else None
    return _Visit((*visit.names, name), places, visit.doubtful or doubtful)


def _matches(name: str, part: str) -> bool:
    return part != "**" and (name[0] != "." or part[0] == ".") and (name == part or fnmatch.fnmatchcase(name, part))


def _closed(places: set[int], pattern: Sequence[str]) -> frozenset[int]:
    """`**` may also stand for no folder at all."""
    for place, part in enumerate(pattern):
        if part == "**" and place in places:
            places.add(place + 1)
    return frozenset(places)


def _partitions(folders: Sequence[str]) -> dict[str, str | None]:
    """Values stay text, since a folder's name does not say whether 007 is a number."""
    pairs = [map(unquote, printable(folder).split("=", 1)) for folder in folders if "=" in folder[1:]]
    return {name: None if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in pairs}
