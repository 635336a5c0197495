import csv
import json
from pathlib import Path

import gymnasium
import pytest

import learners.markov.env  # noqa: F401
import twin.training.markov as training
from learners.markov.game import ENV1
from learners.markov.matches import Matches, measure
from learners.rl.learning import learn
from twin.errors import InputError
from twin.training.common import Request
from twin.training.markov import train

GAME = """layers:
  - [web, mail]
  - [app, files, backup]
  - data
links: {mail: files}
attack_types: 2
defence: 3
values: {data: [0, 9, 0]}
"""


@pytest.fixture(scope="module")
def untrained():
    return train(Request(Path("env1"), "q", {"episodes": "20"})).strategy.model_dump_json()


@pytest.fixture
def attacker(once):
    return once("train markov env1 --method bql --set episodes=2000 --seed 3 -o a.json")


def test_a_strategy_is_worth_what_train_says(twin, attacker):
    assert attacker["episodes"] == 2000 and attacker["win_probability"] >= 0.69
    found = twin("evaluate a.json maximal --episodes 20000 --csv a.csv --report a.html")
    assert found["mean"] == pytest.approx(attacker["value"], abs=0.03) and found["mean"] != attacker["value"]
    assert found["ci95"][0] < found["mean"] < found["ci95"][1] and found["steps"] > found["episodes"] == 20_000
    assert found["mean"] == pytest.approx(2 * found["win_probability"] - 1)
    assert found["sampled"]["win_probability"] <= found["greedy"]["win_probability"] == found["win_probability"]
    assert found["strategies"][1]["win_probability"] < 0.5
    rows = [row for row in csv.DictReader(Path("a.csv").read_text().splitlines()) if row["play"] == "greedy"]
    assert sum(int(row["won"]) for row in rows) / 20_000 == found["win_probability"]
    assert "at 0.8." in Path("a.html").read_text()
    assert twin("evaluate a.json --set layout_seed=4")["win_probability"] < 0.69


def test_the_file_keeps_the_learning_curve(attacker):
    steps, values = zip(*json.loads(Path("a.json").read_text())["curve"], strict=True)
    assert list(steps) == sorted(set(steps)) and len(steps) > 10 and steps[-1] == attacker["steps"]
    assert values[0] < 0 and values[-1] == pytest.approx(attacker["value"], abs=0.1)


def test_ctrl_c_keeps_the_best_policy_and_not_the_latest(monkeypatch):
    def collapsing(*arguments, watch, **options):
        def collapse(so_far):
            if so_far.episodes >= 2000:
                so_far.policy.beliefs[..., 0] *= -1
                raise KeyboardInterrupt
            watch(so_far)

        return learn(*arguments, watch=collapse, **options)

    monkeypatch.setattr(training, "learn", collapsing)
    trained = train(Request(Path("env1"), "q", {"episodes": "5000"}))
    assert trained.interrupted and trained.strategy.curve[-1][1] < 0 < trained.strategy.value
    assert measure(Matches(ENV1, "attacker"), trained.strategy.policy.load(), 2000, 0).won.mean() > 0.69


def test_ctrl_c_in_the_last_measurement_loses_nothing(monkeypatch):
    def cut_short(matches, policy, episodes, *rest):
        if episodes == training.MEASURED_EPISODES:
            raise KeyboardInterrupt
        return measure(matches, policy, episodes, *rest)

    monkeypatch.setattr(training, "measure", cut_short)
    trained = train(Request(Path("env1"), "q", {"episodes": "2000"}))
    assert trained.interrupted and trained.summary["win_probability"] > 0.69


def test_scripted_players_need_no_file(twin):
    defending = twin("evaluate minimal --model env2 --attacker expert")
    assert 1 - defending["win_probability"] == pytest.approx(0.645, abs=0.02)
    assert twin("evaluate maximal --model env2")["mean"] == -twin("evaluate minimal --model env2")["mean"]


def test_an_attackers_file_brings_its_game(twin, attacker):
    assert twin("evaluate random --model env2 --episodes 9")["side"] == "attacker"
    defending = twin("evaluate minimal random --attacker a.json")
    assert 1 - defending["win_probability"] == pytest.approx(attacker["win_probability"], abs=0.03)
    assert twin("evaluate random --attacker a.json")["mean"] == defending["strategies"][1]["mean"]


def test_a_learned_opponent_travels_in_the_file(twin, attacker):
    line = "train markov env1 --seed 3 --set side=defender --set opponent=a.json --set episodes=20000 -o d.json"
    assert twin(line)["win_probability"] > 0.5 > twin("evaluate d.json minimal")["strategies"][1]["win_probability"]
    assert gymnasium.make("twin/MarkovAttacker-v0", opponent="d.json", layout_seed=3).reset(seed=0)
    Path("a.json").unlink()
    assert twin("evaluate d.json")["win_probability"] > 0.5


def test_own_games_and_priors(twin):
    Path("game.yaml").write_text(GAME)
    Path("prior.yaml").write_text("mean: [9, 0, 0, 0, 0, 0]\nvariance: 1e-6\n")
    Path("own.py").write_text("def guess(seen):\n    return seen[:, :1] * 0 + [0, 9, 0, 0, 0, 0]\n")
    for prior, action in ("prior.yaml", 0), ("own.py:guess", 1):
        twin(f"train markov game.yaml --method bql --set prior={prior} --set variance=1e-6 --set episodes=50 -o s.json")
        strategy = json.loads(Path("s.json").read_text())
        assert strategy["parameters"]["links"] == {"mail": ["files"]}
        assert {row.index(max(row)) for row in strategy["policy"]["means"][1:]} == {action}


def test_compare(twin):
    line = "compare env1 --problem markov --method q --method bql:informed --method bpg --seeds 2 --report r.html"
    study = twin(f"{line} --set episodes=300 --set kernel=cauchy")
    plain, informed, _ = study["methods"]
    assert informed["episodes_to_goal"] < 100 and informed["greedy"] > plain["greedy"]
    assert [curve[-1][0] for curve in plain["curves"]] == [300, 300]
    assert Path("r.html").read_text().count("<svg") == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train markov -o s.json", "name a game"),
        ("train markov env3 -o s.json", "did you mean"),
        ("train markov env1 --set side=both -o s.json", "side"),
        ("train markov env1 --method q --set kernel=fisher -o s.json", "no such setting"),
        ("train markov env1 --set prior=risk-averse -o s.json", "unknown prior"),
        ("train markov env2 --set prior=informed -o s.json", "fixed layout"),
        ("train markov env1 --set prior=math:sqrt -o s.json", "TypeError"),
        ("train markov env1 --set prior=math:inf -o s.json", "between"),
        ("train markov env1 --set opponent=a.json -o s.json", "not a strategy for the defender"),
        ("train markov env1 --seed 1 --set side=defender --set opponent=a.json -o s.json", "learned on layout 0"),
        ("train markov twice.yaml -o s.json", "twice.yaml:1: layers: 'web' is given twice"),
        ("train markov typo.yaml -o s.json", "typo.yaml:9: detect"),
        ("train markov link.yaml -o s.json", "links.mail"),
        ("train markov env1 --method bpg --set batch=1000 --set hidden=512 -o s.json", "limit of 250,000,000"),
        ("compare env1 --problem markov --set batch=1000 --set hidden=512 --set rounds=1000", "lower batch"),
        ("evaluate a.json --model env2", "not made for"),
        ("evaluate a.json minimal", "unknown attacker"),
        ("evaluate a.json --live", "no live twin"),
        ("evaluate broken.json", "differ in size"),
        ("compare env1 --problem markov --method sarsa", "markov has"),
    ],
)
def test_refusals(twin, untrained, line, cause):
    Path("a.json").write_text(untrained)
    Path("broken.json").write_text(Path("a.json").read_text().replace('"means":[[', '"means":[[1,'))
    Path("twice.yaml").write_text(GAME.replace("app", "web"))
    Path("typo.yaml").write_text(GAME + "detect: 3\n")
    Path("link.yaml").write_text(GAME.replace("mail: files", "mail: data"))
    with pytest.raises(InputError, match=cause):
        twin(line)
    assert not Path("s.json").exists()
