import threading

import polars as pl
import pytest
from support.processes import wait_until

import blindalign
from blindalign.alignment import pipeline as alignment
from blindalign.alignment.rehearsal import output_paths
from blindalign.engines.resources import FIXED_BYTES


def table(*keys):
    return pl.DataFrame({"id": list(keys)})


def saved(path, *keys):
    path.parent.mkdir(exist_ok=True)
    table(*keys).write_csv(path)
    return path


@pytest.mark.parametrize("protocol", ["vole", "bloom"])
def test_every_party_gets_the_common_rows_in_one_order(protocol):
    tables = [table("a", "b", "c", "d"), table("d", "c", "b"), table("x", "c", "a", "d")]
    results = blindalign.rehearse(tables, key="id", protocol=protocol)
    first, *others = (result.table["id"].to_list() for result in results)
    assert sorted(first) == ["c", "d"] and others == [first, first]
    assert [(result.report.rows, result.report.status) for result in results] == [(4, "ok"), (3, "ok"), (4, "ok")]


@pytest.mark.parametrize("protocol", ["vole", "bloom"])
@pytest.mark.parametrize("faulty", range(3))
def test_the_faulty_partys_own_error_ends_it_and_nothing_stays(tmp_path, protocol, faulty):
    tables = [saved(tmp_path / f"t{n}.csv", "a", "a" if n == faulty else "b") for n in range(3)]
    with pytest.raises(blindalign.InputError, match=rf"(?s)t{faulty}\.csv.*duplicates"):
        blindalign.rehearse(tables, key="id", protocol=protocol, out_dir=tmp_path / "new/out")
    assert sorted(tmp_path.iterdir()) == tables
    wait_until(lambda: "party" not in [thread.name for thread in threading.enumerate()], "the parties to stop")


def test_clashing_outputs_are_refused_even_by_force(tmp_path):
    a, other_a, b = (saved(tmp_path / name, "k") for name in ("a.csv", "sub/A.csv", "b.csv"))
    with pytest.raises(blindalign.InputError, match="different names"):
        blindalign.rehearse([a, other_a], key="id", out_dir=tmp_path / "out", force=True)
    with pytest.raises(blindalign.InputError, match="one of the tables"):
        blindalign.rehearse([other_a, b], key="id", out_dir=tmp_path, force=True)


def test_an_output_is_named_for_its_table_in_a_format_that_can_be_written(tmp_path):
    tables = ["a.v2.csv.gz", "b.txt", "c.xlsx", "parts/*.parquet", "sqlite://me:secret@db", table("k"), tmp_path]
    names = ["a.v2.csv", "b.csv", "c.xlsx", "parts.parquet", "table5.parquet", "table6.parquet"]
    assert [path.name for path in output_paths(tables, "out")] == [*names, f"{tmp_path.name}.parquet"]


def test_the_parties_share_one_memory_budget(monkeypatch):
    budgets, align = [], alignment.align

    def watched(party, *rest):
        budgets.append(party.options["memory"] - FIXED_BYTES)
        return align(party, *rest)

    monkeypatch.setattr(alignment, "align", watched)
    blindalign.rehearse([["a"], ["a"]], memory="1GB")
    assert budgets == [(10**9 - FIXED_BYTES) // 2] * 2
    with pytest.raises(blindalign.InputError, match="3 parties need at least"):
        blindalign.rehearse([["a"]] * 3, memory="100MB")


@pytest.mark.parametrize("tables", ["a.csv", [table("a")], table("a", "b")])
def test_it_needs_several_tables(tables):
    with pytest.raises(blindalign.InputError, match="two or more"):
        blindalign.rehearse(tables, key="id")


def test_each_table_may_have_its_own_names_for_the_keys_columns():
    ours = pl.DataFrame({"email": ["a@x.org", None], "mobile": ["1", "02"]})
    theirs = pl.DataFrame({"mail": ["A@x.org", "b@x.org"], "phone": ["3", "2"]})
    names = ["email,mail", ["mobile", "phone"]]
    results = blindalign.rehearse([ours, theirs], "email", or_key="phone:int", names=names)
    assert [list(result.rows) for result in results] == [[0, 1], [0, 1]]
    with pytest.raises(blindalign.InputError, match="one name for each of the 2 tables"):
        blindalign.rehearse([ours, theirs], "email", names="email,mail,post")
