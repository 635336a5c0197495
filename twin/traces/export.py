"""Runs as one flat table. The `Step` message says which columns there are, and of what type."""

import io
import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from twin.errors import InputError
from twin.files import check_output, write_bytes, write_csv
from twin.rpc.controller_pb2 import Step
from twin.traces.runs import stream_run
from twin.traces.whole import WholeRow

_FIELDS = ("episode", "stops_left", *Step.DESCRIPTOR.fields_by_name)
_PIECE = 500
"""Rows that are objects at one time. As such they take ten times the room."""
_as_json = json.JSONEncoder(default=vars).encode


def export(runs: Sequence[Path], output: Path) -> tuple[int, list[str]]:
    """Returns the number of steps and the names of the columns."""
    if (suffix := output.suffix.lower()) not in (".parquet", ".csv"):
        raise InputError(f"{output}: the name must end in .parquet or .csv")
    check_output(output, runs)
    if (table := pl.concat(map(_table, runs), how="diagonal_relaxed")).is_empty():
        raise InputError(f"{', '.join(map(str, runs))}: no steps")
    # A count that a step leaves out is 0, but a host that did not report is unknown.
    table = table.with_columns(pl.col(r"^(?s)by_(priority|class|node|node_class)\..*$").fill_null(0))
    table = table.select(pl.exclude(r"^(?s).*\..*$"), *sorted(name for name in table.columns if "." in name))
    if suffix == ".csv":
        write_csv(output, table.columns, table.iter_rows())
    else:
        table.write_parquet(parquet := io.BytesIO())
        write_bytes(output, parquet.getvalue())
    return len(table), table.columns


def _table(path: Path) -> pl.DataFrame:
    rows, pieces = stream_run(path, WholeRow)[1], []
    while piece := list(map(vars, islice(rows, _PIECE))):
        pieces.append(pl.DataFrame([each for key in _FIELDS for each in _columns(key, [row[key] for row in piece])]))
    if not pieces:
        return pl.DataFrame()
    table = pl.concat(pieces, how="diagonal_relaxed").sort("episode", maintain_order=True)
    return table.select(pl.lit(str(path)).alias("run"), pl.int_range(len(table)).alias("step"), pl.all())


def _columns(name: str, values: list[Any]) -> Iterator[pl.Series]:
    """A map or a message becomes a column for each key, and a list becomes JSON text."""
    first = next(value for value in values if value is not None)
    if isinstance(first, list):
        yield pl.Series(name, [_as_json(value) if value else "[]" for value in values])
    elif isinstance(first, int | float | str):
        yield pl.Series(name, values)
    else:
        maps = [getattr(value, "__dict__", value) or {} for value in values]
        for key in set().union(*maps):
            yield from _columns(f"{name}.{key}", [each.get(key) for each in maps])
