"""`twin evaluate` for the Markov game: players of one side, on the same episodes, against one opponent."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from learners.markov.game import GAMES, Game, Side
from learners.markov.matches import MODES, OTHER, Matches, Outcomes, measure
from learners.markov.priors import PLAYERS
from learners.markov.strategy import Player, Strategy, seat
from twin.errors import InputError
from twin.evaluation.common import Evaluated, Request
from twin.evaluation.intervals import interval
from twin.files import write_csv
from twin.output import table
from twin.training.common import apply_settings, read_strategy
from twin.training.markov import naming, read_game, read_player

HEADER = ("strategy", "play", "episodes", "return", "win probability", "rounds")
CSV_HEADER = ("strategy", "play", "episode", "return", "won", "rounds")
_BOUNDS = {"env1": "0.8", "env2": "0.70 to 0.75"}


@dataclass(frozen=True)
class Played:
    name: str
    mode: str
    outcomes: Outcomes
    seconds: float

    def as_json(self) -> dict[str, Any]:
        returns, won = interval(self.outcomes.returns), interval(self.outcomes.won)
        wins = {"win_probability": won.mean, "win_ci95": won.ci95}
        counts = {"episodes": len(self.outcomes.won), "steps": int(self.outcomes.rounds.sum()), "seconds": self.seconds}
        return returns.as_json() | wins | counts

    def cells(self) -> list[str]:
        means = map(interval, (self.outcomes.returns, self.outcomes.won))
        shown = [f"{each.mean:z.3f}" + (f" ± {each.margin:.3f}" if each.margin else "") for each in means]
        return [self.name, self.mode, str(len(self.outcomes.won)), *shown, f"{self.outcomes.rounds.mean():.1f}"]

    def csv_rows(self) -> Iterator[list[object]]:
        columns = self.outcomes.returns.tolist(), self.outcomes.won.astype(int).tolist(), self.outcomes.rounds.tolist()
        return ([self.name, self.mode, episode, *row] for episode, row in enumerate(zip(*columns, strict=True)))


def evaluate(request: Request) -> Evaluated:
    if request.live:
        raise InputError("--live: the Markov game is an abstract model, and has no live twin")
    game, side, opponent_name, opponent = _setting(request)
    policies = {name: seat(read_player(name, game, side, request.settings), game, side) for name in request.strategies}
    matches = Matches(game, side, seat(opponent, game, OTHER[side]))
    played: list[Played] = []
    entries: list[dict[str, Any]] = []
    interruption = None
    try:
        for name, policy in policies.items():
            ways = {}
            for mode in ["scripted"] if name in PLAYERS[side] else MODES:
                measure(matches, policy, 1, 0, mode)  # Loading compiled code is not playing.
                started = time.perf_counter()
                outcomes = measure(matches, policy, request.simulated_episodes, request.seed, mode)
                ways[mode] = Played(name, mode, outcomes, time.perf_counter() - started)
            own = ways.get("scripted") or ways[policy.mode]
            both = {mode: ways.get(mode, own).as_json() for mode in MODES}
            entries.append({"strategy": name, "play": own.mode, **own.as_json(), **both})
            played += ways.values()
    except KeyboardInterrupt as error:
        if not entries:
            raise
        interruption = error

    cells = [each.cells() for each in played]
    remarks = [f"The {side}'s means with 95% intervals, against {opponent_name}.", *bound(game, side, opponent)]
    remarks += ["Cut short: these strategies had finished."] if interruption else []
    if request.csv:
        write_csv(request.csv, CSV_HEADER, (row for each in played for row in each.csv_rows()))
    if request.report:
        from twin.reports.markov import write_players

        write_players(request.report, game, cells, remarks)
    run = {"side": side, "opponent": opponent_name, "seed": request.seed, "parameters": game.model_dump()}
    data = entries[0] | run | {"interrupted": interruption is not None, "strategies": entries}
    return Evaluated(data, "\n".join([table(HEADER, cells), *remarks]), interruption)


def bound(game: Game, side: Side, opponent: Player) -> Iterator[str]:
    """A remark, where the thesis has a bound for this match."""
    for name, known in GAMES.items():
        if (side, opponent) == ("attacker", "minimal") and dict(game) | {"layout_seed": 0} == dict(known):
            yield f"The thesis bounds the attacker's win probability on {name} at {_BOUNDS[name]}."


def _setting(request: Request) -> tuple[Game, Side, str, Player]:
    """The game, side and opponent of the first strategy file, changed by --model, --attacker and --set."""
    files = [Path(name) for name in request.strategies if Path(name).is_file()]
    first = read_strategy(files[0]) if files else None
    if isinstance(first, Strategy):
        game, side, opponent = first.parameters, first.side, first.opponent
    else:
        side = "defender" if "minimal" in request.strategies else "attacker"
        game, opponent = read_game(request.model), PLAYERS[OTHER[side]][0]
    if first and request.model:
        game = read_game(request.model).laid_out(game.layout_seed)
    settings = dict(request.settings)
    if request.attacker and (side == "attacker" or "opponent" in settings):
        raise InputError("--attacker names a defender's opponent, in place of --set opponent=NAME")
    name = settings.pop("opponent", request.attacker)
    game = apply_settings({**dict(game), **settings}, Game)
    if name:
        return game, side, name, read_player(name, game, OTHER[side], settings)
    with naming("the strategy's opponent"):
        seat(opponent, game, OTHER[side])
    return game, side, opponent if isinstance(opponent, str) else "the opponent that it learned against", opponent
