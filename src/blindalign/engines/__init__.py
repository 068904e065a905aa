"""Where tasks run: local threads, or a Ray cluster."""

from importlib.util import find_spec

from blindalign.engines.base import Engine, Ref
from blindalign.engines.local import LocalEngine
from blindalign.errors import InputError
from blindalign.options import EngineOptions
from blindalign.progress import Progress

__all__ = ["Engine", "LocalEngine", "Ref", "open_engine"]


def open_engine(options: EngineOptions, progress: Progress | None = None) -> Engine:
    if options.engine == "local":
        if options.ray_address:
            raise InputError("--ray-address is for --engine ray. Add that, or leave the address out.")
        return LocalEngine(options)
    # A mere folder named ray would be found too, but has no origin.
    if not getattr(find_spec("ray"), "origin", None):
        raise InputError("--engine ray needs the extra of that name: pip install 'blindalign[ray]'")
    if progress:
        progress.phase("starting the cluster")
    from blindalign.engines.ray.engine import RayEngine

    return RayEngine(options)
