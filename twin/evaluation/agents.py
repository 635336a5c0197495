"""Users' own code, named as `module:callable` or `file.py:callable`. It runs in this process."""

import atexit
import gc
import pkgutil
import runpy
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from learners.arrays import Floats
from twin.errors import InputError


def is_agent(name: str) -> bool:
    return ":" in name and not Path(name).exists()


def load_callable(name: str) -> Any:
    atexit.unregister(gc.freeze)  # The code may leave a file open, which only the last collection flushes.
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
            frames = list(traceback.walk_tb(error.__traceback__))[1:2]
            place = "".join(f" at {frame.f_code.co_filename}:{line}" for frame, line in frames)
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
