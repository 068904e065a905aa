import hashlib
import os
import pickle
import shutil
import stat
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

from blindalign.crypto.bloom import Shape
from blindalign.errors import InputError, PeerError
from blindalign.protocols.prepared import folder as prepared_folder
from blindalign.protocols.prepared.cache import FilterCache
from blindalign.protocols.prepared.folder import COUNTER, FILTERS, MANIFEST, VALUES, Prepared

SHAPE, BOUND, BUCKETS = Shape(bits=640, hashes=4), 5, 4
SECRET = b"the holder's own key"


def random_buckets(seed=0):
    draw = np.random.default_rng(seed).integers
    return [(draw(0, 256, SHAPE.nbytes, np.uint8), draw(0, 2**64, (BOUND, 2), np.uint64)) for _ in range(BUCKETS)]


def prepare(path, force=False, buckets=None):
    return prepared_folder.write(
        path,
        force,
        protocol="ecdh",
        rsa_bits=2048,
        secret_key=SECRET,
        filter_key=bytes(16),
        key_terms={"--key": "text"},
        table_hash=bytes(32),
        keys=11,
        bound=BOUND,
        lookups=100,
        shape=SHAPE,
        buckets=buckets or iter(random_buckets()),
    )


def read_everything(path):
    prepared = Prepared.open(path)
    return [(prepared.filter(bucket).tolist(), prepared.values(bucket).tolist()) for bucket in range(BUCKETS)]


def as_lists(buckets):
    return [(bucket_filter.tolist(), values.tolist()) for bucket_filter, values in buckets]


def hash_of(buckets):
    return hashlib.sha256(b"".join(hashlib.sha256(bucket_filter).digest() for bucket_filter, _ in buckets)).digest()


def modes(folder):
    return {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())}


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x80 >> at % 8]) + data[at + 1 :]


@pytest.fixture
def folder(tmp_path):
    prepare(tmp_path / "prepared")
    return tmp_path / "prepared"


def test_a_folder_gives_back_what_was_written(tmp_path):
    manifest = prepare(tmp_path / "prepared")
    prepared = pickle.loads(pickle.dumps(Prepared.open(tmp_path / "prepared")))
    assert prepared.manifest == manifest
    assert (manifest.secret_key, manifest.buckets, manifest.shape) == (SECRET, BUCKETS, SHAPE)
    assert manifest.filter_hash == hash_of(random_buckets())
    assert read_everything(tmp_path / "prepared") == as_lists(random_buckets())
    assert "own key" not in repr(prepared)


def test_only_its_owner_can_read_a_folder(folder):
    Prepared.open(folder).spend(1)
    assert modes(folder) == {0o700, 0o600}


def test_a_failed_preparation_leaves_the_old_folder_and_nothing_else(folder):
    def interrupted():
        yield random_buckets(1)[0]
        raise KeyboardInterrupt

    for path in (folder, folder.with_name("new")):
        with pytest.raises(KeyboardInterrupt):
            prepare(path, True, interrupted())
    assert list(folder.parent.iterdir()) == [folder]
    assert read_everything(folder) == as_lists(random_buckets())


def test_force_replaces_a_prepared_folder_even_if_damaged(folder):
    Prepared.open(folder).spend(100)
    with pytest.raises(InputError, match="force"):
        prepare(folder)
    (folder / MANIFEST).unlink()
    prepare(folder, True, random_buckets(1))
    assert read_everything(folder) == as_lists(random_buckets(1))
    assert Prepared.open(folder).spent() == 0
    assert list(folder.parent.iterdir()) == [folder]


def test_force_never_deletes_anything_else(folder):
    table = folder / "customers.csv"
    table.write_text("id\n1\n")
    for path in (folder, folder.parent, table):
        with pytest.raises(InputError, match=r"other files|not a folder"):
            prepare(path, True)
    assert table.read_text() == "id\n1\n"


def test_force_spares_a_file_that_arrived_while_preparing(folder):
    def buckets():
        yield from random_buckets(1)
        (folder / "notes.txt").touch()

    with pytest.raises(InputError, match=r"other files|not a folder"):
        prepare(folder, True, buckets())
    assert (folder / "notes.txt").exists()


@pytest.mark.parametrize("name", [MANIFEST, COUNTER, FILTERS, VALUES])
def test_any_damage_says_to_prepare_again(folder, name):
    data = (folder / name).read_bytes()
    for damaged in (b"", data[:-1], data + b"x", *(flipped(data, at) for at in range(len(data))), None):
        if damaged is None:
            (folder / name).unlink()
        else:
            (folder / name).write_bytes(damaged)
        with pytest.raises(InputError, match=r"[Pp]repare again") as caught:
            read_everything(folder)
        assert caught.value.__context__ is None


def test_a_later_format_is_told_from_damage(folder):
    (folder / MANIFEST).write_text('{"format": 2, "new": true}')
    with pytest.raises(InputError, match=r"later format.*\n.*prepare again"):
        Prepared.open(folder)


def test_a_missing_folder_says_how_to_make_one(tmp_path):
    with pytest.raises(InputError, match=r"blindalign.prepare"):
        Prepared.open(tmp_path / "absent")


def test_lookups_add_up_over_runs_and_a_refusal_costs_none(folder):
    Prepared.open(folder).spend(60)
    with pytest.raises(InputError, match="only 40 left"):
        Prepared.open(folder).spend(41)
    Prepared.open(folder).spend(40)
    with pytest.raises(InputError, match="only 0 left"):
        Prepared.open(folder).spend(1)


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, lambda n: ProcessPoolExecutor(n, get_context("spawn"))])
def test_simultaneous_runs_never_overspend(folder, pool):
    prepared = Prepared.open(folder)
    with pool(3) as runs:
        outcomes = [runs.submit(prepared.spend, 3) for _ in range(50)]
    assert sum(isinstance(outcome.exception(), InputError) for outcome in outcomes) == 17
    assert prepared.spent() == 99


def test_a_run_cannot_spend_from_a_later_preparation(folder):
    earlier = Prepared.open(folder)
    prepare(folder, True, random_buckets(1))
    with pytest.raises(InputError):
        earlier.spend(1)


def fetch(cache, buckets, announced=None):
    with cache.writer(announced or hash_of(buckets), BUCKETS, SHAPE.nbytes) as add:
        for bucket in reversed(range(len(buckets))):
            add(bucket, buckets[bucket][0])


def look_up(cache, buckets):
    return cache.open(hash_of(buckets), BUCKETS, SHAPE.nbytes)


def test_a_cache_serves_only_the_filter_that_it_was_given(tmp_path):
    cache, buckets = FilterCache(tmp_path / "a" / "cache"), random_buckets()
    assert look_up(cache, buckets) is None
    fetch(cache, buckets)
    cached = look_up(FilterCache(cache.folder), buckets)
    assert all(np.array_equal(cached.filter(bucket), buckets[bucket][0]) for bucket in range(BUCKETS))
    assert look_up(cache, random_buckets(1)) is None
    assert cache.open(hash_of(buckets), BUCKETS // 2, SHAPE.nbytes) is None
    assert modes(cache.folder) == {0o700, 0o600}


def test_a_damaged_entry_is_a_miss_and_is_replaced(tmp_path):
    cache, buckets = FilterCache(tmp_path), random_buckets()
    fetch(cache, buckets)
    (entry,) = tmp_path.iterdir()
    data = entry.read_bytes()
    for damaged in (b"", data[:-1], *(flipped(data, at) for at in range(0, len(data), 7))):
        entry.write_bytes(damaged)
        assert look_up(cache, buckets) is None
    fetch(cache, buckets)
    assert look_up(cache, buckets)


def test_an_entry_lost_during_a_run_is_an_error(tmp_path):
    cache = FilterCache(tmp_path / "cache")
    fetch(cache, random_buckets())
    cached = look_up(cache, random_buckets())
    shutil.rmtree(cache.folder)
    with pytest.raises(InputError, match="Run again"):
        cached.filter(0)


@pytest.mark.parametrize(
    ("sent", "announced"),
    [
        (random_buckets(1), hash_of(random_buckets())),
        (random_buckets()[:-1], hash_of(random_buckets()[:-1])),
        (random_buckets(), bytes(500)),
    ],
    ids=["another filter", "a bucket short", "not a hash"],
)
def test_a_filter_that_does_not_match_its_hash_is_not_kept(tmp_path, sent, announced):
    with pytest.raises(PeerError):
        fetch(FilterCache(tmp_path), sent, announced)
    assert not list(tmp_path.iterdir())


def test_a_cache_keeps_the_filters_used_last_and_leaves_other_files_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("blindalign.protocols.prepared.cache.CACHED_FILTERS", 2)
    cache = FilterCache(tmp_path)
    (tmp_path / "mine.filter").touch()
    for seed in range(5):
        fetch(cache, random_buckets(seed))
        for path in tmp_path.iterdir():
            os.utime(path, (0, path.stat().st_mtime - 60))
        assert look_up(cache, random_buckets(0))
    assert [bool(look_up(cache, random_buckets(seed))) for seed in range(5)] == [True, False, False, False, True]
    assert (tmp_path / "mine.filter").exists()
