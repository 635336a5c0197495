import csv
import json
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from twin.errors import InputError
from twin.identification.sources import read_sources
from twin.logs.options import LogOptions
from twin.rpc.controller_pb2 import Step
from twin.traces import Header, RunWriter

QUIET = {"episode": 0, "stops_left": 3, "intrusion": False, "level": 0, "alerts": 0, "complete": True}
BUSY = QUIET | {
    "alerts": 7,
    "by_priority": {"1": 1, "2": 1},
    "by_class": {"unknown": 2},
    "by_node": {"web": 2},
    "by_node_class": {"web/unknown": 2},
    "hosts": {"web": {"cpu": 0.5}},
    "service": {"web": {"served": 1}},
    "moves": [{"kind": "scan"}],
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = {"responses": 1, "stops": 3, "seed": 0, "defender": "", "ids": "", "campaign": {}, "topology": {}}
    with closing(RunWriter(Path("=run.csv"), Header(format=1, kind="run", step_seconds=1, **made))) as writer:
        writer.append(QUIET)
        writer.append(BUSY)
    return "=run.csv"


def test_both_tables_hold_every_field(run, twin):
    twin("export", run, "-o", "steps.parquet")
    twin("export", run, "-o", "steps.csv")
    table = pl.read_parquet("steps.parquet")
    assert {name.partition(".")[0] for name in table.columns} >= set(Step.DESCRIPTOR.fields_by_name)
    assert table.select("alerts", "by_priority.2", "hosts.web.cpu").rows() == [(0, 0, None), (7, 1, 0.5)]
    assert json.loads(table["moves"][1])[0]["kind"] == "scan"
    assert pl.read_csv("steps.csv").drop("run").equals(table.drop("run"))
    assert next(csv.DictReader(Path("steps.csv").read_text().splitlines()))["run"] == "'=run.csv"


def test_episodes_written_side_by_side_are_read_in_order(run, twin, monkeypatch):
    monkeypatch.setattr("twin.traces.export._PIECE", 3)
    more = [QUIET | {"episode": 2 - n % 2, "alerts": n, "by_node": {f"n{n % 5}": n}} for n in range(20)]
    Path(run).write_text(Path(run).read_text() + "".join(json.dumps(row) + "\n" for row in more))
    rows = [QUIET, BUSY, *more[1::2], *more[::2]]
    twin("export", run, "-o", "steps.parquet")
    table, measured = pl.read_parquet("steps.parquet"), read_sources([Path(run)], None, LogOptions(), ["node"])
    assert table["step"].to_list() == list(range(22))
    assert table["alerts"].to_list() == measured.series.values.tolist() == [row["alerts"] for row in rows]
    assert measured.series.first.nonzero()[0].tolist() == [0, 2, 12]
    for node in ("web", "n0", "n4"):
        plain = [row.get("by_node", {}).get(node, 0) for row in rows]
        assert table[f"by_node.{node}"].to_list() == measured.features[f"node:{node}"].tolist() == plain


@pytest.mark.parametrize("key", ["", "*", "^web$", "a.b", "two\nlines"])
def test_any_key_names_a_column(run, twin, key):
    Path(run).write_text(Path(run).read_text() + json.dumps(QUIET | {"by_node": {key: 5}}))
    twin("export", run, "-o", "steps.parquet")
    assert pl.read_parquet("steps.parquet").get_column(f"by_node.{key}").to_list() == [0, 0, 5]


@pytest.mark.parametrize("key", ["episode", "stops_left", "count"])
def test_a_number_that_no_column_holds_is_refused_with_its_line(run, twin, key):
    Path(run).write_text(Path(run).read_text() + json.dumps(QUIET | {key: 10**50}))
    with pytest.raises(InputError, match=f":4: {key}"):
        twin("export", run, "-o", "steps.csv")


@pytest.mark.parametrize(("output", "cause"), [("=run.csv", "also an input"), ("steps.xlsx", "must end in")])
def test_a_wrong_output_is_refused(run, twin, output, cause):
    with pytest.raises(InputError, match=cause):
        twin("export", run, "-o", output)
