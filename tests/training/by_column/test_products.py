import math

import numpy as np
import pytest
from support.columns import channel_of, outcomes, succeeded

from blindalign.crypto import bfv
from blindalign.training.by_column import joint, training
from blindalign.training.by_column.protocol import fitting, gradients, products, sigmoid
from blindalign.training.by_column.protocol.products import Columns, Given, Layout, Products
from blindalign.training.by_column.protocol.sigmoid import Expansion

RANDOM = np.random.default_rng(2)


def with_products(work, rows, tap=None):
    """`work(products, index)` at both parties."""

    def role(index):
        return lambda session: work(Products(channel_of(session), rows, index == 0), index)

    return succeeded(outcomes(role(0), role(1), tap))


def exchange_sums(own, vectors, columns, index):
    layouts = [Layout.for_sums(vectors.shape[1], len(each)) for each in columns]
    given = Given(layouts[1 - index], lambda rows: vectors[index, rows])
    return own.compute(lambda field: field.sums(given, Columns(layouts[index], lambda rows: columns[index][:, rows])))


@pytest.mark.parametrize(("rows", "count"), [(2, 1), (301, 37), (16_387, 2), (3000, 7)])
def test_shares_add_up_to_each_rows_sum_of_products(rows, count):
    vectors = RANDOM.integers(-(2**17), 2**17, (2, count, rows))
    shares = with_products(
        lambda own, index: own.compute(lambda field: field.shares(rows, count, lambda part: vectors[index][:, part])),
        rows,
    )
    assert ((sum(shares) - (vectors[0] * vectors[1]).sum(axis=0)) % bfv.WIDE_PRIME == 0).all()


@pytest.mark.parametrize(
    ("rows", "widths", "declared", "bits"),
    [(1, (1, 2), 1, 20), (700, (3, 40), 700, 16), (9000, (5, 1), 9000, 14), (900, (4, 9), 2**24, 25)],
)
def test_sums_are_exact_with_one_prime_and_with_two(rows, widths, declared, bits):
    vectors = RANDOM.integers(-(2**bits), 2**bits, (2, rows))
    columns = [RANDOM.integers(-(2**bits), 2**bits, (width, rows)) for width in widths]
    sums = with_products(lambda own, index: exchange_sums(own, vectors, columns, index), declared)
    assert sums[0].tolist() == (columns[0] @ vectors[1]).tolist()
    assert sums[1].tolist() == (columns[1] @ vectors[0]).tolist()


def test_more_than_a_window_of_ciphertexts_each_way_does_not_block():
    vectors = np.ones((100, 16_384), np.int64)
    shares = with_products(
        lambda own, _: own.compute(lambda field: field.shares(16_384, 100, lambda rows: vectors[:, rows])), 9
    )
    assert (sum(shares) % bfv.WIDE_PRIME == 100).all()


def test_a_run_goes_on_with_two_primes_once_it_has_used_its_share_of_exposure(monkeypatch):
    monkeypatch.setattr(products, "MOST_EXPOSURE_FOR_ONE_PRIME", 3 * bfv.exposure(bfv.WIDE_PRIME, 1))
    vectors, columns = RANDOM.integers(-999, 999, (2, 50)), RANDOM.integers(-999, 999, (2, 3, 50))

    def work(own, index):
        return [(exchange_sums(own, vectors, columns, index).tolist(), own.exposure) for _ in range(3)]

    ours, theirs = with_products(work, 50)
    assert [sums for sums, _ in ours] == [(columns[0] @ vectors[1]).tolist()] * 3
    first, second, third = (exposure for _, exposure in ours)
    assert second == 2 * first == theirs[1][1]
    assert 0 < third - second < first / 1000


def test_the_largest_run_stays_under_a_chance_of_two_to_the_minus_forty():
    def steps(prime, rows):
        """The exposure of the bin totals, of the costliest pass, and of evaluating 99 times as many rows."""

        def of_sums(layout):
            return layout.depth * bfv.exposure(prime, layout.blocks)

        half = Layout.for_shares(rows // 2, Expansion(0, sigmoid.WIDEST, rows, 16).terms)
        widest = max(of_sums(Layout.for_sums(rows, width)) for width in range(1, joint.MOST_COLUMNS + 2))
        totals = max(of_sums(Layout.for_sums(rows, pairs)) for pairs in range(1, joint.MOST_BINS // 2 + 1))
        one_pass = 2 * half.blocks * bfv.exposure(prime, half.depth) + 2 * widest
        return totals, one_pass, of_sums(Layout(198 * rows, 128, 32))

    # With one prime, the step that crosses the threshold is the last.
    wide = products.MOST_EXPOSURE_FOR_ONE_PRIME + max(steps(bfv.WIDE_PRIME, products.MOST_ROWS_FOR_ONE_PRIME))
    totals, one_pass, evaluation = steps(max(bfv.NARROW_PRIMES), training.MOST_ROWS)
    assert wide + 2 * (totals + fitting.MOST_PASSES * one_pass + evaluation) < 2**-40


@pytest.mark.parametrize("has_classes", [True, False])
@pytest.mark.parametrize("rows", [50, 455, 80_000, 2**20, 2**20 + 1, 2**24])
def test_no_sum_can_wrap(rows, has_classes):
    limit = Products(None, rows, True).limit
    bits, size = gradients.precision(rows, limit, has_classes)
    assert rows * (size + 1) * gradients.LARGEST_ERROR * 2**bits <= limit
    assert bits >= (16 if has_classes else 11) and size >= 63
    # Nor can a block's sum with one limb of a share lose a bit in a float.
    assert math.sqrt(8192 * rows) * (size + 1) * 2**22 < 2**53


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-3, 4), (-11, 9), (-40, 25), (-200, 56)])
@pytest.mark.parametrize(("rows", "bits", "error"), [(500, 30, 2e-4), (10**6, 30, 1.5e-3), (10**6, 16, 0.04)])
def test_the_expansion_is_close_to_the_logistic_function_and_unbiased(low, high, rows, bits, error):
    b = np.append(RANDOM.uniform(low / 2, high / 2, 4000), [low / 2, high / 2])
    a = RANDOM.normal(0, 4, len(b)) - b
    a[:2] = 1e6, -1e6
    expansion = Expansion(low, high, rows, bits)
    terms = expansion.coefficients(a, RANDOM.random(len(a))) * expansion.polynomials(b, RANDOM.random(len(a)))
    errors = expansion.constant(a) + terms.sum(axis=0) / 2**bits - (1 + np.tanh((a + b) / 2)) / 2
    assert np.abs(errors).max() < error
    assert abs(errors.mean()) < 2e-4
