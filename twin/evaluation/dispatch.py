"""Which problem a request is about."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

from twin.errors import InputError
from twin.evaluation.agents import is_agent
from twin.evaluation.common import Evaluated, Request
from twin.files import is_file
from twin.training.common import read_strategy
lazy from twin.evaluation.markov import is_scripted


def evaluate(request: Request) -> Evaluated:
    """The problem is that of the first file among the players. With an attacker, stopping becomes its game."""
    players = [*request.strategies, request.attacker or ""]
    if request.replicas > 1 and any(map(is_agent, players)):
        raise InputError("--replicas does not go with your own agent, which plays one episode at a time")
    if files := [name for name in players if is_file(Path(name))]:
        request = replace(request, already_read={files[0]: read_strategy(Path(files[0]))})
        problem = request.strategy(files[0]).problem
    else:
        problem = "markov" if is_scripted(players[0]) else "stopping"
    problem = "game" if request.attacker and problem == "stopping" else problem
    evaluated: Evaluated = import_module(f"twin.evaluation.{problem}").evaluate(request)
    return evaluated
