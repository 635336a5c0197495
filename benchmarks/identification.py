"""The identification figures in docs/results.md.

python benchmarks/identification.py FOLDER [false-stops] [detection] [null] [unlabelled]

FOLDER holds scenarios of the AIT alert data set, each as NAME_alerts.csv.gz and NAME_intrusions.csv.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import chi2

from learners.arrays import Flags
from learners.observations import ObservationModel
from learners.stopping.problem import Problem
from learners.stopping.replay import DAY, false_stop_rate
from twin.evaluation.replay import Replayed, replay_of
from twin.identification.models import Options, fit_model
from twin.identification.series import Measured, Series
from twin.identification.sources import read_sources
from twin.logs.options import LogOptions
from twin.output import table
from twin.training.stopping import train_exact

STEP = 30
PROBLEM = Problem(p=0.001, stops=1)


def scenarios(folder: Path) -> dict[str, Series]:
    logs = {path.name.partition("_")[0]: path for path in sorted(folder.glob("*_alerts.csv.gz"))}
    return {
        name: read_sources([path], STEP, LogOptions(intrusions=folder / f"{name}_intrusions.csv")).series
        for name, path in logs.items()
    }


def halves(series: Series) -> tuple[Flags, Flags]:
    quiet = series.seen(0)
    early = quiet & (quiet.cumsum() <= quiet.sum() // 2)
    return early, quiet & ~early


def fitted(series: Series, **options: float | str) -> ObservationModel:
    return fit_model(Measured(series, STEP), Options(resamples=0, **options))[0]


def false_stops(every: dict[str, Series]) -> None:
    """Fit to a part of the quiet time, and to the attacks or an uplift, and count the stops in the other part."""
    rows = []
    for name, series in every.items():
        quiet, (early, late) = series.seen(0), halves(series)
        middle = abs((quiet.cumsum() - 1) / quiet.sum() - 0.5) < 0.25
        odd_days = np.arange(len(series)) // (DAY // STEP) % 2 == 0
        for part, known, options in (
            ("first half", early, {"estimator": "empirical"}),
            ("first half", early, {}),
            ("second half", late, {}),
            ("middle half", middle, {}),
            ("outer quarters", ~middle, {}),
            ("odd days", odd_days, {}),
            ("even days", ~odd_days, {}),
            ("first half, uplift 20", early, {"uplift": 20}),
            ("first half, uplift 5", early, {"uplift": 5}),
        ):
            tested = quiet & ~known
            model = fitted(replace(series, complete=~tested), **options)
            for budget in ({}, {"false_stops_per_day": 1}, {"false_stops_per_day": 10}):
                strategy = train_exact(model, **PROBLEM.model_dump(), **budget)
                predicted = false_stop_rate(model, PROBLEM, strategy.rule) * tested.sum()
                seen = replay_of(model, PROBLEM, series).run(strategy.rule)[0][tested].sum()
                low, high = chi2.ppf([0.025, 0.975], [2 * seen + 1e-9, 2 * seen + 2]) / 2
                agrees = min(low, seen / 2) <= predicted <= max(high, 2 * seen)
                fit = model.origin.estimator + (not model.origin.separable) * ", not separable"
                worth = f"{strategy.lower:.0f} <= {strategy.value:.0f} <= {strategy.upper:.0f}"
                rows.append((name, part, fit, *(budget.values() or ["-"]), worth, f"{predicted:.2f}", seen, agrees))
    print(table(("scenario", "fitted", "fit", "per day", "value", "predicted", "seen", "agrees"), rows))


def detection(every: dict[str, Series]) -> None:
    """No fit sees the attacks that it is tested on. Every threshold is the lowest that keeps to the same false stops
    in the second half of the quiet time."""
    rows = []
    for name, series in every.items():
        early, late = halves(series)
        quiet = replace(series, complete=early)
        foreign = [
            replace(other[start:end], first=np.arange(end - start) == 0)
            for other in every.values()
            if other is not series
            for start, end in other.stretches(1)
        ]
        models = {"other scenarios": fitted(Series.joined([quiet, *foreign])), "uplift 20": fitted(quiet, uplift=20)}
        for source, model in models.items():
            independent = model.model_copy(update={"regimes": []})
            for per_day in (1, 10):
                for statistic, own in (("belief", model), ("cusum", independent), ("alerts", independent)):
                    replay = replay_of(own, PROBLEM, series)
                    stops, _ = replay.run(replay.rule_within(statistic, per_day * STEP / DAY, late))
                    delays = [delay or "missed" for delay in Replayed.of(series, stops, STEP).delays]
                    rows.append((name, source, model.origin.separable, per_day, statistic, stops[late].sum(), delays))
    print(table(("scenario", "intrusion", "separable", "per day", "rule", "false stops", "delays in steps"), rows))


def null(every: dict[str, Series]) -> None:
    """How often labels on two stretches of real quiet time pass for an intrusion."""
    random, passed = np.random.default_rng(0), []
    for series in every.values():
        values = series.values[series.seen(0)]
        for _ in range(10):
            state = np.zeros(len(values), bool)
            for start in random.integers(len(values) - 150, size=2):
                state[start : start + 150] = True
            passed.append(fitted(Series.of(values, state)).origin.separable)
    print(f"{sum(passed)} of {len(passed)} false labellings were called separable")


def unlabelled(every: dict[str, Series]) -> None:
    """Whether a fit without labels finds an intrusion in the whole log, in its quiet time, and in each day of that."""
    for name, series in every.items():
        quiet = series.values[series.seen(0)]
        logs = [series.values, quiet, *np.array_split(quiet, round(len(quiet) * STEP / DAY))]
        fits = (fit_model(Measured(Series.of(each, 0 * each), STEP, False), Options(resamples=0)) for each in logs)
        print(name, [model.origin.separable for model, _ in fits])


if __name__ == "__main__":
    parts = {"false-stops": false_stops, "detection": detection, "null": null, "unlabelled": unlabelled}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART")
    arguments = parser.parse_args()
    for part in arguments.parts or parts:
        parts[part](scenarios(arguments.folder))
