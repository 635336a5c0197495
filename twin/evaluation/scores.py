"""What the problems' evaluations do alike: collect episodes, outlast an interruption, and write the figures out."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from learners.progress import Progress, unwatched
from learners.threads import in_turns
from twin.errors import TwinError
from twin.evaluation.common import Evaluated, Request
from twin.evaluation.intervals import Interval, interval
from twin.files import write_csv
from twin.output import Sheet

Outcomes = Mapping[str, Any] | NDArray[np.void]
"""Of some episodes: columns by name, among them `return` and `steps`. A mapping may hold more, for a report."""
_FAULTS = {"incomplete": "were incomplete and gave no evidence", "late": "held up the clock"}


@dataclass(eq=False)
class Played:
    """One strategy's finished episodes in one world."""

    name: str
    world: str
    parts: list[Outcomes] = field(default_factory=list)
    seconds: float = 0.0

    def __getitem__(self, column: str) -> NDArray[Any]:
        columns = [part[column] for part in self.parts]
        return np.asarray(columns[0]) if len(columns) == 1 else np.concatenate(columns)

    @property
    def episodes(self) -> int:
        return sum(len(part["return"]) for part in self.parts)

    def mean(self, column: str = "return") -> Interval:
        return interval(self[column])

    def total(self, column: str) -> int:
        return int(self[column].sum())

    def less(self, other: Played) -> Interval:
        """Its return less the other's, over the episodes that both have finished."""
        both = slice(min(self.episodes, other.episodes))
        return interval(self["return"][both] - other["return"][both])

    @property
    def served(self) -> float | None:
        # A request may be answered in the step after the one it began in.
        return min(self.total("served") / requests, 1) if (requests := self.total("requests")) else None

    def faults(self, *kinds: str) -> Iterator[str]:
        for kind in kinds:
            if count := self.total(kind):
                yield f"{self.name}, {self.world}: {count} of {self.total('steps')} steps {_FAULTS[kind]}."


@dataclass
class Scores(ABC):
    """A problem's subclass says what to show. Its module in `twin.reports` has `write_scores(path, scores)`."""

    request: Request
    played: dict[str, dict[str, Played]] = field(default_factory=dict, init=False)
    """By strategy and world, once an episode has finished there."""
    interruption: BaseException | None = field(default=None, init=False)
    problem: ClassVar[str]
    columns: ClassVar[Sequence[str]]
    """Of the CSV."""
    worlds_are: ClassVar[str] = "world"

    def __iter__(self) -> Iterator[Played]:
        return (played for worlds in self.played.values() for played in worlds.values())

    @property
    def live(self) -> list[Played]:
        return [played for played in self if played.world == "live"]

    def first(self, world: str) -> Played:
        return next(played for played in self if played.world == world)

    def behind(self, played: Played) -> Interval | None:
        """The first strategy's return less this one's."""
        return None if (first := self.first(played.world)) is played else first.less(played)

    def add(self, name: str, world: str, outcomes: Outcomes, seconds: float) -> None:
        worlds = self.played.get(name, {})
        played = worlds.get(world) or Played(name, world)
        played.parts.append(outcomes)
        played.seconds += seconds
        self.played[name] = worlds | {world: played}

    def simulate(
        self, name: str, run: Callable[[int, Progress], Outcomes], episodes: int, world: str = "simulated"
    ) -> None:
        """`run` plays so many episodes at once."""
        run(1, unwatched)  # Loading compiled code is not simulating.
        started = time.perf_counter()
        outcomes = run(episodes, partial(self.request.progress, f"simulating {name}"))
        self.add(name, world, outcomes, time.perf_counter() - started)

    def take_turns[World](
        self,
        where: str,
        worlds: Sequence[World],
        play: Callable[[World, str, int], Outcomes],
        counts: Mapping[str, int],
    ) -> None:
        """Play so many numbered episodes of each strategy, one at a time, in whichever of the worlds is free.

        Taking turns shares any drift of the twin evenly, and leaves pairs to compare wherever it is cut short.
        """
        label, total = "live episodes" if where == "live" else f"simulating {', '.join(counts)}", sum(counts.values())
        turns = ((name, n) for n in range(max(counts.values())) for name in counts if n < counts[name])
        self.request.progress(label, 0, total)
        finished = in_turns(worlds, turns, lambda world, turn: play(world, *turn))
        for done, ((name, _), outcomes, seconds) in enumerate(finished, 1):
            self.add(name, where, outcomes, seconds)
            self.request.progress(label, done, total)

    @contextmanager
    def keeping(self) -> Iterator[None]:
        """Ctrl-C keeps the episodes that have finished, and so does a twin that fails after a live one."""
        try:
            yield
        except (KeyboardInterrupt, TwinError) as error:
            if not (self.played if isinstance(error, KeyboardInterrupt) else self.live):
                raise
            self.interruption = error

    def finish(self) -> Evaluated:
        """Writes the files that the request names. The JSON has the first strategy's figures at its top."""
        if self.request.csv:
            write_csv(self.request.csv, ["strategy", self.worlds_are, "episode", *self.columns], self._csv_rows())
        if self.request.report:
            import_module(f"twin.reports.{self.problem}").write_scores(self.request.report, self)
        entries = list(map(self.entry, self.played))
        run = {"seed": self.request.seed, **self.setting(), "interrupted": self.interruption is not None}
        return Evaluated(entries[0] | run | {"strategies": entries}, str(self.sheet()), self.interruption)

    def entry(self, name: str) -> dict[str, object]:
        """Live figures carry the simulated ones as `simulated`."""
        simulated, *live = map(self.as_json, self.played[name].values())
        return live[0] | {"simulated": simulated} if live else simulated

    def as_json(self, played: Played) -> dict[str, object]:
        who = {"strategy": played.name, "live": played.world == "live"}
        size = {"episodes": played.episodes, "steps": played.total("steps"), "seconds": played.seconds}
        return {**who, **played.mean().as_json(), **size, **self.figures(played)}

    def sheet(self) -> Sheet:
        cells = {played: self.cells(played) for played in self}
        header = list({title: None for own in cells.values() for title in own})
        rows = [
            [played.name, played.world, f"{played.episodes:,}", *(str(own.get(title) or "-") for title in header)]
            for played, own in cells.items()
        ]
        cut_short = ["Cut short: these are the episodes that had finished."] * (self.interruption is not None)
        return Sheet(["strategy", self.worlds_are, "episodes", *header], rows, [*self.remarks(), *cut_short])

    def _csv_rows(self) -> Iterator[list[object]]:
        for played in self:
            for episode, row in enumerate(np.rec.fromarrays([played[column] for column in self.columns])):
                yield [played.name, played.world, episode, *(cell if cell == cell else "" for cell in row.item())]

    @abstractmethod
    def setting(self) -> Mapping[str, object]:
        """What `--json` says of the whole evaluation."""

    @abstractmethod
    def figures(self, played: Played) -> Mapping[str, object]:
        """What `--json` says of these episodes, beyond the keys that every problem has."""

    @abstractmethod
    def cells(self, played: Played) -> Mapping[str, str | Interval | None]:
        """Their row of the table, by the columns' titles."""

    @abstractmethod
    def remarks(self) -> Iterable[str]: ...


def percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"
