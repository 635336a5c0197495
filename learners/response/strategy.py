"""Both sides' strategies for every sub-game: as arrays, and as the strategy file."""

import json
from dataclasses import dataclass
from functools import reduce
from math import isqrt
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, PlainSerializer, WrapValidator, model_validator

from learners.arrays import Floats
from learners.observations import Record
from learners.response.grid import Filter, beliefs, filtering
from learners.response.model import ATTACKS, RESPONSES, STATES, ResponseGame
from learners.response.rules import Decomposition, Rules
from learners.strategy_file import StrategyFile

WHOLE = 10_000
Weight = Annotated[int, Field(ge=0, le=WHOLE)]
# A table may also come as the text that `tables_as_text` leaves.
_READ = WrapValidator(lambda table, as_lists: table if isinstance(table, str) else as_lists(table))
_WRITTEN = PlainSerializer(lambda table: json.loads(f"[{table}]") if isinstance(table, str) else table)


class Pair(NamedTuple):
    defend: Floats
    """[mode, point, response]: chances."""
    attack: Floats
    """[mode, point, state, attack]: chances. The defender's filter assumes them too."""

    @classmethod
    def waiting(cls, rules: Rules, side: int) -> Self:
        points = len(rules.after), side**2
        defend, attack = np.zeros((*points, len(RESPONSES))), np.zeros((*points, len(STATES), len(ATTACKS)))
        defend[..., 0] = attack[..., 0] = 1
        return cls(defend, attack)

    @property
    def side(self) -> int:
        return isqrt(self.defend.shape[1])

    def filter(self, rules: Rules, doubt: float) -> Filter:
        return filtering(rules, beliefs(self.side), self.attack, doubt)

    def rounded(self) -> Pair:
        """Chances that a file holds exactly, so that bounds are those of the strategy written."""
        return Pair(*(np.diff(np.rint(table.cumsum(axis=-1) * WHOLE), prepend=0) / WHOLE for table in self))


@dataclass(frozen=True)
class Profile:
    parts: Decomposition
    pairs: list[Pair]
    """One for each kind of sub-game."""
    doubt: float = 0.0


class Plan(Record):
    """A `Pair` in ten-thousandths, for the servers that share a sub-game."""

    nodes: list[str]
    lower: float
    upper: float
    defend: Annotated[list[list[list[Weight]]], _READ, _WRITTEN]
    attack: Annotated[list[list[list[list[Weight]]]], _READ, _WRITTEN]

    @classmethod
    def of(cls, nodes: list[str], lower: float, upper: float, pair: Pair) -> Plan:
        defend, attack = (np.rint(table * WHOLE).astype(int).tolist() for table in pair)
        return cls.model_construct(nodes=nodes, lower=lower, upper=upper, defend=defend, attack=attack)

    def pair(self, rules: Rules, side: int) -> Pair:
        blanks = Pair.waiting(rules, side)
        pair = Pair(_array(self.defend, blanks.defend.shape) / WHOLE, _array(self.attack, blanks.attack.shape) / WHOLE)
        allowed = rules.may_respond, rules.may_attack[:, None, None]
        for name, table, blank, may in zip(pair._fields, pair, blanks, allowed, strict=True):
            if table.shape != blank.shape:
                raise ValueError(f"{name} of {self.nodes[0]} needs the shape {blank.shape}")
            if np.abs(table.sum(axis=-1) - 1).max() > 1e-9 or (table * ~may).any():
                raise ValueError(f"{name} of {self.nodes[0]}: each row shares {WHOLE} among the possible moves")
        return pair


def _array(table: object, shape: tuple[int, ...]) -> np.ndarray:
    """Text is read only if its brackets and commas are those of `shape`."""
    if not isinstance(table, str):
        return np.array(table)
    outline = reduce(lambda inner, count: f"[{','.join([inner] * count)}]", reversed(shape), "")
    if table.encode().translate(None, b"0123456789") != outline[1:-1].encode():
        return np.empty(0)
    return np.fromstring(table.encode().translate(None, b"[]"), np.int64, sep=",").reshape(shape)


class Strategy(StrategyFile):
    problem: Literal["response"] = "response"
    game: ResponseGame
    grid: int = Field(ge=2, le=101, description="Points along each side of the grid of beliefs")
    doubt: float = Field(ge=0, le=0.5)
    plans: list[Plan]

    @model_validator(mode="after")
    def _playable(self) -> Self:
        self.profile()
        return self

    def profile(self) -> Profile:
        parts = Decomposition(self.game)
        if [plan.nodes for plan in self.plans] != parts.members():
            raise ValueError("plans needs one entry for each set of servers with the same sub-game, in their order")
        pairs = [plan.pair(rules, self.grid) for plan, rules in zip(self.plans, parts.rules, strict=True)]
        return Profile(parts, pairs, self.doubt)
