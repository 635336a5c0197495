"""Decompositional fictitious self-play, with best responses by dynamic programming.

In each round each side improves its best response to the other's average by one sweep, from where the last round left
it, and then moves its own average towards it. No round is trusted: the bounds come from converged best responses.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numba import njit
from pydantic import Field

from learners.arrays import Floats, Ints
from learners.observations import Record
from learners.progress import Progress, unwatched
from learners.response.grid import beliefs, filtering
from learners.response.model import COMPROMISED, HEALTHY, WAIT
from learners.response.responses import attack_sweep, best_defence, defence_sweep, exploit
from learners.response.rules import Decomposition, Rules
from learners.response.strategy import Pair, Plan, Profile
from learners.threads import in_slices

RECENCY = 4
"""Round t counts about as t ** (RECENCY - 1), so that the first, poor responses fade."""
STRIDE = 100
THRIFTY_ROUNDS = 12
"""After these, thrift fades as 1 / round, so that any tolerance is met in the end."""


class Scored(NamedTuple):
    lower: float
    upper: float
    pair: Pair


class Learner(Protocol):
    def __call__(self, rounds: int) -> Scored:
        """Go on with one sub-game until it has had so many rounds."""


@dataclass(frozen=True)
class Checkpoint:
    """The least exploitable pair so far of each kind of sub-game."""

    rounds: int
    parts: Decomposition
    scored: list[Scored]
    doubt: float

    @property
    def guarantees(self) -> Floats:
        return self.parts.by_node([each.lower for each in self.scored])

    @property
    def lower(self) -> float:
        return float(self.guarantees.sum())

    @property
    def upper(self) -> float:
        return float(self.parts.by_node([each.upper for each in self.scored]).sum())

    @property
    def exploitability(self) -> float:
        return (self.upper - self.lower) / self.parts.unattacked

    def profile(self) -> Profile:
        return Profile(self.parts, [each.pair for each in self.scored], self.doubt)

    def plans(self) -> list[Plan]:
        return [Plan.of(names, *each) for names, each in zip(self.parts.members(), self.scored, strict=True)]


class Method(Record):
    rounds: int = Field(400, ge=1, le=10**6, description="At most")
    tolerance: float = Field(0.015, ge=0, description="An exploitability that is low enough")
    thrift: float = Field(1, ge=0, le=100, description="What training adds to a needless response's cost, as a share")
    grid: int = Field(21, ge=2, le=101, description="Points along each side of the grid of beliefs")
    doubt: float = Field(0.01, ge=0, le=0.5, description="The least weight that a filter gives to a compromise")
    workers: int | None = Field(None, ge=1, le=1024, description="By default one for each core")

    def learner(self, parts: Decomposition, kind: int, seed: int) -> Learner:
        return _SelfPlay(parts.rules[kind], self.grid, self.doubt, self.thrift)

    def learn(self, parts: Decomposition, seed: int = 0, progress: Progress = unwatched) -> Iterator[Checkpoint]:
        """Checkpoints after 3, 12 and 48 rounds, then every STRIDE, and at the end."""
        learners = [self.learner(parts, kind, seed) for kind in range(len(parts.kinds))]
        best: dict[int, Scored] = {}
        played, kinds = 0, len(learners)

        def improve(part: slice) -> None:
            new = learners[part.start](rounds)
            best[part.start] = min(new, best.get(part.start, new), key=lambda each: each.upper - each.lower)

        def report(done: int, _: int) -> None:
            progress(played * kinds + (rounds - played) * done, self.rounds * kinds)

        while played < self.rounds:
            rounds = min(max(4 * played, 3), played + STRIDE, self.rounds)
            in_slices(improve, kinds, 1, report, self.workers)
            report(kinds, kinds)
            played = rounds
            yield (checkpoint := Checkpoint(rounds, parts, [best[kind] for kind in range(kinds)], self.doubt))
            if checkpoint.exploitability <= self.tolerance:
                return progress(self.rounds * kinds, self.rounds * kinds)

    def solve(self, parts: Decomposition) -> Checkpoint:
        return list(self.learn(parts))[-1]


def scored(
    rules: Rules, pair: Pair, doubt: float, starts: tuple[Floats | None, Floats | None] = (None, None)
) -> Scored:
    pair = pair.rounded()
    lower, _ = exploit(rules, pair.defend, pair.filter(rules, doubt), starts[0])
    return Scored(lower, best_defence(rules, beliefs(pair.side), pair.attack, starts[1]), pair)


class _SelfPlay:
    """Against the worst attacker, a precaution gains about what it costs. Against any other it is mostly waste.

    So in self-play, though never in the bounds, all that a server loses while it is not compromised counts as dearer.
    That includes its outage, or staying out of service would beat coming back.
    """

    def __init__(self, rules: Rules, side: int, doubt: float, thrift: float) -> None:
        self._rules, self._grid, self._doubt, self._played = rules, beliefs(side), doubt, 0
        self._surcharge = thrift * (rules.reward[0, HEALTHY, WAIT] - rules.reward)
        self._surcharge[:, COMPROMISED] = 0
        self._pair = Pair.waiting(rules, side)
        self._values = np.zeros(self._pair.attack.shape[:3]), np.zeros(self._pair.attack.shape[:2])

    def __call__(self, rounds: int) -> Scored:
        for self._played in range(self._played + 1, rounds + 1):  # noqa: B020
            step = RECENCY / (self._played + RECENCY - 1)
            reward = self._rules.reward - self._surcharge * min(THRIFTY_ROUNDS / self._played, 1)
            _round(self._rules._replace(reward=reward), self._grid, self._doubt, step, *self._pair, *self._values)
        return scored(self._rules, self._pair, self._doubt, self._values)


@njit(cache=True, nogil=True)
def _round(
    rules: Rules, grid: Floats, doubt: float, step: float, defend: Floats, attack: Floats, lower: Floats, upper: Floats
) -> None:
    responses, moves = np.zeros(upper.shape, np.int64), np.zeros(lower.shape, np.int64)
    defence_sweep(rules, grid, filtering(rules, grid, attack, 0.0), upper, responses)
    _average(defend.reshape(responses.size, -1), responses.ravel(), step)
    attack_sweep(rules, defend, filtering(rules, grid, attack, doubt), lower, moves)
    _average(attack.reshape(moves.size, -1), moves.ravel(), step)


@njit(cache=True)
def _average(chances: Floats, best: Ints, step: float) -> None:
    for row, move in np.ndindex(chances.shape):
        chances[row, move] += step * ((move == best[row]) - chances[row, move])
