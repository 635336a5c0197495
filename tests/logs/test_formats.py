import gzip
import json
import random
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twin.alerts.engines import ENGINES
from twin.alerts.fields import EVE as EVE_FIELDS
from twin.alerts.fields import SNORT
from twin.errors import InputError
from twin.logs.formats import detect
from twin.logs.options import LogOptions
from twin.logs.reading import Reader, blocks_of

EVE = json.dumps(
    {
        "timestamp": "2022-03-04T05:06:07.250000+0100",
        "event_type": "alert",
        "src_ip": "10.0.0.1",
        "dest_ip": "10.0.0.2",
        "alert": {"action": "blocked", "signature_id": 7, "rev": 2, "signature": "x", "category": "c", "severity": 2},
    }
)


def rows(path):
    reader = Reader(LogOptions(year=2027, timezone=UTC))
    return reader.read([path], lambda blocks: [row for block in blocks for row in block.to_dicts()])


@pytest.mark.parametrize(
    ("name", "count", "first", "last"),
    [
        ("ait/fox_alerts.csv.gz", 473_104, "2022-01-15T00:00:01", "2022-01-19T23:55"),
        ("ait/russellmitchell_alerts.csv.gz", 45_544, "2022-01-21T00:00", "2022-01-24T23:39"),
        ("alerts/cptc2017_team5_eve.json.gz", 1912, "2017-11-04T13:20:24.289881", "2017-11-04T22:20:24"),
        ("alerts/crowdsec_suricata_eve.json", 4, "2022-07-10T23:50:05.533101", "2022-07-12T06:09:52"),
        ("alerts/plaso_snort3_alert_fast.log", 4, "2021-12-28T12:55:38.765402", "2022-02-04T23:41:31.115933"),
        ("alerts/plaso_suricata_fast.log", 5, "2010-05-10T10:08:59.667372", "2022-02-04T23:41:31.115933"),
    ],
)
def test_public_logs_read_whole(shared, alerts, name, count, first, last):
    summary = alerts(shared / name, "--year", 2021)
    assert (summary["alerts"], summary["skipped"]) == (count, 0)
    assert (summary["first"][: len(first)], summary["last"][: len(last)]) == (first, last)


@pytest.mark.parametrize("kind", ["fast", "json", "csv"])
def test_snorts_three_formats_hold_the_same_alerts(snort, write, kind):
    records = [json.loads(line) for line in snort("json").splitlines()]
    keys = {"source": "src_addr", "destination": "dst_addr", "sid": "sid"}
    keys |= {"signature": "msg", "class_name": "class", "priority": "priority"} if kind != "csv" else {}
    for row, record in zip(rows(write(snort(kind))), records, strict=True):
        assert row["time"] == int(f"{record['seconds']}{record['timestamp'][-6:]}")
        assert [str(row[key]) for key in keys] == [str(record[key]) for key in keys.values()]


def test_the_sensor_and_the_reader_agree(snort, write):
    for engine, text in (("snort", snort("json")), ("suricata", EVE)):
        for line, row in zip(text.splitlines(), rows(write(text)), strict=True):
            seen = ENGINES[engine].parse(line.encode())
            assert (round(seen.time * 1e6), str(seen.sid)) == (row["time"], row["sid"])
            assert all(getattr(seen, key) == row[key] for key in ("priority", "class_name", "source", "destination"))
            assert seen.blocked == ('"allow"' not in line)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "03/04-05:06:07.1  [Drop] [**] [1:7:2] <eth0> a {b} [c] \u00e9 [**] [Priority: 0] {UDP} ::1:53 -> ::2:53",
            ("a {b} [c] \u00e9", 4, "::1", "::2"),
        ),
        ('03/04-05:06:07.1 [**] [1:7:2] "p" [**] [Priority: 3] [AppID: X] {ICMP} ::1 -> ::2', ("p", 3, "::1", "::2")),
        (
            "03/04/2022-05:06:07.1  [**] [1:7:2] p [**] [Priority: 1] {IPv6-ICMP} 1:2:3:4:5:6:7:8:128 -> 1.2.3.4:0",
            ("p", 1, "1:2:3:4:5:6:7:8", "1.2.3.4"),
        ),
        ("03/04-05:06:07.1  [**] [116:7:1] (decoder) short [**]", ("(decoder) short", 4, None, None)),
        (
            '{ "timestamp" : "03/04-05:06:07.1", "src_ap" : "::1:0", "dst_ap" : "1.2.3.4:80", "rule" : "1:7:2" }',
            (None, 4, "::1", "1.2.3.4"),
        ),
        ('Date;Time;SID;Message;Severity;Src IP\n2022-03-04;05:06;7;"a;\nb";High;::1', ("a; b", 1, "::1", None)),
    ],
)
def test_rarer_shapes_of_line(write, line, expected):
    (row,) = rows(write(line))
    assert (row["sid"], row["signature"], row["priority"], row["source"], row["destination"]) == ("7", *expected)


CHANGES = {
    "windows": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "old mac": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "no last line end": str.rstrip,
    "gzip in two members": lambda text: gzip.compress(text[:99].encode()) + gzip.compress(text[99:].encode()),
    "shuffled": lambda text: "".join(random.Random(0).sample(text.splitlines(True), 16)),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("kind", ["fast", "json", "csv"])
def test_ordinary_changes_leave_the_result(snort, write, alerts, kind, change):
    clean = alerts(write(snort(kind)))
    assert alerts(write(CHANGES[change](snort(kind)))) == clean


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([b"a", b"\r", b"\n", b"\xc3\xa9", b"\xff"])).map(b"".join), st.integers(1, 9))
def test_blocks_hold_the_text_in_whole_lines(tmp_path_factory, text, size):
    (path := tmp_path_factory.getbasetemp() / "blocks").write_bytes(text)
    with patch("twin.logs.reading.BLOCK", size):
        blocks = list(blocks_of(path))
    assert b"".join(blocks).decode() == path.read_text("utf-8", "replace")
    assert all(block.endswith(b"\n") for block in blocks[:-1])


def test_json_is_read_by_its_structure_whatever_its_neighbours(write):
    record = json.loads(EVE)
    record["alert"]["signature"] = 'a "b" \\ \u00e9 "src_ip":"x"'
    decoys = {"flow": {"src_ip": "9.9.9.9", "alert": {"severity": 1}}, "http": [{"timestamp": "0"}]}
    lines = [json.dumps(decoys | record), json.dumps(record | decoys, sort_keys=True, separators=(" , ", " : "))]
    expected = [(record["alert"]["signature"], "10.0.0.1", 2)] * 2
    for odd in ([], [EVE.replace('"c"', "[5]")], [f"{EVE},{EVE}"], [EVE[:-1]]):
        found = rows(write("\n".join(lines + odd)))
        assert [(row["signature"], row["source"], row["priority"]) for row in found[:2]] == expected
        assert len(found) == 2 + ("5]," in "".join(odd))


@pytest.mark.parametrize(
    "kind", ['"Alert"', '" ALERT\\t"', '"\\u0061lert"', '"alerts"', '""', '" "', "null", '["alert"]', "1", None]
)
@pytest.mark.parametrize("record", [EVE, EVE.replace('"signature_id": 7, ', "")], ids=["whole", "no sid"])
def test_an_eve_alert_counts_however_its_type_is_spelt(write, alerts, record, kind):
    odd = record.replace('"event_type": "alert", ', f'"event_type": {kind}, ' if kind else "")
    assert alerts(write(odd)) == alerts(write(record))
    assert alerts(write(f"{record}\n{odd}")) == alerts(write(f"{record}\n{record}"))


@pytest.mark.parametrize(
    ("kind", "with_alert", "expected"),
    [("drop", 1, (1, 0)), (" Drop", 1, (1, 0)), ("flow", 0, (1, 0)), ("Alert ", 0, (2, 0)), (" ", 0, (1, 1))],
)
def test_only_eve_records_of_another_type_are_passed_over(write, alerts, kind, with_alert, expected):
    record = {key: value for key, value in json.loads(EVE).items() if with_alert or key != "alert"}
    summary = alerts(write(f"{EVE}\n{json.dumps(record | {'event_type': kind})}"))
    assert (summary["alerts"], summary["skipped"]) == expected


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("fields", [EVE_FIELDS, SNORT], ids=["eve", "snort"])
def test_json_reads_as_pythons_json_does(write, fields, seed):
    """Odd seeds add lines that send their neighbours to the tolerant decoder."""
    draw, names = random.Random(seed), ("sid", "signature", "class_name", "source", "destination")

    def text():
        return "".join(draw.choices('a1 "\\/{}[]:,\t\n\x00\u00e9\u2028\U0001f600', k=draw.randrange(20)))

    def shuffled(record):
        decoys = {text(): draw.choice([None, 1.5e300, [text(), {}], {key: text()}]) for key in record}
        pairs = [(key, shuffled(value) if isinstance(value, dict) else value) for key, value in record.items()]
        return dict(draw.sample([*pairs, *decoys.items()], len(pairs) + len(decoys)))

    def expected(record, name):
        for key in fields[name].split("."):
            record = record.get(key)
        return None if record is None else str(record)

    lines = []
    for _ in range(300):
        record = {"timestamp": "2022-03-04T05:06:07Z"} | ({"alert": {"severity": 1}} if fields is EVE_FIELDS else {})
        record["priority"] = 1 if fields is SNORT else None
        for name in draw.sample(names, draw.randrange(6)):
            *outer, key = fields[name].split(".")
            (record[outer[0]] if outer else record)[key] = draw.choice([text(), text(), draw.getrandbits(40), None])
        marks = draw.choice([(",", ":"), (" ,\t", " : ")])
        lines.append(json.dumps(shuffled(record), ensure_ascii=draw.random() < 0.5, separators=marks))
    broken = [line[: draw.randrange(1, len(line) - 1)] + "}}}}" for line in lines[: 5 * (seed % 2)]]
    found = rows(write("\n".join(lines[:150] + broken + lines[150:])))
    assert [[row[name] for name in names] for row in found] == [
        [expected(json.loads(line), name) for name in names] for line in lines
    ]


@pytest.mark.parametrize(
    "line", [EVE, '{"seconds": 1646366767, "timestamp": "03/04-05:06:07.250000", "sid": 7, "priority": 2}']
)
def test_json_numbers_may_be_in_quotes(write, line):
    found = rows(write(f"{line}\n{json.dumps(json.loads(line, parse_int=str))}"))
    assert [(row["time"], row["sid"], row["priority"]) for row in found] == [(1646366767_250000, "7", 2)] * 2


@pytest.mark.parametrize("separator", ",;\t|")
def test_a_spreadsheets_csv(write, alerts, separator):
    table = [
        ["Alerts by time", "", ""],
        ["", "", ""],
        [" TIME (UTC)", "Name", "Host"],
        ["60", f'"a{separator} b"', "h"],
    ]
    table += [["", "", ""], table[2], ["90.5", "c", "h", ""]]
    summary = alerts(write("\n".join(map(separator.join, table))))
    assert (summary["skipped"], summary["last"]) == (0, "1970-01-01T00:01:30.500000+00:00")
    assert [entry["signature"] for entry in summary["signatures"]] == [f"a{separator} b", "c"]


@pytest.mark.parametrize("kind", ["fast", "json", "csv"])
def test_bad_lines_are_skipped_and_counted_and_the_first_is_shown(snort, write, alerts, small_blocks, kind):
    lines = snort(kind).encode().splitlines()
    lines[9:9] = [lines[9][:40], b"\xff\x00\x1b[2J", b'{"a": }', b"{}", lines[9][30:]]
    summary = alerts(path := write(b"\n".join(lines)))
    assert (summary["alerts"], summary["skipped"]) == (16, 5)
    assert summary["first_skipped"] == f"{path}:10: {lines[9].decode()!r}"


@settings(max_examples=25, deadline=None, derandomize=True, phases=["generate"])
@given(st.lists(st.tuples(st.integers(0, 150), st.text('{}[]":,/ \\.-09\u00e9', max_size=4)), min_size=1, max_size=30))
def test_damage_to_some_lines_never_costs_another(damage):
    fast = '03/04-05:06:07.1 [**] [1:7:2] "p" [**] [Priority: 3] {TCP} 1.2.3.4:5 -> 1.2.3.5:6'
    for header, good in (("", EVE), ("", fast), ("time,name", "2022-03-04 05:06:07,p")):
        lines = [line for at, junk in damage for line in (good[: at % len(good)] + junk + good[at + 2 :], good)]
        reader, parsed = Reader(LogOptions()), detect(f"{header}\n{good}".encode()).parse("\n".join(lines).encode(), 1)
        whole = parsed.filter(line=good)
        assert len(reader.alerts(whole, "log", 2e9)) == lines.count(good)
        assert len(reader.alerts(parsed, "log", 2e9)) + reader.skipped == len(parsed)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no alerts"),
        (b"x^2", "no alerts can be read"),
        (b'{"timestamp": "2022-03-04T05:06:07Z", "login": "ann"}', "no alerts can be read"),
        (b"when,what\n1,2\n", "header has a time column"),
        ("time,name\n1,a\n".encode("utf-16"), "UTF-8"),
        (b"time,name\n12:30:00,a\n", "log:2: '12:30:00,a': no line has a readable alert and time"),
        (b"time,name\n1.64221E+09,a\n", "no line has a readable"),
        (b"time,name\n44576.5,a\n", "day numbers"),
        (gzip.compress(b"time\n1\n" * 99)[:-9], "damaged gzip"),
        (b"x" * 25 * 2**20, "longer than the limit"),
    ],
    ids=range(10),
)
def test_a_file_with_nothing_readable_is_an_error(write, alerts, content, cause):
    with pytest.raises(InputError, match=cause):
        alerts(write(content))


def test_several_files_and_a_gzipped_pipe(snort, write):
    words = [sys.executable, "-m", "twin", "alerts", "-", write(snort("json")), write("", "rotated"), "--json"]
    done = subprocess.run(words, input=gzip.compress(snort("fast").encode()), capture_output=True, check=True)
    assert json.loads(done.stdout)["alerts"] == 32
    assert b"(--year)" in done.stderr
    assert b"(--timezone)" in done.stderr


def test_rankings_match_a_plain_count(shared, alerts):
    path = shared / "alerts/cptc2017_team5_eve.json.gz"
    records = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    summary = alerts(path, "--top", 1000)
    assert {each["host"]: each["alerts"] for each in summary["hosts"]} == Counter(each["dest_ip"] for each in records)
    assert summary["signatures"][0]["alerts"] == max(Counter(each["alert"]["signature"] for each in records).values())
    assert datetime.fromisoformat(summary["last"]) == max(datetime.fromisoformat(each["timestamp"]) for each in records)


def test_alert_text_cannot_steer_the_terminal(write, twin):
    assert "a\\x1b[2J{b}" in twin("alerts", write("time,name\n1,a\x1b[2J{b}\n"))


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("unused", [0, 997])
def test_an_irregular_row_does_not_change_how_the_others_read(write, alerts, separator, unused):
    rows = [["host", "time", "name"], ['""', "1", f'"a{separator}b"'], [" é ", '"2"', ""], ["#c", "3", '" d "']]
    text = "".join(separator.join(row + ["x"] * unused) + "\n" for row in rows)
    regular, irregular = alerts(write(text)), alerts(write(text + "fragment\n"))
    assert [each["signature"] for each in regular["signatures"]] == [f"a{separator}b", "d"]
    assert [each["host"] for each in regular["hosts"]] == ["#c", "é"]
    assert (irregular["signatures"], irregular["hosts"]) == (regular["signatures"], regular["hosts"])
