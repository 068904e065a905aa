"""The messages of the `vole` OPRF. The asker learns F of its own digests; the holder can compute F of any.

Once:
    asker -> holder   the offer of 768 base OTs
    holder -> asker   its choices, which hide delta
    asker -> holder   128 GGM trees' masked sums, and their check
For each bucket:
    asker -> holder   the correction planes
    holder -> asker   a challenge, which the asker cannot foresee
    asker -> holder   the response. The holder checks it before it computes any F.
"""

from typing import Any

import numpy as np

from blindalign.crypto import aes
from blindalign.crypto.vole import base_ot, ggm, oprf, planes
from blindalign.engines import Ref
from blindalign.keysets.buckets import Bucket
from blindalign.protocols.context import Run, blaming

_CHALLENGE_BYTES = 16


class Asker:
    #: Buckets that should be in flight at once, where that is not the run's usual number.
    width: int | None = None

    def __init__(self, run: Run, holder: str) -> None:
        self._run, self._holder = run, holder
        channel, context, seed = run.channel(holder), run.public_key("vole", run.me, holder), run.seed("OT", holder)
        channel.send("OT offer", base_ot.offer(seed))
        chosen = channel.receive("OT choices", ggm.COLUMNS * ggm.DEPTH * base_ot.POINT_BYTES).tobytes()
        keys = run.engine.submit(blaming, holder, base_ot.sender_keys, seed, context, chosen)
        seeds, trees = run.engine.run(ggm.grow, run.seed("trees", holder), context, keys)
        channel.send("trees", trees)
        self._pair = run.engine.put(oprf.Pair(context, run.bounds[run.me], seeds, np.zeros(ggm.COLUMNS, np.uint8)))
        run.progress.expect(run.padded(run.me))

    def values(self, index: int, bucket: Ref[Bucket]) -> Ref[np.ndarray]:
        run, engine, stream = self._run, self._run.engine, self._run.stream(self._holder, index)
        corrections, tables, values = engine.split(
            3, _ask, self._pair, index, bucket, run.seed("P", self._holder, index)
        )
        stream.send("corrections", engine.get(corrections))
        del corrections
        challenge = stream.receive("challenge", _CHALLENGE_BYTES).tobytes()
        stream.send("response", engine.run(oprf.respond, tables, challenge))
        run.progress.advance(run.bounds[run.me])
        return values


class Holder:
    width: int | None = None

    def __init__(self, run: Run, asker: str) -> None:
        self._run, self._asker = run, asker
        channel, context, seed = run.channel(asker), run.public_key("vole", asker, run.me), run.seed("OT", asker)
        delta = aes.stream(run.seed("delta", asker), ggm.COLUMNS // 8).view(np.uint8) % np.uint8(ggm.LEAVES)
        offered = channel.receive("OT offer", base_ot.POINT_BYTES).tobytes()
        chosen = run.engine.run(blaming, asker, base_ot.choose, seed, offered, ggm.choices(delta))
        channel.send("OT choices", chosen)
        keys = run.engine.submit(base_ot.receiver_keys, seed, context, offered, chosen)
        trees = channel.receive_array("trees", ggm.MESSAGE_WORDS)
        seeds = run.engine.run(blaming, asker, ggm.puncture, context, delta, keys, trees)
        pair = oprf.Pair(context, run.bounds[asker], seeds, delta)
        self._pair, self._shape = run.engine.put(pair), planes.shape(pair.words)
        run.progress.expect(run.padded(run.me))

    def values(self, index: int, bucket: Ref[Bucket]) -> Ref[np.ndarray]:
        return self._run.engine.submit(*self.task(index, bucket))

    def task(self, index: int, bucket: Ref[Bucket]) -> tuple[Any, ...]:
        """Exchange the bucket's messages. Gives the function that computes its values, and then the arguments."""
        run, stream = self._run, self._run.stream(self._asker, index)
        corrections = stream.receive_array("corrections", self._shape)
        challenge = run.seed("challenge", self._asker, index)
        stream.send("challenge", challenge)
        response = stream.receive_array("response", oprf.RESPONSE_SHAPE)
        run.progress.advance(run.bounds[run.me])
        return blaming, self._asker, _hold, self._pair, index, bucket, corrections, challenge, response


def _ask(pair: oprf.Pair, index: int, bucket: Bucket, seed: bytes) -> tuple[np.ndarray, tuple, np.ndarray]:
    corrections, tables = oprf.ask(pair, index, bucket.digests, seed)
    return corrections, tables, oprf.asker_values(pair, index, bucket.digests, tables)


def _hold(
    pair: oprf.Pair, index: int, bucket: Bucket, corrections: np.ndarray, challenge: bytes, response: np.ndarray
) -> np.ndarray:
    return oprf.holder_values(pair, index, bucket.digests, oprf.hold(pair, index, corrections), challenge, response)
