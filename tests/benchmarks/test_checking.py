"""The benchmark's check of a result must refuse every kind of wrong file."""

import importlib
from pathlib import Path

import polars as pl
import pytest

BENCHMARKS = Path(__file__).resolve().parents[2] / "benchmarks"

FAULTS = {
    "a lost row": lambda a, b: (a[1:], b[1:]),
    "a doubled row": lambda a, b: (pl.concat([a[:1], a[:-1]]), pl.concat([b[:1], b[:-1]])),
    "another order": lambda a, b: (a, b.reverse()),
    "a changed cell": lambda a, b: (a, b.with_columns(pl.col("x2").reverse())),
    "a lost column": lambda a, b: (a.drop("x1"), b),
    "the other party's rows": lambda a, b: (a, a),
    "no rows": lambda a, b: (a[:0], b[:0]),
}


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Joins a job's tables in the clear, passes both results through `alter`, and checks them."""
    monkeypatch.syspath_prepend(BENCHMARKS)
    checking, inputs, jobs = map(importlib.import_module, ["checking", "inputs", "jobs"])

    def run(name, alter):
        tables = inputs.Inputs(jobs.select([name])[0].resized(200), tmp_path)
        tables.write()
        a, b = map(pl.read_csv, tables.paths)
        joined = [own.join(other, on="id", how="semi").sort("id") for own, other in [(a, b), (b, a)]]
        outputs = [tmp_path / "a.csv", tmp_path / "b.csv"]
        for frame, path in zip(alter(*joined), outputs, strict=True):
            frame.write_csv(path)
        try:
            checking.check_outputs(tables, outputs)
        except checking.RunFailed:
            return False
        return True

    return run


@pytest.mark.parametrize("job", ["standard-1k", "no-overlap", "full-overlap"])
def test_a_plain_join_passes(check, job):
    assert check(job, lambda a, b: (a, b))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_result_fails(check, fault):
    assert not check("standard-1k", FAULTS[fault])


@pytest.mark.parametrize(("ranking", "right"), [("dense", True), ("ordinal", False)])
def test_sample_index_must_count_keys_not_rows(check, ranking, right):
    index = (pl.col("id").rank(ranking) - 1).alias("sample_index")
    assert check("duplicates", lambda *frames: [frame.select(index, pl.all()) for frame in frames]) == right
