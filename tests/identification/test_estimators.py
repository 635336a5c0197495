from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from twin.identification.mixtures import Gaussians, NegativeBinomials, fit_mixture
from twin.identification.models import Options, fit_model
from twin.identification.series import Measured, Series


def fit(values, state, labelled=True, **options):
    return fit_model(Measured(Series.of(values, state), 30, labelled), Options(**{"resamples": 0} | options))[0]


def binned(distribution, model):
    return np.diff(distribution.cdf(np.array(model.edges) - 1), append=1)


def distance(one, other):
    return np.abs(np.subtract(one, other)).sum() / 2


def test_the_gaussian_mixture_recovers_its_parameters():
    random = np.random.default_rng(0)
    values = np.append(random.normal(30, 5, 7000), random.normal(70, 9, 3000)).round().astype(int)
    mixture = fit_mixture(Gaussians, values, np.ones(len(values)))
    assert mixture.shares == pytest.approx([0.7, 0.3], abs=0.01)
    assert mixture.components.mean == pytest.approx([30, 70], rel=0.01)
    assert mixture.components.deviation == pytest.approx([5, 9], rel=0.05)


def test_the_negative_binomial_mixture_recovers_its_parameters():
    random = np.random.default_rng(0)
    values = np.append(random.negative_binomial(2, 2 / 5, 16_000), random.negative_binomial(8, 8 / 128, 4000))
    mixture = fit_mixture(NegativeBinomials, values, np.ones(len(values)))
    assert mixture.shares == pytest.approx([0.8, 0.2], abs=0.01)
    assert mixture.components.mean == pytest.approx([3, 120], rel=0.03)
    assert mixture.components.size == pytest.approx([2, 8], rel=0.1)


@pytest.mark.parametrize("estimator", ["empirical", "gaussian", "negative-binomial", "auto"])
def test_each_estimator_recovers_both_distributions(estimator):
    state = np.arange(20_000) % 500 >= 300
    model = fit(np.random.default_rng(0).poisson(20 + 15 * state), state, estimator=estimator)
    assert not model.regimes
    assert distance(model.quiet, binned(stats.poisson(20), model)) < 0.03
    assert distance(model.intrusion, binned(stats.poisson(35), model)) < 0.03


def test_the_default_follows_the_shape_of_the_data():
    random, state = np.random.default_rng(0), np.arange(600) % 100 >= 70
    assert fit(random.negative_binomial(0.5, 0.1 - 0.09 * state), state).origin.estimator == "negative-binomial"
    assert fit(random.normal(200 + 8 * state, 4).round().astype(int), state).origin.estimator == "gaussian"
    assert fit(4 * random.poisson(1 + 3 * state), state).origin.estimator != "gaussian"


def test_the_default_recovers_regimes_and_what_an_intrusion_adds(traffic):
    model = fit(*traffic(20_000, [(n, n + 100) for n in range(500, 20_000, 2000)]))
    calm, burst = model.regimes
    assert model.chain() == pytest.approx(np.array([[0.98, 0.02], [0.06, 0.94], [0.75, 0.25]]), abs=0.02)
    assert distance(calm.quiet, binned(stats.poisson(1), model)) < 0.03
    assert distance(burst.quiet, binned(stats.poisson(9), model)) < 0.04
    assert distance(calm.intrusion, binned(stats.poisson(16), model)) < 0.15
    assert distance(burst.intrusion, binned(stats.poisson(24), model)) < 0.15


def test_a_hidden_markov_fit_recovers_both_states_without_labels(traffic):
    values, none = traffic(20_000)
    model = fit(values, none, labelled=False)
    assert model.origin.labels == "guessed"
    assert dict(model.origin.mean) == pytest.approx({"quiet": 1, "intrusion": 9}, rel=0.05)
    assert model.origin.steps.intrusion == pytest.approx(5000, rel=0.1)
    assert distance(model.intrusion, binned(stats.poisson(9), model)) < 0.04


@pytest.mark.parametrize("seed", range(3))
def test_a_faint_but_rare_state_is_recovered_without_labels(seed):
    loud = np.repeat(np.random.default_rng(seed).random(200) < 0.2, 50)
    model = fit(np.random.default_rng(seed).poisson(3 + 3 * loud), 0 * loud, labelled=False, estimator="empirical")
    assert model.origin.separable
    assert dict(model.origin.mean) == pytest.approx({"quiet": 3, "intrusion": 6}, rel=0.05)


HOURS = np.arange(4 * 2880) / 120 % 24
ORDINARY = {
    "a nightly scan": 1 + 40 * (HOURS // 1 == 2),
    "one working day": 2 + 2 * ((HOURS > 8) & (HOURS < 18))[:2880],
    "the busiest of several levels": np.repeat(np.random.default_rng(0).choice([1, 5, 9], 100), 40),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_traffic_is_not_guessed_to_be_an_intrusion(kind):
    values = np.random.default_rng(0).poisson(ORDINARY[kind])
    model = fit(values, 0 * values, labelled=False)
    assert (model.origin.separable, model.origin.steps.intrusion, model.intrusion) == (False, 0, model.quiet)


def test_faint_additions_count_only_with_support(traffic):
    """An attack that is one flood, and otherwise by chance a little busier, must not make single alerts evidence."""
    values, state = traffic(6000)[0] // 4, np.arange(6000) // 200 == 15
    faint, plain = values.copy(), values.copy()
    faint[3000:3200:25] += 1
    plain[3000:3200] += np.random.default_rng(0).poisson(1, 200)
    faint[3100] = plain[3100] = 500
    faint, plain = (fit(each, state, estimator="hmm").regimes[0] for each in (faint, plain))
    assert faint.intrusion[1] / faint.quiet[1] < 1.2 < 3 < plain.intrusion[1] / plain.quiet[1]


@pytest.mark.parametrize("seed", range(4))
def test_labels_that_mean_nothing_give_a_model_that_says_so(traffic, seed):
    values, none = traffic(3000, seed=seed)
    model = fit(values, np.arange(3000) % 1000 < 100)
    assert (model.origin.separable, model.intrusion) == (False, model.quiet)
    assert not fit(np.random.default_rng(seed).poisson(3, 3000), none, labelled=False).origin.separable


def test_one_short_flood_is_evidence_and_so_is_a_flood_beyond_an_uplift(traffic):
    values, none = traffic(3000)
    assumed = fit(values, none, uplift=3)
    assert assumed.intrusion[-1] > 20 * assumed.quiet[-1]
    values[1050] = 1000
    assert fit(values, np.arange(3000) // 100 == 10).origin.separable


def test_a_large_uplift_does_not_hide_the_logs_bursts(traffic):
    assert fit(*traffic(3000), uplift=1000).regimes


def test_resamples_spread_like_fits_to_fresh_data():
    random, state = np.random.default_rng(0), np.arange(2000) >= 1500
    model = fit(random.poisson(1 + 2 * state), state, estimator="empirical", resamples=100)
    empty = np.exp(-1)
    assert np.std([each.quiet[0] for each in model.resamples]) == pytest.approx(
        (empty * (1 - empty) / 1500) ** 0.5, rel=0.35
    )


def test_thinning_keeps_whole_stretches_and_all_of_a_rare_state():
    steps = np.arange(100_000)
    thin = Series.of(steps, (steps >= 50_000) & (steps < 50_300)).thinned(10_000)
    assert (thin.seen(1).sum(), thin.seen(0).sum()) == (300, pytest.approx(10_000, abs=20))
    assert (thin.first[1:] == (np.diff(thin.values) > 1)).all()
    assert thin.values.max() > 95_000


def test_regimes_follow_the_responses_in_force(traffic):
    values, state = traffic(8000, [(n, n + 50) for n in range(0, 8000, 200)])
    level = 2 * (np.arange(8000) // 200 % 2)
    series = replace(Series.of(values - 10 * (state & (level > 0) & (values >= 10)), state), level=level)
    model = fit_model(Measured(series, 30, responses=3), Options(resamples=0))[0]
    assert model.regimes
    means = model.tables(3)[:, 1] @ model.edges
    assert means[3] - means[1] == pytest.approx(10, abs=2)
