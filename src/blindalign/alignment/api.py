"""The three ways to take part: as the host, as a guest, or as a coordinator without a table."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from blindalign.alignment.result import Result
from blindalign.errors import InputError
from blindalign.options import EngineOptions, NetworkOptions
from blindalign.party import steps as party
from blindalign.progress import Progress
from blindalign.settings import check_options, names_of

_LISTENING = names_of(NetworkOptions) | {"guest", "address", "listen", "standing", "name", "invite_dir"}


class _Centre:
    """Listens from the moment it is made, and serves one run."""

    _coordinator: ClassVar[bool]
    _accepted: ClassVar[set[str]]

    def __init__(
        self,
        guests: Sequence[str] | str | None = None,
        address: str | None = None,
        *,
        progress: Progress | None = None,
        **options: Any,
    ) -> None:
        self._options = check_options({"guest": guests, "address": address, **options}, _LISTENING | self._accepted)
        self._progress = progress or Progress()
        self._used = False
        self._listener = party.listen(self._options, self._progress, coordinator=self._coordinator)
        if "invite_dir" in self._options:
            try:
                self._listener.write_invites(self._options["invite_dir"])
            except BaseException:
                self.close()
                raise

    @property
    def invites(self) -> dict[str, str]:
        """Each guest's invite. It is a secret: send it to that guest alone."""
        return dict(self._listener.invites)

    @property
    def address(self) -> str:
        """What guests dial."""
        return self._listener.address

    def close(self) -> None:
        self._used = True
        self._listener.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} at {self.address} for {', '.join(self.invites)}>"

    def _run(self, table: Any, options: dict[str, Any], keep: bool) -> Result:
        kind = type(self).__name__
        if self._used:
            raise InputError(f"A {kind} serves one run, and this one has ended. Make a new {kind}.")
        if late := sorted(options.keys() & _LISTENING):
            raise InputError(f"Pass {late[0]} to {kind}(...), which opens the port.")
        with party.recorded(self._options | options, self._progress, table) as report:
            checked = self._options | check_options(options, self._accepted)
            job = party.centre_job(checked, self._listener)
            source = None if self._coordinator else party.open_table(table, checked)
            # Up to here a mistake can be put right with the same invites.
            with self:
                return party.take_part(self._listener, source, job, self._progress, report, keep)


class Host(_Centre):
    """Takes part with a table, and admits the guests. Options have the command line's names.

    with Host(guests=["telco"], address="psi.bank.example:7443") as host:
        send_to_telco(host.invites["telco"])
        result = host.align(customers, key="email")
    """

    _coordinator = False
    _accepted = party.PARTY_OPTIONS - {"cache"}

    def align(self, table: Any, key: str | Sequence[str] | None = None, *, keep: bool = True, **options: Any) -> Result:
        """Wait for the guests and align. With keep=False the rows only go to `out`, not into the result."""
        return self._run(table, {"key": key, **options}, keep)


class Coordinator(_Centre):
    """The centre node of the `bloom` protocol: admits two or more guests, and holds no table."""

    _coordinator = True
    _accepted = names_of(EngineOptions) | {"protocol", "reveal", "report", "force"}

    def coordinate(self, **options: Any) -> Result:
        """Wait for the guests and find what they have in common."""
        return self._run(None, options, keep=False)


def join(
    invite: str,
    table: Any,
    key: str | Sequence[str] | None = None,
    *,
    keep: bool = True,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Take part as a guest of a host or a coordinator. Options have the command line's names.

    With keep=False the rows only go to `out`, not into the result.
    """
    progress = progress or Progress()
    with party.recorded(options, progress, table) as report:
        checked = check_options({"key": key, **options}, party.PARTY_OPTIONS - {"prepared"})
        return party.visit(invite, table, checked, progress, report, keep)
