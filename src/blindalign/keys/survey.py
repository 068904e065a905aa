"""What a block tells about one key column, and the decisions that only the whole column can make.

Blocks are read in parallel, so each guesses the answers from its own rows. `alignment.acquire` then answers each
question from all blocks, and has those read again that guessed otherwise. So no key depends on its block.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import numpy as np

#: How many rows a message names.
EXAMPLES = 3
#: So many long numbers do not all end in zeros by chance.
LEAST_CUT = 20


class Seen(Enum):
    """What is counted."""

    KEPT = auto()
    MARKER = auto()
    STRAY = auto()
    #: A value that could not be stray.
    ORDINARY = auto()
    NOT_WHOLE = auto()
    ROUNDED = auto()
    MASKED = auto()
    LONG = auto()
    CUT = auto()
    INEXACT_FLOAT = auto()
    INVALID = auto()
    TIME_OF_DAY = auto()
    NOT_TEXT = auto()
    NOT_16_BYTES = auto()
    UUID = auto()
    NOT_UUID = auto()
    DAY_FIRST = auto()
    MONTH_FIRST = auto()
    EITHER_FIRST = auto()


class Question(Enum):
    """In the order in which a column's rules ask them, so that an answer can change only those after it."""

    ALL_MIDNIGHTS = auto()
    ALL_TEXT = auto()
    UUIDS = auto()
    #: Answered by `strays`, from another look at the column. Blocks guess None.
    STRAYS = auto()
    ALL_CUT = auto()
    ALL_WHOLE = auto()
    DAY_FIRST = auto()


Answers = Mapping[Question, Any]


@dataclass
class Survey:
    """Counts and the first rows counted, for one column of a block or of the whole table."""

    #: The whole column's answers, where they are known.
    settled: Answers = field(default_factory=dict)
    #: The answers that this block's digests rest on.
    assumed: dict[Question, Any] = field(default_factory=dict)
    counts: Counter[Seen] = field(default_factory=Counter)
    examples: dict[Seen, list[int]] = field(default_factory=dict)
    #: Some distinct numbers that are CUT.
    cut: set[bytes] = field(default_factory=set, repr=False)

    def count(self, seen: Seen, rows: np.ndarray) -> int:
        """Count some rows, given as a mask or as ascending indices."""
        rows = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        if len(rows):
            self.counts[seen] += len(rows)
            self.examples[seen] = sorted(self.examples.get(seen, []) + rows[:EXAMPLES].tolist())[:EXAMPLES]
        return len(rows)

    def answer(self, question: Question) -> Any:
        """The whole column's answer if it is known, or else this block's guess."""
        self.assumed[question] = self.settled[question] if question in self.settled else self.suggests(question)
        return self.assumed[question]

    def suggests(self, question: Question) -> bool | None:
        """The answer that these counts give."""
        counts = self.counts
        return {
            Question.ALL_MIDNIGHTS: not counts[Seen.TIME_OF_DAY],
            Question.ALL_TEXT: not counts[Seen.NOT_TEXT],
            # One MD5 hash in eight looks like a UUID, and a table of UUIDs may have a few hand-made ones.
            Question.UUIDS: not counts[Seen.NOT_16_BYTES] and counts[Seen.UUID] >= 4 * counts[Seen.NOT_UUID],
            Question.ALL_CUT: counts[Seen.CUT] == counts[Seen.LONG] and len(self.cut) >= LEAST_CUT,
            Question.ALL_WHOLE: not counts[Seen.NOT_WHOLE],
            Question.DAY_FIRST: not counts[Seen.MONTH_FIRST],
        }.get(question)


def combined(surveys: Iterable[tuple[int, Survey]], settled: Answers) -> Survey:
    """The whole column's survey, from each block's first position and survey, in order."""
    whole = Survey(settled)
    for start, survey in surveys:
        whole.counts.update(survey.counts)
        if len(whole.cut) < LEAST_CUT:
            whole.cut |= survey.cut
        for seen, rows in survey.examples.items():
            whole.examples[seen] = (whole.examples.get(seen, []) + [start + row for row in rows])[:EXAMPLES]
    return whole
