"""What the tests' driver runs inside the namespace, and the tasks that it sends to the nodes."""

import itertools
import os
import pickle
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np

import blindalign
from blindalign.engines import open_engine
from blindalign.options import EngineOptions

RAY = EngineOptions(engine="ray")


def serve():
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with open_engine(RAY):
        while sys.stdin.buffer.peek():
            job, args, options = pickle.load(sys.stdin.buffer)
            try:
                answer = job(*args, **options), None
            except Exception as error:
                answer = None, error
            pickle.dump(answer, answers)
            answers.flush()


def live_nodes():
    import ray

    return {node["NodeName"] for node in ray.nodes() if node["Alive"]}


def align(table, partner, trace=None, progress=None, terms=None, **options):
    """A host with these options, against a guest on the local engine. The host's report."""
    terms = terms or {}
    with tracing(trace) if trace else nullcontext(), ThreadPoolExecutor() as pool:
        with blindalign.Host(progress=progress) as host:
            guest = pool.submit(blindalign.join, host.invites["guest"], partner, "id", keep=False, wait=60, **terms)
            common = host.align(table, "id", keep=False, **terms, **options).report.common
        assert guest.result().report.common == common
    return common


def host_alone(table, **options):
    with blindalign.Host(wait=1) as host:
        host.align(table, "id", **options)


def rehearse(tables, **options):
    results = blindalign.rehearse(tables, "id", **options)
    return [result.report.common if result.table is None else result.table.rows() for result in results]


class Saboteur(blindalign.Progress):
    """Kills a node once a share of a phase is done."""

    def __init__(self, phase, share, pid):
        super().__init__()
        self._victim, self._share = {phase: pid}, share

    def advance(self, amount=1):
        from support.cluster import kill_node

        super().advance(amount)
        if self.total and self.done >= self._share * self.total and (pid := self._victim.pop(self.name, None)):
            kill_node(pid)


def align_and_kill(phase, share, pid, *args, **options):
    return align(*args, progress=Saboteur(phase, share, pid), **options)


@contextmanager
def tracing(path):
    """Each run of a task adds a line to `path`: its node, its name, and a number that its reruns share."""
    from blindalign.engines.ray.engine import RayEngine

    send, numbers = RayEngine._send, itertools.count()

    def traced_send(engine, calls, *args):
        traced = [replace(call, task=partial(_traced, path, next(numbers), call.task)) for call in calls]
        return send(engine, traced, *args)

    # Small blocks and shards give a small table the shape of a large one.
    with patch.multiple(RayEngine, _send=traced_send, block_bytes=1 << 20, shard_rows=1 << 18):
        yield


def _traced(path, number, task, *args):
    result = task(*args)
    with path.open("a") as file:
        file.write(f"{os.environ['NODE']} {task.__name__} {number}\n")
    return result


def nested_references():
    with open_engine(RAY) as engine:
        large, small = engine.split(2, _two_sizes, engine.put(50_000))
        (alone,) = engine.split(1, list, [[small, 7]])
        return engine.run(_total, [[large, large], [small]], engine.put(1)), engine.get(alone)


def _two_sizes(count):
    return np.ones(count, np.int64), 3


def _total(groups, extra):
    return int(sum(np.sum(value) for group in groups for value in group)) + extra


def fail_on_a_worker(error):
    """The error passes through a second task before it is fetched."""
    with open_engine(RAY) as engine:
        engine.run(len, [engine.split(2, _fail, error)[1]])


def _fail(error):
    if not isinstance(error, blindalign.Error):
        print(error, flush=True)
        warnings.warn(str(error), stacklevel=1)
    raise error


def wait_without_workers():
    """The cluster's nodes are hidden from the engine while a task is running."""
    from blindalign.engines.ray import engine as ray_engine

    with open_engine(RAY) as engine, patch.object(ray_engine, "DESERTED_SECONDS", 0), patch("ray.nodes", list):
        engine.run(time.sleep, 1.5)


def within_own_connection():
    """As a program that called `ray.init` itself."""
    import ray

    from blindalign.engines.ray import cluster as ray_cluster

    with patch.object(ray_cluster, "_shared", None), open_engine(RAY) as engine:
        total = engine.run(sum, [1, 2])
    return total, ray.is_initialized()


def use_after_closing():
    with open_engine(RAY) as engine:
        pass
    engine.submit(int)
