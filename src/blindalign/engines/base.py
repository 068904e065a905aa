"""What a job asks of an engine: to run tasks, and to hold their results until they are needed.

A task does heavy work on arrays, on a worker. A lane is a light thread of this process that takes one bucket or block
through its tasks and messages. Several lanes run at once, so that computing, sending and the round trip overlap.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, Generic, Self, TypeVar

T = TypeVar("T")
Item = TypeVar("Item")

LEAST_BATCH = 4
_SCATTER_TASKS = 48


class Ref(Generic[T]):
    """A value that an engine holds or is still computing. It is freed with its last Ref."""

    __slots__ = ("handle",)

    def __init__(self, handle: Any) -> None:
        self.handle = handle


class Engine(ABC):
    """Runs tasks: module-level functions of picklable arguments, which give the same result when run twice.

    An argument that is a Ref, or a list of Refs, reaches the task as its value. A task never changes its
    arguments, which may be read-only. A task's exception is raised by `get`, also through the tasks that follow it.
    """

    #: Tasks that can run at once.
    workers: int
    #: How much of a table one task should take.
    block_bytes: int
    #: How many digests one shard should hold.
    shard_rows: int
    #: How many blocks' or shards' worth one task has the memory to scatter.
    most_batch: int = LEAST_BATCH
    #: Whether tasks run in other processes, so that they should open files themselves.
    remote: bool = False
    #: Called between tasks; raises once the run has failed elsewhere.
    check: Callable[[], None] = staticmethod(lambda: None)

    @abstractmethod
    def submit(self, task: Callable[..., T], *args: Any) -> Ref[T]:
        """Start a task whose result is small or short-lived."""

    @abstractmethod
    def split(self, count: int, task: Callable[..., Sequence[Any]], *args: Any, spill: bool = False) -> list[Ref[Any]]:
        """Start a task that returns `count` values. With `spill`, those that have `nbytes` may go to disk."""

    @abstractmethod
    def put(self, value: T, spill: bool = False) -> Ref[T]:
        """Hand over a value that is already here, so that tasks can take it."""

    @abstractmethod
    def get(self, ref: Ref[T]) -> T:
        """Wait for a value and bring it here."""

    @abstractmethod
    def close(self) -> None:
        """Drop the tasks that have not started, and all temporary data."""

    def reserve(self, nbytes: int) -> None:  # noqa: B027
        """Leave this much of the memory budget to the caller, for something that it must hold whole."""

    def batch_for(self, units: int) -> int:
        """How many of a table's blocks or shards one task should scatter. The pieces number tasks times shards."""
        return min(max(units // max(_SCATTER_TASKS, 2 * self.workers), LEAST_BATCH), self.most_batch)

    def run(self, task: Callable[..., T], *args: Any) -> T:
        """Start a task and wait for its result."""
        return self.get(self.submit(task, *args))

    def everywhere(self, task: Callable[..., object], *args: Any) -> None:
        """Run a check on each machine that runs tasks. It takes no Refs."""
        task(*args)

    def each(self, lane: Callable[[Item], T], items: Iterable[Item], width: int | None = None) -> Iterator[T]:
        """Call `lane` on each item in threads of this process, a few at a time, and yield the results in order.

        A lane submits tasks and waits for them or for a peer. Items start in order, and are drawn only as
        results are taken, which bounds the memory in flight.
        """
        width = width or self.workers + 1
        running: deque[Future[T]] = deque()
        pool = ThreadPoolExecutor(width, "lane")
        try:
            for item in items:
                running.append(pool.submit(lane, item))
                if len(running) >= width:
                    yield _oldest(running)
            while running:
                yield _oldest(running)
        finally:
            # Lanes that wait for a peer end when the failed session closes, which comes after this.
            pool.shutdown(wait=False, cancel_futures=True)

    def each_light(self, lane: Callable[[Item], T], items: Iterable[Item], width: int) -> Iterator[T]:
        """Use this in place of `each` where every lane runs the same few tasks of some milliseconds each.

        Starting a task on a cluster costs about that much, so there the tasks of neighbouring lanes travel together.
        """
        return self.each(lane, items, width)

    def split_light(self, count: int, task: Callable[..., Sequence[Any]], *args: Any) -> list[Ref[Any]]:
        """Use this in place of `split` where the values, such as buckets, will go one each to `each_light`'s lanes.

        They may spill. A cluster stores neighbouring values as one object, which saves it bookkeeping and transfers.
        """
        return self.split(count, task, *args, spill=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _oldest(running: deque[Future[T]]) -> T:
    """The oldest lane's result. A later lane's failure is raised too, lest the oldest wait for ever on a peer."""
    while not wait([running[0]], 0.5).done:
        for future in running:
            if future.done():
                future.result()
    return running.popleft().result()
