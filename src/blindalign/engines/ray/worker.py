"""A task's life on a Ray worker.

Ray writes a task's exception into its logs and events, and that text could quote a cell. So no task raises:
a failure travels as a value, through the tasks that follow it, to the driver.
"""

import functools
import os
import socket
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from itertools import zip_longest
from pathlib import PurePath
from typing import Any, NamedTuple

from blindalign.errors import Error, InputError, Interface, set_interface
from blindalign.version import __version__

#: These decide what a key's digest is, or how rows are pickled between nodes.
_LIBRARIES = ("numpy", "phonenumbers", "polars")


class Driver(NamedTuple):
    """What a worker must know of the process that it works for: its releases, and how its user names options."""

    release: str
    interface: Interface


@dataclass(frozen=True)
class Slot:
    """Stands in a call for one member of one of the values that Ray fetches."""

    value: int
    member: int


@dataclass(frozen=True, repr=False)
class Call:
    """A task and its arguments, in which Slots stand for other tasks' results."""

    task: Callable[..., Any]
    args: list[Any]
    #: How many results the task returns, if it returns a sequence of them.
    count: int | None


@dataclass(frozen=True)
class Failure:
    """A task's exception, in the place of its result. Pickling leaves the traceback and the chain behind."""

    error: BaseException


@functools.cache
def release() -> str:
    """The releases that must be the same on every node."""
    return ", ".join([f"blindalign {__version__}", *(f"{name} {metadata.version(name)}" for name in _LIBRARIES)])


def other_release(node: str, theirs: str, ours: str) -> InputError:
    return InputError(
        f"The Ray node {node} has {theirs}, but this machine has {ours}.",
        "Install the same releases on every node, and start Ray there again.",
    )


def perform(driver: Driver, calls: list[Call], pack: int | None, *values: tuple[Any, ...]) -> Any:
    """Ray's result i is a tuple of each call's result i, so that what the driver fetches lies apart from the rest.

    With `pack` there is one call, and each tuple holds that many of its results.
    """
    _silence()
    set_interface(driver.interface)
    rows = [_results(driver.release, call, values) for call in calls]
    results = tuple(zip_longest(*([rows[0][member::pack] for member in range(pack)] if pack else rows)))
    return results if len(results) > 1 else results[0]


def _results(driver_release: str, call: Call, values: tuple[tuple[Any, ...], ...]) -> list[Any]:
    try:
        # A node may have joined since the driver checked them all.
        if release() != driver_release:
            raise other_release(socket.gethostname(), release(), driver_release)
        result = call.task(*_filled(call.args, values))
        return [result] if call.count is None else [value for value, _ in zip(result, range(call.count), strict=True)]
    except (SystemExit, KeyboardInterrupt):
        # Ray stops a worker with these, and then retries its task.
        raise
    except BaseException as error:
        return [Failure(_without_cells(error))] * (call.count or 1)


def _filled(argument: Any, values: tuple[tuple[Any, ...], ...]) -> Any:
    if isinstance(argument, list):
        return [_filled(item, values) for item in argument]
    return unwrapped(values[argument.value][argument.member]) if isinstance(argument, Slot) else argument


def unwrapped(value: Any) -> Any:
    """A task's result, or its exception raised."""
    if isinstance(value, Failure):
        raise value.error
    return value


def _without_cells(error: BaseException) -> BaseException:
    """Our own errors stay as they are. A library's words are dropped."""
    node = socket.gethostname()
    if type(error).__module__.startswith("blindalign."):
        return error
    if isinstance(error, MemoryError):
        return InputError(f"The Ray node {node} ran out of memory.", "Start it with a smaller --num-cpus.")
    if isinstance(error, OSError) and error.errno:
        return InputError(f"The system of the Ray node {node} refused a step: {os.strerror(error.errno)}.")
    frames = [f"{PurePath(frame.filename).name}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    return Error(
        f"A fault in blindalign on a Ray worker: {type(error).__name__} at {', from '.join(frames[:-4:-1])}.",
        "Its text is withheld, as it could hold a cell. Please report these two lines.",
    )


@functools.cache
def _silence() -> None:
    """Ray keeps what a worker prints, and a library's warning or panic could quote a cell."""
    with open(os.devnull, "wb") as nowhere:
        for descriptor in (1, 2):
            os.dup2(nowhere.fileno(), descriptor)
