"""T-FP (Hammar and Stadler, 2023): fictitious play, with best responses sought by SPSA among smooth thresholds."""

import numpy as np
from pydantic import Field
from scipy.special import expit, logit

from learners.arrays import Floats
from learners.game.controllers import Controller, Pair, forecasts, watcher
from learners.game.learning import Learning
from learners.game.responses import occupancy
from learners.game.simulator import Table
from learners.grids import belief_grid
from learners.spsa import Gains

NODES = 101
LIMITS = (-8.0, 8.0)


class Tfp(Gains):
    rounds: int = Field(100, ge=1, le=10**5)
    iterations: int = Field(50, ge=1, le=10**5, description="Steps of SPSA for each best response")
    episodes: int = Field(500, ge=1, le=10**6, description="For each side of a perturbation")
    a: float = Field(4, gt=0)
    c: float = Field(1, gt=0)
    A: float = Field(10, ge=0)

    def learn(self, learning: Learning) -> None:
        arena, grid = learning.arena, belief_grid(NODES)
        defence, offence = learning.random.uniform(-1, 1, arena.stops), learning.random.uniform(-1, 1, (2, arena.stops))
        stop = _above(grid, defence)
        stops, attacks = _Average(stop), _Average(_offence(offence, stop))
        pair = Pair(grid, stops.mean(), forecasts(arena, grid, attacks.mean()), attacks.mean())
        for done in range(1, self.rounds + 1):
            defence, offence = self._round(learning, pair, defence, offence, stops, attacks)
            pair = Pair(grid, stops.mean(), forecasts(arena, grid, attacks.mean()), attacks.mean())
            learning.report(pair, done, self.rounds)

    def _round(
        self, learning: Learning, pair: Pair, defence: Floats, offence: Floats, stops: _Average, attacks: _Average
    ) -> tuple[Floats, Floats]:
        """Each player answers the other's average, from its last answer on. The filter assumes the average attacker."""
        arena, average, opponent = learning.arena, pair.defender(learning.arena), watcher(pair.attack)

        def defender(theta: Floats) -> Controller:
            return average._replace(stop=_above(pair.beliefs, theta)[..., None].copy())

        def value(table: Table, seed: int) -> float:
            outcomes = table.run(self.episodes, seed)
            learning.steps += int(outcomes["steps"].sum())
            return float(outcomes["return"].mean())

        def defender_loss(theta: Floats, seed: int) -> float:
            return -value(Table(arena, defender(theta), opponent), seed)

        def attacker_loss(theta: Floats, seed: int) -> float:
            return value(Table(arena, average, watcher(_offence(theta, pair.stop))), seed)

        *_, defence = self.descend(defender_loss, defence, LIMITS, self.iterations, learning.random)
        *_, offence = self.descend(attacker_loss, offence, LIMITS, self.iterations, learning.random)
        stops.add(_above(pair.beliefs, defence), occupancy(arena, defender(defence), pair.attack).sum(axis=2))
        attacks.add(attack := _offence(offence, pair.stop), occupancy(arena, average, attack))
        return defence, offence


class _Average:
    """Of strategies, each weighted at every point by how often it gets there."""

    def __init__(self, first: Floats) -> None:
        self._visits, self._stops = np.zeros(first.shape), np.zeros(first.shape)
        self.add(first, np.zeros(first.shape))

    def add(self, chances: Floats, visits: Floats) -> None:
        # Where none of them gets, they count alike.
        weights = np.maximum(visits, 1e-9)
        self._visits += weights
        self._stops += weights * chances

    def mean(self) -> Floats:
        return np.minimum(self._stops / self._visits, 1)


def _above(chances: Floats, theta: Floats) -> Floats:
    """The smooth threshold for each number of stops left, from 0 on."""
    return np.asarray(expit(20 * (logit(chances.clip(1e-3, 1 - 1e-3)) - np.append(0, theta)[:, None])))


def _offence(theta: Floats, stop: Floats) -> Floats:
    """A start rate takes the place of the paper's first threshold, which would always start in the first step."""
    return np.stack([expit(np.append(0, theta[0]))[:, None] * (1 - stop), _above(stop, theta[1])], axis=-1)
