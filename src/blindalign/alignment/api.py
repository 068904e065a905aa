"""The three ways to take part in an alignment: as the host, as a guest, or as a coordinator without a table."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack, overload

from blindalign.alignment.result import Result, Table
from blindalign.options.declaring import documented
from blindalign.options.keys import Key, KeyKeywords, KeyRuleKeywords
from blindalign.options.network import Address, ListeningKeywords, NetworkKeywords
from blindalign.options.protocol import (
    CacheKeywords,
    MinCommonKeywords,
    PreparedKeywords,
    ProtocolKeywords,
    RevealKeywords,
    RsaKeywords,
)
from blindalign.options.resources import EngineKeywords
from blindalign.options.tables import OutputKeywords, Place, ReadKeywords, ReportKeywords
from blindalign.party.participant import Participant
from blindalign.party.roles import Centre, visiting
from blindalign.progress import Progress

if TYPE_CHECKING:
    import polars as pl


class CoordinateKeywords(ProtocolKeywords, RevealKeywords, MinCommonKeywords, ReportKeywords, EngineKeywords):
    pass


class _PartyKeywords(KeyRuleKeywords, OutputKeywords, CoordinateKeywords, RsaKeywords, ReadKeywords):
    pass


class AlignKeywords(_PartyKeywords, PreparedKeywords):
    pass


class JoinKeywords(_PartyKeywords, CacheKeywords, NetworkKeywords):
    pass


class HostKeywords(KeyKeywords, AlignKeywords, ListeningKeywords, NetworkKeywords):
    pass


class CoordinatorKeywords(CoordinateKeywords, ListeningKeywords, NetworkKeywords):
    pass


class Host(Centre):
    """Takes part with a table, and admits the guests.

    with Host(guests=["telco"], address="psi.bank.example:7443") as host:
        send_to_telco(host.invites["telco"])
        result = host.align(customers, key="email")
    """

    @documented
    def __init__(
        self,
        guests: Sequence[str] | str | None = None,
        address: Address = None,
        *,
        progress: Progress | None = None,
        **options: Unpack[HostKeywords],
    ) -> None:
        """Open the port. Options that do not concern it may also be given to `align`."""
        super().__init__(guests, address, progress, options)

    @overload
    def align(
        self, table: Place, key: Key = None, *, keep: bool = True, **options: Unpack[AlignKeywords]
    ) -> "Result[pl.DataFrame]": ...

    @overload
    def align(
        self, table: Table, key: Key = None, *, keep: bool = True, **options: Unpack[AlignKeywords]
    ) -> Result[Table]: ...

    @documented
    def align(self, table: Any, key: Key = None, *, keep: bool = True, **options: Unpack[AlignKeywords]) -> Result[Any]:
        """Wait for the guests and align. With keep=False the rows only go to `out`, not into the result."""
        with self._serving(Host.align, {"key": key, **options}, table) as party:
            return take_part(party, table, keep)


class Coordinator(Centre):
    """The centre node of the `bloom` protocol: admits two or more guests, and holds no table."""

    _coordinator = True

    @documented
    def __init__(
        self,
        guests: Sequence[str] | str | None = None,
        address: Address = None,
        *,
        progress: Progress | None = None,
        **options: Unpack[CoordinatorKeywords],
    ) -> None:
        """Open the port. Options that do not concern it may also be given to `coordinate`."""
        super().__init__(guests, address, progress, options)

    @documented
    def coordinate(self, **options: Unpack[CoordinateKeywords]) -> Result[None]:
        """Wait for the guests and find what they have in common."""
        with self._serving(Coordinator.coordinate, options) as party:
            return coordinate(party)


@overload
def join(
    invite: str,
    table: Place,
    key: Key = None,
    *,
    keep: bool = True,
    progress: Progress | None = None,
    **options: Unpack[JoinKeywords],
) -> "Result[pl.DataFrame]": ...


@overload
def join(
    invite: str,
    table: Table,
    key: Key = None,
    *,
    keep: bool = True,
    progress: Progress | None = None,
    **options: Unpack[JoinKeywords],
) -> Result[Table]: ...


@documented
def join(
    invite: str,
    table: Any,
    key: Key = None,
    *,
    keep: bool = True,
    progress: Progress | None = None,
    **options: Unpack[JoinKeywords],
) -> Result[Any]:
    """Take part as a guest of a host or a coordinator. With keep=False the rows only go to `out`."""
    with visiting(join, invite, {"key": key, **options}, progress, table) as party:
        return take_part(party, table, keep)


def take_part(party: Participant, table: Any, keep: bool) -> Result[Any]:
    """The job of a party with a table. The heavy libraries load only now."""
    from blindalign.alignment import pipeline

    return Result(party.report, pipeline.align(party, table, keep))


def coordinate(party: Participant) -> Result[None]:
    """The job of a coordinator."""
    from blindalign.alignment import pipeline

    pipeline.coordinate(party)
    return Result(party.report, None)
