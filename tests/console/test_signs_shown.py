"""Sensors and strategies of the response game that hear signs of a compromise."""

import json
import shutil

import numpy as np
import pytest

from learners.response.sensors import Sensors
from tests.console.test_players import rewritten
from tests.response.games import BEACONING
from twin.console import episodes
from twin.console.recordings import watched
from twin.console.responders import telling_of
from twin.console.results import results
from twin.console.workspace import Workspace
from twin.errors import InputError


@pytest.fixture(scope="module")
def hearing(workspace, twin, tmp_path_factory):
    folder, servers = tmp_path_factory.mktemp("signs"), json.loads((workspace / "sensors.json").read_text())["nodes"]
    (folder / "sensors.json").write_text(Sensors(nodes=dict.fromkeys(servers, BEACONING)).model_dump_json())
    twin(f"train response small --model {folder}/sensors.json --set rounds=12 --set grid=9 -o {folder}/signs.json")
    shutil.copy(workspace / "response.json", folder)
    return Workspace(folder)


@pytest.fixture
def player(hearing):
    return telling_of(own := hearing.player("signs.json"), own.servers["web"])


def test_a_model_shows_its_counts_and_its_signs(hearing):
    results(hearing, {"file": "sensors.json"}, page := {})
    assert page["sensors"][1][:2] == [["web", *["0.90"] * 5], ["web, signs", *["0.0%"] * 4, "95.0%"]]


def test_a_simulated_episode_is_played_by_signs_and_shows_counts(player):
    world = episodes.simulation([player], "own", 3)
    played = world.contest(player).simulate(seed=3, episodes=1, progress=lambda done, total: None)
    frames = episodes.simulated(world, player, 0).frames
    assert played["compromised"].any()
    assert np.array_equal([frame.choice.nodes[-1] for frame in frames], played["first"][:, 2])
    rows = [row for frame in frames for row in (frame, *player.overview(frame.choice))]
    assert {row.alerts for row in rows} == {0, 1, 3}


def test_signs_are_not_played_in_a_game_without(hearing, player):
    plain = hearing.player("response.json")
    assert episodes.simulated(episodes.simulation([player, plain], "own", 0), plain, 0).frames
    with pytest.raises(InputError, match=r"signs\.json relies on signs"):
        episodes.simulated(episodes.simulation([plain, player], "own", 0), player, 0)


def test_a_run_is_watched_by_its_classes(workspace, player, tmp_path):
    rows = [{"by_node": {"web": 2}, "by_node_class": {f"web/{name}": 2}} for name in ("icmp-event", "trojan-activity")]
    quiet, loud = watched(rewritten(workspace, tmp_path, "response", rows), player, 0).frames
    assert (quiet.alerts, loud.alerts) == (2, 2)
    assert quiet.choice.belief < 0.1 < 0.9 < loud.choice.belief
    with pytest.raises(InputError, match="needs each server's alerts by class"):
        watched(rewritten(workspace, tmp_path, "response", [{"by_node": {"web": 2}, "by_node_class": {}}]), player, 0)
