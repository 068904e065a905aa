"""The table of file formats. To add one, write its reader and writer in a new file, and give it a line in `FORMATS`.

Readers and writers are named here, not imported, since most bring Polars or Numba with them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from pkgutil import resolve_name
from typing import Any

from blindalign.errors import InputError


@dataclass(frozen=True)
class Format:
    """One way to store a table in a file."""

    name: str
    #: What messages call a file of this format.
    title: str
    extensions: tuple[str, ...]
    #: Such a file starts with one of these. They count for more than its name does.
    signatures: tuple[bytes, ...] = ()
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

    def open(self, files: Sequence[Any], *details: Any) -> Any:
        """The `Source` for a table's files. Every reader takes the same arguments."""
        self.require_reader(files[0])
        return resolve_name(f"{__name__}.{self.reader}")(files, *details)


_TEXT, _OLE = "csv.reader:TextSource", b"\xd0\xcf\x11\xe0"
_RESAVE = "Save it as .xlsx, without a password, or as CSV."
CSV = Format("csv", "CSV", (".csv", ".txt"), (), _TEXT, "csv.writer:CsvWriter", text=True)
FORMATS = (
    CSV,
    Format("tsv", "TSV", (".tsv", ".tab"), (), _TEXT, "csv.writer:TsvWriter", text=True),
    Format("jsonl", "JSON Lines", (".jsonl", ".ndjson", ".json"), (), "jsonl:JsonSource", "jsonl:JsonWriter", True),
    Format("parquet", "Parquet", (".parquet", ".pq"), (b"PAR1\x15",), "parquet:ParquetSource", "parquet:ParquetWriter"),
    Format(
        "ipc",
        "Arrow IPC",
        (".arrow", ".feather", ".ipc", ".arrows"),
        (b"ARROW1\0", b"\xff\xff\xff\xff"),
        "ipc:IpcSource",
        "ipc:IpcWriter",
    ),
    Format(
        "excel",
        "a workbook",
        (".xlsx", ".xlsm"),
        (b"PK\3\4",),
        "excel.reader:WorkbookSource",
        "excel.writer:WorkbookWriter",
        in_parts=False,
    ),
    Format("xls", "an old or password-protected workbook", (), (_OLE,), cure=_RESAVE),
    Format("xlsb", "a binary workbook", (".xlsb",), cure=_RESAVE),
    Format("ods", "an OpenDocument spreadsheet", (".ods",), cure=_RESAVE),
    Format("orc", "ORC", (".orc",), tuple(b"ORC" + bytes([byte]) for byte in (*range(9), 0x11))),
    Format("avro", "Avro", (".avro",), (b"Obj\1",)),
    Format("sequence", "a Hadoop sequence file", (), (b"SEQ\6", b"RCF\1")),
    Format("encrypted parquet", "encrypted Parquet", (), (b"PARE\x15",), cure="Export it without encryption."),
    Format("feather 1", "Feather of version 1", (), (b"FEA1\0",)),
    Format("hdf5", "HDF5", (".h5", ".hdf5"), (b"\x89HDF",)),
    Format("sas", "a SAS data set", (".sas7bdat", ".xpt"), (bytes(12) + b"\xc2\xea\x81\x60",)),
    Format("spss", "an SPSS data set", (".sav", ".zsav"), (b"$FL2@", b"$FL3@")),
    Format("stata", "a Stata data set", (".dta",), (b"<stata_dta>",)),
    Format("r", "an R data file", (".rds", ".rdata")),
    Format("pickle", "a Python pickle", (".pkl", ".pickle"), (b"\x80\4\x95", b"\x80\5\x95")),
    Format("duckdb", "a DuckDB database", (".duckdb",)),
    Format("access", "an Access database", (".mdb", ".accdb"), (b"\0\1\0\0Standard ",)),
    Format("pdf", "a PDF document", (".pdf",), (b"%PDF-",)),
)
#: How many of a file's first bytes `identify` needs.
SIGNATURE_BYTES = 16
#: The compressions that are both read and written, by extension.
COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}

_BY_EXTENSION = {extension: format for format in FORMATS for extension in format.extensions}


def by_name(name: str) -> Format | None:
    """The format that a file's name stands for, with a compression's extension set aside."""
    path = PurePath(name.lower())
    return _BY_EXTENSION.get(PurePath(path.stem).suffix if path.suffix in COMPRESSIONS else path.suffix)


def identify(name: str, start: bytes) -> Format:
    """A file's format: by its first bytes, then by its name, and otherwise delimited text."""
    named = by_name(name)
    signed = next((format for format in FORMATS if start.startswith(format.signatures)), None)
    # Several formats are zip archives, so their names tell them apart.
    if named and named.reader is None and (signed is None or start.startswith(b"PK")):
        return named
    return signed or named or CSV


def format_of(path: PurePath) -> tuple[str | None, str | None]:
    """The names of the format and the compression, each None if the file's name does not say."""
    format = by_name(path.name)
    return format.name if format and format.reader else None, COMPRESSIONS.get(path.suffix.lower())
