"""Several features as one number: the weighted sum that best tells intrusion from quiet.

Its distribution is then fitted like that of the alerts, so features that rise together are not counted twice.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit
lazy from scipy.optimize import minimize  # Slow to import, and few fits need it.

from learners.arrays import Floats
from twin.errors import InputError
from twin.identification.series import Measured

_SPREAD = 8
"""The sum's standard deviation in quiet steps, so that rounding it loses little."""


def weigh_features(measured: Measured, wanted: Sequence[str]) -> dict[str, float]:
    """Logistic regression with no negative weight. A name without its colon stands for all of its kind."""
    for term in wanted:
        if not any(term in (name, name.partition(":")[0]) for name in measured.features):
            raise InputError(f"--feature {term}: these steps have {', '.join(map(ascii, measured.features))}")
    names = [name for name in measured.features if name in wanted or name.partition(":")[0] in wanted]
    if len(names) == 1:
        return {names[0]: 1.0}
    series = measured.series
    if not series.seen(1).any():
        raise InputError("weighing several features needs labelled intrusions; give --intrusions, or one --feature")
    state = series.state[series.complete]
    columns = np.stack([measured.features[name][series.complete] for name in names], axis=1)
    # One flood must not decide the weights.
    columns = np.minimum(columns, 2 * np.quantile(columns[state == 0], 0.999, axis=0) + 3)
    scale = columns.std(axis=0) + 1e-9
    design = np.column_stack([np.ones(len(state)), columns / scale])
    balance = (np.bincount(state).min() / np.bincount(state))[state]

    def loss(weights: Floats) -> tuple[float, Floats]:
        odds, penalised = design @ weights, np.append(0, weights[1:])
        misfit = balance @ (np.logaddexp(0, odds) - state * odds)
        return misfit + penalised @ penalised / 2, (balance * (expit(odds) - state)) @ design + penalised

    bounds = [(None, None), *[(0, None)] * len(names)]
    weights = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x[1:] / scale * (scale > 1e-6)
    if not weights.any():
        return dict.fromkeys(names, 1.0)
    weights *= _SPREAD / max((columns @ weights)[state == 0].std(), weights.max() / _SPREAD)
    return {name: float(f"{weight:.3g}") for name, weight in zip(names, weights, strict=True)}
