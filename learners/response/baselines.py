"""Defenders to compare with. Each is a filter and a table, like a learned one, so its guarantee is exact too."""

from learners.response.dfsp import Method
from learners.response.grid import beliefs
from learners.response.model import COMPROMISED, RECOVER, WAIT, ResponseGame
from learners.response.rules import Decomposition
from learners.response.sensors import DEAF, NodeSensor
from learners.response.strategy import Pair, Profile

BASELINES = ("nothing", "random", "any-alert", "blind")
BLIND = Method(grid=41, rounds=64, tolerance=0, doubt=0, thrift=0)


def baseline(name: str, game: ResponseGame) -> Profile:
    if name == "blind":
        return BLIND.solve(deafened(game)).profile()
    # With this sensor and any doubt at all, an alert is certainty of a compromise.
    parts = _with_sensor(game, NodeSensor.alarm(0, 0, 0, 0, 1))
    pairs = [Pair.waiting(rules, side=2) for rules in parts.rules]
    for pair, rules in zip(pairs, parts.rules, strict=True):
        if name == "random":
            pair.defend[:] = rules.may_respond / rules.may_respond.sum()
        elif name == "any-alert" and rules.may_respond[RECOVER]:
            pair.defend[..., RECOVER] = beliefs(pair.side)[:, COMPROMISED]
            pair.defend[..., WAIT] -= pair.defend[..., RECOVER]
    return Profile(parts, pairs, doubt=1e-12)


def deafened(game: ResponseGame) -> Decomposition:
    """The game without alerts. Its bounds are those of the best blind schedule."""
    return _with_sensor(game, DEAF)


def _with_sensor(game: ResponseGame, sensor: NodeSensor) -> Decomposition:
    return Decomposition(game.hearing({node.name: sensor for node in game.nodes}))
