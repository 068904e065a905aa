"""Private sample alignment and joint training.

Names load on first use, so that importing the package costs next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from blindalign.errors import Error, InputError, PeerError
from blindalign.version import __version__

if TYPE_CHECKING:
    from blindalign import training
    from blindalign.api import Coordinator, Host, Progress, Report, Result, inspect, join, prepare, rehearse

__all__ = [
    "Coordinator",
    "Error",
    "Host",
    "InputError",
    "PeerError",
    "Progress",
    "Report",
    "Result",
    "__version__",
    "inspect",
    "join",
    "prepare",
    "rehearse",
    "training",
]


def __getattr__(name: str) -> Any:
    if name == "training":
        return import_module("blindalign.training")
    if name in __all__:
        return getattr(import_module("blindalign.api"), name)
    raise AttributeError(f"module 'blindalign' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
