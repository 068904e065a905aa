"""Whole runs on tables with categories and empty cells: the models, the held-out figures and the stopping rule."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, r2_score, roc_auc_score, roc_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.training import CATEGORIES, exit_codes, fit, guest, loans, outcomes, pooled, skewed

from blindalign.tables.opening import open_source
from blindalign.training import Model, predict
from blindalign.training.columns.cells import CellOptions
from blindalign.training.columns.reading import choose_columns, read_table
from blindalign.training.evaluation import fit_alone
from blindalign.training.models import KINDS

EACH = {"category": CATEGORIES}
SEEN, NEW = loans(6000), loans(3000, seed=1)


def cells_of(frame):
    source = open_source(frame)
    return read_table(source, choose_columns(source, "y", category=CATEGORIES), CellOptions())


def thirds(frame):
    return [frame[start::3] for start in range(3)]


SPLITS = {"evenly": thirds, "by label": skewed, "by region": lambda frame: list(frame.sort("region").iter_slices(2000))}


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("kind", KINDS)
def test_any_split_gives_the_model_of_the_pooled_rows(kind, split):
    table = cells_of(SEEN)
    ours, whole = fit(kind, SPLITS[split](SEEN), EACH).model, fit_alone(KINDS[kind], table.cells, table.labels)
    assert ours.converged and ours.features == whole.features
    assert predict(ours, NEW) == pytest.approx(predict(whole, NEW), abs=1e-4)
    learner = LogisticRegression(tol=1e-10, max_iter=5000) if KINDS[kind].has_classes else LinearRegression()
    theirs = make_pipeline(StandardScaler(), learner).fit(ours.encoder.encode(table.cells), table.labels)
    features = ours.encoder.encode(cells_of(NEW).cells)
    expected = theirs.predict_proba(features)[:, 1] if KINDS[kind].has_classes else theirs.predict(features)
    assert predict(ours, NEW) == pytest.approx(expected, abs=1e-3)


def test_a_scorecard_learns_a_bend_and_its_points_add_up_to_the_odds():
    line, result = fit("logistic", thirds(SEEN), EACH).model, fit("scorecard", thirds(SEEN), EACH)
    assert roc_auc_score(NEW["y"], predict(result.model, NEW)) > roc_auc_score(NEW["y"], predict(line, NEW)) + 0.03
    cells, columns = cells_of(NEW).cells, result.report.columns
    assert [column["name"] for column in columns] == SEEN.columns[:-1]
    assert all(sum(each["rows"] for each in column["bins"]) == len(SEEN) for column in columns)
    (note,) = [note for note in result.report.notes if "points" in note]
    points = float(note.split()[4]) + sum(
        np.array([each["points"] for each in described["bins"]])[column.places(cells)]
        for column, described in zip(result.model.encoder.columns, columns, strict=True)
    )
    chance = predict(result.model, NEW)
    assert points == pytest.approx(600 + 20 * np.log2((1 - chance) / chance / 50), abs=0.4)


@pytest.mark.parametrize("kind", ["logistic", "scorecard"])
def test_parties_may_save_the_same_columns_in_different_ways(kind, tmp_path):
    first, second, third = tables = thirds(SEEN)
    german = second.with_columns(pl.col("owner").replace_strict({True: "WAHR", False: "FALSCH"}))
    german.select(reversed(german.columns)).write_csv(
        tmp_path / "b.csv", separator=";", decimal_comma=True, null_value="NULL"
    )
    grouped = pl.Series([None if value is None else f"{value:,.2f}" for value in third["income"]])
    third.with_columns(pl.col("grade").cast(float), pl.col("owner").cast(int), income=grouped).write_excel(
        tmp_path / "c.xlsx"
    )
    expected, found = (
        fit(kind, tables, EACH).model,
        fit(kind, [first.to_pandas(), tmp_path / "b.csv", tmp_path / "c.xlsx"], EACH).model,
    )
    assert found.features == expected.features and found.coef == pytest.approx(expected.coef, rel=1e-6)
    assert predict(found, tmp_path / "b.csv") == pytest.approx(predict(expected, second))


def every_fifth(frame, by_class):
    return (frame["y"].rank("ordinal") if by_class else pl.int_range(1, len(frame) + 1, eager=True)) % 5 == 0


@pytest.mark.parametrize("kind", KINDS)
def test_held_out_figures_are_those_of_the_held_out_rows(kind):
    tables, classes = thirds(SEEN), KINDS[kind].has_classes
    results = outcomes(kind, *(guest(table, **EACH) for table in tables), holdout=0.2)
    model, metric, name = results[0].model, roc_auc_score if classes else r2_score, "auc" if classes else "r2"
    held = [table.filter(every_fifth(table, classes)) for table in tables]
    kept = [table.filter(~every_fifth(table, classes)) for table in tables]
    assert model.coef == pytest.approx(fit(kind, kept, EACH).model.coef, rel=1e-4, abs=1e-8)
    everyone, shared = pl.concat(held), results[0].report.metrics
    assert shared["holdout_rows"] == 1200 and set(shared) <= {"holdout_rows", "auc", "ks", "roc", "r2"}
    assert shared[name] == pytest.approx(metric(everyone["y"], predict(model, everyone)), abs=1e-3 if classes else 1e-9)
    if classes:
        false, true, _ = roc_curve(everyone["y"], predict(model, everyone))
        assert shared["ks"] == pytest.approx((true - false).max(), abs=0.015)
        assert (shared["roc"][0], shared["roc"][-1]) == ([0, 0], [1, 1])
        assert np.trapezoid(*np.array(shared["roc"]).T[::-1]) == pytest.approx(shared["auc"], abs=2e-3)
    for result, own, rows in zip(results[1:], held, map(cells_of, kept), strict=True):
        metrics, alone = result.report.metrics, fit_alone(KINDS[kind], rows.cells, rows.labels)
        assert metrics.items() >= shared.items() and metrics["own_holdout_rows"] == 400
        assert metrics[f"{name}_own"] == pytest.approx(metric(own["y"], predict(model, own)))
        assert metrics[f"{name}_alone"] == pytest.approx(metric(own["y"], predict(alone, own)))


def test_labels_that_repeat_every_fifth_row_still_give_a_figure():
    frame = pooled().with_columns(y=(pl.int_range(pl.len()) % 5 == 4).cast(int))
    assert "auc" in fit("logistic", [frame, frame], holdout=0.2).report.metrics


def test_held_out_rows_that_give_no_figure_say_why():
    hub, north, *_ = outcomes("logistic", *map(guest, skewed(pooled())), holdout=0.05)
    assert hub.report.metrics == {"holdout_rows": 0} and "no guest has 20" in hub.report.notes[-1]
    assert "auc_own" not in north.report.metrics and "own held-out rows give no figure" in north.report.notes[-1]


def test_a_holdout_may_not_leave_a_guest_too_few_rows():
    results = outcomes("logistic", guest(pooled()), guest(pooled()[:22]), holdout=0.2)
    assert exit_codes(results) == [3, 3, 2] and "18 rows left" in str(results[2])


def test_parties_must_name_the_same_categories():
    table = SEEN.drop("region")[:200]
    results = outcomes("logistic", guest(table, category="grade"), guest(table))
    assert exit_codes(results) == [3, 3, 3] and all("only north has 'grade'" in str(each) for each in results)


def test_a_run_with_no_column_left_says_so():
    results = outcomes("scorecard", guest(pooled(rows=50)), guest(pooled(rows=50)))
    assert exit_codes(results) == [3, 3, 3] and all("No column is left" in str(each) for each in results)


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_with_an_encoder_survives_its_file_and_serves_as_a_base(kind, tmp_path):
    first, second, third = tables = thirds(SEEN)
    cold = fit(kind, tables, EACH).model
    (tmp_path / "m.json").write_bytes(cold.to_json())
    assert cold.version == 2 and Model.load(tmp_path / "m.json") == cold
    warm = outcomes(kind, guest(first, **EACH), guest(second, init=tmp_path / "m.json", **EACH), guest(third, **EACH))
    assert warm[0].model.rounds == 1 < cold.rounds


def test_five_positives_in_half_a_million_rows_reach_the_optimum():
    rng = np.random.default_rng(0)
    features, labels = rng.normal(size=(500_000, 3)), np.arange(500_000) % 100_000 == 0
    features[labels] += [2, -1, 0]
    frame = pl.DataFrame(features, orient="row").with_columns(y=labels)
    result = fit("logistic", [frame[:200_000], frame[200_000:]])
    # Newton's step from the model tells how far the optimum is.
    scaled = np.column_stack(
        [(features - result.scaling.means[:-1]) / result.scaling.spreads[:-1], np.ones(len(frame))]
    )
    chance, weights = predict(result.model, frame), np.append(result.model.coef * result.scaling.spreads[:-1], 0)
    curvature = (scaled.T * chance * (1 - chance)) @ scaled + np.diag([1, 1, 1, 0])
    assert result.converged and np.abs(np.linalg.solve(curvature, (chance - labels) @ scaled + weights)).max() < 1e-3
    assert log_loss(labels, chance) < result.report.losses[0]


@pytest.mark.parametrize(("longest", "unit"), [(3, 1), (60, 1), (3600, 1), (300, 1000)])
def test_the_difference_of_two_columns_of_epoch_times_is_found(longest, unit):
    rng = np.random.default_rng(0)
    start, lasted = rng.integers(1_400_000_000, 1_700_000_000, 3000) * unit, rng.integers(0, longest, 3000)
    frame = pl.DataFrame({"start": start, "end": start + lasted, "y": lasted / lasted.std() + rng.normal(size=3000)})
    model = fit("linear", skewed(frame)).model
    best = LinearRegression().fit(np.column_stack([start / 1e8 / unit, lasted]), frame["y"])
    assert model.converged and model.rounds < 10
    assert predict(model, frame) == pytest.approx(best.predict(np.column_stack([start / 1e8 / unit, lasted])), abs=1e-4)


def test_columns_that_depend_on_each_other_exactly_share_their_weight():
    frame = pooled("linear").with_columns(twin=pl.col("x1"))
    model = fit("linear", skewed(frame)).model
    assert model.coef[1] == pytest.approx(model.coef[4], rel=1e-4)


def test_more_features_than_are_whitened_still_converge(monkeypatch):
    frame = pooled("linear")
    expected = fit("linear", skewed(frame)).model
    monkeypatch.setattr("blindalign.training.fitting.regression.MOST_WHITENED", 2)
    model = fit("linear", skewed(frame)).model
    assert model.converged and model.rounds > expected.rounds and model.coef == pytest.approx(expected.coef, rel=1e-6)
