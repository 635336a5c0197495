import pytest

from learners.stopping.exact import solve
from learners.stopping.problem import Problem
from twin.training.stopping import LEARNERS, learn

SHORT = {"spsa": 300, "cem": 10, "cmaes": 15, "de": 10, "bo": 20, "ppo": 6}


@pytest.fixture(params=LEARNERS)
def method(request):
    if request.param == "ppo":
        pytest.importorskip("stable_baselines3")
    return request.param


def test_each_learner_comes_near_the_optimum(beta, method):
    optimum = solve(beta, Problem(p=0.1, stops=2)).upper
    value = learn(beta, method, {"p": 0.1, "stops": 2, "iterations": SHORT[method]}).strategy.value
    assert value == pytest.approx(optimum, rel=0.05 if method == "ppo" else 0.02)


def test_each_learner_repeats_from_its_seed(beta, method, monkeypatch):
    monkeypatch.setattr("twin.training.stopping._SCORING_STEPS", 1e5)  # The value must repeat, not be precise.
    settings = {"p": 0.1, "iterations": 1 if method == "ppo" else 7}
    first, again, other = (learn(beta, method, settings, seed) for seed in (5, 5, 6))
    assert (first.strategy, first.curve) == (again.strategy, again.curve)
    assert first.curve != other.curve


def test_ppo_leaves_no_folder_of_logs(beta, monkeypatch, tmp_path):
    pytest.importorskip("stable_baselines3")
    monkeypatch.setattr("twin.training.stopping._SCORING_STEPS", 1e4)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    learn(beta, "ppo", {"p": 0.1, "iterations": 1})
    assert not list(tmp_path.glob("SB3-*"))


def test_ctrl_c_keeps_the_best_result_so_far(beta):
    def interrupt(done, total):
        if done == 200:
            raise KeyboardInterrupt

    trained = learn(beta, "spsa", {"p": 0.1, "iterations": 10**6}, progress=interrupt)
    assert trained.interrupted
    assert trained.strategy.value > 0.98 * solve(beta, Problem(p=0.1)).upper > trained.curve[0].value
