"""Optimal stopping of a chain on a grid of beliefs, for the stopping problem and for best responses in its game."""

import numpy as np

from learners.arrays import Flags, Floats


def belief_grid(points: int) -> Floats:
    """From 0 to 1, and finest at the ends, where one observation moves the belief least."""
    return np.sin(np.linspace(0, np.pi / 2, points)) ** 2


def optimal_stopping(
    chain: Floats, waiting: Floats, stopping: Floats, may_wait: Flags | bool = True
) -> tuple[Floats, Flags]:
    """Solve v = max(stopping, waiting + chain v), and say where to wait.

    This is policy iteration from "always stop". Values only rise, so the set of points that wait only grows.
    """
    value, waits = stopping, np.zeros(len(chain), dtype=bool)
    while (joining := may_wait & ~waits & (waiting + chain @ value > stopping + 1e-13 * np.abs(value).max())).any():
        waits |= joining
        value = policy_value(chain, waiting, stopping, waits)
    return value, waits


def policy_value(chain: Floats, waiting: Floats | float, stopping: Floats, waits: Flags) -> Floats:
    value = np.where(waits, 0, stopping)
    system = np.eye(waits.sum()) - chain[np.ix_(waits, waits)]
    value[waits] = np.linalg.solve(system, (waiting + chain @ value)[waits])
    return value
