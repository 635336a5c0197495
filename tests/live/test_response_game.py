"""The per-node game in the twin, against the simulator's rules, and its whole loop."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

from learners.response.model import ATTACKS, RESPONSES, STATES
from tests.live.lab import LAB
from twin.response.world import LiveWorld
from twin.training.response_game import game_of


def test_each_move_of_both_sides_has_the_games_effect(lab):
    game = game_of(lab.twin.topology, settings={"scan": 1, "guess": 1, "exploit": 1})
    files, zones = [node.name for node in game.nodes].index("files"), np.array([game.route(n)[0] for n in game.nodes])
    script = [
        ("exploit", "wait", "healthy", "files"),
        ("scan", "wait", "discovered", "files"),
        ("wait", "migrate", "healthy", "files"),
        ("scan", "wait", "discovered", "files"),
        ("exploit", "isolate", "compromised", None),
        ("wait", "redirect", "compromised", "honeypot"),
        ("wait", "restore", "compromised", "files"),
        ("wait", "shut_down", "healthy", None),
        ("wait", "restore", "healthy", "files"),
        ("scan", "wait", "discovered", "files"),
        ("guess", "wait", "compromised", "files"),
        ("wait", "recover", "healthy", "files"),
    ]
    with lab.session() as session:
        world = LiveWorld(game, session)
        world.reset(0)
        for attack, response, state, answering in script:
            attacks, responses = np.zeros((2, len(zones)), np.int64)
            attacks[files], responses[files] = ATTACKS.index(attack), RESPONSES.index(response)
            if response == "migrate":
                zones = np.where(np.arange(len(zones)) == files, game.route(game.nodes[files])[1], zones)
            outcome = world.step(attacks, responses, zones)
            assert (STATES[outcome.state[files]], outcome.complete) == (state, True), (attack, response)
            assert outcome.attacks[files] == attacks[files] and outcome.state.sum() == outcome.state[files]
            assert lab.who_answers("clients", lab.address("files")) == answering
    assert zones[files] != game.route(game.nodes[files])[0]


def test_the_loop_from_recording_to_a_live_evaluation(lab, tmp_path):
    twin = partial(lab.ask, cwd=tmp_path)
    twin("collect", "--problem", "response", "--steps", 25, "--step", "0.6s", "-o", "run.jsonl")
    fitted = twin("identify", "run.jsonl", "-o", "sensors.json")
    assert fitted["mean"]["quiet"] == 0 and fitted["mean"]["intrusion"] > 1.5
    assert fitted["signs"]["wait"] == 0 and fitted["signs"]["compromised"] > 0.7
    config = tmp_path / "lab.yaml"
    config.write_text(Path(LAB).read_text() + "game: {scan: 1, guess: 1, exploit: 1}\n")
    # Against a thrifty defender, the attacker would toss coins.
    twin("train", "response", config, "--model", "sensors.json", "--set", "thrift=0", "-o", "strategy.json")
    played = twin(
        "evaluate", "strategy.json", "nothing", "--live", "--episodes", 2, "--set", "horizon=6", "--step", "0.3s"
    )
    learned, nothing = played["strategies"]
    assert learned["mean"] > nothing["mean"]
    # Undefended, and with every attack certain, the twin leaves nothing to chance.
    assert nothing["mean"] == pytest.approx(nothing["simulated"]["mean"], abs=0.05)
