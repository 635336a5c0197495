"""Cutting a growing log into steps by this machine's clock, and remembering how far that has come."""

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
from twin.watching.advice import Adviser, Memory
from twin.watching.backlog import GROUPS, in_order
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
    pending: dict[int, list[tuple[Literal[1, 2, 3, 4], str | None, str | None, int]]] = {}
    """By step, the `GROUPS` that have not been played."""
    memory: Memory = Memory()


class Watcher:
    """Times are microseconds since the epoch."""

    def __init__(
        self, strategy: Strategy, step: int, log: Path, options: LogOptions, state: State, say: Callable[[str], None]
    ) -> None:
        self._strategy, self._step, self._log, self._say, self._watching = strategy, step, log, say, state.watching
        self._reader, self._follower = Reader(options), Follower(log, state.position)
        self._adviser, self._next = Adviser(strategy, state.memory), state.next_step
        held = [(number, *group) for number, groups in state.pending.items() for group in groups]
        self._pending = pl.DataFrame(held, GROUPS, orient="row")
        self._blind = read_intervals(options.outages, options)[0].tolist() if options.outages else []
        self._said: set[str] = set()
        self._starting = True

    def state(self) -> State:
        pending = self._pending.rows_by_key("step")
        place = {"position": self._follower.position, "next_step": self._next, "pending": pending}
        return State(watching=self._watching, memory=self._adviser.memory(), **place)

    def close(self) -> None:
        self._follower.close()

    def finished(self) -> Iterator[Line]:
        """The steps of a log that will not grow, from its first alert's to its last alert's."""
        batches = self._reader.read([self._log], lambda blocks: in_order(blocks, self._step))
        assert self._reader.span
        check_length(self._log, self._reader.span, self._step)
        for note in self._reader.notes():
            self._say(note)
        self._next = self._reader.span[0] // self._step
        for self._pending in batches:
            yield from self._steps_before(_last(self._pending) + 1, None)
        yield from self._steps_before(self._reader.span[1] // self._step + 1, None)

    def advance(self, now: int) -> Iterator[Line]:
        """Read what is new, and give the steps that have ended by `now`."""
        batches, present = self._read(), now // self._step
        first, last = (time // self._step for time in self._reader.span or (now, now))
        if self._follower.lost and self._next is not None:
            self._follower.lost = False
            self._say(f"{self._log} was replaced or cut, so alerts may have been missed.")
            if self._starting and first < self._next - 1:
                self._next, self._adviser = None, Adviser(self._strategy, Memory())
                self._pending = self._pending.clear()
            else:
                self._blind.append([self._next * self._step, min(max(first, self._next), present) * self._step + 1])
        if self._next is None:
            self._next = min(first, present)
        silent_from = max(self._next, last + 1 if self._reader.span else 0)
        if self._starting:
            check_length(self._log, (self._next * self._step, min(silent_from * self._step, now)), self._step)
        for groups in batches:
            self._hold(groups, self._next, present)
            yield from self._steps_before(min(_last(groups), present), now)
        if self._starting:
            self._starting = False
            yield from self._catch_up(max(silent_from, _last(self._pending) + 1), now)
        yield from self._steps_before(present, now)

    def _catch_up(self, silent_from: int, now: int) -> Iterator[Line]:
        """An old log is not followed by years of empty steps."""
        if now - silent_from * self._step > max(_LONG_SILENCE, 10 * self._step):
            yield from self._steps_before(silent_from, now)
            since = iso(silent_from * self._step)
            self._say(f"No alerts since {since}: going on from the present. For a finished log, give --once.")
            self._next, self._adviser = now // self._step, Adviser(self._strategy, Memory())

    def _blocks(self) -> Iterator[pl.DataFrame]:
        reader, follower, name = self._reader, self._follower, str(self._log)
        while lines := follower.read():
            text, number = lines
            if name not in reader.formats and (found := detect(head := follower.head())):
                reader.formats[name] = found
            if name in reader.formats:
                yield reader.alerts(reader.formats[name].parse(text, number), name, follower.written())
            elif len(head.split(b"\n")) > _MAX_JUNK_LINES and head.strip():
                raise unknown_format(name, head)

    def _read(self) -> Iterator[pl.DataFrame]:
        reader, start, reader.span = self._reader, self._follower.position, None
        batches = in_order(self._blocks(), self._step)
        reader.calendar.check()
        if reader.calendar.revised and self._starting:
            self._follower.position = start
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
        return batches

    def _hold(self, groups: pl.DataFrame, earliest: int, present: int) -> None:
        """An alert that has missed its step counts in the next, so a slow or wrong clock hides nothing."""
        ahead = groups["step"] > present + RECENT // self._step + 1
        if ahead.any():
            self._say_once("Some alerts are dated in the future; check --timezone and the clocks.")
        if (~ahead & (groups["step"] < earliest)).any():
            self._say_once("Some alerts came after their step had closed; check --delay, --timezone and the clocks.")
        groups = groups.with_columns(step=pl.when(ahead).then(present).otherwise("step").clip(earliest))
        # At the start, those of the future could span hours, and would pass for one burst.
        self._pending = pl.concat([self._pending, groups.filter(~ahead) if self._starting else groups])

    def _steps_before(self, end: int, now: int | None) -> Iterator[Line]:
        assert self._next is not None
        if not (steps := range(self._next, end)):
            return
        periods, time = np.array(self._blind, np.int64).reshape(-1, 2), steps.start * self._step
        complete, start = ~overlaps(periods - time, self._step, len(steps)), iso(time)
        due, self._pending = self._pending.filter(pl.col("step") < end), self._pending.filter(pl.col("step") >= end)
        for advice in self._adviser.advise(steps, due, complete):
            live = now is not None and now - time <= self._step + RECENT
            self._next, time = self._next + 1, time + self._step
            yield {"start": start, "end": (start := iso(time)), "live": live, **advice}

    def _say_once(self, remark: str) -> None:
        if remark not in self._said:
            self._said.add(remark)
            self._say(remark)


def _last(groups: pl.DataFrame) -> int:
    return int(groups["step"].to_numpy().max(initial=-(2**62)))
