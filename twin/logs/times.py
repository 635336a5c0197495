"""From times as logs and spreadsheets spell them to microseconds since the epoch.

Minutes and seconds are read for all rows at once. The rest, date and hour and zone, is read once per distinct text.
"""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import pairwise

import polars as pl
from dateutil import parser

from twin.errors import InputError
from twin.logs.options import LogOptions

SECOND = 10**6
_LATEST = datetime(2200, 1, 1, tzinfo=UTC).timestamp()
# Stands for a missing year. It is a leap year that no log has.
_NO_YEAR = 1904
_ORDERS = ("ymd", "mdy", "dmy")
_NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.]) ?(\d\d?)(?:\2 ?(\d{4}|\d\d))?(?![\d:])\.?([-T_ ,]*)(.*)")
_MONTH = re.compile(r"(?=.*\d).*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.IGNORECASE)
_DAY_NUMBERS = (pl.len() > 0) & (pl.col("hour").is_null() & (pl.col("past") / SECOND).is_between(36_526, 55_000)).all(
    ignore_nulls=False
)
Day = tuple[int, int]


def iso(microseconds: int) -> str:
    return (datetime.fromtimestamp(0, UTC) + timedelta(microseconds=microseconds)).isoformat()


def split_times(frame: pl.DataFrame) -> pl.DataFrame:
    """Replace the text `time` by `hour`, a text for a `Calendar` or null for an epoch, and microseconds `past` it."""
    before, after, tail, clock, past = map(pl.col, ("field_0", "field_1", "tail", "clock", "past"))
    minute, second, texts = pl.col("minute"), pl.col("second"), _punctuated(frame["time"])
    split = texts.str.splitn(":", 2).struct.unnest()
    parts = split.lazy().with_columns(hour=before, past=pl.lit(0.0))
    if clocks := split["field_1"].count():
        parts = (
            parts.with_columns(tail=after.str.strip_chars_start("0123456789:.,"))
            .with_columns(clock=after.str.strip_suffix(tail).fill_null("00"))
            .with_columns(
                minute=clock.str.head(2).cast(pl.UInt8, strict=False),
                second=pl.when(clock.str.len_bytes() == 2).then(0).otherwise(_number(clock.str.slice(3))),
            )
            .with_columns(
                hour=pl.concat_str(before, ":00" + tail, ignore_nulls=True),
                past=pl.when(minute < 60, second.is_between(0, 61)).then((minute * 60.0 + second) * SECOND),
            )
        )
    if clocks < texts.count():
        epoch = pl.col("epoch")
        # Seconds, milliseconds, microseconds and nanoseconds do not overlap between 1973 and 2200.
        unit = pl.when(epoch < 1e11).then(1e6).when(epoch < 1e14).then(1e3).when(epoch < 1e17).then(1).otherwise(1e-3)
        parts = parts.with_columns(epoch=_epochs(texts)).with_columns(
            pl.when(epoch.is_null()).then("hour"), past=pl.coalesce(epoch * unit, past)
        )
    past = pl.when(past.is_between(0, _LATEST * SECOND), before.is_not_null()).then(past)
    parts = parts.select("hour", past.round().cast(pl.Int64, strict=False))
    return frame.drop("time").hstack(parts.collect(engine="in-memory"))


def _punctuated(texts: pl.Series) -> pl.Series:
    """20220115 and 202201151030 are dates. As epochs they would lie in the 1970s, before any IDS."""
    if not texts.str.contains(r"^(?:(?:19|20)[0-9]{6}|[-/.0-9]+[ T][0-9]{4})").any():
        return texts
    day = r"^((?:19|20)\d\d)(\d\d)(\d\d)(?:(?:\.0+)?$|[-T_ ]|(\d{4}(?:\d\d)?(?:\D.*)?|\d{9})$)"
    clock = r"^(\d+[-/.]\d+[-/.]\d+[ T]\d\d)(\d\d)(?:(\d\d)[.,]?(\d*))?(\D.*)?$"
    return texts.str.replace(day, "${1}-${2}-${3} ${4}").str.replace(clock, "${1}:${2}:0${3}.${4}0${5}")


def _epochs(texts: pl.Series) -> pl.Series:
    """A spreadsheet may group the digits. Its 1.64221E+09 has lost the time of day, and is not read."""
    if not texts.str.contains(r"[^0-9.]|\..*\.").any():
        return texts.cast(pl.Float64, strict=False)
    text = pl.first()
    grouped = text.str.contains(r"^[0-9]{1,3}(?:[,.'\s][0-9]{3}){3,}$")
    plain = pl.when(grouped).then(text.str.replace_all("[^0-9]", "")).otherwise(text)
    return (
        texts.to_frame()
        .select(_number(pl.when(~text.str.contains(r"^[0-9][.,]?[0-9]{0,8}[eE]")).then(plain)))
        .to_series()
    )


def _number(text: pl.Expr) -> pl.Expr:
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


@lru_cache(maxsize=2**16)
def _readings(text: str) -> dict[str, datetime]:
    """What a text can mean, by date order. One that leaves no choice means the same in every order."""
    if len(text) > 100:
        return {}
    if not (found := _NUMERIC_DATE.fullmatch(text)):
        spelt = dict.fromkeys(_ORDERS, text) if _MONTH.match(text) else {}
    else:
        first, mark, middle, last, joint, clock = found.groups()
        orders: Iterable[str] = _ORDERS
        if last is None:
            orders, last = ["mdy"] if joint == "-" else [], str(_NO_YEAR)
        elif len(first) == 4:
            orders = ["ymd"]
        elif mark + joint == "/-":  # Suricata and Snort 2 put the year last, and Snort 3 puts it first.
            orders = ["mdy"] if len(last) == 4 else ["ymd", "mdy"]
        elif len(last) == 4:
            orders = ["dmy"] if mark == "." else ["mdy", "dmy"]
        parts = {order: dict(zip(order, (first, middle, last), strict=True)) for order in orders}
        spelt = {
            order: f"{'20' * (len(p['y']) < 3)}{p['y']:0>2}-{p['m']:0>2}-{p['d']:0>2} {clock}"
            for order, p in parts.items()
        }
        if len(spelt) == 1:
            spelt = dict.fromkeys(_ORDERS, *spelt.values())
    return {order: moment for order, each in spelt.items() if (moment := _moment(each))}


@lru_cache(maxsize=8)
def _moment(text: str) -> datetime | None:
    # dateutil would take UTC+1 as an hour behind, and would exchange a month above 12 with the day.
    text = re.sub(r"(UTC|GMT)(?=[-+])|@", "", text)
    try:
        if re.match(r"\d{4}-\d\d-", text):
            date.fromisoformat(text[:10])
        moment = parser.parse(text, default=datetime(_NO_YEAR, 1, 1), tzinfos=_known_zone)
    except ValueError, OverflowError, ArithmeticError:
        return None
    return moment if moment.year == _NO_YEAR or 1970 <= moment.year < 2200 else None


def _known_zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError("a zone's abbreviation can mean several zones")
    return offset if offset is None or abs(offset) < 86400 else _known_zone("out of range", None)


class Calendar:
    """Gives dates the order, year and zone that they lack. It goes by all the dates that it has seen, so a later one
    can change what an earlier one meant: then `revised` is set, and the caller should read again."""

    def __init__(self, options: LogOptions) -> None:
        self.revised = False
        self.zones: set[str] = set()
        self._options = options
        self._dated: dict[str, dict[str, dict[str, datetime]]] = {}
        self._orders: dict[str, list[str]] = {}
        self._days: list[Day] = []
        self._written = date.min
        self.years: dict[Day, int] = {}

    def times(self, frame: pl.DataFrame, name: str, written: float) -> pl.Series:
        """The times of rows from `split_times`, null where unreadable. `written` is when their file last changed."""
        if name not in self._dated and frame.select(_DAY_NUMBERS).item():
            raise InputError(f"{name}: the times look like a spreadsheet's day numbers; save them as dates")
        hours = {text: _readings(text) for text in frame["hour"].drop_nulls().unique(maintain_order=True)}
        order = self._choose_order(name, hours)
        moments = {text: readings[order] for text, readings in hours.items() if order in readings}
        self._choose_years([(m.month, m.day) for m in moments.values() if m.year == _NO_YEAR], written)
        starts = {text: self._epoch(moment) for text, moment in moments.items()}
        start = pl.col("hour").replace_strict(starts, default=None, return_dtype=pl.Int64) if starts else None
        return frame.select(time=pl.when(pl.col("hour").is_null()).then(0).otherwise(start) + pl.col("past"))["time"]

    def _choose_order(self, name: str, hours: dict[str, dict[str, datetime]]) -> str:
        """The order that the user gave, or else the one in which most of a file's dates exist."""
        dated = self._dated.setdefault(name, {})
        dated |= {text: each for text, each in hours.items() if len(each) < 3 or len(set(each.values())) > 1}
        votes = {order: sum(order in each for each in dated.values()) for order in _ORDERS}
        best = [order for order in _ORDERS if votes[order] == max(votes.values())]
        if (given := self._options.date_order) and votes[given]:
            best = [given]
        self.revised |= self._orders.get(name, best)[0] != best[0]
        self._orders[name] = best
        return best[0]

    def _choose_years(self, days: list[Day], written: float) -> None:
        """Days in order lie in one year. Otherwise the log begins after its longest silence, and may pass New Year."""
        if not days:
            return
        self._days = list(dict.fromkeys(self._days + days))
        self._written = max(self._written, datetime.fromtimestamp(written, UTC).date() + timedelta(days=1))
        ordered = sorted(self._days)
        first = ordered[0]
        if self._days != ordered:
            if len(ordered) >= 365:
                raise InputError("the dates have no year, and cover a year or more; read less than a year at a time")
            gaps = pairwise([ordered[-1], *ordered])
            first = max(gaps, key=lambda gap: (date(_NO_YEAR, *gap[1]) - date(_NO_YEAR, *gap[0])).days % 366)[1]
        last_year, last = max((day < first, day) for day in ordered)
        year = self._options.year or self._written.year - last_year - (last > (self._written.month, self._written.day))
        years = {day: year + (day < first) for day in ordered}
        self.revised |= not self.years.items() <= years.items()
        self.years = years

    def _epoch(self, moment: datetime) -> int | None:
        try:
            if moment.year == _NO_YEAR:
                moment = moment.replace(year=self.years[moment.month, moment.day])
        except ValueError:  # 29 February
            return None
        if not moment.tzinfo:
            zone: tzinfo | None = self._options.timezone
            moment = moment.replace(tzinfo=zone) if zone else moment.astimezone()
            self.zones.add(str(moment.tzinfo))
        return round(moment.timestamp() * SECOND)

    def forget_days(self) -> None:
        """For a log that never ends, whose days would fill the year."""
        self._days, self.years, self.revised = [], {}, False

    def check(self) -> None:
        """Refuse dates that still have two meanings."""
        for name, orders in self._orders.items():
            for text, readings in self._dated[name].items():
                meanings = {order: readings[order].date() for order in orders if order in readings}
                if len(set(meanings.values())) > 1:
                    choices = " or ".join(f"--date-order {order} for {day}" for order, day in meanings.items())
                    written = re.split(r"[-T_ ,]+\d+:", text)[0]
                    raise InputError(f"{name}: the date {written!r} is ambiguous; give {choices}")

    def assumptions(self) -> list[str]:
        said = []
        if self.years and not self._options.year:
            said.append(f"The dates have no year: the earliest is taken to be in {min(self.years.values())} (--year).")
        if self.zones and not self._options.timezone:
            said.append(
                f"Times without a zone are taken as this machine's, {'/'.join(sorted(self.zones))} (--timezone)."
            )
        return said
