"""Simulated episodes to step through, which are those of `twin evaluate` with the same seed."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import ceil, log
from typing import Any, ClassVar, cast

import numpy as np

from learners.arrays import Floats
from learners.game.episode import Episode as GameEpisode
from learners.game.players import USUAL_RATE
from learners.response.episode import Episodes
from learners.response.model import ATTACKS, COMPROMISED, STATES
from learners.response.players import attacker as learned_attacker
from learners.response.players import worst_attacker
from learners.response.sensors import SIGN
from learners.response.simulator import SimulatedWorld as NodeWorld
from learners.response.simulator import board_of
from learners.simulated import SimulatedWorld
from learners.stopping.episode import Episode, Evidence
from learners.stopping.simulator import Simulator
from learners.world import Reading
from twin.console.players import NAN, Choice, Pilot, Player
from twin.console.responders import Responder
from twin.console.stoppers import GamePlayer, RulePlayer, Stopper
from twin.errors import InputError
from twin.evaluation import game, response, stopping
from twin.evaluation.common import Request
from twin.evaluation.duels import Duel
from twin.evaluation.response_matches import Match

SERVICE_STEPS = 5
_SCORED_STEPS, _SCORED_GAMES = 1e6, 20_000


@dataclass(frozen=True, slots=True)
class Frame:
    """One step, as it stood when the defender chose."""

    alerts: int
    complete: bool
    intrusion: bool
    choice: Choice
    reward: float = NAN
    """Discounted to the episode's start."""
    note: str = ""
    """More of the hidden truth."""
    hidden: Mapping[str, str] = field(default_factory=dict)
    """Each server's state, unless it is healthy."""


def share_served(steps: Sequence[Any]) -> float:
    """Of clients' requests. One may be answered in a later step, so the callers take SERVICE_STEPS together."""
    requests = sum(step.requests for step in steps)
    return min(sum(step.served for step in steps) / requests, 1) if requests else NAN


@dataclass(frozen=True, eq=False)
class Track:
    player: Player | None
    """None for the defender that was recorded."""
    frames: Sequence[Frame]


@dataclass(frozen=True)
class Simulation(ABC):
    """The world that `twin evaluate` gives to these players."""

    players: tuple[Any, ...]
    attacker: str
    seed: int
    attackers: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def returns(self, player: Any) -> tuple[Floats, float | None]:
        """Samples whose mean is the expected return, from the same episodes for every player, and any guarantee."""

    @abstractmethod
    def frames(self, player: Any, pilot: Pilot, index: int) -> Iterator[Frame]: ...


class _Chance(Simulation):
    def _simulator(self, player: RulePlayer) -> Simulator:
        setting = stopping.setting(Request(()), {each.name: each.strategy for each in self.players})
        return Simulator(*setting, (player.strategy.model, player.strategy.parameters))

    def returns(self, player: RulePlayer) -> tuple[Floats, float | None]:
        simulator = self._simulator(player)
        outcomes = simulator.run(player.strategy.rule, simulator.episodes_in(_SCORED_STEPS), self.seed)
        return simulator.clairvoyant_value - outcomes["regret"], None

    def frames(self, player: RulePlayer, pilot: Pilot, index: int) -> Iterator[Frame]:
        model, problem = (simulator := self._simulator(player)).model, simulator.problem
        episode, alerts = Episode(problem, SimulatedWorld(model), Evidence(model, problem)), 0
        episode.reset(self.seed, index)
        while not episode.over:
            choice, intrusion, discount = pilot.choose(), episode.intrusion, problem.gamma**episode.evidence.step
            reward, reading = episode.step(bool(choice.action))
            yield Frame(alerts, True, intrusion, choice, discount * reward)
            if reading:
                pilot.see(reading)
                alerts = reading.alerts


class _Game(Simulation):
    attackers: ClassVar = {"own": "the file's own", "worst": "best response", "rate": f"fixed rate {USUAL_RATE:g}"}

    def contest(self, player: Stopper) -> Duel:
        own = next(each.strategy for each in self.players if isinstance(each, GamePlayer))
        attacker = {"own": own, "rate": USUAL_RATE}.get(self.attacker)
        setting = game.setting(Request(()), {each.name: each.strategy for each in self.players})
        return game.duel_of(player.name, player.strategy, self.attacker, cast(Any, attacker), *setting)

    def returns(self, player: Stopper) -> tuple[Floats, float | None]:
        duel = _contest(self, player)
        return duel.table.run(_SCORED_GAMES, self.seed)["return"], duel.exploit.value if duel.exploit else None

    def frames(self, player: Stopper, pilot: Pilot, index: int) -> Iterator[Frame]:
        episode = GameEpisode(table := _contest(self, player).table, SimulatedWorld(table.arena.model))
        episode.reset(self.seed, index)
        while not episode.over:
            choice, alerts, intrusion = pilot.choose(), episode.reading.alerts, bool(episode.state[1])
            reward, _, attack = episode.step(int(bool(choice.action)))
            note = ("the attacker aborts" if intrusion else "the attacker starts") * attack
            yield Frame(alerts, True, intrusion, choice, reward, note)
            pilot.see(episode.reading)


class _Nodes(Simulation):
    attackers: ClassVar = {"own": "the file's own", "worst": "best response"}

    def contest(self, player: Responder) -> Match:
        first, parts = self.players[0], self.players[0].profile.parts
        response.setting(Request(()), {each.name: each.profile for each in (first, player)})  # Refuses a misfit.
        guarantee, worst = worst_attacker(parts, player.compiled)
        attacker = worst if self.attacker == "worst" else learned_attacker(first.profile)
        horizon = ceil(log(response.SIMULATED_TAIL, parts.game.constants.gamma))
        return Match(parts, board_of(parts), horizon, player.compiled, attacker, guarantee)

    def returns(self, player: Responder) -> tuple[Floats, float | None]:
        match = _contest(self, player)
        indices = np.arange(max(int(_SCORED_STEPS / match.horizon / len(player.names)), 100))
        return match.play(match.attacker, NodeWorld(match.board), self.seed, indices).episodes[:, 0], match.guarantee

    def frames(self, player: Responder, pilot: Pilot, index: int) -> Iterator[Frame]:
        match, names, node = _contest(self, player), player.names, player.node or 0
        episode = Episodes(match.board, match.defender, match.attacker, NodeWorld(match.board))
        attacks = [0] * len(names)
        episode.reset(self.seed, index)
        for step in range(match.horizon):
            choice, states, alerts = pilot.choose(), episode.states[:, 0], int(episode.alerts[node, 0] % SIGN)
            hidden = {names[each]: STATES[states[each]] for each in np.flatnonzero(states)}
            note = f"last move: {ATTACKS[attacks[node]]}" * bool(attacks[node])
            rewards, outcome = episode.step()
            reward, attacks = match.parts.game.constants.gamma**step * rewards[0], outcome.attacks.tolist()
            yield Frame(alerts, True, bool(states[node] == COMPROMISED), choice, reward, note, hidden)
            counts = {f"node:{name}": count for name, count in zip(names, outcome.alerts.tolist(), strict=True)}
            pilot.see(Reading(0, features=counts))


def simulation(players: Sequence[Player], attacker: str, seed: int) -> Simulation:
    if len({player.per_node for player in players}) > 1:
        raise InputError(f"{players[0].name} and {players[1].name} share no simulator, but both can watch a run")
    kind = _Nodes if players[0].per_node else _Game if any(isinstance(p, GamePlayer) for p in players) else _Chance
    return kind(tuple(players), attacker if attacker in kind.attackers else "own", seed)


@lru_cache(8)
def _contest(world: _Game | _Nodes, player: Any) -> Any:
    """Seating the players takes best responses, which each episode should not wait for."""
    return world.contest(player)


@lru_cache(16)
def returns(world: Simulation, player: Player) -> tuple[Floats, float | None]:
    return world.returns(player)


@lru_cache(8)
def simulated(world: Simulation, player: Player, index: int) -> Track:
    return Track(player, list(world.frames(player, player.pilot(False, world.seed, index), index)))
