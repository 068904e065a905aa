import numpy as np
import pytest
from sklearn.metrics import r2_score, roc_auc_score, roc_curve

from blindalign.training.evaluation import ROC_POINTS, held_out, measure
from blindalign.training.models import KINDS


@pytest.mark.parametrize("seed", range(8))
def test_the_figures_are_scikit_learns_with_any_ties(seed):
    rng = np.random.default_rng(seed)
    labels = (rng.random(3000) < 0.5**seed / 2).astype(float)
    scores = (labels + rng.normal(size=3000)).round(seed % 4)
    found, (false, true, _) = measure(KINDS["logistic"], scores, labels), roc_curve(labels, scores)
    assert found["auc"] == pytest.approx(roc_auc_score(labels, scores))
    assert found["ks"] == pytest.approx(np.abs(true - false).max())
    assert (found["roc"][0], found["roc"][-1]) == ([0, 0], [1, 1]) and len(found["roc"]) <= ROC_POINTS + 1
    assert np.trapezoid(*np.array(found["roc"]).T[::-1]) == pytest.approx(found["auc"], abs=0.01)
    assert measure(KINDS["linear"], scores, labels) == {"r2": pytest.approx(r2_score(labels, scores))}


@pytest.mark.parametrize("kind", KINDS.values())
@pytest.mark.parametrize("rows", [0, 5])
def test_equal_labels_give_no_figure(kind, rows):
    assert measure(kind, np.arange(rows), np.ones(rows)) == {}


def test_held_out_rows_are_evenly_spaced():
    assert np.flatnonzero(held_out(16, 0.2)).tolist() == [4, 9, 14]
    assert [held_out(1000, fraction).sum() for fraction in (0, 0.07, 0.29, 0.9)] == [0, 70, 290, 900]
