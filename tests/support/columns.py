"""Two parties with different columns, in one process: `bank` has the label, and `telco` is its partner."""

from dataclasses import dataclass

import numpy as np
from support.memory import run_together

from blindalign.progress import Progress
from blindalign.reports import Report
from blindalign.training.by_column.halves import Half
from blindalign.training.by_column.joint import Joint
from blindalign.training.columns.cells import Cells
from blindalign.training.evaluation import held_out
from blindalign.training.models import KINDS


def outcomes(bank, telco, tap=None):
    """What each of two functions of a Session returned or raised."""
    results = run_together({"bank": bank, "telco": telco}, {"bank": None, "telco": None}, tap=tap)
    return results["bank"], results["telco"]


def succeeded(results):
    for result in sorted(results, key=lambda each: getattr(each, "fault", "") == "peer"):
        if isinstance(result, BaseException):
            raise result
    return results


def channel_of(session):
    return next(iter(session.channels.values()))


def cells(matrix):
    return Cells([f"x{place}" for place in range(matrix.shape[1])], np.array(matrix, np.float64, order="F"))


def labels_for(scores, random):
    return (random.logistic(size=len(scores)) < scores).astype(float)


@dataclass
class Side:
    half: Half
    report: Report
    progress: Progress

    def encoded(self, matrix):
        return self.half.part.encoder.encode(cells(matrix))

    def scores(self, matrix):
        return self.half.part.scores(cells(matrix))


def attempt(ours, theirs, labels, model="logistic", holdout=0.0, tap=None):
    """Train on matrices whose rows are aligned already. Gives each party's Side, or its error."""
    held = held_out(len(labels), holdout)

    def play(session, matrix, leads):
        report, progress = Report(), Progress()
        joint = Joint(session, KINDS[model], cells(matrix[~held]), cells(matrix[held]), progress, report, 2**31)
        return Side(joint.lead(labels[~held], labels[held], None) if leads else joint.follow(), report, progress)

    return outcomes(lambda session: play(session, ours, True), lambda session: play(session, theirs, False), tap)


def train(*arguments, **options):
    return succeeded(attempt(*arguments, **options))
