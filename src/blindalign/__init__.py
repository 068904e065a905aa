"""Private sample alignment and joint training.

Names load on first use, so that importing the package costs next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from blindalign import forks as forks  # It must see the fork happen.
from blindalign.errors import Error, InputError, PeerError
from blindalign.version import __version__

if TYPE_CHECKING:
    from blindalign import training
    from blindalign.alignment.api import Coordinator, Host, join
    from blindalign.alignment.offline import inspect, prepare
    from blindalign.alignment.rehearsal import rehearse
    from blindalign.alignment.result import Result
    from blindalign.party.standing import invite
    from blindalign.progress import Progress
    from blindalign.reports import Report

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
    "invite",
    "join",
    "prepare",
    "rehearse",
    "training",
]
_HOMES = {
    **dict.fromkeys(("Coordinator", "Host", "join"), "alignment.api"),
    **dict.fromkeys(("inspect", "prepare"), "alignment.offline"),
    "rehearse": "alignment.rehearsal",
    "Result": "alignment.result",
    "invite": "party.standing",
    "Progress": "progress",
    "Report": "reports",
}


def __getattr__(name: str) -> Any:
    if name == "training":
        return import_module("blindalign.training")
    if name in _HOMES:
        return getattr(import_module(f"blindalign.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'blindalign' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
