"""The engine for one machine: a pool of threads, and a store that spills past the memory budget."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from blindalign.engines.base import Engine, Ref
from blindalign.engines.resources import plan
from blindalign.engines.store import Held, Store
from blindalign.options import EngineOptions

T = TypeVar("T")

#: Scattering one more block takes up to a fifth of this, which the budget leaves spare.
_BUDGET_A_BATCH = 128 * 10**6


class LocalEngine(Engine):
    """Tasks run on threads of this process, in parallel since kernels and NumPy release the GIL."""

    def __init__(self, options: EngineOptions | None = None) -> None:
        options = options or EngineOptions()
        self.workers, budget = plan(options.threads, options.memory)
        self.block_bytes = 4 << 20
        self.shard_rows = 1 << 17
        self.most_batch += budget // self.workers // _BUDGET_A_BATCH
        self._store = Store(budget, options.temp_dir)
        self._pool = ThreadPoolExecutor(self.workers, "worker")

    def submit(self, task: Callable[..., T], *args: Any) -> Ref[T]:
        return self.split(1, lambda *values: [task(*values)], *args)[0]

    def split(self, count: int, task: Callable[..., Sequence[Any]], *args: Any, spill: bool = False) -> list[Ref[Any]]:
        # Each value has a future of its own, so that one can be freed while the others live on.
        futures: list[Future[Held]] = [Future() for _ in range(count)]
        self._pool.submit(self._work, futures, task, list(args), spill)
        return [Ref(future) for future in futures]

    def put(self, value: T, spill: bool = False) -> Ref[T]:
        future: Future[Held] = Future()
        future.set_result(self._store.hold(value, spill))
        return Ref(future)

    def get(self, ref: Ref[T]) -> T:
        while not ref.handle.done():
            self.check()
            with suppress(TimeoutError):
                ref.handle.exception(0.5)
        return ref.handle.result().load()

    def reserve(self, nbytes: int) -> None:
        self._store.shrink(nbytes)

    def close(self) -> None:
        self.check = _closed
        self._pool.shutdown(wait=False)
        self._store.close()

    def _work(self, futures: list[Future[Held]], task: Callable[..., Any], args: list[Any], spill: bool) -> None:
        # The queue is first in, first out, so whatever a task waits for is already running.
        try:
            self.check()
            held = [self._store.hold(value, spill) for value in task(*map(self._resolve, args))]
            outcomes = list(zip(futures, held, strict=True))
        except BaseException as error:
            for future in futures:
                future.set_exception(error)
        else:
            args.clear()
            for future, value in outcomes:
                future.set_result(value)

    def _resolve(self, argument: Any) -> Any:
        if isinstance(argument, list):
            return [self._resolve(item) for item in argument]
        return self.get(argument) if isinstance(argument, Ref) else argument


def _closed() -> None:
    raise RuntimeError("the engine is closed")
