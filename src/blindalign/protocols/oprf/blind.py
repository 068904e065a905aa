"""The messages of the `rsa` and `ecdh` OPRFs.

In each pass, for each chunk of each of the asker's groups:
    asker -> holder   its digests, shuffled and blinded
    holder -> asker   each under the secret key, in the same order
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from blindalign.crypto import aes
from blindalign.engines import Engine, Ref
from blindalign.kernels import sorting
from blindalign.keysets.buckets import Bucket
from blindalign.progress import Progress
from blindalign.protocols.context import Filled, Pass, Run, blaming
from blindalign.protocols.oprf import schemes
from blindalign.protocols.oprf.schemes import Key
from blindalign.protocols.steps.lists import sizes_of
from blindalign.protocols.steps.nesting import PerGroup, Task, bucket_values

#: Values a task and a message. These protocols are slow enough that even one bucket must be shared among the cores.
CHUNK = 2048


class Asker:
    """The asker's end with one holder."""

    def __init__(self, run: Run, holder: str) -> None:
        self._holder, self._blinder_for = holder, schemes.meet(run, holder)
        self.width: int | None = buckets_at_once(run.engine)

    def begin(self, pass_: Pass, filled: Filled) -> Callable[[int], Ref[np.ndarray]]:
        engine, holder, blinder = pass_.engine, self._holder, self._blinder_for(pass_)
        sizes = sizes_of(pass_.groups[pass_.me].bound, CHUNK)
        pass_.progress.expect(pass_.groups[pass_.me].padded)

        def ask(group: int) -> Ref[np.ndarray]:
            shuffled, order = engine.split(2, _shuffle, filled.groups[group], pass_.seed("order", holder, group))

            def lane(chunk: int) -> np.ndarray:
                stream = pass_.chunk_stream(holder, group * len(sizes) + chunk)
                seed = pass_.seed("r", holder, group, chunk)
                questions, unblinders = engine.split(
                    2, blaming, holder, _on_chunk, blinder.blind, shuffled, chunk, seed
                )
                stream.send("questions", engine.get(questions))
                answers = stream.receive_array("answers", (sizes[chunk], blinder.width), np.uint8)
                values = engine.run(blaming, holder, _on_chunk, blinder.finish, shuffled, chunk, unblinders, answers)
                pass_.progress.advance(sizes[chunk])
                return values

            return engine.submit(_unshuffle, np.concatenate(list(pass_.each(lane, range(len(sizes))))), order)

        asked = PerGroup(pass_.span(pass_.me), ask)
        return lambda index: bucket_values(pass_, filled, index, asked(index), holder)


class Holder:
    """The holder of a key that serves one asker. `answer` and `evaluate` are for a key that serves several."""

    def __init__(self, run: Run, asker: str) -> None:
        self._asker, self._key_for = asker, schemes.introduce(run, [asker])
        self.width: int | None = buckets_at_once(run.engine)

    def begin(self, pass_: Pass, filled: Filled) -> Callable[[int], Task]:
        key, own = self._key_for(pass_), pass_.buckets[pass_.me]
        answered = answer(pass_, self._asker, key)
        pass_.progress.expect(own.padded)

        def values(index: int) -> Task:
            answered(index)
            return np.asarray, evaluate(pass_.engine, key, filled.buckets[index], own.bound, pass_.progress)

        return values


def answer(pass_: Pass, asker: str, key: Key) -> Callable[[int], None]:
    """A function that lanes call once with each bucket's number, to answer the asker's questions about its group."""
    sizes = sizes_of(pass_.groups[asker].bound, CHUNK)
    pass_.progress.expect(pass_.groups[asker].padded)

    def answer_group(group: int) -> None:
        def lane(chunk: int) -> None:
            stream = pass_.chunk_stream(asker, group * len(sizes) + chunk)
            questions = stream.receive_array("questions", (sizes[chunk], key.width), np.uint8)
            stream.send("answers", pass_.engine.run(blaming, asker, key.answer, questions))
            pass_.progress.advance(sizes[chunk])

        list(pass_.each(lane, range(len(sizes))))

    return PerGroup(pass_.span(asker), answer_group)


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


def _shuffle(group: Bucket, seed: bytes) -> tuple[Bucket, np.ndarray]:
    """A holder can answer some positions under another key, and see which matched. So a position must tell nothing."""
    order = sorting.sort_order(aes.stream(seed, 2 * len(group.digests)).reshape(-1, 2), 0)
    return Bucket(sorting.take(group.digests, order), group.rows[:0]), order


def _unshuffle(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    restored = np.empty_like(values)
    restored[order] = values
    return restored


def _on_chunk(step: Callable[..., Any], bucket: Bucket, chunk: int, *args: object) -> Any:
    return step(bucket.digests[chunk * CHUNK : (chunk + 1) * CHUNK], *args)
