"""`twin evaluate` for POMDPs, and the scores that it shares with moving target defense."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, product
from pathlib import Path

import numpy as np

from learners.pomdp.despot import Despot, Planner
from learners.pomdp.model import Controller, Pomdp
from learners.pomdp.simulator import Episodes, Policy, play, simulate
from learners.pomdp.strategy import Parameters, Strategy
from twin.errors import InputError
from twin.evaluation.common import Evaluated, Request
from twin.evaluation.intervals import Interval, interval
from twin.files import read_json, write_csv
from twin.output import table
from twin.pomdp.reading import read_pomdp
from twin.training.common import apply_settings
from twin.training.pomdp import posed

_PLANNED_EPISODES = 100
_Planning = tuple[Policy, Pomdp]


@dataclass(frozen=True)
class Score:
    name: str
    world: str
    episodes: Episodes
    seconds: float
    more: dict[str, object] = field(default_factory=dict)

    def as_json(self) -> dict[str, object]:
        counts = {"episodes": len(self.episodes.returns), "steps": int(self.episodes.steps.sum())}
        return {
            "name": self.name,
            **interval(self.episodes.returns).as_json(),
            **counts,
            "seconds": self.seconds,
        } | self.more

    def cells(self) -> list[str]:
        return [self.name, self.world, f"{len(self.episodes.returns):,}", precisely(interval(self.episodes.returns))]


def precisely(value: Interval) -> str:
    return f"{value.mean:z.4f}" + ("" if value.margin is None else f" ± {value.margin:.4f}")


def write_episodes(path: Path, scores: Sequence[Score]) -> None:
    rows = (
        (score.name, score.world, number, *episode)
        for score in scores
        for number, episode in enumerate(zip(*(part.tolist() for part in score.episodes), strict=True))
    )
    write_csv(path, ("strategy", "world", "episode", "return", "steps"), rows)


def evaluate(request: Request) -> Evaluated:
    if request.live is not None or request.attacker:
        raise InputError("a POMDP is only simulated, so --live and --attacker do not apply")
    files = {name: _read(name) for name in request.strategies if name != "despot" or Path(name).is_file()}
    first = next(iter(files.values()))
    other = read_pomdp(request.model) if request.model else None
    plain, names = (other.model, other.names) if other else (first.model.pomdp(), dict(first.model))
    for (name, file), kind in product(files.items(), ("actions", "observations")):
        if not _alike(getattr(file.model, kind), names[kind]):
            raise InputError(f"{name}: its {kind} are not those of the model, in the same order")
    parameters, model = posed(plain, {**first.parameters.model_dump(), **request.settings}, Despot)

    def player(name: str) -> Controller | _Planning:
        if (file := files.get(name)) and file.controller:
            return file.controller.controller()
        own = file.planner.model_dump() if file and file.planner else {}
        seed = file.seed or 0 if file else request.seed
        # A stored planner knows its own model, and is not told of the one that it is tried in.
        assumed = posed(file.model.pomdp(), parameters.model_dump())[1] if file else model
        return Planner(assumed, apply_settings({**own, **request.settings}, Despot, Parameters), seed % 2**63), assumed

    scores, interruption = list[Score](), None
    try:
        for name in request.strategies:
            scores.append(_score(name, model, player(name), request))
            if scores[-1].more:
                raise KeyboardInterrupt
    except KeyboardInterrupt as error:
        if not scores:
            raise
        interruption = error
    header, cells = ("strategy", "world", "episodes", "return"), [score.cells() for score in scores]
    remarks = ["Mean discounted returns with 95% intervals. Costs count as negative rewards."]
    if request.csv:
        write_episodes(request.csv, scores)
    if request.report:
        from twin.reports.pages import write_page

        subtitle = f"{len(plain.start):,} states, at a discount of {parameters.gamma:g}."
        page = {"heading": "Strategies for a POMDP", "subtitle": subtitle, "sections": []}
        write_page(request.report, "mtd.html", header=header, rows=cells, remarks=remarks, **page)
    entries = [score.as_json() for score in scores]
    run = {"seed": request.seed, "parameters": parameters.model_dump(), "interrupted": interruption is not None}
    return Evaluated(
        entries[0] | run | {"strategies": entries}, "\n".join([table(header, cells), *remarks]), interruption
    )


def _alike(own: list[str], others: list[str]) -> bool:
    """They are matched by number, so a name may differ, but may not stand in another place."""
    places = {name: place for place, name in enumerate(others)}
    return len(own) == len(others) and all(places.get(name, place) == place for place, name in enumerate(own))


def _read(name: str) -> Strategy:
    if not Path(name).exists():
        raise InputError(f"{name}: no such file, and not despot")
    return read_json(Path(name), Strategy)


def _score(name: str, model: Pomdp, player: Controller | _Planning, request: Request) -> Score:
    started, progress = time.perf_counter(), partial(request.progress, name)
    if isinstance(player, Controller):
        episodes = simulate(model, player, request.simulated_episodes, request.seed, progress)
        return Score(name, "simulated", episodes, time.perf_counter() - started)
    played, count = [], request.episodes or _PLANNED_EPISODES
    with suppress(KeyboardInterrupt):
        for episode in islice(play(model, player[0], request.seed, player[1]), count):
            played.append(episode)
            progress(len(played), count)
    if not played:
        raise KeyboardInterrupt
    episodes = Episodes(*map(np.array, zip(*played, strict=True)))
    return Score(
        name, "simulated", episodes, time.perf_counter() - started, {"cut_short": True} if len(played) < count else {}
    )
