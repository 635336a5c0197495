"""Searches over one threshold per stop, as log odds. Candidates that are compared always meet the same episodes."""

import warnings
from typing import Any

import numpy as np
from pydantic import Field
lazy from bayes_opt import BayesianOptimization
lazy from bayes_opt.acquisition import UpperConfidenceBound
lazy from cmaes import CMA
lazy from scipy.optimize import differential_evolution

from learners.arrays import Floats
from learners.observations import Record
from learners.spsa import Gains
from learners.stopping.learning import Learning
from learners.stopping.rules import Rule

LOW, HIGH = -4.0, 10.0


def threshold_rule(theta: Floats) -> Rule:
    return Rule.at("belief", 1 / (1 + np.exp(-np.clip(theta, LOW, HIGH))))


def _start(learning: Learning) -> Floats:
    return learning.random.uniform(-1, 1, learning.simulator.problem.stops)


def _budget(default: int, least: int = 1) -> Any:
    return Field(default, ge=least, le=10**6)


class Spsa(Gains):
    """T-SPSA (Hammar and Stadler, 2022): soft thresholds, and Spall's gradient from two perturbations."""

    iterations: int = _budget(600)
    episodes: int = _budget(100)

    def learn(self, learning: Learning) -> None:
        def regret(theta: Floats, seed: int) -> float:
            return learning.regret(threshold_rule(theta), self.episodes, seed, soft=True)

        descent = self.descend(regret, _start(learning), (LOW, HIGH), self.iterations, learning.random)
        for n, theta in enumerate(descent, 1):
            learning.report(threshold_rule(theta), n, self.iterations)


class Cem(Record):
    """The cross-entropy method (Rubinstein, 1999): refit a Gaussian to the best quarter of each generation."""

    iterations: int = _budget(20)
    episodes: int = _budget(1000)
    population: int = _budget(24, least=8)

    def learn(self, learning: Learning) -> None:
        mean, spread = _start(learning), np.array(2.0)
        for n in range(1, self.iterations + 1):
            thetas, seed = learning.random.normal(mean, spread, (self.population, len(mean))), learning.draw_seed()
            regrets = [learning.regret(threshold_rule(theta), self.episodes, seed) for theta in thetas]
            elite = thetas[np.argsort(regrets)[: self.population // 4]]
            # Moving only part of the way keeps one lucky generation from collapsing the spread.
            mean, spread = 0.3 * mean + 0.7 * elite.mean(axis=0), 0.7 * spread + 0.3 * elite.std(axis=0)
            learning.report(threshold_rule(mean), n, self.iterations)


class Cmaes(Record):
    """CMA-ES (Hansen and Ostermeier, 2001), from the package cmaes."""

    iterations: int = _budget(30)
    episodes: int = _budget(1500)
    population: int = _budget(12, least=4)

    def learn(self, learning: Learning) -> None:
        search = CMA(_start(learning), 1.5, seed=learning.draw_seed(), population_size=self.population)
        for n in range(1, self.iterations + 1):
            thetas, seed = [search.ask() for _ in range(self.population)], learning.draw_seed()
            search.tell([(theta, learning.regret(threshold_rule(theta), self.episodes, seed)) for theta in thetas])
            learning.report(threshold_rule(search.mean), n, self.iterations)


class DifferentialEvolution(Record):
    """Storn and Price (1997), from SciPy. It compares across generations, so all of them meet the same episodes."""

    iterations: int = _budget(20)
    episodes: int = _budget(4000)
    population: int = _budget(12, least=5)

    def learn(self, learning: Learning) -> None:
        seed, stops = learning.draw_seed(), learning.simulator.problem.stops

        def report(intermediate_result: Any) -> None:
            learning.report(threshold_rule(intermediate_result.x), intermediate_result.nit, self.iterations)

        differential_evolution(
            lambda theta: learning.regret(threshold_rule(theta), self.episodes, seed),
            [(LOW, HIGH)] * stops,
            init=learning.random.uniform(LOW, HIGH, (self.population, stops)),
            maxiter=self.iterations,
            tol=0,
            atol=-1,
            polish=False,
            seed=learning.random,
            callback=report,
        )


class BayesianOptimisation(Record):
    """A Gaussian process and its confidence bound (Srinivas et al., 2010), from the package bayesian-optimization."""

    iterations: int = Field(50, ge=1, le=1000)
    episodes: int = _budget(10_000)

    def learn(self, learning: Learning) -> None:
        seed, names = learning.draw_seed(), [f"{n:03}" for n in range(learning.simulator.problem.stops)]
        search = BayesianOptimization(
            None,
            dict.fromkeys(names, (LOW, HIGH)),
            UpperConfidenceBound(kappa=1.5),
            random_state=learning.draw_seed(),
            verbose=0,
            allow_duplicate_points=True,
        )
        search.set_gp_params(alpha=1e-4, n_restarts_optimizer=0)
        tried: list[tuple[float, Rule]] = []
        for n in range(1, self.iterations + 1):
            with warnings.catch_warnings(action="ignore"):  # about the fit of the kernel to a handful of points
                point = search.suggest() if n > 5 else search.random_sample(1)[0]
            rule = threshold_rule(np.array([point[name] for name in names]))
            tried.append((learning.regret(rule, self.episodes, seed), rule))
            # Regret spans orders of magnitude, and only its low end matters.
            search.register(point, -np.arcsinh(tried[-1][0]))
            learning.report(min(tried, key=lambda pair: pair[0])[1], n, self.iterations)


Search = Spsa | Cem | Cmaes | DifferentialEvolution | BayesianOptimisation
