"""A text file as UTF-8, whatever its compression and encoding, and cut into blocks at the ends of rows."""

import codecs
import gzip
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from blindalign.errors import InputError
from blindalign.tables.limits import HEAD_BYTES, ROW_BYTES
from blindalign.tables.source import reading

_GZIP = b"\x1f\x8b"
_ZSTD = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")
_UTF16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

# Bytes that do not fit become a lone surrogate. That is invalid UTF-8 too, which the row's parser reports.
codecs.register_error("blindalign.mark", lambda error: ("\udcff", error.end))

TOO_LONG = f"is longer than {ROW_BYTES >> 20} MiB, which is the limit. Look for an open quote or a missing line end."


class TextFile:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        try:
            b"0".decode(encoding or "utf-8", "ignore")
        except (LookupError, ValueError):
            raise InputError(f"--encoding {encoding} is not known. Try utf-8, cp1252, gb18030 or shift_jis.") from None
        self._codec = codecs.lookup(encoding or "utf-8")
        with reading(path), path.open("rb") as file:
            self._start = file.read(4)
        #: Whether the text lies in the file as it is, from `self.first_byte` on.
        self.plain = self._codec.name == "utf-8" and not self._start.startswith((_GZIP, *_ZSTD, *_UTF16))
        self.first_byte = 3 if self._start.startswith(codecs.BOM_UTF8) else 0
        self.bad_bytes = (
            f"has bytes that are not {encoding or 'UTF-8'}.\n"
            "Name the file's encoding with --encoding, such as cp1252, gb18030, shift_jis or utf-16-le."
        )

    def head(self) -> bytes:
        head = b""
        with closing(self.chunks(HEAD_BYTES)) as chunks:
            while len(head) < HEAD_BYTES and (chunk := next(chunks, None)) is not None:
                head += chunk
        return head[:HEAD_BYTES]

    def chunks(self, size: int, skip: int = 0) -> Generator[bytes, None, None]:
        """The text after its first `skip` bytes."""
        with reading(self.path), self.path.open("rb") as file:
            if self.plain:
                file.seek(self.first_byte + skip)
                yield from iter(partial(file.read, size), b"")
                return
            for chunk in self._as_utf8(self._unpacked(file, max(size, 4))):
                yield chunk[skip:]
                skip = max(0, skip - len(chunk))

    def _unpacked(self, file: BinaryIO, size: int) -> Iterator[bytes]:
        try:
            if self._start.startswith(_ZSTD):
                yield from _regrouped(_unzstd(file), size)
            else:
                stream = gzip.GzipFile(fileobj=file) if self._start.startswith(_GZIP) else file
                yield from iter(partial(stream.read, size), b"")
        except (EOFError, gzip.BadGzipFile, zlib.error):
            pass
        else:
            return
        raise InputError(f"The archive {self.path} is truncated or damaged. Copy or compress it again.")

    def _as_utf8(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        first = next(chunks, b"")
        if self._codec.name == "utf-8" and not first.startswith(_UTF16):
            return chain([first.removeprefix(codecs.BOM_UTF8)], chunks)
        import webencodings

        encoding = webencodings.Encoding(self._codec.name, self._codec)
        texts, _ = webencodings.iter_decode(chain([first], chunks), encoding, errors="blindalign.mark")
        return (text.encode(errors="surrogatepass") for text in texts)


def whole_rows(chunks: Iterable[bytes], last_row_end: Callable[[bytes], int]) -> Iterator[memoryview]:
    """At least one block. A row past the limit ends them, in a block that its parser refuses."""
    rest, any_block = b"", False
    for chunk in chunks:
        text = rest + chunk
        end = last_row_end(text)
        if end:
            any_block = True
            yield memoryview(text)[:end]
        rest = text[end:]
        if len(rest) > ROW_BYTES + 2:
            break
    if rest or not any_block:
        yield memoryview(rest)


def last_line_end(text: bytes) -> int:
    """The length of the whole lines. A final CR ends none, since the next chunk may bring its LF."""
    end = text.rfind(b"\n")
    return max(end, text.rfind(b"\r", end + 1, -1)) + 1


def valid_prefix(text: bytes) -> int:
    """How many bytes are UTF-8."""
    try:
        return len(text) if text.isascii() else codecs.utf_8_decode(text, "strict", True)[1]
    except UnicodeDecodeError as error:
        return error.start


def _unzstd(file: BinaryIO) -> Iterator[bytes]:
    """Frame by frame, since the library's stream reader ends quietly on a truncated file."""
    import zstandard

    decompressor = zstandard.ZstdDecompressor()
    frame = decompressor.decompressobj()
    # 4 bytes can unpack to 128 KiB, so small reads bound the memory.
    while data := file.read(2048):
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
