"""The games, players and priors of the Markov game, from the names that a user gives."""

from collections.abc import Mapping
from pathlib import Path

from numpy.typing import ArrayLike
from pydantic import BaseModel

from learners.markov.game import GAMES, Game, Side
from learners.markov.priors import PLAYERS, PRIORS, named_prior
from learners.markov.strategy import Player, Strategy, seat
from learners.rl.arena import Observations
from learners.rl.run import Prior
from twin.errors import InputError, naming
from twin.evaluation.agents import load_callable
from twin.files import exists, is_file
from twin.topology.document import Document, unknown, validated
from twin.training.common import read_strategy


def read_game(source: Path | str | None) -> Game:
    """`source` is env1, env2 or a YAML file."""
    if source is None:
        raise InputError("name a game: env1, env2 or a YAML file")
    if str(source) in GAMES and not Path(source).is_file():
        return GAMES[str(source)]
    if not exists(Path(source)) or Path(source).is_dir():
        raise InputError(f"{source}: no such file, and {unknown('game', str(source), list(GAMES))}")
    return _read_yaml(Path(source), Game)


def read_player(name: str, game: Game, side: Side, settings: Mapping[str, object], read: object = None) -> Player:
    """A scripted player, or the policy in a strategy file, whose strategy may have been `read` before."""
    if name in PLAYERS[side]:
        return name
    if not is_file(Path(name)):
        raise InputError(f"{name}: no such file, and {unknown(side, name, PLAYERS[side])}")
    strategy = read or read_strategy(Path(name))
    if not isinstance(strategy, Strategy) or strategy.side != side:
        raise InputError(f"{name}: not a strategy for the {side} of the Markov game")
    with naming(name):
        seat(strategy.policy, game, side)
    own = strategy.parameters
    if own.layout == game.layout == "fixed" and own.layout_seed != game.layout_seed and "layout_seed" not in settings:
        seeds = f"layout {own.layout_seed}, and this is layout {game.layout_seed}"
        raise InputError(f"{name}: was learned on {seeds}; choose one with --set layout_seed=N")
    return strategy.policy


def read_prior(name: str, game: Game, side: Side) -> Prior:
    if name in PRIORS[side]:
        return named_prior(name, game, side)
    if is_file(Path(name)):
        return _read_yaml(Path(name), Prior)
    if ":" not in name:
        raise InputError(f"--set prior: no such file, and for the {side} an {unknown('prior', name, PRIORS[side])}")
    own = load_callable(name)
    prior = own if isinstance(own, Prior) else Prior.model_construct(mean=own if callable(own) else lambda _: own)
    if not callable(guess := prior.mean):
        return prior

    def checked(observations: Observations) -> ArrayLike:
        try:
            return guess(observations)
        except Exception as error:  # The user's own code.
            raise ValueError(repr(error)) from None

    return prior.model_copy(update={"mean": checked})


def _read_yaml[Model: BaseModel](path: Path, model: type[Model]) -> Model:
    document = Document(path)
    with document.located():
        return validated(model, {key: value for key, value in document.data.items() if value is not None})
