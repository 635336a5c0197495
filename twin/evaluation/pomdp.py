"""`twin evaluate` for POMDPs."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from learners.pomdp.despot import Despot, Planner
from learners.pomdp.model import Controller, Pomdp
from learners.pomdp.simulator import play, simulate
from learners.pomdp.strategy import Parameters, Strategy
from learners.progress import Progress
from twin.errors import InputError
from twin.evaluation.common import Evaluated, Request
from twin.evaluation.scores import Outcomes, Played, Scores
from twin.pomdp.reading import read_pomdp
from twin.training.common import apply_settings
from twin.training.pomdp import posed

_PLANNED_EPISODES = 100


def evaluate(request: Request) -> Evaluated:
    if request.live is not None or request.attacker:
        raise InputError("a POMDP is only simulated, so --live and --attacker do not apply")
    named = [name for name in request.strategies if name != "despot" or Path(name).is_file()]
    files = {name: request.player(name, ["despot"], Strategy) for name in named}
    first = next(iter(files.values()))
    other = read_pomdp(request.model) if request.model else None
    plain, names = (other.model, other.names) if other else (first.model.pomdp(), dict(first.model))
    for (name, file), kind in product(files.items(), ("actions", "observations")):
        if not _alike(getattr(file.model, kind), names[kind]):
            raise InputError(f"{name}: its {kind} are not those of the model, in the same order")
    parameters, model = posed(plain, {**first.parameters.model_dump(), **request.settings}, Despot)
    scores = Returns(request, parameters, model, len(plain.start))
    with scores.keeping():
        for name in dict.fromkeys(request.strategies):
            scores.play(name, files.get(name))
    return scores.finish()


@dataclass
class Returns(Scores):
    parameters: Parameters
    model: Pomdp
    states: int
    problem = "pomdp"
    columns = ("return", "steps")

    def play(self, name: str, file: Strategy | None) -> None:
        request = self.request
        if file and file.controller:
            run = following(self.model, file.controller.controller(), request.seed)
            return self.simulate(name, run, request.simulated_episodes)
        own = file.planner.model_dump() if file and file.planner else {}
        seed = file.seed or 0 if file else request.seed
        # A stored planner knows its own model, and is not told of the one that it is tried in.
        assumed = posed(file.model.pomdp(), self.parameters.model_dump())[1] if file else self.model
        planner = Planner(assumed, apply_settings({**own, **request.settings}, Despot, Parameters), seed % 2**63)
        episodes = play(self.model, planner, request.seed, assumed)
        outcomes = ({"return": [total], "steps": [steps]} for total, steps in episodes)
        count = request.episodes or _PLANNED_EPISODES
        self.take_turns("simulated", [outcomes], lambda coming, _name, _index: next(coming), {name: count})

    def setting(self) -> dict[str, object]:
        return {"parameters": self.parameters.model_dump()}

    def figures(self, played: Played) -> dict[str, object]:
        return {"name": played.name}

    def cells(self, played: Played) -> Mapping[str, str]:
        return {"return": f"{played.mean():.4f}"}

    def remarks(self) -> Iterator[str]:
        yield "Mean discounted returns with 95% intervals. Costs count as negative rewards."


def following(model: Pomdp, controller: Controller, seed: int, length: int = 0) -> Callable[[int, Progress], Outcomes]:
    """What plays so many episodes of a controller."""

    def run(episodes: int, progress: Progress) -> Outcomes:
        returns, steps = simulate(model, controller, episodes, seed, progress, length)
        return {"return": returns, "steps": steps}

    return run


def _alike(own: list[str], others: list[str]) -> bool:
    """They are matched by number, so a name may differ, but may not stand in another place."""
    places = {name: place for place, name in enumerate(others)}
    return len(own) == len(others) and all(places.get(name, place) == place for place, name in enumerate(own))
