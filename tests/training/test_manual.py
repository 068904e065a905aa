"""Runs the examples of docs/training.md as they are printed."""

import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.training import pooled

from blindalign.training import Model

MANUAL = (Path(__file__).parents[2] / "docs" / "training.md").read_text()
PEOPLE = pooled(rows=600).rename({"y": "default"}).with_row_index("id", 1000)


def blocks(heading, language):
    section = re.split(r"\n##+ ", MANUAL.split(f"# {heading}\n")[1])[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


def type_in(parties, block):
    """Start each line's command, a guest's once its invite is there, and wait for them all."""
    for line in block.replace("\\\n", "").splitlines():
        prompt, program, *words = shlex.split(line)
        assert program == "blindalign"
        if "--invite-file" in words:
            invite = parties.folder / words[words.index("--invite-file") + 1]
            parties.started[-1].wait_for(invite.exists, "an invite")
        parties.start(prompt.rstrip("$"), *words)
    assert not any(parties.finish()), [party.said for party in parties.started]


def test_the_printed_model_loads(tmp_path):
    (tmp_path / "model.json").write_text(blocks("The model", "json")[0])
    assert Model.load(tmp_path / "model.json").features == ["age", "balance"]


def test_the_neural_network_learns_what_no_line_can():
    found = {}
    exec(blocks("A model of your own", "python")[0], found)
    assert found["result"].converged and found["accuracy"] > 0.95
    for learner in found["learners"].values():
        assert all(map(np.array_equal, learner.get_parameters(), found["result"].parameters))


def test_aligning_first_counts_the_common_samples_once(parties, tmp_path):
    PEOPLE[:400].write_csv(tmp_path / "north.csv")
    PEOPLE[200:].write_csv(tmp_path / "south.csv")
    for block in blocks("Align, then train", "console"):
        type_in(parties, block)
    features = PEOPLE.drop("id", "default").to_numpy()
    once = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10)).fit(features, PEOPLE["default"])
    scored = pl.read_csv(tmp_path / "scored.csv")
    assert scored["probability"].to_numpy() == pytest.approx(once.predict_proba(features[200:])[:, 1], abs=1e-4)
    assert len({(tmp_path / f"{name}.json").read_text() for name in ("hub", "north", "south")}) == 1


def test_aligned_outputs_feed_a_learner_that_splits_by_column(parties, tmp_path, monkeypatch):
    PEOPLE[:500].select("id", "x0", "default").write_csv(tmp_path / "bank.csv")
    PEOPLE[100:].select("id", "x1", "x2", "x3").reverse().write_csv(tmp_path / "telco.csv")
    type_in(parties, *blocks("Different columns", "console"))
    monkeypatch.chdir(tmp_path)
    found = {}
    exec(blocks("Different columns", "python")[0], found)
    features, labels = PEOPLE[100:500].drop("id", "default").to_numpy(), PEOPLE[100:500]["default"]
    joined = make_pipeline(StandardScaler(), LogisticRegression()).fit(features, labels).decision_function(features)
    assert roc_auc_score(found["labels"], found["scores"]) == pytest.approx(roc_auc_score(labels, joined), abs=0.005)
