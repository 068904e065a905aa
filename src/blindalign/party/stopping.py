"""How all parties stop for a cause that each of them can see."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from blindalign.errors import Error, PeerError

if TYPE_CHECKING:
    from blindalign.net.session import Session


@contextmanager
def stopping_together(session: "Session") -> Iterator[None]:
    """For a check that fails at every party or at none: nobody hangs up before all have seen the cause."""
    try:
        yield
    except Error:
        with suppress(PeerError):
            session.commit()
        raise
