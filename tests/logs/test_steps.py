import csv
import gzip
import random
from collections import Counter
from datetime import UTC

import polars as pl
import pytest

from learners.alert_filter import AlertFilter
from twin.errors import InputError
from twin.logs.options import LogOptions
from twin.logs.steps import read_steps
from twin.logs.totals import Totals


def test_steps_match_a_plain_count(write, small_blocks):
    draw = random.Random(1)
    alerts = [
        (draw.randrange(10_000, 13_000), draw.choice(["1", "2", "3", "7", ""]), draw.choice("ab")) for _ in range(200)
    ]
    log = write("time,priority,host\n" + "".join(f"{time / 10},{rank},{host}\n" for time, rank, host in alerts))
    steps = read_steps([log], 0.7, LogOptions(), hosts=2)
    numbers = range(min(alerts)[0] // 7, max(alerts)[0] // 7 + 1)

    def plain(hosts, weights):
        return [
            sum(weights.get(rank, 1) for time, rank, host in alerts if time // 7 == k and host in hosts)
            for k in numbers
        ]

    assert steps.alerts.tolist() == plain("ab", {"1": 4, "2": 3, "3": 2})
    assert {host: column.tolist() for host, column in steps.by_host.items()} == {host: plain(host, {}) for host in "ab"}
    assert steps.by_priority.sum() == 200
    assert steps.intrusion is None


def test_totals_that_are_merged_at_different_times_match_a_plain_count():
    draw, totals = random.Random(2), Totals(["key"])
    blocks = [[draw.randrange(5000) for _ in range(1 + 2000 // number)] for number in range(1, 100)]
    for block in blocks:
        totals.add(pl.DataFrame({"key": block}))
    assert sorted(totals.table().rows()) == sorted(Counter(key for block in blocks for key in block).items())


def test_a_public_log_and_its_labels_match_a_plain_count(shared):
    log, labels = (shared / f"ait/russellmitchell_{name}" for name in ("alerts.csv.gz", "intrusions.csv"))
    counts = Counter(
        int(row["time"]) // 30 for row in csv.DictReader(gzip.decompress(log.read_bytes()).decode().splitlines())
    )
    phases = [(int(row["start"]), int(row["end"])) for row in csv.DictReader(labels.read_text().splitlines())]
    numbers = range(min(counts), max(counts) + 1)
    steps = read_steps([log], 30, LogOptions(intrusions=labels))
    assert steps.alerts.tolist() == [counts[k] for k in numbers]
    assert steps.intrusion.tolist() == [any(a < 30 * k + 30 and 30 * k < b for a, b in phases) for k in numbers]


@pytest.mark.parametrize(
    "periods",
    [
        "start,end\n1642118430,1642118490\n1642118549,1642118551\n",
        "start,end\n20220114000030,20220114000130\n20220114000229,20220114000231\n",
        "\ufeffIncidents;;\r\n;;\r\nWhat;Start Time;END\r\na;14.01.2022 00:00:30;14.01.2022 00:01:30\r\n"
        '"b;\r\nc";14.01.2022 00:02:29;14.01.2022 00:02:31\r\n;;\r\n',
        "to\tfrom\n1/14/22 12:01:30 AM\t1/14/22 12:00:30 AM\n2022-01-14T01:02:31+01:00\t2022-01-14T00:02:29Z",
    ],
)
def test_a_step_that_overlaps_a_period_is_marked(write, periods):
    log, path = write("time\n1642118400\n1642118580\n"), write(periods, "periods.csv")
    steps = read_steps([log], 30, LogOptions(timezone=UTC, date_order="mdy", intrusions=path, outages=path))
    assert steps.intrusion.tolist() == (~steps.complete).tolist() == [False, True, True, False, True, True, False]


@pytest.mark.parametrize(
    ("periods", "cause"),
    [
        ("start,end\n1,2\n5,4\n", "periods.csv:3: '5,4': the end is before"),
        ("start,end\n1,soon\n", "periods.csv:2: .* no time"),
        ("start,end\n1,\n", "periods.csv:2: .* no time"),
        ("1,2\n", "columns start and end"),
        ("start,end\n01/02/2022,02/02/2022\n", "--date-order"),
    ],
)
def test_a_bad_period_is_refused(write, periods, cause):
    with pytest.raises(InputError, match=cause):
        read_steps([write("time\n1\n")], 30, LogOptions(intrusions=write(periods, "periods.csv")))


def test_a_wild_time_is_refused_before_its_steps_are_made(write):
    with pytest.raises(InputError, match="the limit is 10,000,000"):
        read_steps([write("time\n1\n1642118400\n")], 30, LogOptions())


@pytest.mark.parametrize(
    ("words", "count"),
    [
        ("--include 1000003", 3),
        ("--include 1:1000003:1 --include signature:SWEEP", 14),
        ("--exclude class:misc-activity", 13),
        ("--include 198.18.2.0/24 --exclude ping --exclude Web", 11),
        ("--exclude 10.0.0.0/8 --exclude 2001:db8::/32 --include host:198.18.2.2", 16),
    ],
)
def test_filters(snort, write, alerts, words, count):
    summary = alerts(write(snort("json")), *words.split())
    assert (summary["alerts"], summary["excluded"]) == (count, 16 - count)


def test_a_mistyped_term_is_pointed_out(snort, write, alerts):
    assert alerts(write(snort("json")), "--exclude", "pnig")["notes"] == ["The filter's term 'pnig' matches no alert."]
    with pytest.raises(InputError, match="no address or range"):
        alerts(write(snort("json")), "--exclude", "10.0.0.0/33")


def test_a_filter_keeps_the_steps_in_which_the_sensor_ran(write):
    options = LogOptions(filter=AlertFilter(exclude=["noise"]))
    assert read_steps([write("time,name\n0,noise\n30,a\n60,noise\n")], 30, options).alerts.tolist() == [0, 1, 0]


def test_alerts_during_outages_are_counted(write, alerts):
    outages = write("start,end\n2,4\n3,5\n", "outages.csv")
    assert alerts(write("time\n1\n2\n3\n4\n5\n"), "--outages", outages)["in_outages"] == 3


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("attempted-recon", "Attempted Information Leak"),
        ("successful-recon-limited", "Information Leak"),
        ("successful-user", "Successful User Privilege Gain"),
        ("trojan-activity", "trojan-activity"),
    ],
)
def test_a_classtype_finds_its_own_class_and_no_other(write, alerts, name, written):
    others = ["Large Scale Information Leak", "Unsuccessful User Privilege Gain", "unsuccessful-user"]
    log = write("time,class\n" + "".join(f"1,{each}\n" for each in [written, *others]))
    for term in (name, f"class:{name.upper()}"):
        assert alerts(log, "--include", term)["classes"] == [{"class": written, "alerts": 1}]
