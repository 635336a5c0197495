"""Runs as one flat table. The `Step` message says which columns there are, and of what type."""

import io
import json
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from twin.errors import InputError
from twin.files import check_output, write_bytes, write_csv
from twin.rpc.controller_pb2 import Step
from twin.traces.runs import read_run_as
from twin.traces.whole import WholeRow


def export(runs: Sequence[Path], output: Path) -> tuple[int, list[str]]:
    """Returns the number of steps and the names of the columns."""
    if (suffix := output.suffix.lower()) not in (".parquet", ".csv"):
        raise InputError(f"{output}: the name must end in .parquet or .csv")
    check_output(output, runs)
    if (table := pl.concat(map(_table, runs), how="diagonal_relaxed")).is_empty():
        raise InputError(f"{', '.join(map(str, runs))}: no steps")
    # A count that a step leaves out is 0, but a host that did not report is unknown.
    table = table.with_columns(pl.col(r"^by_(priority|class|node|node_class)\..*$").fill_null(0))
    table = table.select(pl.exclude(r"^.*\..*$"), *sorted(name for name in table.columns if "." in name))
    if suffix == ".csv":
        write_csv(output, table.columns, table.iter_rows())
    else:
        table.write_parquet(parquet := io.BytesIO())
        write_bytes(output, parquet.getvalue())
    return len(table), table.columns


def _table(path: Path) -> pl.DataFrame:
    """A map becomes a column for each key, and a list becomes JSON text."""
    rows, fields = read_run_as(path, WholeRow)[1], list(Step.DESCRIPTOR.fields_by_name)
    if not rows:
        return pl.DataFrame()
    lists = {name for name in fields if isinstance(getattr(rows[0], name), list)}
    text = "\n".join(row.model_dump_json(exclude=lists) for row in rows).encode()
    table = pl.read_ndjson(text, infer_schema_length=None).with_columns(
        pl.Series(name, [json.dumps(getattr(row, name), default=vars) for row in rows]) for name in lists
    )
    place = {"run": pl.lit(str(path)), "step": pl.int_range(len(rows))}
    table = table.with_columns(**place).select(*place, "episode", "stops_left", *fields)
    while maps := table.select(pl.selectors.struct()).columns:
        table = table.unnest(maps, separator=".")
    return table
