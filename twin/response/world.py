"""The live implementation of `learners.response.world.ResponseWorld`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from learners.arrays import Ints
from learners.response.model import (
    ATTACKS,
    COMPROMISED,
    DISCOVERED,
    HEALTHY,
    MIGRATE,
    RECOVER,
    RESPONSES,
    SCAN,
    SHUT_DOWN,
    WAIT,
    ResponseGame,
)
from learners.response.sensors import heard
from learners.response.world import Outcome
from twin.client import Session
from twin.client.session import untouched
from twin.errors import InputError
from twin.evaluation.common import Request
from twin.output import say
from twin.topology.campaign import Move
from twin.traces.features import features

_CAMPAIGN_MOVES = {"syn-scan": "scan", "probe": "scan"}


class LiveWorld:
    """The game's chances decide whether an attack is a right one. It works only if it then gets through."""

    def __init__(self, game: ResponseGame, session: Session) -> None:
        self.late = 0
        self._game, self._session = game, session
        self._names = [node.name for node in game.nodes]
        topology = session.twin.topology
        for node in game.nodes:
            if node.name not in topology.nodes or topology.nodes[node.name].zone != node.zone:
                raise InputError(f"the strategy is for {game.name}; the twin has no {node.name} in {node.zone}")
        constants = [game.constants.model_dump() | node.own for node in game.nodes]
        self._chances = np.array([[0, *(own[attack] for attack in ATTACKS[1:])] for own in constants])
        self._exposures = np.array([zone.exposure for zone in game.zones])
        self._homes = np.array([game.route(node)[0] for node in game.nodes])

    def reset(self, seed: int) -> None:
        self._session.reset(seed)
        self._rng, self._zones, self._admitted = np.random.default_rng(seed), self._homes, False
        self._state = np.full(len(self._names), HEALTHY)

    def step(self, attacks: Ints | None, responses: Ints, zones: Ints) -> Outcome:
        if attacks is not None and not self._admitted:
            # The game's attacker reaches every node, whatever the firewall says.
            self._session.turn([f"admit {self._session.twin.topology.attacker}"], seconds=0)
            self._admitted = True
        words = [self._words(node, responses[node], zones[node]) for node in np.flatnonzero(responses).tolist()]
        strikes = [] if attacks is None else self._strikes(attacks)
        step = untouched(self._session.turn(words, strikes, intrusion=attacks is None))
        self.late += step.late
        found = [each["target"] for each in map(json.loads, step.outcomes) if each.get("worked")]
        discovered = (self._state == DISCOVERED) | np.isin(self._names, found)
        discovered &= ~np.isin(responses, (RECOVER, MIGRATE, SHUT_DOWN))
        # A node whose report was lost is not thereby healed.
        unheard = ~np.isin(self._names, list(step.hosts)) & ~np.isin(responses, (RECOVER, SHUT_DOWN))
        compromised = np.isin(self._names, step.compromised) | unheard & (self._state == COMPROMISED)
        self._state = np.where(compromised, COMPROMISED, DISCOVERED * discovered)
        self._zones = zones
        made = {move.target: _CAMPAIGN_MOVES.get(move.kind, move.kind) for move in step.moves}
        return Outcome(
            alerts=heard(self._names, features(step)),
            state=self._state,
            attacks=np.array(
                [ATTACKS.index(made[name]) if made.get(name) in ATTACKS else WAIT for name in self._names]
            ),
            requests=np.array([step.service[name].requests for name in self._names]),
            served=np.array([step.service[name].served for name in self._names]),
            complete=step.complete,
        )

    def _strikes(self, attacks: Ints) -> list[Move]:
        chances = self._chances[np.arange(len(attacks)), attacks] * self._exposures[self._zones]
        # Every node draws in every step, so that defenders who share a seed share their luck.
        lucky = (self._rng.random(len(attacks)) < chances) & (
            self._state == np.where(attacks == SCAN, HEALTHY, DISCOVERED)
        )
        return [
            Move.model_validate({"do": ATTACKS[attacks[node]], "target": self._names[node], "luck": float(lucky[node])})
            for node in np.flatnonzero(attacks)
        ]

    def _words(self, node: int, response: int, zone: int) -> str:
        if response == MIGRATE:
            return f"relocate {self._names[node]} {self._game.zones[zone].name}"
        return f"{RESPONSES[response].replace('_', '-')} {self._names[node]}"


@contextmanager
def live_worlds(game: ResponseGame, request: Request) -> Iterator[list[LiveWorld]]:
    with request.sessions(step_seconds=game.step_seconds) as sessions:
        yield (worlds := [LiveWorld(game, session) for session in sessions])
    if late := sum(world.late for world in worlds):
        say(f"The machine could not keep the clock for {late} steps; a longer --step would help.")
