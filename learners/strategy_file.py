"""What the strategy file of every problem holds."""

import re
from typing import Literal

from pydantic import Field, JsonValue

from learners.observations import Record


def _several(pattern: str) -> str:
    return f"{pattern}(?>(?:,{pattern})*)"


# Only a whole table of weights, as it is written. One that was edited or damaged is left to the JSON parser.
_ROW = rf"\[{_several('(?:0|10000|[1-9][0-9]{0,3})')}\]"
_ROWS = rf"\[{_several(_ROW)}\]"
_BLOCKS = rf"\[{_several(_ROWS)}\]"
_TABLE = re.compile(rf'("(?:defend|attack)":)\[({_several(_ROWS)}|{_several(_BLOCKS)})\]')


class StrategyFile(Record):
    format: Literal[1] = 1
    method: str
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    seed: int | None = None
    value: float | None = None
    lower: float | None = None
    upper: float | None = None
    curve: list[tuple[float, float]] | None = None
    """How it was learned: simulated steps used, and the value reached."""


def tables_as_text(document: str) -> str:
    """The same JSON with quotes for the outer brackets of the response game's tables, which its `Plan` then reads.

    As lists, those of 200 nodes take ten times as long to parse, and 200 MiB.
    """
    return _TABLE.sub(r'\1"\2"', document)
