"""Reading logs block by block, so that memory does not grow with their length."""

import gzip
import os
import sys
import time
import zlib
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from twin.alerts.classes import weight
from twin.errors import InputError
from twin.logs.formats import TEXTS, Format, detect
from twin.logs.options import LogOptions
from twin.logs.selection import Selection
from twin.logs.tables import MAX_COLUMNS
from twin.logs.times import Calendar
from twin.logs.totals import Totals

BLOCK = 6 * 2**20
MAX_LINE = 16 * 2**20
PRIORITIES = (1, 2, 3, 4)
"""The last stands for any other priority, or none."""
_WORKERS = min(os.cpu_count() or 1, 4)
_FORMATS = (
    "UTF-8 text from Snort (fast, JSON, CSV) or Suricata (fast, EVE), or CSV whose header has a time column and at "
    f"most {MAX_COLUMNS:,} columns"
)


class Reader:
    """Turns text into alerts, and keeps count of what it leaves out.

    An alert has a `time` in microseconds, a `priority`, a `weight` and the `TEXTS`.
    """

    def __init__(self, options: LogOptions) -> None:
        self.calendar = Calendar(options)
        self.selection = Selection(options.filter)
        self.formats: dict[str, Format] = {}
        self.forget()

    def forget(self) -> None:
        self.skipped = self.excluded = 0
        self.first_skipped: str | None = None
        self.span: tuple[int, int] | None = None
        """The times of the first and the last alert, whatever the filter says of them."""
        self.calendar.revised = False

    def read[Result](self, paths: Sequence[Path], digest: Callable[[Iterator[pl.DataFrame]], Result]) -> Result:
        """What `digest` makes of the alerts. It is called anew if later dates show that earlier ones were misread."""
        if len({path.resolve() for path in paths}) < len(paths):
            raise InputError(f"{max(paths, key=[path.resolve() for path in paths].count)}: named twice")
        result = digest(alerts for path in paths for alerts in self._file(path))
        self.calendar.check()
        if self.calendar.revised:
            if not all(str(path) != "-" and path.is_file() for path in paths):
                raise InputError("later dates change how the first ones read; give a file, or --date-order and --year")
            self.forget()
            result = digest(alerts for path in paths for alerts in self._file(path))
        if not self.span:
            raise InputError(f"{', '.join(map(_name, paths))}: no alerts")
        return result

    def count(self, paths: Sequence[Path], keys: Sequence[str | pl.Expr]) -> pl.DataFrame:
        """The `count` of alerts for each value of the keys."""

        def digest(blocks: Iterator[pl.DataFrame]) -> pl.DataFrame:
            totals = Totals(keys)
            for block in blocks:
                totals.add(block)
            return totals.table()

        return self.read(paths, digest)

    def _file(self, path: Path) -> Iterator[pl.DataFrame]:
        name, written = _name(path), time.time() if str(path) == "-" else path.stat().st_mtime
        skipped, rows, first = self.skipped, 0, None
        for parsed in self._parse_ahead(name, blocks_of(path)):
            rows += len(parsed)
            first = first or (show_line(name, parsed) if rows else None)
            yield self.alerts(parsed, name, written)
        if rows and rows == self.skipped - skipped:
            raise InputError(f"{first}: no line has a readable alert and time; expected {_FORMATS}")

    def _parse_ahead(self, name: str, blocks: Iterable[bytes]) -> Iterator[pl.DataFrame]:
        pending: deque[Future[pl.DataFrame]] = deque()
        line = 1
        with ThreadPoolExecutor(_WORKERS) as pool:
            for text in blocks:
                if name not in self.formats and not text.isspace():
                    if not (found := detect(text)):
                        raise unknown_format(name, text)
                    self.formats[name] = found
                if name in self.formats:
                    pending.append(pool.submit(self.formats[name].parse, text, line))
                line += _count_lines(text)
                if len(pending) > _WORKERS:
                    yield pending.popleft().result()
            yield from (each.result() for each in pending)

    def alerts(self, parsed: pl.DataFrame, name: str, written: float) -> pl.DataFrame:
        """The alerts that the filter keeps, out of what a format has parsed."""
        parsed = parsed.with_columns(self.calendar.times(parsed, name, written))
        if unreadable := parsed["time"].null_count():
            self.skipped += unreadable
            self.first_skipped = self.first_skipped or show_line(name, parsed.filter(pl.col("time").is_null()))
            parsed = parsed.drop_nulls("time")
        if len(parsed):
            ends = (*(self.span or ()), *parsed.select(first=pl.min("time"), last=pl.max("time")).row(0))
            self.span = min(ends), max(ends)
        alerts = self.selection.keep(
            parsed.select("time", "priority", *TEXTS).with_columns(
                weight=pl.col("priority").replace_strict({each: weight(each) for each in PRIORITIES}),
                host=pl.coalesce("host", "destination"),
            )
        )
        self.excluded += len(parsed) - len(alerts)
        return alerts

    def skipped_note(self) -> str:
        return f"Unreadable lines skipped: {self.skipped:,}. The first is {self.first_skipped}"

    def notes(self) -> list[str]:
        """What the user should be told about the reading."""
        notes = self.calendar.assumptions()
        if self.skipped:
            notes.append(self.skipped_note())
        return notes + self.selection.notes()


def unknown_format(name: str, text: bytes) -> InputError:
    start = text.lstrip()[:60].decode(errors="replace")
    return InputError(f"{name}: no alerts can be read from {start!r}; expected {_FORMATS}")


def show_line(name: str, rows: pl.DataFrame) -> str:
    return f"{name}:{rows['line_number'][0]}: {rows['line'][0][:200]!r}"


def _count_lines(text: bytes) -> int:
    """Several times faster than `bytes.count`, in pieces that stay in the cache."""
    return sum(int(np.count_nonzero(piece == ord("\n"))) for piece in np.array_split(np.frombuffer(text, np.uint8), 32))


def clean(text: bytes) -> bytes:
    """Valid UTF-8, whose lines end in LF."""
    if not text.isascii():
        text = text.decode(errors="replace").encode()
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _name(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def blocks_of(path: Path) -> Iterator[bytes]:
    """A plain or gzipped file, in whole lines."""
    bytes(5 * BLOCK)  # Once glibc has freed so much at once, it reuses blocks' memory and does not map each anew.
    try:
        with open(sys.stdin.fileno() if str(path) == "-" else path, "rb", closefd=str(path) != "-") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            rest, buffer = stream.read(len(BOM_UTF8)).removeprefix(BOM_UTF8), bytearray(BLOCK)
            while size := stream.readinto(buffer):
                # A short read is the last. A CR at the end of another may be half of a CRLF.
                if cut := size if size < BLOCK else buffer.rfind(b"\n") + 1 or buffer.rfind(b"\r", 0, -1) + 1:
                    yield clean(rest + memoryview(buffer)[:cut])
                    rest = b""
                if len(rest := rest + buffer[cut:size]) > MAX_LINE:
                    raise InputError(f"{_name(path)}: a line is longer than the limit of {MAX_LINE >> 20} MiB")
            if rest:
                yield clean(rest)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{_name(path)}: damaged gzip file: {error}") from None
