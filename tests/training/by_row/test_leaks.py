"""What an unmodified coordinator could find in all that it receives and can add up."""

from collections import defaultdict
from fractions import Fraction

import msgspec
import numpy as np
import polars as pl
import pytest
from support.training import CATEGORIES, GUESTS, in_memory, loans, looks_uniform, pooled

from blindalign import training
from blindalign.crypto.masks import NARROW_STEP, integer_sum, wide_sum
from blindalign.training.by_row import naming, pool
from blindalign.training.columns.pooling import Sums


class View:
    """A run's messages. `uploads[kind]` has, for each sum of that kind, every guest's bytes."""

    def __init__(self, tables, kind="logistic", **options):
        self.messages = []
        self.results = in_memory(
            tables, lambda sender, _, __, kind, data: self.messages.append((sender, kind, data)), kind, **options
        )
        assert all(isinstance(result, training.Result) for result in self.results.values()), self.results
        sent = defaultdict(lambda: defaultdict(list))
        for sender, name, data in self.messages:
            if name.startswith("masked"):
                sent[name][sender].append(data)
        self.uploads = {name: list(zip(*each.values(), strict=True)) for name, each in sent.items()}

    def statistics(self):
        return [[Fraction(total, 2**128) for total in wide_sum(each)] for each in self.uploads["masked statistics"]]

    def words(self, kind):
        return [sum(np.frombuffer(data, np.int64) for data in uploads) for uploads in self.uploads[kind]]

    def numbers(self):
        """Every total, and every number that is announced."""
        floats = ("counts", "means", "scaling", "model", "final model")
        return np.concatenate(
            [
                *self.words("masked counts"),
                *(words * NARROW_STEP for words in self.words("masked parameters")),
                *(np.array(totals, float) for totals in self.statistics()),
                *(np.frombuffer(data) for _, kind, data in self.messages if kind in floats),
            ]
        )


def labelled(rows, positives, seed):
    return pooled(rows=rows, seed=seed).with_columns(y=(pl.int_range(rows) < positives).cast(int))


def splits_that_fit(total, rows, positives):
    """Each (rows, positives) of the first guest whose exact sums of the label would give this total."""

    def share(count, ones):
        return Sums([(np.arange(count) < ones)[:, None] * 1.0], ["y"]).about(np.zeros(1))[0][0]

    return {
        (count, ones)
        for count in range(20, rows - 19)
        for ones in range(max(0, positives - rows + count), min(count, positives) + 1)
        if share(count, ones) + share(rows - count, positives - ones) == total
    }


@pytest.mark.parametrize("noise", [True, False])
def test_the_low_bits_of_the_label_sum_do_not_tell_the_guests_counts(noise, monkeypatch):
    if not noise:
        monkeypatch.setattr(pool, "blurred", lambda sums, deviations: sums)
    view = View([labelled(37, 11, 0), labelled(29, 5, 1)])
    (total,) = next(totals for totals in view.statistics() if len(totals) == 1)
    assert total == pytest.approx(16, rel=1e-11)
    assert ((37, 11) in splits_that_fit(total * 2**128, 66, 16)) != noise


def test_the_loss_totals_do_not_share_the_divisor_of_the_row_counts():
    view = View([pooled(rows=97 * 2), pooled(rows=97 * 3, seed=1)])
    losses = [loss for rows, loss in (totals for totals in view.statistics() if len(totals) == 2) if rows == 97 * 5]
    assert len(losses) > 5 and np.mean([loss * 2**128 % 97 == 0 for loss in losses]) < 0.6


def test_the_noise_leaves_no_low_bit_of_a_sum_alone():
    steps = pool.blurred([2**128] * 2000, np.full(2000, 2.0**-40))
    assert looks_uniform(b"".join((number % 2**64).to_bytes(8) for number in steps))
    assert np.std([(number - 2**128) / 2**88 for number in steps]) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("offset", "spread"), [(0, 1), (1.7e9, 1e-3), (-3e15, 50), (1e-22, 1e-24)])
def test_sums_in_steps_and_the_size_of_their_noise_are_right_at_any_scale(offset, spread):
    values = offset + spread * np.random.default_rng(0).normal(size=(50, 1))
    sums = Sums([values[:20], values[20:]], ["x"])
    for origin in (0.0, values.mean()):
        distances = [Fraction(value) - Fraction(origin) for value in values.ravel().tolist()]
        (first,), (second,) = sums.about(np.array([origin]))
        squares = sum(distance**2 for distance in distances)
        assert abs(first - sum(distances) * 2**128) <= 1 + 1e-13 * spread * 2**128
        assert abs(second - squares * 2**128) <= 2 + 1e-13 * float(squares) * 2**128
        assert sums.squares_about(np.array([origin])) / float(squares) == pytest.approx(1)


@pytest.mark.parametrize("kind", ["logistic", "linear", "scorecard"])
def test_no_rare_value_and_no_single_guests_count_can_be_found(kind):
    tables = [loans(rows, seed) for seed, rows in enumerate([7013, 9277, 11_519])]
    tables = [table.with_columns(scarce=pl.lit(None, float)) for table in tables]
    for row in range(19):
        tables[0][row, "region"] = tables[1][row, "region"] = "zq-19-each"
    tables[2][7, "region"] = "zq-once"
    tables[1][5, "income"], tables[2][0, "scarce"] = 7_319_058.26, 48_613.579
    view = View(tables, kind, each={"category": CATEGORIES})
    wire, numbers = b"".join(data for *_, data in view.messages), view.numbers()
    assert b"coast" in wire and b"zq-19" not in wire and b"zq-on" not in wire
    assert not [data for sender, _, data in view.messages if sender != "hub" and b"coast" in data]
    assert not any("zq-" in result.report.to_json() for result in view.results.values())
    assert not np.isclose(numbers[:, None], [7_319_058.26, 48_613.579], rtol=1e-5, atol=0).any()
    for table in tables:
        own = [
            len(table),
            table["y"].sum(),
            table["income"].count(),
            *table["region"].value_counts(sort=True)["count"][:2],
        ]
        assert not np.isclose(numbers[:, None], own, rtol=1e-9, atol=0).any()
    assert np.isclose(numbers, sum(map(len, tables))).any()
    for name, sums in view.uploads.items():
        assert all(looks_uniform(b"".join(each[guest] for each in sums)) for guest in range(3)), name


def test_the_search_for_edges_never_closes_in_on_an_outlier():
    table = pooled(rows=4000, width=1).with_columns(x0=np.append(np.arange(3999) % 500 / 7, 123_456.789))
    (column,) = View([table[::2], table[1::2]], "scorecard").results["hub"].model.encoder.columns
    assert max(column.edges) < 72 and min(column.rows) >= 100


def test_a_category_is_named_without_showing_by_whom_or_by_how_many():
    def table(seed, *regions):
        return pooled(rows=20 * len(regions), seed=seed).with_columns(region=pl.Series(regions * 20))

    many = [f"région {number}" + "x" * number for number in range(150)]
    view = View(
        [table(0, "all", "north", *many), table(1, "all", "other"), table(2, "all", "other")],
        each={"category": ["region"]},
    )
    assert view.results["south"].model.encoder.columns[-1].values == sorted(["all", "north", "other", *many])
    assert len({tuple(len(data) for sender, _, data in view.messages if sender == guest) for guest in GUESTS}) == 1
    totals = integer_sum(view.uploads["masked names"][0])
    assert looks_uniform(b"".join(factor.to_bytes(32) for factor in totals[:: naming._SLOT] if factor))
    assert any("named to all parties" in note for note in view.results["north"].report.notes)
    assert "were named to all" in view.results["hub"].report.learned["hub"]


@pytest.mark.parametrize("names", [[[7, "a"]], [[0, str(number)] for number in range(200)]])
def test_impossible_categories_from_the_coordinator_are_refused(names):
    def tap(sender, receiver, stream, kind, data):
        return msgspec.msgpack.encode({"names": names, "complete": True}) if kind == "Named" else None

    results = in_memory([loans(100), loans(100)], tap, each={"category": CATEGORIES})
    assert {result.exit_code for result in results.values()} == {3}
    assert any("impossible categories" in str(result) for result in results.values())


@pytest.mark.parametrize(("rows", "kept"), [(1, False), (19, False), (20, True)])
def test_a_column_that_singles_out_a_few_rows_gives_none_of_them_away(rows, kept):
    table = pooled("linear", 3000).with_columns(fee=pl.when(pl.int_range(3000) >= 3000 - rows).then(77.25).otherwise(0))
    hub = View([table[::2], table[1::2]], "linear").results["hub"]
    assert (hub.scaling.means[-2] != 0) == (hub.model.coef[-1] != 0) == kept
    assert any("taken as usual" in note for note in hub.report.notes) != kept


def test_a_guest_keeps_its_few_held_out_rows_out_of_the_pooled_figures():
    results = View([pooled("linear", 25), pooled("linear", 500)], "linear", holdout=0.04).results
    assert results["hub"].report.metrics["holdout_rows"] == 20
    assert any("leave them out" in note for note in results["north"].report.notes)


def test_a_sum_of_squares_carries_noise_and_a_flag_hides_how_many_set_it():
    # These squares add up to 5800 exactly, also in floats.
    table = pl.DataFrame({"x": [-3.5, 3.5, -1.5, 1.5] * 100, "y": [0, 1, 1, 1] * 100})
    view = View([table, table], "scorecard")
    _, squares = next(totals for totals in view.statistics() if len(totals) == 2)
    assert 2.0**-60 < abs(squares / 5800 - 1) < 2.0**-36
    flags = next(words for words in view.words("masked counts") if len(words) == 9)
    assert abs(int(flags[0])) > 2**32 and not flags[1:].any()
