"""What must hold of each parser for any bytes at all. The fuzzer and the property tests share these checks."""

import gzip
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from blindalign.crypto.elias_fano import Code
from blindalign.errors import InputError, PeerError
from blindalign.net import roster
from blindalign.net.address import Address
from blindalign.net.invites.invite import Invite
from blindalign.net.limits import is_name
from blindalign.net.transport import frames, notices
from blindalign.net.transport.flow import CHARGE, WINDOW, Flow
from blindalign.net.transport.monitor import Monitor
from blindalign.options import ReadOptions
from blindalign.progress import Progress
from blindalign.tables.formats.csv.blocks import row_blocks
from blindalign.tables.formats.csv.dialects import Dialect
from blindalign.tables.formats.csv.reader import TextSource
from blindalign.tables.opening import open_source
from blindalign.tables.streams import TextFile

RUN = bytes(32)
TAG = frames.tag_of(RUN, "peer", "me")
KIND = frames.kind_code("kind")
BETWEEN_FRAMES = b"\xfe\xfe"
READINGS = [
    ReadOptions(),
    ReadOptions(no_header=True),
    ReadOptions(separator=";"),
    ReadOptions(encoding="cp1252"),
    ReadOptions(encoding="gb18030"),
    *(ReadOptions(quoting=quoting) for quoting in ("csv", "backslash", "none")),
]


@dataclass(frozen=True)
class Target:
    check: Callable[[bytes], None]
    #: Valid inputs, from which mutation starts.
    samples: list[bytes]


def check_invite(data: bytes) -> None:
    """As pasted text, and as the name and address under a right checksum, which mutation alone would never find."""
    text = data.decode(errors="replace")
    name, _, address = text[:80].partition("/")
    for code in (text, Invite(name, address, False, RUN, bytes(16)).code):
        with suppress(InputError):
            invite = Invite.parse(code)
            assert is_name(invite.name) and invite.address.isascii() and invite.address.isprintable()
            assert str(Address.parse(invite.address)) == invite.address
            assert Invite.parse(invite.code) == invite


def check_messages(data: bytes) -> None:
    """A series of frames and notices from one peer."""
    flow = Flow(Monitor(Progress()), RUN, "me", "peer")
    flow.send(0, "kind", np.zeros(100, np.uint8))
    for frame in data.split(BETWEEN_FRAMES):
        with suppress(notices.Violation):
            if frame[:1] == notices.MARK:
                _check_notice(notices.decode(frame))
            else:
                flow.feed(frame[:1] + TAG + frame[1:])
    assert sum(message.data.size + CHARGE for line in flow._incoming.values() for message in line.queue) <= WINDOW


def _check_notice(notice: notices.Notice) -> None:
    assert notices.decode(notices.encode(notice)) == notice
    if isinstance(notice, notices.Stop):
        assert notice.error().cause.isprintable()
    if isinstance(notice, notices.Terms) and all(map(is_name, notice.stated)):
        assert str(roster.compare_terms(notice.stated, False)).replace("\n", "").isprintable()


def check_elias_fano(data: bytes) -> None:
    """Two bytes choose the code. The rest is decoded as it is, decoded at the right length, and encoded as values."""
    head, body = data[:2].ljust(2, b"\0"), data[2:]
    code = Code(head[0], 40 + head[1] % 65)
    for message in (body, body[: code.nbytes].ljust(code.nbytes, b"\0")):
        with suppress(PeerError):
            values = code.decode(np.frombuffer(bytearray(message), np.uint8))
            assert values.shape == (code.count, 2) and np.array_equal(code.cut(values), values)
            high = values[:, 1] >> np.uint64(64 - code.high_bits)
            assert np.all(high[:-1] <= high[1:])
    values = np.frombuffer(bytearray(body[: len(body) // 16 * 16]), np.uint64).reshape(-1, 2)
    code = Code(len(values), code.bits)
    message, order = code.encode(values)
    assert len(message) == code.nbytes and np.array_equal(code.decode(message), code.cut(values)[order])


def check_text(data: bytes) -> None:
    """Two bytes choose the options and the block size. A table is refused, or is read as the grammar says."""
    (choice, block), body = data[:2].ljust(2, b"\0"), data[2:]
    read, wanted = READINGS[choice // 2 % len(READINGS)], ["id"] * (choice % 2)
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        file.write(body)
        file.flush()
        whole, in_blocks = (_rows(Path(file.name), read, wanted, size) for size in (1 << 16, 4 + block))
    assert whole == in_blocks


def _rows(path: Path, read: ReadOptions, wanted: list[str], block_bytes: int) -> list[list[str]] | None:
    try:
        source = open_source(path, read, wanted)
        blocks = [piece.load() for piece in source.pieces(block_bytes)]
    except InputError:
        return None
    rows = []
    for block in blocks:
        block = block.take(np.arange(len(block)))
        columns = [block.text_column(column) for column in range(len(source.names))]
        cells = [[text[a:b].tobytes().decode() for a, b in pairwise(ends)] for text, ends in columns]
        rows += map(list, zip(*cells, strict=True))
    if isinstance(source, TextSource) and (layout := source.table.layout).dialect is Dialect.CSV:
        body = b"".join(row_blocks(TextFile(source.files[0], read.encoding), layout, 1 << 16))
        expected = [row[: layout.width] for row in _by_grammar(body.decode(), layout.separator)]
        assert _filled(rows) == _filled(expected)
    return rows


def _by_grammar(text: str, separator: str) -> list[list[str]]:
    """RFC 4180, with any line end, spaces around a quoted cell, and quotes inside a bare one."""
    spaces, between = "" if separator == " " else " *", re.escape(separator)
    cell = rf'(?:{spaces}"((?:[^"]|"")*+)"{spaces}|(?!{spaces}")([^{between}\r\n]*))({between}|\r\n?|\n)'
    rows: list[list[str]] = [[]]
    for quoted, bare, end in re.findall(cell, text + "\n"):
        rows[-1].append(bare or quoted.replace('""', '"'))
        if end != separator:
            rows.append([])
    return rows


def _filled(rows: list[list[str]]) -> list[list[str]]:
    return [row for row in rows if "".join(row).strip(" \t")]


def _message_samples() -> list[bytes]:
    ready = notices.Ready(7, {"a": "b"}, RUN, RUN)
    lobby = [
        notices.Hello({"--key": "exact"}),
        notices.Waiting(["a"], ["b"]),
        notices.Terms({"host": {"a": "b"}, "guest": {"a": "c"}}),
        ready,
        notices.Roster({"host": ready}),
        notices.Go(RUN),
        notices.Done(RUN, 1, 2),
        notices.Pulse(False, ["guest"]),
        notices.Stop(["guest"], "lost"),
    ]
    run = [
        frames.encode(TAG, frames.Part(0, 0, KIND, 4, 0, False), b"ab"),
        frames.encode(TAG, frames.Part(0, 0, KIND, 4, 2, False), b"cd"),
        frames.encode(TAG, frames.Want(0, 1, KIND, 0, 9)),
        frames.encode(TAG, frames.Credit(100)),
    ]
    return [*map(notices.encode, lobby), BETWEEN_FRAMES.join(run).replace(TAG, b"")]


def _text_samples() -> list[bytes]:
    table = 'id,name\r\n1,"a ""b"",\nc"\r\n\r\n2,5" nail and a cell that is longer than one vector\n3,é'
    forms = [table.encode(), table.encode("utf-16"), gzip.compress(table.encode(), mtime=0)]
    forms += [b"Title\n\nid;x;\n1;a,b;\n2;;\n", b'sep=|\nid|x\r1| "2" \r', b"\xef\xbb\xbfid\tx\n1\t2\t\n3\t4\t\n"]
    forms += [b"id\tx\n1\ta\\tb\n2\t\\N\n", b'id,x\n1,"a\\"b"\n2,c\n']
    return [bytes([choice, 3]) + form for choice in (0, 1, 2, 12) for form in forms]


TARGETS = {
    "invites": Target(
        check_invite,
        [Invite("telco", "psi.example:7443", False, RUN, bytes(16)).code.encode(), b"a/[::1]:1", b"b/x.example:80"],
    ),
    "messages": Target(check_messages, _message_samples()),
    "elias-fano": Target(check_elias_fano, [b"\3\x10\xa8" + bytes(range(21)), b"\0\0", bytes(range(130))]),
    "text": Target(check_text, _text_samples()),
}
