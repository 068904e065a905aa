"""The table of file formats. To add one, write its reader and writer in a new file, and give it a line in `FORMATS`.

Readers and writers are named here, not imported, since most bring Polars or Numba with them.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from pkgutil import resolve_name
from typing import Any

from blindalign.errors import InputError
from blindalign.options import ReadOptions
from blindalign.storage import InputFile


@dataclass(frozen=True)
class Format:
    """One way to store a table in a file."""

    name: str
    #: What messages call a file of this format.
    title: str
    extensions: tuple[str, ...]
    #: A pattern for such a file's first bytes, which count for more than its name does.
    signature: bytes = b""
    #: A `Source` and a `writers.Writer`, each as `module:class` within this package.
    reader: str | None = None
    writer: str | None = None
    #: Whether the file is text, which may be compressed as a whole.
    text: bool = False
    #: Whether an output may be a folder of such files.
    in_parts: bool = True
    #: For a format without a reader, what to do instead.
    cure: str = "Export the table as Parquet or CSV."

    def require_reader(self, file: object) -> None:
        """Refuse `file` by its format's name, if that format is not read."""
        if self.reader is None:
            raise InputError(f"{file} is {self.title}, which is not supported.", self.cure)

    def open(self, files: Sequence[InputFile], read: ReadOptions, wanted: Sequence[str]) -> Any:
        """The `Source` for a table's files. It finds the header by the `wanted` names, and gives all columns."""
        self.require_reader(files[0])
        return resolve_name(f"{__name__}.{self.reader}")(files, read, wanted)


def _in(package: str, prefix: str) -> tuple[str, str]:
    return f"{package}.reader:{prefix}Source", f"{package}.writer:{prefix}Writer"


_ARROW = b"ARROW1\0|\xff{4}"
_TEXT, _OLE = "csv.reader:TextSource", b"\xd0\xcf\x11\xe0"
_RESAVE = "Save it as .xlsx, without a password, or as CSV."
CSV = Format("csv", "CSV", (".csv", ".txt"), b"", _TEXT, "csv.writer:CsvWriter", text=True)
FORMATS = (
    CSV,
    Format("tsv", "TSV", (".tsv", ".tab"), b"", _TEXT, "csv.writer:TsvWriter", text=True),
    Format("jsonl", "JSON Lines", (".jsonl", ".ndjson", ".json"), b"", *_in("jsonl", "Json"), text=True),
    Format("parquet", "Parquet", (".parquet", ".pq"), b"PAR1\x15", *_in("parquet", "Parquet")),
    Format("ipc", "Arrow IPC", (".arrow", ".feather", ".ipc", ".arrows"), _ARROW, *_in("ipc", "Ipc")),
    Format("excel", "a workbook", (".xlsx", ".xlsm"), b"PK\3\4", *_in("excel", "Workbook"), in_parts=False),
    Format("xls", "an old or password-protected workbook", (), _OLE, cure=_RESAVE),
    Format("xlsb", "a binary workbook", (".xlsb",), cure=_RESAVE),
    Format("ods", "an OpenDocument spreadsheet", (".ods",), cure=_RESAVE),
    Format("orc", "ORC", (".orc",), rb"ORC.{0,6}[\x00\x02-\x08]"),
    Format("avro", "Avro", (".avro",), b"Obj\1"),
    Format("sequence", "a Hadoop sequence file", (), b"SEQ\6|RCF\1"),
    Format("encrypted parquet", "encrypted Parquet", (), b"PARE\x15", cure="Export it without encryption."),
    Format("feather 1", "Feather of version 1", (), b"FEA1\0"),
    Format("hdf5", "HDF5", (".h5", ".hdf5"), b"\x89HDF"),
    Format("sas", "a SAS data set", (".sas7bdat", ".xpt"), rb"\0{12}\xc2\xea\x81\x60"),
    Format("spss", "an SPSS data set", (".sav", ".zsav"), rb"\$FL[23]@"),
    Format("stata", "a Stata data set", (".dta",), b"<stata_dta>"),
    Format("r", "an R data file", (".rds", ".rdata")),
    Format("pickle", "a Python pickle", (".pkl", ".pickle"), b"\x80[\4\5]\x95"),
    Format("duckdb", "a DuckDB database", (".duckdb",), rb".{8}DUCK.\0\0"),
    Format("access", "an Access database", (".mdb", ".accdb"), b"\0\1\0\0Standard "),
    Format("pdf", "a PDF document", (".pdf",), b"%PDF-"),
)
#: How many of a file's first bytes `identify` needs.
SIGNATURE_BYTES = 16
#: The compressions that are both read and written, by extension.
COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}

_SIGNED = [format for format in FORMATS if format.signature]
_SIGNATURE = re.compile(b"|".join(b"(%s)" % format.signature for format in _SIGNED), re.DOTALL)
_BY_EXTENSION = {extension: format for format in FORMATS for extension in format.extensions}


def by_name(name: str) -> Format | None:
    """The format that a file's name stands for, with a compression's extension set aside."""
    path = PurePath(name.lower())
    return _BY_EXTENSION.get(PurePath(path.stem).suffix if path.suffix in COMPRESSIONS else path.suffix)


def identify(name: str, start: bytes) -> Format:
    """A file's format: by its first bytes, then by its name, and otherwise delimited text."""
    named = by_name(name)
    signed = _SIGNED[int(found.lastindex or 0) - 1] if (found := _SIGNATURE.match(start)) else None
    # Several formats are zip archives, so their names tell them apart.
    if named and named.reader is None and (signed is None or start.startswith(b"PK")):
        return named
    return signed or named or CSV
