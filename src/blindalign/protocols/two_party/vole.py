"""Two parties match by `vole`. The smaller set asks, and its party claims the result.

For each bucket, after the OPRF:
    holder -> asker   F of its own digests, cut short, sorted and Elias-Fano coded
    asker -> holder   a bitmap of those that it has too
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from blindalign.crypto.elias_fano import Code
from blindalign.engines import Ref
from blindalign.kernels import sorting
from blindalign.keysets.buckets import Bucket
from blindalign.keysets.matches import Matches, Overlap, Receipt, Settled, mask_of, matched, settle
from blindalign.protocols import confirmation
from blindalign.protocols.context import Run, blaming
from blindalign.protocols.oprf import vole

SECURITY_BITS = 40


def match(run: Run, peer: str, buckets: Sequence[Ref[Bucket]]) -> Overlap:
    """The confirmed overlap with one peer."""
    asker, holder = sorted((run.me, peer), key=lambda name: (run.sizes[name], name))
    comparisons = len(run.guests) * run.bucket_count * max(run.bounds[asker], 64) * max(run.bounds[holder], 64)
    code = Code(run.bounds[holder], SECURITY_BITS + (comparisons - 1).bit_length())
    return (_ask if run.me == asker else _hold)(run, peer, buckets, code)


def _ask(run: Run, holder: str, buckets: Sequence[Ref[Bucket]], code: Code) -> Overlap:
    oprf, engine = vole.Asker(run, holder), run.engine

    def lane(index: int) -> Settled:
        values, stream = oprf.values(index, buckets[index]), run.stream(holder, index)
        coded = stream.receive("values", code.nbytes)
        matches, reply = engine.split(2, blaming, holder, _compare, buckets[index], values, code, coded, spill=True)
        receipt, bitmap = engine.get(reply)
        stream.send("bitmap", bitmap)
        return matches, receipt

    overlap = Overlap(run.each_bucket(lane))
    confirmation.claim(run, [holder], overlap)
    return overlap


def _hold(run: Run, asker: str, buckets: Sequence[Ref[Bucket]], code: Code) -> Overlap:
    oprf, engine = vole.Holder(run, asker), run.engine

    def lane(index: int) -> Settled:
        stream = run.stream(asker, index)
        coded, order = engine.split(2, _encoded, code, *oprf.task(index, buckets[index]))
        stream.send("values", engine.get(coded))
        return settle(engine, _read_bitmap, buckets[index], order, stream.receive("bitmap", -(-code.count // 8)))

    overlap = Overlap(run.each_bucket(lane))
    confirmation.check(run, asker, overlap)
    return overlap


def _encoded(code: Code, values: Callable[..., np.ndarray], *args: Any) -> tuple[np.ndarray, np.ndarray]:
    return code.encode(values(*args))


def _compare(
    bucket: Bucket, values: np.ndarray, code: Code, coded: np.ndarray
) -> tuple[Matches, tuple[Receipt, np.ndarray]]:
    found = sorting.find(code.cut(values), code.decode(coded))
    matches, receipt = matched(bucket, mask_of(found, len(values)))
    return matches, (receipt, np.packbits(found >= 0))


def _read_bitmap(bucket: Bucket, order: np.ndarray, bitmap: np.ndarray) -> tuple[Matches, Receipt]:
    mask = np.empty(len(order), np.bool_)
    mask[order] = np.unpackbits(bitmap, count=len(order)).view(np.bool_)
    return matched(bucket, mask)
