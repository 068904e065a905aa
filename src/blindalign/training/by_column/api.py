"""The ways to take part in training and scoring by column: as the host, or as its one guest. Light to import."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from blindalign.options import checks
from blindalign.options.declaring import Option, documented
from blindalign.options.keys import Key, KeyRuleKeywords
from blindalign.options.network import Address, ListeningKeywords, NetworkKeywords
from blindalign.options.protocol import (
    CacheKeywords,
    MinCommonKeywords,
    PreparedKeywords,
    ProtocolKeywords,
    RsaKeywords,
)
from blindalign.options.resources import EngineKeywords
from blindalign.options.tables import Place, ReadKeywords, ReportKeywords
from blindalign.party.participant import Participant
from blindalign.party.roles import Centre, visiting
from blindalign.progress import Progress
from blindalign.training.by_column.results import Scores, Trained
from blindalign.training.options import (
    CellKeywords,
    ColumnKeywords,
    HoldoutKeywords,
    Label,
    ModelFileKeywords,
    ModelKind,
)

if TYPE_CHECKING:
    from blindalign.training.by_column.halves import Half


class AligningKeywords(
    KeyRuleKeywords, ProtocolKeywords, RsaKeywords, MinCommonKeywords, ReportKeywords, ReadKeywords, EngineKeywords
):
    """For the alignment that both jobs begin with."""


class ModelKeywords(HoldoutKeywords, ColumnKeywords, AligningKeywords, total=False):
    model: ModelKind


class TrainKeywords(ModelKeywords, ModelFileKeywords, PreparedKeywords):
    pass


class JoinKeywords(ModelKeywords, ModelFileKeywords, CacheKeywords, NetworkKeywords):
    pass


class ScoringKeywords(AligningKeywords, CellKeywords, total=False):
    out: Annotated[
        Place | None,
        Option("Output", checks.location, "FILE", "Where the scored rows go, at the party that had the label."),
    ]


class HostScoreKeywords(ScoringKeywords, PreparedKeywords):
    pass


class ScoreKeywords(ScoringKeywords, CacheKeywords, NetworkKeywords):
    pass


class HostKeywords(ListeningKeywords, NetworkKeywords):
    pass


class Host(Centre):
    """Trains or scores with one guest that has other columns about the same people. Either may have the label.

    with Host("telco", "psi.bank.example:7443") as host:
        send_to_telco(host.invites["telco"])
        trained = host.train(loans, key="id", label="default", model="scorecard")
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
        """Open the port, for one run."""
        super().__init__(guests, address, progress, options)

    @documented
    def train(self, table: Any, key: Key, label: Label = None, **options: Unpack[TrainKeywords]) -> Trained:
        """Align with the guest, and fit one model to both parties' columns. Exactly one party gives `label`."""
        with self._serving(Host.train, {"key": key, "label": label, **options}, table) as party:
            return take_part(party, table)

    @documented
    def score(self, half: "Half | Place", table: Any, key: Key, **options: Unpack[HostScoreKeywords]) -> Scores:
        """Align with the guest, and score the rows of the party that had the label. `half` is a Half or its file."""
        with self._serving(Host.score, {"key": key, **options}, table, half) as party:
            return take_part_in_scoring(party, half, table)


@documented
def score(
    invite: str,
    half: "Half | Place",
    table: Any,
    key: Key,
    *,
    progress: Progress | None = None,
    **options: Unpack[ScoreKeywords],
) -> Scores:
    """Take part as the guest of `Host.score`. `half` is this party's Half, or its file."""
    with visiting(score, invite, {"key": key, **options}, progress, table, half) as party:
        return take_part_in_scoring(party, half, table)


def take_part(party: Participant, table: Any) -> Trained:
    """The job of either party to training. The heavy libraries load only now."""
    from blindalign.training.by_column import training

    return Trained(party.report, training.train(party, table))


def take_part_in_scoring(party: Participant, half: Any, table: Any) -> Scores:
    """The job of either party to scoring."""
    from blindalign.training.by_column import scoring

    return Scores(party.report, *(scoring.score(party, half, table) or ()))
