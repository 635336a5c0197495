"""The page about a fit, and its figures."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from learners.arrays import Floats
from learners.observations import ObservationModel
from learners.stopping.problem import Problem
from twin.identification import checks, summary
from twin.identification.fitting import bins_of
from twin.identification.series import Series
from twin.reports.pages import write_page
from twin.reports.style import BLUE, GREY, INK, RED, legend, panels
from twin.reports.training_figures import thresholds


def write_fit(path: Path, model: ObservationModel, series: Series, problem: Problem, seed: int) -> None:
    stability = checks.stability(model, problem, seed) if model.resamples else None
    write_page(
        path,
        "fit.html",
        model=model,
        problem=problem,
        warnings=summary.warnings(model),
        left_out=summary.left_out(model),
        candidates=summary.candidates(model),
        separation=checks.separation(model),
        distributions=_distributions(model, series),
        memory=_memory(*checks.autocorrelations(model, series, seed)),
        calibration=stability and _calibration(checks.calibration(model, problem, series, seed)),
        stability=stability,
        thresholds=stability and thresholds(stability.rule, {"resampled fits": stability.others}),
    )


def _distributions(model: ObservationModel, series: Series) -> Figure:
    figure, axes = panels(6.5, (3, 3, 2))
    edges, places = np.array(model.lower_ends), np.arange(model.bins)
    for state, (name, colour) in enumerate({"quiet": BLUE, "intrusion": RED}.items()):
        drawn = "assumed" if state and model.origin and model.origin.added else "data"
        counts = np.bincount(bins_of(edges, series.values[series.seen(state)]), minlength=model.bins)
        axes[state].bar(places, counts / max(int(counts.sum()), 1), color=colour, alpha=0.3, label=f"{name}, {drawn}")
        axes[state].plot(getattr(model, name), "o-", color=colour, markersize=4, label=f"{name}, fit")
        axes[state].set(yscale="log", ylabel="share of steps")
    axes[2].plot(np.divide(model.intrusion, model.quiet), "o-", color=INK, markersize=4)
    axes[2].axhline(1, color=GREY)
    axes[2].set(yscale="log", ylabel="likelihood ratio")
    axes[2].set_xlabel(f"{'weighted features' if model.features else 'weighted alerts'} in a step, from")
    shown = places[:: 1 + model.bins // 20]
    axes[2].set_xticks(shown, [f"{edge:,}" for edge in edges[shown]])
    return legend(figure)


def _memory(measured: Floats, simulated: Floats) -> Figure:
    figure, (panel,) = panels(3.2)
    lags = np.arange(1, len(measured) + 1)
    panel.bar(lags, measured, color=BLUE, alpha=0.3, label="data")
    panel.plot(lags, simulated, ".-", color=BLUE, label="simulated model")
    panel.set(xlabel="steps apart", ylabel="autocorrelation")
    return legend(figure)


def _calibration(rows: Floats) -> Figure:
    figure, (panel,) = panels(3.6)
    panel.plot([0, 1], color=GREY, label="calibrated")
    panel.plot(*rows.T, "o-", color=RED, label="this model")
    panel.set(xlabel="belief", ylabel="share under intrusion")
    return legend(figure)
