"""Options of the verbs that read alert logs."""

import re
from datetime import datetime, tzinfo
from enum import StrEnum
from pathlib import Path
from typing import Annotated
lazy from zoneinfo import ZoneInfo, available_timezones

import typer

from twin.errors import InputError
lazy from learners.alert_filter import AlertFilter
lazy from twin.files import validated
lazy from twin.logs.options import LogOptions


class Order(StrEnum):
    dmy = "dmy"
    mdy = "mdy"
    ymd = "ymd"


_TERM = "a signature's number or part of its text, class:TEXT, host:NAME, or an address or range. May be repeated."
Year = Annotated[int | None, typer.Option(min=1970, max=2200, help="Year of the earliest alert, if the log has none.")]
Timezone = Annotated[
    str | None,
    typer.Option(metavar="ZONE", help="For times without a zone: UTC, Europe/Oslo, +02:00. By default this machine's."),
]
DateOrder = Annotated[Order | None, typer.Option(case_sensitive=False, help="How to read a date such as 01/02/03.")]
Include = Annotated[list[str] | None, typer.Option(metavar="TERM", help=f"Count only alerts that match {_TERM}")]
Exclude = Annotated[list[str] | None, typer.Option(metavar="TERM", help=f"Leave out alerts that match {_TERM}")]
Intrusions = Annotated[Path | None, typer.Option(help="A CSV file with the start and end of each known intrusion.")]
Outages = Annotated[Path | None, typer.Option(help="A CSV file with the start and end of each outage of the sensor.")]


def log_options(
    year: int | None = None,
    timezone: str | None = None,
    date_order: Order | None = None,
    include: list[str] | None = None,
    exclude: list[str] | None = None,
    intrusions: Path | None = None,
    outages: Path | None = None,
) -> LogOptions:
    terms = validated({"include": include or [], "exclude": exclude or []}, AlertFilter, "")
    return LogOptions(year, _zone(timezone) if timezone else None, date_order, terms, intrusions, outages)


def _zone(name: str) -> tzinfo:
    if offset := re.fullmatch(r"(?:UTC|GMT)?([-+])([01]?\d)(?::?([0-5]\d))?", name, re.IGNORECASE):
        zone = datetime.strptime(f"{offset[1]}{offset[2]:0>2}{offset[3] or '00'}", "%z").tzinfo
        assert zone
        return zone
    for known in available_timezones():
        if known.lower() == name.lower():
            return ZoneInfo(known)
    raise InputError(f"--timezone: {name!r} is unknown; write it as UTC, Europe/Oslo or +02:00")
