"""Every protocol against a plain set intersection."""

import pickle

import numpy as np
import pytest
from support.protocols import MODES, Mode, assert_right, overlapping, play, prepare, random_digests

from blindalign.engines import LocalEngine
from blindalign.errors import InputError
from blindalign.keysets import buckets
from blindalign.protocols.steps import zero_sharing


def agrees(mode, sets, **how):
    outcome = play(mode, sets, **how)
    assert_right(outcome, mode, sets)
    return outcome


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("seed", range(2))
def test_random_sets(mode, seed, small_buckets):
    rng = np.random.default_rng([seed, MODES.index(mode)])
    sizes = rng.integers(40, 200, mode.parties).tolist()
    agrees(mode, overlapping(rng, sizes, rng.integers(0, min(sizes) - 20), shared=10))


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("small", [0, -1])
def test_an_empty_or_tiny_set_against_a_larger_one(mode, small, rng, small_buckets):
    sizes = [130] * mode.parties
    sizes[small] = (MODES.index(mode) + small) % 2
    agrees(mode, overlapping(rng, sizes, min(sizes)))


@pytest.mark.parametrize("mode", [mode for mode in MODES if mode.parties == 2], ids=str)
def test_all_sets_empty(mode, rng):
    agrees(mode, overlapping(rng, [0, 0], 0))


@pytest.mark.parametrize("protocol", ["vole", "bloom", "ecdh"])
@pytest.mark.parametrize("parties", [4, 5, 6])
def test_many_parties_where_each_guest_alone_lacks_some_keys(protocol, parties, rng, small_buckets):
    keys = random_digests(rng, 150)
    agrees(Mode(protocol, parties), [np.delete(keys, np.s_[10 * i : 10 * i + 10], axis=0) for i in range(parties)])


@pytest.mark.parametrize("extra", [0, 1])
def test_both_sides_of_the_real_bucket_boundary(extra, rng):
    size = buckets.MEAN_KEYS + extra
    outcome = agrees(Mode("vole", 2), overlapping(rng, [size, size], size - 5))
    assert outcome.passes["p0"][0].bucket_count == 1 + extra


def test_shares_wider_than_a_word(rng, monkeypatch):
    monkeypatch.setattr(zero_sharing, "_value_bytes", lambda run: 10)
    agrees(Mode("vole", 3), overlapping(rng, [90, 80, 70], 30, shared=10))


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_a_task_that_runs_again_gives_the_same_bytes(mode, rng, small_buckets):
    """A cluster runs a lost task again, and two different messages for one bucket would leak."""

    class Twice(LocalEngine):
        def split(self, count, task, *args, spill=False):
            def twice(*values):
                first = task(*values)
                assert pickle.dumps(task(*values)) == pickle.dumps(first), task
                return first

            return super().split(count, twice, *args, spill=spill)

    agrees(mode, overlapping(rng, [70] * mode.parties, 20), engine=Twice)


def test_a_cached_filter_is_fetched_again_only_after_preparing_again(rng, tmp_path, small_buckets):
    mode, sets = Mode("ecdh", 2, prepared=True), overlapping(rng, [300, 20], 10)
    first, second = prepare(sets[0], "ecdh", tmp_path / "a"), prepare(sets[0], "ecdh", tmp_path / "b")
    runs = [agrees(mode, sets, prepared=each, cache=tmp_path / "cache") for each in (first, first, second)]
    assert [len(outcome.of_kind("filter")) for outcome in runs] == [2, 0, 2]


def test_a_prepared_set_answers_nothing_past_its_lookups(rng, tmp_path):
    mode, sets = Mode("ecdh", 2, prepared=True), overlapping(rng, [50, 20], 10)
    prepared = prepare(sets[0], "ecdh", tmp_path / "set", lookups=39)
    agrees(mode, sets, prepared=prepared)
    refused = play(mode, sets, prepared=prepared)
    assert isinstance(refused.results["p0"], InputError)
    assert not [message for message in refused.messages if message.sender == "p0"]
