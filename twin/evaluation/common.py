"""What the problems' evaluations share: their signature, the way to the live twin, users' agents, and CSV."""

import pkgutil
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from learners.arrays import Floats
from learners.observations import ObservationModel
from learners.world import World
from twin.errors import InputError
from twin.output import say

if TYPE_CHECKING:
    from twin.client import Session

SIMULATED_EPISODES, LIVE_EPISODES = 10_000, 20
LabelledProgress = Callable[[str, int, int], None]
"""Called with what is being done, the amount done and the amount planned."""


def unwatched(label: str, done: int, total: int) -> None:
    """The progress of work that nobody watches."""


@dataclass(frozen=True)
class Request:
    strategies: Sequence[str]
    """Strategy files, baselines' names, and `module:callable`."""
    attacker: str | None = None
    model: Path | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    episodes: int | None = None
    """Live episodes if `live`, else simulated ones."""
    seed: int = 0
    live: Mapping[str, Any] | None = None
    """The twin, step and campaign that the user named, or None to simulate only."""
    replicas: int = 1
    csv: Path | None = None
    report: Path | None = None
    progress: LabelledProgress = unwatched

    @property
    def live_episodes(self) -> int:
        return 0 if self.live is None else self.episodes or LIVE_EPISODES

    @property
    def simulated_episodes(self) -> int:
        return (self.live is None and self.episodes) or max(SIMULATED_EPISODES, self.live_episodes)

    @contextmanager
    def sessions(self, **defaults: Any) -> Iterator[Sequence["Session"]]:
        """One in each replica of the live twin, or none. `defaults` are for --step and --campaign."""
        if self.live is None:
            yield ()
            return
        from twin.client import Session, connect
        from twin.client.replicas import sessions

        given = defaults | {key: value for key, value in self.live.items() if value is not None}
        twin = connect(*map(given.get, ("name", "controller", "token_file")))
        opening = partial(Session, step_seconds=given.get("step_seconds"), campaign=given.get("campaign"))
        with sessions(twin, self.replicas, opening, say) as opened:
            yield opened

    def worlds(self, model: ObservationModel) -> AbstractContextManager[Sequence[World]]:
        """By default with the step and campaign that the model was fitted with."""
        return self.sessions(step_seconds=model.step_seconds, campaign=model.origin.campaign if model.origin else None)


@dataclass(frozen=True)
class Evaluated:
    data: Mapping[str, object]
    text: str
    interruption: BaseException | None = None
    """What ended the episodes early. The command raises it after printing those that finished."""


def load_callable(name: str) -> Any:
    """Find `module:callable` or `file.py:callable`. It is the user's own code, and runs in this process."""
    source, _, attribute = name.rpartition(":")
    sys.path.append(str(Path.cwd()))
    try:
        return runpy.run_path(source)[attribute] if source.endswith(".py") else pkgutil.resolve_name(name)
    except Exception as error:
        raise InputError(f"{name}: cannot be loaded: {error!r}") from None


def guarded(name: str) -> Callable[[Floats], Any]:
    """A user's callable, whose exceptions become messages that name their place."""
    agent = load_callable(name)

    def call(observation: Floats) -> Any:
        try:
            return agent(observation)
        except Exception as error:
            place = "".join(f" at {f.filename}:{f.lineno}" for f in traceback.extract_tb(error.__traceback__)[1:2])
            raise InputError(f"{name}: {error!r}{place}") from None

    return call


def load_agent(name: str) -> Callable[[Floats], int]:
    agent = guarded(name)

    def checked(observation: Floats) -> int:
        action = agent(observation)
        with suppress(ValueError, RuntimeError):  # An array of several has no truth.
            if action in (0, 1):
                return int(bool(action))
        raise InputError(f"{name}: returned {action!r}; an action is 0 (continue) or 1 (stop)")

    return checked
