"""The strategy file of a POMDP. Compiled code trusts its indices, so all of them are checked here."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from learners.observations import Record
from learners.pomdp.despot import Despot
from learners.pomdp.model import MAX_ENTRIES, MAX_REWARD, Controller, Pomdp, Rows
from learners.strategy_file import StrategyFile

Indices = list[Annotated[int, Field(ge=0, le=2**31)]]
Chances = list[Annotated[float, Field(ge=0, le=1.000001)]]


class Parameters(Record):
    gamma: float = Field(ge=0, le=1)
    horizon: int | None = Field(None, ge=1, le=MAX_ENTRIES)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.gamma == 1 and not self.horizon:
            raise ValueError("a discount of 1, or none, needs --set horizon=STEPS, or a lower one by --set gamma=0.95")
        return self

    def applied(self, model: Pomdp) -> Pomdp:
        model = model.discounted(self.gamma)
        return model.within(self.horizon) if self.horizon else model


class StoredRows(Record):
    cuts: Indices
    columns: Indices
    chances: Chances

    def rows(self, height: int, width: int) -> Rows:
        rows = Rows(np.array(self.cuts, np.int64), np.array(self.columns, np.int64), np.array(self.chances, float))
        ends = [0, len(self.columns), len(self.chances)]
        whole = len(self.cuts) == height + 1 and [self.cuts[0], self.cuts[-1], self.cuts[-1]] == ends
        if not (whole and np.diff(rows.cuts).min() > 0 and rows.columns.max() < width):
            raise ValueError(f"expected a sparse matrix of {height} rows and {width} columns")
        if abs(np.add.reduceat(rows.chances, rows.cuts[:-1]) - 1).max() > 1e-6:
            raise ValueError("a row of probabilities does not add up to 1")
        return rows


class StoredModel(Record):
    states: list[str] = Field(min_length=1)
    actions: list[str] = Field(min_length=1)
    observations: list[str] = Field(min_length=1)
    moves: StoredRows
    signals: StoredRows
    rewards: list[Annotated[float, Field(ge=-2 * MAX_REWARD, le=2 * MAX_REWARD)]]
    start: Chances

    @staticmethod
    def of(model: Pomdp, names: dict[str, list[str]]) -> StoredModel:
        moves, signals = ({key: part.tolist() for key, part in rows._asdict().items()} for rows in model[:2])
        lists = {"rewards": model.rewards.ravel().tolist(), "start": model.start.tolist()}
        return StoredModel.model_validate({"moves": moves, "signals": signals, **names, **lists})

    def pomdp(self) -> Pomdp:
        """Not yet discounted."""
        states, seen, rows = len(self.states), len(self.observations), len(self.states) * len(self.actions)
        if len(self.rewards) != rows or len(self.start) != states or abs(sum(self.start) - 1) > 1e-8:
            raise ValueError("the rewards or the start do not fit the states and actions")
        arrays = np.reshape(self.rewards, (-1, states)), np.array(self.start)
        return Pomdp(self.moves.rows(rows, states), self.signals.rows(rows, seen), *arrays, seen, 1.0, np.inf)


class StoredController(Record):
    actions: Indices = Field(min_length=1)
    next: list[Indices]

    @staticmethod
    def of(controller: Controller) -> StoredController:
        return StoredController(actions=controller.actions.tolist(), next=controller.next.tolist())

    def check(self, actions: int, observations: int) -> None:
        whole = len(self.next) == len(self.actions) and set(map(len, self.next)) == {observations}
        if not whole or max(self.actions) >= actions or max(map(max, self.next)) >= len(self.next):
            raise ValueError("the controller does not fit the model")

    def controller(self) -> Controller:
        return Controller(np.array(self.actions), np.array(self.next))


class Strategy(StrategyFile):
    problem: Literal["pomdp"] = "pomdp"
    parameters: Parameters
    controller: StoredController | None = None
    planner: Despot | None = None
    model: StoredModel

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.model.pomdp()
        if (self.controller is None) == (self.planner is None):
            raise ValueError("expected either a controller or a planner")
        if self.controller:
            self.controller.check(len(self.model.actions), len(self.model.observations))
        return self
