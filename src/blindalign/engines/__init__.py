"""Where tasks run: local threads, or a Ray cluster."""

from importlib.util import find_spec

from blindalign.engines.base import Engine, Ref
from blindalign.engines.local import LocalEngine
from blindalign.errors import InputError, spell
from blindalign.options import EngineOptions
from blindalign.progress import Progress

__all__ = ["Engine", "LocalEngine", "Ref", "open_engine"]


def open_engine(options: EngineOptions, progress: Progress | None = None) -> Engine:
    """The engine that the options ask for. Use it in a `with` block."""
    if options.engine == "local":
        if options.ray_address:
            raise InputError(
                f"{spell('ray_address')} is for {spell('engine', 'ray')}.", "Add that, or leave the address out."
            )
        return LocalEngine(options)
    # A mere folder named ray would be found too, but has no origin.
    if not getattr(find_spec("ray"), "origin", None):
        raise InputError(
            f"{spell('engine', 'ray')} needs the extra of that name.",
            "Run pip install '.[ray]' in blindalign's folder.",
        )
    if progress:
        progress.phase("starting the cluster")
    from blindalign.engines.ray.engine import RayEngine

    return RayEngine(options)
