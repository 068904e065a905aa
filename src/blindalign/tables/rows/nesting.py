"""Looks at and changes the plain values inside a column, however deep in lists, structs and maps they lie."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import polars as pl

#: Given the values at one place and their type, gives what should stand there, or None to leave them.
Change = Callable[[pl.Expr, Any], pl.Expr | None]


def leaf_types(dtype: Any) -> Iterator[Any]:
    """The plain types within a type, depth first."""
    if not dtype.is_nested():
        yield dtype
    for inner in _inner_types(dtype):
        yield from leaf_types(inner)


def leaves(column: pl.Series) -> Iterator[pl.Series]:
    """All values of each of `leaf_types`."""
    if column.dtype == pl.Map:
        yield from leaves(column.map.entries())
    elif column.dtype == pl.Struct:
        for field in column.struct.rename_fields(_placeholders(column.dtype)).struct.unnest():
            yield from leaves(field)
    elif column.dtype.is_nested():
        yield from leaves(column.explode())
    else:
        yield column


def changed(column: pl.Series, change: Change, for_json: bool = False) -> pl.Series:
    """The column with `change` applied to each of its `leaf_types` in turn.

    With `for_json`, a map whose keys are not text becomes a list of its entries, since no JSON object can hold it.
    """
    values = _changed(pl.first(), column.dtype, change, for_json)
    return column if values is None else column.alias("v").to_frame().select(values).to_series().alias(column.name)


def with_leaf_types(dtype: Any, types: Iterator[Any]) -> Any:
    """The same nesting around other plain types."""
    inner = [with_leaf_types(each, types) for each in _inner_types(dtype)]
    if dtype == pl.Struct:
        return pl.Struct({field.name: each for field, each in zip(dtype.fields, inner, strict=True)})
    if dtype == pl.Array:
        return pl.Array(inner[0], dtype.size)
    return type(dtype)(*inner) if inner else next(types)


def uuids_as_text(column: pl.Series, marks: Iterable[bool]) -> pl.Series:
    """UUIDs in their usual spelling, since Polars reads them as plain bytes. `marks` has one for each leaf type."""
    is_uuid = iter(marks)

    def change(values: pl.Expr, dtype: Any) -> pl.Expr | None:
        if not next(is_uuid):
            return None
        digits = (values.ext.storage() if dtype.is_extension() else values).bin.encode("hex")
        groups = (digits.str.slice(start, size) for start, size in ((0, 8), (8, 4), (12, 4), (16, 4), (20, 12)))
        return pl.concat_str(groups, separator="-")

    return changed(column, change)


def _placeholders(struct: Any) -> list[str]:
    """Names for a struct's fields, since Polars takes a name such as `*` for a pattern."""
    return [str(index) for index in range(len(struct.fields))]


def _inner_types(dtype: Any) -> list[Any]:
    if not dtype.is_nested():
        return []
    if dtype == pl.Struct:
        return [field.dtype for field in dtype.fields]
    return [dtype.key, dtype.value] if dtype == pl.Map else [dtype.inner]


def _changed(values: pl.Expr, dtype: Any, change: Change, for_json: bool) -> pl.Expr | None:
    if not dtype.is_nested():
        return change(values, dtype)
    if dtype == pl.Map:
        listed = pl.List(pl.Struct({"key": dtype.key, "value": dtype.value}))
        entries = _changed(values.map.entries(), listed, change, for_json)
        if for_json and dtype.key != pl.String:
            return values.map.entries() if entries is None else entries
        return None if entries is None else entries.list.to_map()
    if dtype == pl.Struct:
        names = _placeholders(dtype)
        values = values.struct.rename_fields(names)
        pairs = zip(names, dtype.fields, strict=True)
        fields = {name: _changed(values.struct.field(name), field.dtype, change, for_json) for name, field in pairs}
        if not (others := [field.alias(name) for name, field in fields.items() if field is not None]):
            return None
        return values.struct.with_fields(others).struct.rename_fields([field.name for field in dtype.fields])
    items = _changed(pl.element(), dtype.inner, change, for_json)
    return None if items is None else (values.arr if dtype == pl.Array else values.list).eval(items)
