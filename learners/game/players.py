"""From what a user names (a strategy, a baseline, a rate) to the controller that plays it."""

from typing import Literal

import numpy as np

from learners.arrays import Floats
from learners.belief import DOUBT
from learners.game.controllers import Controller, filtering_attacker, filtering_defender, forecasts
from learners.game.exact import solve
from learners.game.model import Arena, Game
from learners.game.strategy import MAX_NODES, Strategy
from learners.grids import belief_grid
from learners.observations import MAX_ALERTS, ObservationModel
from learners.stopping.rules import Rule
from learners.stopping.strategy import Strategy as StoppingStrategy

Defender = Strategy | StoppingStrategy | Literal["equilibrium", "any-alert"]
Attacker = Strategy | Literal["equilibrium"] | float
"""A number is an attacker that starts with that chance in every step, and never aborts."""
USUAL_RATE = 0.05


def game_of(strategy: Strategy | StoppingStrategy) -> dict[str, object]:
    """The settings that a strategy brings along. Of the stopping problem's, only the stops mean the same here."""
    return strategy.parameters.model_dump(include=None if isinstance(strategy, Strategy) else {"stops"})


def seat_defender(game: Game, model: ObservationModel, player: Defender) -> tuple[Arena, Controller]:
    """The arena has the model's bins, split wherever this defender tells alert counts apart."""
    if player == "equilibrium":
        arena = Arena(game, model)
        return arena, solve(arena).defender(arena)
    if player == "any-alert":
        return _counting(game, model, Rule.at("alerts", [1] * game.stops))
    _check_stops(game, player)
    if isinstance(player, StoppingStrategy) and player.rule.statistic == "alerts":
        return _counting(game, model, player.rule)
    arena = Arena(game, model, player.model.lower_ends)
    if isinstance(player, Strategy):
        return arena, player.tables.pair().defender(arena, player.model)
    if player.rule.statistic == "intrusion":
        raise ValueError("a defender of the game cannot see the intrusion")
    return arena, _timing(arena, player.rule) if player.rule.statistic == "step" else _filtering(arena, player)


def seat_attacker(arena: Arena, player: Attacker) -> Controller:
    if player == "equilibrium":
        return solve(arena).attacker(arena)
    if isinstance(player, Strategy):
        _check_stops(arena.game, player)
        return player.tables.pair().attacker(arena)
    if not 0 <= player <= 1:
        raise ValueError(f"an attacker's rate is a chance per step, from 0 to 1, not {player}")
    grid = belief_grid(201)
    return filtering_attacker(arena, grid, np.tile([player, 0.0], (arena.stops + 1, len(grid), 1)))


def onlooker(arena: Arena, attacker: Controller) -> Controller:
    """A defender that never stops, but keeps the belief against this attacker for an agent to act on."""
    forecast = forecasts(arena, attacker.beliefs, attacker.stop)
    return filtering_defender(arena, attacker.beliefs, np.zeros_like(forecast), forecast)


def _check_stops(game: Game, strategy: Strategy | StoppingStrategy) -> None:
    if strategy.parameters.stops != game.stops:
        raise ValueError(f"made for {strategy.parameters.stops} stops, but this game has {game.stops}")


def _filtering(arena: Arena, strategy: StoppingStrategy) -> Controller:
    """A rule on the belief or on CUSUM. A node on each side of every switch keeps rounding from crossing one."""
    switches = _switches(strategy.rule, DOUBT, 1)
    odds = np.exp(np.linspace(-12, 18, 401))
    grid = np.unique([0, 1, *odds / (1 + odds), *switches, *np.nextafter(switches, 0)])
    forecast = (
        np.maximum(grid, 0.5) if strategy.rule.statistic == "cusum" else 1 - (1 - grid) * (1 - strategy.parameters.p)
    )
    stop = _stops(strategy.rule, np.minimum(grid, 1 - DOUBT))
    return filtering_defender(arena, grid, stop, np.tile(forecast, (len(stop), 1)), strategy.model)


def _counting(game: Game, model: ObservationModel, rule: Rule) -> tuple[Arena, Controller]:
    """A node is a range of alert counts. With no observation it stays, which is not a fall back to quiet."""
    lows = np.unique(np.ceil([0, 1, *_switches(rule, 0, MAX_ALERTS)])).astype(np.int64)
    arena = Arena(game, model, lows.tolist())
    successor = np.tile(np.arange(len(lows))[:, None], len(arena.edges) + 1)
    successor[:, :-1] = np.searchsorted(lows, arena.edges, "right") - 1
    return arena, _unfiltered(
        _stops(rule, lows.astype(float)), np.arange(len(lows), dtype=float), successor.astype(float)
    )


def _timing(arena: Arena, rule: Rule) -> Controller:
    last = int(np.ceil(_switches(rule, 0, np.inf).max(initial=1)))
    if last >= MAX_NODES:
        raise ValueError(f"a timer that counts to {last} is past the game's limit of {MAX_NODES} steps")
    steps = np.arange(last + 1.0)
    return _unfiltered(_stops(rule, steps), np.minimum(steps + 1, last), np.tile(steps[:, None], len(arena.edges) + 1))


def _unfiltered(stop: Floats, forecast: Floats, successor: Floats) -> Controller:
    forecast, successor = (np.array([table] * len(stop))[..., None].copy() for table in (forecast, successor))
    return Controller(np.zeros(stop.shape[1]), stop[..., None].copy(), forecast, successor)


def _switches(rule: Rule, low: float, high: float) -> Floats:
    switches = np.unique([value for values in rule.switches for value in values if low < value < high])
    if len(switches) > MAX_NODES // 4:
        raise ValueError(f"{len(switches)} switches are past the game's limit of {MAX_NODES // 4}")
    return switches


def _stops(rule: Rule, values: Floats) -> Floats:
    return np.array([np.searchsorted(switches, values, "right") % 2 for switches in ([], *rule.switches)], float)
