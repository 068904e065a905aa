"""Announcing a result: a number, or a list whose length varies by bucket.

A list goes after the last bucket, cut so that only its total length shows:
    sender -> receiver   each bucket's count; then all buckets' values, end to end, in messages of one size
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from blindalign.crypto.misconduct import Misconduct
from blindalign.engines import Ref
from blindalign.keysets.buckets import Bucket
from blindalign.keysets.matches import Overlap, Settled, locate, matched_digests, settle
from blindalign.protocols.context import Pass

_MESSAGE_VALUES = 1 << 16


def send_list(pass_: Pass, peers: Sequence[str], counts: Sequence[int], values: Iterable[np.ndarray]) -> None:
    """Announce a list. `values` gives each bucket's (count, 2) words."""
    pass_.require_possible(sum(counts), (name for name in (pass_.me, *peers) if name in pass_.sizes))
    for peer in peers:
        pass_.channel(peer).send("counts", np.array(counts, np.uint64))
    for message in recut(values, sizes_of(sum(counts), _MESSAGE_VALUES)):
        for peer in peers:
            pass_.channel(peer).send("list", message)


def locate_list(
    pass_: Pass, peer: str, among: Iterable[str], buckets: Sequence[Ref[Bucket]], how: Callable[[int], tuple[Any, ...]]
) -> Overlap:
    """Find the values that `peer` lists as common `among` some parties. `how` gives `locate`'s further arguments."""
    channel, among = pass_.channel(peer), list(among)
    counts = channel.receive_array("counts", pass_.bucket_count).tolist()
    # From public sizes alone: a limit that depended on a bucket's true size would let a peer measure it.
    pass_.require_possible(sum(counts), among, peer)
    if max(counts) > min(pass_.buckets[name].bound for name in among):
        raise Misconduct("announced more common keys than there can be", party=peer)
    messages = (channel.receive_array("list", (size, 2)) for size in sizes_of(sum(counts), _MESSAGE_VALUES))

    def lane(item: tuple[int, np.ndarray]) -> Settled:
        index, announced = item
        matches, receipt = settle(pass_.engine, locate, buckets[index], announced, *how(index))
        # The count as announced. That of the keys found would tell the peer how many of its guesses were right.
        return matches, replace(receipt, count=len(announced))

    return Overlap(pass_.each(lane, enumerate(recut(messages, counts))))


def send_number(pass_: Pass, peers: Sequence[str], common: int) -> None:
    """Announce the size of the overlap alone."""
    pass_.require_possible(common, pass_.sizes)
    for peer in peers:
        pass_.channel(peer).send("number", np.array([common], np.uint64))


def receive_number(pass_: Pass, peer: str) -> int:
    """The size of the overlap, as `peer` announces it."""
    common = int(pass_.channel(peer).receive_array("number", 1)[0])
    pass_.require_possible(common, pass_.sizes, peer)
    return common


def announce(pass_: Pass, buckets: Sequence[Ref[Bucket]], overlap: Overlap) -> None:
    """As the host, tell every guest the digests that are known to be common."""

    def digests(bucket: int) -> np.ndarray:
        return pass_.engine.run(matched_digests, buckets[bucket], overlap.matches[bucket])

    send_list(pass_, pass_.guests, [receipt.count for receipt in overlap.receipts], pass_.each_bucket(digests))


def hear(pass_: Pass, buckets: Sequence[Ref[Bucket]], within: Overlap | None = None) -> Overlap:
    """As a guest, find the keys that the centre announces. Each must be `within` an earlier overlap, if given."""
    return locate_list(
        pass_, pass_.centre, pass_.sizes, buckets, lambda index: (None, within and within.matches[index])
    )


def sizes_of(total: int, size: int) -> list[int]:
    """`total` cut into pieces of `size`, of which the last may be smaller."""
    return [min(size, total - start) for start in range(0, total, size)]


def recut(arrays: Iterable[np.ndarray], sizes: Iterable[int]) -> Iterator[np.ndarray]:
    """The arrays' rows again, in pieces of the given sizes. An array is drawn only when it is needed."""
    arrays = iter(arrays)
    rest = np.empty((0, 2), np.uint64)
    for size in sizes:
        pieces = []
        while size > len(rest):
            pieces += [rest] if len(rest) else []
            size, rest = size - len(rest), next(arrays)
        yield np.concatenate([*pieces, rest[:size]])
        rest = rest[size:]
