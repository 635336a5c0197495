from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from learners.response import players
from learners.response.baselines import BLIND, deafened
from learners.response.dfsp import Method
from learners.response.grid import beliefs, corners
from learners.response.model import RECOVER, SHUT_DOWN, WAIT
from learners.response.rules import Decomposition
from learners.response.sensors import NodeSensor
from tests.response.games import BEACONING, DEFAULTS, SHARP, brisk, game_like, seated, tree
from tests.response.joint import Joint
from twin.training.response import Nfsp

EXACT = Method(doubt=0, grid=25, rounds=48, tolerance=0, thrift=0)


@pytest.mark.parametrize(
    ("instance", "tolerance"),
    [
        (replace(brisk(None), chances={"scan": 0.6, "guess": 0.08, "exploit": 0.1}, costs=DEFAULTS.costs), 0.003),
        (brisk(None, None), 0.04),
    ],
    ids=["one node", "siblings"],
)
def test_the_decomposed_value_is_that_of_the_joint_game(instance, tolerance):
    lower, upper = Joint(instance).solve(tolerance)
    found = EXACT.solve(Decomposition(game_like(instance)))
    assert upper - lower <= tolerance and found.upper - found.lower <= 0.005
    assert lower <= found.upper and found.lower <= upper
    assert BLIND.solve(deafened(game_like(instance))).upper < lower


def test_a_parent_and_child_get_at_least_their_decomposed_value():
    lower, _ = Joint(brisk(None, 0)).solve(0.1)
    assert lower - 0.2 < EXACT.solve(Decomposition(game_like(brisk(None, 0)))).upper < lower


def test_alerts_are_worth_much_more_than_the_best_blind_schedule():
    gateway, blind = 4, BLIND.solve(deafened(tree(None)))
    for method, ratio in ((Method(tolerance=0.005), 1.3), (Method(), 1.25)):
        assert method.solve(Decomposition(tree(None))).lower - gateway > ratio * (blind.upper - gateway)

    # Every schedule of up to five steps and then waiting for ever, or of migrations that end in a restart.
    endings = [(start, ["wait"]) for n in range(6) for start in product(["wait", "migrate", "isolate"], repeat=n)]
    cycles = [((), ["wait"] * n + ["migrate"] * m + ["shut_down", "restore"]) for n in range(12) for m in range(2)]
    endings += [(["wait"] * n + ["isolate"], ["wait"]) for n in range(12)]
    best = max(blind_value(*schedule) for schedule in endings + cycles)
    assert best <= blind.upper and blind.lower > best - 0.005


def blind_value(start, cycle):
    belief, status, value = np.array([1.0, 0, 0]), "up", 0.0
    for step, response in enumerate([*start, *cycle * 100][:100]):
        value += 0.9**step * belief @ [DEFAULTS.reward([status], [state], [response]) for state in range(3)]
        steps = [DEFAULTS.node_step(status, *each, response) for each in enumerate(["scan", "exploit", "wait"])]
        belief, status = belief @ [outcomes.sum(axis=0) for _, outcomes in steps], steps[0][0]
        if status == "isolate" and step >= len(start):
            return value + 0.9 ** (step + 1) * 4
    return value


def test_equal_servers_are_solved_once_and_workers_change_nothing():
    parts = Decomposition(tree(None, None, None, 0, 3))
    assert parts.members() == [["server-0"], ["server-1", "server-2", "server-4"], ["server-3"]]
    assert [kind.outage for kind in parts.kinds] == pytest.approx([1.2, 0.4, 0.8])
    assert parts.workflows() == {"server-0": [1, 4, 5], "server-1": [2], "server-2": [3]}
    one, two = (Method(grid=7, rounds=12, workers=workers).solve(parts) for workers in (1, 2))
    assert one.plans() == two.plans()


@pytest.mark.parametrize("seed", range(12))
def test_bounds_and_bayes_rule_hold_in_random_games(seed):
    random = np.random.default_rng(seed)
    table = random.dirichlet(np.ones(3), 5) * (random.random((5, 3)) < 0.7) + [1e-3, 0, 0]
    sensor = NodeSensor.of([0, 1, 5], table / table.sum(axis=1, keepdims=True))
    chances = dict(zip(("scan", "guess", "exploit"), random.choice([0, 0.1, 0.6, 1], 3), strict=True))
    game = tree(None, sensor=sensor, exposures=random.choice([0, 1, 3], 3), redirect=random.random() / 2, **chances)
    parts = Decomposition(game)
    found = Method(doubt=0).solve(parts)
    assert 0 <= found.exploitability < 0.02

    rules, pair, grid = parts.rules[0], found.scored[0].pair, beliefs(21)
    after = pair.filter(rules, 0.0)
    assert np.isfinite(after).all() and after[..., :2].min() >= 0 and after[..., :2].max() <= 20
    for point in random.integers(len(grid), size=10):
        mean = np.zeros(3)
        for row, column, chance in after[0, point, WAIT, 1:]:
            first, *weights = corners(row, column, 21)
            mean += chance * np.array(weights) @ grid[first + np.array([0, 1, 21, 22])]
        ahead = np.einsum("s,sa,sat->t", grid[point], pair.attack[0, point], rules.moves[0, WAIT])
        assert mean == pytest.approx(ahead, abs=1e-5)


def test_a_response_priced_out_of_use_does_not_widen_the_bounds():
    dear, dearer = (Method(grid=9, rounds=12).solve(Decomposition(tree(None, recover=cost))) for cost in (100, 1e6))
    assert (dearer.lower, dearer.upper) == pytest.approx((dear.lower, dear.upper), abs=1e-3)


@pytest.mark.parametrize(("method", "chance"), [(Method(tolerance=0.005), 0.99), (Method(), 0.95)])
def test_a_loud_beacon_leads_to_cleaning_from_any_belief(method, chance):
    """The default ends after 12 rounds here, when the first ones still have some weight."""
    profile = method.solve(Decomposition(tree(None, sensor=SHARP))).profile()
    (pair,), (rules,) = profile.pairs, profile.parts.rules
    cleans = pair.defend[0][:, [RECOVER, SHUT_DOWN]].sum(axis=1)
    loud = pair.filter(rules, profile.doubt)[..., -1, :2]
    for mode, response in np.argwhere(rules.after == 0):
        for row, column in loud[mode, :, response]:
            first, *weights = corners(row, column, pair.side)
            assert weights @ cleans[first + np.array([0, 1, pair.side, pair.side + 1])] > chance


def test_thrift_spares_an_unattacked_server_within_the_tolerance():
    parts, waste = Decomposition(tree(None, None, None, None, sensor=BEACONING, scan=0.2)), []
    for thrift in (0, 1):
        found = Method(thrift=thrift, tolerance=0.05).solve(parts)
        games = seated(parts, found.profile())
        games.reset(0, np.arange(200))
        for _ in range(30):
            games.step(attacks=np.zeros_like(games.modes))
        waste.append(games.totals[2].mean())
        assert found.exploitability <= 0.05
    assert waste[1] < waste[0] / 2
    assert Method(tolerance=0.005).solve(parts).exploitability <= 0.005


def test_a_guarantee_is_that_of_the_tables_as_written(solved):
    assert players.worst_attacker(solved.parts, players.defender(solved.profile()))[0] == pytest.approx(
        solved.lower, abs=1e-3
    )
    (plan,), (rules,) = solved.plans(), solved.parts.rules
    assert all(map(np.array_equal, plan.pair(rules, 13), solved.scored[0].pair, strict=True))


def test_nfsp_learns_a_toy_and_repeats():
    pytest.importorskip("torch")
    # Nobody attacks, so waiting is best, and earns 0.4 / (1 - 0.5) at the server and at the gateway.
    parts = Decomposition(tree(None, can=("recover",), gamma=0.5))
    first, second = (Nfsp(rounds=2, grid=5).solve(parts) for _ in range(2))
    assert first.plans() == second.plans()
    learned = Nfsp(rounds=48, grid=5, doubt=0, learning_rate=0.01).solve(parts)
    assert first.lower < 0 and 1.4 < learned.lower <= 1.6 <= learned.upper
