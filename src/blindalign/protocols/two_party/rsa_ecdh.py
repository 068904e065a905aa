"""The host matches with each guest by `rsa` or `ecdh`, under one key and one filter. Each guest claims its result.

For a prepared set, first:
    host -> guest   the filter's key and hash, and the look-ups that it was sized for
    guest -> host   whether it needs the filter
For each bucket, after the OPRF:
    host -> guest   a Bloom filter of F of its own digests
After the last bucket:
    guest -> host   the F values that matched, sorted by value
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import chain, product
from typing import Annotated

import msgspec
import numpy as np

from blindalign.engines import Ref
from blindalign.errors import PeerError
from blindalign.kernels import sorting
from blindalign.keysets.buckets import Bucket
from blindalign.keysets.matches import Matches, Overlap, Receipt, Settled, locate, matched, settle
from blindalign.protocols import confirmation
from blindalign.protocols.bucket_filters import Filters
from blindalign.protocols.context import Run, blaming
from blindalign.protocols.lists import receive_list, send_list
from blindalign.protocols.oprf import blind, schemes
from blindalign.protocols.prepared.folder import FilterCache, Prepared

#: Small guests ask for up to this many buckets at once, since each exchange has a fixed cost.
_MOST_SPAN = 8


class PreparedFilter(msgspec.Struct):
    key: Annotated[bytes, msgspec.Meta(min_length=16, max_length=16)]
    hash: Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]
    lookups: Annotated[int, msgspec.Meta(ge=1, le=10**15)]


def serve(run: Run, buckets: Sequence[Ref[Bucket]], prepared: Prepared | None) -> list[Overlap]:
    """The host's confirmed overlap with each guest."""
    lookups = sum(map(run.padded, run.guests))
    values_of = _serve_prepared(run, prepared, lookups) if prepared else _serve_fresh(run, buckets, lookups)

    def lane(item: tuple[int, np.ndarray]) -> Settled:
        index, announced = item
        return settle(run.engine, locate, buckets[index], announced, values_of(index))

    overlaps = []
    for guest in run.guests:
        overlaps.append(Overlap(run.each(lane, receive_list(run, guest))))
        confirmation.check(run, guest, overlaps[-1])
    return overlaps


def ask(run: Run, buckets: Sequence[Ref[Bucket]]) -> Overlap:
    """A guest's confirmed overlap with the host."""
    host, engine = run.centre, run.engine
    with ExitStack() as stack:
        if run.is_prepared:
            filters, filter_of = _fetch_prepared(run, stack)
        else:
            filters = Filters.of(run, host, sum(map(run.padded, run.guests)))
            filter_of = _receiver(run, filters)
        oprf = blind.Asker(run, host)

        def lane(span: range) -> list[tuple[Settled, Ref[np.ndarray]]]:
            values = oprf.values(span.start, *buckets[span.start : span.stop])
            tasks = [(buckets[index], values, index - span.start, filters, filter_of(index)) for index in span]
            results = [engine.split(3, blaming, host, _look_up, *args, spill=True) for args in tasks]
            return [((matches, engine.get(receipt)), found) for matches, receipt, found in results]

        settled, found = zip(*chain.from_iterable(run.each(lane, _spans(run), oprf.width)), strict=True)
    overlap = Overlap(settled)
    send_list(run, [host], [receipt.count for receipt in overlap.receipts], map(engine.get, found))
    confirmation.claim(run, [host], overlap)
    return overlap


def _spans(run: Run) -> list[range]:
    """Runs of buckets, all of one length, in which each guest's questions fit one chunk if they can."""
    fitting = max(1, blind.CHUNK // max(run.bounds[guest] for guest in run.guests))
    span = min(1 << fitting.bit_length() - 1, _MOST_SPAN, run.bucket_count)
    return [range(start, start + span) for start in range(0, run.bucket_count, span)]


def _serve_fresh(run: Run, buckets: Sequence[Ref[Bucket]], lookups: int) -> Callable[[int], Ref[np.ndarray]]:
    key, filters = schemes.new_key(run.options, run.seed("key")), Filters.of(run, run.me, lookups)
    holders = [blind.Holder(run, guest, key) for guest in run.guests]
    run.progress.expect(run.padded(run.me))

    def lane(span: range) -> list[Ref[np.ndarray]]:
        for holder in holders:
            holder.answer(span.start, len(span))
        return list(map(send_filter, span))

    def send_filter(index: int) -> Ref[np.ndarray]:
        values = blind.evaluate(run.engine, key, buckets[index], run.bounds[run.me], run.progress)
        built = run.engine.run(filters.build, values)
        for guest in run.guests:
            run.stream(guest, index).send("filter", built)
        return values

    return list(chain.from_iterable(run.each(lane, _spans(run), holders[0].width))).__getitem__


def _serve_prepared(run: Run, prepared: Prepared, lookups: int) -> Callable[[int], np.ndarray]:
    manifest = prepared.manifest
    prepared.spend(lookups)
    for guest in run.guests:
        run.channel(guest).send_message(PreparedFilter(manifest.filter_key, manifest.filter_hash, manifest.lookups))
    needy = [guest for guest in run.guests if run.channel(guest).receive("needs filter", 1)[0]]
    key = schemes.stored_key(manifest.protocol, manifest.secret_key)
    holders = [blind.Holder(run, guest, key) for guest in run.guests]

    def lane(span: range) -> None:
        for holder in holders:
            holder.answer(span.start, len(span))
        for index, guest in product(span, needy):
            run.stream(guest, index).send("filter", prepared.filter(index))

    list(run.each(lane, _spans(run), holders[0].width))
    return prepared.values


def _fetch_prepared(run: Run, stack: ExitStack) -> tuple[Filters, Callable[[int], np.ndarray]]:
    """The filter comes from the cache, or else from the host, and into the cache once `stack` closes."""
    channel = run.channel(run.centre)
    offered = channel.receive_message(PreparedFilter)
    if offered.lookups < run.padded(run.me):
        raise PeerError(f"{run.centre}'s prepared set was sized for fewer keys than this table has.")
    filters = Filters.sized(offered.key, run.bounds[run.centre], offered.lookups)
    identity = offered.hash, run.bucket_count, filters.shape.nbytes
    cache = FilterCache(run.options.cache) if run.options.cache else None
    cached = cache.open(*identity, run.engine.each) if cache else None
    channel.send("needs filter", bytes([cached is None]))
    if cached:
        return filters, cached.filter
    return filters, _receiver(run, filters, stack.enter_context(cache.writer(*identity)) if cache else None)


def _receiver(
    run: Run, filters: Filters, keep: Callable[[int, np.ndarray], None] | None = None
) -> Callable[[int], np.ndarray]:
    def receive(index: int) -> np.ndarray:
        received = run.stream(run.centre, index).receive("filter", filters.shape.nbytes)
        if keep:
            keep(index, received)
        return received

    return receive


def _look_up(
    bucket: Bucket, asked: np.ndarray, place: int, filters: Filters, received: np.ndarray
) -> tuple[Matches, Receipt, np.ndarray]:
    values = asked.reshape(-1, *bucket.digests.shape)[place]
    matches, receipt = matched(bucket, filters.contains(received, values))
    return matches, receipt, sorting.sort(sorting.take(values, matches.places), 0)
