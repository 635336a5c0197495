"""The folder that the console shows. A request reaches a file only through `Workspace.find`."""

import gzip
import os
import re
import zlib
from codecs import BOM_UTF8
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from learners.observations import ObservationModel
from twin.console.players import Player
from twin.console.responders import Responder
from twin.console.stoppers import GamePlayer, RulePlayer
from twin.errors import InputError
from twin.files import MAX_BYTES, read_json
from twin.training.common import read_strategy

MOST_FILES, MOST_FOLDERS = 1000, 2000
PLAYABLE = ("stopping", "game", "response")
_SIGNS = {
    "run": ((".jsonl", ".gz"), rb'"kind":\s*"run"'),
    "live": ((".jsonl",), rb'"kind":\s*"live"'),
    "report": ((".html", ".htm"), rb"<title>twin: "),
    "strategy": ((".json",), rb'(?s)^(?=.*"format")(?=.*"method")'),
    "model": ((".json",), rb'"(quiet|intrusion|edges)":\s*\['),
}
_SUFFIXES = tuple(suffix for suffixes, _ in _SIGNS.values() for suffix in suffixes)


class Heading(BaseModel):
    """What a list shows of a strategy or a model. It is read without the checks of the rest, which take longer."""

    problem: str = ""
    method: str = ""
    value: float | None = None
    origin: dict[str, Any] | None = None
    nodes: Any = None
    """A model of the response game has a sensor for each."""


@dataclass(frozen=True)
class File:
    """One version of a file, so that whatever is worked out from it can be cached."""

    name: str
    path: Path
    changed: float
    size: int

    @property
    def kind(self) -> str | None:
        return _kind(self)

    @property
    def heading(self) -> Heading:
        return _heading(self)

    def load(self) -> Any:
        """A model, or a strategy of any problem."""
        return _load(self)


class Workspace:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(f"{root}: no such folder")
        self.root = root.resolve()

    def files(self, *kinds: str) -> list[File]:
        """The newest first."""
        found = []
        for folder, inner, names in islice(os.walk(self.root), MOST_FOLDERS):
            inner[:] = sorted(name for name in inner if not name.startswith(".") and name != "node_modules")
            wanted = (Path(folder, name) for name in names if name.lower().endswith(_SUFFIXES))
            found += [file for path in wanted if (file := self._file(str(path.relative_to(self.root))))]
        found.sort(key=lambda file: (-file.changed, file.name))
        return list(islice((file for file in found if file.kind in kinds), MOST_FILES))

    def playable(self) -> list[str]:
        """The strategies that can be stepped through, and be given control of a twin."""
        return [file.name for file in self.files("strategy") if file.heading.problem in PLAYABLE]

    def player(self, name: str) -> Player:
        return _player(self.find(name, "strategy"))

    def find(self, name: str, *kinds: str) -> File:
        if not ((file := self._file(name)) and file.kind in kinds):
            raise InputError(f"{name}: no such {' or '.join(kinds)} in the workspace")
        return file

    def _file(self, name: str) -> File | None:
        try:
            name.encode()  # A name that is not text cannot be put in a page.
            path = (self.root / name).resolve(strict=True)
            if path.is_relative_to(self.root) and path.is_file():
                return File(name, path, (status := path.stat()).st_mtime, status.st_size)
        except OSError, ValueError, RuntimeError:  # Missing, no valid name, or a loop of links.
            pass
        return None


@lru_cache(4 * MOST_FILES)
def _kind(file: File) -> str | None:
    """By its first bytes, since a log of many gigabytes may lie beside the rest."""
    try:
        with (gzip.open if file.path.suffix == ".gz" else open)(file.path, "rb") as stream:
            head = stream.read(4096).replace(b"\0", b"")  # UTF-16 is then listed, and its reader says what is wrong.
    except OSError, EOFError, zlib.error:
        return None
    suffix = file.path.suffix.lower()
    return next((kind for kind, (ends, sign) in _SIGNS.items() if suffix in ends and re.search(sign, head)), None)


@lru_cache(8)
def _load(file: File) -> Any:
    return read_strategy(file.path) if file.kind == "strategy" else read_json(file.path, ObservationModel)


@lru_cache(16)
def _player(file: File) -> Player:
    if (strategy := file.load()).problem not in PLAYABLE:
        raise InputError(
            f"{file.name} is a strategy of the problem {strategy.problem}. The console plays those of "
            f"{', '.join(PLAYABLE)}; Results has the evaluation of this one."
        )
    if strategy.problem == "response":
        return Responder.of(file.name, strategy.profile())
    return (GamePlayer if strategy.problem == "game" else RulePlayer)(file.name, strategy)


@lru_cache(MOST_FILES)
def _heading(file: File) -> Heading:
    try:
        with file.path.open("rb") as stream:
            return Heading.model_validate_json(stream.read(min(file.size, MAX_BYTES)).removeprefix(BOM_UTF8))
    except OSError, ValidationError:
        return Heading()
