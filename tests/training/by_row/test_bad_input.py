import datetime

import polars as pl
import pytest
from support.training import exit_codes, guest, outcomes, pooled, together

import blindalign
from blindalign import InputError, training
from blindalign.training import Model

GOOD = pooled(rows=40)
FEATURES = GOOD.columns[:-1]


def with_cell(column, text):
    """GOOD as text, changed in row 7 of a file."""
    frame = GOOD.cast(pl.String)
    frame[5, column] = text
    return frame


def base(kind="logistic", features=FEATURES, weight=0.0, **more):
    return Model(model=kind, features=features, coef=[weight] * len(features), intercept=0, **more)


@pytest.fixture
def refusal(tmp_path):
    """What a guest is told about its own table, without waiting for anyone."""

    def refusal(table, **options):
        with training.Coordinator(["north", "south"]) as coordinator, pytest.raises(InputError) as error:
            training.join(coordinator.invites["south"], table, "y", out=tmp_path / "model.json", wait=40, **options)
        assert not (tmp_path / "model.json").exists() and error.value.__context__ is None
        return str(error.value)

    return refusal


@pytest.fixture
def run(tmp_path):
    """A run of two guests that must write no model. The second guest's table and options vary."""

    def run(table=GOOD, kind="logistic", lead=None, first=GOOD, **options):
        out = tmp_path / "out"
        out.mkdir()
        guests = [guest(first, out=out / "north.json"), guest(table, out=out / "south.json", **options)]
        results = outcomes(kind, *guests, out=out / "hub.json", **(lead or {}))
        assert not list(out.iterdir())
        return exit_codes(results), [str(result) for result in results]

    return run


@pytest.mark.parametrize(
    ("column", "text", "options", "cause"),
    [
        ("x1", "high", {}, "holds text"),
        ("x1", "high", {}, "category="),
        ("x1", "high", {}, "ignore="),
        ("x1", "1,5", {}, "but a decimal comma"),
        ("x0", "-inf", {}, "not finite"),
        ("x3", "1e999", {}, "not finite"),
        ("y", None, {}, "is empty"),
        ("y", "lost", {}, "classes="),
        ("y", "2", {"classes": "0,1"}, "outside classes="),
        ("y", None, {"classes": "0,1"}, "is empty"),
    ],
)
def test_a_bad_cell_is_named_with_its_row(refusal, tmp_path, column, text, options, cause):
    with_cell(column, text).write_csv(tmp_path / "bad.csv")
    said = refusal(tmp_path / "bad.csv", **options)
    assert f"Column {column!r}" in said and cause in said and "row 7" in said


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (GOOD.with_columns(x1=datetime.date(2020, 1, 1)), "'x1' holds a Date"),
        (GOOD.with_columns(x1=pl.concat_list("x1")), "'x1' holds a List"),
        (GOOD[:0], "no rows"),
        (GOOD[:19], "has 19 rows to train on. It needs 20"),
    ],
)
def test_a_table_without_numbers(refusal, table, cause):
    assert cause in refusal(table)


def test_a_guest_may_mend_its_table_and_come_back():
    def second_try(invite):
        with pytest.raises(InputError, match="is empty"):
            training.join(invite, with_cell("y", None), "y")
        return training.join(invite, GOOD, "y")

    assert exit_codes(outcomes("logistic", guest(GOOD), second_try)) == [0, 0, 0]


@pytest.mark.parametrize(
    ("column", "text", "cause"),
    [
        ("y", "2", "'y' holds a label other than 0 and 1 in row 6"),
        ("x2", "1e30", "'x2' holds values so large"),
        ("x2", "-1e308", "'x2' holds values so large"),
    ],
)
def test_a_cell_that_the_run_cannot_use_is_named_to_its_owner_alone(run, column, text, cause):
    codes, (*others, south) = run(with_cell(column, text))
    assert codes == [3, 3, 2] and cause in south
    assert all("south" in said and repr(column) not in said for said in others)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"table": GOOD.rename({"x1": "age"})}, "only north has 'x1'; only south has 'age'"),
        ({"ignore": "x3"}, "only north has 'x3'"),
        ({"classes": "1,0"}, "differ in classes="),
        ({"classes": "0,1", "kind": "linear"}, "south gave classes="),
        ({"init": base(), "lead": {"init": base()}}, "coordinator and south each gave init="),
        ({"table": GOOD.with_columns(y=1), "first": GOOD.with_columns(y=1)}, "same class"),
    ],
)
def test_every_party_names_a_disagreement(run, changes, cause):
    codes, said = run(**changes)
    assert codes == [3, 3, 3] and all(cause in each for each in said)


@pytest.mark.parametrize(
    ("changes", "party", "cause"),
    [
        ({"lead": {"init": base(features=[*FEATURES, "x9"])}}, 0, "wrong shape: only it has 'x9'"),
        ({"lead": {"init": base(weight=1e9)}}, 0, "could overflow"),
        ({"init": base(weight=1e9)}, 2, "could overflow"),
        ({"init": base(weight=1e308)}, 2, "could overflow"),
        ({"init": base("linear")}, 2, "base model is linear"),
        ({"init": base(classes=("a", "b"))}, 2, "has the classes"),
    ],
)
def test_an_unfit_base_model_is_its_owners_fault(run, changes, party, cause):
    codes, said = run(**changes)
    assert codes == [2 if place == party else 3 for place in range(3)] and cause in said[party]


@pytest.mark.parametrize("guests", [None, [], ["north"]])
def test_fewer_than_two_guests(guests):
    with pytest.raises(InputError, match="two or more guests"):
        training.Coordinator(guests)


def test_mistakes_found_before_dialling_leave_the_invite_good(tmp_path):
    (tmp_path / "twice.csv").write_text("a,a,y\n1,2,0\n")
    (tmp_path / "old.json").write_bytes(base().to_json())
    guest_mistakes = [
        ({"label": "nope"}, "no column 'nope'"),
        ({"ignore": "nope"}, "no column 'nope'"),
        ({"ignore": "y"}, "cannot also be"),
        ({"ignore": FEATURES}, "this table has 0"),
        ({"table": tmp_path / "twice.csv"}, "Two columns are named 'a'"),
        ({"classes": "1,1.0"}, "two different labels"),
        ({"classes": "a,b,c"}, "two different labels"),
        ({"init": base(features=["x9"])}, "wrong shape"),
        ({"out": tmp_path / "model.csv"}, "must end in .json"),
        ({"out": tmp_path / "old.json"}, "already exists"),
        ({"out": tmp_path / "old.json", "init": tmp_path / "old.json", "force": True}, "is an input"),
        ({"rounds": 3}, "no option rounds"),
        ({"model": "linear"}, "the coordinator chooses model="),
        ({"protocol": "ecdh"}, "only training across different columns"),
        ({"key": "x0", "init": base()}, "init= serves parties with the same columns"),
        ({"category": "y"}, "cannot also be"),
        ({"label": None}, "Name a column"),
    ]
    lead_mistakes = [
        ({"model": "forest"}, "model="),
        ({"rounds": 0}, "rounds="),
        ({"init": base("linear")}, "linear"),
    ]

    def clumsy(call, right, mistakes):
        for mistake, cause in mistakes:
            with pytest.raises(InputError, match=cause):
                call(**right | mistake)
        return call(**right)

    results = together(
        lambda coordinator: clumsy(coordinator.train, {"model": "logistic"}, lead_mistakes),
        lambda invite: clumsy(training.join, {"invite": invite, "table": GOOD, "label": "y"}, guest_mistakes),
        guest(GOOD),
    )
    assert exit_codes(results) == [0, 0, 0]


def test_a_coordinator_serves_one_run():
    def twice(coordinator):
        coordinator.train("logistic")
        coordinator.train("logistic")

    first, *_ = together(twice, guest(GOOD), guest(GOOD))
    assert isinstance(first, InputError) and "serves one run" in str(first)


def test_a_guest_that_came_to_align_is_told_that_the_terms_differ():
    results = outcomes("logistic", guest(GOOD), lambda invite: blindalign.join(invite, ["k"], protocol="bloom"))
    assert exit_codes(results) == [3, 3, 3] and all("training" in str(result) for result in results)


def test_numbers_beyond_the_memory_limit_are_refused(refusal, monkeypatch):
    monkeypatch.setattr("blindalign.training.columns.reading.FIXED_BYTES", 10**9 - 1000)
    assert "memory= is too small" in refusal(GOOD, memory="1GB")
