"""Each guard against the attack that it answers: the attack works once the guard is taken away, and not otherwise."""

import itertools

import numpy as np
import pytest
from scipy.optimize import lsq_linear, nnls
from support.columns import attempt, cells, channel_of, labels_for, outcomes, succeeded, train

from blindalign.errors import InputError, PeerError
from blindalign.training.by_column.encoding import guarded_encoder
from blindalign.training.by_column.protocol import evaluation, fitting, guards, totals
from blindalign.training.by_column.protocol.gradients import Gradients
from blindalign.training.by_column.protocol.guards import BARE_SUM_NOISE
from blindalign.training.by_column.protocol.products import Products
from blindalign.training.columns.encoder import Flag, Number


@pytest.fixture
def random():
    return np.random.default_rng(6)


@pytest.fixture
def partner_view(monkeypatch):
    """Train for one pass, and give the partner's columns and the sums of the errors that it learned with them."""
    seen = {}

    class Watched(Gradients):
        def __init__(self, link, columns, labels):
            super().__init__(link, columns, labels)
            if labels is None:
                seen["columns"] = self._whole / self._scales[:, None]

        def logistic(self, *given):
            return self.record(super().logistic(*given))

        def linear(self, *given):
            return self.record(super().linear(*given))

        def record(self, gradient):
            if self._labels is None:
                seen["sums"] = gradient * self._rows
            return gradient

    monkeypatch.setattr(fitting, "Gradients", Watched)
    # Each other guard has to hold by itself.
    monkeypatch.setattr(guards, "BARE_SUM_NOISE", 0)
    monkeypatch.setattr(fitting, "MOST_PASSES", 1)

    def view(*arguments):
        train(*arguments)
        return seen["columns"], seen["sums"]

    return view


def no_columns(rows):
    return np.empty((rows, 0))


def test_columns_that_differ_in_one_row_do_not_show_its_label(partner_view, random, monkeypatch):
    labels, base = labels_for(np.zeros(400), random), random.uniform(-1, 1, 400)
    targets = np.flatnonzero(np.abs(base) < 0.4)[:10]
    theirs = np.column_stack([base, base[:, None] + 0.5 * np.eye(400)[:, targets]])

    def error_of_guess():
        columns, sums = partner_view(no_columns(400), theirs, labels)
        errors = np.linalg.lstsq(columns, sums, rcond=1e-2)[0]
        return np.abs(labels.mean() - errors - labels)[targets]

    assert error_of_guess().min() > 0.3
    monkeypatch.setattr(guards, "MOST_LEVERAGE", 2)
    assert error_of_guess().max() < 0.1


@pytest.mark.parametrize("side", [0, 1])
def test_a_party_stops_if_its_columns_single_out_too_many_rows(random, side):
    base = random.uniform(-1, 1, 300)
    lone = base[:, None] + 0.5 * np.eye(300)[:, np.flatnonzero(np.abs(base) < 0.4)[:17]]
    tables = [lone, random.normal(size=(300, 1))][:: 1 - 2 * side]
    results = attempt(*tables, labels_for(np.zeros(300), random))
    assert isinstance(results[side], InputError) and "single out more than 5% of the 300" in str(results[side])
    assert isinstance(results[1 - side], PeerError)


def test_blanking_repeats_until_no_outlier_hides_behind_another(random):
    matrix = np.asfortranarray(random.normal(size=(200, 2)))
    matrix[:3, 0] = 1e200, 1e20, 1e3
    design, blanked = guards.blank_lone_rows(matrix)
    assert blanked == 3 and design.leverages().max() < 0.5
    assert matrix[:3] == pytest.approx(np.tile(matrix[3:].mean(axis=0), (3, 1)))


def test_the_sum_of_a_mostly_constant_column_does_not_name_its_positives(random, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_PASSES", 1)
    labels, theirs = labels_for(np.zeros(500), random), np.zeros((500, 1))
    theirs[:20, 0] = np.append(random.uniform(1, 2, 18), [2, 2])

    def explanations():
        """How many ways of labelling the first 18 rows give the column's sum."""
        column = train(no_columns(500), theirs, labels)[1].encoded(theirs)[:18, 0]
        halves = [np.array(list(itertools.product([0, 1], repeat=9))) @ part for part in np.split(column, 2)]
        return (np.abs(np.add.outer(*halves) - column @ labels[:18]) < 1e-10).sum()

    assert explanations() > 10_000
    monkeypatch.setattr(guards, "LEAST_UNUSUAL_ROWS", 0)
    assert explanations() == 1


def test_bin_totals_do_not_give_the_labels_away(random, monkeypatch):
    labels, places = labels_for(np.zeros(300), random), random.integers(0, 8, (31, 300))
    bins = (places[:, None, :] == np.arange(8)[:, None]).reshape(-1, 300).astype(float)

    def learned():
        def bank(session):
            totals.give_totals(Products(channel_of(session), 300, True), labels, len(bins))

        def telco(session):
            return totals.learn_totals(Products(channel_of(session), 300, False), list(places), [8] * 31)

        counts = np.concatenate(succeeded(outcomes(bank, telco))[1])
        return counts - bins @ labels, ((lsq_linear(bins, counts, (0, 1), "bvls").x > 0.5) == labels).mean()

    (noise, right), (other_noise, _) = learned(), learned()
    assert right < 0.85
    assert 2.3 < noise.std() < 3.7 and abs(noise.mean()) < 1 and (noise != other_noise).mean() > 0.7
    monkeypatch.setattr(guards, "BIN_NOISE", 0)
    noise, right = learned()
    assert right == 1 and not noise.any()


def test_many_columns_at_the_label_holder_do_not_name_the_rows_of_a_small_group(random, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_PASSES", 1)
    ours, flag = random.choice([-1.0, 1.0], (200, 60)), (np.arange(200) < 20).astype(float)[:, None]
    labels = flag[:, 0] + random.normal(size=200)
    bank, telco = attempt(ours, flag, labels, "linear")
    assert isinstance(telco, InputError) and "180 rows" in str(telco)
    assert isinstance(bank, PeerError) and "telco has no column" in str(bank)

    monkeypatch.setattr(guards, "ROWS_FOR_EACH_OTHER_COLUMN", 0)
    b = train(ours, flag, labels, "linear")[1].scores(flag)
    # Its own sums, less what it knows of them, are those of its columns with b. It guesses the commonest b.
    sums = np.vstack([ours.T, np.ones(200)])
    found = nnls(sums, sums @ np.abs(b - np.median(b)))[0]
    assert np.flatnonzero(found > found.max() / 2).tolist() == list(range(20))


def test_a_very_rare_class_is_not_shown_to_the_partner(partner_view, random, monkeypatch):
    theirs, labels = random.normal(size=(300, 30)), (np.arange(300) < 4).astype(float)
    bank, telco = attempt(no_columns(300), theirs, labels)
    assert isinstance(bank, InputError) and "rarer class has 4 training rows, and 150 are needed" in str(bank)
    assert isinstance(telco, PeerError) and "too few or too rare" in str(telco) and " 4 " not in str(telco)

    monkeypatch.setattr(guards, "least_labels", lambda *_: 0)
    columns, sums = partner_view(no_columns(300), theirs, labels)
    found = nnls(np.vstack([columns, np.ones(300)]), np.append(-sums, 4))[0]
    assert np.flatnonzero(found > 0.5).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("model", "width", "enough"), [("logistic", 1, 50), ("logistic", 11, 55), ("linear", 1, 50), ("linear", 9, 90)]
)
def test_the_fewest_labels_for_the_partners_columns(random, monkeypatch, model, width, enough):
    monkeypatch.setattr(fitting, "MOST_PASSES", 1)
    for count in (enough - 1, enough):
        labels = random.uniform(size=count) if model == "linear" else (np.arange(200) >= count).astype(float)
        bank, _ = attempt(no_columns(len(labels)), random.uniform(size=(len(labels), width)), labels, model)
        assert isinstance(bank, InputError) == (count < enough)


@pytest.mark.parametrize("explained", [False, True])
def test_the_partner_cannot_name_the_row_with_the_largest_error(partner_view, random, monkeypatch, explained):
    """Where the label holder's column explains the labels well, a mistyped one need not be far from the others."""
    theirs, labels = random.normal(size=(400, 6)), random.normal(size=400)
    ours = random.uniform(-1, 1, (400, 1)) if explained else no_columns(400)
    labels = labels / 100 + ours[:, 0] if explained else labels
    labels[123] += 2 if explained else 1000

    def likeness():
        columns, sums = partner_view(ours, theirs, labels, "linear")
        return -sums @ columns / np.linalg.norm(columns, axis=0) / np.linalg.norm(sums)

    assert likeness().argmax() != 123
    monkeypatch.setattr(guards, "spread_labels", lambda _, labels, __: labels)
    assert likeness().argmax() == 123


@pytest.mark.parametrize("jitter", [0, 0.003])
def test_amounts_that_are_nearly_all_zero_are_not_shown_to_the_partner(partner_view, random, monkeypatch, jitter):
    theirs, labels = random.normal(size=(1000, 100)), random.normal(0, jitter, 1000)
    labels[:14] += random.uniform(1, 1.1, 14)
    bank, telco = attempt(no_columns(1000), theirs, labels, "linear")
    assert isinstance(bank, InputError) and "varies in too few rows" in str(bank) and "too rare" in str(telco)

    monkeypatch.setattr(guards, "_LEAST_BULK_ROWS", 0)
    monkeypatch.setattr(guards, "_BULK_ROWS_A_COLUMN", 0)
    columns, sums = partner_view(no_columns(1000), theirs, labels, "linear")
    found = nnls(np.vstack([columns, np.ones(1000)]), np.append(-sums, labels.sum() / labels.std()))[0]
    assert sorted(np.argsort(-found)[:14]) == list(range(14))


def test_many_columns_at_the_partner_do_not_name_the_rows_of_a_small_group(random, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_PASSES", 1)
    theirs, flag = random.choice([-1.0, 1.0], (1000, 100)), (np.arange(1000) < 20).astype(float)[:, None]
    labels = flag[:, 0] + random.normal(size=1000)
    bank = train(flag, theirs, labels, "linear")[0]
    assert bank.half.part.features == [] and bank.half.alone.features == ["x0"]
    assert [note for note in bank.report.notes if "x0" in note] == [
        "Left out, as fewer than 300 rows differ from the rest: 'x0'."
    ]

    monkeypatch.setattr(guards, "ROWS_FOR_EACH_OTHER_COLUMN", 0)
    a = train(flag, theirs, labels, "linear")[0].scores(flag)
    # The difference of two passes' sums, less what the partner's own scores add, is its sums with the change of a.
    sums = np.vstack([theirs.T, np.ones(1000)])
    found = nnls(sums, sums @ np.abs(a - np.median(a)))[0]
    assert np.flatnonzero(found > found.max() / 2).tolist() == list(range(20))


def test_labels_are_clipped_no_more_than_needed(random):
    plain, skewed = random.normal(size=1000), random.lognormal(0, 3, 1000)
    assert guards.clip(plain, 0.1) == pytest.approx(plain)
    squares = np.square((clipped := guards.clip(skewed, 0.1)) - clipped.mean())
    assert 0.07 < squares.max() / squares.sum() <= 0.1
    assert guards.clip(np.ones(100), 0.1) is None
    assert guards.clip(np.append(np.zeros(995), [1, 2, 3, 4, 5]), 0.1) is None
    bank, telco = attempt(no_columns(100), random.normal(size=(100, 1)), np.ones(100), "linear")
    assert "varies in too few rows" in str(bank) and isinstance(telco, PeerError)


def test_the_partners_sums_are_never_exact_sums_of_labels(partner_view, random, monkeypatch):
    theirs, labels = random.normal(size=(200, 12)), (np.arange(200) % 2).astype(float)

    def error():
        columns, sums = partner_view(no_columns(200), theirs, labels)
        return np.abs(sums - columns @ (0.5 - labels)).max()

    assert error() > 2e-3
    monkeypatch.setattr(guards, "LABEL_NOISE", 0)
    assert error() < 1e-4


def test_the_one_fraction_in_a_column_does_not_show_its_rows_label(partner_view, random, monkeypatch):
    """Each of 12 columns of 0 and 1 has one empty cell, which counts as the mean: about a half."""
    theirs, labels = random.integers(0, 2, (400, 12)).astype(float), (np.arange(400) % 2).astype(float)
    np.fill_diagonal(theirs, np.nan)
    filled = np.where(np.isnan(theirs), np.nanmean(theirs, axis=0), theirs)

    def doubt():
        """How far the partner's sums of labels lie from whole numbers, given those rows' true labels."""
        columns, sums = partner_view(no_columns(400), theirs, labels)
        unwhiten = np.linalg.lstsq(columns.T, filled - filled.mean(axis=0))[0]
        rest = filled.sum(axis=0) / 2 - sums @ unwhiten - filled.diagonal() * labels[:12]
        return np.abs(rest - rest.round()).max()

    assert doubt() < 0.07
    monkeypatch.setattr(guards, "BARE_SUM_NOISE", BARE_SUM_NOISE)
    assert doubt() > 0.12


def test_the_label_holder_learns_a_harmonic_for_eight_rows_of_the_rarer_class(random):
    a, b = random.normal(size=(2, 600))
    learned = []

    class Watched(Products):
        def compute(self, sums):
            learned.append(super().compute(sums))
            return learned[-1]

    for rarer, harmonics in ((31, 0), (47, 5), (300, 32)):
        labels = (np.arange(600) < rarer).astype(float)
        outcomes(
            lambda s, labels=labels: evaluation.measure_classes(
                channel_of(s), Watched(channel_of(s), 1, True), a, labels
            ),
            lambda s: evaluation.help_measure_classes(channel_of(s), Products(channel_of(s), 1, False), b),
        )
        assert np.count_nonzero(learned.pop()) == 4 * harmonics


def test_evaluation_does_not_name_the_few_rows_with_a_flag_at_the_partner(random, monkeypatch):
    a, labels = np.arange(600) * 157 % 600 / 100, (np.arange(600) % 2).astype(float)
    b = 2.0 * (np.arange(600) < 8) + random.normal(0, 1e-5, 600)
    seen = []
    monkeypatch.setattr(evaluation.curves, "spread", lambda *given: seen.append(given) or np.ones(3))

    def figures():
        return outcomes(
            lambda s: evaluation.measure_classes(channel_of(s), Products(channel_of(s), 1, True), a, labels),
            lambda s: evaluation.help_measure_classes(channel_of(s), Products(channel_of(s), 1, False), b),
        )[0]

    assert figures() == {} and not seen
    monkeypatch.setattr(guards, "unusual_rows", len)
    figures()
    for label, (values, frequencies, *_) in enumerate(seen):
        waves = np.exp(1j * np.outer(frequencies, a[label::2]))
        flagged, wanted = waves * (np.exp(2j * frequencies) - 1)[:, None], 300 * values - waves.sum(axis=1)
        found = nnls(np.vstack([flagged.real, flagged.imag]), np.append(wanted.real, wanted.imag))[0]
        assert len(set(np.argsort(-found)[:4]) & {0, 1, 2, 3}) >= 3


def test_the_partner_allows_a_harmonic_for_eight_of_its_unusual_rows():
    offers = [
        evaluation.Offer.of(np.arange(1000.0) * (np.arange(1000) >= 1000 - rows)) for rows in (0, 31, 32, 127, 256)
    ]
    assert [offer.harmonics for offer in offers] == [0, 0, 4, 8, 32]


def test_r2_does_not_give_the_partners_score_of_a_row_with_a_far_label(random, monkeypatch):
    b, labels = random.normal(0, 0.5, 200), random.normal(size=200)
    b[7], labels[7] = 1, 500

    def guess():
        r2 = outcomes(
            lambda s: evaluation.measure_values(channel_of(s), Products(channel_of(s), 1, True), np.zeros(200), labels),
            lambda s: evaluation.help_measure_values(channel_of(s), Products(channel_of(s), 1, False), b),
        )[0]["r2"]
        assert r2 == pytest.approx(1 - np.mean((labels - b) ** 2) / labels.var(), abs=0.005)
        return (labels @ labels - (1 - r2) * 200 * labels.var()) / (2 * labels[7])

    assert abs(guess()) < 0.1
    monkeypatch.setattr(evaluation, "_MOST_ERROR_IN_A_ROW", 1)
    assert guess() == pytest.approx(1, abs=0.1)


def encoded(values, their_width=0):
    columns = guarded_encoder(cells(np.array(values, float)[:, None]), False, their_width)[0].columns
    return columns[0] if columns else None


def test_numbers_are_clipped_at_their_tails_and_indicators_are_not():
    assert encoded(range(10_001)) == Number("x0", 5000, False, 10, 9990)
    assert encoded([0] * 99_950 + [7] * 50) == Number("x0", pytest.approx(0.0035), False, 0, 7)
    assert encoded([0] * 99_950 + list(range(1, 51))) == Flag("x0", 0, pytest.approx(0.0005))


def test_few_unusual_values_become_an_indicator_or_nothing():
    assert isinstance(encoded([0] * 800 + list(range(1, 200))), Flag)
    assert isinstance(encoded([0] * 800 + list(range(1, 201))), Number)
    assert isinstance(encoded([0] * 100 + list(range(1, 102))), Number)
    assert encoded([0] * 800 + list(range(1, 20))) is None
    assert encoded([1] * 800 + [0] * 19) is None
    assert encoded([1] * 800 + [0] * 250, their_width=84) is None
    only_emptiness = encoded([np.nan] * 800 + list(range(50)))
    assert only_emptiness.marks_empty and only_emptiness.low == only_emptiness.high
