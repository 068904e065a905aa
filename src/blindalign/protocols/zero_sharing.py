"""Three or more parties match, and no smaller group's overlap shows (Kolesnikov, Matania, Pinkas, Rosulek, Trieu).

A guest's share of a key is the XOR of the key's AES under each of its pairwise keys, so all guests' shares cancel.
For each bucket, after the host has asked that guest's OPRF:
    guest -> host   a table of y -> F(y) XOR its share of y
The host unmasks each table at its own keys. They XOR to zero where every guest holds the key. After the last bucket:
    host -> guest   the common digests
"""

from collections.abc import Sequence
from functools import reduce
from itertools import product
from types import ModuleType

import numpy as np

from blindalign.crypto import aes, okvs
from blindalign.crypto.derive import derive
from blindalign.crypto.elias_fano import first_bytes, from_first_bytes
from blindalign.engines import Ref
from blindalign.keysets.buckets import Bucket
from blindalign.keysets.matches import Matches, Overlap, Receipt, matched, settle
from blindalign.protocols import confirmation
from blindalign.protocols.context import Run
from blindalign.protocols.lists import announce, hear
from blindalign.protocols.oprf import vole


def lead(run: Run, buckets: Sequence[Ref[Bucket]]) -> Overlap:
    engine, width, side = run.engine, _value_bytes(run), _oprf(run)
    oprfs = dict(zip(run.guests, run.each(lambda guest: side.Asker(run, guest), run.guests), strict=True))

    def lane(item: tuple[int, str]) -> Ref[np.ndarray]:
        index, guest = item
        values = oprfs[guest].values(index, buckets[index])
        table = run.stream(guest, index).receive("table", okvs.table_size(run.bounds[guest]) * width)
        return engine.submit(_unmask, buckets[index], values, run.public_key("table", guest), table, width)

    shares = run.each(lane, product(range(run.bucket_count), run.guests), oprfs[run.guests[0]].width)
    by_bucket = ((bucket, [next(shares) for _ in run.guests]) for bucket in buckets)
    overlap = Overlap(engine.each(lambda item: settle(engine, _cancel, *item, width), by_bucket))
    announce(run, buckets, overlap)
    confirmation.claim(run, run.guests, overlap)
    return overlap


def follow(run: Run, buckets: Sequence[Ref[Bucket]]) -> Overlap:
    host, width, rows_key = run.centre, _value_bytes(run), run.public_key("table", run.me)
    oprf = _oprf(run).Holder(run, host)
    share_keys = tuple(derive(key, "zero share", size=16) for key in run.session.pair_keys.values())

    def lane(index: int) -> None:
        values, noise = oprf.values(index, buckets[index]), run.seed("free words", index)
        table = run.engine.run(_garble, buckets[index], values, share_keys, rows_key, noise, width)
        run.stream(host, index).send("table", table)

    list(run.each_bucket(lane, oprf.width))
    overlap = hear(run, buckets)
    confirmation.check(run, host, overlap)
    return overlap


def _oprf(run: Run) -> ModuleType:
    if run.options.protocol == "vole":
        return vole
    from blindalign.protocols.oprf import blind

    return blind


def _value_bytes(run: Run) -> int:
    """Enough that no key of the host's cancels by chance, but once in 2^40 runs."""
    return max(8, -(-(40 + (run.padded(run.centre) - 1).bit_length()) // 8))


def _garble(
    bucket: Bucket, values: np.ndarray, share_keys: tuple[bytes, ...], rows_key: bytes, seed: bytes, width: int
) -> np.ndarray:
    for key in share_keys:
        values = values ^ aes.encrypt(key, bucket.digests)
    noise = aes.stream(seed, 2 * okvs.table_size(len(values))).reshape(-1, 2)
    return first_bytes(okvs.encode(rows_key, bucket.digests, values, noise), width)


def _unmask(bucket: Bucket, values: np.ndarray, rows_key: bytes, table: np.ndarray, width: int) -> np.ndarray:
    return okvs.decode(rows_key, bucket.digests, from_first_bytes(table, width)) ^ values


def _cancel(bucket: Bucket, shares: list[np.ndarray], width: int) -> tuple[Matches, Receipt]:
    total = reduce(np.bitwise_xor, shares)
    return matched(bucket, total[:, 0] | total[:, 1] & np.uint64((1 << 8 * (width - 8)) - 1) == 0)
