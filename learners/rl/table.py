"""A policy that looks its observation up."""

from typing import Annotated, Literal, Self

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field, model_validator

from learners.arrays import Floats, Ints
from learners.observations import Record
from learners.rl.arena import Observations
from learners.rl.policy import Bounds, Policy, Scale, best_of

Cell = Annotated[int, Field(ge=0, le=255)]
Rows = list[list[Annotated[float, Field(ge=0)]]]
MEAN, WEIGHT, ALPHA, BETA = range(4)
"""What a table knows of an action in a state: a Normal-Gamma posterior, or Q-learning's estimate and count."""


class StoredTable(Record):
    kind: Literal["table"] = "table"
    bounds: Bounds
    levels: list[Cell]
    states: list[list[Cell]]
    means: list[list[float]] = Field(min_length=1)
    """A row for all the states that are not listed, and then one for each that is."""
    epsilon: float = Field(0, ge=0, le=1)
    posteriors: list[Rows] = Field(default_factory=list)
    """Of Bayesian Q-learning: lambda, alpha and beta, each shaped like the means."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        tables = [self.means, *self.posteriors]
        shapes = {(len(table), len(row)) for table in tables for row in table or [[]]}
        sizes = {len(self.bounds.low), len(self.bounds.span), len(self.levels), *map(len, self.states)}
        if shapes != {(len(self.states) + 1, self.actions or 1)} or len(sizes) > 1 or len(tables) not in (1, 4):
            raise ValueError("the table's parts differ in size")
        if len(set(map(tuple, self.states))) < len(self.states) or not np.all(self.posteriors):
            raise ValueError("a state is listed twice, or a posterior has a parameter of 0")
        return self

    @property
    def actions(self) -> int:
        return len(self.means[0])

    def load(self) -> Table:
        table = Table(self.bounds, self.levels, np.stack([self.means, *self.posteriors], -1), self.epsilon)
        table.index = {bytes(state): row for row, state in enumerate(self.states, 1)}
        return table


class Table(Policy):
    """Samples its actions from the posteriors if it has them (Thompson sampling), and else ε-greedily."""

    mode = "greedy"

    def __init__(self, bounds: Bounds, levels: list[int], beliefs: Floats, epsilon: float) -> None:
        self.scale, self.levels, self.beliefs, self.epsilon = (
            Scale(bounds),
            np.array(levels, np.uint8),
            beliefs,
            epsilon,
        )
        self.index: dict[bytes, int] = {}
        """Each state's row of beliefs[row, action, :]. All others share row 0."""

    @staticmethod
    def levels_of(space: Box, bins: int) -> list[int]:
        """Small whole numbers are kept as they are. Other entries are rounded to one of `bins` values."""
        whole = np.issubdtype(space.dtype or float, np.integer)
        return [int(span) if whole and 0 < span < 256 else bins - 1 for span in Bounds.of(space).span]

    def states(self, observations: Observations) -> list[bytes]:
        cells = (self.scale(observations) * self.levels + 0.5).astype(np.int64).astype(np.uint8)
        return cells.view(f"V{cells.shape[1]}").ravel().tolist()  # type: ignore[no-any-return]

    def rows(self, states: list[bytes]) -> Ints:
        return np.array([self.index.get(state, 0) for state in states])

    def act(self, observations: Observations, random: np.random.Generator, greedy: bool = False) -> Ints:
        return self.choose(self.rows(self.states(observations)), random, greedy)

    def choose(self, rows: Ints, random: np.random.Generator, greedy: bool = False) -> Ints:
        beliefs = self.beliefs.take(rows, 0)
        worth = beliefs[..., MEAN].copy()
        if not greedy and beliefs.shape[-1] > BETA:
            spread = np.sqrt(beliefs[..., BETA] / (beliefs[..., WEIGHT] * beliefs[..., ALPHA]))
            worth += spread * random.standard_t(2 * beliefs[..., ALPHA])
        elif not greedy:
            worth[random.random(len(rows)) < self.epsilon] = 0
        return best_of(worth, random.random(len(rows)))

    def stored(self) -> StoredTable:
        means, *posteriors = np.moveaxis(self.beliefs[: len(self.index) + 1], -1, 0).tolist()
        return StoredTable(
            bounds=self.scale.bounds,
            levels=self.levels.tolist(),
            states=list(map(list, self.index)),
            means=means,
            epsilon=self.epsilon,
            posteriors=posteriors if len(posteriors) == BETA else [],
        )
