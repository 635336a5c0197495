"""`twin evaluate` for the game: from the names that a user gives to duels."""

from collections.abc import Mapping

from learners.game.model import Arena, Game, check_size
from learners.game.players import USUAL_RATE, Attacker, Defender, game_of, onlooker, seat_attacker, seat_defender
from learners.game.responses import Bounds, best_defence, exploit
from learners.game.simulator import Table
from learners.game.strategy import Strategy
from learners.observations import ObservationModel
from learners.stopping.episode import Agent
from learners.stopping.strategy import Strategy as StoppingStrategy
from twin.errors import InputError, naming
from twin.evaluation.agents import is_agent, load_agent
from twin.evaluation.common import Evaluated, Request
from twin.evaluation.duels import BEST_RESPONSE, Duel, Duels
from twin.training.common import apply_settings


def evaluate(request: Request) -> Evaluated:
    opponent = request.attacker or BEST_RESPONSE
    defenders, attacker = {name: _defender(request, name) for name in request.strategies}, _attacker(request, opponent)
    game, model = setting(request, {**defenders, f"--attacker {opponent}": attacker})
    duels = {name: duel_of(name, defender, opponent, attacker, game, model) for name, defender in defenders.items()}
    scores = Duels(request, duels, opponent, game, model)
    scores.play()
    return scores.finish()


def _defender(request: Request, name: str) -> Defender | Agent:
    match name:
        case "equilibrium" | "any-alert":
            return name
    return _load(
        request, name, "equilibrium, any-alert", "other baselines as files from `twin train stopping --method`"
    )


def _attacker(request: Request, name: str) -> Attacker | Agent | None:
    """None stands for the best response to each defender."""
    match name.split("="):
        case ["best-response"]:
            return None
        case ["equilibrium"]:
            return "equilibrium"
        case ["fixed-rate", *rate] if len(rate) < 2:
            with naming(f"--attacker {name}"):
                return float(rate[0]) if rate else USUAL_RATE
    attacker = _load(request, name, "best-response, equilibrium, fixed-rate=RATE")
    if isinstance(attacker, StoppingStrategy):
        raise InputError(f"{name}: a strategy of the stopping problem holds no attacker")
    return attacker


def _load(request: Request, name: str, *others: str) -> Strategy | StoppingStrategy | Agent:
    kinds: tuple[type[Strategy | StoppingStrategy], ...] = Strategy, StoppingStrategy
    return load_agent(name) if is_agent(name) else request.player(name, ["module:callable", *others], *kinds)


def setting(request: Request, players: Mapping[str, object]) -> tuple[Game, ObservationModel]:
    """The world of the first game strategy, or else of the first stopping strategy, changed by --model and --set."""
    kinds = Strategy, StoppingStrategy
    files = {name: player for kind in kinds for name, player in players.items() if isinstance(player, kind)}
    model = request.observation_model({name: file.model for name, file in files.items()})
    first = next(iter(files.values()), None)
    game = apply_settings({**(game_of(first) if first else {}), **request.settings}, Game)
    with naming(request.model or "the strategy's model"):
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
    with naming(name):
        arena, seated = (Arena(game, model), None) if callable(defender) else seat_defender(game, model, defender)
    worst = exploit(arena, seated) if seated else None
    if attacker is None:
        if not (seated and worst):
            raise InputError(f"{name}: your own agent has no computable best response; try --attacker equilibrium")
        return Duel(Table(arena, seated, worst.attacker), exploit=worst)
    with naming(f"--attacker {opponent}"):
        # An agent replaces the attacker's choices, and leaves a defending agent's filter to assume the usual rate.
        attacking = seat_attacker(arena, USUAL_RATE if callable(attacker) else attacker)
    agents = defender if callable(defender) else None, attacker if callable(attacker) else None
    gap = Bounds(worst.value, best_defence(arena, attacking)).exploitability if worst and not any(agents) else None
    return Duel(Table(arena, seated or onlooker(arena, attacking), attacking), agents, worst, gap)
