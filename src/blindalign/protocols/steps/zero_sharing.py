"""Three or more parties match, and no smaller group's overlap shows (Kolesnikov, Matania, Pinkas, Rosulek, Trieu).

A guest's share of a key is the XOR of the key's AES under each of its pairwise keys, so all guests' shares cancel.
For each of a guest's groups, after the host has asked that guest's OPRF:
    guest -> host   a table of y -> F(y) XOR its share of y
The host unmasks each table at its own keys. They XOR to zero where every guest holds the key. After the last bucket:
    host -> guest   the common digests
"""

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

from blindalign.crypto import aes, okvs
from blindalign.crypto.elias_fano import first_bytes, from_first_bytes
from blindalign.engines import Ref
from blindalign.keysets.buckets import Bucket
from blindalign.keysets.matches import Matches, Overlap, Receipt, matched, settle
from blindalign.keysets.shards import KeySet
from blindalign.protocols.context import Filled, Matcher, Pass, Run
from blindalign.protocols.oprf import Asker, Holder
from blindalign.protocols.steps import confirmation
from blindalign.protocols.steps.lists import announce, hear
from blindalign.protocols.steps.nesting import Gather, group_values, set_aside


class ZeroSharing(Matcher):
    """The host's or a guest's side. `asker` and `holder` set up the two ends of any OPRF with a peer."""

    def __init__(self, run: Run, asker: Callable[[Run, str], Asker], holder: Callable[[Run, str], Holder]) -> None:
        self.run = run
        if run.me == run.centre:
            self._askers = dict(zip(run.guests, run.each(lambda guest: asker(run, guest), run.guests), strict=True))
        else:
            self._holder = holder(run, run.centre)

    def match(self, pass_: Pass, keys: KeySet | None) -> Overlap:
        assert keys
        return (self._lead if pass_.me == pass_.centre else self._follow)(pass_, pass_.fill(keys))

    def confirm(self, receipt: Receipt) -> None:
        confirmation.settle_with_centre(self.run, receipt)

    def _lead(self, pass_: Pass, filled: Filled) -> Overlap:
        engine, width, guests = pass_.engine, _value_bytes(pass_), pass_.guests
        values_of = {guest: asker.begin(pass_, filled) for guest, asker in self._askers.items()}
        gathers: dict[str, Gather[Ref[np.ndarray]]] = {guest: Gather(pass_.span(guest)) for guest in guests}

        def lane(item: tuple[int, str]) -> list[tuple[int, Ref[np.ndarray]]]:
            """The guest's shares for each bucket of its group, if this bucket completes the group."""
            index, guest = item
            values = values_of[guest](index)
            if pass_.span(guest) > 1:
                values = set_aside(engine, (np.asarray, values))
            if not (asked := gathers[guest].add(index, values)):
                return []
            size, key = okvs.table_size(pass_.groups[guest].bound) * width, pass_.public_key("table", guest)
            table = pass_.stream(guest, min(asked)).receive("table", size)
            return [
                (i, engine.split(1, _unmask, filled.buckets[i], some, key, table, width, spill=True)[0])
                for i, some in asked.items()
            ]

        def whole_buckets() -> Iterator[tuple[Ref[Bucket], list[Ref[np.ndarray]]]]:
            shares: list[list[Ref[np.ndarray]]] = [[] for _ in filled.buckets]
            items = product(range(pass_.bucket_count), guests)
            for unmasked in pass_.each(lane, items, self._askers[guests[0]].width):
                for index, share in unmasked:
                    shares[index].append(share)
                    if len(shares[index]) == len(guests):
                        yield filled.buckets[index], shares[index]
                        shares[index] = []

        overlap = Overlap(engine.each(lambda item: settle(engine, _cancel, *item, width), whole_buckets()))
        announce(pass_, filled.buckets, overlap)
        return overlap

    def _follow(self, pass_: Pass, filled: Filled) -> Overlap:
        host, span = pass_.centre, pass_.span(pass_.me)
        task_of, gathered = self._holder.begin(pass_, filled), group_values(pass_, filled, host)
        keys = tuple(pass_.pair_keys("zero share").values()), pass_.public_key("table", pass_.me)

        def lane(index: int) -> None:
            if task := gathered(index, task_of(index)):
                group, noise = index // span, pass_.seed("free words", index // span)
                table = pass_.engine.run(_garble, filled.groups[group], *keys, noise, _value_bytes(pass_), *task)
                pass_.stream(host, group * span).send("table", table)

        list(pass_.each_bucket(lane, self._holder.width))
        return hear(pass_, filled.buckets)


def _value_bytes(pass_: Pass) -> int:
    """Enough that no key of the host's cancels by chance, but once in 2^40 runs."""
    return max(8, -(-(40 + (pass_.passes * pass_.buckets[pass_.centre].padded - 1).bit_length()) // 8))


def _garble(
    group: Bucket,
    share_keys: tuple[bytes, ...],
    rows_key: bytes,
    seed: bytes,
    width: int,
    oprf: Callable[..., np.ndarray],
    *args: Any,
) -> np.ndarray:
    values = oprf(*args)
    for key in share_keys:
        values = values ^ aes.encrypt(key, group.digests)
    noise = aes.stream(seed, 2 * okvs.table_size(len(values))).reshape(-1, 2)
    return first_bytes(okvs.Rows(rows_key, group.digests, len(noise)).encode(values, noise), width)


def _unmask(bucket: Bucket, values: np.ndarray, rows_key: bytes, table: np.ndarray, width: int) -> list[np.ndarray]:
    return [okvs.Rows(rows_key, bucket.digests, len(table) // width).decode(from_first_bytes(table, width)) ^ values]


def _cancel(bucket: Bucket, shares: list[np.ndarray], width: int) -> tuple[Matches, Receipt]:
    total = reduce(np.bitwise_xor, shares)
    return matched(bucket, total[:, 0] | total[:, 1] & np.uint64((1 << 8 * (width - 8)) - 1) == 0)
