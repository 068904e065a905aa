"""The engine for a cluster. Ray places the tasks, holds and spills their results, and remakes those that are lost."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from itertools import islice, repeat
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import ray
from ray import exceptions
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from blindalign.activity import waiting_outside
from blindalign.engines.base import Engine, Ref
from blindalign.engines.ray.cluster import connected
from blindalign.engines.ray.gangs import Gang
from blindalign.engines.ray.worker import Call, Driver, Slot, other_release, perform, release, unwrapped
from blindalign.errors import InputError, interface, spell
from blindalign.options import EngineOptions

T = TypeVar("T")
Item = TypeVar("Item")
_Gang = Gang[Call, list[Ref[Any]]]

#: How long a run waits for a new node once every worker is gone.
DESERTED_SECONDS = 120
#: Fewer than the buckets that any peer has in flight, or each gang would wait its patience out.
_GANG, _GANG_PATIENCE = 4, 1
#: Each lane holds a message, and more than these would not make one driver faster.
_MOST_LANES = 64
_TASK_OPTIONS: dict[str, Any] = {
    # Remaking a lost result counts as a retry too.
    "max_retries": 8,
    "enable_task_events": False,
    # A task has one core.
    "runtime_env": {"env_vars": {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}},
}
_NO_WORKERS = "The Ray cluster has no node with a CPU.", "Add one with `ray start --address HEAD:PORT`, and run again."


class RayEngine(Engine):
    """Tasks run on the cluster's workers. This process, the driver, only starts them and talks to the peers."""

    remote = True
    # Each task and each result costs the driver time, and Ray keeps results under 100 kB in the driver's memory.
    block_bytes = 16 << 20
    shard_rows = 1 << 20

    def __init__(self, options: EngineOptions) -> None:
        self._lock = threading.Lock()
        self._open = True
        self._functions: dict[int, Any] = {}
        self._lane = threading.local()
        # The members of a gang share one fetch.
        self._fetching: WeakValueDictionary[Any, Future[Any]] = WeakValueDictionary()
        self._workers_seen = time.monotonic()
        with ExitStack() as stack:
            stack.enter_context(connected(options))
            self._perform = ray.remote(**_TASK_OPTIONS)(perform)
            nodes = self._nodes()
            if not nodes:
                raise InputError(*_NO_WORKERS)
            self.workers = options.threads or max(1, int(sum(node["Resources"]["CPU"] for node in nodes)))
            self._check_releases(nodes)
            self._stack = stack.pop_all()

    def submit(self, task: Callable[..., T], *args: Any) -> Ref[T]:
        return self._start(Call(task, list(args), None))[0]

    def split(self, count: int, task: Callable[..., Sequence[Any]], *args: Any, spill: bool = False) -> list[Ref[Any]]:
        return self._start(Call(task, list(args), count))

    def split_light(self, count: int, task: Callable[..., Sequence[Any]], *args: Any) -> list[Ref[Any]]:
        packs = self._send([Call(task, list(args), count)], -(-count // _GANG), _GANG)
        return [Ref((packs[index // _GANG], index % _GANG)) for index in range(count)]

    def put(self, value: T, spill: bool = False) -> Ref[T]:
        with self._calling_ray():
            return Ref((ray.put((value,)), 0))

    def get(self, ref: Ref[T]) -> T:
        stored, member = ref.handle
        with self._calling_ray():
            future = self._fetching.get(stored) or self._fetching.setdefault(stored, stored.future())
        with waiting_outside():
            while not wait([future], 0.5).done:
                self.check()
                self._check_workers()
        if error := future.exception():
            raise _in_plain_words(error)
        return unwrapped(future.result()[member])

    def each_light(self, lane: Callable[[Item], T], items: Iterable[Item], width: int) -> Iterator[T]:
        def enlisted() -> Iterator[tuple[_Gang, Item]]:
            rest = iter(items)
            while members := list(islice(rest, _GANG)):
                yield from zip(repeat(Gang(len(members), self._launch, _GANG_PATIENCE)), members)

        def member(pair: tuple[_Gang, Item]) -> T:
            self._lane.gang, item = pair
            try:
                return lane(item)
            finally:
                self._lane.gang.leave()

        return self.each(member, enlisted(), min(max(width, _GANG * self.workers), _MOST_LANES))

    def everywhere(self, task: Callable[..., object], *args: Any) -> None:
        self._on_each(
            self._nodes(), self._perform, Driver(release(), interface()), [Call(task, list(args), None)], None
        )

    def close(self) -> None:
        with self._lock:
            self._open = False
        self._stack.close()

    def _start(self, call: Call) -> list[Ref[Any]]:
        self.check()
        gang: _Gang | None = getattr(self._lane, "gang", None)
        return gang.call(call) if gang else self._launch([call])[0]

    def _launch(self, calls: list[Call]) -> list[list[Ref[Any]]]:
        """A Ref's handle is a stored tuple and a place in it."""
        counts = [call.count or 1 for call in calls]
        results = self._send(calls, max(counts))
        return [[Ref((stored, member)) for stored in results[:count]] for member, count in enumerate(counts)]

    def _send(self, calls: list[Call], returns: int, pack: int | None = None) -> list[Any]:
        """One Ray task for all the calls."""
        # Ray waits for, fetches and schedules by only those references that are arguments themselves.
        needed: dict[Any, int] = {}
        calls = [Call(call.task, _with_slots(call.args, needed), call.count) for call in calls]
        with self._calling_ray():
            if returns not in self._functions:
                self._functions[returns] = self._perform.options(num_returns=returns)
            results = self._functions[returns].remote(Driver(release(), interface()), calls, pack, *needed)
        return results if returns > 1 else [results]

    @contextmanager
    def _calling_ray(self) -> Iterator[None]:
        """Lanes outlive a failed run, and a call after the shutdown would have Ray start a cluster by its defaults."""
        with self._lock:
            if not self._open:
                raise RuntimeError("the engine is closed")
            try:
                yield
            except exceptions.RayError as error:
                raise _in_plain_words(error) from None

    def _nodes(self) -> list[dict[str, Any]]:
        with self._calling_ray():
            return [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]

    def _on_each(self, nodes: list[dict[str, Any]], function: Any, *args: Any) -> list[Any]:
        """These tasks claim no CPU, so a node that is busy with other jobs holds nothing up."""
        places = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=True) for node in nodes]
        with self._calling_ray():
            answers = [function.options(num_cpus=0, scheduling_strategy=place).remote(*args) for place in places]
        return [self.get(Ref((answer, 0))) for answer in answers]

    def _check_workers(self) -> None:
        """Ray would wait for ever, and the other parties with it."""
        unseen = time.monotonic() - self._workers_seen
        if not self._open or unseen > DESERTED_SECONDS / 10:
            if self._nodes():
                self._workers_seen = time.monotonic()
            elif unseen > DESERTED_SECONDS:
                raise InputError(*_NO_WORKERS)

    def _check_releases(self, nodes: list[dict[str, Any]]) -> None:
        """Asking once for each CPU also starts the worker processes and loads their libraries."""

        # A local function travels as code, so it also runs where blindalign is missing.
        def installed() -> tuple[str]:
            try:
                from blindalign.engines.ray import worker as ray_worker
                from blindalign.kernels import sorting  # noqa: F401

                return (ray_worker.release(),)
            except ImportError:
                return ("no complete blindalign",)

        seats = [node for node in nodes for _ in range(math.ceil(min(node["Resources"]["CPU"], self.workers)))]
        for node, theirs in zip(seats, self._on_each(seats, ray.remote(**_TASK_OPTIONS)(installed)), strict=True):
            if theirs != release():
                raise other_release(node["NodeName"], theirs, release())


def _with_slots(argument: Any, needed: dict[Any, int]) -> Any:
    if isinstance(argument, list):
        return [_with_slots(item, needed) for item in argument]
    if isinstance(argument, Ref):
        stored, member = argument.handle
        return Slot(needed.setdefault(stored, len(needed)), member)
    return argument


def _in_plain_words(error: BaseException) -> InputError:
    """Ray's own text is long, and may quote an argument."""
    cause = error.cause if isinstance(error, exceptions.RayTaskError) else error
    if isinstance(cause, exceptions.OutOfDiskError | exceptions.ObjectStoreFullError):
        return InputError(
            "A Ray node has no room left for temporary data.",
            f"Give it a larger --object-spilling-directory, or for a private cluster a larger {spell('temp_dir')}.",
        )
    if isinstance(cause, exceptions.OutOfMemoryError):
        return InputError(
            "A Ray node ran out of memory.", f"Start it with a smaller --num-cpus, or lower {spell('threads')}."
        )
    if not isinstance(cause, exceptions.RayError) or isinstance(cause, exceptions.RaySystemError):
        return InputError(
            f"A Ray worker could not load a task or pass on its result ({type(cause).__name__}).",
            "Install the same release of blindalign, with the same extras, on every node.",
        )
    return InputError(
        f"The Ray cluster lost work that it could not do again ({type(cause).__name__}).",
        "Look at `ray status` and the nodes' logs, and run again.",
    )
