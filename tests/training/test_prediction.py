import json
import math
import pickle

import msgspec
import numpy as np
import polars as pl
import pytest

from blindalign import InputError
from blindalign.training import Model, predict
from blindalign.training.columns.encoder import Encoder, Indicators, Number

LINEAR = Model(model="linear", features=["a", "b"], coef=[2.0, -0.5], intercept=1.0)
LOGISTIC = Model(model="logistic", features=["a", "b"], coef=[2.0, -0.5], intercept=1.0, classes=("no", "yes"))
TEXT = 'id,B,note,a\n007,4,"x, y",0.50\n008,8000,NA,1\n009,-8000,,1\n'


@pytest.fixture
def table(tmp_path):
    (tmp_path / "in.csv").write_text(TEXT)
    return tmp_path / "in.csv"


def test_predictions_find_the_features_by_name_in_any_table(table):
    frame = pl.DataFrame({"b": [4, 8000, -8000], "a": [0.5, 1, 1]})
    for given in (table, frame, frame.to_pandas(), frame.to_arrow(), frame.select("a", "b").to_numpy()):
        assert predict(LINEAR, given).tolist() == [0, -3997, 4003]
    assert predict(LOGISTIC, table).tolist() == [0.5, 0, 1]
    assert predict(LOGISTIC, [{"a": 1, "b": 2}]) == pytest.approx([1 / (1 + math.exp(-2))])


def test_rows_are_written_untouched_before_their_predictions(table, tmp_path):
    predict(LOGISTIC, table, out=tmp_path / "out.csv")
    ends = ["probability,prediction", "0.5,no", "0.0,no", "1.0,yes"]
    expected = [f"{line},{end}" for line, end in zip(TEXT.splitlines(), ends, strict=True)]
    assert (tmp_path / "out.csv").read_text().splitlines() == expected


@pytest.mark.parametrize("name", ["out.parquet", "out.jsonl", "out.xlsx", "out.tsv.gz", "parts/*.arrow"])
def test_scored_rows_of_any_format_can_be_scored_again(table, tmp_path, name):
    predict(LINEAR, table, out=tmp_path / name)
    predict(LINEAR, tmp_path / name, out=tmp_path / "again.csv")
    again = pl.read_csv(tmp_path / "again.csv")
    assert again["prediction"].to_list() == again["prediction_2"].to_list() == [0, -3997, 4003]


def test_an_empty_table_gives_an_empty_file(table, tmp_path):
    table.write_text("a,b\n")
    assert not len(predict(LOGISTIC, table, out=tmp_path / "out.csv"))
    assert (tmp_path / "out.csv").read_text() == "a,b,probability,prediction\n"


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,c\n1,2\n", "no column 'b'"),
        ("a,b\n1,2\n\n3,secret\n", "'b' holds text, not a number, in row 4"),
        ("a,b\n1,\n", "'b' is empty in row 2"),
        ("a,b\n1,2\n1e308,0\n", "row 3 are so large"),
    ],
)
def test_a_bad_table_leaves_no_output(table, tmp_path, text, cause, name):
    table.write_text(text)
    with pytest.raises(InputError, match=cause) as error:
        predict(LINEAR, table, out=tmp_path / name)
    assert "secret" not in str(error.value) and list(tmp_path.iterdir()) == [table]


def test_neither_input_is_a_valid_target(table, tmp_path):
    model = tmp_path / "model.json"
    model.write_bytes(LINEAR.to_json())
    for out in (table, model):
        with pytest.raises(InputError, match="is an input"):
            predict(model, table, out=out, force=True)


def test_a_model_survives_its_file_to_the_last_bit(tmp_path):
    coef = (np.random.default_rng(0).normal(size=3) * [1e-200, 1, 1e200]).tolist()
    model = Model(model="logistic", features=["年龄", 'a"b', "c"], coef=coef, intercept=0.1, classes=("n", "y"))
    (tmp_path / "model.json").write_bytes(model.to_json())
    assert Model.load(tmp_path / "model.json") == model
    assert json.loads(model.to_json())["coef"] == coef


def changed(**fields):
    return json.dumps(json.loads(LINEAR.to_json()) | fields).encode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (changed(version=3), "upgrade"),
        (changed(coef=[1]), "wrong shape: 2 features but 1"),
        (changed(coef=[[1, 2]]), "coef"),
        (changed(features=["a", "a"]), "twice"),
        (changed(intercept=math.nan), "finite"),
        (changed(model="forest"), "model"),
        (pickle.dumps({"coef": [1]}), "Use a file that"),
        (b"", "not JSON"),
        (None, "No such file"),
    ],
)
def test_a_file_that_is_no_model(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        Model.load(tmp_path / "model.json")


def with_plans(**changes):
    plans = Indicators("plan", ["1", "b"], marks_empty=False, marks_rare=True, means=[0.5, 0.25, 0.25])
    model = Model.of("linear", Encoder([Number("sum", 7.0, True), plans]), [1, 100, 10, 20, 40], 0)
    return json.dumps(json.loads(model.to_json()) | changes)


def test_real_cells_are_scored_and_unseen_categories_counted(tmp_path):
    (tmp_path / "model.json").write_text(with_plans())
    (tmp_path / "in.csv").write_text("plan;sum\n01;1250,5\nnew;2\nb;k.A.\n;1.000\nother;NULL\n")
    found = predict(tmp_path / "model.json", tmp_path / "in.csv", null="k.A.", report=tmp_path / "report.json")
    assert found.tolist() == [1260.5, 42, 127, 1020, 147]
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["notes"][0].startswith("2 rows had a category") and len(report["inputs"]) == 2


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": "blindalign model half"}, r"(?s)one party's half.*`blindalign score`"),
        ({"version": 1}, "version 1 has none"),
        ({"model": "scorecard"}, "not those that its kind"),
        ({"columns": []}, "not those that its kind"),
        (
            {"columns": [{"encoding": "bins", "name": "a", "edges": [2, 1], "rows": [1] * 3, "evidence": [0] * 3}]},
            "do not fit",
        ),
        ({"columns": [{"encoding": "bins", "name": "a", "edges": [1], "rows": [1], "evidence": [0]}]}, "do not fit"),
    ],
)
def test_a_file_whose_encoder_cannot_be_used(tmp_path, changes, cause):
    (tmp_path / "model.json").write_text(with_plans(**changes))
    with pytest.raises(InputError, match=cause):
        predict(tmp_path / "model.json", [{"sum": 1, "plan": "b"}])


@pytest.mark.parametrize("positive", ["lost, late", "lost\nlate"])
def test_awkward_cells_and_classes_survive_in_csv(table, tmp_path, positive):
    table.write_text('a,b,note\n9,0,"two\nlines"\n-9,0,\n')
    predict(msgspec.structs.replace(LOGISTIC, classes=("paid", positive)), table, out=tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["note", "prediction"].rows() == [("two\nlines", positive), (None, "paid")]
