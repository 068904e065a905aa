"""Unpacks a file that is compressed as a whole. Its first bytes say how, whatever its name."""

import re
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import PurePosixPath
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from blindalign.errors import InputError
from blindalign.storage.inputs import InputFile

if TYPE_CHECKING:
    import zipfile

#: The endings that `unpacked_name` sets aside.
EXTENSIONS = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz", ".zip")

_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "lzma": rb"\xfd7zXZ\x00",
    "zip": rb"PK(\x03\x04|\x05\x06)",
}
_DECOMPRESSORS = {"bz2": "bz2:BZ2Decompressor", "lzma": "lzma:LZMADecompressor"}
_UNSUPPORTED = {
    "7-Zip": rb"7z\xbc\xaf",
    "RAR": rb"Rar!\x1a",
    "LZ4": rb"\x04\x22\x4d\x18",
    "LZO": rb"\x89LZO",
    "Snappy": rb"\xff\x06\x00\x00sNaPpY",
    "Unix compress": rb"\x1f\x9d",
}
#: Hadoop's codecs and Brotli have no signature.
_UNSUPPORTED_NAMES = {".snappy": "Snappy", ".lz4": "LZ4", ".deflate": "Deflate", ".br": "Brotli"}
_KNOWN = re.compile(b"|".join(b"(?P<%s>%s)" % (name.encode(), start) for name, start in _SIGNATURES.items()))
_REPACK = "Unpack it, or compress the table alone with gzip, zstd, bzip2, xz or zip."
_ZIP_LITTER = re.compile(r"(.*/)?(__MACOSX/.*|\.DS_Store|Thumbs\.db|desktop\.ini)|.*/")
#: By these, a zip archive is a document and not a packed table.
_DOCUMENT_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}


def compression_of(file: InputFile) -> str | None:
    """None for a file that is not compressed. A workbook counts as `zip`: see `unpacked_name`."""
    found = _KNOWN.match(file.start)
    return found.lastgroup if found else None


def refuse_unsupported(file: InputFile) -> None:
    """For a file that is about to be taken for text."""
    signed = (name for name, start in _UNSUPPORTED.items() if re.match(start, file.start))
    if name := next(signed, _UNSUPPORTED_NAMES.get(file.location.suffix.lower())):
        raise InputError(f"{file} is packed with {name}, which is not supported.", _REPACK)
    if unpacked_start(file, 512)[257:263] in (b"ustar\0", b"ustar "):
        raise InputError(f"{file} is a tar archive, which is not supported.", _REPACK)


def unpacked_name(file: InputFile) -> str | None:
    """The name of what the file holds, or None if it is no archive."""
    compression = compression_of(file)
    if compression != "zip":
        return compression and without_compression(file.name)
    if file.location.suffix.lower() in (".xlsx", ".xlsm"):
        return None
    with _opened_zip(file) as archive:
        return None if _DOCUMENT_PARTS & set(archive.namelist()) else _only_member(file, archive).filename


def without_compression(name: str) -> str:
    return PurePosixPath(name).stem if name.lower().endswith(EXTENSIONS) else name


def unpacked_start(file: InputFile, size: int) -> bytes:
    if not compression_of(file):
        return file.read(0, size)
    with closing(unpacked(file, size)) as chunks:
        return next(chunks, b"")


def unpacked(file: InputFile, size: int) -> Generator[bytes, None, None]:
    """What the file holds, `size` bytes at a time. A file that is not compressed comes as it is."""
    compression = compression_of(file)
    if not compression:
        yield from file.chunks(size)
        return
    import gzip
    import lzma
    import zipfile

    try:
        if compression == "zip":
            with _opened_zip(file) as archive, archive.open(_only_member(file, archive)) as member:
                yield from iter(partial(member.read, size), b"")
        elif compression == "zstd":
            yield from _regrouped(_unzstd(file.open().read), size)
        elif compression in _DECOMPRESSORS:
            yield from _regrouped(_streams(file.open().read, resolve_name(_DECOMPRESSORS[compression])), size)
        else:
            with gzip.open(file.open()) as stream:
                yield from iter(partial(stream.read, size), b"")
        return
    except NotImplementedError:
        raise InputError(f"{file} is a zip archive of a method that is not supported.", _REPACK) from None
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, UnicodeError):
        # The library's message may quote the file's bytes, so it is not even kept as the context.
        pass
    raise _damaged(file)


def _opened_zip(file: InputFile) -> "zipfile.ZipFile":
    import zipfile

    try:
        return zipfile.ZipFile(file.open())
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        pass
    raise _damaged(file)


def _only_member(file: InputFile, archive: "zipfile.ZipFile") -> "zipfile.ZipInfo":
    members = [member for member in archive.infolist() if not _ZIP_LITTER.fullmatch(member.filename)]
    if len(members) != 1:
        raise InputError(f"{file} holds {len(members):,} files, not one table.", "Unpack it, and give the folder.")
    if members[0].flag_bits & 1:
        raise InputError(f"{file} is protected by a password, which is not supported.", _REPACK)
    return members[0]


def _damaged(file: InputFile) -> InputError:
    return InputError(f"The archive {file} is truncated or damaged.", "Copy or compress it again.")


def _streams(read: Callable[[int], bytes], decompressor: Callable[[], Any]) -> Iterator[bytes]:
    """Stream by stream, since `bz2.open` and `lzma.open` take a damaged later stream for the file's end."""
    stream = decompressor()
    while data := read(1 << 16):
        # Zeros may stand between streams.
        while data := data.lstrip(b"\0") if stream.eof else data:
            stream = decompressor() if stream.eof else stream
            yield stream.decompress(data, 1 << 20)
            while not (stream.eof or stream.needs_input):
                yield stream.decompress(b"", 1 << 20)
            data = stream.unused_data if stream.eof else b""
    if not stream.eof:
        raise EOFError


def _unzstd(read: Callable[[int], Any]) -> Iterator[bytes]:
    """Frame by frame, since the library's stream reader ends quietly on a truncated file."""
    import zstandard

    decompressor = zstandard.ZstdDecompressor()
    frame = decompressor.decompressobj()
    # 4 bytes can unpack to 128 KiB, so small reads bound the memory.
    while data := read(2048):
        while data:
            frame = decompressor.decompressobj() if frame.eof else frame
            try:
                yield frame.decompress(data)
            except zstandard.ZstdError:
                raise EOFError from None
            data = frame.unused_data if frame.eof else b""
    if not frame.eof:
        raise EOFError


def _regrouped(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    held = bytearray()
    for chunk in chunks:
        held += chunk
        while len(held) >= size:
            yield bytes(held[:size])
            del held[:size]
    yield bytes(held)
