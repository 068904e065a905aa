"""A workbook's archive, checked before the reader sees it: the reader allocates whatever a sheet asks for."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from xml.etree import ElementTree

from blindalign.errors import InputError
from blindalign.tables.limits import WORKBOOK_BYTES, WORKBOOK_CELLS
from blindalign.tables.streams import whole_rows

#: The place of a cell that holds something.
_FILLED = re.compile(rb' r="([A-Z]+)(\d+)"[^>/]*>')
#: A formula's cell: its attributes, the tag of its stored result if it has one, and that result.
_FORMULA = re.compile(
    rb"<(?:\w+:)?c\b([^>]*)>\s*<(?:\w+:)?f\b[^>]*(?:(?<=/)>|>[^<]*</[^>]*>)\s*(?:<(?:\w+:)?(v|is)\b[^>]*>([^<]*))?"
)
_PLACE = re.compile(rb""" r=["']([A-Z]+)(\d+)""")
_TO_BE_CALCULATED = re.compile(rb"""(?:fullCalcOnLoad=["'](?:1|true)|calcCompleted=["'](?:0|false))""")
#: What reading takes for each cell that is stored, more for one of text, and for each place in their rectangle.
_BYTES_A_CELL, _BYTES_A_TEXT, _BYTES_A_PLACE = 60, 90, 44
_SHARED_TEXTS = "xl/sharedstrings.xml"
_SHARED = re.compile(rb' t="s"[^>]*>\s*<v>(\d+)<')
_STYLED_INTEGER = re.compile(rb'<c([^>]*? s="(\d+)"[^>/]*)>((?:<f[^>]*(?:/>|>[^<]*</f>))?)<v>(\d{1,15})<')
_ERROR_TYPE = re.compile(rb' t="e"(?=[^<>]*>)')


@dataclass
class Survey:
    """What a pass over a sheet's XML found."""

    #: Whether it has cells that `with_texts` turns into text.
    needs_texts: bool = False
    #: Where the first formula stands that was never calculated.
    uncalculated: str | None = None
    #: About the memory that reading it takes.
    held_bytes: int = 0


def check_unpacked_size(file: object, archive: zipfile.ZipFile) -> None:
    _check_bytes(sum(member.file_size for member in archive.infolist()), file)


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


def survey_sheet(archive: zipfile.ZipFile, member: str, label: str, require: Callable[[int], None]) -> Survey:
    """Refuses a sheet past the limits. `require` is given early estimates of its memory, to refuse quickly."""
    height = width = text_bytes = cells = texts = passed = 0
    long_texts, widths = _long_shared_texts(archive), _padded_styles(archive)
    shared = sum(info.file_size for info in archive.infolist() if info.filename.lower() == _SHARED_TEXTS)
    survey, formulas = Survey(), _Formulas(bool(_TO_BE_CALCULATED.search(archive.read("xl/workbook.xml"))))
    for text in _stretches(archive, member):
        if places := _FILLED.findall(text):
            letters, numbers = map(set, zip(*places, strict=True))
            height, width = max(height, *map(int, numbers)), max(width, *map(_column_number, letters))
        if height * width > WORKBOOK_CELLS:
            raise InputError(
                f"{label} spans more than {WORKBOOK_CELLS:,} cells, which is the limit: it reaches row {height} and "
                f"column {width}.",
                "Delete stray cells far from the table, or save the sheet as CSV.",
            )
        if long_texts:
            text_bytes += sum(map(long_texts.get, _SHARED.findall(text), repeat(0)))
            _check_bytes(text_bytes, label)
        survey.needs_texts = survey.needs_texts or _as_texts(text, widths) != text
        formulas.observe(text)
        # Whatever the XML has beyond its usual markup is text.
        cells, passed = cells + text.count(b"c>"), passed + len(text)
        texts += text.count(b' t="s') + text.count(b' t="i')
        stored = (
            _BYTES_A_CELL * cells
            + _BYTES_A_TEXT * texts
            + 3 * max(0, passed - 80 * cells) * bool(b"is>" in text or not shared)
        )
        scale = archive.getinfo(member).file_size / max(passed, 1)
        area = max(height * width, cells * scale)
        survey.held_bytes = int(stored * scale + _BYTES_A_PLACE * area) + shared + 3 * text_bytes
        if not long_texts:
            require(survey.held_bytes)
    require(survey.held_bytes)
    survey.uncalculated = formulas.first_uncalculated()
    return survey


class _Formulas:
    """Finds formulas without a result. A library that cannot calculate stores none, or stores 0 and asks for a pass."""

    def __init__(self, asks_for_a_pass: bool) -> None:
        self._asks_for_a_pass = asks_for_a_pass
        self._without: str | None = None
        #: By column: the first cell with a stand-in for a result, or None once it has shown a real one.
        self._stand_ins: dict[bytes, str | None] = {}

    def observe(self, text: bytes) -> None:
        if self._without or not (b"<f" in text or b":f" in text):
            return
        for attributes, tag, result in _FORMULA.findall(text):
            missing = not tag or (tag == b"v" and not result.strip() and b"str" not in attributes)
            if missing or self._asks_for_a_pass:
                place = _PLACE.search(attributes)
                column, cell = (
                    (place[1], f"cell {(place[1] + place[2]).decode()}") if place else (b"", "one of its cells")
                )
                if missing:
                    self._without = cell
                    return
                if tag == b"v" and result.strip() in (b"", b"0", b"0.0"):
                    self._stand_ins.setdefault(column, cell)
                else:
                    self._stand_ins[column] = None

    def first_uncalculated(self) -> str | None:
        return self._without or next(filter(None, self._stand_ins.values()), None)


def with_texts(archive: zipfile.ZipFile, member: str) -> io.BytesIO:
    """A copy in memory in which two kinds of cell are the text that a spreadsheet shows.

    The reader would give #N/A and its like as empty cells, and drop the zeros that a format puts before 42 in 00042.
    """
    widths = _padded_styles(archive)
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
        for name in archive.namelist():
            if name.endswith((".xml", ".rels")):
                with target.open(name, "w") as part:
                    for text in _stretches(archive, name):
                        part.write(_as_texts(text, widths) if name == member else text)
    copy.seek(0)
    return copy


def _as_texts(xml: bytes, widths: dict[bytes, int]) -> bytes:
    def padded(cell: re.Match[bytes]) -> bytes:
        attributes = cell[1].replace(b' t="n"', b"")
        if cell[2] not in widths or b' t="' in attributes:
            return cell[0]
        return b'<c%s t="str">%s<v>%s<' % (attributes, cell[3], cell[4].zfill(widths[cell[2]]))

    xml = _ERROR_TYPE.sub(b' t="str"', xml)
    return _STYLED_INTEGER.sub(padded, xml) if widths else xml


def _padded_styles(archive: zipfile.ZipFile) -> dict[bytes, int]:
    """The styles whose format is nothing but zeros, as postcodes and account numbers have, and how many."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = {it.get("numFmtId"): it.get("formatCode", "") for it in styles.iterfind("{*}numFmts/{*}numFmt")}
    used = (codes.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {b"%d" % index: len(code) for index, code in enumerate(used) if re.fullmatch("0{2,40}", code)}


def _check_bytes(size: int, what: object) -> None:
    if size > WORKBOOK_BYTES:
        raise InputError(
            f"{what} unpacks to more than {WORKBOOK_BYTES // 10**9} GB, the limit.", "Save the sheet as CSV."
        )


def _long_shared_texts(archive: zipfile.ZipFile) -> dict[bytes, int]:
    """Sizes by index. A shared text is stored once, but the reader copies it into every cell that names it."""
    members = [name for name in archive.namelist() if name.lower() == _SHARED_TEXTS]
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
