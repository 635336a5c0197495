"""The YAML file of a moving target defense model."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from learners.arrays import Floats
from learners.mtd.model import MAX_DEFENCES, MAX_PHASES, Gamma, Mtd, Nu, Response, neighbourly, setting_back
from twin.shipped import CONFIGS
from twin.topology.document import Document, Place, Problem, Strict, unknown, validated
from twin.topology.units import Duration, written

PAPER = CONFIGS / "models" / "mtd.yaml"
NOTHING = "wait"
BASELINES = ("never", "always", "periodic", "trusting", "despot")


def _fraction(given: object) -> object:
    above, slash, below = str(given).partition("/")
    try:
        return float(above) / float(below) if slash else given
    except ValueError, ZeroDivisionError:
        raise ValueError("expected a number, or a fraction such as 2/3") from None


Amount = Annotated[float, Field(ge=0, le=1e15), BeforeValidator(_fraction)]
Chance = Annotated[float, Field(ge=0, le=1), BeforeValidator(_fraction)]
Table = dict[str, dict[str, Amount]]


class _Defence(Strict):
    cost: float = Field(ge=0, le=1e9)
    success: Chance | None = None
    transitions: Table | None = None
    detection: Any = None
    response: Response | None = None


class _Sensor(Strict):
    target: str | None = None
    alerts: dict[str, dict[str, Annotated[float, Field(gt=0, le=1e9)]]]


class _File(Strict):
    format: Literal[1, "1"] = 1
    phases: list[str] = Field(min_length=2, max_length=MAX_PHASES)
    step: Duration = written("10s", "Availability is the share of this that is not lost")
    transitions: Table
    defences: dict[str, _Defence] = Field(min_length=1, max_length=MAX_DEFENCES)
    detection: Any
    gamma: Gamma = 0.75
    nu: Nu = 100
    sensor: _Sensor | None = None
    origin: Any = None


class _Detection(Strict):
    chance: Chance = 1
    table: Table | None = None


def read_model(path: Path) -> Mtd:
    document = Document(path)
    with document.located():
        return resolve(document.data)


def resolve(data: object) -> Mtd:
    file = validated(_File, data)
    phases, last = file.phases, np.eye(len(file.phases))[-1]
    if len(set(phases)) < len(phases):
        raise Problem(["phases"], "a phase is named twice")

    def matrix(table: Table, place: Place, last_row: Floats | None) -> Floats:
        for name, row in table.items():
            for phase in {name, *row}.difference(phases):
                raise Problem([*place, name], unknown("phase", phase, phases))
            total = sum(row.values())
            if not total or (abs(total - 1) > 0.0101 and any(amount % 1 for amount in row.values())):
                raise Problem([*place, name], f"expected counts, or probabilities; these add up to {total:.6g}, not 1")
        for name in phases if last_row is None else phases[:-1]:
            if name not in table:
                raise Problem(place, f"the phase {name} needs a row")
        rows = [[table[name].get(to, 0) for to in phases] if name in table else last_row for name in phases]
        return np.asarray(np.array(rows, float) / np.sum(np.array(rows, float), 1, keepdims=True))

    def detector(given: object, place: Place) -> Floats:
        try:
            read = validated(_Detection, {"table" if isinstance(given, dict) else "chance": given})
        except Problem as problem:
            raise Problem([*place, *problem.place[1:]], str(problem).partition(": ")[2]) from None
        return neighbourly(len(phases), read.chance) if read.table is None else matrix(read.table, place, None)

    undefended, detection = matrix(file.transitions, ("transitions",), last), detector(file.detection, ("detection",))
    actions = [{"name": NOTHING, "cost": 0, "transitions": undefended.tolist(), "detection": detection.tolist()}]
    for name, defence in file.defences.items():
        place = ("defences", name)
        if name in (NOTHING, *BASELINES):
            raise Problem(place, "this name is taken; choose another")
        if (defence.success is None) == (defence.transitions is None):
            raise Problem(place, "give either `success` or `transitions`")
        if defence.transitions is None:
            moves = setting_back(undefended, defence.success or 0).clip(0, 1)
        else:
            moves = matrix(defence.transitions, (*place, "transitions"), last)
        seen = detection if defence.detection is None else detector(defence.detection, (*place, "detection"))
        tables = {"transitions": moves.tolist(), "detection": seen.tolist()}
        actions.append({"name": name, "cost": defence.cost, "response": defence.response, **tables})
    sensor = file.sensor and {
        "target": file.sensor.target,
        "alerts": [file.sensor.alerts.get(phase, {}) for phase in phases],
    }
    fields = {"phases": phases, "step_seconds": file.step, "gamma": file.gamma, "nu": file.nu}
    try:
        return validated(Mtd, {"actions": actions, "sensor": sensor, **fields})
    except Problem as problem:
        raise Problem(["transitions"], str(problem)) from None
