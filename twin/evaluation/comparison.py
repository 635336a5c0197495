"""Defenders of the stopping problem side by side. Episode n has the same onset for all, simulated and live."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from learners.observations import ObservationModel
from learners.simulated import SimulatedWorld
from learners.stopping.baselines import BASELINES
from learners.stopping.episode import Agent, Episode, Evidence, Moment, play
from learners.stopping.problem import Problem
from learners.stopping.rules import Rule
from learners.stopping.simulator import COUNTS, Simulator
from learners.stopping.strategy import Strategy
from learners.world import World
from twin.evaluation.common import SIMULATED_EPISODES, Request
from twin.evaluation.intervals import Interval
from twin.evaluation.scores import Outcomes, Played, Scores, percent
from twin.output import LabelledProgress, unwatched

USUAL_BASELINES = ("any-alert", "timer", "clairvoyant")
_MEANS = ("regret", "intrusion_steps", "false_stops")


@dataclass(frozen=True)
class Contender:
    defender: Rule | Agent
    model: ObservationModel
    problem: Problem
    """With `model`, what its filter assumes. The world may differ."""


def baselines(names: Iterable[str], model: ObservationModel, problem: Problem) -> dict[str, Contender]:
    simulator = Simulator(model, problem)
    return {name: Contender(BASELINES[name](simulator), model, problem) for name in names}


@dataclass
class Comparison(Scores):
    contenders: Mapping[str, Contender]
    model: ObservationModel
    parameters: Problem
    notice: str = ""
    """For the top of the report, for example to say why nothing was live."""
    problem = "stopping"
    columns = ("return", "regret", *COUNTS)

    def play(self, episodes: int, worlds: Sequence[World], live_episodes: Mapping[str, int]) -> None:
        """Simulate every contender, and then play those that are named in the worlds, if there are any."""
        with self.keeping():
            for name in self.contenders:
                self._simulate(name, episodes)
            if worlds:
                self._step_by_step("live", worlds, live_episodes)

    def _simulate(self, name: str, episodes: int) -> None:
        own, seed = self.contenders[name], self.request.seed
        if not isinstance(rule := own.defender, Rule):
            return self._step_by_step("simulated", [SimulatedWorld(self.model)], {name: episodes})
        simulator = Simulator(self.model, self.parameters, (own.model, own.problem))
        self.simulate(name, lambda count, progress: simulator.run(rule, count, seed, progress), episodes)

    def _step_by_step(self, where: str, worlds: Sequence[World], counts: Mapping[str, int]) -> None:
        def turn(seats: Mapping[str, Episode], name: str, index: int) -> Outcomes:
            outcomes, moments = play(seats[name], self.contenders[name].defender, self.request.seed, index)
            # A live episode cannot be played again for the report.
            return {key: outcomes[key] for key in self.columns} | {"moments": moments} if where == "live" else outcomes

        self.take_turns(where, [{name: self._seat(name, world) for name in counts} for world in worlds], turn, counts)

    def _seat(self, name: str, world: World) -> Episode:
        return Episode(self.parameters, world, Evidence(self.contenders[name].model, self.contenders[name].problem))

    def typical_episode(self, played: Played) -> Sequence[Moment]:
        """The one of median regret."""
        index = int(np.argsort(played["regret"], kind="stable")[played.episodes // 2])
        if played.world == "live":
            return list(played.parts[index]["moments"])
        episode = self._seat(played.name, SimulatedWorld(self.model))
        return play(episode, self.contenders[played.name].defender, self.request.seed, index)[1]

    def setting(self) -> dict[str, object]:
        return {"parameters": self.parameters.model_dump()}

    def figures(self, played: Played) -> dict[str, object]:
        return {
            **{key: played.total(key) for key in ("incomplete", "late", "cut")},
            **{key: played.mean(key).as_json() for key in _MEANS},
            "served": played.served,
            "behind_first": (behind := self.behind(played)) and behind.as_json(),
        }

    def cells(self, played: Played) -> dict[str, str | Interval | None]:
        means = {key.replace("_", " "): played.mean(key) for key in ("return", *_MEANS)}
        return {**means, "served": percent(played.served)}

    def remarks(self) -> Iterator[str]:
        yield "Means with 95% intervals. Regret is how much more a clairvoyant defender earns on the same onset."
        for played in self:
            who = f"{played.name}, {played.world}"
            if played.name != "clairvoyant" and (behind := self.behind(played)):
                yield f"{who}: {behind} more regret than {self.first(played.world).name} on the same onsets."
            yield from played.faults("incomplete", "late")
            if count := played.total("cut"):
                yield f"{who}: {count} episodes were cut at {self.parameters.horizon} steps, with stops left."


def compare_with_baselines(
    strategy: Strategy,
    *,
    world: World | None = None,
    live_episodes: int = 0,
    seed: int = 0,
    progress: LabelledProgress = unwatched,
) -> Comparison:
    """The strategy, under the name "learned", beside USUAL_BASELINES."""
    model, problem = strategy.model, strategy.parameters
    contenders = {"learned": Contender(strategy.rule, model, problem)} | baselines(USUAL_BASELINES, model, problem)
    comparison = Comparison(Request((), seed=seed, progress=progress), contenders, model, problem)
    comparison.play(SIMULATED_EPISODES, [world] if world else [], dict.fromkeys(contenders, live_episodes))
    return comparison
