import math

import numpy as np
import pytest
from support.protocols import key_set, random_digests

from blindalign.engines import LocalEngine
from blindalign.keysets.buckets import MEAN_KEYS, Layout, bound_for, bucket_count, fill_buckets


def test_the_bucket_count_is_the_least_power_of_two():
    sizes = [0, 1, MEAN_KEYS, MEAN_KEYS + 1, 2 * MEAN_KEYS, 2 * MEAN_KEYS + 1]
    assert list(map(bucket_count, sizes)) == [1, 1, 1, 2, 2, 4]


@pytest.mark.parametrize(("keys", "buckets"), [(5, 256), (1000, 256), (10**5, 2), (10**7, 256), (2**32, 2**16)])
def test_the_exact_odds_of_an_overflow_are_below_the_claim(keys, buckets):
    def chance_of(k):
        ways = math.lgamma(keys + 1) - math.lgamma(k + 1) - math.lgamma(keys - k + 1)
        return math.exp(ways - k * math.log(buckets) + (keys - k) * math.log1p(-1 / buckets))

    bound = bound_for(keys, buckets)
    assert buckets * sum(map(chance_of, range(bound + 1, min(keys, bound + 5000) + 1))) < 2**-46
    assert bound <= keys / buckets + 10 * math.sqrt(keys / buckets) + 20


@pytest.mark.parametrize("shard_rows", [10, 100, 10**6])
def test_buckets_hold_their_keys_and_fresh_dummies_whatever_the_shards(shard_rows):
    digests = random_digests(np.random.default_rng(1), 500)
    with LocalEngine() as engine:
        engine.shard_rows = shard_rows
        refs = fill_buckets(engine, key_set(engine, digests), Layout.of(500, 8), lambda index: bytes([index]) * 16)
        buckets = list(map(engine.get, refs))
    for index, bucket in enumerate(buckets):
        assert len(bucket.digests) == bound_for(500, 8)
        assert set((bucket.digests[:, 1] >> np.uint64(61)).tolist()) == {index}
        assert np.array_equal(bucket.digests[: len(bucket.rows)], digests[bucket.rows])
    assert np.concatenate([bucket.rows for bucket in buckets]).tolist() == np.argsort(digests[:, 1]).tolist()
    assert len(np.unique(np.concatenate([bucket.digests[:, 0] for bucket in buckets]))) == 8 * bound_for(500, 8)
