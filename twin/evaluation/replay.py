"""`twin evaluate --replay`: strategies on recorded steps. They only watch, since no stop changes what was recorded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.special import gammaincinv

from learners.arrays import Flags
from learners.observations import ObservationModel
from learners.stopping.problem import Problem
from learners.stopping.replay import DAY, Replay, false_stop_rate
from learners.stopping.rules import Rule
from twin.errors import InputError
from twin.evaluation.common import Evaluated, Request
from twin.evaluation.stopping import contenders_of
from twin.identification.series import Series
from twin.identification.sources import read_sources
from twin.logs.options import LogOptions
from twin.output import Sheet, say

_HEADER = ("strategy", "false stops", "per day", "95% interval", "predicted", "intrusions", "missed", "mean delay")


@dataclass(frozen=True)
class Replayed:
    step_seconds: float
    quiet_steps: int
    false_stops: int
    delays: list[int | None]
    """For each intrusion, its steps up to and including the first stop. None if there was none."""

    @classmethod
    def of(cls, series: Series, stops: Flags, step_seconds: float) -> Replayed:
        """Incomplete steps count for nothing, and neither does an intrusion that has only such steps."""
        stops = stops & series.complete
        watched = [stops[start:end] for start, end in series.stretches(1) if series.complete[start:end].any()]
        delays = [int(own.argmax()) + 1 if own.any() else None for own in watched]
        return cls(step_seconds, int(series.seen(0).sum()), int(stops[series.seen(0)].sum()), delays)

    def as_json(self, predicted_rate: float) -> dict[str, object]:
        days, found = self.quiet_steps * self.step_seconds / DAY, [delay for delay in self.delays if delay]
        # Garwood's exact interval for the mean of a Poisson count.
        ends = gammaincinv([max(self.false_stops, 1e-9), self.false_stops + 1], [0.025, 0.975])
        return {
            "quiet_steps": self.quiet_steps,
            "false_stops": self.false_stops,
            "false_stops_per_day": self.false_stops / days if days else None,
            "false_stops_per_day_ci95": (ends / days).tolist() if days else None,
            "predicted_false_stops": predicted_rate * self.quiet_steps,
            "predicted_false_stops_per_day": predicted_rate * DAY / self.step_seconds,
            "intrusions": len(self.delays),
            "missed": len(self.delays) - len(found),
            "delay_seconds": float(np.mean(found)) * self.step_seconds if found else None,
            "delays_seconds": [delay and delay * self.step_seconds for delay in self.delays],
        }


def replay_of(model: ObservationModel, problem: Problem, series: Series) -> Replay:
    return Replay(model, problem, series.values, series.level, series.complete, series.first)


def evaluate_on(request: Request, sources: Sequence[Path], step_seconds: float | None, logs: LogOptions) -> Evaluated:
    contenders, model, _ = contenders_of(request)
    rules = {}
    for name, own in contenders.items():
        if not isinstance(own.defender, Rule) or own.defender.statistic == "intrusion":
            raise InputError(f"{name}: --replay takes strategy files, and the baselines but clairvoyant")
        if any(getattr(own.model, key) != getattr(model, key) for key in ("step_seconds", "filter", "features")):
            raise InputError(f"{name}: made for another step, filter or features; replay it by itself")
        rules[name] = own.defender
    if step_seconds and model.step_seconds and not np.isclose(step_seconds, model.step_seconds):
        raise InputError(f"--step: the strategy was made for steps of {model.step_seconds:g} s")
    logs = replace(logs, filter=model.filter or logs.filter)
    measured = read_sources(sources, model.step_seconds or step_seconds, logs, model.features or ())
    for note in measured.notes:
        say(note)
    if absent := [name for name, weight in (model.features or {}).items() if weight and name not in measured.features]:
        say(f"The model weighs {', '.join(map(ascii, absent))}, of which these steps have none.")
    series, entries = measured.at_node(model.origin.node if model.origin else None).weighed(model.features), []
    for name, own in contenders.items():
        stops, _ = replay_of(own.model, own.problem, series).run(rules[name])
        rate = false_stop_rate(own.model, own.problem, rules[name], request.seed)
        entries.append({"strategy": name, **Replayed.of(series, stops, measured.step_seconds).as_json(rate)})
    remarks = [
        "Predicted is the false stops per day in simulated quiet time. Delay runs from the intrusion's first step."
    ]
    if not measured.labelled:
        remarks.append("Without --intrusions, every stop counts as false.")
    text = str(Sheet(_HEADER, list(map(_cells, entries)), remarks))
    return Evaluated({**entries[0], "steps": len(series), "strategies": entries}, text)


def _cells(entry: dict[str, object]) -> list[str]:
    def shown(value: object) -> str:
        if isinstance(value, list):
            return " to ".join(map(shown, value))
        return "-" if value is None else f"{value:,.2f}" if isinstance(value, float) else str(value)

    keys = ("false_stops", "false_stops_per_day", "false_stops_per_day_ci95", "predicted_false_stops_per_day")
    delay = "-" if entry["delay_seconds"] is None else f"{entry['delay_seconds']:,.1f} s"
    return [*(shown(entry[key]) for key in ("strategy", *keys, "intrusions", "missed")), delay]
