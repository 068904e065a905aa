"""Two parties learn the size of their overlap by `ecdh`, and neither learns which keys are in it.

Nothing is bucketed by digest, since a count for each bucket would tell about the keys in it.
    guest -> host   all its digests, blinded and sorted by value: an order that owes nothing to the digests'
    host -> guest   all of them under its secret key, sorted by value again, which unties them from the questions
    host -> guest   a Bloom filter of F of its own digests, for each of its groups of F values
    guest -> host   the number of its F values that are in the filters
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from blindalign.crypto.misconduct import Misconduct
from blindalign.engines import Ref
from blindalign.keysets.buckets import Bucket
from blindalign.keysets.distinct import Distinct, distinct_keys
from blindalign.keysets.matches import Receipt
from blindalign.keysets.shards import KeySet, Part, sorted_set
from blindalign.protocols.context import Matcher, Pass, Run, blaming
from blindalign.protocols.oprf import schemes
from blindalign.protocols.oprf.blind import CHUNK
from blindalign.protocols.steps import confirmation
from blindalign.protocols.steps.filters import Filters
from blindalign.protocols.steps.lists import receive_number, recut, send_number, sizes_of
from blindalign.protocols.steps.nesting import PerGroup


class Counting(Matcher):
    """The host's or the guest's side of a count."""

    def __init__(self, run: Run) -> None:
        self.run, (self._guest,) = run, run.guests
        if run.me == run.centre:
            self._key_for = schemes.introduce(run, run.guests)
        else:
            self._blinder_for = schemes.meet(run, run.centre)

    def match(self, pass_: Pass, keys: KeySet | None) -> int:
        assert keys
        filters = Filters.of(pass_, pass_.centre, pass_.buckets[self._guest].padded)
        if pass_.me == pass_.centre:
            return _lead(pass_, keys, filters, self._key_for(pass_))
        return _follow(pass_, keys, filters, self._blinder_for(pass_))

    def confirm(self, receipt: Receipt) -> None:
        if self.run.me == self._guest:
            confirmation.claim(self.run, [self.run.centre], receipt)
        else:
            confirmation.check(self.run, self._guest, receipt)


def _lead(pass_: Pass, keys: KeySet, filters: Filters, key: schemes.Key) -> int:
    (guest,), engine = pass_.guests, pass_.engine
    channel, sizes = pass_.channel(guest), _chunks(pass_, guest)
    pass_.progress.expect(pass_.sizes[guest] + keys.size)
    # First, while the guest is busy blinding.
    groups = pass_.fill(_distinct(pass_, lambda chunk: (key.evaluate, chunk), _digests(pass_, keys)).keys).groups
    questions = (channel.receive_array("questions", (size, key.width), np.uint8) for size in sizes)
    for answers in _sorted(pass_, lambda chunk: (blaming, guest, key.answer, chunk), questions):
        channel.send("answers", answers)
    for built in pass_.each(lambda group: engine.run(filters.build, group), groups):
        channel.send("filter", built)
    return receive_number(pass_, guest)


def _follow(pass_: Pass, keys: KeySet, filters: Filters, blinder: schemes.Blinder) -> int:
    host, engine, channel = pass_.centre, pass_.engine, pass_.channel(pass_.centre)
    pass_.progress.expect(2 * keys.size)
    for questions in _sorted(pass_, lambda chunk: (_blind, blinder, chunk), _digests(pass_, keys)):
        channel.send("questions", questions)
    answers = (channel.receive_array("answers", (size, blinder.width), np.uint8) for size in _chunks(pass_, pass_.me))
    values = _distinct(pass_, lambda chunk: (blaming, host, blinder.finish, None, None, chunk), answers)
    if values.duplicate_rows:
        raise Misconduct("gave two equal answers", party=host)
    filter_of = PerGroup(pass_.span(host), lambda _: channel.receive("filter", filters.shape.nbytes))
    pairs = ((bucket, filter_of(index)) for index, bucket in enumerate(pass_.fill(values.keys).buckets))
    common = sum(pass_.each(lambda pair: engine.run(blaming, host, _count, *pair, filters), pairs))
    send_number(pass_, [host], common)
    return common


def _chunks(pass_: Pass, name: str) -> list[int]:
    return sizes_of(pass_.sizes[name], CHUNK)


def _digests(pass_: Pass, keys: KeySet) -> Iterator[np.ndarray]:
    return recut((pass_.engine.get(shard)[:, :2] for shard in keys.shards), _chunks(pass_, pass_.me))


TaskFor = Callable[[np.ndarray], tuple[Any, ...]]


def _apply(pass_: Pass, task_for: TaskFor, chunks: Iterator[np.ndarray]) -> list[tuple[Ref[np.ndarray], int, int]]:
    """Each chunk's result, as a block for `distinct_keys`. No row is ever looked up, so all start at position 0."""

    def lane(chunk: np.ndarray) -> tuple[Ref[np.ndarray], int, int]:
        result = pass_.engine.put(pass_.engine.run(*task_for(chunk)), spill=True)
        pass_.progress.advance(len(chunk))
        return result, 0, len(chunk)

    return list(pass_.each(lane, chunks))


def _distinct(pass_: Pass, task_for: TaskFor, chunks: Iterator[np.ndarray]) -> Distinct:
    return distinct_keys(pass_.engine, _apply(pass_, task_for, chunks), keep_last=False)


def _sorted(pass_: Pass, task_for: TaskFor, chunks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """The resulting points in chunks of the same sizes, sorted across all of them."""
    parts = [Part(count, _as_words, (points,)) for points, _, count in _apply(pass_, task_for, chunks)]
    return recut(map(pass_.engine.get, sorted_set(pass_.engine, parts).shards), [part.count for part in parts])


def _blind(blinder: schemes.Blinder, digests: np.ndarray) -> np.ndarray:
    """The curve's blinder holds its one scalar, and needs no seed."""
    return blinder.blind(digests, b"")[0]


def _as_words(points: np.ndarray) -> np.ndarray:
    return points.view(np.uint64)


def _count(bucket: Bucket, received: np.ndarray, filters: Filters) -> int:
    return int(np.count_nonzero(filters.contains(received, bucket)[: len(bucket.rows)]))
