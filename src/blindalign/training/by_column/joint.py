"""From the common rows to each party's half of the model, and its figures on the held-out rows.

label holder -> partner   Shape     the most encoded columns that it will have
partner -> label holder   Shape     its number of encoded columns and of bins
label holder -> partner   Verdict   whether it has labels enough for so many columns, and its own number
then the protocol's `totals` for a scorecard, `fitting` and `evaluation`
"""

from typing import Annotated, NoReturn

import msgspec
import numpy as np

from blindalign.crypto.derive import derive
from blindalign.engines.resources import FIXED_BYTES
from blindalign.errors import InputError, PeerError, spell
from blindalign.net.session import Session
from blindalign.net.transport.notices import Violation
from blindalign.progress import Progress
from blindalign.reports import Report
from blindalign.reports.amounts import counted, size
from blindalign.training.by_column import disclosure
from blindalign.training.by_column.encoding import guarded_encoder
from blindalign.training.by_column.halves import Half
from blindalign.training.by_column.meeting import stop
from blindalign.training.by_column.protocol import evaluation, fitting, guards, totals
from blindalign.training.by_column.protocol.design import Design
from blindalign.training.by_column.protocol.gradients import Link
from blindalign.training.by_column.protocol.products import Products
from blindalign.training.columns.cells import Cells
from blindalign.training.columns.encoder import Bins, Encoder
from blindalign.training.columns.evidence import count_positives, weigh
from blindalign.training.columns.fitting import LEAST_BIN_ROWS
from blindalign.training.columns.names import Classes
from blindalign.training.evaluation import fit_alone, measure
from blindalign.training.models import Kind
from blindalign.training.models.model import Model

MOST_COLUMNS = 1000
MOST_BINS = 8000

# A training row's encoded number is held as read, encoded, whitened and rounded. A row has shares and draws besides.
_BYTES_A_NUMBER, _BYTES_A_ROW = 24, 200
_MOST_KEPT_BYTES = 600 * 2**20


class Shape(msgspec.Struct):
    columns: Annotated[int, msgspec.Meta(ge=0, le=MOST_COLUMNS)]
    bins: Annotated[int, msgspec.Meta(ge=0, le=MOST_BINS)] = 0


class Verdict(msgspec.Struct):
    enough: bool
    columns: Annotated[int, msgspec.Meta(ge=0, le=MOST_COLUMNS)] = 0


class Joint:
    """One party's side. `training` and `held` are its cells of the rows to fit and to evaluate, in the common order."""

    def __init__(
        self,
        session: Session,
        kind: Kind,
        training: Cells,
        held: Cells,
        progress: Progress,
        report: Report,
        memory: int,
    ) -> None:
        self._session, self._kind, self._progress, self._report = session, kind, progress, report
        self._training, self._held, self._memory = training, held, memory
        (self._channel,) = session.channels.values()
        self._earlier_notes = list(report.notes)
        self._run = derive(session.transcript, "model run", size=16).hex()

    def lead(self, labels: np.ndarray, held_labels: np.ndarray, classes: Classes | None) -> Half:
        """The label holder's side."""
        kind, channel = self._kind, self._channel
        channel.send_message(Shape(len(self._encoder(0).features)))
        # The partner encodes its columns meanwhile.
        alone = fit_alone(kind, self._training, labels, classes) if np.ptp(labels) else None
        theirs = self._receive_shape()
        self._require_labels(labels, theirs)
        encoder, targets, mean, unit = self._encoder(theirs.columns), labels, 0.0, 1.0
        if kind.binned:
            encoder = weigh(encoder, _rows_in_bins(encoder), count_positives(encoder, self._training, labels))
        design = self._design(encoder)
        if not kind.has_classes:
            targets = self._spread(design, labels, theirs)
            mean, unit = float(targets.mean()), float(targets.std())
        channel.send_message(Verdict(True, len(encoder.features)))
        assert alone

        link = self._link(encoder, theirs.columns, leads=True)
        if kind.binned:
            totals.give_totals(link.products, labels, theirs.bins)
        fit = fitting.lead(link, design, (targets - mean) / unit, alone.scores(self._training))
        part = self._model(encoder, fit, classes, mean, unit)

        self._progress.phase("evaluating")
        scores = (part.scores(self._held) - mean) / unit
        measuring = evaluation.measure_classes if kind.has_classes else evaluation.measure_values
        jointly = measuring(channel, link.products, scores, (held_labels - mean) / unit)
        own = measure(kind, np.nan_to_num(alone.scores(self._held)), held_labels)
        self._report.metrics = {"holdout_rows": len(held_labels), **jointly}
        self._report.metrics |= {f"{name}_alone": own[name] for name in jointly if name in own}
        self._report.notes += disclosure.missing_figures(kind, held_labels, list(jointly))
        return Half(run=self._run, part=part, alone=alone, partner_factor=unit)

    def follow(self) -> Half:
        """The partner's side."""
        kind, channel = self._kind, self._channel
        theirs = channel.receive_message(Shape)
        encoder = self._encoder(theirs.columns)
        bins = [column for column in encoder.columns if isinstance(column, Bins)]
        channel.send_message(Shape(len(encoder.features), sum(column.count for column in bins)))
        if not encoder.features:
            cause = " ".join(
                ["This table has no column that training can use.", *self._report.notes[len(self._earlier_notes) :]]
            )
            stop(
                self._session,
                InputError(cause, "Give it a column of numbers or categories that varies among the common rows."),
            )
        verdict = channel.receive_message(Verdict)
        if verdict.columns > theirs.columns:
            raise Violation("more columns than it had declared").error(channel.peer)
        if not verdict.enough:
            stop(
                self._session,
                PeerError(
                    f"{channel.peer} stopped, as its labels are too few or too rare to stay hidden in sums over this "
                    f"party's {counted(len(encoder.features), 'encoded column')}.",
                    f"Train on more common rows, or leave columns out with {spell('ignore')}.",
                    party=channel.peer,
                ),
            )

        link = self._link(encoder, verdict.columns, leads=False)
        if kind.binned:
            places = [column.places(self._training) for column in bins]
            positives = totals.learn_totals(link.products, places, [column.count for column in bins])
            encoder = weigh(encoder, _rows_in_bins(encoder), positives)
        part = self._model(encoder, fitting.follow(link, self._design(encoder)), None)

        self._progress.phase("evaluating")
        helping = evaluation.help_measure_classes if kind.has_classes else evaluation.help_measure_values
        helping(channel, link.products, part.scores(self._held))
        return Half(run=self._run, part=part)

    def _encoder(self, their_width: int) -> Encoder:
        self._progress.phase("encoding")
        encoder, notes = guarded_encoder(self._training, self._kind.binned, their_width)
        self._report.notes = self._earlier_notes + notes
        bins = sum(map(len, _rows_in_bins(encoder)))
        for count, most, what in ((len(encoder.features), MOST_COLUMNS, "encoded columns"), (bins, MOST_BINS, "bins")):
            if count > most:
                widest = max(encoder.columns, key=lambda column: len(getattr(column, "values", None) or ()))
                values = len(getattr(widest, "values", None) or ())
                culprit = f"Column {widest.name!r} makes one for each of its {values:,} common values. " * bool(values)
                raise InputError(
                    f"This table makes {count:,} {what}, and training by column takes at most {most:,} at a party.",
                    f"{culprit}Leave columns out with {spell('ignore')}.",
                )
        if (needed := self._needed_memory(encoder)) > self._memory:
            raise InputError(
                f"Training on these rows needs about {size(needed)} of memory, and may take {size(self._memory)}.",
                f"Raise {spell('memory')}, or leave columns out with {spell('ignore')}.",
            )
        return encoder

    def _needed_memory(self, encoder: Encoder) -> int:
        return FIXED_BYTES + len(self._training) * (_BYTES_A_NUMBER * len(encoder.features) + _BYTES_A_ROW)

    def _receive_shape(self) -> Shape:
        theirs, peer = self._channel.receive_message(Shape), self._channel.peer
        if not theirs.columns:
            cause = f"{peer} has no column that training can use."
            stop(self._session, PeerError(cause, "Its operator can see why.", party=peer))
        least, most = (2, len(self._training) // LEAST_BIN_ROWS) if self._kind.binned else (0, 0)
        if not least * theirs.columns <= theirs.bins <= most * theirs.columns:
            raise Violation("a number of bins that does not fit the model").error(peer)
        return theirs

    def _require_labels(self, labels: np.ndarray, theirs: Shape) -> None:
        has_classes = self._kind.has_classes
        needed = guards.least_labels(has_classes, theirs.columns)
        count = int(min(labels.sum(), len(labels) - labels.sum())) if has_classes else len(labels)
        if count < needed:
            found = f"{'The rarer class has' if has_classes else 'There are'} {counted(count, 'training row')}"
            self._refuse(theirs, f"{found}, and {needed:,} are needed to keep the labels hidden", "Train")

    def _spread(self, design: Design, labels: np.ndarray, theirs: Shape) -> np.ndarray:
        targets = guards.spread_labels(design, labels, theirs.columns)
        if targets is None:
            self._refuse(
                theirs,
                "Beyond what this party's own columns explain, the label varies in too few rows to stay hidden",
                "Predict the logarithm of a long-tailed amount, train",
            )
        if changed := int((np.abs(targets - labels) > 1e-9 * targets.std()).sum()):
            self._report.notes.append(f"Clipped {counted(changed, 'far label')}, which sums would have singled out.")
        return targets

    def _refuse(self, theirs: Shape, cause: str, cure: str) -> NoReturn:
        """Tell the partner that the labels are too few to hide among, and stop with it."""
        self._channel.send_message(Verdict(False))
        peer = self._channel.peer
        stop(
            self._session,
            InputError(
                f"{cause} in sums over the {counted(theirs.columns, 'encoded column')} of {peer}.",
                f"{cure} on more common rows, lower {spell('holdout')}, or ask {peer} to leave columns out.",
            ),
        )

    def _link(self, encoder: Encoder, their_width: int, leads: bool) -> Link:
        products = Products(self._channel, len(self._training), leads)
        spare = min(self._memory - self._needed_memory(encoder), _MOST_KEPT_BYTES)
        return Link(self._channel, products, self._progress, self._kind.has_classes, their_width, spare)

    def _design(self, encoder: Encoder) -> Design:
        guarded = guards.blank_lone_rows(encoder.encode(self._training), self._session.check)
        if guarded is None:
            raise InputError(
                f"This table's {counted(len(encoder.features), 'encoded column')} single out more than "
                f"{guards.MOST_BLANKED_SHARE:.0%} of the {counted(len(self._training), 'training row')}, so that sums "
                "over them would show the other party's data for those rows.",
                f"Train on more common rows, or leave columns out with {spell('ignore')}.",
            )
        design, blanked = guarded
        if blanked:
            self._report.notes.append(
                f"This party's columns singled out {counted(blanked, 'training row')}, "
                "for which their means were used instead."
            )
        return design

    def _model(
        self, encoder: Encoder, fit: fitting.Fit, classes: Classes | None, mean: float = 0, unit: float = 1
    ) -> Model:
        weights, intercept = fit.weights * unit, fit.intercept * unit + mean
        model = Model.of(self._kind.name, encoder, weights, intercept, classes, fit.passes, fit.converged)
        self._report.converged, self._report.columns = fit.converged, model.describe()
        return model


def _rows_in_bins(encoder: Encoder) -> list[np.ndarray]:
    return [np.array(column.rows) for column in encoder.columns if isinstance(column, Bins)]
