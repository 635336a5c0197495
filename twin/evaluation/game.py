"""`twin evaluate` for the game: from the names that a user gives to duels and their files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from learners.game.model import Arena, Game, check_size
from learners.game.players import USUAL_RATE, Attacker, Defender, game_of, onlooker, seat_attacker, seat_defender
from learners.game.responses import Bounds, best_defence, exploit
from learners.game.simulator import Table
from learners.game.strategy import Strategy
from learners.observations import ObservationModel
from learners.stopping.episode import Agent
from learners.stopping.strategy import Strategy as StoppingStrategy
from twin.errors import InputError, TwinError
from twin.evaluation.common import Evaluated, Request, load_agent
from twin.evaluation.duels import CSV_HEADER, HEADER, Duel, take_turns
from twin.files import read_json, write_csv
from twin.output import table
from twin.training.common import apply_settings, read_strategy

BEST_RESPONSE = "best-response"


def evaluate(request: Request) -> Evaluated:
    opponent = request.attacker or BEST_RESPONSE
    defenders, attacker = {name: _defender(name) for name in request.strategies}, _attacker(opponent)
    game, model = setting(request, [*defenders.values(), attacker])
    duels = [duel_of(name, defender, opponent, attacker, game, model) for name, defender in defenders.items()]
    interruption: BaseException | None = None
    try:
        for duel in duels:
            duel.simulate(request.simulated_episodes, request.seed, request.progress)
        with request.worlds(model) as worlds:
            if worlds:
                take_turns(duels, "live", worlds, request.live_episodes, request.seed, request.progress)
    except (KeyboardInterrupt, TwinError) as error:
        if ("simulated" if isinstance(error, KeyboardInterrupt) else "live") not in duels[0].played:
            raise
        duels, interruption = [duel for duel in duels if duel.played], error

    cells, remarks = [row for duel in duels for row in duel.cells()], list(_remarks(duels, opponent, interruption))
    if request.csv:
        write_csv(request.csv, CSV_HEADER, (row for duel in duels for row in duel.csv_rows()))
    if request.report:
        from twin.reports.game import write_duels

        write_duels(request.report, game, model, cells, remarks)
    entries = [duel.as_json() for duel in duels]
    run = {"attacker": opponent, "seed": request.seed, "parameters": game.model_dump()}
    data = entries[0] | run | {"interrupted": interruption is not None, "strategies": entries}
    return Evaluated(data, "\n".join([table(HEADER, cells), *remarks]), interruption)


def _remarks(duels: list[Duel], opponent: str, interruption: BaseException | None) -> Iterator[str]:
    yield f"Means with 95% intervals, against the attacker {opponent}."
    yield "A guarantee is the exact mean return, in the model, against the attacker that is worst for that defender."
    if opponent == BEST_RESPONSE and "live" in duels[0].played:
        yield "The adjusted return has the same mean as the return, without the luck of the game's own coins."
    for duel in duels:
        yield from duel.remarks()
    if interruption:
        yield "Cut short: these are the episodes that had finished."


def _defender(name: str) -> Defender | Agent:
    match name:
        case "equilibrium" | "any-alert":
            return name
    return _load(name, "equilibrium or any-alert (`twin train stopping --method` makes files of other baselines)")


def _attacker(name: str) -> Attacker | Agent | None:
    """None stands for the best response to each defender."""
    match name.split("="):
        case ["best-response"]:
            return None
        case ["equilibrium"]:
            return "equilibrium"
        case ["fixed-rate", *rate] if len(rate) < 2:
            with _naming(f"--attacker {name}"):
                return float(rate[0]) if rate else USUAL_RATE
    attacker = _load(name, "best-response, equilibrium or fixed-rate=RATE")
    if isinstance(attacker, StoppingStrategy):
        raise InputError(f"{name}: a strategy of the stopping problem holds no attacker")
    return attacker


def _load(name: str, others: str) -> Strategy | StoppingStrategy | Agent:
    if not Path(name).exists():
        if ":" in name:
            return load_agent(name)
        raise InputError(f"{name}: no such file, no module:callable, and not {others}")
    strategy = read_strategy(Path(name))
    if not isinstance(strategy, Strategy | StoppingStrategy):
        raise InputError(f"{name}: only strategies of the game and of the stopping problem can play the game")
    return strategy


def setting(request: Request, players: list[object]) -> tuple[Game, ObservationModel]:
    """The world of the first game strategy, or else of the first stopping strategy, changed by --model and --set."""
    files = [player for kind in (Strategy, StoppingStrategy) for player in players if isinstance(player, kind)]
    first = next(iter(files), None)
    model = read_json(request.model, ObservationModel) if request.model else first.model if first else None
    if model is None:
        raise InputError("these players need a model: name a strategy file beside them, or give --model")
    if any(file.model.features != model.features for file in files):
        raise InputError("a strategy observes other features than this run's model, so evaluate it by itself")
    game = apply_settings({**(game_of(first) if first else {}), **request.settings}, Game)
    with _naming(str(request.model or "the strategy's model")):
        check_size(game, model.bins)
    return game, model


def duel_of(
    name: str,
    defender: Defender | Agent,
    opponent: str,
    attacker: Attacker | Agent | None,
    game: Game,
    model: ObservationModel,
) -> Duel:
    with _naming(name):
        arena, seated = (Arena(game, model), None) if callable(defender) else seat_defender(game, model, defender)
    worst = exploit(arena, seated) if seated else None
    if attacker is None:
        if not (seated and worst):
            raise InputError(f"{name}: your own agent has no computable best response; try --attacker equilibrium")
        return Duel(name, Table(arena, seated, worst.attacker), exploit=worst)
    with _naming(f"--attacker {opponent}"):
        # An agent replaces the attacker's choices, and leaves a defending agent's filter to assume the usual rate.
        attacking = seat_attacker(arena, USUAL_RATE if callable(attacker) else attacker)
    agents = defender if callable(defender) else None, attacker if callable(attacker) else None
    gap = Bounds(worst.value, best_defence(arena, attacking)).exploitability if worst and not any(agents) else None
    return Duel(name, Table(arena, seated or onlooker(arena, attacking), attacking), agents, worst, gap)


@contextmanager
def _naming(source: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None
