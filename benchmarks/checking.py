"""A run counts only if every party wrote exactly its common rows, all in one order."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl
from inputs import CELLS_A_CHUNK, Inputs
from results import RunFailed


def check_outputs(inputs: Inputs, outputs: list[Path]) -> None:
    order = _checked_samples(inputs, 0, outputs[0])
    if not np.array_equal(np.sort(order), inputs.common_samples()):
        raise RunFailed(f"the {len(order):,} rows of {outputs[0].name} are not those of the common keys")
    for party, path in enumerate(outputs[1:], start=1):
        if not np.array_equal(_checked_samples(inputs, party, path), order):
            raise RunFailed(f"{path.name} and {outputs[0].name} differ in their samples or their order")


def _checked_samples(inputs: Inputs, party: int, path: Path) -> np.ndarray:
    """The sample numbers in a party's output, each of whose rows must equal its input row."""
    none = np.empty(0, np.uint32)
    schema = dict(inputs.rows(party, none).schema)
    if inputs.job.repeats:
        schema = {"sample_index": pl.Int64(), **schema}
    found, indices = [none], [none]
    try:
        for batch in _batches(path, schema):
            found.append(batch["sample"].cast(pl.UInt32).to_numpy())
            if inputs.job.repeats:
                indices.append(batch["sample_index"].to_numpy())
            if not batch.drop("sample_index", strict=False).equals(inputs.rows(party, found[-1])):
                raise RunFailed(f"a row of {path.name} differs from its input row")
    except (OSError, pl.exceptions.PolarsError) as error:
        raise RunFailed(f"{path.name} cannot be read: {error}") from error
    samples = np.concatenate(found)
    if inputs.job.repeats:
        positions = np.cumsum(np.diff(samples, prepend=samples[:1]) != 0)
        if not np.array_equal(np.concatenate(indices), positions):
            raise RunFailed(f"sample_index in {path.name} does not count the keys")
    return samples


def _batches(path: Path, schema: dict[str, pl.DataType]) -> Iterable[pl.DataFrame]:
    if path.suffix == ".xlsx":
        return [pl.read_excel(path, engine="openpyxl", schema_overrides=schema)]
    table = pl.scan_parquet(path) if path.suffix == ".parquet" else pl.scan_csv(path, schema_overrides=schema)
    return table.collect_batches(chunk_size=CELLS_A_CHUNK // len(schema))
