"""What a block tells about one key column, and the decisions that only the whole column can make."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

#: How many rows a message names.
EXAMPLES = 3


class Seen(Enum):
    """What is counted. A question is answered from these counts."""

    FILLED = auto()
    WHOLE_FLOAT = auto()
    ROUNDED = auto()
    INEXACT_FLOAT = auto()
    INVALID = auto()
    TIME_OF_DAY = auto()
    NOT_TEXT = auto()
    NOT_UUID = auto()
    DAY_FIRST = auto()
    MONTH_FIRST = auto()
    EITHER_FIRST = auto()


Question = Callable[[Counter[Seen]], bool]


def all_whole_floats(counts: Counter[Seen]) -> bool:
    return counts[Seen.WHOLE_FLOAT] == counts[Seen.FILLED]


def all_midnights(counts: Counter[Seen]) -> bool:
    return not counts[Seen.TIME_OF_DAY]


def all_text(counts: Counter[Seen]) -> bool:
    return not counts[Seen.NOT_TEXT]


def all_uuids(counts: Counter[Seen]) -> bool:
    return not counts[Seen.NOT_UUID]


def day_first(counts: Counter[Seen]) -> bool:
    return not counts[Seen.MONTH_FIRST]


@dataclass
class Survey:
    """Counts and the first rows counted, for one column of a block or of the whole table."""

    #: The whole column's answers, where they are known.
    settled: Mapping[Question, bool] = field(default_factory=dict)
    #: The answers that this block's digests rest on.
    assumed: dict[Question, bool] = field(default_factory=dict)
    counts: Counter[Seen] = field(default_factory=Counter)
    examples: dict[Seen, list[int]] = field(default_factory=dict)

    def count(self, seen: Seen, rows: np.ndarray) -> int:
        """Count the rows of a mask."""
        self.counts[seen] = found = int(np.count_nonzero(rows))
        if found:
            self.examples[seen] = np.flatnonzero(rows)[:EXAMPLES].tolist()
        return found

    def answer(self, question: Question) -> bool:
        """The whole column's answer if it is known, or else what this block's counts suggest."""
        self.assumed[question] = self.settled.get(question, question(self.counts))
        return self.assumed[question]

    def agrees_with(self, whole: "Survey") -> bool:
        return all(whole.settled[question] == answer for question, answer in self.assumed.items())


def settle(surveys: Iterable[tuple[int, Survey]]) -> Survey:
    """The whole column's survey and answers, from each block's first position and survey, in order."""
    whole = Survey()
    questions: set[Question] = set()
    for start, survey in surveys:
        whole.counts.update(survey.counts)
        questions.update(survey.assumed)
        for seen, rows in survey.examples.items():
            whole.examples[seen] = (whole.examples.get(seen, []) + [start + row for row in rows])[:EXAMPLES]
    whole.settled = {question: question(whole.counts) for question in questions}
    return whole
