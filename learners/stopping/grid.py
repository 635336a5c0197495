"""The belief as a Markov chain on a grid. A belief between two points moves to either, by linear interpolation."""

from collections.abc import Iterator

import numpy as np
from numba import njit

from learners.arrays import Floats
from learners.stopping.problem import next_belief


def moves_by_level(grid: Floats, tables: Floats, p: float) -> Iterator[Floats]:
    """For 1, 2, ... stops left: the chance of each move, as [state that is observed, from, to]."""
    for stops_left in range(1, len(tables)):
        if stops_left == 1 or not np.array_equal(tables[stops_left], tables[stops_left - 1]):
            f0, f1 = tables[stops_left]
            order = np.argsort(np.arctan2(f1, f0))
            moves = _moves(grid, f0[order], f1[order], p)
        yield moves


@njit(cache=True, error_model="numpy")
def _moves(grid: Floats, f0: Floats, f1: Floats, p: float) -> Floats:
    """The bins come by rising likelihood ratio, so one sweep finds the cells of all their posteriors."""
    moves = np.zeros((2, len(grid), len(grid)))
    for start in range(len(grid)):
        cell = 0
        for o in range(len(f0)):
            if f0[o] + f1[o] > 0:
                belief = next_belief(grid[start], p, f0[o], f1[o])
                while grid[cell + 1] < belief:
                    cell += 1
                up = max(belief - grid[cell], 0.0) / (grid[cell + 1] - grid[cell])
                for state, chance in enumerate((f0[o], f1[o])):
                    moves[state, start, cell] += chance * (1 - up)
                    moves[state, start, cell + 1] += chance * up
    return moves
