import os
import resource
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from support.arrays import random_words

from blindalign.engines.spill_file import default_folder
from blindalign.engines.store import Store
from blindalign.errors import InputError


@dataclass
class Bundle:
    name: str
    arrays: list
    nbytes: int = 2000


@pytest.fixture
def store(tmp_path):
    with closing(Store(1000, tmp_path)) as store:
        yield store


def test_the_oldest_values_spill_past_the_budget_and_freeing_one_makes_room(store):
    values = [random_words(50, seed=seed) for seed in range(5)]
    held = [store.hold(value, spill=True) for value in values[:3]]
    assert [one.load() is value for one, value in zip(held, values, strict=False)] == [False, True, True]
    del held[2], values[2]
    held.append(store.hold(values[2], spill=True))
    assert [one.load() is value for one, value in zip(held, values, strict=False)] == [False, True, True]


def test_freed_room_in_the_file_is_used_again_and_never_while_it_is_held(store):
    rng, held = np.random.default_rng(0), {}
    for seed in range(300):
        value = random_words(rng.integers(200, 5000), seed=seed)
        held[rng.integers(5)] = value, store.hold(value, spill=True)
        assert all(np.array_equal(one.load(), value) for value, one in held.values())
    assert os.fstat(store.small._file.fileno()).st_size <= 6 * 40960


def test_large_values_of_odd_sizes_come_back_whole_from_reused_room(store):
    rng, held = np.random.default_rng(0), {}
    for _ in range(40):
        arrays = [np.frombuffer(rng.bytes(size), np.uint8) for size in rng.integers(0, 1_500_000, 3)]
        held[rng.integers(3)] = arrays, store.hold(Bundle("name", arrays, 10**6), spill=True)
        assert all(all(map(np.array_equal, one.load().arrays, arrays)) for arrays, one in held.values())
    assert 0 < os.fstat(store.large._file.fileno()).st_size < 5 * 4_500_000


def test_shrinking_the_budget_spills_what_no_longer_fits(store):
    value = random_words(100)
    held = store.hold(value, spill=True)
    store.shrink(100)
    assert held.load() is value
    store.shrink(10**9)
    assert held.load() is not value


@pytest.mark.parametrize("kind,moves", [("ext4", False), ("tmpfs", True)])
def test_a_usual_temporary_folder_that_is_memory_is_passed_over(tmp_path, monkeypatch, kind, moves):
    mounts = [SimpleNamespace(mountpoint="/", fstype="xfs"), SimpleNamespace(mountpoint=tmp_path, fstype=kind)]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "inner"))
    assert default_folder() == (Path("/var/tmp") if moves else tmp_path / "inner")


def test_only_values_that_may_spill_do(store):
    large, sizeless = random_words(1000), list(range(1000))
    assert store.hold(large, spill=False).load() is large
    assert store.hold(sizeless, spill=True).load() is sizeless


def test_a_spilled_value_comes_back_whole_every_time(store):
    words = random_words(100, 3)
    arrays = [words, words[:0], words[::2, 1], words.T, words.astype(">u2")]
    held = store.hold(Bundle("name", arrays), spill=True)
    assert held.load().arrays is not arrays
    for loaded in (held.load(), held.load()):
        assert loaded.name == "name"
        for got, wanted in zip(loaded.arrays, arrays, strict=True):
            np.testing.assert_array_equal(got, wanted, strict=True)


def test_threads_spill_and_load_at_once(store):
    def survives(seed):
        return np.array_equal(store.hold(random_words(5000, seed=seed), True).load(), random_words(5000, seed=seed))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(survives, range(200)))


def test_the_file_has_no_name_and_only_its_owner_may_read_it(store, tmp_path):
    store.hold(random_words(1000), spill=True)
    status = os.fstat(store.small._file.fileno())
    assert (status.st_size, status.st_nlink, stat.S_IMODE(status.st_mode)) == (8192, 0, 0o600)
    assert not list(tmp_path.iterdir())
    store.close()
    assert store.small._file.closed


@pytest.mark.parametrize("name", ["missing", "a file"])
def test_a_folder_that_was_asked_for_and_cannot_be_written_is_refused_at_once(tmp_path, name):
    (tmp_path / "a file").touch()
    with pytest.raises(InputError, match=f"(?s){name}.*temp_dir="):
        Store(1000, tmp_path / name)


def test_the_default_folder_matters_only_once_something_spills(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    store = Store(1000, None)
    store.hold(random_words(10), spill=True)
    with pytest.raises(InputError, match="temp_dir="):
        store.hold(random_words(1000), spill=True)


def test_running_out_of_room_says_how_much_is_needed(store):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(InputError, match=r"(?s)at least [23] MB.*temp_dir=.*memory="):
            store.hold(np.zeros(2_500_000, np.uint8), spill=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
