"""The host matches with each guest alone. With one guest, that is the whole of a two-party run.

With several, each pair confirms its overlap first, or a guest that claimed every match would be told the host's keys.
Then:
    host -> guest   the digests that are in every overlap
"""

from typing import Protocol

import numpy as np

from blindalign.keysets.buckets import Bucket
from blindalign.keysets.matches import Matches, Overlap, Receipt, Settled, mask_of, matched, settle
from blindalign.keysets.shards import KeySet
from blindalign.protocols.context import Filled, Matcher, Pass, Run
from blindalign.protocols.steps import confirmation
from blindalign.protocols.steps.lists import announce, hear


class Pairs(Protocol):
    """A two-party protocol with each of this party's peers: every guest for the host, and the host for a guest."""

    def match(self, pass_: Pass, filled: Filled) -> list[Overlap]:
        """The overlap with each peer."""

    def confirm(self) -> None:
        """Confirm with each peer all that `match` has found."""


class Pairwise(Matcher):
    """An alignment that is made of two-party ones."""

    def __init__(self, run: Run, pairs: Pairs) -> None:
        self.run, self._pairs = run, pairs

    def match(self, pass_: Pass, keys: KeySet | None) -> Overlap:
        assert keys
        filled = pass_.fill(keys)
        overlaps = self._pairs.match(pass_, filled)
        if len(pass_.guests) == 1:
            return overlaps[0]
        self._pairs.confirm()
        if pass_.me != pass_.centre:
            return hear(pass_, filled.buckets, within=overlaps[0])

        def lane(index: int) -> Settled:
            return settle(pass_.engine, _intersect, filled.buckets[index], [one.matches[index] for one in overlaps])

        common = Overlap(pass_.each_bucket(lane))
        announce(pass_, filled.buckets, common)
        return common

    def confirm(self, receipt: Receipt) -> None:
        if len(self.run.guests) == 1:
            self._pairs.confirm()
        else:
            confirmation.settle_with_centre(self.run, receipt)


def _intersect(bucket: Bucket, overlaps: list[Matches]) -> tuple[Matches, Receipt]:
    return matched(bucket, np.logical_and.reduce([mask_of(one.places, len(bucket.digests)) for one in overlaps]))
