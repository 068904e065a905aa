"""The joint model against scikit-learn's on the encoded columns pooled, and its figures against the true ones."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score, roc_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.columns import channel_of, labels_for, outcomes, succeeded, train

from blindalign.training.by_column.protocol import evaluation, fitting, products
from blindalign.training.by_column.protocol.products import Products
from blindalign.training.evaluation import held_out


def table(shape, model):
    random = np.random.default_rng(3)
    rows = {"rare": 64_000, "separable": 600}.get(shape, 2000)
    columns = random.normal(size=(rows, 2 if shape == "rare" else 8))
    if shape == "alike":
        columns[:, 4:] = columns[:, :4] + columns[:, 4:] * [0, 0.05, 0.1, 0.3]
    scores = columns @ np.linspace(0.9, -0.7, columns.shape[1])
    scores = {"rare": scores - 7.5, "separable": 12 * scores}.get(shape, scores)
    labels = 5000 + 300 * (scores + random.normal(size=rows)) if model == "linear" else labels_for(scores, random)
    if shape == "untidy":
        columns = np.exp(columns) * np.logspace(-6, 9, 8) + [0, 1e6, 0, 0, 0, 0, 0, 1e12]
        columns[random.random(columns.shape) < 0.05] = np.nan
    split = 0 if shape == "label only" else columns.shape[1] // 2
    return columns[:, :split], columns[:, split:], labels


def joint_and_pooled(shape, model, holdout=0.2):
    ours, theirs, labels = table(shape, model)
    bank, telco = train(ours, theirs, labels, model, holdout)
    held, pooled = held_out(len(labels), holdout), np.hstack([bank.encoded(ours), telco.encoded(theirs)])
    estimator = LinearRegression() if model == "linear" else LogisticRegression(tol=1e-8, max_iter=1000)
    reference = make_pipeline(StandardScaler(), estimator).fit(pooled[~held], labels[~held])
    expected = (reference.predict if model == "linear" else reference.decision_function)(pooled[held])
    scores = bank.scores(ours[held]) + bank.half.partner_factor * telco.scores(theirs[held])
    assert bank.report.converged and telco.report.converged
    return bank, scores, expected, labels[held]


@pytest.mark.parametrize(
    ("shape", "model"),
    [
        *((shape, "logistic") for shape in ("plain", "alike", "separable", "untidy", "label only")),
        *((shape, "linear") for shape in ("plain", "alike", "untidy", "label only")),
        ("plain", "scorecard"),
        ("untidy", "scorecard"),
    ],
)
def test_the_model_is_the_pooled_one_and_its_figure_the_true_one(shape, model):
    bank, scores, expected, labels = joint_and_pooled(shape, model)
    metric, name = (r2_score, "r2") if model == "linear" else (roc_auc_score, "auc")
    assert metric(labels, scores) == pytest.approx(metric(labels, expected), abs=0.002)
    assert bank.report.metrics[name] == pytest.approx(metric(labels, scores), abs=0.003)
    assert bank.report.metrics["holdout_rows"] == len(labels)
    if shape in ("plain", "label only"):
        assert np.abs(scores - expected).max() < (0.01 if shape == "plain" else 0.1) * expected.std()
        assert bank.report.metrics[f"{name}_alone"] < bank.report.metrics[name] - 0.05
        assert bank.half.part.rounds <= 8


def test_one_positive_in_a_thousand_at_the_precision_of_a_million_rows(monkeypatch):
    from blindalign.training.by_column.protocol import gradients

    precision = gradients.precision
    monkeypatch.setattr(gradients, "precision", lambda _, *rest: precision(2**20, *rest))
    bank, scores, expected, labels = joint_and_pooled("rare", "logistic", 0.1)
    assert labels.mean() < 0.002
    assert roc_auc_score(labels, scores) == pytest.approx(roc_auc_score(labels, expected), abs=0.002)
    assert np.abs(scores - expected).max() < 0.1
    assert list(bank.report.metrics) == ["holdout_rows"]
    assert "There is no AUC: the rarer class has" in bank.report.notes[-1]


def test_two_primes_give_the_same_model(monkeypatch):
    monkeypatch.setattr(products, "MOST_ROWS_FOR_ONE_PRIME", 0)
    bank, scores, expected, labels = joint_and_pooled("plain", "scorecard")
    assert np.abs(scores - expected).max() < 0.01
    assert bank.report.metrics["auc"] == pytest.approx(roc_auc_score(labels, scores), abs=0.001)


def test_a_fit_that_runs_out_of_passes_says_so(monkeypatch):
    monkeypatch.setattr(fitting, "MOST_PASSES", 2)
    for side in train(*table("plain", "logistic")):
        assert (side.half.part.rounds, side.half.part.converged, side.report.converged) == (2, False, False)
        assert side.progress.seconds_by_phase().keys() >= {"encoding", "training", "evaluating"}


def measured(a, b, labels):
    def bank(session):
        return evaluation.measure_classes(channel_of(session), Products(channel_of(session), 1, True), a, labels)

    def telco(session):
        evaluation.help_measure_classes(channel_of(session), Products(channel_of(session), 1, False), b)

    return succeeded(outcomes(bank, telco))[0]


@pytest.mark.parametrize("shape", ["smooth", "tied", "long tails"])
def test_the_auc_the_curve_and_ks_without_a_score(shape):
    random = np.random.default_rng(4)
    a, b = {
        "smooth": random.normal(size=(2, 1200)),
        "tied": random.integers(0, 3, (2, 1200)) * [[0.7], [0.4]],
        "long tails": np.minimum(random.lognormal(0, 2, (2, 1200)), 400) / 10,
    }[shape]
    labels = labels_for(a + b - 1, random)
    figures, (false, true, _) = measured(a, b, labels), roc_curve(labels, a + b)
    assert figures["auc"] == pytest.approx(roc_auc_score(labels, a + b), abs=0.003)
    assert figures["ks"] == pytest.approx(np.abs(true - false).max(), abs=0.025)
    curve = np.array(figures["roc"])
    assert (np.diff(curve, axis=0) >= 0).all() and curve[[0, -1]].tolist() == [[0, 0], [1, 1]]
    along = np.interp(curve.sum(axis=1), false + true, true)
    assert np.abs(curve[:, 1] - along).max() < 0.025


@pytest.mark.parametrize(
    ("rarer", "given"), [(0, []), (31, []), (32, ["auc"]), (127, ["auc"]), (128, ["auc", "ks", "roc"])]
)
def test_a_rarer_class_gives_fewer_figures(rarer, given):
    a, b = np.random.default_rng(5).normal(size=(2, 300))
    assert list(measured(a, b, (np.arange(300) < rarer).astype(float))) == given
