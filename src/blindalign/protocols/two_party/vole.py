"""Two parties match by `vole`. The smaller set asks, and its party claims the result.

For each of the holder's groups, after the OPRF:
    holder -> asker   F of its own digests, cut short, sorted and Elias-Fano coded
    asker -> holder   a bitmap of those that it has too
The asker sends twice as much as the holder. So between large sets of like size each party asks for every other bucket,
which fills both directions of a slow link.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from blindalign.crypto.elias_fano import Code
from blindalign.engines import Ref
from blindalign.keysets.buckets import Bucket, bucket_count
from blindalign.keysets.matches import Matches, Overlap, Receipt, Settled, matched
from blindalign.protocols.context import Filled, Pass, Run, blaming
from blindalign.protocols.oprf import vole
from blindalign.protocols.steps import confirmation
from blindalign.protocols.steps.nesting import Gather, group_values

SECURITY_BITS = 40
#: Both parties ask once the smaller set has this many buckets, which repay a second set-up,
_LEAST_BUCKETS_BOTH_WAYS = 8
#: and at least this share of the larger set's keys, since the larger set's tables add to the traffic.
_LEAST_SHARE_BOTH_WAYS = 4 / 5


class VolePairs:
    """This party's matching with each of its peers."""

    def __init__(self, run: Run) -> None:
        peers = run.guests if run.me == run.centre else [run.centre]
        self._ways = dict(zip(peers, run.each(lambda peer: _set_up(run, peer), peers), strict=True))

    def match(self, pass_: Pass, filled: Filled) -> list[Overlap]:
        peers = list(self._ways)
        return list(pass_.each(lambda peer: self._match(pass_, filled, peer), peers, pass_.engine.workers + 1))

    def confirm(self) -> None:
        for way in chain.from_iterable(self._ways.values()):
            way.confirm()

    def _match(self, pass_: Pass, filled: Filled, peer: str) -> Overlap:
        ways = self._ways[peer] if pass_.span(pass_.me) == pass_.span(peer) == 1 else self._ways[peer][:1]
        pass_.progress.expect(pass_.buckets[pass_.me].padded)

        def one_way(first: int) -> dict[int, Settled]:
            return ways[first].match(pass_, filled, range(first, pass_.bucket_count, len(ways)))

        settled = {index: one for some in pass_.each(one_way, range(len(ways)), 2) for index, one in some.items()}
        overlap = Overlap(settled[index] for index in range(pass_.bucket_count))
        is_smaller = pass_.sizes[pass_.me] <= pass_.sizes[peer]
        pass_.require_possible(overlap.receipt.count, (pass_.me, peer), peer if is_smaller else None)
        return overlap


class _Way:
    """The buckets for which one party of a pair asks. Its asker announces their matches, and so claims them."""

    def __init__(self, run: Run, asker: str, holder: str) -> None:
        self._run, self._asker, self._holder = run, asker, holder
        self._oprf = vole.Asker(run, holder) if run.me == asker else vole.Holder(run, asker)
        self._receipts: list[Receipt] = []

    def match(self, pass_: Pass, filled: Filled, indices: range) -> dict[int, Settled]:
        if isinstance(self._oprf, vole.Asker):
            step = self._asking(pass_, filled, self._oprf)
        else:
            step = self._holding(pass_, filled, self._oprf)

        def lane(index: int) -> Iterable[tuple[int, Settled]]:
            settled = step(index)
            pass_.progress.advance(pass_.buckets[pass_.me].bound)
            return settled

        settled = dict(chain.from_iterable(pass_.each(lane, indices)))
        self._receipts += [settled[index][1] for index in indices]
        return settled

    def confirm(self) -> None:
        if self._run.me == self._asker:
            confirmation.claim(self._run, [self._holder], confirmation.combined(self._receipts))
        else:
            confirmation.check(self._run, self._asker, confirmation.combined(self._receipts))

    def _code(self, pass_: Pass) -> Code:
        """Each of the holder's values is compared with those of all the asker's buckets in its group."""
        asked, held = pass_.buckets[self._asker], pass_.groups[self._holder]
        comparisons = pass_.passes * len(pass_.guests) * asked.count * max(asked.bound, 64) * max(held.bound, 64)
        return Code(held.bound, SECURITY_BITS + (comparisons - 1).bit_length())

    def _asking(self, pass_: Pass, filled: Filled, oprf: vole.Asker) -> Callable[[int], list[tuple[int, Settled]]]:
        engine, holder, code, values_of = pass_.engine, self._holder, self._code(pass_), oprf.begin(pass_, filled)
        gather: Gather[Ref[np.ndarray]] = Gather(pass_.span(holder))

        def step(index: int) -> list[tuple[int, Settled]]:
            if not (values := gather.add(index, values_of(index))):
                return []
            stream, buckets = pass_.stream(holder, min(values)), [filled.buckets[i] for i in values]
            task = (
                blaming,
                holder,
                _compare,
                buckets,
                list(values.values()),
                code,
                stream.receive("values", code.nbytes),
            )
            *matches, reply = engine.split(len(buckets) + 1, *task, spill=True)
            receipts, bitmap = engine.get(reply)
            stream.send("bitmap", bitmap)
            return list(zip(values, zip(matches, receipts, strict=True), strict=True))

        return step

    def _holding(self, pass_: Pass, filled: Filled, oprf: vole.Holder) -> Callable[[int], list[tuple[int, Settled]]]:
        engine, asker, code, span = pass_.engine, self._asker, self._code(pass_), pass_.span(pass_.me)
        task_of, gathered = oprf.begin(pass_, filled), group_values(pass_, filled, asker)

        def step(index: int) -> list[tuple[int, Settled]]:
            if not (task := gathered(index, task_of(index))):
                return []
            first = index - index % span
            stream, (coded, order) = pass_.stream(asker, first), engine.split(2, _encoded, code, *task)
            del task
            stream.send("values", engine.get(coded))
            bitmap, buckets = stream.receive("bitmap", -(-code.count // 8)), filled.buckets[first : first + span]
            *matches, receipts = engine.split(span + 1, _read_bitmap, buckets, order, bitmap, spill=True)
            return list(enumerate(zip(matches, engine.get(receipts), strict=True), first))

        return step


def _set_up(run: Run, peer: str) -> list[_Way]:
    smaller, larger = sorted((run.me, peer), key=lambda name: (run.sizes[name], name))
    ways, keys = [_Way(run, smaller, larger)], run.sizes[smaller]
    if bucket_count(keys) >= _LEAST_BUCKETS_BOTH_WAYS and keys >= _LEAST_SHARE_BOTH_WAYS * run.sizes[larger]:
        ways.append(_Way(run, larger, smaller))
    return ways


def _encoded(code: Code, values: Callable[..., np.ndarray], *args: Any) -> tuple[np.ndarray, np.ndarray]:
    return code.encode(values(*args))


def _compare(buckets: list[Bucket], values: list[np.ndarray], code: Code, coded: np.ndarray) -> list[object]:
    """Each bucket's matches, and then their receipts with the bitmap for the holder."""
    own = values[0] if len(values) == 1 else np.concatenate(values)
    found, places = code.find(own, coded)
    matches, receipts = zip(*map(matched, buckets, found.reshape(len(buckets), -1)), strict=True)
    return [*matches, (receipts, np.packbits(places))]


def _read_bitmap(buckets: list[Bucket], order: np.ndarray, bitmap: np.ndarray) -> list[object]:
    """Each bucket's matches, and then their receipts. `order` says where each bit's key stands in the group."""
    mask = np.empty(len(order), np.bool_)
    mask[order] = np.unpackbits(bitmap, count=len(order)).view(np.bool_)
    *masks, dummies = np.split(mask, np.cumsum([len(bucket.rows) for bucket in buckets]))
    settled: list[tuple[Matches, Receipt]] = list(map(matched, buckets, masks))
    receipts = [receipt for _, receipt in settled]
    # The count as the asker claimed it. That of the real keys would tell it how many dummies there are.
    if claimed := int(np.count_nonzero(dummies)):
        receipts[0] = replace(receipts[0], count=receipts[0].count + claimed, sound=False)
    return [*(matches for matches, _ in settled), receipts]
