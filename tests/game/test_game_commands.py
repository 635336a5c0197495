import csv
import json
from pathlib import Path

import pytest

from learners.simulated import SimulatedWorld
from learners.world import Reading
from twin.errors import InputError, TwinError
from twin.evaluation.common import Request
from twin.evaluation.game import evaluate


class Flaky(SimulatedWorld):
    """Loses every tenth reading, and dies after so many."""

    def __init__(self, model, lifetime):
        super().__init__(model)
        self.steps, self.lifetime, self.closed = 0, lifetime, False

    def step(self, *state):
        self.steps += 1
        if self.steps > self.lifetime:
            raise TwinError("the twin went down")
        return super().step(*state) if self.steps % 10 else Reading(0, complete=False)

    def retire(self):
        """No other thread plays in it."""

    def close(self):
        self.closed = True


@pytest.fixture
def trained(once):
    once("train stopping model.json --set stops=2 --set p=0.05 -o stopping.json")
    return once("train game model.json --set stops=2 --set gamma=0.9 -o game.json")


@pytest.fixture
def live(monkeypatch, layered):
    def start(lifetime):
        world = Flaky(layered, lifetime)
        monkeypatch.setattr("twin.evaluation.common.connect", lambda *_: None)
        monkeypatch.setattr("twin.evaluation.common.Session", lambda *_, **__: world)
        return world

    return start


def test_the_equilibrium_defender_is_the_hardest_to_exploit(twin, trained):
    found = twin("evaluate game.json stopping.json any-alert --episodes 200000")
    assert found["guarantee"] == pytest.approx(trained["value"], abs=1e-8)
    for entry in found["strategies"]:
        assert entry["mean"] == pytest.approx(entry["guarantee"], abs=entry["ci95"][1] - entry["ci95"][0] + 1e-6)
    assert all(entry["guarantee"] < found["guarantee"] - 0.1 for entry in found["strategies"][1:])


@pytest.mark.parametrize("attacker", ["game.json", "equilibrium"])
def test_no_defender_beats_the_equilibrium_attacker(twin, trained, attacker):
    found = twin("evaluate game.json stopping.json any-alert --episodes 100000 --attacker", attacker)
    assert found["exploitability"] == pytest.approx(trained["exploitability"], abs=1e-8)
    assert all(entry["mean"] <= trained["upper"] + 0.03 for entry in found["strategies"])


def test_agents_on_both_sides(twin, trained):
    Path("own.py").write_text(
        "never = lambda seen: 0\nblind = lambda seen: len(seen) == 5\nrush = lambda seen: not seen[5]"
    )
    rushed = twin("evaluate stopping.json own.py:never --attacker own.py:rush --episodes 300")["strategies"]
    compiled = twin("evaluate stopping.json --attacker fixed-rate=1 --episodes 300")
    assert rushed[0]["mean"] == compiled["mean"]
    assert rushed[1]["mean"] == -rushed[1]["intrusion_steps"]["mean"] < 0
    blind = twin("evaluate own.py:blind --model model.json --set stops=1 --attacker fixed-rate --episodes 5")
    assert blind["mean"] == -2


def test_live_beside_simulated(twin, trained, live):
    world = live(lifetime=10**6)
    line = "evaluate game.json stopping.json any-alert --attacker best-response --live --episodes 50"
    entries = twin(f"{line} --csv out.csv --report out.html")["strategies"]
    assert world.closed and sum(entry["incomplete"] for entry in entries) == world.steps // 10
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    for entry in entries:
        assert (entry["live"], entry["episodes"], entry["simulated"]["episodes"]) == (True, 50, 10_000)
        own = [float(row["adjusted"]) for row in rows if (row["strategy"], row["world"]) == (entry["strategy"], "live")]
        assert sum(own) / 50 == pytest.approx(entry["adjusted"]["mean"])
    assert Path("out.html").read_text().count('class="live"') == 3


def test_a_twin_that_dies_leaves_the_finished_episodes(trained, live):
    live(lifetime=100)
    evaluated = evaluate(Request(["game.json", "any-alert"], episodes=1000, live={}))
    assert isinstance(evaluated.interruption, TwinError)
    assert 0 < evaluated.data["episodes"] < 100 and "Cut short" in evaluated.text


def test_compare(twin):
    line = (
        "compare model.json --problem game --seeds 2 --set stops=1 --set rounds=3 --set episodes=50 --report out.html"
    )
    exact, tfp = twin(line)["methods"]
    assert exact["exploitability"] <= 0.01 < tfp["exploitability"] and [run["seed"] for run in tfp["runs"]] == [0, 1]
    assert Path("out.html").read_text().count("<svg") == 3


def test_bad_input(twin, trained):
    broken = json.loads(Path("game.json").read_text())
    broken["tables"]["abort"][1].pop()
    Path("broken.json").write_text(json.dumps(broken))
    Path("wide.json").write_text(json.dumps({"format": 1, "quiet": [1e-4] * 10_000, "intrusion": [1e-4] * 10_000}))
    for line, cause in {
        "train game wide.json -o out.json": "limit of 35000",
        "train game model.json --set gamma=1 -o out.json": "gamma",
        "train game model.json --set rounds=1 -o out.json": "no such setting",
        "evaluate broken.json": "tables.abort must have 2 rows",
        "evaluate game.json --set stops=3": "game.json: made for 2 stops",
        "evaluate game.json --model wide.json --set stops=7": "limit of 35000",
        "evaluate game.json timer": "timer: no such file",
        "evaluate game.json --attacker stopping.json": "holds no attacker",
        "evaluate game.json --attacker fixed-rate=nan": "from 0 to 1",
        "evaluate game.json --attacker fixed-rate=often": "often",
        "evaluate game.json builtins:bool": "no computable best response",
        "evaluate any-alert --attacker equilibrium": "need a model",
        "compare model.json --problem game --method spsa": "game has exact",
    }.items():
        with pytest.raises(InputError, match=cause):
            twin(line)
