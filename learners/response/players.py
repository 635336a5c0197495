"""One side's controllers for all servers, packed for compiled code. Arrays of play are [node, episode]."""

from typing import NamedTuple

import numpy as np
from numba import njit

from learners.arrays import Floats, Ints
from learners.progress import unwatched
from learners.response.grid import Filter, beliefs, corners
from learners.response.model import ATTACKS, RESPONSES
from learners.response.responses import exploit
from learners.response.rules import Decomposition, stacked
from learners.response.sensors import SIGN
from learners.response.strategy import Profile
from learners.sampling import uniform
from learners.threads import in_slices


class Player(NamedTuple):
    kind: Ints
    """[node]: its layer in the other arrays, or -1."""
    chances: Floats
    """[kind, mode, point, state, move]. The axis `state` has length 1 for a defender, which cannot see it."""
    after: Filter
    """A filter for each kind, without its chances. Empty for an attacker that goes by the defender's point."""
    edges: Ints
    """[kind, bin]: the lower ends. That of a sign is SIGN, and unused ones are above it."""
    grid: Floats


def defender(profile: Profile) -> Player:
    return _player(profile, [pair.defend[:, :, None] for pair in profile.pairs], profile.doubt)


def attacker(profile: Profile) -> Player:
    return _player(profile, [pair.attack for pair in profile.pairs], 0.0)


def _player(profile: Profile, chances: list[Floats], doubt: float) -> Player:
    parts, grid = profile.parts, beliefs(profile.pairs[0].side)
    modes, columns = np.max([(len(rules.after), len(rules.likelihood)) for rules in parts.rules], axis=0)
    after = np.zeros((len(parts.rules), modes, len(grid), len(RESPONSES), columns, 2), np.float32)
    for layer, pair, rules in zip(after, profile.pairs, parts.rules, strict=True):
        own = pair.filter(rules, doubt)
        for axis in range(2):  # Both at once would be copied in runs of two numbers.
            layer[: len(own), ..., : own.shape[3], axis] = own[..., axis]
    edges = stacked([np.minimum(kind.reports, SIGN) for kind in parts.kinds], 2 * SIGN)
    return Player(parts.kind, stacked(chances), after, edges, grid)


def worst_attacker(parts: Decomposition, victim: Player) -> tuple[float, Player]:
    """A defender's guarantee in this game, which need not be its own, and the attacker that holds it to that."""
    kind, found = np.full(len(parts.kind), -1), dict[int, tuple[float, Ints]]()
    meetings, kind[parts.servers] = np.unique(
        np.column_stack([parts.kind, victim.kind])[parts.servers], axis=0, return_inverse=True
    )

    def meet(part: slice) -> None:
        real, own = meetings[part.start]
        rules = parts.rules[real]
        columns = [0, *(_column(victim.edges, own, heard) for heard in parts.kinds[real].reports)]
        modes = own, slice(len(rules.after))
        defend, after = victim.chances[modes][:, :, 0].copy(), victim.after[modes].take(columns, axis=3)
        found[part.start] = exploit(rules, defend, after)

    in_slices(meet, len(meetings), 1, unwatched)
    values, moves = zip(*(found[meeting] for meeting in range(len(meetings))), strict=True)
    chances = stacked([np.eye(len(ATTACKS))[each] for each in moves])
    return float(parts.by_node(values, kind).sum()), victim._replace(kind=kind, chances=chances, after=victim.after[:0])


@njit(cache=True, inline="always")
def _column(edges: Ints, kind: int, heard: int) -> int:
    """Of the likelihoods. A sensor without signs goes by the count alone."""
    column, count = 0, heard if heard < SIGN else heard - SIGN
    for edge in range(edges.shape[1]):
        column += edges[kind, edge] <= count
        if edges[kind, edge] == SIGN <= heard:
            return edge + 1
    return column


@njit(cache=True, nogil=True)
def choose(player: Player, streams: Ints, modes: Ints, points: Ints, states: Ints) -> Ints:
    moves, chances, sees = np.zeros_like(modes), player.chances, int(player.chances.shape[3] > 1)
    for node, kind in enumerate(player.kind):
        for episode in range(len(streams) if kind >= 0 else 0):
            streams[episode], u = uniform(streams[episode])
            mode, point, state = modes[node, episode], points[node, episode], sees * states[node, episode]
            # Sums and not branches, which the processor would guess wrong.
            for move in range(chances.shape[4] - 1):
                u -= chances[kind, mode, point, state, move]
                moves[node, episode] += u >= 0
    return moves


@njit(cache=True, nogil=True)
def observe(
    player: Player, streams: Ints, before: Ints, responses: Ints, modes: Ints, alerts: Ints, states: Ints, points: Ints
) -> None:
    """Move `points` on. A negative count of alerts is no observation."""
    kinds, chances, after, edges, grid = player
    side, sees = round(np.sqrt(len(grid))), chances.shape[3] > 1
    for node, kind in enumerate(kinds):
        for episode in range(len(streams) if kind >= 0 else 0):
            column = _column(edges, kind, -1 if modes[node, episode] % 2 else alerts[node, episode])
            mode, point, response = before[node, episode], points[node, episode], responses[node, episode]
            row, across = after[kind, mode, point, response, column, 0], after[kind, mode, point, response, column, 1]
            first, a, b, c, d = corners(row, across, side)
            if sees:
                # Weighing the points by the true state is what makes each one's belief right. A live network may be
                # in a state that all four rule out.
                state = states[node, episode]
                a, b = a * (grid[first, state] + 1e-30), b * (grid[first + 1, state] + 1e-30)
                c, d = c * (grid[first + side, state] + 1e-30), d * (grid[first + side + 1, state] + 1e-30)
            streams[episode], u = uniform(streams[episode])
            u *= a + b + c + d
            points[node, episode] = first + (u >= a) + (side - 1) * (u >= a + b) + (u >= a + b + c)
