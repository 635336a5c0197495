import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from pydantic import TypeAdapter

from learners.markov.game import ENV1, ENV2
from learners.markov.matches import Matches, measure
from learners.markov.priors import named_player, named_prior
from learners.rl.arena import GymArena, play
from learners.rl.learning import LEARNERS, StoredPolicy, learn
from learners.rl.run import Prior
from learners.stopping.env import StoppingEnv


@pytest.fixture(params=LEARNERS)
def method(request):
    if request.param == "ppo":
        pytest.importorskip("stable_baselines3")
        return LEARNERS["ppo"](rollout=256)
    return LEARNERS[request.param]()


class Lock(gymnasium.Env):
    """The actions 3 and then 2 open it, for a reward of 1. Action 1 takes 0.2 and leaves."""

    observation_space, action_space = Discrete(2), Discrete(3, start=1)
    begun = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stage, self.begun = 0, self.begun + 1
        return 0, {}

    def step(self, action):
        if (self.stage, action) == (0, 3):
            self.stage = 1
            return 1, 0, False, False, {}
        reward = 0.2 * (action == 1) + ((self.stage, action) == (1, 2))
        return self.stage, reward + self.np_random.normal(0, 0.1), True, False, {}


def test_opens_the_lock_and_counts_every_episode(method):
    locks = [Lock() for _ in range(8)]
    learned = learn(locks, method, 1500, prior=Prior(beta=1))
    assert [learned.policy(seen) + 1 for seen in np.eye(2)] == [3, 2]
    assert learned.episodes == sum(lock.begun for lock in locks) >= 1500


def test_repeats_from_a_seed_and_from_its_file(method):
    policies = [learn(Matches(ENV2, "attacker"), method, 100, seed=seed).policy for seed in (1, 1, 2)]
    first, again, other = (policy.stored().model_dump_json() for policy in policies)
    assert first == again != other
    loaded = TypeAdapter(StoredPolicy).validate_json(first).load()
    for mode in "sampled", "greedy":
        played = [measure(Matches(ENV2, "attacker"), policy, 200, 0, mode).rounds for policy in (policies[0], loaded)]
        assert (played[0] == played[1]).all()


def test_ppo_leaves_no_folder_of_logs(monkeypatch, tmp_path):
    pytest.importorskip("stable_baselines3")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    learn([Lock()], LEARNERS["ppo"](rollout=64), 10)
    assert not list(tmp_path.glob("SB3-*"))


def test_learns_the_stopping_problem(method):
    """A good threshold on the belief earns about 10 here, and stopping at a fixed step about 5."""
    envs = [StoppingEnv(stops=1, p=0.2) for _ in range(16)]

    def value(act):
        return sum(rewards.sum() for *_, rewards in play(GymArena(envs), act, 600, 1)) / 600

    policy = learn(envs, method, 3000, prior=Prior(beta=10)).policy
    found = value(lambda seen: policy.act(seen, np.random.default_rng(0), greedy=True))
    assert found > 0.85 * value(lambda seen: (seen[:, 0] >= 0.5).astype(int))


@pytest.mark.parametrize("name", ["q", "bql", "reinforce", "bpg", "bac"])
def test_a_strong_prior_decides_and_a_weak_one_gives_way(name):
    strong, weak = Prior(mean=[9, 0, 0], variance=1e-6, strength=1e9), Prior(mean=[2, 0.5, 0.5], beta=1, strength=10)
    assert learn(Lock(), name, 300, prior=strong).policy([1, 0]) == 0
    assert learn([Lock() for _ in range(8)], name, 2000, prior=weak).policy([1, 0]) == 2


def test_the_informed_prior_wins_from_the_start():
    matches = Matches(ENV1, "attacker")
    learned = learn(matches, "bql", 100, prior=named_prior("informed", ENV1, "attacker"))
    assert measure(matches, learned.policy, 5000, 0).won.mean() > 0.7


@pytest.mark.parametrize("game", [ENV1, ENV2])
def test_a_learned_defender_beats_the_minimal_one(game):
    matches = Matches(game, "defender")
    players = learn(matches, "reinforce", 20_000).policy, named_player("minimal", game, "defender")
    learned, minimal = (measure(matches, player, 10_000, 0, "greedy").won.mean() for player in players)
    assert learned > minimal + 0.02


def test_states_past_the_limit_share_a_row():
    stored = learn(Matches(ENV2, "defender"), LEARNERS["q"](states=5), 100).policy.stored()
    assert len(stored.states) == 5 and any(stored.means[0])


def test_ctrl_c_keeps_the_policy():
    def watch(so_far):
        if so_far.episodes >= 2000:
            raise KeyboardInterrupt

    learned = learn(Lock(), "reinforce", 10**9, watch=watch)
    assert learned.interrupted and learned.episodes < 2100 and learned.policy([1, 0]) == 2
