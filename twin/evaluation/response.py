"""`twin evaluate` for the response game: from the names that a user gives to matches."""

from functools import partial
from math import ceil, log

from pydantic import Field

from learners.observations import Record
from learners.response import players
from learners.response.baselines import BASELINES, baseline
from learners.response.model import Constants, ResponseGame
from learners.response.rules import Decomposition
from learners.response.simulator import board_of
from learners.response.strategy import Profile, Strategy
from twin.errors import InputError
from twin.evaluation.agents import guarded, is_agent
from twin.evaluation.common import Evaluated, Request
from twin.evaluation.response_matches import ATTACKERS, BEST_RESPONSE, CAMPAIGN, LEARNED, Agent, Match, Matches
from twin.training.common import apply_settings
from twin.training.response import read_sensors
lazy from twin.response.world import live_worlds

LIVE_EPISODES, AGENT_EPISODES = 5, 1000
LIVE_TAIL, SIMULATED_TAIL = 0.043, 1e-4
"""The share of the discounted weight that lies past the default horizon: 30 and 88 steps at a gamma of 0.9."""


class _Horizon(Record):
    horizon: int | None = Field(None, ge=1, le=10_000)


def evaluate(request: Request) -> Evaluated:
    opponent = _opponent(request)
    defenders = {name: name if name in BASELINES else _load(request, name, BASELINES) for name in request.strategies}
    files = {name: defender for name, defender in defenders.items() if isinstance(defender, Profile)}
    rival = opponent if opponent in ATTACKERS else _load(request, opponent, ATTACKERS)
    if isinstance(rival, Profile):
        files[opponent] = rival
    agents = [each for each in (*defenders.values(), rival) if isinstance(each, Agent)]
    if agents and opponent == BEST_RESPONSE:
        raise InputError(f"{agents[0].name} has no computable best response; name another --attacker")
    episodes = request.simulated_episodes
    if agents and (request.live is not None or not request.episodes):
        episodes = AGENT_EPISODES
    game = setting(request, files)
    parts, tail = Decomposition(game), SIMULATED_TAIL if request.live is None else LIVE_TAIL
    horizon = apply_settings(request.settings, _Horizon, Constants).horizon or ceil(log(tail, game.constants.gamma))
    first = next(iter(files.values()))
    board, learned = board_of(parts), players.attacker(files.get(opponent, first))

    scores = Matches(request, game, horizon, opponent, files)
    with scores.keeping():
        for name, given in defenders.items():
            own = {side: each for side, each in (("defender", given), ("attacker", rival)) if isinstance(each, Agent)}
            if isinstance(given, Agent):  # It sees the beliefs of the first strategy's filter.
                defender, guarantee, worst = players.defender(first), None, learned
            else:
                defender = players.defender(baseline(given, game) if isinstance(given, str) else given)
                guarantee, worst = players.worst_attacker(parts, defender)
            attacker = worst if opponent == BEST_RESPONSE else learned
            match = scores.matches[name] = Match(parts, board, horizon, defender, attacker, guarantee, own)
            scores.simulate(name, partial(match.simulate, request.seed), episodes)
        if request.live is not None:
            with live_worlds(game, request) as worlds:
                counts = dict.fromkeys(defenders, request.episodes or LIVE_EPISODES)
                scores.take_turns("live", worlds, scores.play_live, counts)
    return scores.finish()


def _opponent(request: Request) -> str:
    named = request.live is not None and request.live.get("campaign")
    opponent = request.attacker or (CAMPAIGN if named else LEARNED)
    if opponent == CAMPAIGN and request.live is None:
        raise InputError("--attacker campaign needs --live")
    if named and opponent != CAMPAIGN:
        raise InputError(f"--campaign does not go with --attacker {opponent}")
    return opponent


def _load(request: Request, name: str, others: tuple[str, ...]) -> Profile | Agent:
    if is_agent(name):
        return Agent(name, guarded(name))
    return request.player(name, [*others, "module:callable"], Strategy).profile()


def setting(request: Request, files: dict[str, Profile]) -> ResponseGame:
    """That of the first strategy file, changed by --model and --set."""
    if not files:
        raise InputError("baselines and agents need a game: name a strategy file beside them")
    (first, game), *others = ((name, profile.parts.game) for name, profile in files.items())
    for name, other in others:
        if _layout(other) != _layout(game):
            raise InputError(f"{name} was trained on other nodes or zones than {first}, so evaluate it by itself")
    if request.model:
        sensors, step_seconds = read_sensors(request.model, [node.name for node in game.nodes if node.role == "server"])
        game = game.hearing(sensors).model_copy(update={"step_seconds": step_seconds})
    for name in (name for name, profile in files.items() if profile.parts.game.hears_signs > game.hears_signs):
        source = request.model or first
        raise InputError(f"{name} relies on signs of a compromise, which the sensors of {source} do not give")
    constants = apply_settings({**game.constants.model_dump(), **request.settings}, Constants, _Horizon)
    return game.model_copy(update={"constants": constants})


def _layout(game: ResponseGame) -> object:
    return game.zones, [(node.name, node.role, node.zone, node.can) for node in game.nodes]
