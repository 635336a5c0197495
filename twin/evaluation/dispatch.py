"""Which problem a request is about."""

from importlib import import_module
from pathlib import Path

from twin.errors import InputError
from twin.evaluation.agents import is_agent
from twin.evaluation.common import Evaluated, Request
from twin.files import load_json
from twin.training.common import problem_in


def evaluate(request: Request) -> Evaluated:
    if request.replicas > 1 and any(map(is_agent, [*request.strategies, request.attacker or ""])):
        raise InputError("--replicas does not go with your own agent, which plays one episode at a time")
    evaluated: Evaluated = import_module(f"twin.evaluation.{problem_of(request)}").evaluate(request)
    return evaluated


def problem_of(request: Request) -> str:
    """That of the first file among the players. With an attacker, the stopping problem becomes its game."""
    if files := [path for path in map(Path, [*request.strategies, request.attacker or ""]) if path.is_file()]:
        problem = problem_in(load_json(files[0]), files[0])
    else:
        from twin.evaluation.markov import is_scripted

        problem = "markov" if is_scripted(request.strategies[0]) else "stopping"
    return "game" if request.attacker and problem == "stopping" else problem
