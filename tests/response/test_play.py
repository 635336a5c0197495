from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from learners.response import players
from learners.response.baselines import BASELINES, baseline
from learners.response.dfsp import Method
from learners.response.model import ATTACKS, MIGRATE, RECOVER, RESPONSES
from learners.response.rules import Decomposition
from learners.response.simulator import SimulatedWorld
from tests.response.games import DEFAULTS, returns, seated, tree
from twin.evaluation.response_matches import play


def test_every_move_from_every_state_follows_the_rules_as_written_apart():
    count, rules = 4000, replace(DEFAULTS, chances={"scan": 1, "guess": 0.3, "exploit": 1})
    parts = Decomposition(tree(None, **rules.chances))
    games = seated(parts, baseline("nothing", parts.game))

    def step(response, attack):
        moves = [[0] * count, [RESPONSES.index(response)] * count], [[0] * count, [ATTACKS.index(attack)] * count]
        return games.step(*map(np.array, moves))[0]

    for status, state, attack, response in product(["up", "isolate", "redirect"], range(3), ATTACKS, RESPONSES):
        games.reset(0, np.arange(count))
        for move in ["scan", "exploit"][:state]:
            step("wait", move)
        step(status.replace("up", "wait"), "wait")
        assert step(response, attack) == pytest.approx(rules.reward([status], [state], [response]))
        seen = np.bincount(3 * games.alerts[1] + games.states[1], minlength=6).reshape(2, 3) / count
        assert seen == pytest.approx(rules.node_step(status, state, attack, response)[1], abs=0.03)


def test_the_joint_reward_counts_each_cut_off_node_once():
    parts, rules = Decomposition(tree(1, None, 0)), replace(DEFAULTS, parents=(1, None, 0))
    games = seated(parts, baseline("nothing", parts.game))
    for statuses in product(["up", "isolate"], repeat=3):
        games.reset(0, 0)
        waits = np.zeros((4, 1), int)
        games.step(np.array([[0], *([3 * (status != "up")] for status in statuses)]), waits)
        assert games.step(waits, waits)[0] == pytest.approx(rules.reward(statuses, [0] * 3, ["wait"] * 3))


@pytest.mark.parametrize("name", ["learned", *BASELINES])
def test_simulated_returns_meet_both_bounds(solved, name, assert_mean):
    parts = solved.parts
    profile = solved.profile() if name == "learned" else baseline(name, parts.game)
    guarantee, worst = players.worst_attacker(parts, players.defender(profile))
    assert_mean(returns(parts, profile, worst), guarantee)
    against_learned = returns(parts, profile, players.attacker(solved.profile()))
    margin = 4 * against_learned.std() / len(against_learned) ** 0.5
    assert guarantee - margin < against_learned.mean() < solved.upper + margin


def test_the_attackers_point_holds_the_true_belief_whoever_defends(solved):
    """`upper` rests on this. The defender here acts on alerts, with a filter that is not the attacker's."""
    attacker, count = players.attacker(solved.profile()), 20_000
    games = seated(solved.parts, baseline("any-alert", solved.parts.game), attacker)
    games.reset(0, np.arange(count))
    for step in range(12):
        games.step(None if step % 3 == 1 else np.zeros_like(games.modes))
    points, alerts, states = games._own_points[1], games.alerts[1], np.eye(3)[games.states[1]]
    cells = [(points == point) & (alerts == count) for point, count in product(np.unique(points), np.unique(alerts))]
    cells = [cell for cell in cells if cell.sum() > 200]
    assert len(cells) > 5
    for cell in cells:
        assert states[cell].mean(axis=0) == pytest.approx(attacker.grid[points[cell][0]], abs=2 / cell.sum() ** 0.5)


def test_a_guarantee_is_exact_in_a_game_of_other_sensors_and_constants(solved, assert_mean):
    other = Decomposition(tree(None, None, exposures=(2, 1, 0.5), scan=0.4, r_compromised=2))
    guarantee, worst = players.worst_attacker(other, players.defender(solved.profile()))
    assert_mean(returns(other, solved.profile(), worst), guarantee)


def test_a_chain_earns_at_least_its_guarantee():
    found = Method(grid=11).solve(Decomposition(tree(None, 0, 1, recover=20)))
    _, worst = players.worst_attacker(found.parts, players.defender(found.profile()))
    assert returns(found.parts, found.profile(), worst).mean() > found.lower


def test_an_episode_is_the_same_alone_and_in_a_batch(solved):
    games = seated(solved.parts, solved.profile(), players.attacker(solved.profile()))
    batch = play(games, 0.9, 40, 7, np.arange(5)).episodes
    assert np.array_equal(batch, [play(games, 0.9, 40, 7, index).episodes[0] for index in range(5)])
    assert len(set(batch[:, 0])) == 5


def test_a_server_migrates_between_the_least_exposed_zones(solved):
    games, visited = seated(solved.parts, solved.profile()), []
    games.reset(0, 0)
    for _ in range(4):
        games.step(np.array([[0], [MIGRATE], [0]]), np.zeros((3, 1), int))
        visited.append(games.zones[:, 0].tolist())
    assert visited == [[-1, 2, 0], [-1, 1, 0], [-1, 2, 0], [-1, 1, 0]]


@pytest.mark.parametrize("complete", [True, False])
def test_any_alert_recovers_after_just_the_alerts_that_are_evidence(complete):
    class Lossy(SimulatedWorld):
        def step(self, *moves):
            return replace(super().step(*moves), complete=complete)

    parts = Decomposition(tree(None))
    games = seated(parts, baseline("any-alert", parts.game), world=Lossy)
    games.reset(0, np.arange(200))
    for _ in range(5):
        alerts = games.alerts
        games.step(attacks=np.full((2, 200), 3))
        assert np.array_equal(games.responses, RECOVER * complete * alerts)
    assert alerts.any()
