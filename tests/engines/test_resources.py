from types import SimpleNamespace

import psutil
import pytest

from blindalign.engines import resources
from blindalign.errors import InputError

MB = 10**6
FREE = 8000 * MB


@pytest.fixture(autouse=True)
def free_memory(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=FREE))


def machine(root, membership, groups):
    files = {f"sys/fs/cgroup/{group}/{name}": text for group, held in groups.items() for name, text in held.items()}
    for name, text in {"proc/self/cgroup": membership, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


def version_2(limit, used=100 * MB):
    return {"memory.max": limit, "memory.stat": f"anon {used}\nfile {500 * MB}"}


def version_1(limit):
    return {"memory.limit_in_bytes": limit, "memory.stat": f"total_cache {500 * MB}\ntotal_rss {100 * MB}"}


@pytest.mark.parametrize(
    ("membership", "groups", "room"),
    [
        ("0::/", {".": version_2(1000 * MB)}, 900 * MB),
        ("0::/a", {"a": version_2("max")}, FREE),
        ("0::/a", {"a": version_2(2 * FREE)}, FREE),
        ("0::/a/b", {"a/b": version_2(1000 * MB), "a": version_2(2000 * MB, 1500 * MB)}, 500 * MB),
        ("0::/a", {"other": version_2(1000 * MB)}, FREE),
        ("5:cpu,cpuacct:/a\n4:memory:/a", {"memory/a": version_1(1000 * MB)}, 900 * MB),
        ("4:memory:/docker/unseen", {"memory": version_1(1000 * MB)}, 900 * MB),
        ("4:memory:/", {"memory": version_1(2**63 - 4096)}, FREE),
    ],
)
def test_the_tightest_control_group_counts_and_its_file_cache_does_not(tmp_path, membership, groups, room):
    assert resources.available_memory(machine(tmp_path, membership, groups)) == room


@pytest.mark.parametrize(
    ("membership", "groups", "cores"),
    [
        ("0::/a", {"a": {"cpu.max": "250000 100000"}}, 3),
        ("0::/a", {"a": {"cpu.max": "max 100000"}}, 64),
        ("5:cpu,cpuacct:/", {"cpu,cpuacct": {"cpu.cfs_quota_us": 50000, "cpu.cfs_period_us": 100000}}, 1),
        ("5:cpu:/", {"cpu": {"cpu.cfs_quota_us": -1, "cpu.cfs_period_us": 100000}}, 64),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, membership, groups, cores):
    monkeypatch.setattr(resources.os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert resources.usable_cores(machine(tmp_path, membership, groups)) == cores


def test_a_system_without_control_groups_has_its_free_memory(tmp_path):
    assert resources.available_memory(tmp_path) == FREE


@pytest.mark.parametrize("memory", [600 * MB, 1000 * MB, 64_000 * MB])
@pytest.mark.parametrize("threads", [None, 1, 2])
def test_a_plan_stays_within_the_memory_given(monkeypatch, threads, memory):
    monkeypatch.setattr(resources, "usable_cores", lambda: 64)
    workers, budget = resources.plan(threads, memory)
    assert workers == threads if threads else 1 <= workers <= 64
    assert 0 <= budget <= memory - resources.FIXED_BYTES - workers * resources.WORKER_BYTES


def test_by_default_every_core_works_unless_memory_is_short(monkeypatch):
    monkeypatch.setattr(resources, "usable_cores", lambda: 4)
    monkeypatch.setattr(resources, "available_memory", lambda: FREE)
    workers, budget = resources.plan(None, None)
    assert workers == 4
    assert FREE // 4 < budget < FREE // 2
    monkeypatch.setattr(resources, "available_memory", lambda: 10 * MB)
    assert resources.plan(None, None) == (1, 0)


def test_too_little_memory_is_refused_with_the_least_that_would_do():
    least = resources.FIXED_BYTES + 3 * resources.WORKER_BYTES
    assert resources.plan(3, least) == (3, 0)
    with pytest.raises(InputError, match=f"at least {least // MB} MB"):
        resources.plan(3, least - 1)
