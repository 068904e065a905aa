"""One pass and its confirmation, until the pipeline calls `Matching` itself."""

from typing import Any

from blindalign.protocols import context
from blindalign.protocols.catalogue import backend
from blindalign.protocols.matching import Matching

__all__ = ["backend", "determine"]


def determine(run: context.Run, keys: Any, prepared: Any = None) -> Any:
    context._sessions_with_a_run.discard(run.session)
    matching = Matching(run.session, run.engine, run.options, run.progress, prepared=prepared)
    found = matching.next_pass(keys)
    matching.confirm()
    return found
