"""The host matches with each guest alone. With one guest, that is the whole of a two-party run.

Each pair confirms its overlap first, or a guest that claimed every match would be told the host's keys. Then:
    host -> guest   the digests that are in every overlap
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from blindalign.engines import Ref
from blindalign.keysets.buckets import Bucket
from blindalign.keysets.matches import Matches, Overlap, Receipt, Settled, mask_of, matched, settle
from blindalign.protocols import confirmation
from blindalign.protocols.context import Run
from blindalign.protocols.lists import announce, hear
from blindalign.protocols.two_party import vole as sorted_values

if TYPE_CHECKING:
    from blindalign.protocols.prepared.folder import Prepared


def lead(run: Run, buckets: Sequence[Ref[Bucket]], prepared: "Prepared | None") -> Overlap:
    if run.options.protocol == "vole":
        overlaps = list(run.engine.each(lambda guest: sorted_values.match(run, guest, buckets), run.guests))
    else:
        from blindalign.protocols.two_party import rsa_ecdh as filtered

        overlaps = filtered.serve(run, buckets, prepared)
    if len(run.guests) == 1:
        return overlaps[0]

    def lane(index: int) -> Settled:
        return settle(run.engine, _intersect, buckets[index], [overlap.matches[index] for overlap in overlaps])

    common = Overlap(run.each_bucket(lane))
    announce(run, buckets, common)
    confirmation.claim(run, run.guests, common)
    return common


def follow(run: Run, buckets: Sequence[Ref[Bucket]]) -> Overlap:
    if run.options.protocol == "vole":
        overlap = sorted_values.match(run, run.centre, buckets)
    else:
        from blindalign.protocols.two_party import rsa_ecdh as filtered

        overlap = filtered.ask(run, buckets)
    if len(run.guests) == 1:
        return overlap
    common = hear(run, buckets, within=overlap)
    confirmation.check(run, run.centre, common)
    return common


def _intersect(bucket: Bucket, overlaps: list[Matches]) -> tuple[Matches, Receipt]:
    return matched(bucket, np.logical_and.reduce([mask_of(one.places, len(bucket.digests)) for one in overlaps]))
