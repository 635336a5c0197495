"""PPO (Schulman et al., 2017) from Stable-Baselines3. Its policy sees the belief and the stops left, and nothing
else, so its likelier action can be written down as a rule, which runs without torch."""

from typing import Any

import numpy as np
from pydantic import Field
lazy import torch
lazy from gymnasium.spaces import Box
lazy from gymnasium.wrappers import TransformObservation, TransformReward
lazy from stable_baselines3 import PPO
lazy from stable_baselines3.common.logger import Logger
lazy from stable_baselines3.common.vec_env import DummyVecEnv

from learners.arrays import Floats
from learners.observations import Record
from learners.stopping.learning import Learning
from learners.stopping.rules import Rule
lazy from learners.stopping.env import StoppingEnv

_ENVIRONMENTS, _ROLLOUT = 32, 128
_BELIEFS = np.append(0, 1 / (1 + np.exp(-np.linspace(-10, 14, 1200))))


class Ppo(Record):
    iterations: int = Field(60, ge=1, le=10**6, description=f"Of {_ENVIRONMENTS * _ROLLOUT} steps each")
    learning_rate: float = Field(1e-3, gt=0, le=1)
    entropy: float = Field(0.003, ge=0, le=10)

    def learn(self, learning: Learning) -> None:
        problem = learning.simulator.problem
        scale = 1 / max(abs(learning.simulator.clairvoyant_value) / 5, 1e-9)
        space = Box(-10, 10, _features(0, 1, problem.stops).shape)

        def environment() -> Any:
            env = StoppingEnv(learning.simulator.model, **problem.model_dump())
            scaled = TransformReward(env, lambda reward: float(reward) * scale)
            return TransformObservation(scaled, lambda seen: _features(seen[0], seen[1], problem.stops), space)

        torch.set_num_threads(1)
        agent = PPO(
            "MlpPolicy",
            DummyVecEnv([environment] * _ENVIRONMENTS),
            learning_rate=self.learning_rate,
            n_steps=_ROLLOUT,
            batch_size=512,
            n_epochs=6,
            gamma=problem.gamma,
            gae_lambda=0.8,
            ent_coef=self.entropy,
            seed=learning.draw_seed(),
            device="cpu",
        )
        agent.set_logger(Logger(None, []))  # The default one leaves a folder behind at each call.
        levels = range(1, problem.stops + 1)
        probes = [np.array([_features(belief, left, problem.stops) for belief in _BELIEFS]) for left in levels]
        for n in range(1, self.iterations + 1):
            agent.learn(_ENVIRONMENTS * _ROLLOUT, reset_num_timesteps=False)
            learning.steps = agent.num_timesteps
            actions = (agent.predict(probe, deterministic=True)[0] for probe in probes)
            switches = [_BELIEFS[np.diff(action, prepend=0) != 0].tolist() for action in actions]
            learning.report(Rule(statistic="belief", switches=switches), n, self.iterations)


def _features(belief: float, stops_left: float, stops: int) -> Floats:
    features = np.zeros(2 + stops, np.float32)
    features[0], features[1 + int(stops_left)] = 4 * belief - 2, 1
    features[1] = np.log((belief + 1e-4) / (1 - belief + 1e-4)) / 3
    return features  # type: ignore[return-value]
