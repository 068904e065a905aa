"""Between a pass's buckets, which its lanes work through, and a party's groups of them, which its messages go by."""

import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

import numpy as np

from blindalign.crypto import aes
from blindalign.engines import Engine, Ref
from blindalign.keysets.buckets import Bucket
from blindalign.keysets.shards import LO
from blindalign.protocols.context import Filled, Pass

T = TypeVar("T")
#: A function and its arguments, not yet submitted, so that the next step can run in the same task.
Task = tuple[Any, ...]


class PerGroup(Generic[T]):
    """Called once with each bucket's number, gives `make(group)`. The group's first caller makes it for the others."""

    def __init__(self, span: int, make: Callable[[int], T]) -> None:
        self._span, self._make, self._lock = span, make, threading.Lock()
        self._open: dict[int, tuple[Future[T], int]] = {}

    def __call__(self, bucket: int) -> T:
        group = bucket // self._span
        with self._lock:
            result, calls = self._open.pop(group, (Future(), 0))
            if calls + 1 < self._span:
                self._open[group] = result, calls + 1
        if not calls:
            try:
                result.set_result(self._make(group))
            except BaseException as error:
                result.set_exception(error)
        return result.result()


class Gather(Generic[T]):
    """Collects one value for each bucket, and hands a whole group's to the caller that completes it. Nobody waits."""

    def __init__(self, span: int) -> None:
        self._span, self._lock = span, threading.Lock()
        self._open: defaultdict[int, dict[int, T]] = defaultdict(dict)

    def add(self, bucket: int, value: T) -> dict[int, T]:
        """The group's values by bucket, in order, or nothing while some are missing."""
        group = bucket // self._span
        with self._lock:
            self._open[group][bucket] = value
            return dict(sorted(self._open.pop(group).items())) if len(self._open[group]) == self._span else {}


def bucket_values(pass_: Pass, filled: Filled, bucket: int, values: Ref[np.ndarray], peer: str) -> Ref[np.ndarray]:
    """From a value for each digest in one of this party's groups, a value for each digest in one of its buckets."""
    span = pass_.span(pass_.me)
    if span == 1:
        return values
    seed = pass_.seed("bucket values", peer, bucket)
    return pass_.engine.submit(_of_bucket, filled.groups[bucket // span], values, filled.buckets[bucket], seed)


def group_values(pass_: Pass, filled: Filled, peer: str) -> Callable[[int, Task], Task | None]:
    """The other way: takes the task for a bucket's values, and gives that for its group's once all have come."""
    span = pass_.span(pass_.me)
    gather: Gather[Ref[np.ndarray]] = Gather(span)

    def add(bucket: int, task: Task) -> Task | None:
        if span == 1:
            return task
        if not (parts := gather.add(bucket, set_aside(pass_.engine, task))):
            return None
        group, buckets = bucket // span, [filled.buckets[index] for index in parts]
        return _of_group, filled.groups[group], buckets, list(parts.values()), pass_.seed("group values", peer, group)

    return add


def set_aside(engine: Engine, task: Task) -> Ref[np.ndarray]:
    """Run a task whose result must wait for the rest of a group, and may go to disk meanwhile."""
    result, done = engine.split(2, _and_done, *task, spill=True)
    engine.get(done)
    return result


def _and_done(function: Callable[..., np.ndarray], *args: Any) -> tuple[np.ndarray, bool]:
    return function(*args), True


def _of_bucket(group: Bucket, values: np.ndarray, bucket: Bucket, seed: bytes) -> np.ndarray:
    start = np.searchsorted(group.digests[: len(group.rows), LO], bucket.digests[0, LO])
    return _padded(values[start : start + len(bucket.rows)], bucket, seed)


def _of_group(group: Bucket, buckets: list[Bucket], values: list[np.ndarray], seed: bytes) -> np.ndarray:
    real = [some[: len(bucket.rows)] for bucket, some in zip(buckets, values, strict=True)]
    return _padded(np.concatenate(real), group, seed)


def _padded(real: np.ndarray, bucket: Bucket, seed: bytes) -> np.ndarray:
    """A bucket and its group have different dummies, so a dummy's value is drawn at random."""
    values = aes.stream(seed, 2 * len(bucket.digests)).reshape(-1, 2)
    values[: len(real)] = real
    return values
