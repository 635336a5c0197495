"""PPO (Schulman et al., 2017) from Stable-Baselines3. Its actor is copied to a Network, which runs without torch."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from pydantic import Field
lazy import torch
lazy from stable_baselines3 import PPO
lazy from stable_baselines3.common.logger import Logger
lazy from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from learners.arrays import Ints
from learners.rl.gradients import NetworkLearner
from learners.rl.network import Network
from learners.rl.policy import Scale
from learners.rl.run import Run

_ENVIRONMENTS = 32


class Ppo(NetworkLearner):
    learning_rate: float = Field(3e-3, gt=0, le=1)
    entropy: float = Field(0.01, ge=0, le=10)
    rollout: int = Field(1024, ge=64, le=10**5, description="Steps in each update")
    epochs: int = Field(4, ge=1, le=100)

    def numbers(self, inputs: int, actions: int, steps: int) -> int:
        return self.rollout * (inputs + 2 * self.hidden + actions)

    def updates(self, run: Run) -> Iterator[Network]:
        torch.set_num_threads(1)
        policy = self.network(run)
        env = _vector_env(run, policy.scale)
        steps = self.rollout // env.num_envs
        agent = PPO(
            "MlpPolicy",
            env,
            learning_rate=self.learning_rate,
            n_steps=steps,
            batch_size=-(-steps * env.num_envs // 4),
            n_epochs=self.epochs,
            gamma=self.gamma,
            ent_coef=self.entropy,
            policy_kwargs={"net_arch": policy.sizes[1:-1]},
            seed=run.seed % 2**32,
            device="cpu",
        )
        agent.set_logger(Logger(None, []))  # The default one makes a folder at each call of learn.
        actor: Any = [*agent.policy.mlp_extractor.policy_net[::2], agent.policy.action_net]
        yield policy
        while run.episodes < run.budget:
            agent.learn(1, reset_num_timesteps=False)
            policy.weights[:] = np.concatenate([p.detach().numpy().T.ravel() for n in actor for p in n.parameters()])
            yield policy


def _vector_env(run: Run, scale: Scale) -> Any:
    """The run's arena as Stable-Baselines3 wants it. An episode counts from its start, even if it is never finished."""
    rows = np.arange(min(run.arena.width, _ENVIRONMENTS))

    class Adapter(VecEnv):
        def reset(self) -> Any:
            self._seen = self._begin(rows)
            return scale(self._seen)

        def step_async(self, actions: Ints) -> None:
            self._actions = actions

        def step_wait(self) -> Any:
            before, (self._seen, rewards, over) = self._seen, run.arena.step(rows, self._actions)
            run.steps += len(rows)
            if over.any():
                self._seen[over] = self._begin(rows[over])
            return scale(self._seen), run.blend(before, self._actions, rewards), over, [{} for _ in rows]

        def _begin(self, which: Ints) -> Any:
            run.episodes += len(which)
            return run.arena.reset(which, run.seed, run.episodes - len(which))

        def get_attr(self, *_: Any, **__: Any) -> Any:
            return [None] * len(rows)

        close = set_attr = env_method = env_is_wrapped = get_attr

    space = Box(-np.inf, np.inf, run.arena.space.shape)
    return VecNormalize(Adapter(len(rows), space, Discrete(run.arena.actions)), norm_obs=False)
