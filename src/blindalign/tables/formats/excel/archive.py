"""A workbook's archive, checked before the reader sees it: the reader allocates whatever a sheet asks for."""

import io
import re
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import repeat
from pathlib import Path
from xml.etree import ElementTree

from blindalign.errors import InputError
from blindalign.tables.limits import WORKBOOK_BYTES, WORKBOOK_CELLS
from blindalign.tables.streams import whole_rows

#: The place of a cell that holds something, and of one whose formula has no stored result.
_FILLED = re.compile(rb' r="([A-Z]+)(\d+)"[^>/]*>')
_UNCALCULATED = re.compile(rb' r="([A-Z]+\d+)"(?![^>]* t="str")[^>/]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')
_SHARED = re.compile(rb' t="s"[^>]*>\s*<v>(\d+)<')
_ERROR_TYPE = re.compile(rb' t="e"(?=[^<>]*>)')


def check_unpacked_size(path: Path, archive: zipfile.ZipFile) -> None:
    _check_bytes(sum(member.file_size for member in archive.infolist()), path)


def sheet_parts(archive: zipfile.ZipFile) -> dict[str, tuple[str, bool]]:
    """Each worksheet's member of the archive and whether it is visible, by the sheet's name."""
    members = {name.lower(): name for name in archive.namelist()}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {
        link.attrib["Id"]: "xl/" + link.attrib["Target"].lower().lstrip("/").removeprefix("xl/")
        for link in links
        if link.attrib["Type"].endswith("/worksheet")
    }
    return {
        sheet.attrib["name"]: (members[targets[link]], sheet.get("state", "visible") == "visible")
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for attribute, link in sheet.items()
        if attribute.endswith("}id") and link in targets
    }


def survey_sheet(archive: zipfile.ZipFile, member: str, label: str) -> tuple[bool, str | None]:
    """Whether the sheet has error values, and the first cell whose formula was never calculated."""
    height = width = text_bytes = 0
    long_texts = _long_shared_texts(archive)
    has_errors, uncalculated = False, None
    for text in _stretches(archive, member):
        if places := _FILLED.findall(text):
            letters, numbers = map(set, zip(*places, strict=True))
            height, width = max(height, *map(int, numbers)), max(width, *map(_column_number, letters))
        if height * width > WORKBOOK_CELLS:
            raise InputError(
                f"{label} spans more than {WORKBOOK_CELLS:,} cells, which is the limit: it reaches row {height} and "
                f"column {width}.\nDelete stray cells far from the table, or save the sheet as CSV."
            )
        if long_texts:
            text_bytes += sum(map(long_texts.get, _SHARED.findall(text), repeat(0)))
            _check_bytes(text_bytes, label)
        has_errors = has_errors or bool(_ERROR_TYPE.search(text))
        if not uncalculated and b"<f" in text and (found := _UNCALCULATED.search(text)):
            uncalculated = found[1].decode()
    return has_errors, uncalculated


def with_errors_as_text(archive: zipfile.ZipFile, member: str) -> io.BytesIO:
    """A copy in memory in which #N/A and its like are text, since the reader gives them as empty cells."""
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
        for name in archive.namelist():
            if name.endswith((".xml", ".rels")):
                with target.open(name, "w") as part:
                    for text in _stretches(archive, name):
                        part.write(_ERROR_TYPE.sub(b' t="str"', text) if name == member else text)
    copy.seek(0)
    return copy


def _check_bytes(size: int, what: object) -> None:
    if size > WORKBOOK_BYTES:
        raise InputError(f"{what} unpacks to more than {WORKBOOK_BYTES // 10**9} GB, the limit. Save the sheet as CSV.")


def _long_shared_texts(archive: zipfile.ZipFile) -> dict[bytes, int]:
    """Sizes by index. A shared text is stored once, but the reader copies it into every cell that names it."""
    members = [name for name in archive.namelist() if name.lower() == "xl/sharedstrings.xml"]
    texts = (
        text
        for name in members
        for stretch in _stretches(archive, name, b"<si>")
        for text in stretch.split(b"<si>")[1:]
    )
    return {
        b"%d" % index: size for index, size in enumerate(map(len, texts)) if size > WORKBOOK_BYTES // WORKBOOK_CELLS
    }


def _stretches(archive: zipfile.ZipFile, member: str, tag: bytes = b"<c ") -> Iterator[bytes]:
    """A member's XML, cut before that tag where possible."""

    def cut(text: bytes) -> int:
        start = text.rfind(tag)
        return start if start > 0 else len(text)

    with archive.open(member) as part:
        yield from map(bytes, whole_rows(iter(partial(part.read, 1 << 20), b""), cut))


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))
