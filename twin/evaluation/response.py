"""`twin evaluate` for the response game: from the names that a user gives to matches and their files."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from math import ceil, log
from pathlib import Path

from pydantic import Field

from learners.observations import Record
from learners.response import players
from learners.response.baselines import BASELINES, baseline
from learners.response.model import Constants, ResponseGame
from learners.response.rules import Decomposition
from learners.response.simulator import board_of
from learners.response.strategy import Profile, Strategy
from learners.response.world import ResponseWorld
from learners.threads import in_turns
from twin.errors import InputError, TwinError
from twin.evaluation.common import Evaluated, Request, guarded
from twin.evaluation.response_matches import CSV_HEADER, HEADER, Agent, Batch, Match, Played
from twin.files import write_csv
from twin.output import table
from twin.training.common import apply_settings, read_strategy
from twin.training.response import read_sensors

LEARNED, BEST_RESPONSE, CAMPAIGN = ATTACKERS = "learned", "best-response", "campaign"
LIVE_EPISODES, AGENT_EPISODES = 5, 1000
LIVE_TAIL, SIMULATED_TAIL = 0.043, 1e-4
"""The share of the discounted weight that lies past the default horizon: 30 and 88 steps at a gamma of 0.9."""


class _Horizon(Record):
    horizon: int | None = Field(None, ge=1, le=10_000)


def evaluate(request: Request) -> Evaluated:
    opponent = _opponent(request)
    defenders = {name: name if name in BASELINES else _load(name, BASELINES) for name in request.strategies}
    files = {name: defender for name, defender in defenders.items() if isinstance(defender, Profile)}
    rival = opponent if opponent in ATTACKERS else _load(opponent, ATTACKERS)
    if isinstance(rival, Profile):
        files[opponent] = rival
    agents = [each for each in (*defenders.values(), rival) if isinstance(each, Agent)]
    if agents and opponent == BEST_RESPONSE:
        raise InputError(f"{agents[0].name} has no computable best response; name another --attacker")
    episodes = request.simulated_episodes
    if agents and (request.live is not None or not request.episodes):
        episodes = AGENT_EPISODES
    game = _game(request, files)
    parts, tail = Decomposition(game), SIMULATED_TAIL if request.live is None else LIVE_TAIL
    horizon = apply_settings(request.settings, _Horizon, Constants).horizon or ceil(log(tail, game.constants.gamma))
    first = next(iter(files.values()))
    board, learned = board_of(parts), players.attacker(files.get(opponent, first))

    matches: list[Match] = []
    interruption: BaseException | None = None
    try:
        for name, given in defenders.items():
            own = {side: each for side, each in (("defender", given), ("attacker", rival)) if isinstance(each, Agent)}
            if isinstance(given, Agent):  # It sees the beliefs of the first strategy's filter.
                defender, guarantee, worst = players.defender(first), None, learned
            else:
                defender = players.defender(baseline(given, game) if isinstance(given, str) else given)
                guarantee, worst = players.worst_attacker(parts, defender)
            attacker = worst if opponent == BEST_RESPONSE else learned
            match = Match(name, parts, board, horizon, defender, attacker, guarantee, own)
            match.simulate(episodes, request.seed, partial(request.progress, f"simulating {name}"))
            matches.append(match)
        if request.live is not None:
            from twin.response.world import live_worlds

            with live_worlds(game, request) as worlds:
                _take_turns(matches, worlds, request, opponent == CAMPAIGN)
    except (KeyboardInterrupt, TwinError) as error:
        if not matches or not (isinstance(error, KeyboardInterrupt) or "live" in matches[0].played):
            raise
        interruption = error

    attackers = {"simulated": LEARNED if opponent == CAMPAIGN else opponent, "live": opponent}
    cells = [row for match in matches for row in match.cells(matches[0])]
    remarks = list(_remarks(matches, opponent, interruption))
    if request.csv:
        write_csv(request.csv, CSV_HEADER, (row for match in matches for row in match.csv_rows()))
    if request.report:
        from twin.reports.response import write_matches

        write_matches(request.report, matches, files, cells, remarks)
    entries = [match.as_json(matches[0], attackers) for match in matches]
    run = {"seed": request.seed, "horizon": horizon, "parameters": game.constants.model_dump()}
    data = entries[0] | run | {"interrupted": interruption is not None, "strategies": entries}
    return Evaluated(data, "\n".join([table(HEADER, cells), *remarks]), interruption)


def _take_turns(matches: list[Match], worlds: Sequence[ResponseWorld], request: Request, campaign: bool) -> None:
    """Taking turns shares any drift of the twin evenly, wherever the run is cut short."""

    def play(world: ResponseWorld, turn: tuple[int, Match]) -> Batch:
        index, match = turn
        return match.play(None if campaign else match.attacker, world, request.seed, index)

    turns = list(product(range(request.episodes or LIVE_EPISODES), matches))
    request.progress("live episodes", 0, len(turns))
    for done, ((_, match), batch, seconds) in enumerate(in_turns(worlds, turns, play), 1):
        played = match.played.setdefault("live", Played())
        played.batches.append(batch)
        played.seconds += seconds
        request.progress("live episodes", done, len(turns))


def _opponent(request: Request) -> str:
    named = request.live is not None and request.live.get("campaign")
    opponent = request.attacker or (CAMPAIGN if named else LEARNED)
    if opponent == CAMPAIGN and request.live is None:
        raise InputError("--attacker campaign needs --live")
    if named and opponent != CAMPAIGN:
        raise InputError(f"--campaign does not go with --attacker {opponent}")
    return opponent


def _load(name: str, others: tuple[str, ...]) -> Profile | Agent:
    if not Path(name).exists():
        if ":" in name:
            return Agent(name, guarded(name))
        raise InputError(f"{name}: no such file, no module:callable, and not one of {', '.join(others)}")
    strategy = read_strategy(Path(name))
    if not isinstance(strategy, Strategy):
        raise InputError(f"{name}: not a strategy of the response game")
    return strategy.profile()


def _game(request: Request, files: dict[str, Profile]) -> ResponseGame:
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


def _remarks(matches: list[Match], opponent: str, interruption: BaseException | None) -> Iterator[str]:
    against = "the campaign live, and the learned attacker in the simulator" if opponent == CAMPAIGN else opponent
    against = {LEARNED: "the learned attacker", BEST_RESPONSE: "each defender's worst attacker"}.get(opponent, against)
    yield f"Discounted returns of {matches[0].horizon} steps, with 95% intervals, against {against}."
    yield "Behind is the first strategy's return less this one's, in the same episodes."
    yield "A guarantee holds in the model against every attacker, over an endless game."
    yield (
        "Per episode: steps of compromised servers in service, steps of nodes cut off, and responses. "
        "Served is the share of real clients' requests that were answered."
    )
    for match in matches:
        if (live := match.played.get("live")) and (lost := live.column("incomplete")).any():
            steps = len(lost) * match.horizon
            yield f"{match.name}, live: {lost.sum():.0f} of {steps} steps were incomplete and gave no evidence."
    if interruption:
        yield "Cut short: these are the episodes that had finished."
