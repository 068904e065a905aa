"""Where tasks run: local threads, or a Ray cluster."""

from blindalign.engines.base import Engine, Ref
from blindalign.engines.local import LocalEngine
from blindalign.options import EngineOptions

__all__ = ["Engine", "LocalEngine", "Ref", "open_engine"]


def open_engine(options: EngineOptions) -> Engine:
    return LocalEngine(options)
