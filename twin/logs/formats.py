"""The log formats. Each turns lines into the same columns, all text; a line that it cannot read has no `time`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from twin.alerts.fields import EVE, SNORT, Fields
from twin.logs.tables import Table, lines_of, text_of
from twin.logs.times import split_times

TEXTS = ("sid", "signature", "class_name", "source", "destination", "host")
_CSV_NAMES = {
    "time": "timestamp time datetime eventtime alerttime timegenerated ts epoch unixtime seconds timeutc timestamputc",
    "date": "date day",
    "sid": "sid signatureid alertsignatureid sigid ruleid",
    "signature": "signature alertsignature msg name signaturename rulename message alert description rule",
    "class_name": "class classification classtype category alertcategory classname",
    "priority": "priority severity alertseverity prio",
    "source": "srcip srcaddr src sourceip sourceaddress source",
    "destination": "destip dstip dstaddr dst dest destinationip destinationaddress destination ip",
    "host": "host hostname node",
}
_PRIORITIES = {"critical": "1", "high": "1", "medium": "2", "low": "3", ",": "."}
_FAST_RULE = (
    r"^ *(?:\[[A-Za-z_ ]+\] +)?\[\*\*\] \[[0-9]+:(?P<sid>[0-9]+):[0-9]+\] +(?:<[^ >]+> +)?"
    r'"?(?P<signature>.*?)"? ?\[\*\*\](?: \[Classification: (?P<class_name>[^\]]*)\])?'
    r"(?: \[Priority: (?P<priority>[0-9]+)\])?(?: +\[[^\]]*\])*\s*$"
)
# Snort 3's default columns.
_SNORT_CSV = r"^ *[0-9/]+-[0-9:.]+, *[0-9]+(,[^,]*){6}, *[0-9]+:[0-9]+:[0-9]+, *[A-Za-z_]+[\s,]*$"
_PIECE = 3000
"""Lines of JSON whose parsed form stays in the cache."""
_LINE = pl.col("line")


@dataclass(frozen=True)
class Format:
    name: str
    columns: Callable[[pl.DataFrame], pl.LazyFrame]
    unfold: Callable[[bytes], bytes] = bytes

    def parse(self, text: bytes, first_line: int) -> pl.DataFrame:
        """A row for each line that should be an alert, with its time as `split_times` leaves it."""
        frame = self.columns(lines_of(self.unfold(text), first_line))
        present = frame.collect_schema()
        absent = [name for name in (*TEXTS, "priority") if name not in present]
        frame = frame.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
        frame = frame.filter(~pl.col("other")) if "other" in present else frame
        return split_times(frame.select("line", "line_number", "time", *TEXTS, _priority()).collect(engine="in-memory"))


def detect(text: bytes) -> Format | None:
    """The format that reads most of a log's first lines."""
    lines = lines_of(text, 1).head(200)
    table = Table.find(lines["line"].to_list(), _CSV_NAMES, lambda names: bool(names & {"time", "date"}))
    formats = [*_FORMATS, Format("CSV", partial(_csv, table), table.unfold)] if table else _FORMATS
    read = {each: each.columns(lines).select(pl.col("time").count()).collect().item() for each in formats}
    best = max(formats, key=read.__getitem__)
    return best if read[best] else formats[-1] if table else None


def _priority() -> pl.Expr:
    """1, 2, 3, or 4 for any other or none."""
    number = pl.col("priority").cast(pl.Float32, strict=False)
    return pl.when(number.is_between(1, 3)).then(number).otherwise(4).cast(pl.UInt8, strict=False)


def _without_port(address: pl.Expr) -> pl.Expr:
    return address.str.strip_chars_end("0123456789").str.strip_suffix(":")


def _split(text: pl.Expr, mark: str, *names: str) -> pl.Expr:
    return text.str.splitn(mark, len(names)).struct.rename_fields(names).alias("parts")


def _fast(lines: pl.DataFrame) -> pl.LazyFrame:
    """TIME RULE {PROTOCOL} SOURCE -> DESTINATION. The rule is the costly part and repeats, so each is read once."""
    rest, ends = pl.col("rest"), pl.col("source", "destination")
    parts = (
        lines.with_columns(_split(_LINE.str.strip_chars(), " ", "time", "rest"))
        .unnest("parts")
        .with_columns(cut=rest.str.find(r"\{[^ {}]*\} [^ ]* -> [^ ]*$"))
        .with_columns(
            _split(rest.str.slice("cut"), " ", "protocol", "source", "to", "destination"),
            rule=pl.coalesce(rest.str.head("cut"), rest),
        )
        .unnest("parts")
    )
    rules = (
        parts.select(pl.col("rule").unique())
        .with_columns(parts=pl.col("rule").str.extract_groups(_FAST_RULE))
        .unnest("parts")
    )
    # Snort writes a port only where the protocol has one. Suricata always does, and writes IPv6 addresses in full.
    has_port = pl.col("protocol").is_in(["{TCP}", "{UDP}"]) | ends.str.contains(r"\..*:|^(?:[^:]+:){8}")
    return (
        parts.lazy()
        .join(rules.lazy(), "rule", "left", maintain_order="left")
        .with_columns(
            pl.when(pl.col("sid").is_not_null()).then("time"),
            pl.when(has_port).then(_without_port(ends)).otherwise(ends),
        )
    )


def _snort_csv(lines: pl.DataFrame) -> pl.LazyFrame:
    names = ("time", "packet", "protocol", "origin", "length", "direction", "source", "destination", "rule", "action")
    # A spreadsheet may have changed the separator, and added quotes.
    line = pl.col("plain")
    lines = lines.with_columns(plain=_LINE.str.replace_many([";", "\t", '"'], [",", ",", ""]))
    cells = (
        lines.lazy()
        .with_columns(_split(pl.when(line.str.contains(_SNORT_CSV)).then(line), ",", *names))
        .unnest("parts")
    )
    ends = _without_port(pl.col("source", "destination").str.strip_chars())
    return cells.with_columns(ends, pl.col("time").str.strip_chars(), sid=_sid(pl.col("rule")))


def _sid(rule: pl.Expr) -> pl.Expr:
    return rule.str.splitn(":", 3).struct.field("field_1")


def _csv(table: Table, lines: pl.DataFrame) -> pl.LazyFrame:
    time, cells = pl.col("time"), table.cells(lines)
    if "priority" in table.columns:
        cells = cells.with_columns(pl.col("priority").str.replace_many(_PRIORITIES, ascii_case_insensitive=True))
    if "time" not in table.columns:
        return cells.rename({"date": "time"})
    if "date" in table.columns:
        clock_only = time.str.contains(r"^(?:[0-9]{1,2}:|[0-9]{1,6}$)")
        return cells.with_columns(time=pl.when(clock_only).then(pl.col("date") + " " + time).otherwise(time))
    return cells


def _eve(lines: pl.DataFrame) -> pl.LazyFrame:
    """A record with an `alert` object is an alert, whatever its type, unless it is the `drop` that repeats one."""
    kind = pl.col("kind")
    records = _records(lines, {**EVE, "kind": "event_type"}).with_columns(kind.str.strip_chars().str.to_lowercase())
    has_alert = pl.any_horizontal(pl.col("sid", "signature", "priority", "class_name").is_not_null())
    is_alert = pl.when(has_alert).then(kind.ne_missing("drop")).when(kind != "").then(kind == "alert")
    return records.with_columns(pl.when(is_alert.is_not_null()).then("time"), other=~is_alert.fill_null(True))


def _snort_json(lines: pl.DataFrame) -> pl.LazyFrame:
    # Snort's default fields name the rule and the addresses in another way, and have no `seconds`.
    records = _records(lines, {**SNORT, "rule": "rule", "src_ap": "src_ap", "dst_ap": "dst_ap"})
    is_alert = pl.any_horizontal(pl.col("sid", "rule", "signature", "priority", "source", "src_ap").is_not_null())
    fraction = pl.col("time").str.splitn(".", 2).struct.field("field_1").fill_null("0")
    seconds = pl.col("seconds").cast(pl.Float64, strict=False).cast(pl.Int64, strict=False).cast(pl.String)
    return records.with_columns(
        time=pl.when(is_alert).then(pl.coalesce(seconds + "." + fraction, "time")),
        sid=pl.coalesce("sid", _sid(pl.col("rule"))),
        source=pl.coalesce("source", _without_port(pl.col("src_ap"))),
        destination=pl.coalesce("destination", _without_port(pl.col("dst_ap"))),
    )


def _records(lines: pl.DataFrame, fields: Fields) -> pl.LazyFrame:
    """Numbers are read as text, since log shippers may put them in quotes."""
    schema: dict[str, Any] = {}
    columns = {}
    for name in fields.keys() - {"revision", "action"}:
        key, _, inner = fields[name].partition(".")
        schema[key] = schema.get(key, {}) | {inner: pl.String} if inner else pl.String
        columns[name] = pl.col(key).struct.field(inner) if inner else pl.col(key)
    schema = {key: pl.Struct(kind) if isinstance(kind, dict) else kind for key, kind in schema.items()}
    objects = lines["line"]
    if not (objects.str.starts_with("{") & objects.str.ends_with("}")).all():
        objects = objects.str.extract(r"^\s*\{.*\}\s*$", 0).fill_null("{}")
    pieces = [_decode_strictly(objects[at : at + _PIECE], schema) for at in range(0, len(objects) or 1, _PIECE)]
    return lines.hstack(pl.concat(pieces, rechunk=True).select(**columns)).lazy()


def _decode_strictly(objects: pl.Series, schema: dict[str, Any]) -> pl.DataFrame:
    """The fastest decoder, which refuses a list or an object in place of a value."""
    with suppress(pl.exceptions.ComputeError):
        if len(decoded := objects.str.json_decode(pl.Struct(schema))) == len(objects):
            return decoded.struct.unnest()
    return _decode(objects, schema)


def _decode(objects: pl.Series, schema: dict[str, Any]) -> pl.DataFrame:
    """One malformed line fails all that are decoded with it, so halve them until it stands alone."""
    try:
        if len(decoded := pl.read_ndjson(text_of(objects) or b"\n", schema=schema, ignore_errors=True)) == len(objects):
            return decoded
    except pl.exceptions.ComputeError:
        pass
    if (half := len(objects) // 2) == 0:
        return pl.DataFrame(schema=schema).clear(len(objects))
    return pl.concat([_decode(objects[:half], schema), _decode(objects[half:], schema)])


_FORMATS = [
    Format("fast", _fast),
    Format("Suricata EVE", _eve),
    Format("Snort JSON", _snort_json),
    Format("Snort CSV", _snort_csv),
]
