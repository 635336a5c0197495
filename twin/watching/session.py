"""One run of `twin watch`: its strategy, its saved state, its output, and the command for a stop."""

import fcntl
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from learners.alert_filter import AlertFilter
from learners.stopping.strategy import Strategy
from twin.errors import InputError
from twin.files import check_output, exists, write_json
from twin.logs.options import DEFAULT_STEP_SECONDS, LogOptions
from twin.logs.times import SECOND
from twin.training.common import read_strategy
from twin.watching.watcher import State, Watcher

COMMAND_SECONDS = 60
_POLL_SECONDS = 0.1
Say = Callable[[str], None]


@dataclass(frozen=True)
class Request:
    strategy: Path
    log: Path
    options: LogOptions
    step_seconds: float | None
    delay_seconds: float | None
    once: bool
    state: Path | None
    fresh: bool
    on_stop: str | None


def watch(request: Request, say: Say) -> None:
    strategy, log, command = _strategy(request.strategy), request.log, _command(request.on_stop)
    own = strategy.model.step_seconds
    seconds = own or request.step_seconds or DEFAULT_STEP_SECONDS
    if request.step_seconds not in (None, seconds):
        raise InputError(f"--step: {request.strategy} was made for steps of {own:g} s")
    if not (own or request.step_seconds):
        say(f"The strategy has no step length, so steps last {seconds:g} s (--step).")
    options = replace(request.options, filter=strategy.model.filter or AlertFilter())
    step = max(round(seconds * SECOND), 1)
    watching = hashlib.sha256(repr((log.absolute(), step, strategy.model_dump_json())).encode()).hexdigest()[:24]

    if request.once or log.suffix == ".gz":
        if command:
            raise InputError("--on-stop acts only on the present, so it cannot be used on a finished log")
        for line in Watcher(strategy, step, log, options, State(watching=watching), say).finished():
            print(json.dumps(line))
        return
    if str(log) == "-" or (log.exists() and not log.is_file()):
        raise InputError(f"{log}: only a file can be followed; to read a pipe to its end, give --once")
    log.stat()

    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    path = request.state or home / "twin" / f"watch-{watching}.json"
    check_output(path, [request.strategy, log, options.outages])
    path.parent.mkdir(parents=True, exist_ok=True)
    delay = min(seconds / 2, 2) if request.delay_seconds is None else request.delay_seconds
    with Path(f"{path}.lock").open("a") as lock, ThreadPoolExecutor(1) as commands:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another watch is using {path}; give this one its own --state") from None
        state = _resume(path, watching, request.fresh, say)
        with closing(Watcher(strategy, step, log, options, state, say)) as watcher:
            say(f"Watching {log} in steps of {seconds:g} s.")
            while True:
                line, stops = {}, []
                for line in watcher.advance(round((time.time() - delay) * SECOND)):
                    print(text := json.dumps(line), flush=True)
                    stops += [text] * bool(command and line["live"] and line["action"] == "stop")
                if line:
                    # Saved first, so that a restart never repeats a response.
                    write_json(path, watcher.state())
                for text in stops:
                    commands.submit(_run, command, text, say)
                time.sleep(_POLL_SECONDS)


def _strategy(path: Path) -> Strategy:
    if not isinstance(strategy := read_strategy(path), Strategy):
        raise InputError(f"{path}: only a strategy from `twin train stopping` can follow a log")
    for name, weight in (strategy.model.features or {}).items():
        if weight and name.partition(":")[0] not in ("alerts", "priority", "node"):
            raise InputError(f"{path}: its model weighs {name!r}, which a log does not give")
    return strategy


def _resume(path: Path, watching: str, fresh: bool, say: Say) -> State:
    if not (exists(path) and path.stat().st_size):
        return State(watching=watching)
    try:
        state = State.model_validate_json(path.read_bytes())
    except ValidationError:
        raise InputError(f"{path}: not the state of a watch; remove it, or name another with --state") from None
    if fresh:
        return State(watching=watching)
    if state.watching != watching:
        raise InputError(f"{path}: the state of another log or strategy; give --fresh to replace it")
    say(f"Resuming from {path}. To read the log from its start, give --fresh.")
    return state


def _command(text: str | None) -> list[str]:
    try:
        words = shlex.split(text or "")
    except ValueError as error:
        raise InputError(f"--on-stop: {error}") from None
    if text is not None and not (words and shutil.which(words[0])):
        raise InputError(f"--on-stop: {text!r} does not begin with a program that can be run")
    return words


def _run(command: list[str], line: str, say: Say) -> None:
    """Alert text reaches the command only as JSON on its standard input."""
    try:
        subprocess.run(command, input=line + "\n", text=True, stdout=sys.stderr, timeout=COMMAND_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        say(f"--on-stop: {error}")
