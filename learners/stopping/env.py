"""The stopping problem for Gymnasium. Importing this module registers `twin/Stopping-v0`, single and vector."""

from os import PathLike
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from numba import njit

from learners.arrays import Flags, Floats, Ints
from learners.environments import Info, Numbering, Vector, check_running, read_file, register
from learners.observations import MAX_ALERTS, ObservationModel
from learners.regimes import FIRST, first_forecast, next_regime, weigh
from learners.sampling import bin_sampler, draw_bin, uniform
from learners.simulated import SimulatedWorld
from learners.stopping.episode import OBSERVATION, Episode, Evidence
from learners.stopping.problem import Problem, begin_episode, next_belief
from learners.world import World

EXAMPLE = ObservationModel(format=1, edges=[0, 5, 20], quiet=[0.7, 0.25, 0.05], intrusion=[0.1, 0.3, 0.6])
ModelSource = ObservationModel | str | PathLike[str]


class StoppingEnv(gymnasium.Env[Floats, np.int64]):
    """A defender decides when to take each of its responses. Keywords beyond `model` and `world` set the Problem.

    ## Spaces
    Action 0 continues and 1 stops. The observation is [belief, stops left, weighted alerts, complete, step].

    ## Start
    Quiet, with belief 0. After `reset(seed=s)` the episodes are those of `twin evaluate --seed s`.

    ## Rewards
    Continue: r_service, plus r_intrusion / stops under intrusion. Stop: r_stop / (4 stops left) under intrusion,
    else 0. They are not discounted here.

    ## End
    The last stop terminates the episode. It is truncated at `Problem.horizon`.

    ## Worlds
    By default alerts are drawn from `model`. With `world=twin.client.live_world()` they come from the running twin,
    and `model` only drives the belief. `info["complete"]` is false if a sensor failed in the step, and `info["late"]`
    true if the clock had to wait for the agent.
    """

    def __init__(
        self, model: ModelSource = EXAMPLE, world: World | None = None, render_mode: None = None, **parameters: Any
    ) -> None:
        model, self.problem = model_of(model), Problem(**parameters)
        self.action_space, self.observation_space = Discrete(2), _observation_space(self.problem)
        self._episode = Episode(self.problem, world or SimulatedWorld(model), Evidence(model, self.problem))
        self._numbering = Numbering()

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        super().reset(seed=seed)
        self._episode.reset(*self._numbering.take(seed))
        return self._episode.evidence.observation(), {"complete": True, "late": False}

    def step(self, action: np.int64) -> tuple[Floats, float, bool, bool, Info]:
        episode = self._episode
        check_running(not episode.over)
        reward, reading = episode.step(is_stop(action))
        if reading is None:
            return episode.evidence.observation(), reward, True, False, {"complete": True, "late": False}
        info = {"complete": reading.complete, "late": reading.late}
        return episode.evidence.observation(), reward, False, episode.over, info

    def close(self) -> None:
        self._episode.world.close()


class StoppingVectorEnv(Vector[Floats]):
    """Many simulated StoppingEnvs in one compiled call. A finished one is reset by the next step."""

    def __init__(
        self, num_envs: int = 1, model: ModelSource = EXAMPLE, render_mode: None = None, **parameters: Any
    ) -> None:
        model, problem = model_of(model), Problem(**parameters)
        self.problem = problem
        super().__init__(num_envs, _observation_space(problem), Discrete(2))
        tables, lower_ends = model.regime_tables(problem.stops), np.array(model.lower_ends, float)
        traffic = model.chain(), np.zeros((num_envs + 1, 2, len(model.regimes))), bin_sampler(tables), lower_ends
        self._arguments = *traffic, tables, problem.rewards(), problem.p, problem.horizon
        self._seen, self._hidden = np.zeros((num_envs, len(OBSERVATION))), np.zeros((num_envs, 4), np.int64)
        self._seed = -1

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        super().reset(seed=seed)
        if seed is not None or self._seed < 0:
            self._seed = (self.np_random_seed or 0) % 2**63
            self._hidden[:, 0] = np.arange(-self.num_envs, 0)
        self._seen[:] = 0  # With no stops left, every episode starts anew.
        return self.step(np.zeros(self.num_envs, np.int64))[0], {}

    def step(self, actions: Ints) -> tuple[Floats, Floats, Flags, Flags, Info]:
        check_running(self._seed >= 0)
        stops = are_stops(actions, self.num_envs)
        rewards, terminated, truncated = _step_all(stops, self._seen, self._hidden, self._seed, *self._arguments)
        return self._seen.copy(), rewards, terminated, truncated, {}


@njit(cache=True, nogil=True)
def _step_all(
    stops: Flags,
    seen: Floats,
    hidden: Ints,
    seed: int,
    chain: Floats | None,
    forecasts: Floats,
    sampler: Floats,
    lower_ends: Floats,
    likelihood: Floats,
    rewards: Floats,
    p: float,
    horizon: int,
) -> tuple[Floats, Flags, Flags]:
    """A row of `seen` is an observation. A row of `hidden` is the episode's number, onset, random state and regime.

    `forecasts` has one per episode, and a last one as scratch.
    """
    count = len(stops)
    earned, terminated, truncated = np.zeros(count), np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    for n in range(count):
        belief, stops_left, alerts, step = seen[n, 0], int(seen[n, 1]), seen[n, 2], int(seen[n, 4])
        if stops_left == 0 or step >= horizon:
            hidden[n, 0] += count
            hidden[n, 1], hidden[n, 2] = begin_episode(seed, hidden[n, 0], p)
            belief, stops_left, alerts, step = 0.0, len(rewards) - 1, 0.0, 0
            if chain is not None:
                hidden[n, 3], forecasts[n] = FIRST, first_forecast(chain)
        else:
            earned[n] = rewards[stops_left, int(stops[n]), int(step >= hidden[n, 1])]
            stops_left, step = stops_left - stops[n], step + 1
            terminated[n], truncated[n] = stops_left == 0, stops_left > 0 and step >= horizon
            if stops_left > 0:
                row, regime = stops_left, 0
                if chain is not None:
                    hidden[n, 2], u = uniform(hidden[n, 2])
                    row, regime = stops_left * chain.shape[1], next_regime(chain, hidden[n, 3], u)
                    hidden[n, 3] = regime
                hidden[n, 2], u = uniform(hidden[n, 2])
                o = draw_bin(sampler, row + regime, int(step >= hidden[n, 1]), u)
                f0, f1 = likelihood[row, 0, o], likelihood[row, 1, o]
                if chain is not None:
                    f0, f1 = weigh(forecasts[n], forecasts[-1], chain, likelihood, row, o, belief, p)
                belief, alerts = next_belief(belief, p, f0, f1), lower_ends[o]
        seen[n, 0], seen[n, 1], seen[n, 2], seen[n, 3], seen[n, 4] = belief, stops_left, alerts, 1, step
    return earned, terminated, truncated


def model_of(model: ModelSource) -> ObservationModel:
    return model if isinstance(model, ObservationModel) else read_file(model, ObservationModel)


def is_stop(action: Any) -> bool:
    if action not in (0, 1):
        raise ValueError(f"an action is 0 (continue) or 1 (stop), not {action!r}")
    return bool(action)


def are_stops(actions: Ints, count: int) -> Flags:
    stops: Flags = np.equal(actions, 1)
    if stops.shape != (count,) or np.count_nonzero(actions) != np.count_nonzero(stops):
        raise ValueError(f"expected {count} actions, each 0 (continue) or 1 (stop)")
    return stops


def _observation_space(problem: Problem) -> gymnasium.Space[Any]:
    return Box(0, np.array([1, problem.stops, MAX_ALERTS, 1, problem.horizon], np.float64), dtype=np.float64)


register("Stopping", StoppingEnv, StoppingVectorEnv)
