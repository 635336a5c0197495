"""What the problems' evaluations are given and give back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from learners.observations import ObservationModel
from learners.world import World
from twin.errors import InputError
from twin.files import exists, read_json
from twin.output import LabelledProgress, say, unwatched
from twin.training.common import read_strategy
lazy from twin.client import Session, connect
lazy from twin.client.replicas import sessions

SIMULATED_EPISODES, LIVE_EPISODES = 10_000, 20


@dataclass(frozen=True)
class Request:
    strategies: Sequence[str]
    """Strategy files, baselines' names, and `module:callable`."""
    attacker: str | None = None
    model: Path | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    episodes: int | None = None
    """Live episodes if `live`, else simulated ones."""
    seed: int = 0
    live: Mapping[str, Any] | None = None
    """The twin, step and campaign that the user named, or None to simulate only."""
    replicas: int = 1
    csv: Path | None = None
    report: Path | None = None
    progress: LabelledProgress = unwatched
    already_read: Mapping[str, Any] = field(default_factory=dict)
    """Strategies, by the names of their files."""

    @property
    def live_episodes(self) -> int:
        return 0 if self.live is None else self.episodes or LIVE_EPISODES

    @property
    def simulated_episodes(self) -> int:
        return (self.live is None and self.episodes) or max(SIMULATED_EPISODES, self.live_episodes)

    def strategy(self, name: str) -> Any:
        return self.already_read.get(name) or read_strategy(Path(name))

    def player[Model: BaseModel](self, name: str, others: Iterable[str], *kinds: type[Model]) -> Model:
        """The strategy in a file. `others` are what the user could have named in its place."""
        if not exists(Path(name)):
            raise InputError(f"{name}: no such file, and not one of {', '.join(others)}")
        if not isinstance(strategy := self.strategy(name), kinds):
            wanted = " or ".join(kind.model_fields["problem"].default for kind in kinds)
            raise InputError(f"{name}: its problem is {strategy.problem}, and only those of {wanted} can play here")
        return strategy

    def observation_model(self, assumed: Mapping[str, ObservationModel]) -> ObservationModel:
        """That of --model, or else the first of those that the strategy files have `assumed`."""
        model = read_json(self.model, ObservationModel) if self.model else next(iter(assumed.values()), None)
        if model is None:
            raise InputError("baselines and agents need a model: name a strategy file beside them, or give --model")
        for name, own in assumed.items():
            if own.features != model.features:
                raise InputError(f"{name}: observes other features than this run's model, so evaluate it by itself")
        return model

    @contextmanager
    def sessions(self, **defaults: Any) -> Iterator[Sequence[Session]]:
        """One in each replica of the live twin, or none. `defaults` are for --step and --campaign."""
        if self.live is None:
            yield ()
            return
        given = defaults | {key: value for key, value in self.live.items() if value is not None}
        twin = connect(*map(given.get, ("name", "controller", "token_file")))
        opening = partial(Session, step_seconds=given.get("step_seconds"), campaign=given.get("campaign"))
        with sessions(twin, self.replicas, opening, say) as opened:
            yield opened

    def worlds(self, model: ObservationModel) -> AbstractContextManager[Sequence[World]]:
        """By default with the step and campaign that the model was fitted with."""
        return self.sessions(step_seconds=model.step_seconds, campaign=model.origin.campaign if model.origin else None)


@dataclass(frozen=True)
class Evaluated:
    data: Mapping[str, object]
    text: str
    interruption: BaseException | None = None
    """What ended the episodes early. The command raises it after printing those that finished."""
