"""What the problems' studies share: who gets which setting, the loop over methods and seeds, and the output."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, ClassVar, Protocol, Self

from pydantic import BaseModel

from learners.observations import Record
from learners.progress import Progress
from twin.files import validated
from twin.output import LabelledProgress, Sheet, unwatched
from twin.training import options_of
from twin.training.common import Trained, apply_settings

Summary = dict[str, Any]


class _Run(Protocol):
    @property
    def interrupted(self) -> bool: ...


@dataclass
class BaseStudy[Run: _Run](ABC):
    """Making one checks the input and every setting, so that no late run fails on them. `run` does the work."""

    input: Path | None
    methods: Sequence[str] | None
    """None for the problem's usual ones."""
    settings: Mapping[str, object]
    seeds: Sequence[int]
    runs: dict[str, list[Run]] = field(default_factory=dict, init=False)
    interrupted: bool = field(default=False, init=False)
    problem: ClassVar[str]
    header: ClassVar[Sequence[str]]
    """Of the columns after the method and its number of runs."""
    deterministic: ClassVar[Sequence[str]] = ()
    """Methods that are run once."""

    def __post_init__(self) -> None:
        self.prepare()

    def shared[Model: BaseModel](self, model: type[Model], defaults: Mapping[str, object] = {}) -> Model:
        return validated({**defaults, **_among(self.settings, model)}, model, "--set")

    def share_settings(self, usual: Sequence[str], *shared: type[Record]) -> None:
        """`own` gives each method the settings that it or one of the `shared` has."""
        kinds = {method: self.options_of(method) for method in self.methods or usual}
        self.own: dict[str, dict[str, object]] = {}
        for method, kind in kinds.items():
            apply_settings(self.settings, kind, *shared, *kinds.values())
            self.own[method] = _among(self.settings, kind, *shared)

    def options_of(self, method: str) -> type[Record]:
        return options_of(self.problem, method)

    def run(self, progress: LabelledProgress = unwatched) -> Self:
        try:
            for method in self.own:
                seeds = self.seeds[:1] if method in self.deterministic else self.seeds
                for number, seed in enumerate(seeds):
                    run = self.train(method, seed, partial(_over_seeds, progress, method, number, len(seeds)))
                    if run.interrupted:
                        raise KeyboardInterrupt
                    self.runs.setdefault(method, []).append(run)
        except KeyboardInterrupt:
            self.interrupted = True
        return self

    def as_json(self) -> dict[str, object]:
        methods = [{"method": method, **self.summary(runs)} for method, runs in self.runs.items()]
        return self.setting() | {"interrupted": self.interrupted, "methods": methods}

    def sheet(self) -> Sheet:
        rows = [[method, str(len(runs)), *self.cells(self.summary(runs))] for method, runs in self.runs.items()]
        cut_short = ["Cut short: these runs had finished."] * self.interrupted
        return Sheet(["method", "runs", *self.header], rows, [*self.remarks(), *cut_short])

    @abstractmethod
    def prepare(self) -> None:
        """Reads the input, and calls `share_settings`."""

    @abstractmethod
    def train(self, method: str, seed: int, progress: Progress) -> Run: ...

    @abstractmethod
    def setting(self) -> dict[str, object]:
        """What `--json` says of the whole study."""

    @abstractmethod
    def summary(self, runs: list[Run]) -> Summary:
        """What `--json` says of one method."""

    @abstractmethod
    def cells(self, summary: Summary) -> Iterable[str]: ...

    @abstractmethod
    def remarks(self) -> Iterable[str]: ...


def described(run: Trained[Any], curve: object) -> Summary:
    return {"seed": run.strategy.seed, **run.summary, "curve": curve}


def medians(runs: Sequence[Summary], *keys: str) -> Summary:
    return {key: median(run[key] for run in runs) for key in keys}


def _among(settings: Mapping[str, object], *models: type[BaseModel]) -> dict[str, object]:
    return {key: value for key, value in settings.items() if any(key in model.model_fields for model in models)}


def _over_seeds(progress: LabelledProgress, method: str, number: int, seeds: int, done: int, total: int) -> None:
    progress(method, number * total + done, seeds * total)
