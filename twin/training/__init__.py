"""Training. Each problem is a module of this package, listed in PROBLEMS, that provides

OPTIONS                           for each method, what `--set` may say to it. The first is the default
Strategy                          the pydantic model of its strategy file, with a field `problem`
train(request: Request) -> Trained
"""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from twin.errors import InputError

PROBLEMS = ["stopping", "game", "response", "mtd", "pomdp", "web", "markov"]
_NEEDS = {"ppo": "stable_baselines3", "nfsp": "torch"}


def problem_module(problem: str) -> ModuleType:
    if problem not in PROBLEMS:
        raise InputError(f"no problem is called {problem!r}; choose from {', '.join(PROBLEMS)}")
    return import_module(f"twin.training.{problem}")


def options_of(problem: str, method: str) -> type[Any]:
    """Refuses a method that the problem lacks, or that cannot run here."""
    options: dict[str, type[Any]] = problem_module(problem).OPTIONS
    if method not in options:
        raise InputError(f"--method {method}: {problem} has {', '.join(options)}")
    if method in _NEEDS and not find_spec(_NEEDS[method]):
        raise InputError(f"{method} needs {_NEEDS[method]}; install this package with its extra `rl`")
    return options[method]
