"""Cutting a growing log into steps by this machine's clock, and remembering how far that has come."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import BaseModel

from learners.stopping.strategy import Strategy
from twin.logs.formats import detect
from twin.logs.intervals import read_intervals
from twin.logs.options import LogOptions
from twin.logs.reading import Reader, unknown_format
from twin.logs.steps import check_length, overlaps
from twin.logs.times import SECOND, iso
from twin.logs.totals import Totals
from twin.watching.advice import Adviser, Group, Memory
from twin.watching.following import Follower, Position

RECENT = 60 * SECOND
"""How far a time may lie from the clock and still be the present."""
_LONG_SILENCE = 3600 * SECOND
_MAX_JUNK_LINES = 3
Line = dict[str, Any]


class State(BaseModel):
    format: Literal[1] = 1
    watching: str
    """Stands for the log, the strategy and the filter."""
    position: Position = Position()
    next_step: int | None = None
    pending: dict[int, list[Group]] = {}
    memory: Memory = Memory()


class Watcher:
    """Times are microseconds since the epoch."""

    def __init__(
        self, strategy: Strategy, step: int, log: Path, options: LogOptions, state: State, say: Callable[[str], None]
    ) -> None:
        self._strategy, self._step, self._log, self._say, self._watching = strategy, step, log, say, state.watching
        self._reader, self._follower = Reader(options), Follower(log, state.position)
        self._adviser, self._next = Adviser(strategy, state.memory), state.next_step
        self._pending: defaultdict[int, list[Group]] = defaultdict(list, state.pending)
        self._blind = read_intervals(options.outages, options)[0].tolist() if options.outages else []
        self._keys = [pl.col("time") // step, pl.col("priority"), pl.coalesce("signature", "sid"), pl.col("host")]
        self._said: set[str] = set()
        self._starting = True

    def state(self) -> State:
        place = {"position": self._follower.position, "next_step": self._next, "pending": self._pending}
        return State(watching=self._watching, memory=self._adviser.memory(), **place)

    def close(self) -> None:
        self._follower.close()

    def finished(self) -> Iterator[Line]:
        """The steps of a log that will not grow, from its first alert's to its last alert's."""
        counts = self._reader.count([self._log], self._keys)
        assert self._reader.span
        check_length(self._log, self._reader.span, self._step)
        for note in self._reader.notes():
            self._say(note)
        self._next = self._reader.span[0] // self._step
        for part in counts.sort("time").iter_slices():
            for step, group in _groups(part):
                self._pending[step].append(group)
            yield from self._steps_before(step, None)
        yield from self._steps_before(self._reader.span[1] // self._step + 1, None)

    def advance(self, now: int) -> Iterator[Line]:
        """Read what is new, and give the steps that have ended by `now`."""
        counts, present = self._read(), now // self._step
        first, last = (time // self._step for time in self._reader.span or (now, now))
        if self._follower.lost and self._next is not None:
            self._follower.lost = False
            self._say(f"{self._log} was replaced or cut, so alerts may have been missed.")
            if self._starting and first < self._next - 1:
                self._next, self._adviser = None, Adviser(self._strategy, Memory())
                self._pending.clear()
            else:
                self._blind.append([self._next * self._step, min(max(first, self._next), present) * self._step + 1])
        if self._next is None:
            self._next = min(first, present)
        self._hold(counts, self._next, present)
        if self._starting:
            self._starting = False
            yield from self._catch_up(max(self._next, last + 1) if self._reader.span else self._next, now)
        yield from self._steps_before(present, now)

    def _catch_up(self, silent_from: int, now: int) -> Iterator[Line]:
        """An old log is not followed by years of empty steps."""
        assert self._next is not None
        silent_from = max(silent_from, max(self._pending, default=0) + 1)
        check_length(self._log, (self._next * self._step, min(silent_from * self._step, now)), self._step)
        if now - silent_from * self._step > max(_LONG_SILENCE, 10 * self._step):
            yield from self._steps_before(silent_from, now)
            since = iso(silent_from * self._step)
            self._say(f"No alerts since {since}: going on from the present. For a finished log, give --once.")
            self._next, self._adviser = now // self._step, Adviser(self._strategy, Memory())

    def _read(self) -> pl.DataFrame:
        reader, follower, name, start = self._reader, self._follower, str(self._log), self._follower.position
        totals, reader.span = Totals(self._keys), None
        while lines := follower.read():
            text, number = lines
            if name not in reader.formats and (found := detect(head := follower.head())):
                reader.formats[name] = found
            if name in reader.formats:
                totals.add(reader.alerts(reader.formats[name].parse(text, number), name, follower.written()))
            elif len(head.split(b"\n")) > _MAX_JUNK_LINES and head.strip():
                raise unknown_format(name, head)
        reader.calendar.check()
        if reader.calendar.revised and self._starting:
            follower.position = start
            reader.forget()
            return self._read()
        # Only a log read from its start says anything about the filter.
        whole = reader.span and self._next is None
        for note in reader.calendar.assumptions() + (reader.selection.notes() if whole else []):
            self._say_once(note)
        if reader.skipped:
            self._say(reader.skipped_note())
            reader.skipped, reader.first_skipped = 0, None
        reader.calendar.forget_days()
        return totals.table()

    def _hold(self, counts: pl.DataFrame, earliest: int, present: int) -> None:
        """An alert that has missed its step counts in the next, so a slow or wrong clock hides nothing."""
        latest = present + RECENT // self._step + 1
        for step, group in _groups(counts):
            if step > latest:
                self._say_once("Some alerts are dated in the future; check --timezone and the clocks.")
                if self._starting:  # They could span hours, and would pass for one burst.
                    continue
            elif step < earliest:
                self._say_once(
                    "Some alerts came after their step had closed; check --delay, --timezone and the clocks."
                )
            self._pending[max(step, earliest) if step <= latest else max(present, earliest)].append(group)

    def _steps_before(self, end: int, now: int | None) -> Iterator[Line]:
        assert self._next is not None
        steps, periods = range(self._next, end), np.array(self._blind, np.int64).reshape(-1, 2)
        for step, blind in zip(
            steps, overlaps(periods - steps.start * self._step, self._step, len(steps)), strict=True
        ):
            start, self._next = step * self._step, step + 1
            advice = self._adviser.advise(self._pending.pop(step, []), not blind)
            live = now is not None and now - start <= self._step + RECENT
            yield {"start": iso(start), "end": iso(start + self._step), "live": live, **advice}

    def _say_once(self, remark: str) -> None:
        if remark not in self._said:
            self._said.add(remark)
            self._say(remark)


def _groups(counts: pl.DataFrame) -> Iterator[tuple[int, Group]]:
    return ((row[0], row[1:]) for row in counts.iter_rows())
