"""Defenders of the game, each against its attacker: playing them, and the figures that come of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from learners.game import simulator
from learners.game.episode import COUNTS, SENSED, Episode, play
from learners.game.model import Game
from learners.game.responses import Exploit
from learners.observations import ObservationModel
from learners.progress import Progress
from learners.simulated import SimulatedWorld
from learners.stopping.episode import Agent
from learners.world import World
from twin.evaluation.intervals import Interval
from twin.evaluation.scores import Outcomes, Played, Scores

BEST_RESPONSE = "best-response"


@dataclass
class Duel:
    table: simulator.Table
    agents: tuple[Agent | None, Agent | None] = (None, None)
    """A user's own defender and attacker, which take the place of the table's."""
    exploit: Exploit | None = None
    """The best response to the defender, unless that is an agent."""
    exploitability: float | None = None


@dataclass
class Duels(Scores):
    duels: Mapping[str, Duel]
    opponent: str
    game: Game
    model: ObservationModel
    problem = "game"
    columns = ("return", "adjusted", *COUNTS)

    def play(self) -> None:
        request = self.request
        with self.keeping():
            for name in self.duels:
                self._simulate(name, request.simulated_episodes)
            with request.worlds(self.model) as worlds:
                if worlds:
                    self.take_turns("live", worlds, self._episode, dict.fromkeys(self.duels, request.live_episodes))

    def _simulate(self, name: str, episodes: int) -> None:
        def compiled(count: int, progress: Progress) -> Outcomes:
            """Such episodes have no sensors, and no adjusted return."""
            outcomes = self.duels[name].table.run(count, self.request.seed, progress)
            absent = dict.fromkeys(SENSED, np.broadcast_to(0, count)) | {"adjusted": np.broadcast_to(np.nan, count)}
            return {key: outcomes[key] for key in ("return", *simulator.COUNTS)} | absent

        if any(self.duels[name].agents):
            self.take_turns("simulated", [SimulatedWorld(self.model)], self._episode, {name: episodes})
        else:
            self.simulate(name, compiled, episodes)

    def _episode(self, world: World, name: str, index: int) -> Outcomes:
        duel = self.duels[name]
        exploited = duel.exploit if duel.exploit and duel.exploit.attacker is duel.table.attacker else None
        return play(Episode(duel.table, world), self.request.seed, index, *duel.agents, exploited)

    def setting(self) -> dict[str, object]:
        return {"attacker": self.opponent, "parameters": self.game.model_dump()}

    def figures(self, played: Played) -> dict[str, object]:
        duel, adjusted = self.duels[played.name], _adjusted(played)
        return {
            **{key: played.total(key) for key in ("incomplete", "late")},
            "adjusted": adjusted and adjusted.as_json(),
            **{key: played.mean(key).as_json() for key in ("intrusion_steps", "false_stops", "aborted")},
            "served": played.served,
            "guarantee": duel.exploit and duel.exploit.value,
            "exploitability": duel.exploitability,
        }

    def cells(self, played: Played) -> dict[str, str | Interval | None]:
        exploit = self.duels[played.name].exploit
        return {
            "return": played.mean(),
            "adjusted": _adjusted(played),
            "guarantee": f"{exploit.value:z.3f}" if exploit else None,
            **{key.replace("_", " "): played.mean(key) for key in ("steps", "intrusion_steps", "false_stops")},
        }

    def remarks(self) -> Iterator[str]:
        yield f"Means with 95% intervals, against the attacker {self.opponent}."
        yield "A guarantee is the exact mean return, in the model, against that defender's worst attacker."
        if self.opponent == BEST_RESPONSE and self.live:
            yield "The adjusted return has the same mean as the return, without the luck of the game's own coins."
        for name in self.played:
            if (gap := self.duels[name].exploitability) is not None:
                yield f"{name}: with this attacker, the pair's exploitability is {gap:.4f}."
        for played in self.live:
            yield from played.faults("incomplete", "late")


def _adjusted(played: Played) -> Interval | None:
    return None if np.isnan(played["adjusted"][0]) else played.mean("adjusted")
