"""Hidden regimes by Baum and Welch's EM. The quiet steps alone decide the chain and the quiet distributions."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numba import njit
from scipy.special import betainc

from learners.arrays import Flags, Floats, Ints
from learners.regimes import FIRST
from twin.identification.fitting import bins_of, count, smooth, tally
from twin.identification.series import Series

_ITERATIONS, _FURTHER_ITERATIONS = 151, 11
IMAGINED_STEPS = 100
"""Of ordinary quiet traffic, in every regime. What one regime has not shown yet must not count as proof of attack."""
_DRIFT = 20
"""The log likelihood that faint amounts can gain on a few hours of real quiet traffic, only because it drifts."""


class RegimeFitter:
    """An intrusion adds alerts to those of the regime, by one distribution for all regimes.

    Attacks are few. A freer fit learns the hour at which they happened to run, and takes a calm night for one.
    """

    def __init__(self, series: Series, edges: Ints, imagined: int) -> None:
        self._series, self._size = series, len(edges)
        self._cell = series.state * len(edges) + bins_of(edges, series.values)
        self._edges, self._imagined = edges, imagined

    @cached_property
    def _added(self) -> list[_Added]:
        """Amounts that stand out from quiet steps; then faint ones too; then narrow ones too."""
        quiet = self._series.values[self._series.seen(0)]
        loud = 1 + float(np.quantile(quiet, 0.99))
        return [_Added(self._edges, quiet, *kind) for kind in (([1], loud), ([1], 1), ([1, 100], 1))]

    def fit(self, regimes: int, weight: Floats, start: tuple[Floats, Floats] | None) -> tuple[Floats, Floats]:
        """The chain, and f as [regime, state, bin]. Weight 0 hides a step."""
        series, size, cell = self._series, self._size, self._cell
        rows, quiet_weight = np.where(weight > 0, cell, -1), weight * (series.state == 0)
        pooled = smooth(tally(cell, 2 * size, weight).reshape(2, size))
        chain, tables = start or _first_guess(pooled, regimes)
        last = -np.inf
        for iteration in range(_FURTHER_ITERATIONS if start else _ITERATIONS):
            likelihood = np.vstack([tables.reshape(regimes, -1).T, np.ones(regimes)])
            posterior, flows, logs = smoothed(likelihood, rows, series.first, chain, quiet_weight)
            counts = count(cell, 2 * size, posterior * weight[:, None]).reshape(regimes, 2, size)
            chain = _shares(np.vstack([flows, counts[:, 0].sum(axis=1)]) + 0.5 / regimes)
            quiet = _shares(counts[:, 0] + self._imagined * pooled[0])
            if iteration % 5 == 0:
                fits, scores = zip(*(added.fit(quiet, counts[:, 1]) for added in self._added), strict=True)
                # Faint amounts need support, or a slightly busier night passes for an attack. Narrow ones need more,
                # or they learn that, say, exactly 2 alerts mean one.
                intrusion = fits[np.argmax(scores - np.cumsum([0, _DRIFT, 10 + 0.1 * counts[:, 1].sum()]))]
            tables, total = np.stack([quiet, intrusion], axis=1), np.sum(weight * logs)
            if iteration % 5 == 0 and abs(total - last) < 0.02 + 2e-6 * len(series):
                break
            last = total
        return chain, tables


class _Added:
    """What an intrusion adds: a mixture of nothing and of negative binomials of these sizes, with means on a ladder."""

    def __init__(self, edges: Ints, quiet: Ints, sizes: Sequence[float], least: float) -> None:
        values, steps = np.unique(np.append(quiet[:: 1 + len(quiet) // 5000], edges), return_counts=True)
        short_by, index = np.unique(np.maximum(edges - values[:, None], 0), return_inverse=True)
        shifts = [np.eye(len(edges))]
        for size in sizes:
            for mean in 2.0 ** np.arange(np.log2(least), np.log2(edges[-1]) + 3, max(size**-0.5, 0.25)):
                reaches = np.where(short_by > 0, betainc(short_by.clip(1), size, mean / (size + mean)), 1)[index]
                lands: Floats = -np.diff(reaches, append=0.0) * steps[:, None].astype(float)
                shifts.append(count(bins_of(edges, values), len(edges), lands).T)
        self._shifts = _shares(np.array(shifts))
        """Where each amount takes a quiet step, as [amount, bin, new bin]."""

    def fit(self, quiet: Floats, counts: Floats) -> tuple[Floats, float]:
        """f under intrusion as [regime, bin], and the log likelihood of the intrusion's counts."""
        shifted, amounts = (quiet @ self._shifts).reshape(len(self._shifts), -1), len(self._shifts)
        shares = np.full(amounts, 1 / amounts)
        for _ in range(60):
            shares = _shares(shares * (shifted @ (counts.ravel() / (shares @ shifted))) + 1 / amounts)
        table = (shares @ shifted).reshape(quiet.shape)
        return table, float(np.sum(counts * np.log(table)))


def _first_guess(pooled: Floats, regimes: int) -> tuple[Floats, Floats]:
    """Lasting regimes, from calm to loud."""
    ranks = pooled[0].cumsum() - pooled[0] / 2
    quiet = _shares(pooled[0] * (1.001 - ranks) ** np.linspace(2, -1, regimes)[:, None])
    chain = np.vstack([0.9 * np.eye(regimes) + 0.1 / regimes, np.full(regimes, 1 / regimes)])
    return chain, np.stack([quiet, np.tile(pooled[1], (regimes, 1))], axis=1)


def _shares(counts: Floats) -> Floats:
    return np.asarray(counts / counts.sum(axis=-1, keepdims=True))


@njit(cache=True, fastmath=True, error_model="numpy")
def smoothed(
    likelihood: Floats, rows: Ints, first: Flags, chain: Floats, weight: Floats
) -> tuple[Floats, Floats, Floats]:
    """The forward-backward recursion, where step t has likelihood[rows[t], regime].

    Returns each step's chance of each regime, the weighted moves between regimes, and each step's log likelihood
    given those before it.
    """
    steps, regimes = len(rows), chain.shape[1]
    posterior, scale, flows = np.empty((steps, regimes)), np.zeros(steps), np.zeros((regimes, regimes))
    for t in range(steps):
        for now in range(regimes):
            chance = chain[FIRST, now]
            if t and not first[t]:
                chance = 0.0
                for before in range(regimes):
                    chance += posterior[t - 1, before] * chain[before, now]
            posterior[t, now] = chance * likelihood[rows[t], now]
            scale[t] += posterior[t, now]
        for now in range(regimes):
            posterior[t, now] /= scale[t]
    later, ahead = np.ones(regimes), np.ones(regimes)
    for t in range(steps - 1, 0, -1):
        for now in range(regimes):
            ahead[now] = later[now] * likelihood[rows[t], now] / scale[t]
        for before in range(regimes):
            later[before] = 1.0 if first[t] else 0.0
            for now in range(0 if first[t] else regimes):
                move = chain[before, now] * ahead[now]
                flows[before, now] += weight[t] * posterior[t - 1, before] * move
                later[before] += move
            posterior[t - 1, before] *= later[before]
    return posterior, flows, np.log(scale)
