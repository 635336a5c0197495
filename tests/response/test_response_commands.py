import csv
import json
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from learners.response.dfsp import Method
from learners.response.model import RESPONSES, SCAN
from learners.response.rules import Decomposition
from learners.response.sensors import EXAMPLE, Sensors
from learners.response.simulator import SimulatedWorld, board_of
from learners.response.strategy import Strategy
from tests.response.games import SHARP, seated, tree
from twin.errors import InputError, TwinError
from twin.evaluation.common import Request
from twin.evaluation.response import evaluate
from twin.files import read_json, write_json
from twin.shipped import CONFIGS
from twin.topology.loading import load_topology
from twin.training import common
from twin.training.response import SHIPPED, train
from twin.training.response_game import game_of

SERVERS = ["web", "shell", "files", "database"]
AGENTS = """
class AnyAlert:
    def __call__(self, seen):
        *_, alerts, status, zone, complete, step = seen.T
        assert seen.shape == (4, 7) and step[0] in (0, getattr(self, "next", 0))
        self.next = step[0] + 1
        return (alerts * complete > 0).astype(int)

any_alert = AnyAlert()
scans = lambda seen: [int(state == 0) for state in seen[:, 5]]
short = lambda seen: [0, 0]
broken = lambda seen: 1 / 0
"""


@pytest.fixture
def trained(once):
    Path("own.py").write_text(AGENTS)
    write_json(Path("sensors.json"), Sensors(nodes=dict.fromkeys(SERVERS, SHARP), step_seconds=0.7))
    return once("train response small --model sensors.json --set grid=13 -o s.json")


class Flaky(SimulatedWorld):
    """Has clients and a campaign that scans, loses every fifth step, and dies after so many."""

    def __init__(self, game, lifetime, **options):
        super().__init__(board_of(Decomposition(game)))
        self.steps, self.late, self.lifetime, self.options = 0, 0, lifetime, options

    def step(self, attacks, responses, zones):
        self.steps += 1
        if self.steps > self.lifetime:
            raise TwinError("the twin went down")
        outcome = super().step(np.full_like(responses, SCAN) if attacks is None else attacks, responses, zones)
        ones = np.ones_like(responses)
        return replace(outcome, requests=4 * ones, served=3 * ones, complete=self.steps % 5 > 0)


@pytest.fixture
def live(monkeypatch):
    def start(lifetime):
        def connect(game, options):
            worlds.append(Flaky(game, lifetime, **options))
            return worlds[-1]

        worlds = []
        monkeypatch.setattr(Request, "sessions", lambda request, **defaults: nullcontext([request.live | defaults]))
        monkeypatch.setattr("twin.response.world.LiveWorld", connect)
        return worlds

    return start


def test_each_side_can_do_what_the_twin_can(tmp_path):
    small, enterprise = (game_of(load_topology(name)) for name in ("small", "enterprise"))
    assert {node.name: {"guess", "exploit", "redirect"} - set(node.can) for node in small.nodes[1:3]} == {
        "web": {"redirect"},
        "shell": {"exploit", "redirect"},
    }
    parts = Decomposition(enterprise)
    assert (len(enterprise.nodes), len(parts.servers), parts.unattacked) == (64, 31, pytest.approx(58 * 4))
    assert all("redirect" in enterprise.nodes[index].can for index in parts.servers)
    assert not {"internet", "decoys"} & {
        enterprise.zones[zone].name for index in parts.servers for zone in parts.routes[index]
    }

    (tmp_path / "own.yaml").write_text("""
name: own
game: {eta: 0.5, scan: 0.3, recover: 8}
zones: {out: {subnet: 10.0.0.0/24, external: true}, in: {subnet: 10.0.1.0/24, exposure: 2}}
nodes:
  attacker: {role: attacker, zone: out}
  gateway: {role: gateway, serves: [out, in]}
  front: {zone: in, depends_on: back, services: [http], accounts: {a: b}, game: {scan: 0.05}}
  back: {zone: in, services: [ssh], accounts: {a: b}}
""")
    front, back = Decomposition(game_of(load_topology(str(tmp_path / "own.yaml")), settings={"scan": "0.2"})).kinds
    assert (front.chances, back.chances) == ((0, 0.05, 0, 0), (0, 0.2, 0.1, 0))
    assert (front.outage, back.outage, back.exposures, back.costs[1:3]) == (0.5, 1, (2,), (4, None))


def test_training_and_evaluating_agree(twin, trained):
    assert (
        trained["exploitability"] == pytest.approx((trained["upper"] - trained["value"]) / 20)
        and trained["exploitability"] < 0.02
    )
    assert (trained["sub_games"], sum(trained["workflow_values"]) + 4) == (2, pytest.approx(trained["value"]))
    curve = json.loads(Path("s.json").read_text())["curve"]
    assert (curve[0][0], curve[-1]) == (3, [trained["rounds"], trained["value"]])
    result = twin("evaluate s.json nothing random any-alert blind --attacker best-response --episodes 2000 --csv e.csv")
    assert result["guarantee"] == pytest.approx(trained["value"], abs=1e-3)
    assert abs(result["mean"] - trained["value"]) < result["ci95"][1] - result["ci95"][0]
    assert all(entry["behind"]["ci95"][0] > 0 for entry in result["strategies"][1:])
    rows = list(csv.DictReader(Path("e.csv").read_text().splitlines()))
    assert len(rows) == 10_000 and np.mean([float(row["return"]) for row in rows[:2000]]) == pytest.approx(
        result["mean"]
    )
    assert (
        twin("evaluate s.json --episodes 9 --set horizon=4 --set r_compromised=50")["guarantee"] < trained["value"] - 1
    )


def test_an_attackers_file_names_the_problem(twin, trained):
    alone = twin("evaluate nothing --attacker s.json --episodes 20")
    assert alone["mean"] == twin("evaluate nothing s.json --episodes 20")["mean"]


def test_without_a_model_the_shipped_sensors_are_used(capsys, tmp_path):
    shipped, text = read_json(SHIPPED, Sensors), (CONFIGS / "enterprise.yaml").read_text()
    for name, sensor in (("enterprise", shipped.nodes["mail"]), ("namesake", shipped.pooled())):
        (path := tmp_path / "own.yaml").write_text(text.replace("name: enterprise", f"name: {name}"))
        trained = train(common.Request(path, "dfsp", {"grid": "2", "rounds": "1"}))
        assert "shipped" in capsys.readouterr().err
        assert [node.sensor for node in trained.strategy.game.nodes if node.name == "mail"] == [sensor]


def test_a_strategy_that_hears_signs_is_refused_in_a_game_without(twin, trained):
    twin("train response small --set grid=3 --set rounds=1 -o signs.json")
    assert len(twin("evaluate signs.json s.json --episodes 9")["strategies"]) == 2
    for words in ("s.json signs.json", "signs.json --model sensors.json"):
        with pytest.raises(InputError, match=r"signs\.json relies on signs"):
            twin(f"evaluate {words}")


def test_a_pooled_sensor_is_the_mean():
    pooled = Sensors(nodes={"a": EXAMPLE, "b": SHARP}).pooled()
    assert (pooled.edges, pooled.compromised) == ([0, 1, 2, 4], pytest.approx([0.055, 0.47, 0.075, 0.4]))


def test_ctrl_c_keeps_the_last_checkpoint(trained):
    def progress(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    cut = train(
        common.Request(
            Path("small"), "dfsp", {"model": "sensors.json", "rounds": "48", "tolerance": "0"}, progress=progress
        )
    )
    assert cut.interrupted and cut.summary["rounds"] == 12 and cut.strategy.profile()


def test_live_figures_stand_beside_simulated_ones(twin, trained, live):
    worlds, name = live(10**6), "_<b>$x^$.json"
    Path("s.json").rename(name)
    result = twin("evaluate", name, *["any-alert", "--live", "--campaign", "expert", "--report", "r.html"])
    assert (result["episodes"], result["steps"], result["incomplete"], result["served"]) == (5, 150, 30, 0.75)
    assert (result["attacker"], result["simulated"]["attacker"], result["simulated"]["steps"]) == (
        "campaign",
        "learned",
        300_000,
    )
    assert (worlds[0].options["step_seconds"], worlds[0].options["campaign"]) == (0.7, "expert")
    page = Path("r.html").read_text()
    assert page.count("<svg") == 4 and "<b>$" not in page and "requests answered" in page and "database" in page


def test_a_users_agent_plays_as_the_baseline_that_it_copies(twin, trained, live):
    live(10**6)
    result = twin("evaluate any-alert own.py:any_alert s.json --live --episodes 2 --set horizon=5 --report r.html")
    _, own, _ = result["strategies"]
    assert own["behind"] == own["simulated"]["behind"] == {"mean": 0, "ci95": [0, 0]}
    assert (own["guarantee"], own["episodes"], own["simulated"]["episodes"]) == (None, 2, 1000)
    quiet = twin("evaluate nothing s.json --attacker own.py:scans --episodes 3")
    assert (quiet["mean"], quiet["episodes"]) == (pytest.approx(20, abs=0.01), 3)


def test_a_twin_that_dies_leaves_the_finished_episodes(trained, live):
    live(35)
    evaluated = evaluate(Request(["s.json", "nothing"], settings={"horizon": "10"}, live={}, report=Path("r.html")))
    assert isinstance(evaluated.interruption, TwinError)
    assert [entry["episodes"] for entry in evaluated.data["strategies"]] == [2, 1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train response -o t.json", "name a topology"),
        ("train response enterprise --model sensors.json -o t.json", "no sensor for the server web-1"),
        ("train response small --model model.json -o t.json", "model.json: nodes"),
        ("train response small --model sensors.json --set scan=2 -o t.json", "scan"),
        ("train response small --set stops=2 -o t.json", "no such setting"),
        ("evaluate s.json --attacker campaign", "needs --live"),
        ("evaluate s.json --live --attacker learned --campaign expert", "does not go with"),
        ("evaluate s.json timer", "not one of nothing"),
        ("evaluate s.json --attacker equilibrium", "not one of learned"),
        ("evaluate s.json --set horizon=0", "horizon"),
        ("evaluate s.json own.py:short --episodes 1", r"returned \[0, 0\]; the defender needs a move from 0 to 6"),
        ("evaluate s.json --attacker own.py:broken", r"ZeroDivisionError.* at own.py:\d"),
        ("collect --problem response --stops 2 -o run.jsonl", "are for stopping"),
        ("evaluate s.json own.py:short --attacker best-response", "no computable best response"),
    ],
)
def test_bad_requests_are_refused(twin, trained, line, message):
    with pytest.raises(InputError, match=message):
        twin(line)


def test_tables_read_as_text_are_those_read_as_lists(trained):
    written = Path("s.json").read_text()
    Path("indented.json").write_text(json.dumps(json.loads(written), indent=1))
    quick, plain = (common.read_strategy(Path(name)) for name in ("s.json", "indented.json"))
    assert (type(quick.plans[0].attack), type(plain.plans[0].attack)) == (str, list)
    np.testing.assert_equal(quick.profile().pairs, plain.profile().pairs)
    write_json(Path("again.json"), quick)
    assert Path("again.json").read_text() == written


@pytest.mark.parametrize("table", ["defend", "attack"])
@pytest.mark.parametrize(
    "edit", [",0], [", ",0],\r\n[", ",0.0],[", ",-1],[", ",10001],[", ",00],[", ",],[", ",]0,[", ",0,[", ",0]]}"]
)
def test_a_table_edited_in_its_middle_reads_as_plain_json_does(trained, table, edit):
    def outcome(read):
        try:
            return read(Path("s.json")).model_dump_json()
        except InputError as error:
            return str(error)

    text = Path("s.json").read_text()
    at = text.index(",0],[", text.index("]],[[", text.index(f'"{table}":[[[')))
    Path("s.json").write_text(text[:at] + edit + text[at + 5 :])
    assert outcome(common.read_strategy) == outcome(lambda path: read_json(path, Strategy))


def test_the_first_file_is_parsed_once(twin, trained, monkeypatch):
    parsed, load = [], common.load_json
    monkeypatch.setattr(common, "load_json", lambda path, *more: parsed.append(path.name) or load(path, *more))
    twin("evaluate s.json --episodes 2")
    assert parsed == ["s.json"]


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (("plans", 0, "defend", 0, 0), [1] * 7, "each row shares"),
        (("plans", 0, "defend", 0, 0), [0, 0, 0, 0, 10_000, 0, 0], "possible moves"),
        (("plans", 0, "defend", 0, 0), [10_000], "shape"),
        (("plans", 0, "defend", 0, 0), [10**400, 0, 0, 0, 0, 0, 0], "plans.0.defend.0.0.0"),
        (("plans", 0, "defend", 0, 0), [10_001, -1, 0, 0, 0, 0, 0], "plans.0.defend.0.0.0"),
        (("plans", 0, "attack"), "all", "shape"),
        (("grid",), 5, "shape"),
        (("plans",), [], "one entry"),
        (("game", "nodes", 0, "parent"), "web", "depends on itself"),
        (("game", "nodes", 1, "zone"), "moon", "no zone"),
        (("game", "nodes", 1, "own"), {"scan": 3}, "scan"),
        (("game", "nodes", 1, "sensor", "edges"), [0, 2, 1, 3], "rise"),
    ],
)
@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
def test_a_damaged_strategy_is_refused(twin, trained, place, value, message, separators):
    part = data = json.loads(Path("s.json").read_text())
    for key in place[:-1]:
        part = part[key]
    part[place[-1]] = value
    Path("s.json").write_text(json.dumps(data, separators=separators))
    with pytest.raises(InputError, match=f"s.json.*({message})"):
        twin("evaluate s.json")


def test_a_false_alarm_leaves_no_server_out_of_service_for_good():
    busy = read_json(SHIPPED, Sensors).nodes["shop-1"]
    found = Method().solve(Decomposition(tree(None, sensor=busy, can=("scan", "exploit", *RESPONSES[1:]))))
    games, steps_out = seated(found.parts, found.profile()), 0
    games.reset(0, np.arange(200))
    for _ in range(400):
        games.step(attacks=np.zeros_like(games.modes))
        steps_out = (steps_out + 1) * (games.statuses > 0)
    assert steps_out.max() < 15
