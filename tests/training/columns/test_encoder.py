import numpy as np
import polars as pl
import pytest

from blindalign.training.columns.cells import Cells
from blindalign.training.columns.encoder import Encoder, Flag, Number
from blindalign.training.columns.evidence import count_positives, weigh
from blindalign.training.columns.fitting import MOST_CATEGORIES, fit_encoder

RNG = np.random.default_rng(0)


def numbers(values):
    return Cells(["x"], np.array(values, float)[:, None])


def texts(values):
    return Cells(["x"], np.full((len(values), 1), np.nan), {0: pl.Series(values, dtype=pl.String)})


@pytest.mark.parametrize(("empty", "features"), [(19, ["x"]), (20, ["x", "x is empty"])])
def test_empty_cells_get_the_mean_and_with_20_rows_an_indicator(empty, features):
    encoder = fit_encoder(numbers([1, 4] * 20 + [np.nan] * empty), False).encoder
    assert encoder.features == features
    assert encoder.encode(numbers([7, np.nan])).tolist() == [[7, 0][: len(features)], [2.5, 1][: len(features)]]


def test_rare_and_unseen_values_share_an_indicator():
    encoder = fit_encoder(texts(["a"] * 30 + ["b"] * 20 + ["c"] * 19 + ["d"] + [None] * 20), False).encoder
    assert encoder.features == ["x = a", "x = b", "x is empty", "x is rare"]
    new = texts(["b", "c", "never", None])
    assert encoder.encode(new).argmax(axis=1).tolist() == [1, 3, 3, 2]
    assert encoder.unseen(new).tolist() == [False, True, True, False]


def test_too_few_rare_values_score_as_the_mean():
    encoder = fit_encoder(texts(["a"] * 60 + ["b"] * 20 + ["c"] * 19), False).encoder
    assert encoder.encode(texts(["c", None, "a"])).tolist() == [[0.75, 0.25], [0.75, 0.25], [1, 0]]


@pytest.mark.parametrize("binned", [False, True])
@pytest.mark.parametrize(
    "cells",
    [
        texts([f"name {n}" for n in range(300)]),
        texts(["a"] * 297 + ["b"] * 3),
        numbers([5] * 300),
        numbers([np.nan] * 297 + [1, 2, 3]),
    ],
)
def test_a_column_with_nothing_left_is_dropped_with_a_note(cells, binned):
    fitted = fit_encoder(cells, binned)
    assert not fitted.encoder.columns and "'x'" in fitted.notes[0]


def test_only_the_commonest_of_very_many_values_are_kept():
    fitted = fit_encoder(texts([f"v{n}" for n in range(1010)] * 20 + ["v1009"]), False)
    (column,) = fitted.encoder.columns
    assert len(column.values) == MOST_CATEGORIES and "v1009" in column.values and column.marks_rare and fitted.notes


def test_clips_and_flags():
    encoder = Encoder([Number("x", 1.0, low=0.0, high=2.0), Flag("x", 5.0, 0.1, True)])
    assert encoder.encode(numbers([5, -1, np.nan])).tolist() == [[2, 0, 0], [0, 1, 0], [1, 0.1, 1]]


SHAPES = {
    "normal": RNG.normal(size=8000),
    "cents": RNG.lognormal(6, 2, 8000).round(2),
    "whole": RNG.integers(18, 900, 8000),
    "epoch": 1.7e9 + RNG.integers(0, 10**4, 8000),
    "tiny": RNG.normal(size=8000) * 1e-12,
    "outlier": np.append(RNG.random(7999), 1e15),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_bins_are_quantiles_and_no_edge_is_a_value(shape):
    values = SHAPES[shape]
    (column,) = fit_encoder(numbers(values), True).encoder.columns
    assert column.rows == np.bincount(column.places(numbers(values))).tolist()
    assert len(column.rows) == 16 and 440 <= min(column.rows) <= max(column.rows) <= 560
    assert not np.isin(column.edges, values).any()


@pytest.mark.parametrize("seed", range(30))
def test_no_bin_is_small_whatever_the_ties(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(150, 4000))
    values = np.where(rng.random(size) < rng.random(), rng.integers(3), rng.exponential(5, size).round(seed % 12))
    values[rng.random(size) < 0.1] = np.nan
    for column in fit_encoder(numbers(values), True).encoder.columns:
        assert min(column.rows) >= 100 and len(column.edges) < 16 and not np.isin(column.edges, values).any()


def test_each_common_value_of_a_count_has_its_own_bin():
    (column,) = fit_encoder(numbers([0] * 5000 + [1] * 700 + [2] * 150 + [7] * 5), True).encoder.columns
    assert (column.edges, column.rows) == ([0.5, 1.5], [5000, 700, 155])


def test_weights_of_evidence_and_the_information_value():
    cells, labels = texts(["a"] * 200 + ["b"] * 100), np.repeat([1.0, 0, 1, 0], [20, 180, 100, 0])
    fitted = fit_encoder(cells, True)
    (column,) = weigh(fitted.encoder, fitted.rows, count_positives(fitted.encoder, cells, labels)).columns
    good, bad = np.array([180.5, 0.5]) / 181, np.array([20.5, 100.5]) / 121
    assert column.evidence == pytest.approx(np.log(good / bad), abs=1e-6)
    assert column.information_value == pytest.approx((good - bad) @ np.log(good / bad), abs=1e-6)
    assert Encoder([column]).encode(texts(["b", "new"])).ravel().tolist() == [column.evidence[1], 0]
    assert weigh(fitted.encoder, fitted.rows, [np.array([20, 103.7])]).columns == [column]
