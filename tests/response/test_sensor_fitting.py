import json

import pytest

from learners.response.sensors import Sensors
from twin.errors import InputError
from twin.files import read_json
from twin.response.identification import identify


def step(count, *, move=None, **changes):
    row = {"episode": 0, "intrusion": False, "stops_left": 1, "level": 0, "alerts": count, "complete": True}
    moves = [{"kind": move, "target": "web"}] if move else []
    own = {"start": 0, "end": 1, "by_node": {"web": count}, "compromised": [], "moves": moves, "responses": []}
    return row | own | changes


def run(path, steps, step_seconds=1):
    header = {"format": 1, "kind": "run", "responses": 1, "stops": 1, "seed": 0, "defender": "response", "ids": "ids"}
    topology = {"nodes": {"web": {"role": "server"}, "gateway": {"role": "gateway"}}}
    header |= {"campaign": {}, "topology": topology, "step_seconds": step_seconds}
    path.write_text("".join(json.dumps(line) + "\n" for line in (header, *steps)))
    return path


def test_each_cause_gets_the_counts_of_its_own_usable_steps(tmp_path):
    usable = [step(0)] * 3 + [step(1), step(1, move="scan"), step(2, move="exploit")]
    usable += [step(count, move="exploit", compromised=["web"]) for count in (3, 3, 40)]
    unusable = [step(9, complete=False), step(9, end=2), step(9, responses=["recover web"])]
    summary, _ = identify([run(tmp_path / "run.jsonl", (usable + unusable) * 100)], tmp_path / "sensors.json")
    ((name, web),) = read_json(tmp_path / "sensors.json", Sensors).nodes.items()
    assert (name, web.edges, summary["left_out"]) == ("web", [0, 1, 2, 3], 200)
    expected = [[0.75, 0.25, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    assert web.table()[[0, 1, 3, 4]].tolist() == [pytest.approx(row, abs=1e-3) for row in expected]
    assert web.guess[1] > 0.9 and web.table().min() > 0


def test_runs_that_cannot_give_a_sensor_are_refused(tmp_path):
    quiet = run(tmp_path / "quiet.jsonl", [step(0)] * 9)
    with pytest.raises(InputError, match="only 0 steps show `scan`"):
        identify([quiet], tmp_path / "sensors.json")
    with pytest.raises(InputError, match=r"slow\.jsonl: its steps are not as long"):
        identify([quiet, run(tmp_path / "slow.jsonl", [step(0)], 2)], tmp_path / "sensors.json")


def test_signs_are_fitted_apart_from_the_counts_if_every_run_has_them(tmp_path):
    def classed(count, name, **changes):
        return step(count, by_node_class={f"web/{name}": count}, **changes)

    steps = [classed(2, "icmp-event"), classed(1, "attempted-recon", move="scan")]
    steps += [classed(1, "icmp-event", compromised=["web"]), *[classed(2, "trojan-activity", compromised=["web"])] * 3]
    runs, model = [run(tmp_path / "new.jsonl", steps * 100), run(tmp_path / "old.jsonl", [step(0)])], tmp_path / "m"
    summary, _ = identify(runs[:1], model)
    web = read_json(model, Sensors).nodes["web"]
    assert summary["signs"] == {"wait": 0, "scan": 0, "compromised": 0.75}
    assert web.table()[[0, 4]].tolist() == [pytest.approx(row, abs=1e-3) for row in ([0, 0, 1, 0], [0, 0.25, 0, 0.75])]
    identify(runs, model)
    web = read_json(model, Sensors).nodes["web"]
    assert web.signs is None and web.compromised == pytest.approx([0, 0.25, 0.75], abs=1e-3)
