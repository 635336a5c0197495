from itertools import count, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.sparse import coo_array

from learners.game.controllers import Pair, forecasts, observing, watcher
from learners.game.exact import solve
from learners.game.model import Arena, Game
from learners.game.responses import bounds, exploit, occupancy
from learners.game.simulator import OWN_CHOICE, Batch, Table
from learners.grids import belief_grid, optimal_stopping
from learners.observations import Level, ObservationModel


def seeded(test):
    return settings(max_examples=10, deadline=None, derandomize=True)(given(seed=st.integers(0, 2**32))(test))


def random_model(random, bins):
    """Not TP2, with bins that one state rules out, and other traffic after each response."""

    def shares():
        weights = random.dirichlet(np.ones(bins)) * (np.arange(bins) != random.integers(2 * bins))
        return (weights / weights.sum()).tolist()

    levels = [Level(level=level, quiet=shares(), intrusion=shares()) for level in range(3)]
    return ObservationModel(format=1, quiet=shares(), intrusion=shares(), responses=3, levels=levels)


def value_by_linear_program(model, stops, gamma, depth):
    """The sequence form over whole histories, with no beliefs, and with the rules written out again."""
    f, variables, rows = model.tables(stops), count(), []

    def history(left, t, reach):
        act, value = [next(variables), next(variables)], [next(variables), next(variables)]
        rows.extend([{act[0]: 1, act[1]: 1, reach: -1}, {act[0]: -1, act[1]: -1, reach: 1}])
        free.extend(value)
        lurk, start = {value[0]: 1, act[1]: 2 / left}, {value[0]: 1, act[1]: 2 / left}
        go_on = {value[1]: 1, act[0]: 1, act[1]: -20 / left}
        for stop, o in product((0, 1), range(model.bins)):
            if t < depth and left > stop:
                after, (quiet, intrusion) = history(left - stop, t + 1, act[stop]), gamma * f[left - stop, :, o]
                lurk[after[0]], start[after[1]] = -quiet, -intrusion
                go_on[after[1]] = -intrusion * (1 - 1 / (2 * left))
        rows.extend([lurk, start, go_on, {value[1]: 1}])
        return value

    free, root = [], next(variables)
    first, size = history(stops, 0, root)[0], next(variables)
    limits = np.tile([0.0, 1.0], (size, 1))
    limits[free], limits[root] = (-np.inf, np.inf), 1
    row, column, entry = zip(*((n, *cell) for n, cells in enumerate(rows) for cell in cells.items()), strict=True)
    cost = -1.0 * (np.arange(size) == first)
    return -linprog(cost, coo_array((entry, (row, column))), np.zeros(len(rows)), bounds=limits).fun


@pytest.mark.parametrize(
    ("name", "stops", "value"), [("beta", 7, -0.690), ("beta", 1, -0.528), ("kth", 7, -0.622), ("kth", 1, -0.487)]
)
def test_reference_values(request, assert_mean, name, stops, value):
    arena = Arena(Game(stops=stops), request.getfixturevalue(name))
    found = bounds(arena, pair := solve(arena))
    assert found.lower - 0.0005 <= value <= found.upper + 0.0005
    assert 0 <= found.upper - found.lower <= 0.01
    defender = pair.defender(arena)
    assert_mean(Table(arena, defender, exploit(arena, defender).attacker).run(200_000, 0)["return"], found.lower)


@pytest.mark.parametrize("seed", range(4))
def test_bounds_hold_the_value_of_the_sequence_form(seed):
    model = random_model(np.random.default_rng(seed), 2)
    arena = Arena(Game(stops=2, gamma=0.4), model)
    found, value = bounds(arena, solve(arena)), value_by_linear_program(model, 2, 0.4, depth=7)
    # What follows the last step is worth between -1 / (1 - gamma) and 0.
    assert found.lower <= value + 1e-7 and value - 0.4**8 / 0.6 <= found.upper
    assert found.exploitability <= 0.01


@seeded
def test_bounds_close_on_any_model(seed):
    random = np.random.default_rng(seed)
    arena = Arena(Game(stops=random.integers(1, 4), gamma=0.95), random_model(random, random.integers(3, 12)))
    found = bounds(arena, solve(arena))
    assert -1e-8 <= found.upper - found.lower <= 0.01


@seeded
def test_any_pair_plays_between_its_bounds(assert_mean, seed):
    random, grid = np.random.default_rng(seed), belief_grid(7)
    arena = Arena(Game(stops=2, gamma=0.9), random_model(random, 4))
    pair = Pair(grid, random.random((3, 7)), random.random((3, 7)), random.random((3, 7, 2)))
    found, defender = bounds(arena, pair), pair.defender(arena)
    played = Table(arena, defender, pair.attacker(arena)).run(50_000, 0)["return"].mean()
    assert found.lower - 0.1 <= played <= found.upper + 0.1
    assert_mean(Table(arena, defender, exploit(arena, defender).attacker).run(50_000, 0)["return"], found.lower)
    steps = Table(arena, defender, watcher(pair.attack)).run(50_000, 0)["steps"]
    assert_mean(steps, occupancy(arena, defender, pair.attack).sum())


def test_the_attackers_node_is_the_true_belief(arena):
    """The upper bound rests on this."""
    random, grid = np.random.default_rng(0), belief_grid(5)
    pair = Pair(grid, np.full((4, 5), 0.1), np.zeros((4, 5)), random.random((4, 5, 2)) / 3)
    games, own = (
        Batch(Table(arena, pair.defender(arena), pair.attacker(arena)), 400_000, 0),
        np.full(400_000, OWN_CHOICE),
    )
    for _ in range(4):
        games.step(own, own)
    _, intrusion, _, node, _ = games.states[~games.over].T
    assert np.bincount(node, intrusion) / np.bincount(node) == pytest.approx(grid, abs=0.01)


@seeded
def test_the_filter_is_a_martingale(seed):
    random, grid = np.random.default_rng(seed), belief_grid(31)
    arena, attack = Arena(Game(stops=2), random_model(random, 5)), random.random((3, 31, 2))
    defender = Pair(grid, np.zeros((3, 31)), forecasts(arena, grid, attack), attack).defender(arena)
    quiet, intrusion = observing(arena, defender, 2) @ grid
    assert (1 - grid) * quiet + grid * intrusion == pytest.approx(grid, abs=1e-9)
    assert np.all(intrusion[1:-1] >= quiet[1:-1] - 1e-9)
    # No observation leaves every node where it is.
    assert defender.successor[2, :, -1, 0] == pytest.approx(np.arange(31), abs=1e-6)


@seeded
def test_optimal_stopping_agrees_with_value_iteration(seed):
    random = np.random.default_rng(seed)
    (stopping, waiting), moves = random.normal(size=(2, 9)), 0.9 * random.dirichlet(np.ones(9), 9)
    values = np.zeros(9)
    for _ in range(400):
        values = np.maximum(stopping, waiting / 9 + moves @ values)
    assert optimal_stopping(moves, waiting / 9, stopping)[0] == pytest.approx(values)
