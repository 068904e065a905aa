"""The messages of the `vole` OPRF. The asker learns F of its own digests; the holder can compute F of any.

Once:
    holder -> asker   the offer of 128 base OTs
    asker -> holder   its choices
    holder -> asker   their extension to 768 OTs the other way, whose choices hide delta
    asker -> holder   128 GGM trees' masked sums, and their check
In each pass, for each of the asker's groups:
    asker -> holder   the correction planes
    holder -> asker   a challenge, which the asker cannot foresee
    asker -> holder   the response. The holder checks it before it computes any F.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from blindalign.crypto import aes
from blindalign.crypto.vole import base_ot, ggm, oprf, planes, transfers
from blindalign.engines import Ref
from blindalign.keysets.buckets import Bucket
from blindalign.protocols.context import Filled, Pass, Run, blaming
from blindalign.protocols.steps.nesting import PerGroup, Task, bucket_values

_CHALLENGE_BYTES = 16
#: From this many keys in all passes, it pays to look for the extra `fast`.
_LARGE = 200_000


class Asker:
    """The asker's end with one holder."""

    width: int | None = None

    def __init__(self, run: Run, holder: str) -> None:
        channel, context, seed = run.channel(holder), run.public_key("vole", run.me, holder), run.seed("OT", holder)
        secret = transfers.random_bits(run.seed("OT secret", holder), transfers.BASE_TRANSFERS)
        offered = channel.receive("OT offer", base_ot.POINT_BYTES).tobytes()
        chosen = blaming(holder, base_ot.choose, seed, offered, secret)
        channel.send("OT choices", chosen)
        base_keys = base_ot.receiver_keys(seed, context, offered, chosen)
        extension = channel.receive_array("OT extension", transfers.message_words(ggm.COLUMNS * ggm.DEPTH))
        keys = blaming(holder, transfers.offer, context, secret, base_keys, extension)
        seeds, trees = ggm.grow(run.seed("trees", holder), context, keys)
        channel.send("trees", trees)
        self._holder = holder
        self._pair = run.engine.put(oprf.Pair(context, seeds, np.zeros(ggm.COLUMNS, np.uint8), is_large(run)))

    def begin(self, pass_: Pass, filled: Filled) -> Callable[[int], Ref[np.ndarray]]:
        engine, holder, span = pass_.engine, self._holder, pass_.span(pass_.me)
        key_of = partial(_hash_key, pass_, pass_.me, holder)

        def ask(group: int) -> Ref[np.ndarray]:
            stream, slot = pass_.stream(holder, group * span), _slot(pass_, pass_.me, holder, group)
            seed, key = pass_.seed("P", holder, group), key_of(group) if span == 1 else None
            corrections, tables, values = engine.split(3, _ask, self._pair, slot, filled.groups[group], seed, key)
            stream.send("corrections", engine.get(corrections))
            del corrections
            challenge = stream.receive("challenge", _CHALLENGE_BYTES).tobytes()
            stream.send("response", engine.run(oprf.respond, tables, challenge))
            return values

        def finish(index: int) -> Ref[np.ndarray]:
            words = bucket_values(pass_, filled, index, asked(index), holder)
            return engine.submit(_finish, key_of(index), filled.buckets[index], words)

        asked = PerGroup(span, ask)
        return asked if span == 1 else finish


class Holder:
    """The holder's end with one asker."""

    width: int | None = None

    def __init__(self, run: Run, asker: str) -> None:
        channel, context, seed = run.channel(asker), run.public_key("vole", asker, run.me), run.seed("OT offer", asker)
        channel.send("OT offer", base_ot.offer(seed))
        delta = aes.stream(run.seed("delta", asker), ggm.COLUMNS // 8).view(np.uint8) % np.uint8(ggm.LEAVES)
        chosen = channel.receive("OT choices", transfers.BASE_TRANSFERS * base_ot.POINT_BYTES).tobytes()
        base_keys = blaming(asker, base_ot.sender_keys, seed, context, chosen)
        keys, extension = transfers.choose(run.seed("OT masks", asker), context, base_keys, ggm.choices(delta))
        channel.send("OT extension", extension)
        seeds = blaming(asker, ggm.puncture, context, delta, keys, channel.receive_array("trees", ggm.MESSAGE_WORDS))
        self._asker, self._pair = asker, run.engine.put(oprf.Pair(context, seeds, delta, is_large(run)))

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

        answered, key_of = PerGroup(span, answer), partial(_hash_key, pass_, asker, pass_.me)
        return lambda index: (_hold, self._pair, key_of(index), filled.buckets[index], *answered(index))


def is_large(run: Run) -> bool:
    """Whether the run should take its key streams from the extra `fast`, if that is there."""
    return run.passes * max(run.sizes.values()) >= _LARGE


def _slot(pass_: Pass, asker: str, holder: str, group: int) -> oprf.Slot:
    return oprf.Slot(pass_.public_key("vole", asker, holder), pass_.nonce(group), pass_.groups[asker].bound)


def _hash_key(pass_: Pass, asker: str, holder: str, bucket: int) -> bytes:
    """By bucket, also where the table goes by group: see `oprf.finish`."""
    return pass_.public_key("vole H2", asker, holder, bucket)


def _ask(
    pair: oprf.Pair, slot: oprf.Slot, group: Bucket, seed: bytes, key: bytes | None
) -> tuple[np.ndarray, oprf.Tables, np.ndarray]:
    """With the `key` of a group that is one bucket, this gives F values in place of their words."""
    corrections, tables, words = oprf.ask(pair, slot, group.digests, seed)
    return corrections, tables, _finish(key, group, words) if key else words


def _hold(
    pair: oprf.Pair, key: bytes, bucket: Bucket, slot: oprf.Slot, table: Callable[..., np.ndarray], *args: object
) -> np.ndarray:
    return _finish(key, bucket, oprf.holder_words(pair, slot, bucket.digests, table(*args)))


def _finish(key: bytes, bucket: Bucket, words: np.ndarray) -> np.ndarray:
    return oprf.finish(key, bucket.digests, words)
