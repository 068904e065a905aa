"""A text file as UTF-8, whatever its compression and encoding, and cut into blocks at the ends of rows."""

import codecs
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain

from blindalign.errors import InputError, spell
from blindalign.storage import InputFile
from blindalign.storage.archives import compression_of, unpacked
from blindalign.tables.limits import HEAD_BYTES, ROW_BYTES

_UTF16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

# Bytes that do not fit become a lone surrogate. That is invalid UTF-8 too, which the row's parser reports.
codecs.register_error("blindalign.mark", lambda error: ("\udcff", error.end))


class TextFile:
    """What the readers of text formats read from."""

    def __init__(self, file: InputFile, encoding: str | None) -> None:
        self.file = file
        try:
            b"0".decode(encoding or "utf-8", "ignore")
        except (LookupError, ValueError):
            cause = f"{spell('encoding', encoding)} is not known."
            raise InputError(cause, "Try utf-8, cp1252, gb18030 or shift_jis.") from None
        self._codec = codecs.lookup(encoding or "utf-8")
        #: Whether the text lies in the file as it is, from `self.first_byte` on.
        self.plain = self._codec.name == "utf-8" and not file.start.startswith(_UTF16) and not compression_of(file)
        self.first_byte = 3 if file.start.startswith(codecs.BOM_UTF8) else 0

    def head(self) -> bytes:
        """The text's start, in which the header must lie."""
        if self.plain:
            return self.file.read(self.first_byte, HEAD_BYTES)
        head = b""
        with closing(self.chunks(HEAD_BYTES)) as chunks:
            while len(head) < HEAD_BYTES and (chunk := next(chunks, None)) is not None:
                head += chunk
        return head[:HEAD_BYTES]

    def chunks(self, size: int, skip: int = 0) -> Generator[bytes, None, None]:
        """The text after its first `skip` bytes."""
        if self.plain:
            yield from self.file.chunks(size, self.first_byte + skip)
            return
        with closing(unpacked(self.file, max(size, 4))) as chunks:
            for chunk in self._as_utf8(chunks):
                yield chunk[skip:]
                skip = max(0, skip - len(chunk))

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
