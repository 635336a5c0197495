"""Recorded episodes to step through. A strategy only watches them, as in `twin evaluate --replay`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from math import isclose
from types import SimpleNamespace
from typing import Annotated, Any, Self, cast

from pydantic import BaseModel, Field

from learners.world import Reading
from twin.console.episodes import Frame, Track
from twin.console.players import Choice, Player
from twin.console.responders import Responder
from twin.console.workspace import File
from twin.errors import InputError
from twin.mtd.measuring import Measured
from twin.topology.campaign import PHASES
from twin.topology.document import Problem
from twin.topology.loading import resolve
from twin.topology.schema import Topology
from twin.traces.features import features
from twin.traces.runs import Header, Row, read_run_as

Count = Annotated[int, Field(ge=0, lt=2**32)]
_LARGEST, _LARGEST_GZIPPED = 2**30, 2**26
_HOSTS = re.compile(r'"hosts":\{"[a-z0-9-]+":\{')


class Recorded(Row):
    """What the console shows of a step."""

    alerts: Count
    faults: tuple[str, ...] = ()
    by_priority: dict[int, Count] = Field(default_factory=dict)
    by_class: dict[str, Count] = Field(default_factory=dict)
    by_node: dict[str, Count] = Field(default_factory=dict)
    by_node_class: dict[str, Count] = Field(default_factory=dict)
    requests: Count = 0
    served: Count = 0
    compromised: tuple[str, ...] = ()
    moves: tuple[dict[str, str], ...] = ()
    responses: tuple[str, ...] = ()

    @property
    def attacked(self) -> bool:
        """A run of the response game has compromises, but no campaign."""
        return self.intrusion or bool(self.compromised)

    @property
    def note(self) -> str:
        return ""


class _WithoutHosts(Recorded):
    @classmethod
    def model_validate_json(cls, line: Any, **options: Any) -> Self:  # type: ignore[override]
        """The hosts' samples are nine tenths of a large twin's run. As `collect` writes them, they can be skipped."""
        if (hosts := _HOSTS.search(line)) and (end := line.find("}}", hosts.end())) > 0:
            line = f'{line[: hosts.start()]}"hosts":0{line[end + 2 :]}'
        return super().model_validate_json(line, **options)


class _MovingTarget(Recorded):
    """Such a run has fields of its own for the defence, and for the attacker's phase."""

    phase: int = 0

    @classmethod
    def model_validate_json(cls, line: Any, **options: Any) -> Self:  # type: ignore[override]
        row, own = super().model_validate_json(line, **options), Measured.model_validate_json(line)
        row.phase, row.intrusion = own.phase, bool(own.phase)
        row.responses = (f"{own.defence} {own.target}",) if own.defence else ()
        return row

    @property
    def note(self) -> str:
        return f"phase {PHASES[self.phase]}" * self.complete


class _Logins(BaseModel):
    logins: Count = 0
    failed_logins: Count = 0


class _WithLogins(Recorded):
    hosts: dict[str, _Logins] = Field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Recording:
    file: File
    header: Header
    episodes: list[list[Recorded]]
    topology: Topology | None

    def check(self, player: Player) -> None:
        """That it can watch this run."""
        if not isclose(player.step_seconds or self.header.step_seconds, self.header.step_seconds):
            steps = f"{player.step_seconds:g} s, and those of {self.file.name} last {self.header.step_seconds:g} s"
            raise InputError(f"{player.name} was made for steps of {steps}")
        for name in player.servers if isinstance(player, Responder) else ():
            if self.topology and name not in self.topology.nodes:
                raise InputError(f"{player.name} was made for another network: {self.file.name} has no {name}")
        unclassed = (row.by_node and not row.by_node_class for rows in self.episodes for row in rows)
        if isinstance(player, Responder) and player.profile.parts.game.hears_signs and any(unclassed):
            raise InputError(f"{player.name} needs each server's alerts by class, which {self.file.name} lacks")


@lru_cache(3)
def recording(file: File, logins: bool = False) -> Recording:
    if file.size > (limit := _LARGEST_GZIPPED if file.path.suffix == ".gz" else _LARGEST):
        raise InputError(f"{file.name}: larger than the console's limit of {limit >> 20} MiB")
    rows: Sequence[Recorded]
    header, rows = read_run_as(file.path, _WithLogins if logins else _WithoutHosts)
    if header.defender == "mtd" and not logins:
        header, rows = read_run_as(file.path, _MovingTarget)
    topology = None
    with suppress(Problem, InputError):  # Only the map needs it.
        topology = resolve(header.topology)
    return Recording(file, header, [list(steps) for _, steps in groupby(rows, lambda row: row.episode)], topology)


@lru_cache(8)
def watched(run: Recording, player: Player | None, index: int) -> Track:
    rows, frames = run.episodes[index], []
    if player is None:  # What was really done shows in the next step.
        for row, then in zip(rows, [*rows[1:], None], strict=True):
            action = then and ("; ".join(then.responses) or "stop" * (then.stops_left < row.stops_left))
            choice = Choice(row.stops_left, action or "")
            frames.append(Frame(row.alerts, row.complete, row.attacked, choice, note=row.note))
        return Track(None, frames)
    run.check(player)
    server = player.names[player.node or 0] if isinstance(player, Responder) else None
    pilot, observes = player.pilot(True, 0, index), player.features
    logins = any(name.startswith("logins") for name in observes)
    for row, sensed in zip(rows, recording(run.file, True).episodes[index] if logins else rows, strict=False):
        counts = features(cast(Any, SimpleNamespace(**{"hosts": {}} | vars(sensed)))) if observes else None
        pilot.see(reading := Reading(row.alerts, row.complete, features=counts), row.level, row.responses)
        attacked = server in row.compromised if server else row.attacked
        hidden = dict.fromkeys(row.compromised, "compromised")
        frames.append(Frame(player.observed(reading), row.complete, attacked, pilot.choose(), hidden=hidden))
    return Track(player, frames)
