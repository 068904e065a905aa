"""A local engine that makes many shards of few rows, and keeps nothing in memory that may spill."""

from blindalign.engines import LocalEngine, resources
from blindalign.options import EngineOptions


def spilling_engine(threads=2, shard_rows=64):
    least = resources.FIXED_BYTES + threads * resources.WORKER_BYTES
    engine = LocalEngine(EngineOptions(threads=threads, memory=least))
    engine.shard_rows = shard_rows
    return engine
