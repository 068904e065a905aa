"""The messages of the `rsa` and `ecdh` OPRFs.

For each chunk of each bucket, or of several buckets where they are small:
    asker -> holder   its digests, shuffled and blinded
    holder -> asker   each under the secret key, in the same order
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from blindalign.crypto import aes
from blindalign.engines import Engine, Ref
from blindalign.kernels import sorting
from blindalign.keysets.buckets import Bucket
from blindalign.progress import Progress
from blindalign.protocols.context import Run, blaming
from blindalign.protocols.lists import sizes_of
from blindalign.protocols.oprf import schemes
from blindalign.protocols.oprf.schemes import Key

#: Values a task and a message. These protocols are slow enough that even one bucket must be shared among the cores.
CHUNK = 2048


class Asker:
    def __init__(self, run: Run, holder: str) -> None:
        self._run, self._holder, self._blinder = run, holder, schemes.meet(run, holder)
        self.width: int | None = buckets_at_once(run.engine)
        run.progress.expect(run.padded(run.me))

    def values(self, index: int, *buckets: Ref[Bucket]) -> Ref[np.ndarray]:
        """F of these buckets' digests, end to end. The first is bucket `index`."""
        run, engine, holder, blinder = self._run, self._run.engine, self._holder, self._blinder
        sizes = sizes_of(len(buckets) * run.bounds[run.me], CHUNK)
        shuffled, order = engine.split(2, _shuffle, list(buckets), run.seed("order", holder, index))

        def lane(chunk: int) -> np.ndarray:
            stream, seed = run.chunk_stream(holder, index * len(sizes) + chunk), run.seed("r", holder, index, chunk)
            questions, unblinders = engine.split(2, blaming, holder, _on_chunk, blinder.blind, shuffled, chunk, seed)
            stream.send("questions", engine.get(questions))
            answers = stream.receive_array("answers", (sizes[chunk], blinder.width), np.uint8)
            values = engine.run(blaming, holder, _on_chunk, blinder.finish, shuffled, chunk, unblinders, answers)
            run.progress.advance(sizes[chunk])
            return values

        return engine.submit(_unshuffle, np.concatenate(list(run.each(lane, range(len(sizes))))), order)


class Holder:
    def __init__(self, run: Run, asker: str, key: Key | None = None) -> None:
        """With a `key`, the caller evaluates its own digests, once for all askers."""
        self._run, self._asker = run, asker
        self._key = key or schemes.new_key(run.options, run.seed("key"))
        self._key.introduce(run, asker)
        self.width: int | None = buckets_at_once(run.engine)
        run.progress.expect(run.padded(asker) + (0 if key else run.padded(run.me)))

    def answer(self, index: int, buckets: int = 1) -> None:
        run, asker, key = self._run, self._asker, self._key
        sizes = sizes_of(buckets * run.bounds[asker], CHUNK)

        def lane(chunk: int) -> None:
            stream = run.chunk_stream(asker, index * len(sizes) + chunk)
            questions = stream.receive_array("questions", (sizes[chunk], key.width), np.uint8)
            stream.send("answers", run.engine.run(blaming, asker, key.answer, questions))
            run.progress.advance(sizes[chunk])

        list(run.each(lane, range(len(sizes))))

    def values(self, index: int, bucket: Ref[Bucket]) -> Ref[np.ndarray]:
        self.answer(index)
        return evaluate(self._run.engine, self._key, bucket, self._run.bounds[self._run.me], self._run.progress)


def evaluate(engine: Engine, key: Key, bucket: Ref[Bucket], bound: int, progress: Progress) -> Ref[np.ndarray]:
    """F of the holder's own bucket."""

    def lane(chunk: int) -> np.ndarray:
        values = engine.run(_on_chunk, key.evaluate, bucket, chunk)
        progress.advance(len(values))
        return values

    return engine.put(np.concatenate(list(engine.each(lane, range(-(-bound // CHUNK))))), spill=True)


def buckets_at_once(engine: Engine) -> int:
    """Few, since each has many chunks in flight."""
    return 4 + engine.workers // 16


def _shuffle(buckets: Sequence[Bucket], seed: bytes) -> tuple[Bucket, np.ndarray]:
    """A holder can answer some positions under another key, and see which matched. So a position must tell nothing."""
    digests = np.concatenate([bucket.digests for bucket in buckets])
    order = sorting.sort_order(aes.stream(seed, 2 * len(digests)).reshape(-1, 2), 0)
    return Bucket(sorting.take(digests, order), buckets[0].rows[:0]), order


def _unshuffle(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    restored = np.empty_like(values)
    restored[order] = values
    return restored


def _on_chunk(step: Callable[..., Any], bucket: Bucket, chunk: int, *args: object) -> Any:
    return step(bucket.digests[chunk * CHUNK : (chunk + 1) * CHUNK], *args)
