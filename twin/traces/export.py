"""Runs as one flat table. The `Step` message says which columns there are, and of what type."""

import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from google.protobuf.json_format import MessageToDict, ParseDict, ParseError
from google.protobuf.message import Message

from twin.errors import InputError
from twin.files import check_output, write_bytes, write_csv
from twin.rpc.controller_pb2 import Step
from twin.traces.runs import WholeRow, read_run_as


def export(runs: Sequence[Path], output: Path) -> tuple[int, list[str]]:
    """Returns the number of steps and the names of the columns."""
    if (suffix := output.suffix.lower()) not in (".parquet", ".csv"):
        raise InputError(f"{output}: the name must end in .parquet or .csv")
    check_output(output, runs)
    if not (rows := [row for path in runs for row in _rows(path)]):
        raise InputError(f"{', '.join(map(str, runs))}: no steps")
    table = pl.DataFrame(rows, infer_schema_length=None)
    # A count that a step leaves out is 0, but a host that did not report is unknown.
    table = table.with_columns(pl.col(r"^by_(priority|class|node|node_class)\..*$").fill_null(0))
    table = table.select(pl.exclude(r"^.*\..*$"), *sorted(name for name in table.columns if "." in name))
    if suffix == ".csv":
        write_csv(output, table.columns, table.iter_rows())
    else:
        table.write_parquet(parquet := io.BytesIO())
        write_bytes(output, parquet.getvalue())
    return len(table), table.columns


def _rows(path: Path) -> Iterator[dict[str, Any]]:
    for number, row in enumerate(read_run_as(path, WholeRow)[1]):
        try:
            step = ParseDict(row.model_dump(), Step(), ignore_unknown_fields=True)
        except ParseError as error:
            raise InputError(f"{path}: step {number}: {ascii(str(error))[1:-1]}") from None
        place = {"run": str(path), "step": number, "episode": row.episode, "stops_left": row.stops_left}
        yield place | dict(_flatten(step))


def _flatten(message: Message, prefix: str = "") -> Iterator[tuple[str, object]]:
    """A map becomes a column for each key, and a list becomes JSON text."""
    for field in message.DESCRIPTOR.fields:
        name, value = prefix + field.name, getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            for key, entry in value.items():
                yield from (
                    _flatten(entry, f"{name}.{key}.") if isinstance(entry, Message) else [(f"{name}.{key}", entry)]
                )
        elif field.is_repeated:
            yield name, json.dumps([MessageToDict(each, True, True) if field.message_type else each for each in value])
        else:
            yield name, value
