"""Lanes that send their tasks to the cluster together.

A Ray task costs the driver about as much as a bucket costs a worker, and the driver's time caps the whole cluster.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

Call = TypeVar("Call")
Result = TypeVar("Result")


class Gang(Generic[Call, Result]):
    """Launches its members' calls once each member has made one or has left.

    After `patience` seconds it launches those that it has, since a peer may hold one lane up until another is done.
    """

    def __init__(self, members: int, launch: Callable[[list[Call]], list[Result]], patience: float) -> None:
        self._members, self._launch, self._patience = members, launch, patience
        self._waiting: list[tuple[Call, Future[Result]]] = []
        self._lock = threading.Lock()

    def call(self, call: Call) -> Result:
        future: Future[Result] = Future()
        with self._lock:
            self._waiting.append((call, future))
            self._launch_if(len(self._waiting) >= self._members)
        try:
            return future.result(self._patience)
        except TimeoutError:
            with self._lock:
                self._launch_if(not future.done())
        return future.result()

    def leave(self) -> None:
        with self._lock:
            self._members -= 1
            self._launch_if(0 < self._members <= len(self._waiting))

    def _launch_if(self, due: bool) -> None:
        if not due:
            return
        calls, futures = zip(*self._waiting, strict=True)
        self._waiting = []
        try:
            results = self._launch(list(calls))
        except Exception as error:
            for future in futures:
                future.set_exception(error)
        else:
            for future, result in zip(futures, results, strict=True):
                future.set_result(result)
