"""The messages of the `vole` OPRF. The asker learns F of its own digests; the holder can compute F of any.

Once:
    asker -> holder   the offer of 768 base OTs
    holder -> asker   its choices, which hide delta
    asker -> holder   128 GGM trees' masked sums, and their check
In each pass, for each of the asker's groups:
    asker -> holder   the correction planes
    holder -> asker   a challenge, which the asker cannot foresee
    asker -> holder   the response. The holder checks it before it computes any F.
"""

from collections.abc import Callable

import numpy as np

from blindalign.crypto import aes
from blindalign.crypto.vole import base_ot, ggm, oprf, planes
from blindalign.engines import Ref
from blindalign.keysets.buckets import Bucket
from blindalign.protocols.context import Filled, Pass, Run, blaming
from blindalign.protocols.steps.nesting import PerGroup, Task, bucket_values

_CHALLENGE_BYTES = 16


class Asker:
    width: int | None = None

    def __init__(self, run: Run, holder: str) -> None:
        channel, context, seed = run.channel(holder), run.public_key("vole", run.me, holder), run.seed("OT", holder)
        channel.send("OT offer", base_ot.offer(seed))
        chosen = channel.receive("OT choices", ggm.COLUMNS * ggm.DEPTH * base_ot.POINT_BYTES).tobytes()
        keys = run.engine.submit(blaming, holder, base_ot.sender_keys, seed, context, chosen)
        seeds, trees = run.engine.run(ggm.grow, run.seed("trees", holder), context, keys)
        channel.send("trees", trees)
        self._holder = holder
        self._pair = run.engine.put(oprf.Pair(context, seeds, np.zeros(ggm.COLUMNS, np.uint8)))

    def begin(self, pass_: Pass, filled: Filled) -> Callable[[int], Ref[np.ndarray]]:
        engine, holder, span = pass_.engine, self._holder, pass_.span(pass_.me)

        def ask(group: int) -> Ref[np.ndarray]:
            stream, slot = pass_.stream(holder, group * span), _slot(pass_, pass_.me, holder, group)
            seed = pass_.seed("P", holder, group)
            corrections, tables, values = engine.split(3, _ask, self._pair, slot, filled.groups[group], seed)
            stream.send("corrections", engine.get(corrections))
            del corrections
            challenge = stream.receive("challenge", _CHALLENGE_BYTES).tobytes()
            stream.send("response", engine.run(oprf.respond, tables, challenge))
            return values

        asked = PerGroup(span, ask)
        return lambda index: bucket_values(pass_, filled, index, asked(index), holder)


class Holder:
    width: int | None = None

    def __init__(self, run: Run, asker: str) -> None:
        channel, context, seed = run.channel(asker), run.public_key("vole", asker, run.me), run.seed("OT choice", asker)
        delta = aes.stream(run.seed("delta", asker), ggm.COLUMNS // 8).view(np.uint8) % np.uint8(ggm.LEAVES)
        offered = channel.receive("OT offer", base_ot.POINT_BYTES).tobytes()
        chosen = run.engine.run(blaming, asker, base_ot.choose, seed, offered, ggm.choices(delta))
        channel.send("OT choices", chosen)
        keys = run.engine.submit(base_ot.receiver_keys, seed, context, offered, chosen)
        trees = channel.receive_array("trees", ggm.MESSAGE_WORDS)
        seeds = run.engine.run(blaming, asker, ggm.puncture, context, delta, keys, trees)
        self._asker, self._pair = asker, run.engine.put(oprf.Pair(context, seeds, delta))

    def begin(self, pass_: Pass, filled: Filled) -> Callable[[int], Task]:
        asker, span = self._asker, pass_.span(self._asker)

        def answer(group: int) -> Task:
            """The task that gives the group's checked table. One that several buckets need is computed here."""
            stream, slot = pass_.stream(asker, group * span), _slot(pass_, asker, pass_.me, group)
            corrections = stream.receive_array("corrections", planes.shape(slot.words))
            challenge = pass_.seed("challenge", asker, group)
            stream.send("challenge", challenge)
            response = stream.receive_array("response", oprf.RESPONSE_SHAPE)
            task = blaming, asker, oprf.hold, self._pair, slot, corrections, challenge, response
            return (slot, *task) if span == 1 else (slot, np.asarray, pass_.engine.submit(*task))

        answered = PerGroup(span, answer)
        return lambda index: (_hold, self._pair, filled.buckets[index], *answered(index))


def _slot(pass_: Pass, asker: str, holder: str, group: int) -> oprf.Slot:
    return oprf.Slot(pass_.public_key("vole", asker, holder), pass_.nonce(group), pass_.groups[asker].bound)


def _ask(pair: oprf.Pair, slot: oprf.Slot, group: Bucket, seed: bytes) -> tuple[np.ndarray, oprf.Tables, np.ndarray]:
    return oprf.ask(pair, slot, group.digests, seed)


def _hold(
    pair: oprf.Pair, bucket: Bucket, slot: oprf.Slot, table: Callable[..., np.ndarray], *args: object
) -> np.ndarray:
    return oprf.holder_values(pair, slot, bucket.digests, table(*args))
