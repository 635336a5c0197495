import os
from datetime import UTC, date, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twin.errors import InputError
from twin.logs.options import LogOptions
from twin.logs.times import Calendar, split_times

SPELLINGS = [
    "%Y-%m-%dT%H:%M:%S%z",
    "%Y-%m-%d %H:%M:%S.%f",
    "%Y-%m-%d %H:%M:%S,000 UTC+2",
    "%Y/%m/%d %H:%M:%S",
    "%Y%m%d%H%M%S",
    "%Y%m%d%H%M%S000",
    "%Y%m%d_%H%M%S.%f",
    "%Y%m%dT%H%M%S%z",
    "%Y%m%d %H:%M:%S",
    "%d.%m.%Y %H:%M:%S",
    "%d/%m/%Y %I:%M:%S %p",
    "%d/%m/%y %H:%M:%S",
    "%m/%d/%Y-%H:%M:%S.%f",
    "%d-%b-%Y %H:%M:%S",
    "%b %d, %Y @ %H:%M:%S.000",
    "%a %b %d %H:%M:%S %Y",
]


def fast(*days):
    return "".join(f"{day}-12:00:00.000000 [**] [1:1:1] a [**] {{TCP}} 1.1.1.1:1 -> 2.2.2.2:2\n" for day in days)


def span(summary):
    return summary["first"][:10], summary["last"][:10]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(int(1e9), int(2.2e9)))
def test_every_spelling_gives_the_same_moment(epoch):
    moment = datetime.fromtimestamp(epoch, zone := timezone(timedelta(hours=2)))
    texts = [*map(moment.strftime, SPELLINGS), moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")]
    texts += [f"{epoch}{end}" for end in ("", ".0", ",0", "000", "000000")] + [f"{epoch:,}"]
    parts = split_times(pl.DataFrame({"time": texts}))
    times = Calendar(LogOptions(timezone=zone, date_order="dmy")).times(parts, "log", 0)
    assert dict(zip(texts, times, strict=True)) == dict.fromkeys(texts, epoch * 10**6)


@pytest.mark.parametrize(
    "days", [("12/30", "12/31", "01/01", "01/02"), ("01/02", "01/01", "12/31", "12/30"), ("12/31", "01/02", "12/30")]
)
def test_december_runs_into_january_in_any_order(write, alerts, small_blocks, days):
    log = write(fast(*(day for day in days for _ in range(4))))
    assert span(alerts(log, "--year", 2019)) == ("2019-12-30", "2020-01-02")


def test_without_a_year_the_log_ends_before_it_was_written_and_that_is_said(write, alerts):
    log = write(fast("03/01", "11/20"))
    for written, year in ((datetime(2024, 11, 20, 15), 2024), (datetime(2024, 6, 1), 2023)):
        os.utime(log, (written.timestamp(),) * 2)
        summary = alerts(log)
        assert span(summary) == (f"{year}-03-01", f"{year}-11-20")
        assert f"in {year} (--year)" in summary["notes"][0]


def test_more_than_a_year_without_years_is_refused(write, alerts):
    days = [(date(2021, 3, 1) + timedelta(n)).strftime("%m/%d") for n in range(400)]
    with pytest.raises(InputError, match="a year or more"):
        alerts(write(fast(*days)))


def test_a_zone_follows_summer_time_and_yields_to_a_written_offset(write, alerts):
    summary = alerts(write("time\n2022-01-01 12:00\n2022-07-01 12:00\n"), "--timezone", "europe/oslo")
    assert (summary["first"], summary["last"]) == ("2022-01-01T11:00:00+00:00", "2022-07-01T10:00:00+00:00")
    summary = alerts(write("time\n2022-01-01 12:00Z\n2022-07-01 12:00\n"), "--timezone", "-05:30")
    assert (summary["first"], summary["last"]) == ("2022-01-01T12:00:00+00:00", "2022-07-01T17:30:00+00:00")


@pytest.mark.parametrize(
    ("text", "meanings"),
    [
        ("time\n01/02/2022 10:00\n", {"mdy": "2022-01-02", "dmy": "2022-02-01"}),
        (fast("10/05/11"), {"ymd": "2010-05-11", "mdy": "2011-10-05"}),
    ],
)
def test_an_ambiguous_date_names_the_option_that_settles_it(write, alerts, text, meanings):
    with pytest.raises(InputError) as refusal:
        alerts(write(text))
    for order, day in meanings.items():
        assert f"--date-order {order} for {day}" in str(refusal.value)
        assert span(alerts(write(text), "--date-order", order))[0] == day


def test_a_date_far_down_the_file_settles_the_first(write, alerts, small_blocks):
    summary = alerts(write("time\n" + "01/02/2022 10:00\n" * 50 + "13/02/2022 10:00\n"))
    assert (summary["alerts"], *span(summary)) == (51, "2022-02-01", "2022-02-13")


@pytest.mark.parametrize(
    ("text", "clock"),
    [
        ("time\n20220115\n", "00:00:00"),
        ("time\n20220115.0\n", "00:00:00"),
        ("time\n202201151030\n", "10:30:00"),
        ("time\n20220115103007250\n", "10:30:07.250000"),
        ("date,time\n20220115,103007\n", "10:30:07"),
        ("date,time\n15.01.2022,1030\n", "10:30:00"),
    ],
)
def test_a_date_without_punctuation_is_no_epoch(write, alerts, text, clock):
    assert alerts(write(text))["first"] == f"2022-01-15T{clock}+00:00"


@pytest.mark.parametrize("text", ["time\n20221315\n", "time\n202201151075\n", "date,time\n20220115,93000\n"])
def test_nor_is_an_impossible_one(write, alerts, text):
    with pytest.raises(InputError, match="no line has a readable alert and time"):
        alerts(write(text))
