"""A head and two worker nodes, started by `ray start`."""

import gzip
import shutil
from collections import Counter
from pathlib import Path

import polars as pl
import pytest
from support import cluster_jobs as jobs
from support import processes
from support.cluster import ADDRESS, SOUGHT, Cluster, Namespace
from support.processes import Parties, wait_until

import blindalign
from blindalign import Error, InputError, PeerError
from blindalign.tables.rows.numbering import Origin, RowError

CELL = "a-cell-of-the-table"


@pytest.fixture(scope="module")
def shared_cluster():
    with Namespace() as namespace:
        yield Cluster(namespace)


@pytest.fixture
def cluster(shared_cluster):
    shared_cluster.two_nodes()
    return shared_cluster


@pytest.fixture
def parties(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "COMMAND", [*cluster.namespace.enter, *processes.COMMAND])
    with Parties(tmp_path) as parties:
        yield parties


def frame(start, stop, seed=0):
    rows = pl.select(id=pl.format("k{}", pl.int_range(start, stop))).with_columns(
        note=pl.format("{}, of {}", "id", seed)
    )
    return rows.sample(fraction=1, shuffle=True, seed=seed)


def in_files(folder, table, count):
    folder.mkdir()
    for index, part in enumerate(table.iter_slices(len(table) // count)):
        part.write_csv(folder / f"part-{index}.csv")
    return folder


def joined(folder):
    """The parts as one file."""
    texts = [path.read_bytes() for path in sorted(folder.iterdir())]
    return texts[0] + b"".join(text.split(b"\n", 1)[1] for text in texts[1:])


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """For each role in `vole`: a table of 16 buckets, its partner's, and the local engine's output."""
    folder = tmp_path_factory.mktemp("large")
    larger = in_files(folder / "larger", frame(0, 600_000), 4)
    smaller = in_files(folder / "smaller", frame(300_000, 700_000, seed=1), 4)
    roles = {}
    for role, table, partner in [("holder", larger, smaller), ("asker", smaller, larger)]:
        assert jobs.align(table, partner, out=folder / f"{role}.csv") == 300_000
        roles[role] = table, partner, (folder / f"{role}.csv").read_bytes()
    return roles


def runs_in(trace):
    return [tuple(line.split()) for line in trace.read_text().splitlines()]


def test_both_nodes_share_every_step_and_write_the_local_engines_bytes(cluster, large, tmp_path):
    table, partner, expected = large["holder"]
    cluster.call(jobs.align, table, partner, tmp_path / "trace", engine="ray", out=tmp_path / "out/*.csv")
    assert len(list((tmp_path / "out").iterdir())) > 1 and joined(tmp_path / "out") == expected
    runs = runs_in(tmp_path / "trace")
    assert {node for node, _, _ in runs} == set(cluster.nodes)
    steps = {"_listed", "_load", "_scatter", "_without_repeats", "_fill", "_encoded", "_mark_matches", "_finish_range"}
    assert steps <= {task for _, task, _ in runs}


@pytest.mark.parametrize(
    ("role", "phase", "share"), [("asker", "matching", 0.3), ("holder", "matching", 1), ("holder", "writing", 0.3)]
)
def test_a_node_killed_in_mid_run_changes_nothing(cluster, large, tmp_path, role, phase, share):
    """The partner would refuse a second message, and a remade table that differed would fail its check."""
    table, partner, expected = large[role]
    victim, survivor = cluster.two_nodes()
    options = {"engine": "ray", "out": tmp_path / "out/*.csv"}
    cluster.call(
        jobs.align_and_kill, phase, share, cluster.nodes[victim].pid, table, partner, tmp_path / "trace", **options
    )
    assert cluster.nodes[victim].wait(processes.PATIENCE) == -9
    assert joined(tmp_path / "out") == expected
    runs = runs_in(tmp_path / "trace")
    assert {node for node, _, _ in runs} == {victim, survivor}
    # Rows that were read on the lost node are needed again only if the writing has not begun.
    repeated = {task for (task, _), count in Counter(run[1:] for run in runs).items() if count > 1}
    assert phase == "writing" or "_load" in repeated
    wait_until(lambda: victim not in cluster.call(jobs.live_nodes), "the loss to be noticed")


def test_the_command_line_joins_the_cluster_and_its_partner_notices_nothing(cluster, parties, tmp_path):
    table = in_files(tmp_path / "table", frame(0, 3000), 3)
    packed = table / "part-1.csv"
    packed.with_suffix(".csv.gz").write_bytes(gzip.compress(packed.read_bytes()))
    packed.unlink()
    host = parties.host(parties.table("partner", [f"k{n}" for n in range(500, 4000)]))
    secret = parties.invite_file("guest").read_text().strip()
    words = ["join", "table/*.csv*", "--key", "id", "--out", "guest.out.csv", "--engine", "ray", "--invite", secret]
    guest = parties.start("guest", *words, env=cluster.environment)
    assert parties.finish() == [0, 0], guest.said
    assert guest.keys == host.keys and sorted(guest.keys) == sorted(f"k{n}" for n in range(500, 3000))
    assert all(row["note"] == f"{row['id']}, of 0" for row in guest.rows)
    assert "ray" not in host.said.lower().replace(str(tmp_path).lower(), "")
    assert secret not in cluster.namespace.logs()


@pytest.mark.parametrize(
    ("protocol", "reveal", "count", "rows"),
    [
        ("vole", "common", 2, 300),
        ("vole", "common", 3, 70_000),
        ("vole", "pairwise", 3, 300),
        ("rsa", "common", 2, 100),
        ("rsa", "common", 3, 100),
        ("ecdh", "pairwise", 3, 2500),
        ("ecdh", "count", 2, 2500),
        ("bloom", "common", 3, 70_000),
        ("bloom", "count", 2, 300),
    ],
)
def test_every_role_of_every_protocol_runs_on_the_cluster(cluster, protocol, reveal, count, rows):
    tables = [frame(10 * party, rows + 10 * party, party) for party in range(count)]
    results = cluster.call(jobs.rehearse, tables, engine="ray", protocol=protocol, reveal=reveal)
    expected = jobs.rehearse(tables)
    assert len(expected[0]) == rows - 10 * (count - 1)
    assert results == (list(map(len, expected)) if reveal == "count" else expected)


def test_a_set_is_prepared_and_served_on_the_cluster(cluster, tmp_path):
    table, folder = frame(0, 3000), tmp_path / "prepared"
    assert cluster.call(blindalign.prepare, table, "id", protocol="ecdh", out=folder, engine="ray") == 3000
    options = {"terms": {"protocol": "ecdh"}, "prepared": folder, "engine": "ray", "out": tmp_path / "out.csv"}
    assert cluster.call(jobs.align, table, frame(2900, 3100), **options) == 100


def test_parquet_repeats_and_unmatched_rows_come_out_as_they_do_locally(cluster, tmp_path):
    (tmp_path / "table").mkdir()
    for part in range(3):
        frame(1000 * part, 1000 * part + 1500, part).write_parquet(tmp_path / f"table/{part}.parquet")
    for engine in ("local", "ray"):
        outputs = {"out": tmp_path / f"{engine}/*.parquet", "unmatched": tmp_path / f"{engine}.csv"}
        cluster.call(jobs.align, tmp_path / "table", frame(800, 2200), engine=engine, duplicates="keep", **outputs)
    ours, theirs = (pl.read_parquet(tmp_path / engine) for engine in ("ray", "local"))
    assert len(ours) == 2100 and ours.equals(theirs)
    assert (tmp_path / "ray.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()


def test_references_in_nested_lists_arrive_as_values(cluster):
    assert cluster.call(jobs.nested_references) == (100_004, [3, 7])


def test_a_run_does_not_wait_for_ever_once_every_worker_is_gone(cluster):
    with pytest.raises(InputError, match="no node with a CPU"):
        cluster.call(jobs.wait_without_workers)


def test_a_programs_own_connection_is_used_and_left_open(cluster):
    assert cluster.call(jobs.within_own_connection) == (3, True)


def test_a_closed_engine_starts_nothing(cluster):
    with pytest.raises(RuntimeError, match="closed"):
        cluster.call(jobs.use_after_closing)


@pytest.mark.parametrize("error", [InputError("ours"), PeerError("theirs"), RowError(Origin("a.csv", 1), 4, "is bad")])
def test_our_errors_come_back_as_themselves(cluster, error):
    with pytest.raises(Error) as caught:
        cluster.call(jobs.fail_on_a_worker, error)
    assert (type(caught.value), caught.value.args, vars(caught.value)) == (type(error), error.args, vars(error))


def test_a_librarys_words_reach_neither_the_driver_nor_the_logs(cluster):
    with pytest.raises(Error, match=r"ValueError at cluster_jobs\.py:\d+") as caught:
        cluster.call(jobs.fail_on_a_worker, ValueError(CELL))
    assert CELL not in str(caught.value) and CELL not in cluster.namespace.logs()


def test_a_bad_row_in_one_file_among_many_is_named(cluster, tmp_path):
    table = in_files(tmp_path / "table", frame(0, 800), 8)
    with (table / "part-5.csv").open("a") as file:
        file.write(f"{CELL},{CELL},{CELL}\n")
    with pytest.raises(InputError, match=r"(?s)Row 102 of part-5\.csv has 3 cell.*Mend that row") as caught:
        cluster.call(jobs.rehearse, [table, frame(0, 10)], engine="ray", out_dir=tmp_path / "out")
    assert CELL not in str(caught.value) and CELL not in cluster.namespace.logs()
    assert [path.name for path in tmp_path.iterdir()] == ["table"]


@pytest.mark.parametrize("name", ["table.csv", "table.parquet"])
def test_a_table_that_the_workers_cannot_see_is_refused(cluster, tmp_path, name):
    path, table = cluster.unshared / name, frame(0, 10)
    table.write_csv(path) if name.endswith("csv") else table.write_parquet(path)
    with pytest.raises(InputError, match=rf"(?s)Cannot read {path}.*every node needs the file"):
        cluster.call(jobs.rehearse, [path, table], engine="ray", out_dir=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_several_passes_and_stray_words_come_out_as_they_do_locally(cluster):
    ours = pl.concat([frame(0, 600), frame(0, 30), pl.DataFrame({"id": list("abcdef"), "note": "shared"})])
    theirs = frame(300, 900).with_columns(id=pl.col("id").str.replace("7$", "x"))
    options = {"or_key": "note", "duplicates": "first"}
    results = cluster.call(jobs.rehearse, [ours, theirs], engine="ray", **options)
    assert results == jobs.rehearse([ours, theirs], **options)
    assert Counter(number for number, *_ in results[0]) == {1: 270, 2: 30}
    subsets = {"key": ["id", "note"], "agree": 1, "personal": "note"}
    assert cluster.call(blindalign.inspect, ours, engine="ray", **subsets) == blindalign.inspect(ours, **subsets)


def test_a_folder_of_parts_that_the_workers_cannot_see_is_refused_before_any_guest_comes(cluster):
    folder = cluster.unshared / "results"
    folder.mkdir()
    with pytest.raises(InputError, match="a path that every node shares"):
        cluster.call(jobs.host_alone, frame(0, 10), engine="ray", out=folder / "out/*.csv")
    assert not list(folder.iterdir())


def test_a_node_with_another_release_is_named(cluster, tmp_path):
    package = tmp_path / "old/blindalign"
    shutil.copytree(Path(blindalign.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "version.py").write_text('__version__ = "0.0.1"\n')
    node = cluster.add_node(PYTHONPATH=str(package.parent))
    try:
        with pytest.raises(InputError, match=rf"(?s)node {node} has blindalign 0\.0\.1.*Install the same releases"):
            cluster.call(jobs.rehearse, [frame(0, 10)] * 2, engine="ray", out_dir=tmp_path / "out")
    finally:
        cluster.remove(node)
        wait_until(lambda: node not in cluster.call(jobs.live_nodes), "the loss to be noticed")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("address", "environment", "words"),
    [
        ("127.0.0.1:1", {}, "No Ray cluster answers at 127.0.0.1:1"),
        ("ray://127.0.0.1:10001", {}, "must be the head's HOST:PORT"),
        (ADDRESS, {"RAY_AUTH_TOKEN": "0" * 64}, "refused this machine's token"),
    ],
)
def test_a_cluster_that_cannot_be_joined_is_explained(cluster, parties, address, environment, words):
    options = ["--key", "id", "--out", "out.csv", "--engine", "ray", "--ray-address", address]
    host = parties.start("host", "host", parties.table("a", [1]), *options, env=cluster.environment | environment)
    assert host.finish() == 2
    assert words in host.said and len(host.said.splitlines()) <= 5, host.said
    assert not (parties.folder / "out.csv").exists()


def test_nothing_has_tried_an_address_outside_this_machine(cluster):
    assert cluster.namespace.unroutable() == 0 and SOUGHT not in cluster.namespace.logs()
