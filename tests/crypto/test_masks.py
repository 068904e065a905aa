import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.training import looks_uniform

from blindalign.crypto import masks
from blindalign.crypto.masks import CHUNK, NARROW_STEP, Masks


def guests(count=3, run=b"run", secret=b""):
    names = list("abcdefgh"[:count])
    keys = {me: {other: secret + "".join(sorted(me + other)).encode() for other in names} for me in names}
    return [Masks(me, names, keys[me], run) for me in names]


def upload(guest, values, weight=1.0):
    return np.concatenate(list(guest.narrow(values, weight)))


def total(uploads):
    out = np.empty(len(uploads[0]))
    masks.narrow_sum(uploads, out)
    return out


@pytest.mark.parametrize(("count", "size"), [(2, 1), (3, 1001), (7, 40_000), (3, 2 * CHUNK + 3)])
def test_the_masked_sum_equals_the_plain_one_to_the_fixed_point_step(count, size):
    rng = np.random.default_rng(size)
    values = rng.normal(size=(count, size)) * 10.0 ** rng.integers(-14, 2, size)
    weights = rng.dirichlet(np.ones(count))
    summed = total([upload(*each) for each in zip(guests(count), values, weights, strict=True)])
    assert np.abs(summed - weights @ values).max() <= 5 * count * NARROW_STEP


def test_the_rounding_of_a_value_that_all_share_does_not_follow_from_their_weights():
    values, weights = np.random.default_rng(0).normal(size=50_000), [0.123, 0.877]
    error = total([upload(guest, values, weight) for guest, weight in zip(guests(2), weights, strict=True)]) - values
    foreseen = sum(np.rint(values * (weight / NARROW_STEP)) for weight in weights) * NARROW_STEP - values
    assert abs(np.corrcoef(error, foreseen)[0, 1]) < 0.03


def test_masked_words_add_up_exactly():
    counts = np.random.default_rng(0).integers(0, 2**50, (3, 2000))
    uploads = [guest.words(own) for guest, own in zip(guests(), counts, strict=True)]
    assert np.array_equal(sum(uploads), counts.sum(axis=0)) and all(map(looks_uniform, uploads))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.lists(st.integers(-(10**75), 10**75), min_size=3, max_size=3), min_size=2, max_size=5))
def test_wide_sums_equal_the_plain_ones(rows):
    summed = masks.wide_sum(guest.integers(row) for guest, row in zip(guests(len(rows)), rows, strict=True))
    assert summed == [sum(column) for column in zip(*rows, strict=True)]


@pytest.mark.parametrize("count", [2, 3, 7])
def test_the_largest_values_allowed_do_not_overflow(count):
    edge = np.nextafter(masks.narrow_limit(count), 0) * np.array([1, -1])
    assert masks.fits_narrow(edge, count)
    assert total([upload(guest, edge) for guest in guests(count)]) == pytest.approx(count * edge)
    wide = [masks.wide_limit(count), -masks.wide_limit(count)]
    assert masks.wide_sum(guest.integers(wide) for guest in guests(count)) == [count * value for value in wide]


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 2**23 / 3, -(2**23) / 3])
def test_a_value_that_could_overflow_does_not_fit(value):
    assert not masks.fits_narrow(np.array([0, value, 1]), 3)


def test_an_upload_looks_uniform_and_so_does_any_sum_short_of_all():
    values = np.full(20_000, 0.25)
    first, second, third = (upload(guest, values) for guest in guests())
    assert all(map(looks_uniform, (first, second, third, first + second, first + third, second + third)))
    assert not looks_uniform(first + second + third)
    assert all(looks_uniform(guest.integers([7] * 2000)) for guest in guests())


def test_no_mask_is_used_twice_across_chunks_sums_runs_or_keys():
    words = []
    # With two guests and zeros, the first one's upload is the bare mask, but for the noise.
    for guest in (guests(2)[0], guests(2, run=b"next")[0], guests(2, secret=b"other")[0]):
        for _ in range(2):
            words.append(upload(guest, np.zeros(CHUNK + 40_000)))
            words.append(guest.words(np.zeros(100, int)))
            words.append(np.frombuffer(guest.integers([0] * 100), np.uint64))
    assert np.diff(np.sort(np.concatenate(words))).min() > 20


def test_masks_cancel_only_among_guests_that_were_shown_the_same_model():
    for shown, cancels in [([1.0, 1.0, 1.0], True), ([1.0, 1.0, 2.0], False)]:
        parties = guests()
        for guest, model in zip(parties, shown, strict=True):
            guest.observe(np.array([model]))
        summed = sum(upload(guest, np.zeros(5000)) for guest in parties)
        assert np.abs(summed.view(np.int64)).max() < 20 if cancels else looks_uniform(summed)


def test_one_guest_alone_has_no_mask():
    with pytest.raises(ValueError, match="no mask"):
        guests(1)
