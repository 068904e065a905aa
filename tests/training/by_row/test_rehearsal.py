import json

import polars as pl
import pytest
from support.training import CATEGORIES, fit, loans

from blindalign import InputError, training

TABLES = [loans(400, seed) for seed in range(3)]


def test_a_rehearsal_gives_each_party_what_a_real_run_would(tmp_path):
    chosen = {"model": "scorecard", "holdout": 0.2}
    results = training.rehearse(TABLES, "y", category=CATEGORIES, out_dir=tmp_path / "models", **chosen)
    real = fit("scorecard", TABLES, {"category": CATEGORIES}, holdout=0.2)
    assert results[0].model.coef == pytest.approx(real.model.coef, rel=1e-6)
    assert [result.report.metrics["auc"] for result in results] == pytest.approx([real.report.metrics["auc"]] * 3)
    assert len({result.report.metrics["auc_alone"] for result in results}) == 3
    assert [path.read_bytes() for path in (tmp_path / "models").iterdir()] == [results[0].model.to_json()] * 3


def test_a_rehearsal_starts_from_a_base_model(tmp_path):
    (first, *_) = training.rehearse(TABLES, "y", category=CATEGORIES, out=tmp_path / "base.json")
    training.rehearse(TABLES, "y", category=CATEGORIES, init=tmp_path / "base.json", out=tmp_path / "next.json")
    assert first.model.model == "logistic" and json.loads((tmp_path / "next.json").read_text())["rounds"] == 1


def test_each_table_ignores_the_named_columns_that_it_has():
    tables = [TABLES[0].with_columns(loan_id=pl.lit("x")), TABLES[1].with_columns(ref=pl.lit("y"))]
    first, _ = training.rehearse(tables, "y", category=CATEGORIES, ignore=["loan_id", "REF"])
    assert first.model.features == training.rehearse(TABLES[:2], "y", category=CATEGORIES)[0].model.features
    with pytest.raises(InputError, match=r'(?s)no column \'age\'.*trained with that column.*ignore="age"'):
        training.predict(first.model, TABLES[0].drop("age"))


@pytest.mark.parametrize(
    ("tables", "options", "cause"),
    [
        (TABLES[:1], {}, "two or more tables"),
        ([TABLES[0], TABLES[1][:19]], {}, "Table 2: This party has 19 rows"),
        (TABLES, {"category": "grade"}, "Column 'region' holds text"),
        (TABLES, {"ignore": "loan_id"}, "No table has the column 'loan_id'"),
        (TABLES, {"holdout": 20}, "a fraction from 0 to 0.9"),
        (TABLES, {"duplicates": "first"}, "only training across different columns"),
        (TABLES[:2], {"key": "age", "rounds": 3}, "serves parties with the same columns"),
    ],
)
def test_a_mistaken_rehearsal_leaves_nothing(tables, options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        training.rehearse(tables, "y", out_dir=tmp_path / "models", **{"category": CATEGORIES} | options)
    assert not list(tmp_path.iterdir())
