"""The estimators behind one call, and the choice among them by the likelihood of held-out blocks of time."""

from dataclasses import dataclass

import numpy as np

from learners.arrays import Flags, Floats, Ints
from learners.observations import MAX_REGIMES
from twin.identification.fitting import allow_records, bins_of, shrink, smooth, tally
from twin.identification.mixtures import Family, Gaussians, NegativeBinomials, fit_mixture
from twin.identification.regimes import IMAGINED_STEPS, RegimeFitter, smoothed
from twin.identification.series import BLOCKS, Series

FAMILIES: dict[str, Family] = {"gaussian": Gaussians, "negative-binomial": NegativeBinomials}
INDEPENDENT = ("empirical", *FAMILIES)
_FOLDS = 4
_STEPS_PER_REGIME = 200


@dataclass(frozen=True)
class Estimate:
    chain: Floats
    """Of one regime, if steps are independent."""
    pooled: Floats
    """[regime, state, bin]."""
    by_level: Floats
    """[measured level, regime, state, bin]."""


@dataclass(frozen=True)
class Candidate:
    estimator: str
    regimes: int = 1

    def __str__(self) -> str:
        return f"{self.regimes} regimes" if self.regimes > 1 else self.estimator


class Binned:
    """A series on fixed bins, so that the likelihoods of all estimators can be compared."""

    def __init__(self, series: Series, edges: Ints, imagined: int = IMAGINED_STEPS) -> None:
        self.series, self.edges, self.bins = series, edges, bins_of(edges, series.values)
        self.levels, self.group = np.unique(series.level, return_inverse=True)
        self.blocks, self._regimes = series.blocks(), RegimeFitter(series, edges, imagined)

    def estimate(self, candidate: Candidate, weight: Floats | float = 1, near: Estimate | None = None) -> Estimate:
        """Fit to the complete steps, each counted `weight` times. `near` is where EM starts."""
        series, size, weight = self.series, len(self.edges), self.series.complete * np.asarray(weight, float)
        if candidate.regimes > 1:
            start = (near.chain, near.pooled) if near else None
            chain, pooled = self._regimes.fit(candidate.regimes, weight, start)
        else:
            counts = tally(series.state * size + self.bins, 2 * size, weight).reshape(2, size)
            for state in (0, 1):
                own = (series.state == state) & (weight > 0)
                if candidate.estimator in FAMILIES and own.any():
                    mixture = fit_mixture(FAMILIES[candidate.estimator], series.values[own], weight[own])
                    counts[state] = counts[state].sum() * mixture.binned(self.edges)
            chain, pooled = np.ones((2, 1)), smooth(counts)[None]
        pooled = allow_records(pooled, self.edges, series.values[series.seen(0)])
        by_level = np.repeat(pooled[None], len(self.levels), axis=0)
        if len(self.levels) > 1:
            cells = tally(self._cells(series.state), 2 * size * len(self.levels), weight).reshape(-1, 2, size)
            average = np.tensordot(chain[-1], pooled, 1)
            measured = np.stack([shrink(cells[:, state], average[state]) for state in (0, 1)], axis=1)
            # Tilt all regimes alike until they average to each level's own data, or one would take a response's credit.
            for _ in range(20):
                by_level *= (measured / np.tensordot(chain[-1], by_level, (0, 1)))[:, None]
                by_level /= by_level.sum(axis=-1, keepdims=True)
        return Estimate(chain, pooled, by_level)

    def explain(self, estimate: Estimate, state: Ints) -> tuple[Floats, Floats]:
        """If the steps are in these states: their chances of each regime, and their log likelihoods given the past."""
        series, regimes = self.series, len(estimate.pooled)
        likelihood = np.vstack([np.moveaxis(estimate.by_level, 1, -1).reshape(-1, regimes), np.ones(regimes)])
        rows = np.where(series.complete, self._cells(state), -1)
        if regimes == 1:
            return np.ones((len(series), 1)), np.log(likelihood[rows, 0])
        posterior, _, logs = smoothed(likelihood, rows, series.first, estimate.chain, np.zeros(len(series)))
        return posterior, logs

    def _cells(self, state: Ints) -> Ints:
        return np.asarray((self.group * 2 + state) * len(self.edges) + self.bins)


@dataclass(frozen=True)
class HeldOut:
    by_block: Floats
    """The log likelihood of each block, under a fit that did not see it."""
    evidence: float
    """How much lower that of the intrusion blocks would be, if they were taken to be quiet."""

    @property
    def total(self) -> float:
        return float(self.by_block.sum())

    def clearly_beats(self, other: HeldOut) -> bool:
        """By two standard errors."""
        gains = self.by_block - other.by_block
        return bool(gains.sum() > 2 * gains.std(ddof=1) * np.sqrt(len(gains)))


def hold_out(data: Binned, candidate: Candidate, scored: Flags) -> HeldOut:
    logs, if_quiet = np.zeros((2, len(data.series)))
    for fold in range(_FOLDS):
        held = data.blocks % _FOLDS == fold
        estimate = data.estimate(candidate, 1.0 - held)
        logs[held] = data.explain(estimate, data.series.state)[1][held]
        if_quiet[held] = data.explain(estimate, data.series.state * ~held)[1][held]
    return HeldOut(tally(data.blocks, 2 * BLOCKS, logs * scored), float((logs - if_quiet) @ data.series.state))


def choose(data: Binned, estimator: str, scored: Flags) -> tuple[Candidate, dict[Candidate, HeldOut]]:
    """Regimes widen the solver's bounds, and too many learn the accidents of one week. So each has to win clearly."""
    plain = [estimator] if estimator in INDEPENDENT else INDEPENDENT if estimator == "auto" else ["empirical"]
    scores = {Candidate(name): hold_out(data, Candidate(name), scored) for name in plain}
    best = max(scores, key=lambda candidate: scores[candidate].total)
    quiet_steps = int(data.series.seen(0).sum())
    most = min(quiet_steps // _STEPS_PER_REGIME, MAX_REGIMES) if estimator == "auto" else MAX_REGIMES
    for regimes in range(2, 1 + most * (estimator not in INDEPENDENT)):
        candidate = Candidate("hmm", regimes)
        scores[candidate] = hold_out(data, candidate, scored)
        if scores[candidate].clearly_beats(scores[best]):
            best = candidate
        elif regimes > best.regimes + 1:
            break
    return best, scores


def resample(data: Binned, candidate: Candidate, near: Estimate, random: np.random.Generator) -> Estimate:
    """Rubin's (1981) Bayesian bootstrap over blocks of time, which keeps bursts whole and never drops a state."""
    weights = random.dirichlet(np.ones(BLOCKS), 2).ravel() * BLOCKS
    return data.estimate(candidate, weights[data.blocks], near)
