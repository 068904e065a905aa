import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, mean_squared_error, r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.training import fit, guest, outcomes, pooled, skewed

from blindalign.training import Model, predict

KINDS = ["logistic", "linear"]


def reference(kind, frame, unseen=None):
    """scikit-learn's predictions, from the pooled rows."""
    learner = LogisticRegression(tol=1e-10, max_iter=5000) if kind == "logistic" else LinearRegression()
    pipeline = make_pipeline(StandardScaler(), learner).fit(frame.drop("y").to_numpy(), frame["y"].to_numpy())
    features = (frame if unseen is None else unseen).drop("y").to_numpy()
    return pipeline.predict_proba(features)[:, 1] if kind == "logistic" else pipeline.predict(features)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_rows_split_by_label_give_the_pooled_fit(kind, seed):
    frame = pooled(kind, 2000, 12, seed)
    seen, unseen = frame[:1500], frame[1500:]
    tables = skewed(seen)
    assert kind == "linear" or (set(tables[0]["y"]), set(tables[2]["y"])) == ({0}, {1})
    result = fit(kind, tables)
    ours, theirs = predict(result.model, unseen), reference(kind, seen, unseen)
    metric = roc_auc_score if kind == "logistic" else r2_score
    assert result.converged
    assert metric(unseen["y"], ours) == pytest.approx(metric(unseen["y"], theirs), abs=1e-4)
    assert ours == pytest.approx(theirs, abs=1e-3 * seen["y"].std())


@pytest.mark.parametrize("kind", KINDS)
def test_the_losses_fall_to_that_of_the_model(kind):
    frame = pooled(kind)
    result = fit(kind, skewed(frame))
    losses, values = result.report.losses, predict(result.model, frame)
    penalty = np.sum((result.model.coef * result.scaling.spreads[:-1]) ** 2) / 2 / len(frame)
    expected = log_loss(frame["y"], values) + penalty if kind == "logistic" else mean_squared_error(frame["y"], values)
    assert losses[-1] == pytest.approx(expected) and losses[-1] < losses[0]
    assert np.diff(losses).max() <= 1e-9 * losses[0]
    assert len(losses) == result.model.rounds


def test_two_parties_with_one_class_each_and_separable_rows():
    frame = pooled().with_columns(y=(pl.col("x1") > pl.col("x1").median()).cast(int))
    model = fit("logistic", frame.partition_by("y")).model
    assert model.converged and predict(model, frame) == pytest.approx(reference("logistic", frame), abs=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_constant_repeated_and_offset_columns(kind):
    frame = pooled(kind).with_columns(
        fixed=0.1, twin=pl.col("x1") * 3, x2=pl.col("x2") + 1.7e9, site=pl.col("y").rank()
    )
    frame = frame.with_columns(site=(pl.col("site") < 31).cast(int))
    model = fit(kind, skewed(frame)).model
    assert model.converged and model.coef[model.features.index("fixed")] == 0
    assert predict(model, frame) == pytest.approx(reference(kind, frame), abs=1e-3 * frame["y"].std())


def test_nearly_dependent_columns_converge():
    rng = np.random.default_rng(1)
    base = rng.uniform(1, 3, 3000)
    labels = np.sin(4 * base) + 0.1 * rng.normal(size=3000)
    frame = pl.DataFrame(np.vander(base, 10)[:, :-1], orient="row").with_columns(y=labels)
    model = fit("linear", skewed(frame)).model
    assert model.converged
    assert r2_score(labels, predict(model, frame)) > r2_score(labels, reference("linear", frame)) - 1e-3


def test_features_are_matched_by_name_in_any_order_case_and_format(tmp_path):
    first, second, third = tables = skewed(pooled())
    second.select("y", "x3", "x1", "x0", "x2").rename({"x1": " X1", "y": "Y"}).write_csv(
        tmp_path / "b.csv", separator=";"
    )
    third.select(reversed(third.columns)).with_columns(id=pl.lit("k")).write_parquet(tmp_path / "c.parquet")
    guests = [guest(first.to_pandas()), guest(tmp_path / "b.csv"), guest(tmp_path / "c.parquet", ignore="id")]
    expected = fit("logistic", tables).model
    for result in outcomes("logistic", *guests):
        assert result.model.features == ["x0", "x1", "x2", "x3"]
        assert result.model.coef == pytest.approx(expected.coef, rel=1e-6)


def test_a_table_of_many_blocks_is_used_whole(tmp_path):
    frame = pooled("linear", 30_000, 20)
    frame[20:].select(reversed(frame.columns)).write_csv(tmp_path / "large.csv")
    result = fit("linear", [frame[:20], tmp_path / "large.csv"])
    assert result.scaling.rows == len(frame)
    assert predict(result.model, frame) == pytest.approx(reference("linear", frame), abs=0.01)


@pytest.mark.parametrize(
    ("labels", "classes"), [(["no", "yes"], "no,yes"), ([2.0, -1.0], (2, -1)), ([False, True], None)]
)
def test_classes_of_any_type(labels, classes):
    tables = skewed(pooled())
    named = [table.with_columns(y=pl.Series(labels).gather(table["y"])) for table in tables]
    expected = fit("logistic", tables).model.coef
    assert fit("logistic", named, {"classes": classes}).model.coef == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("owner", ["coordinator", "guest"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_base_model_from_either_side_is_the_start(kind, owner):
    first, second, third = tables = skewed(pooled(kind))
    cold = fit(kind, tables).model
    base = Model(model=kind, features=cold.features[::-1], coef=cold.coef[::-1], intercept=cold.intercept)
    ours, theirs = (base, None) if owner == "coordinator" else (None, base)
    for result in outcomes(kind, guest(first), guest(second, init=theirs), guest(third), init=ours):
        assert result.model.rounds == 1 < cold.rounds
        assert result.model.coef == pytest.approx(cold.coef)


def test_a_base_model_far_from_the_fit_still_reaches_it():
    frame = pooled()
    base = Model(model="logistic", features=frame.columns[:-1], coef=[5, -5, 5, -5], intercept=100)
    model = fit("logistic", skewed(frame), init=base).model
    assert predict(model, frame) == pytest.approx(reference("logistic", frame), abs=1e-3)


def test_a_run_cut_short_says_so_and_gives_its_best_model():
    frame = pooled()
    with pytest.warns(RuntimeWarning, match="did not converge within its limit of 3 rounds"):
        result = fit("logistic", skewed(frame), rounds=3)
    assert (result.converged, result.model.converged, result.model.rounds) == (False, False, 3)
    assert log_loss(frame["y"], predict(result.model, frame)) == pytest.approx(min(result.report.losses), abs=0.02)
    assert result.report.losses[-1] < result.report.losses[0]


def test_pooled_statistics_lose_nothing_to_a_large_offset():
    values = np.random.default_rng(0).normal(size=(900, 3)) * [1e-9, 1, 1e12] + [0, 1e12, 0]
    frame = pl.DataFrame(values, orient="row").with_columns(y=np.arange(900) % 2)
    found = fit("logistic", list(frame.iter_slices(300))).scaling
    assert found.means[:-1] == pytest.approx(values.mean(axis=0), rel=1e-9, abs=0)
    assert found.spreads[:-1] == pytest.approx((values - values[0]).std(axis=0), rel=1e-9, abs=0)
