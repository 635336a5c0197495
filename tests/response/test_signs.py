"""Alerts whose class tells of a compromise, from a step's counts to a response."""

import numpy as np
import pytest

from learners.response import players
from learners.response.dfsp import Method
from learners.response.episode import Episodes
from learners.response.model import ISOLATE, RECOVER, SHUT_DOWN
from learners.response.rules import Decomposition
from learners.response.sensors import SIGN, heard
from learners.response.simulator import SimulatedWorld, board_of
from tests.response.games import BEACONING, SHARP, returns, tree
from twin.rpc.controller_pb2 import Step
from twin.traces.features import features


def test_a_step_is_heard_as_counts_and_signs():
    classes = {"web/trojan-activity": 1, "web/icmp-event": 2, "files/attempted-admin": 40}
    step = Step(by_node={"web": 3, "files": 40}, by_node_class=classes)
    assert heard(["files", "shell", "web"], features(step)).tolist() == [40, 0, SIGN + 3]


def test_one_sign_is_answered_and_no_count_is():
    found = Method(grid=11).solve(Decomposition(tree(None, sensor=BEACONING)))
    defender, none = players.defender(found.profile()), np.zeros((2, 400), np.int64)
    for alerts, answered in ((SIGN + 1, 1), (10**6, 0)):
        points, coins = none.copy(), np.arange(400)
        players.observe(defender, coins, none, none, none, none + alerts, none, points)
        responses = players.choose(defender, coins, none, points, none)[1]
        assert np.isin(responses, (RECOVER, SHUT_DOWN, ISOLATE)).mean() == pytest.approx(answered, abs=0.02)


@pytest.mark.parametrize("own", [BEACONING, SHARP], ids=["with signs", "without"])
def test_a_guarantee_is_exact_in_a_game_with_signs(own, assert_mean):
    profile = Method(grid=9, rounds=12).solve(Decomposition(tree(None, sensor=own))).profile()
    parts = Decomposition(tree(None, sensor=BEACONING))
    guarantee, worst = players.worst_attacker(parts, players.defender(profile))
    assert_mean(returns(parts, profile, worst), guarantee)


def test_an_agent_sees_plain_counts():
    found = Method(grid=5, rounds=3).solve(Decomposition(tree(None, sensor=BEACONING, scan=1, exploit=1)))
    board = board_of(found.parts)
    games = Episodes(board, players.defender(found.profile()), None, SimulatedWorld(board))
    games.reset(0, np.arange(2000))
    for attack in (1, 3):
        games.step(np.zeros_like(games.modes), np.full_like(games.modes, attack))
    assert (games.alerts[1] >= SIGN).mean() == pytest.approx(0.95, abs=0.02)
    assert set(games.observation("defender")[:, 0, 2]) == {0, 1, 3}
