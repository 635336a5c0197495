"""Reading and appending to a run, so that a kill at any moment costs at most the line being written."""

import fcntl
import gzip
import json
import os
import zlib
from collections.abc import Iterator, Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from twin.errors import InputError
from twin.files import invalid


class Header(BaseModel):
    """What made a run."""

    format: Literal[1]
    kind: Literal["run"]
    step_seconds: float = Field(gt=0, allow_inf_nan=False)
    responses: int = Field(gt=0, description="Length of the topology's list of responses")
    stops: int
    seed: int
    defender: str
    ids: str = Field(description="Engine and version")
    campaign: dict[str, Any]
    topology: dict[str, Any]


class Row(BaseModel):
    """The part of a step that fits use. The file holds every field of the `Step` message."""

    episode: int = Field(gt=-(2**63), lt=2**63)
    intrusion: bool
    stops_left: int = Field(gt=-(2**63), lt=2**63)
    level: NonNegativeInt = Field(description="How many of the topology's responses were in force")
    alerts: NonNegativeInt = Field(description="Alerts weighted by priority")
    complete: bool


def read_run(path: Path) -> tuple[Header, list[Row]]:
    return read_run_as(path, Row)


def read_run_as[Line: BaseModel](path: Path, row: type[Line]) -> tuple[Header, list[Line]]:
    header, rows = stream_run(path, row)
    # Replicas write their episodes side by side.
    return header, sorted(rows, key=attrgetter("episode"))


def stream_run[Line: BaseModel](path: Path, row: type[Line]) -> tuple[Header, Iterator[Line]]:
    """A plain or gzipped run, in the file's order. A last line that a kill cut short is left out."""
    lines = _lines(path)
    return _parse(Header, next(lines, ""), f"{path}:1: not a run from `twin collect`"), (
        _parse(row, line, f"{path}:{number}")
        for number, line in enumerate(lines, 2)
        if line.strip() and (line.endswith("\n") or _is_whole(line))
    )


def _lines(path: Path) -> Iterator[str]:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            yield from file
    except (UnicodeError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path}: not a run from `twin collect`: {error}") from None


def _is_whole(line: str | bytes) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return False
    return True


def _parse[Line: BaseModel](model: type[Line], line: str, place: str) -> Line:
    try:
        return model.model_validate_json(line)
    except ValidationError as error:
        raise invalid(place, error) from None


class RunWriter:
    """Starts a run, or carries on with one that was made with the same settings. `rows` is what it held before."""

    def __init__(self, path: Path, header: Header) -> None:
        if path.suffix == ".gz":
            raise InputError(f"{path}: a run is written uncompressed; gzip it afterwards")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("a+b")
        self.rows: list[Row] = []
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if self._file.tell():
                self._resume(path, header)
            else:
                self.append(header.model_dump())
        except BaseException as error:
            self._file.close()
            if isinstance(error, BlockingIOError):
                raise InputError(f"{path}: another collection is writing to it") from None
            raise

    def _resume(self, path: Path, header: Header) -> None:
        stored, self.rows = read_run(path)
        if changed := [key for key, value in header if getattr(stored, key) != value]:
            raise InputError(f"{path} holds a run with another {' and '.join(changed)}; choose another file")
        self._file.seek(0)
        unfinished = b"".join(line for line in self._file if not line.endswith(b"\n"))
        if _is_whole(unfinished):
            self._file.write(b"\n")
        else:
            self._file.truncate(self._file.tell() - len(unfinished))

    def append(self, line: Mapping[str, object]) -> None:
        self._file.write(json.dumps(line, separators=(",", ":")).encode() + b"\n")
        self._file.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()
