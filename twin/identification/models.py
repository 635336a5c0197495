"""From sources to a model file: label the steps, choose an estimator, fit, and fit again to resampled steps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from learners.alert_filter import AlertFilter
from learners.arrays import Floats
from learners.observations import Added, ObservationModel
from twin.errors import InputError
from twin.files import validated
from twin.identification.estimators import Binned, Estimate, choose, resample
from twin.identification.features import weigh_features
from twin.identification.fitting import choose_edges, record_evidence
from twin.identification.labels import add_intrusion, added_alerts, guess_labels
from twin.identification.series import Measured, Series
from twin.identification.sources import read_sources
from twin.logs.options import LogOptions

MAX_STEPS = 1_200_000
ENOUGH_EVIDENCE = math.log(20)
_CHOOSING_STEPS = 40_000


@dataclass(frozen=True)
class Options:
    estimator: str = "auto"
    features: Sequence[str] = ()
    uplift: float | None = None
    added_from: Path | None = None
    filter: AlertFilter = field(default_factory=AlertFilter)
    resamples: int = 39
    """The fewest whose range is a 95% interval."""
    seed: int = 0
    node: str | None = None

    def __post_init__(self) -> None:
        if self.uplift is not None and not 1e-6 <= self.uplift <= 1e9:
            raise InputError("--uplift: expected a number above 0, up to 10⁹")
        if self.uplift and self.added_from:
            raise InputError("--uplift and --added-from both say what an intrusion adds; give one")
        if self.node and self.features:
            raise InputError("--node observes that node's alerts, so it takes no --feature")

    @property
    def observed(self) -> Sequence[str]:
        return [f"node:{self.node}"] if self.node else self.features


def identify(paths: Sequence[Path]) -> ObservationModel:
    """The default fit."""
    return fit_model(read_sources(paths, None, LogOptions()), Options())[0]


def fit_model(measured: Measured, options: Options) -> tuple[ObservationModel, Series]:
    """The model, and the labelled steps that it was fitted to."""
    name, random = ", ".join(measured.origin.get("sources", [])), np.random.default_rng(options.seed)
    measured = measured.at_node(options.node)
    _check(name, measured, options)
    weights = weigh_features(measured, options.observed) if options.observed else None
    series, labels = measured.weighed(weights), "given"
    counted = series if options.node else measured.series
    added = Added(mean=options.uplift, variance=options.uplift) if options.uplift else None
    if options.added_from:
        run = read_sources([options.added_from], None, LogOptions(), options.observed)
        if not run.responses:
            raise InputError(f"--added-from {options.added_from}: not a run from `twin collect`")
        added = added_alerts(run.at_node(options.node), weights, measured.step_seconds)
    if added:
        series, labels = add_intrusion(series, added, random), "added"
    elif not measured.labelled:
        series, labels = guess_labels(series, measured.step_seconds, random), "guessed"
        counted = replace(counted, state=series.state)

    quiet, intrusion = (series.values[series.seen(state)] for state in (0, 1))
    data = Binned(series, choose_edges(quiet, intrusion))
    sample = Binned(series.thinned(_CHOOSING_STEPS), data.edges)
    # How well an estimator follows invented steps must not outweigh how well it follows the log's bursts.
    scored = sample.series.seen(0) if added else sample.series.complete
    candidate, scores = choose(sample, options.estimator, scored)
    estimate = data.estimate(candidate, near=sample.estimate(candidate) if candidate.regimes > 1 else None)
    # A single short flood is in one block, so no held-out fit can have seen it.
    evidence = max(scores[candidate].evidence, record_evidence(quiet, intrusion))
    separable = evidence >= ENOUGH_EVIDENCE
    resamples = [resample(data, candidate, estimate, random) for _ in range(options.resamples * separable)]

    alerts = {state: counted.values[counted.seen(n)] for n, state in enumerate(("quiet", "intrusion"))}
    origin = {
        "sources": [],
        **measured.origin,
        "steps": {state: len(values) for state, values in alerts.items()},
        "mean": {state: values.mean() if len(values) else 0 for state, values in alerts.items()},
        "incomplete": int(np.sum(~counted.complete)),
        "labels": labels,
        "added": added,
        "node": options.node,
        "seed": options.seed,
        "estimator": str(candidate),
        "held_out": {str(each): score.total / scored.sum() for each, score in scores.items()},
        "evidence": evidence,
        "separable": separable,
    }
    levels = data.levels.tolist() if measured.responses else []
    model = {
        "format": 1,
        "edges": data.edges.tolist(),
        **_stored(estimate if separable else _blind(estimate), levels),
        "responses": measured.responses,
        "step_seconds": measured.step_seconds,
        "features": weights,
        "filter": options.filter or None,
        "origin": origin,
        "resamples": [_stored(each, levels) for each in resamples],
    }
    for level in model["levels"]:
        steps = [int(np.sum(series.seen(state) & (series.level == level["level"]))) for state in (0, 1)]
        level["steps"] = dict(zip(alerts, steps, strict=True))
    return validated(model, ObservationModel, name), series


def _check(name: str, measured: Measured, options: Options) -> None:
    if len(measured.series) > MAX_STEPS:
        raise InputError(f"{name}: {len(measured.series):,} steps, and a fit takes {MAX_STEPS:,}; lengthen --step")
    if options.filter and not measured.series.values.any():
        raise InputError(f"{name}: --include and --exclude leave no alert, so there is nothing to fit")
    if options.node and measured.compromised is not None and options.node not in measured.compromised:
        known = ", ".join(map(ascii, measured.compromised)) or "no node"
        raise InputError(f"--node {options.node}: {name} shows the compromise of {known}")
    quiet, intrusion = (measured.series.seen(state).sum() for state in (0, 1))
    if not quiet or not (intrusion or options.uplift or options.added_from or not measured.labelled):
        raise InputError(
            f"{name}: a model needs complete steps of both kinds, and there are {quiet} quiet and {intrusion} under "
            "intrusion; collect more, check the intervals' times, or give --uplift"
        )


def _blind(estimate: Estimate) -> Estimate:
    """A model in which alerts mean nothing, so that no strategy can rest on a difference that is only noise."""
    shares = estimate.chain[-1]
    pooled, by_level = (np.tensordot(shares, part, (0, -3)) for part in (estimate.pooled, estimate.by_level))
    return Estimate(np.ones((2, 1)), pooled[None, [0, 0]], by_level[:, None, [0, 0]])


def _stored(estimate: Estimate, levels: Sequence[int]) -> dict[str, Any]:
    def both(table: Floats) -> dict[str, list[float]]:
        return {"quiet": _short(table[0]), "intrusion": _short(table[1])}

    def mixed(shares: Floats) -> dict[str, Any]:
        by_level = np.tensordot(shares, estimate.by_level, (0, 1))
        measured = [{"level": level, **both(table)} for level, table in zip(levels, by_level, strict=False)]
        return {**both(np.tensordot(shares, estimate.pooled, 1)), "levels": measured}

    *moves, shares = estimate.chain
    regimes = [
        {**mixed(alone), "share": share, "moves": _short(row)}
        for alone, share, row in zip(np.eye(len(shares)), _short(shares), moves, strict=True)
    ]
    return {**mixed(shares), "regimes": regimes if len(regimes) > 1 else []}


def _short(chances: Floats) -> list[float]:
    return [float(f"{chance:.6g}") for chance in chances]
