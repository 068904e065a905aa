"""The host matches with each guest by `rsa` or `ecdh`, under one key and one filter. Each guest claims its result.

For a prepared set, first:
    host -> guest   the filter's key and hash, and the look-ups that it was sized for
    guest -> host   whether it needs the filter
For each of the host's groups, beside the OPRF:
    host -> guest   a Bloom filter of F of its own digests
After the last bucket:
    guest -> host   the F values that matched, sorted by value
"""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Annotated

import msgspec
import numpy as np

from blindalign.engines import Ref
from blindalign.errors import PeerError, spell
from blindalign.kernels import sorting
from blindalign.keysets.buckets import Bucket
from blindalign.keysets.matches import Matches, Overlap, Receipt, Settled, matched
from blindalign.protocols.context import Filled, Pass, Run, blaming
from blindalign.protocols.oprf import blind, schemes
from blindalign.protocols.prepared.cache import FilterCache
from blindalign.protocols.prepared.folder import Prepared
from blindalign.protocols.steps import confirmation
from blindalign.protocols.steps.filters import Filters
from blindalign.protocols.steps.lists import locate_list, send_list
from blindalign.protocols.steps.nesting import PerGroup, bucket_values


class PreparedFilter(msgspec.Struct):
    """How a host describes its prepared filter."""

    key: Annotated[bytes, msgspec.Meta(min_length=16, max_length=16)]
    hash: Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]
    lookups: Annotated[int, msgspec.Meta(ge=1, le=10**15)]


class Host:
    """The holder's side, with all guests at once."""

    def __init__(self, run: Run, prepared: Prepared | None) -> None:
        stored = schemes.stored_key(prepared.manifest.protocol, prepared.manifest.secret_key) if prepared else None
        self._run, self._prepared, self._key_for = run, prepared, schemes.introduce(run, run.guests, stored)
        self._receipts: dict[str, list[Receipt]] = {guest: [] for guest in run.guests}

    def match(self, pass_: Pass, filled: Filled) -> list[Overlap]:
        key = self._key_for(pass_)
        values_of = _serve_prepared(pass_, key, self._prepared) if self._prepared else _serve(pass_, key, filled)
        overlaps = []
        for guest in pass_.guests:
            among = pass_.me, guest
            overlaps.append(locate_list(pass_, guest, among, filled.buckets, lambda index: (values_of(index),)))
            self._receipts[guest].append(overlaps[-1].receipt)
        return overlaps

    def confirm(self) -> None:
        for guest, receipts in self._receipts.items():
            confirmation.check(self._run, guest, confirmation.combined(receipts))


class Guest:
    """An asker's side."""

    def __init__(self, run: Run) -> None:
        self._run, self._oprf = run, blind.Asker(run, run.centre)
        self._receipts: list[Receipt] = []

    def match(self, pass_: Pass, filled: Filled) -> list[Overlap]:
        host, engine = pass_.centre, pass_.engine
        with ExitStack() as stack:
            if pass_.is_prepared:
                filters, filter_of = _fetch_prepared(pass_, stack)
            else:
                filters = Filters.of(pass_, host, _lookups(pass_))
                filter_of = _receiver(pass_, filters)
            values_of = self._oprf.begin(pass_, filled)

            def lane(index: int) -> tuple[Settled, Ref[np.ndarray]]:
                task = blaming, host, _look_up, filled.buckets[index], values_of(index), filters, filter_of(index)
                matches, receipt, found = engine.split(3, *task, spill=True)
                return (matches, engine.get(receipt)), found

            settled, found = zip(*pass_.each_bucket(lane, self._oprf.width), strict=True)
        overlap = Overlap(settled)
        send_list(pass_, [host], [receipt.count for receipt in overlap.receipts], map(engine.get, found))
        self._receipts.append(overlap.receipt)
        return [overlap]

    def confirm(self) -> None:
        confirmation.claim(self._run, [self._run.centre], confirmation.combined(self._receipts))


def _lookups(pass_: Pass) -> int:
    return sum(pass_.buckets[guest].padded for guest in pass_.guests)


def _answer_guests(pass_: Pass, key: schemes.Key, then: Callable[[int], None]) -> None:
    """Answer every guest's questions, and call `then` with each bucket's number once they are answered up to it."""
    answers = [blind.answer(pass_, guest, key) for guest in pass_.guests]

    def lane(index: int) -> None:
        for answer in answers:
            answer(index)
        then(index)

    list(pass_.each_bucket(lane, blind.buckets_at_once(pass_.engine)))


def _serve(pass_: Pass, key: schemes.Key, filled: Filled) -> Callable[[int], Ref[np.ndarray]]:
    """Answer the guests and send them fresh filters. Gives F of each of the host's buckets."""
    filters, own, span = Filters.of(pass_, pass_.me, _lookups(pass_)), pass_.groups[pass_.me], pass_.span(pass_.me)
    values: dict[int, Ref[np.ndarray]] = {}
    pass_.progress.expect(own.padded)

    def send_filter(group: int) -> None:
        values[group] = blind.evaluate(pass_.engine, key, filled.groups[group], own.bound, pass_.progress)
        built = pass_.engine.run(filters.build, values[group])
        for guest in pass_.guests:
            pass_.stream(guest, group * span).send("filter", built)

    _answer_guests(pass_, key, PerGroup(span, send_filter))
    return lambda index: bucket_values(pass_, filled, index, values[index // span], pass_.me)


def _serve_prepared(pass_: Pass, key: schemes.Key, prepared: Prepared) -> Callable[[int], np.ndarray]:
    """Answer the guests and send the stored filters to those that lack them. Gives each bucket's stored values."""
    manifest = prepared.manifest
    prepared.spend(_lookups(pass_))
    for guest in pass_.guests:
        pass_.channel(guest).send_message(PreparedFilter(manifest.filter_key, manifest.filter_hash, manifest.lookups))
    needy = [guest for guest in pass_.guests if pass_.channel(guest).receive("needs filter", 1)[0]]

    def send_filter(index: int) -> None:
        for guest in needy:
            pass_.stream(guest, index).send("filter", prepared.filter(index))

    _answer_guests(pass_, key, send_filter)
    return prepared.values


def _fetch_prepared(pass_: Pass, stack: ExitStack) -> tuple[Filters, Callable[[int], np.ndarray]]:
    """The filter comes from the cache, or else from the host, and into the cache once `stack` closes."""
    host, channel = pass_.centre, pass_.channel(pass_.centre)
    offered = channel.receive_message(PreparedFilter)
    if offered.lookups < pass_.buckets[pass_.me].padded:
        raise PeerError(
            f"{host}'s prepared set was sized for fewer keys than this table has.",
            f"Ask it to prepare again, with a larger {spell('lookups')}.",
            party=host,
        )
    filters = Filters.sized(offered.key, pass_.groups[host].bound, offered.lookups)
    identity = offered.hash, pass_.bucket_count, filters.shape.nbytes
    cache = FilterCache(pass_.options.cache) if pass_.options.cache else None
    cached = cache.open(*identity, pass_.engine.each) if cache else None
    channel.send("needs filter", bytes([cached is None]))
    if cached:
        return filters, cached.filter
    return filters, _receiver(pass_, filters, stack.enter_context(cache.writer(*identity)) if cache else None)


def _receiver(
    pass_: Pass, filters: Filters, keep: Callable[[int, np.ndarray], None] | None = None
) -> Callable[[int], np.ndarray]:
    """A function that gives the host's filter for each bucket."""
    span = pass_.span(pass_.centre)

    def receive(group: int) -> np.ndarray:
        received = pass_.stream(pass_.centre, group * span).receive("filter", filters.shape.nbytes)
        if keep:
            keep(group, received)
        return received

    return PerGroup(span, receive)


def _look_up(
    bucket: Bucket, values: np.ndarray, filters: Filters, received: np.ndarray
) -> tuple[Matches, Receipt, np.ndarray]:
    matches, receipt = matched(bucket, filters.contains(received, values))
    return matches, receipt, sorting.sort(sorting.take(values, matches.places), 0)
