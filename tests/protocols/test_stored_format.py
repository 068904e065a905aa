"""What a prepared folder's meaning rests on. A change to any of these needs a new format and a migration."""

import hashlib

import numpy as np
from support.protocols import key_set

from blindalign.crypto import bloom
from blindalign.engines import LocalEngine
from blindalign.keysets.buckets import bound_for, bucket_count
from blindalign.protocols.oprf import schemes

DIGESTS = np.arange(1, 41, dtype=np.uint64).reshape(20, 2) * np.uint64(0x9E3779B97F4A7C15)


def test_the_layout_of_ten_million_keys():
    assert (bucket_count(10**7, prepared=True), bound_for(10**7, 64)) == (64, 159_619)
    assert bloom.shape_for(159_619, 10**8) == bloom.Shape(15_950_592, 48)


def test_a_tables_hash_whatever_the_order_and_the_shards():
    with LocalEngine() as engine:
        whole = key_set(engine, DIGESTS).hash(engine)
        engine.shard_rows = 3
        assert key_set(engine, DIGESTS[::-1]).hash(engine) == whole
    assert whole.hex().startswith("5062f4ffbf2c08fd")


def test_a_keys_values_and_their_filter():
    values = schemes.stored_key("ecdh", bytes(range(32))).evaluate(DIGESTS)
    built = bloom.build(bloom.shape_for(20, 100), bytes(16), values)
    assert hashlib.sha256(built).hexdigest().startswith("f75543c05b499250")
