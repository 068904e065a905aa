"""Answers the questions that only a whole key column can, and has those blocks read again that guessed otherwise."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from blindalign.alignment.rows.blocks import Block
from blindalign.crypto.sha256 import digest_rows
from blindalign.engines import Engine
from blindalign.keys.columns import KeyColumn, read_cells, values_of
from blindalign.keys.digests import LABEL, BlockSurvey, Recipe, digest_block
from blindalign.keys.forms import Scanned
from blindalign.keys.strays import FEW, Census, Strays, are_few
from blindalign.keys.survey import Answers, Question, Seen, Survey, combined
from blindalign.keys.texts import pack
from blindalign.keysets.distinct import distinct_keys
from blindalign.options import KeyOptions
from blindalign.tables.rows import Rows

Surveyed = tuple[Block, BlockSurvey]


def settle_columns(surveyed: list[Surveyed], recipe: Recipe, engine: Engine) -> list[Survey]:
    """Each column's survey, with its answers. The entries of `surveyed` are replaced as need be.

    No block of a clean table asks anything, so this costs it nothing.
    """
    answers: list[dict[Question, Any]] = [{} for _ in recipe.columns]

    def whole(column: int) -> Survey:
        return combined(((block.start, survey.columns[column]) for block, survey in surveyed), answers[column])

    def again(index: int) -> Surveyed:
        block = surveyed[index][0]
        digests, compared, survey = engine.split(3, digest_block, block.rows, recipe, tuple(answers), spill=True)
        return replace(block, digests=digests, compared=compared), engine.get(survey)

    for question in Question:
        wrong: set[int] = set()
        for place, column in enumerate(recipe.columns):
            assumed = [survey.columns[place].assumed for _, survey in surveyed]
            if guesses := {index: some[question] for index, some in enumerate(assumed) if question in some}:
                answer: Any = (survey := whole(place)).suggests(question)
                if question is Question.STRAYS and survey.counts[Seen.ORDINARY]:
                    answer = _find_strays(engine, [block for block, _ in surveyed], column, recipe.options, survey)
                answers[place][question] = answer
                wrong.update(index for index, guess in guesses.items() if guess != answer)
        for index, result in zip(sorted(wrong), engine.each(again, sorted(wrong)), strict=True):
            surveyed[index] = result
    return list(map(whole, range(len(recipe.columns))))


def _find_strays(
    engine: Engine, blocks: Sequence[Block], column: KeyColumn, options: KeyOptions, survey: Survey
) -> Strays | None:
    args = column, options, survey.settled
    census = reduce(operator.add, engine.each(lambda block: engine.run(_census, block.rows, *args), blocks))
    strays = census.proposal(typed=bool(column.rules and column.rules.holds))
    if strays is None or len(census.odd) <= FEW < len(census.ordinary):
        return strays

    def count(stray: bool) -> int:
        digests = [engine.split(1, _digests, block.rows, *args, strays, stray, spill=True)[0] for block in blocks]
        parts = [(some, block.start, block.count) for some, block in zip(digests, blocks, strict=True)]
        return distinct_keys(engine, parts).keys.size

    found = count(stray=True)
    # The rows bound the distinct keys, which often saves counting those.
    return (
        strays if are_few(found, sum(block.count for block in blocks)) and are_few(found, count(stray=False)) else None
    )


def _values(rows: Rows, column: KeyColumn, options: KeyOptions, answers: Answers) -> Scanned:
    survey = Survey(answers)
    return values_of(read_cells(rows, column, survey), column, options, survey)


def _census(rows: Rows, column: KeyColumn, options: KeyOptions, answers: Answers) -> Census:
    return Census.of(_values(rows, column, options, answers))


def _digests(
    rows: Rows, column: KeyColumn, options: KeyOptions, answers: Answers, strays: Strays, stray: bool
) -> list[np.ndarray]:
    """The digests of the values that would be stray, or of the others."""
    values = _values(rows, column, options, answers)
    chosen = np.zeros(len(rows), np.bool_)
    chosen[strays.rows(values)] = True
    return [digest_rows(LABEL, *pack([values.texts], chosen == stray))]
