"""What the console steps through is what the commands play."""

import csv
import json
import shutil

import numpy as np
import pytest

from twin.console import episodes
from twin.console.examine import examine
from twin.console.players import midpoint, shifted
from twin.console.recordings import recording, watched
from twin.console.responders import telling_of
from twin.console.workspace import Workspace
from twin.errors import InputError
from twin.evaluation.replay import replay_of
from twin.identification.sources import read_sources
from twin.logs.options import LogOptions
from twin.topology.drawing import Mark, as_svg
from twin.topology.loading import load_topology


@pytest.mark.parametrize(
    ("name", "attacker", "option"),
    [
        ("strategy.json", "own", ""),
        ("game.json", "own", "--attacker game.json"),
        ("game.json", "rate", "--attacker fixed-rate"),
        ("response.json", "own", ""),
        ("response.json", "worst", "--attacker best-response"),
    ],
)
def test_simulated_episodes_are_those_of_evaluate(workspace, twin, tmp_path, name, attacker, option):
    twin(f"evaluate {name} --episodes 25 --seed 7 --csv {tmp_path}/each.csv {option}")
    expected = [float(row["return"]) for row in csv.DictReader((tmp_path / "each.csv").read_text().splitlines())]
    player = Workspace(workspace).player(name)
    player = telling_of(player, player.servers["files"]) if player.per_node else player
    world = episodes.simulation([player], attacker, 7)
    tracks = [episodes.simulated(world, player, index) for index in range(25)]
    assert [sum(frame.reward for frame in track.frames) for track in tracks] == pytest.approx(expected)
    assert any(frame.choice.action for track in tracks for frame in track.frames)


def test_the_responses_shown_are_those_that_the_simulator_took(workspace):
    player = Workspace(workspace).player("response.json")
    world = episodes.simulation([player := telling_of(player, player.servers["web"])], "own", 3)
    taken = world.contest(player).simulate(seed=3, episodes=1, progress=lambda done, total: None)["first"][:, 2]
    assert taken.any()
    assert np.array_equal([frame.choice.nodes[-1] for frame in episodes.simulated(world, player, 0).frames], taken)


@pytest.mark.parametrize(
    ("fit", "training"),
    [
        ("", "--set stops=2"),
        ("--feature logins --feature node", "--method cusum"),
        ("--estimator hmm", "--method timer"),
    ],
)
def test_watching_a_run_is_a_replay(workspace, twin, tmp_path, fit, training):
    twin(f"identify run.jsonl --estimator empirical {fit} -o {tmp_path}/model.json")
    twin(f"train stopping {tmp_path}/model.json --set p=0.2 {training} -o {tmp_path}/own.json")
    player, run = Workspace(tmp_path).player("own.json"), recording(Workspace(workspace).find("run.jsonl", "run"))
    model = player.strategy.model
    series = read_sources([workspace / "run.jsonl"], None, LogOptions(), model.features or ()).weighed(model.features)
    stops, beliefs = replay_of(model, player.strategy.parameters, series).run(player.strategy.rule)
    choices = [frame.choice for index in range(len(run.episodes)) for frame in watched(run, player, index).frames]
    assert stops.any()
    assert [bool(choice.action) for choice in choices] == stops.tolist()
    assert [choice.belief for choice in choices] == pytest.approx(beliefs.tolist())


@pytest.mark.parametrize("style", [{"separators": (",", ":")}, {"sort_keys": True}])
def test_a_run_reads_the_same_however_it_was_saved(workspace, tmp_path, style):
    lines = [json.loads(line) for line in (workspace / "run.jsonl").read_text().splitlines()[:40]]
    lines[1] |= {"hosts": {}, "service": {"hosts": {"served": 1}}, "faults": ['"hosts":{"a":{']}
    (tmp_path / "run.jsonl").write_text("\r\n".join(json.dumps(line, **style) for line in lines), "utf-8-sig")
    rows = [row for episode in recording(Workspace(tmp_path).find("run.jsonl", "run")).episodes for row in episode]
    for key in ("alerts", "served", "intrusion", "by_node"):
        assert [getattr(row, key) for row in rows] == [line[key] for line in lines[1:]]


def rewritten(workspace, folder, defender, rows):
    """A run with these rows, each on top of a real step."""
    header, real = map(json.loads, (workspace / "run.jsonl").read_text().splitlines()[:2])
    real |= {"stops_left": 0, "intrusion": False, "compromised": []}
    lines = [header | {"defender": defender, "stops": 0}, *(real | row for row in rows)]
    (folder / "run.jsonl").write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))
    return recording(Workspace(folder).find("run.jsonl", "run"))


def test_the_episodes_of_replicas_are_told_apart(workspace, tmp_path):
    rows = [
        {"episode": 1, "alerts": 10},
        {"episode": 0, "alerts": 1, "compromised": ["web"]},
        {"episode": 1, "alerts": 11},
        {"episode": 0, "alerts": 2, "responses": ["restore files", "recover web"]},
    ]
    run = rewritten(workspace, tmp_path, "response", rows)
    frames = [watched(run, None, index).frames for index in range(len(run.episodes))]
    shown = [[(frame.alerts, frame.intrusion, frame.choice.defends) for frame in each] for each in frames]
    assert shown == [[(1, True, True), (2, False, False)], [(10, False, False), (11, False, False)]]


def test_a_run_does_not_open_with_a_strategy_of_another_network(workspace, tmp_path):
    rewritten(workspace, tmp_path, "response", [{}])
    shutil.copy(workspace / "response.json", tmp_path)
    (tmp_path / "newer.json").write_text((workspace / "response.json").read_text().replace('"web"', '"other"'))
    examine(Workspace(tmp_path), {"run": "run.jsonl"}, page := {})
    assert page["wanted"].first == "response.json"
    with pytest.raises(InputError, match="has no other"):
        examine(Workspace(tmp_path), {"run": "run.jsonl", "first": "newer.json"}, {})


def test_a_run_of_moving_target_defense_shows_its_phases_and_defences(workspace, tmp_path):
    steps = [(None, "start"), (None, "launch"), ("shuffle", "start")]
    rows = [
        {"defence": defence, "target": "web", "service": {}, "outcomes": [json.dumps({"worked": [phase]})]}
        for defence, phase in steps
    ]
    frames = watched(rewritten(workspace, tmp_path, "mtd", rows), None, 0).frames
    assert [(frame.intrusion, frame.note, frame.choice.action) for frame in frames] == [
        (False, "phase start", ""),
        (True, "phase launch", "shuffle web"),
        (False, "phase start", ""),
    ]
    shutil.copy(workspace / "strategy.json", tmp_path)
    examine(Workspace(tmp_path), {"run": "run.jsonl"}, page := {})
    assert [card["player"] for card in page["cards"]] == [None]


def test_a_shifted_curve_keeps_its_height_and_takes_the_new_threshold():
    rng, beliefs = np.random.default_rng(0), np.linspace(0, 1, 101)
    for old, new, height in rng.uniform(0.05, 0.95, (200, 3)):
        curve = height * (beliefs >= old)
        moved = curve[shifted(beliefs, midpoint(beliefs, curve), new)]
        assert np.array_equal(moved, height * (beliefs >= new))


def test_a_large_map_is_folded_and_loses_no_node():
    topology = load_topology("enterprise")
    drawing = as_svg(topology, {"web-1": Mark("<isolated>", True, 12, "<b>")})
    assert all(drawing.count(f'data-node="{name}"') == 1 for name in topology.nodes)
    assert float(drawing.split('viewBox="')[1].split('"')[0].split()[3]) < 700
    assert "<isolated>" not in drawing
    assert "<b>" not in drawing
