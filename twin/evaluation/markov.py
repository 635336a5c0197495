"""`twin evaluate` for the Markov game: players of one side, on the same episodes, against one opponent."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from learners.markov.game import GAMES, Game, Side
from learners.markov.matches import MODES, OTHER, Matches, measure
from learners.markov.priors import PLAYERS
from learners.markov.strategy import Player, Strategy, seat
from learners.progress import Progress
from learners.rl.policy import Policy
from twin.errors import InputError, naming
from twin.evaluation.common import Evaluated, Request
from twin.evaluation.scores import Outcomes, Played, Scores
from twin.training.common import apply_settings
from twin.training.markov_files import read_game, read_player

_BOUNDS = {"env1": "0.8", "env2": "0.70 to 0.75"}


def is_scripted(name: str) -> bool:
    """Such players need no strategy file beside them."""
    return any(name in names for names in PLAYERS.values())


def evaluate(request: Request) -> Evaluated:
    if request.live is not None:
        raise InputError("--live: the Markov game is an abstract model, and has no live twin")
    game, side, opponent_name, opponent = _setting(request)
    policies = {
        name: seat(read_player(name, game, side, request.settings, request.already_read.get(name)), game, side)
        for name in request.strategies
    }
    matches = Matches(game, side, seat(opponent, game, OTHER[side]))

    def run(policy: Policy, mode: str, episodes: int, progress: Progress) -> Outcomes:
        each = measure(matches, policy, episodes, request.seed, mode)
        return {"return": each.returns, "won": each.won.astype(int), "rounds": each.rounds, "steps": each.rounds}

    scores = Wins(request, game, side, opponent_name, opponent)
    with scores.keeping():
        for name, policy in policies.items():
            for mode in ["scripted"] if name in PLAYERS[side] else dict.fromkeys([policy.mode, *MODES]):
                scores.simulate(name, partial(run, policy, mode), request.simulated_episodes, mode)
    return scores.finish()


@dataclass
class Wins(Scores):
    """In place of worlds it has ways to play, of which a policy's own comes first."""

    game: Game
    side: Side
    opponent_name: str
    opponent: Player
    problem = "markov"
    columns = ("return", "won", "rounds")
    worlds_are = "play"

    def entry(self, name: str) -> dict[str, object]:
        ways = {mode: self.as_json(played) for mode, played in self.played[name].items()}
        own = next(iter(ways))
        return ways[own] | {"play": own} | {mode: ways.get(mode, ways.get("scripted")) for mode in MODES}

    def setting(self) -> dict[str, object]:
        return {"side": self.side, "opponent": self.opponent_name, "parameters": self.game.model_dump()}

    def figures(self, played: Played) -> dict[str, object]:
        return {"win_probability": (won := played.mean("won")).mean, "win_ci95": won.ci95}

    def cells(self, played: Played) -> Mapping[str, str]:
        means = {"return": f"{played.mean():.3f}", "win probability": f"{played.mean('won'):.3f}"}
        return means | {"rounds": f"{played['rounds'].mean():.1f}"}

    def remarks(self) -> Iterator[str]:
        yield f"The {self.side}'s means with 95% intervals, against {self.opponent_name}."
        yield from bound(self.game, self.side, self.opponent)


def bound(game: Game, side: Side, opponent: Player) -> Iterator[str]:
    """A remark, where the thesis has a bound for this match."""
    for name, known in GAMES.items():
        if (side, opponent) == ("attacker", "minimal") and dict(game) | {"layout_seed": 0} == dict(known):
            yield f"The thesis bounds the attacker's win probability on {name} at {_BOUNDS[name]}."


def _setting(request: Request) -> tuple[Game, Side, str, Player]:
    """The game, side and opponent of the first strategy file, changed by --model, --attacker and --set."""
    files = [name for name in [*request.strategies, request.attacker or ""] if Path(name).is_file()]
    first = request.strategy(files[0]) if files else None
    if isinstance(first, Strategy):
        game, side, opponent = first.parameters, first.side, first.opponent
    else:
        side = "defender" if "minimal" in request.strategies else "attacker"
        game, opponent = read_game(request.model), PLAYERS[OTHER[side]][0]
    if request.attacker and all(map(is_scripted, request.strategies)):
        side = "defender"
    if first and request.model:
        game = read_game(request.model).laid_out(game.layout_seed)
    settings = dict(request.settings)
    if request.attacker and (side == "attacker" or "opponent" in settings):
        raise InputError("--attacker names a defender's opponent, in place of --set opponent=NAME")
    name = settings.pop("opponent", request.attacker)
    game = apply_settings({**dict(game), **settings}, Game)
    if name:
        return game, side, name, read_player(name, game, OTHER[side], settings, request.already_read.get(name))
    with naming("the strategy's opponent"):
        seat(opponent, game, OTHER[side])
    return game, side, opponent if isinstance(opponent, str) else "the opponent that it learned against", opponent
