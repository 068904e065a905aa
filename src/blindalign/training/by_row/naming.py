"""Finds the categories that some guest names, without showing which guest names one, or how many do.

    guest -> coordinator   masked: a table of slots. A name adds r * (1, its limbs) to the slot of its hash, modulo
                           2^256, with r random.
    coordinator -> guest   Named: the names whose slots held nothing else, and whether any slot is left over

Dividing a slot by its first number gives the name back, and the sum of several guests' r is as random as one. Names
that share a slot try again under another hash. If it knew who named a value, the coordinator would know whose rows the
value's pooled count is. It may still guess that from the value itself, such as a branch's town.
"""

import secrets
from typing import Annotated

from msgspec import Meta, Struct, msgpack

from blindalign.crypto.derive import derive
from blindalign.crypto.masks import WIDE_MODULUS
from blindalign.errors import InputError, PeerError, spell
from blindalign.training.by_row.sums import Adder, Uploader, uncancelled
from blindalign.training.columns.names import LONGEST_CATEGORY, MOST_FEATURES

#: A guest's number of names is rounded up to a multiple of this before it goes into the sum that sizes the table.
_ROUNDED_TO = 50
MOST_NAMED = MOST_FEATURES
#: A limb leaves 64 of its 256 bits free, as dividing by an even r loses as many bits as r has trailing zeros.
_LIMB_BYTES = 24
_RECORD_BYTES = _LIMB_BYTES + LONGEST_CATEGORY
_SLOT = 1 + _RECORD_BYTES // _LIMB_BYTES
_MOST_TRIES = 40

#: The place of a column among the categories, and one of its values.
Name = tuple[Annotated[int, Meta(ge=0)], Annotated[str, Meta(max_length=LONGEST_CATEGORY)]]


class Named(Struct):
    names: list[Name]
    complete: bool


def bound(names: list[list[str]]) -> int:
    """This party's share of the number that sizes the table."""
    count = sum(map(len, names))
    if count > MOST_NAMED:
        raise InputError(
            f"The categories have {count:,} common values in all, and training takes at most {MOST_NAMED:,}.",
            f"Leave some of those columns out with {spell('ignore')}.",
        )
    return max(1, -(-count // _ROUNDED_TO)) * _ROUNDED_TO


def union(sums: Uploader | Adder, names: list[list[str]], most: int) -> list[list[str]]:
    """For each column, the sorted values that some guest has in `names`. There are at most `most` in all."""
    own = {(column, value) for column, values in enumerate(names) for value in values}
    found: set[Name] = set()
    for attempt in range(_MOST_TRIES):
        totals = sums.integers(_table(own - found, 2 * most + 1, sums.session.transcript, attempt))
        if isinstance(sums, Adder):
            assert totals is not None
            named = _read(totals)
            for channel in sums.channels:
                channel.send_message(named)
        else:
            named = sums.channel.receive_message(Named, (2 * most + 1) * _RECORD_BYTES)
            sums.masks.observe(msgpack.encode(named))
        found.update(named.names)
        if len(found) > most or any(column >= len(names) for column, _ in named.names):
            break
        if named.complete:
            values: list[list[str]] = [[] for _ in names]
            for column, value in sorted(found):
                values[column].append(value)
            return values
    centre = sums.session.centre
    raise uncancelled() if isinstance(sums, Adder) else PeerError(f"{centre} sent impossible categories.", party=centre)


def _table(names: set[Name], slots: int, transcript: bytes, attempt: int) -> list[int]:
    table = [0] * (slots * _SLOT)
    for name in names:
        record, factor = _record(*name), secrets.randbelow(WIDE_MODULUS)
        start = int.from_bytes(derive(transcript, "category slot", attempt, record, size=8)) % slots * _SLOT
        limbs = [int.from_bytes(record[at : at + _LIMB_BYTES]) for at in range(0, _RECORD_BYTES, _LIMB_BYTES)]
        for at, limb in enumerate([1, *limbs], start):
            table[at] += factor * limb
    return table


def _record(column: int, value: str) -> bytes:
    """The column, the value's length, a checksum and the value."""
    data = value.encode()
    check = derive(b"", "category", column, data, size=_LIMB_BYTES - 6)
    return (column.to_bytes(4) + len(data).to_bytes(2) + check + data).ljust(_RECORD_BYTES, b"\0")


def _read(totals: list[int]) -> Named:
    slots = (totals[start : start + _SLOT] for start in range(0, len(totals), _SLOT))
    read = [_name_in(*slot) for slot in slots if any(slot)]
    return Named(sorted(name for name in read if name), None not in read)


def _name_in(factor: int, *products: int) -> Name | None:
    """The slot's name, if it holds only one."""
    zeros = (factor & -factor).bit_length() - 1
    if not 0 <= zeros <= 256 - 8 * _LIMB_BYTES:
        return None
    modulus = 1 << 8 * _LIMB_BYTES
    inverse = pow(factor >> zeros, -1, modulus)
    record = b"".join(((product >> zeros) * inverse % modulus).to_bytes(_LIMB_BYTES) for product in products)
    value = record[_LIMB_BYTES:][: int.from_bytes(record[4:6])].decode(errors="replace")
    name = int.from_bytes(record[:4]), value
    return name if _record(*name) == record else None
