"""A finite POMDP with sparse probabilities. Rewards are maximised."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from learners.arrays import Floats, Ints

MAX_ENTRIES = 5_000_000
"""Of the transitions and the observations together, zeros apart."""
MAX_REWARD = 1e100


class Rows(NamedTuple):
    """A sparse matrix by rows. Row a * states + s belongs to action a and state s."""

    cuts: Ints
    columns: Ints
    chances: Floats

    @staticmethod
    def of(matrix: object) -> Rows:
        rows = sparse.csr_array(matrix)
        rows.eliminate_zeros()
        return Rows(rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data.astype(float))

    def matrix(self, width: int) -> sparse.csr_array:
        return sparse.csr_array((self.chances, self.columns, self.cuts), (len(self.cuts) - 1, width))

    def owners(self) -> Ints:
        """The row of each entry."""
        return np.repeat(np.arange(len(self.cuts) - 1), np.diff(self.cuts))

    def entries(self, rows: Ints) -> tuple[Ints, Ints]:
        """All entries of these rows: each one's place in `rows`, and its place in `columns`."""
        sizes = np.diff(self.cuts)[rows]
        source = np.repeat(np.arange(len(rows)), sizes)
        return source, np.arange(len(source)) + (self.cuts[rows] - np.cumsum(sizes) + sizes)[source]


class Pomdp(NamedTuple):
    moves: Rows
    """P(next state | action, state). An empty row ends the episode."""
    signals: Rows
    """P(observation | action, next state)."""
    rewards: Floats
    """[action, state], the mean over what follows."""
    start: Floats
    observations: int
    gamma: float
    span: float
    """No episode's discounted length exceeds this."""

    @staticmethod
    def of(moves: object, signals: sparse.csr_array, rewards: Floats, start: Floats, gamma: float) -> Pomdp:
        arrays = np.array(rewards, float, order="C"), np.array(start, float)
        return Pomdp(Rows.of(moves), Rows.of(signals), *arrays, signals.shape[1], 1.0, np.inf).discounted(gamma)

    def discounted(self, gamma: float) -> Pomdp:
        return self._replace(gamma=float(gamma), span=1 / (1 - gamma) if gamma < 1 else np.inf)

    @property
    def length(self) -> int:
        """The steps after which less than a millionth of the discounted future is left."""
        return int(self.span if self.gamma == 1 else np.ceil(np.log(1e-6) / np.log(max(self.gamma, 1e-6))))

    def within(self, horizon: int) -> Pomdp:
        """The same problem, ended after so many steps: its states are pairs of a step and a state."""
        if horizon * (len(self.moves.chances) + len(self.signals.chances)) > MAX_ENTRIES:
            raise ValueError(f"{horizon} steps of this model are past the limit of {MAX_ENTRIES:,} probabilities")
        actions, states = self.rewards.shape
        moves, signals = self.moves.matrix(states), self.signals.matrix(self.observations)
        own = [slice(action * states, (action + 1) * states) for action in range(actions)]
        return Pomdp.of(
            sparse.vstack([sparse.kron(sparse.eye_array(horizon, k=1), moves[rows], "csr") for rows in own]),
            sparse.vstack([sparse.kron(np.ones((horizon, 1)), signals[rows], "csr") for rows in own]),
            np.tile(self.rewards, horizon),
            np.pad(self.start, (0, (horizon - 1) * states)),
            self.gamma,
        )._replace(span=float(min(self.span, horizon)))


class Controller(NamedTuple):
    """A strategy with finite memory. It starts in node 0, takes `actions[node]`, and goes to `next[node, seen]`."""

    actions: Ints
    next: Ints

    def reachable_from(self, node: int) -> Controller:
        nodes, width = self.next.shape
        graph = sparse.csr_array(
            (np.ones(self.next.size), self.next.ravel(), np.arange(nodes + 1) * width), (nodes, nodes)
        )
        kept = breadth_first_order(graph, node, return_predecessors=False)
        names = np.zeros(nodes, np.int64)
        names[kept] = np.arange(len(kept))
        return Controller(self.actions[kept].astype(np.int64), names[self.next[kept]])
