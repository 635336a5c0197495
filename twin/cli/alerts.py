from pathlib import Path
from typing import Annotated, Any

import typer

from twin.cli.log_options import DateOrder, Exclude, Include, Outages, Timezone, Year, log_options
from twin.cli.options import Json
from twin.output import result, say, table
lazy from twin.logs.summary import RANKINGS, summarise


def command(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Plain or gzipped; - is standard input.")],
    year: Year = None,
    timezone: Timezone = None,
    date_order: DateOrder = None,
    include: Include = None,
    exclude: Exclude = None,
    outages: Outages = None,
    top: Annotated[int, typer.Option(min=1, max=10_000, help="Length of each ranking.")] = 10,
    as_json: Json = False,
) -> None:
    """Summarise Snort, Suricata or CSV alert logs, with their top signatures and hosts."""
    summary = summarise(logs, log_options(year, timezone, date_order, include, exclude, outages=outages), top)
    for note in summary["notes"]:
        say(note)
    text = "{alerts:,} alerts from {first} to {last}. Excluded: {excluded:,}. Lines skipped: {skipped:,}."
    text += " Alerts during outages, which no fit uses: {in_outages:,}." * bool(outages)
    tables = [_ranking(summary[name], summary["alerts"]) for name in RANKINGS if summary[name]]
    result(as_json, summary, "\n\n".join([text.format_map(summary), *tables]))


def _ranking(entries: list[dict[str, Any]], alerts: int) -> str:
    keys = [key for key in entries[0] if key != "alerts" and any(entry[key] for entry in entries)]
    rows = [
        [f"{entry['alerts']:,}", f"{entry['alerts'] / alerts:.1%}", *(_harmless(entry[key]) for key in keys)]
        for entry in entries
    ]
    return table(["alerts", "share", *keys], rows)


def _harmless(value: object) -> str:
    """An attacker can choose some of an alert's text, so none of it may steer the terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(value or "-")[:120])
