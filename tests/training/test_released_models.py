"""A model's file exactly as the first release wrote it, with the probabilities that that release gave."""

import json

import numpy as np
import polars as pl
import pytest
from support.training import fit, pooled, skewed

from blindalign import InputError
from blindalign.training import Model, predict

FILE = """{
  "format": "blindalign model",
  "version": 1,
  "model": "logistic",
  "features": [
    "age",
    "balance"
  ],
  "coef": [
    -0.05763318377929845,
    0.0003603986829733667
  ],
  "intercept": 2.6623649386240444,
  "classes": [
    "paid",
    "lost"
  ],
  "rounds": 11,
  "converged": true
}
"""
ROWS = [{"age": 30, "balance": 1250.5}, {"age": 71, "balance": 0}]
PROBABILITIES = [0.7996403365180291, 0.1931624020719201]


@pytest.fixture
def released(tmp_path):
    (tmp_path / "model.json").write_text(FILE)
    return tmp_path / "model.json"


def test_it_loads_whole_and_scores_the_same(released):
    assert Model.load(released).to_json().decode() == FILE
    assert predict(released, ROWS) == pytest.approx(PROBABILITIES, rel=1e-14)


def test_it_has_nothing_to_put_in_an_empty_cell(released):
    with pytest.raises(InputError, match=r"(?s)'balance' is empty in row 2.*train the model again"):
        predict(released, [ROWS[0], {"age": 40, "balance": None}])


@pytest.mark.filterwarnings("ignore:Training did not converge")
def test_it_serves_as_the_base_of_a_run_with_empty_cells_and_a_new_category(released):
    table = pl.DataFrame(ROWS * 30 + [{"age": 50, "balance": None}] * 30)
    table = table.with_columns(y=np.resize(["paid", "lost"], 90), plan=np.resize(["a", "b", "b"], 90))
    each = {"classes": "paid,lost", "category": "plan"}
    model = fit("logistic", [table, table], each, init=released, rounds=1).model
    assert model.features == ["age", "balance", "balance is empty", "plan = a", "plan = b"]
    assert predict(model, table[:2]) == pytest.approx(PROBABILITIES)


def test_a_model_of_plain_numbers_keeps_the_fields_and_their_meaning():
    frame = pooled()
    model = fit("logistic", skewed(frame)).model
    stored = json.loads(model.to_json())
    assert list(stored) == [*json.loads(FILE), "means"] and stored["version"] == 1
    scores = frame.select(stored["features"]).to_numpy() @ stored["coef"] + stored["intercept"]
    assert predict(model, frame) == pytest.approx(1 / (1 + np.exp(-scores)))
    assert predict(model, frame.with_columns(x1=None)) == pytest.approx(
        predict(model, frame.with_columns(pl.mean("x1")))
    )
