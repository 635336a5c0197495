"""Recording episodes from a live twin."""

import itertools
import random
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from google.protobuf.json_format import MessageToDict

from learners.threads import in_turns
from twin.client import Session, Twin
from twin.client.replicas import sessions
from twin.client.session import untouched
from twin.errors import InputError, TwinError
from twin.files import fingerprint, is_file, read_json
from twin.rpc.controller_pb2 import Step, Turn
from twin.traces.runs import Header, RunWriter
lazy from learners.stopping.episode import Episode, Evidence, play
lazy from learners.stopping.strategy import Strategy

DEFENDERS = ("explore", "none")
_ONSET_CHANCE = 1 / 8
_UNDEFENDED_STEPS = 10
_INCOMPLETE_IN_A_ROW = 10


@dataclass
class Collected:
    steps: int
    """In the file, those of an earlier collection included."""
    incomplete: int
    resumed: int
    late: int = 0
    counted: int = 0
    unclocked: int = 0
    """This collection's alerts in steps, and between them while the clock waited."""


class _Enough(Exception):
    pass


class _EpisodeSpoilt(Exception):
    pass


class Recorder(Session):
    """A session that hands every step to `keep`, with its responses and whatever is in `notes`."""

    keep: Callable[[Step, dict[str, object]], None]
    notes: dict[str, object]

    def episode_step(self, intrusion: bool, stops_left: int, stops: int) -> Step:
        self.notes["stops_left"] = stops_left
        return self.watch(intrusion, self.level(stops_left, stops))

    def _turn(self, turn: Turn) -> Step:
        step = super()._turn(turn)
        if turn.seconds:
            fields: dict[str, Any] = MessageToDict(untouched(step), True, preserving_proto_field_name=True)
            self.keep(step, self.notes | {"responses": list(turn.responses)} | fields)
            if not step.complete:
                # What was restarted has forgotten the episode so far.
                raise _EpisodeSpoilt
        return step


def collector(problem: str, campaign: str | None, defender: str, stops: int) -> Callable[..., Collected]:
    """The problem's `collect`. Only the stopping problem has a choice of players."""
    if problem == "stopping":
        return partial(collect, campaign=campaign, defender=defender, stops=stops)
    if (campaign, defender, stops) != (None, "explore", 3):
        raise InputError(f"--campaign, --defender and --stops are for stopping; for {problem}, both sides explore")
    return partial(import_module(f"twin.{problem}.recording").collect)


def collect(
    twin: Twin, path: Path, steps: int, *, defender: str = "explore", stops: int = 3, seed: int = 0, **options: Any
) -> Collected:
    """Record the stopping problem. `defender` is one of DEFENDERS, or a strategy file. The options are `record`'s."""
    play, stops = _player(defender, stops, seed)
    return record(twin, path, steps, play, _identity(defender), stops=stops, seed=seed, **options)


def record(
    twin: Twin,
    path: Path,
    steps: int,
    play: Callable[[Recorder, int], object],
    defender: str,
    *,
    step_seconds: float | None = None,
    campaign: str | None = None,
    stops: int = 0,
    seed: int = 0,
    replicas: int = 1,
    progress: Callable[[int], None] = lambda _: None,
    say: Callable[[str], None] = lambda _: None,
) -> Collected:
    """Play numbered episodes until the run holds `steps` steps. `defender` names the player in the run."""
    settings = Session(twin, step_seconds, campaign)
    header = Header(
        format=1,
        kind="run",
        step_seconds=settings.step_seconds,
        responses=len(twin.topology.responses),
        stops=stops,
        seed=seed,
        defender=defender,
        ids=twin.status().ids,
        campaign=settings.campaign.model_dump(mode="json", exclude_none=True),
        topology=twin.topology.model_dump(mode="json", exclude_none=True),
    )
    with closing(RunWriter(path, header)) as writer:
        keeper = _Keeper(writer, steps, progress, say)
        done, first = keeper.done, max((row.episode + 1 for row in writer.rows), default=0)
        if done.steps:
            say(f"{path} holds {done.steps} steps; " + ("carrying on" if done.steps < steps else "nothing to add"))
        progress(done.steps)
        if done.steps >= steps:
            return done

        def episode(recorder: Recorder, number: int) -> None:
            recorder.keep, recorder.notes = keeper.keep, {"episode": number, "stops_left": stops}
            with suppress(_EpisodeSpoilt):
                play(recorder, number)

        try:
            with sessions(twin, replicas, lambda each: Recorder(each, step_seconds, campaign), say) as recorders:
                for _ in in_turns(recorders, itertools.count(first), episode):
                    pass
        except _Enough:
            pass
        except TwinError as error:
            raise type(error)(f"{error}. {path} keeps {done.steps} steps, and the same command carries on") from None
    return done


class _Keeper:
    """Writes and counts the steps of all replicas."""

    def __init__(
        self, writer: RunWriter, wanted: int, progress: Callable[[int], None], say: Callable[[str], None]
    ) -> None:
        self.done = Collected(len(writer.rows), sum(not row.complete for row in writer.rows), len(writer.rows))
        self._writer, self._wanted, self._progress, self._say = writer, wanted, progress, say
        self._in_a_row, self._lock = 0, threading.Lock()

    def keep(self, step: Step, row: dict[str, object]) -> None:
        with self._lock:
            if self.done.steps < self._wanted:
                self._writer.append(row)
                self._count(step)
            if self.done.steps >= self._wanted:
                raise _Enough

    def _count(self, step: Step) -> None:
        self._in_a_row = 0 if step.complete else self._in_a_row + 1
        self.done.steps += 1
        self.done.incomplete += not step.complete
        self.done.late += step.late
        self.done.counted += step.count
        self.done.unclocked += step.unclocked
        self._progress(self.done.steps)
        if not step.complete:
            self._say(f"Step {self.done.steps} is incomplete: {'; '.join(step.faults)}")
        if self._in_a_row >= _INCOMPLETE_IN_A_ROW:
            raise TwinError(f"{self._in_a_row} steps in a row were incomplete: {step.faults[0]}")


def _identity(defender: str) -> str:
    """A strategy file that was trained anew is another defender."""
    return defender if defender in DEFENDERS else f"{Path(defender).name} {fingerprint(Path(defender))}"


def _player(defender: str, stops: int, seed: int) -> tuple[Callable[[Session, int], object], int]:
    """What plays one numbered episode, and with how many stops."""
    if defender in DEFENDERS:
        return lambda world, number: _explore(
            world, random.Random(f"{seed} {number}"), stops, defender != "none"
        ), stops
    if not is_file(Path(defender)):
        raise InputError(f"--defender: {defender} is no strategy file, and neither of {', '.join(DEFENDERS)}")
    strategy = read_json(Path(defender), Strategy)
    problem, evidence = strategy.parameters, Evidence(strategy.model, strategy.parameters)
    return lambda world, number: play(Episode(problem, world, evidence), strategy.rule, seed, number), problem.stops


def _explore(world: Session, rng: random.Random, stops: int, defended: bool) -> None:
    """Stops come at random, never because of alerts, and about as often before the onset as a fit needs.

    Intrusions are short, as they are under a good defence: their later steps are louder, and would flatter the model.
    """
    world.reset(rng.getrandbits(63))
    stops_left, intrusion_steps = stops, 0
    while stops_left and (defended or intrusion_steps < _UNDEFENDED_STEPS):
        intrusion_steps += bool(intrusion_steps) or rng.random() < _ONSET_CHANCE
        world.step(bool(intrusion_steps), stops_left, stops)
        stops_left -= defended and rng.random() < min(0.8, stops * (0.13 if intrusion_steps else 0.045))
