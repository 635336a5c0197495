"""Small games for the tests and the benchmark."""

import numpy as np

from learners.response import players
from learners.response.episode import Episodes
from learners.response.model import Constants, Node, ResponseGame, Zone
from learners.response.sensors import CAUSES, EXAMPLE, NodeSensor
from learners.response.simulator import SimulatedWorld, board_of
from tests.response.joint import Instance
from twin.evaluation.response_matches import play

ALARMS = dict(zip(CAUSES, (0.05, 0.2, 0.2, 0.3, 0.9), strict=True))
SHARP = NodeSensor.of(
    [0, 1, 2, 4],
    [
        [0.97, 0.02, 0.008, 0.002],
        [0.3, 0.6, 0.09, 0.01],
        [0.5, 0.4, 0.09, 0.01],
        [0.05, 0.8, 0.14, 0.01],
        [0.01, 0.04, 0.15, 0.8],
    ],
)
BEACONING = NodeSensor.of([0, 1, 3], [[0.5, 0.3, 0.2]] * 5, signs=[0.0001] * 4 + [0.95])
"""Its counts tell nothing."""
DEFAULTS = Instance(
    (None,),
    {"scan": 0.1, "guess": 0.1, "exploit": 0.2},
    {"recover": 4, "migrate": 1, "isolate": 0.2, "redirect": 0.5, "shut_down": 2, "restore": 0},
    ALARMS,
    gamma=0.9,
)


def brisk(*parents):
    """Few moves, a quick attacker and a short view, so that the joint game can be solved."""
    return Instance(parents, {"scan": 0.9, "exploit": 0.2}, {"shut_down": 1.5, "restore": 0}, ALARMS, gamma=0.6)


def game_like(instance):
    can = (*instance.chances, *instance.costs)
    return tree(*instance.parents, can=can, gamma=instance.gamma, **instance.chances, **instance.costs)


def tree(*parents, sensor=EXAMPLE, exposures=(1, 1), can=None, **constants):
    """A gateway, and a server for each entry: under the server with that index, or for None under the gateway."""
    zones = [Zone(name=f"zone-{number}", exposure=exposure) for number, exposure in enumerate(exposures)]
    shared = {"zone": "zone-0", "sensor": sensor} | ({"can": can} if can else {})
    servers = [
        Node(name=f"server-{number}", parent="gateway" if parent is None else f"server-{parent}", **shared)
        for number, parent in enumerate(parents)
    ]
    return ResponseGame(
        zones=zones, nodes=[Node(name="gateway", role="gateway"), *servers], constants=Constants(**constants)
    )


def seated(parts, profile, attacker=None, world=SimulatedWorld):
    board = board_of(parts)
    return Episodes(board, players.defender(profile), attacker, world(board))


def returns(parts, profile, attacker, episodes=4000):
    return play(seated(parts, profile, attacker), 0.9, 90, 1, np.arange(episodes)).episodes[:, 0]
