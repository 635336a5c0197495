"""What the problems' trainers share: their signature, `--set`, and reading a strategy file of any problem."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from learners.observations import ObservationModel
from learners.progress import Progress, unwatched
from learners.strategy_file import tables_as_text
from twin.errors import InputError
from twin.files import load_json, read_json, validated
from twin.training import PROBLEMS, problem_module


@dataclass(frozen=True)
class Request:
    input: Path | None
    method: str
    """One of the problem's OPTIONS."""
    settings: Mapping[str, str] = field(default_factory=dict)
    seed: int = 0
    progress: Progress = unwatched

    def model(self) -> ObservationModel:
        return read_model(self.input)


@dataclass(frozen=True)
class Trained[Model: BaseModel]:
    strategy: Model
    summary: Mapping[str, object]
    """What `train` prints: `value`, `seconds`, and whatever else the method knows."""
    interrupted: bool = False
    """Ctrl-C ended the search, and `strategy` is the best until then."""
    curve: Sequence[Any] = ()
    """A learner's checkpoints, each with `steps` and `value`."""


def read_model(path: Path | None) -> ObservationModel:
    if path is None:
        raise InputError("name a model file, written by `twin identify` or by hand")
    return read_json(path, ObservationModel)


def parse_settings(pairs: Iterable[str]) -> dict[str, str]:
    settings = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--set {pair}: expected KEY=VALUE")
        settings[key.strip()] = value.strip()
    return settings


def apply_settings[Model: BaseModel](
    settings: Mapping[str, object], model: type[Model], *others: type[BaseModel]
) -> Model:
    """Build `model` from its keys among the settings. A key that is not its own or one of the `others`' is refused."""
    known = [*model.model_fields, *(key for other in others for key in other.model_fields)]
    if unknown := [key for key in settings if key not in known]:
        raise InputError(f"--set {unknown[0]}: no such setting here; choose from {', '.join(dict.fromkeys(known))}")
    return validated({key: value for key, value in settings.items() if key in model.model_fields}, model, "--set")


def read_strategy(path: Path) -> Any:
    """The `Strategy` of whichever problem the file names."""
    data = load_json(path, tables_as_text)
    if not isinstance(data, dict) or "problem" not in data:
        raise InputError(f"{path}: not a strategy, since it names no problem; `twin train` makes one from a model")
    if data["problem"] not in PROBLEMS:
        raise InputError(f"{path}: problem: expected one of {', '.join(PROBLEMS)}")
    return validated(data, problem_module(data["problem"]).Strategy, str(path))
