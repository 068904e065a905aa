"""A list whose length varies by bucket, sent after the last bucket and cut so that only its total length shows.

sender -> receiver   each bucket's count; then all buckets' values, end to end, in messages of one size
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from blindalign.engines import Ref
from blindalign.errors import PeerError
from blindalign.keysets.buckets import Bucket
from blindalign.keysets.matches import Overlap, Settled, locate, matched_digests, settle
from blindalign.protocols.context import Run

_MESSAGE_VALUES = 1 << 16


def send_list(run: Run, peers: Sequence[str], counts: Sequence[int], values: Iterable[np.ndarray]) -> None:
    """`values` gives each bucket's (count, 2) words."""
    for peer in peers:
        run.channel(peer).send("counts", np.array(counts, np.uint64))
    for message in recut(values, sizes_of(sum(counts), _MESSAGE_VALUES)):
        for peer in peers:
            run.channel(peer).send("list", message)


def receive_list(run: Run, peer: str) -> Iterator[tuple[int, np.ndarray]]:
    """Each bucket's number and values."""
    channel = run.channel(peer)
    counts = channel.receive_array("counts", run.bucket_count).tolist()
    # From public sizes alone: a limit that depended on a bucket's true size would let a peer measure it.
    if max(counts) > min(run.bounds[name] for name in (run.me, peer) if name in run.bounds):
        raise _too_many(peer)
    messages = (channel.receive_array("list", (size, 2)) for size in sizes_of(sum(counts), _MESSAGE_VALUES))
    return enumerate(recut(messages, counts))


def send_number(run: Run, peers: Sequence[str], common: int) -> None:
    for peer in peers:
        run.channel(peer).send("number", np.array([common], np.uint64))


def receive_number(run: Run, peer: str) -> int:
    common = int(run.channel(peer).receive_array("number", 1)[0])
    if common > min(run.sizes.values()):
        raise _too_many(peer)
    return common


def announce(run: Run, buckets: Sequence[Ref[Bucket]], overlap: Overlap) -> None:
    """Tell every guest the digests that are known to be common."""

    def digests(bucket: int) -> np.ndarray:
        return run.engine.run(matched_digests, buckets[bucket], overlap.matches[bucket])

    send_list(run, run.guests, [receipt.count for receipt in overlap.receipts], run.each_bucket(digests))


def hear(run: Run, buckets: Sequence[Ref[Bucket]], within: Overlap | None = None) -> Overlap:
    """Find the keys that the centre announces."""

    def lane(item: tuple[int, np.ndarray]) -> Settled:
        bucket, announced = item
        return settle(run.engine, locate, buckets[bucket], announced, None, within and within.matches[bucket])

    return Overlap(run.each(lane, receive_list(run, run.centre)))


def sizes_of(total: int, size: int) -> list[int]:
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


def _too_many(peer: str) -> PeerError:
    return PeerError(f"{peer} announced more common keys than there can be. Ask it to run an unmodified blindalign.")
