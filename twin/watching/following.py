"""Following a log through growth, renaming and truncation, from a position that outlives the process."""

import os
import zlib
from codecs import BOM_UTF8
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from pydantic import BaseModel, ConfigDict, NonNegativeInt

from twin.logs.reading import BLOCK, MAX_LINE, clean

_MARKED = 4096


class Position(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    offset: NonNegativeInt = 0
    lines: NonNegativeInt = 0
    mark: int = 0
    """A checksum of the bytes before the offset. It finds the file again under any name, and shows a rewrite."""
    partial: bytes = b""
    """A line that is not whole yet. Its rest may come in the next file."""


class Follower:
    def __init__(self, path: Path, position: Position) -> None:
        self.position = position
        self.lost = False
        """Set when the rest of a rotated file could not be found."""
        self._path = path

    @cached_property
    def _file(self) -> BinaryIO:
        return self._path.open("rb")

    def read(self) -> tuple[bytes, int] | None:
        """The next whole lines and the number of the first, or None if nothing is new."""
        if _mark(self._file, self.position.offset) != self.position.mark:
            self._find_again()
        at = self.position
        while not (chunk := os.pread(self._file.fileno(), BLOCK, at.offset)):
            if not (following := self._successor()):
                return None
            # The writer has moved on, but may have added to the old file just before it did.
            if os.fstat(self._file.fileno()).st_size <= at.offset:
                self._open(following)
                at = self.position = Position(partial=at.partial)
        data = at.partial + chunk
        cut = data.rfind(b"\n") + 1 or len(data) * (len(data) > MAX_LINE)
        offset, lines = at.offset + len(chunk), at.lines + data.count(b"\n")
        self.position = Position(offset=offset, lines=lines, mark=_mark(self._file, offset), partial=data[cut:])
        return _text(data[:cut]), at.lines + 1

    def head(self) -> bytes:
        """The first lines of the file being read, which show its format."""
        return _text(os.pread(self._file.fileno(), min(BLOCK, self.position.offset), 0).rpartition(b"\n")[0])

    def written(self) -> float:
        return os.fstat(self._file.fileno()).st_mtime

    def close(self) -> None:
        self._file.close()

    def _open(self, path: Path) -> None:
        self._file, old = path.open("rb"), self._file
        old.close()

    def _rotated(self) -> list[tuple[int, Path]]:
        """Such as eve.json.1 and eve.json-20240101, with the time of their last change, oldest first."""
        found = []
        for path in self._path.parent.iterdir():
            with suppress(OSError):
                end = path.name.removeprefix(self._path.name)
                if end != path.name and end[-1:].isdigit() and path.is_file():
                    found.append((path.stat().st_mtime_ns, path))
        return sorted(found)

    def _find_again(self) -> None:
        for _, path in reversed(self._rotated()):
            with suppress(OSError):
                self._open(path)
                if _mark(self._file, self.position.offset) == self.position.mark:
                    return
        self._open(self._path)
        self.position, self.lost = Position(), True

    def _successor(self) -> Path | None:
        """An empty new file is not one yet: the IDS writes to the renamed one until it is told to reopen."""
        own = os.fstat(self._file.fileno())
        with suppress(FileNotFoundError):
            if os.path.samestat(own, current := self._path.stat()):
                return None
            newer = [path for changed, path in self._rotated() if changed > own.st_mtime_ns]
            newer = [path for path in newer if not os.path.samestat(own, path.stat())]
            return newer[0] if newer else self._path if current.st_size else None
        return None


def _mark(file: BinaryIO, offset: int) -> int:
    return zlib.crc32(os.pread(file.fileno(), min(offset, _MARKED), max(offset - _MARKED, 0)))


def _text(data: bytes) -> bytes:
    return clean(data.removeprefix(BOM_UTF8))
