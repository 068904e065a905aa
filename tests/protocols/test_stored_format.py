"""What a prepared folder's meaning rests on. A change to any of these needs a new format and a migration."""

import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support.protocols import key_set

import blindalign
from blindalign.crypto import bloom
from blindalign.engines import LocalEngine
from blindalign.errors import InputError
from blindalign.keysets.buckets import bound_for, bucket_count
from blindalign.options import ProtocolOptions
from blindalign.protocols.oprf import schemes
from blindalign.protocols.prepared.folder import Prepared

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


@pytest.mark.parametrize("protocol", ["ecdh", "rsa"])
def test_a_folder_and_a_cache_that_the_first_release_wrote_still_serve(protocol, tmp_path):
    """It prepared key1 to key20 for 1,000 look-ups, and served one guest of ten keys. Its secret keys guard nothing."""
    stored = shutil.copytree(Path(__file__).parent / "format_1" / protocol, tmp_path / protocol)
    (cached,) = (stored / "cache").iterdir()
    before = cached.stat().st_ino
    with blindalign.Host(guests=["guest"]) as host, ThreadPoolExecutor() as pool:
        keys = [f"key{number}" for number in range(1, 26)]
        guest = pool.submit(blindalign.join, host.invites["guest"], keys, protocol=protocol, cache=stored / "cache")
        result = host.align(keys[:20], protocol=protocol, prepared=stored / "prepared")
    assert sorted(result.rows) == sorted(guest.result().rows) == list(range(20))
    assert Prepared.open(stored / "prepared").spent() == 10 + 25
    assert [path.stat().st_ino for path in (stored / "cache").iterdir()] == [before]


def test_a_folder_serves_under_terms_that_it_never_heard_of_but_not_under_changed_ones():
    prepared, options = Prepared.open(Path(__file__).parent / "format_1/ecdh/prepared"), ProtocolOptions("ecdh")
    prepared.require_terms(options, prepared.manifest.key_terms | {"a later term": "2"})
    with pytest.raises(InputError, match="another number or kind"):
        prepared.require_terms(options, dict.fromkeys(prepared.manifest.key_terms, "other"))
