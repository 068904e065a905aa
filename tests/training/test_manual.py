"""Runs the examples of training by row as they are printed."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.guides import blocks, follow
from support.training import pooled

from blindalign.training import Model

MANUAL, GUIDE = "docs/training.md", "docs/guides/by-row.md"
PEOPLE = pooled(rows=600).rename({"y": "default"}).with_row_index("id", 1000)


def test_the_printed_model_loads(tmp_path):
    (tmp_path / "model.json").write_text(blocks(MANUAL, "json", "The model's file")[0])
    assert Model.load(tmp_path / "model.json").features == ["age", "balance"]


def test_the_neural_network_learns_what_no_line_can():
    found = {}
    exec(blocks(MANUAL, "python", "A model of your own")[0], found)
    assert found["result"].converged and found["accuracy"] > 0.95
    for learner in found["learners"].values():
        assert all(map(np.array_equal, learner.get_parameters(), found["result"].parameters))


def test_aligning_first_counts_the_common_samples_once(parties, tmp_path):
    PEOPLE[:400].write_csv(tmp_path / "north.csv")
    PEOPLE[200:].write_csv(tmp_path / "south.csv")
    follow(parties, MANUAL, "Align, then train")
    features = PEOPLE.drop("id", "default").to_numpy()
    once = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10)).fit(features, PEOPLE["default"])
    scored = pl.read_csv(tmp_path / "scored.csv")
    assert scored["probability"].to_numpy() == pytest.approx(once.predict_proba(features[200:])[:, 1], abs=1e-4)
    assert len({(tmp_path / f"{name}.json").read_text() for name in ("hub", "north", "south")}) == 1


def test_the_guide_runs_as_printed(parties, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    making, scoring = blocks(GUIDE, "python")
    exec(making, {})
    follow(parties, GUIDE)
    found = {}
    exec(scoring, found)
    assert found["chances"].tolist() == pytest.approx(pl.read_csv("scored.csv")["probability"].to_list())
    assert len({(tmp_path / f"{name}.json").read_text() for name in ("hub", "north", "south", "west")}) == 1
    assert "Weight of evidence" in (tmp_path / "west.html").read_text()
