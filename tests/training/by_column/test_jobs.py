"""Whole jobs through the Python interface: tables as they come, and bad input."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import msgspec
import numpy as np
import polars as pl
import pytest
from support.columns import cells, labels_for

from blindalign import training
from blindalign.errors import InputError, PeerError
from blindalign.training import Half
from blindalign.training.by_column import joint

ROWS = 900


def people():
    random = np.random.default_rng(9)
    x, z, plan = random.normal(size=ROWS), random.normal(size=ROWS), random.choice(["a", "b", "c"], ROWS)
    scores = x + z + (plan == "a")
    bank = pl.DataFrame({"id": range(ROWS), "x0": x, "y": labels_for(scores, random).astype(int)})
    return bank, pl.DataFrame({"id": range(ROWS), "z": z, "plan": plan})[100:].reverse()


BANK, TELCO = people()


def meet(host_call, guest_call, **listening):
    """Each party's result or error. The calls get the Host and the invite."""
    with training.Host("telco", name="bank", **listening) as host, ThreadPoolExecutor() as pool:
        running = [pool.submit(host_call, host), pool.submit(guest_call, host.invites["telco"])]
        return [each.exception() or each.result() for each in running]


def train(ours=BANK, theirs=TELCO, host=None, guest=None):
    return meet(
        lambda centre: centre.train(ours, "id", **({"label": "y"} if host is None else host)),
        lambda invite: training.join(invite, theirs, key="id", **(guest or {})),
    )


@pytest.fixture(scope="module")
def trained():
    return train()


@pytest.fixture
def halves(trained):
    return [each.half for each in trained]


def test_each_party_gets_its_own_half_and_only_the_label_holder_the_figures(trained):
    bank, telco = trained
    assert bank.converged and bank.half.run == telco.half.run
    assert [column["name"] for column in bank.report.columns] == ["x0"]
    assert [column["name"] for column in telco.report.columns] == ["z", "plan = a", "plan = b", "plan = c"]
    assert bank.report.metrics.keys() == {"holdout_rows", "auc", "auc_alone"} and not telco.report.metrics
    assert bank.report.metrics["holdout_rows"] == 160
    assert b"plan" not in bank.half.to_json() and "plan" not in bank.report.to_json()
    assert b"x0" not in telco.half.to_json() and "x0" not in telco.report.to_json()
    assert bank.report.learned == telco.report.learned and "homomorphic" in bank.report.method


def test_scores_are_the_sum_of_both_halves_or_the_own_model(halves):
    scores = training.rehearse_scoring(halves[::-1], [TELCO, BANK.drop("y")], "id")
    ours, theirs, own = halves[0].part, halves[1].part, cells(BANK[["x0"]].to_numpy())
    weights, telco = dict(zip(theirs.features, theirs.coef, strict=True)), TELCO.reverse()
    z = theirs.encoder.columns[0]
    b = theirs.intercept + weights["z"] * telco["z"].clip(z.low, z.high).to_numpy()
    b += [weights[f"plan = {plan}"] for plan in telco["plan"]]
    expected = np.append(halves[0].alone.scores(own)[:100], ours.scores(own)[100:] + b)
    assert scores.values == pytest.approx(1 / (1 + np.exp(-expected)), abs=1e-6)
    assert scores.both.tolist() == [False] * 100 + [True] * 800


def test_the_label_holder_may_score_several_rows_of_one_person_and_nobody_in_common(halves, tmp_path):
    once = training.rehearse_scoring(halves, [BANK, TELCO], "id").values
    rows = [500, 3, 500, 701, 3, 500]
    theirs, ours = meet(
        lambda host: host.score(halves[1], TELCO, "id"),
        lambda invite: training.score(
            invite, halves[0], BANK[rows], "id", duplicates="keep", out=tmp_path / "s.parquet"
        ),
    )
    assert theirs.values is None and ours.values == pytest.approx(once[rows])
    assert pl.read_parquet(tmp_path / "s.parquet")["scored_with"].to_list() == ["both", "alone", "both"] * 2
    rehearsed = training.rehearse_scoring(halves, [BANK[rows], TELCO], "id", duplicates="keep")
    assert rehearsed.values == pytest.approx(once[rows])
    strangers = training.rehearse_scoring(halves, [BANK[:50].with_columns(pl.col("id") + ROWS), TELCO], "id")
    assert strangers.values == pytest.approx(once[:50]) and not strangers.both.any()


def test_a_linear_model_with_the_label_at_the_guest_in_its_own_units(tmp_path):
    truth = 7000 + 100 * BANK["x0"][100:] - 250 * TELCO["z"].reverse()
    bank = BANK[100:].with_columns(y=truth)
    telco, trained = train(TELCO, bank, {"out": tmp_path / "t.json"}, {"label": "y", "model": "linear", "holdout": 0.1})
    assert trained.report.metrics["r2"] > 0.999 > 0.3 > trained.report.metrics["r2_alone"]
    assert Half.load(tmp_path / "t.json").to_json() == telco.half.to_json() and telco.half.partner_factor is None
    scores = training.rehearse_scoring([trained.half, tmp_path / "t.json"], [bank, TELCO], "id")
    assert np.median(np.abs(scores.values - truth.to_numpy())) < 1


def test_an_untidy_export_and_a_query_give_the_model_of_clean_tables(trained, tmp_path):
    """The query's rows come in another order each time that it runs."""
    with closing(sqlite3.connect(tmp_path / "telco.db")) as database, database:
        database.execute("CREATE TABLE usage (id, z, plan)")
        database.executemany("INSERT INTO usage VALUES (?, ?, ?)", TELCO.rows())
    lines = []
    for key, x, y in BANK.rows():
        amount = f"{x * 1000 + 9000:,.3f}".translate(str.maketrans(",.", ".,"))
        lines.append(f"{key};{amount};{['paid', 'lost'][y] if key >= 100 else ''};Name {key}")
    (tmp_path / "bank.csv").write_text("\n".join(["id;x0;y;name", *lines]))
    bank, telco = train(
        tmp_path / "bank.csv",
        f"sqlite:///{tmp_path / 'telco.db'}",
        {"label": "y", "classes": "paid,lost"},
        {"query": "SELECT * FROM usage ORDER BY random()"},
    )
    assert telco.half.part.coef == pytest.approx(trained[1].half.part.coef, abs=0.005)
    assert bank.half.part.coef[0] * 1000 == pytest.approx(trained[0].half.part.coef[0], abs=0.005)
    assert bank.half.part.classes == ("paid", "lost") and any("'name'" in note for note in bank.report.notes)


def test_further_keys_match_rows_and_are_no_features(tmp_path):
    bank = BANK.with_columns(phone=pl.col("id") + 10**6, id=pl.when(pl.col("id") % 2 == 0).then("id"))
    telco = TELCO.with_columns(phone=pl.col("id") + 10**6)
    results = training.rehearse([telco, bank], key="id", or_key="phone", label="y", ignore="plan", out_dir=tmp_path)
    assert [each.half.part.features for each in results] == [["z"], ["x0"]]
    assert results[1].report.common == 800 and results[0].half.part.coef[0] == pytest.approx(1, abs=0.25)
    assert len(list(tmp_path.glob("*.json"))) == 2


@pytest.mark.parametrize(
    ("ours", "theirs", "host", "guest", "faults", "cause"),
    [
        (BANK, TELCO, {}, {}, "peer peer", "Neither party gave label="),
        (BANK, TELCO, None, {"label": "z"}, "peer peer", "Both parties gave label="),
        (BANK, TELCO, None, {"model": "linear"}, "peer peer", "telco gave another model= than bank"),
        (BANK[:220], TELCO, None, {}, "peer peer", "120 rows in common, 96 of them for training"),
        (BANK[:100].with_columns(pl.col("id") + ROWS), TELCO, None, {}, "peer peer", "0 rows in common"),
        (BANK, TELCO, None, {"min_common": 801}, "peer peer", "min_common"),
        (BANK.with_columns(y=pl.col("id") % 30 == 0), TELCO, None, {}, "own peer", "rarer class has"),
        (BANK.with_columns(y=0), TELCO, None, {}, "own peer", "rarer class has 0 training rows"),
        (BANK.with_columns(y=pl.col("id") % 3), TELCO, None, {}, "own peer", "label other than 0 and 1"),
        (BANK, TELCO.with_columns(z=1, plan=pl.lit("a")), None, {}, "peer own", "no column that training can use"),
        (
            BANK,
            TELCO.with_columns(z=pl.when(pl.col("id") == 899).then(pl.lit("ask")).otherwise(pl.col("z").cast(str))),
            None,
            {},
            "peer own",
            "'z'",
        ),
    ],
)
def test_bad_input_stops_both_with_its_cause_and_writes_nothing(ours, theirs, host, guest, faults, cause, tmp_path):
    host = ({"label": "y"} if host is None else host) | {"out": tmp_path / "a.json"}
    errors = train(ours, theirs, host, guest | {"out": tmp_path / "b.json"})
    assert [error.fault for error in errors] == faults.split()
    for error in [error for error in errors if error.fault == "own"] or errors:
        assert cause in error.cause and error.cure
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("guests", "table", "options", "cause"),
    [
        (["a", "b"], BANK, {"label": "y"}, "exactly two parties"),
        (["a"], BANK, {"label": "y", "duplicates": "keep"}, "one row"),
        (["a"], BANK, {"label": "id"}, "part of the key"),
        (["a"], BANK, {"label": "missing"}, "no column 'missing'"),
        (["a"], BANK, {"classes": "a,b"}, "classes= is for the party that gives label="),
        (["a"], BANK[["id"]], {}, "no column besides its key"),
    ],
)
def test_mistakes_in_own_options_are_found_before_anyone_is_met(guests, table, options, cause):
    with training.Host(guests) as host, pytest.raises(InputError, match=cause):
        host.train(table, "id", **options)


def test_too_many_columns_are_refused(monkeypatch):
    monkeypatch.setattr(joint, "MOST_COLUMNS", 3)
    with pytest.raises(InputError, match=r"(?s)makes 4 encoded columns.*'plan' makes one for each of its 3"):
        training.rehearse([BANK, TELCO], key="id", label="y")


def test_halves_that_do_not_belong_together_are_refused_before_any_key_is_used(halves, tmp_path):
    other = msgspec.structs.replace(halves[1], run="0" * 32)
    for half, table, cause in ((other, TELCO, "another training run"), (halves[0], BANK, "the same half")):
        errors = meet(
            lambda host: host.score(halves[0], BANK, "id", out=tmp_path / "s.csv", report=tmp_path / "r.json"),
            lambda invite, half=half, table=table: training.score(invite, half, table, "id"),
        )
        assert all(isinstance(error, PeerError) and cause in error.cause for error in errors)
        assert json.loads((tmp_path / "r.json").read_text())["bytes_sent"] == 0
        assert not (tmp_path / "s.csv").exists()


def test_scoring_refuses_a_missing_column_an_output_at_the_partner_and_a_damaged_half(halves, tmp_path):
    damaged = json.loads(halves[0].to_json()) | {"partner_factor": None}
    (tmp_path / "damaged.json").write_text(json.dumps(damaged))
    (tmp_path / "whole.json").write_bytes(halves[0].alone.to_json())
    for half, table, options, cause in (
        (halves[1], TELCO.drop("plan"), {}, "(?s)no column 'plan'.*trained with that column"),
        (halves[1], TELCO, {"out": tmp_path / "s.csv"}, "gets no scores"),
        (halves[1], TELCO, {"duplicates": "keep"}, "one row"),
        (tmp_path / "damaged.json", BANK, {}, "alone and partner_factor"),
        (tmp_path / "whole.json", BANK, {}, "whole model"),
        (halves[0].alone, BANK, {}, "this party's half"),
    ):
        with training.Host() as host, pytest.raises(InputError, match=cause):
            host.score(half, table, "id", **options)
