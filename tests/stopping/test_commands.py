import csv
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from learners.simulated import SimulatedWorld
from learners.world import Reading
from twin.errors import InputError, TwinError
from twin.evaluation.comparison import compare_with_baselines
from twin.evaluation.intervals import interval
from twin.reports.stopping import write_scores
from twin.studies.stopping import Study
from twin.training.stopping import train_exact

AGENT = Path(__file__).parents[2] / "examples/agent.py"


def test_a_hand_written_model_is_trained_and_evaluated(twin):
    model = '{"format": 1, "edges": [0, 5, 20], "quiet": [0.33, 0.33, 0.33], "intrusion": [0.1, 0.3, 0.6]}'
    Path("hand.json").write_text(model, encoding="utf-8-sig")
    trained = twin("train stopping hand.json --set p=0.1 -o deep/s.json")
    Path("hand.json").unlink()
    played = twin("evaluate deep/s.json --episodes 40000")
    assert played["ci95"][0] < trained["lower"] <= trained["value"] <= trained["upper"] < played["ci95"][1]
    assert played["episodes"] == 40000 < played["steps"]


def test_strategies_agents_and_baselines_meet_the_same_onsets(twin):
    twin("train stopping model.json --set p=0.1 -o =1+$x$<b>.json")
    Path("hasty.py").write_text("def eager(observation):\n    return observation[2] >= 1\n")
    line = "evaluate =1+$x$<b>.json any-alert hasty:eager --episodes 300 --csv e.csv --report r.html"
    found = twin(line, f"{AGENT}:agent")["strategies"]
    assert found[1]["ci95"] == pytest.approx(found[2]["ci95"])
    assert found[0]["mean"] > found[3]["mean"] > found[1]["mean"]
    rows = list(csv.DictReader(Path("e.csv").read_text().splitlines()))
    assert len(rows) == 6 * 300
    assert len({(row["episode"], row["onset"]) for row in rows}) == 300
    assert rows[0]["strategy"] == "'=1+$x$<b>.json"
    assert sum(float(row["return"]) for row in rows[:300]) / 300 == pytest.approx(found[0]["mean"])
    page = Path("r.html").read_text()
    assert "Nothing here was live" in page
    assert "$<b>" not in page
    assert page.count("=1+$x$&lt;b&gt;.json</text>") == 1
    assert page.count("<svg") == 3
    assert not re.search(r'(src|href)="[^#]', page)


def test_methods_are_compared_over_seeds(twin):
    found = twin(
        "compare model.json --method cem --method timer --seeds 2 --set p=0.1 --set iterations=4 --report r.html"
    )
    cem, timer = found["methods"]
    assert [run["seed"] for run in cem["runs"]] == [0, 1]
    assert cem["shortfall"]["worst"] < 0.05 < timer["shortfall"]["median"]
    assert Path("r.html").read_text().count("<svg") == 3


def test_a_randomised_search_is_run_for_every_seed(twin, layered):
    resamples = [{"quiet": layered.quiet, "intrusion": layered.intrusion}] * 2
    model = {"format": 1, "edges": layered.edges, **resamples[0], "resamples": resamples}
    Path("model.json").write_text(json.dumps(model))
    found = twin("compare model.json --method randomised --seeds 2 --set p=0.1 --set iterations=1 --set episodes=20")
    assert [run["seed"] for run in found["methods"][0]["runs"]] == [0, 1]


def test_ctrl_c_in_a_study_keeps_the_finished_runs(twin):
    def interrupt(method, done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    study = Study(Path("model.json"), ["timer", "cem"], {"p": 0.1, "iterations": 2}, [7, 8]).run(interrupt)
    assert [[run["seed"] for run in each["runs"]] for each in study.as_json()["methods"]] == [[None], [7]]
    assert "Cut short" in str(study.sheet())


@pytest.mark.parametrize(
    ("line", "content", "message"),
    [
        ("train stopping bad -o out", '{"format": 1,\n"quiet": [1,]}', "bad:2:.*not valid JSON"),
        ("train stopping bad -o out", "[]", "bad: expected a JSON object"),
        ("train stopping bad -o out", '{"format": 2, "calm": [1]}', "bad: format: 2 is newer than"),
        pytest.param("train stopping bad -o out", "[" * 10**6, "bad: .* nested too deeply", id="deep"),
        pytest.param("train stopping bad -o out", f'{{"quiet": {"[" * 5000}{"]" * 5000}}}', "bad: ", id="parsable"),
        pytest.param("train stopping bad -o out", "1" * 5000, "bad: .* too many digits", id="long"),
        ("train stopping bad -o out", '{"format": 1, "quiet": [0.5], "intrusion": [1]}', "quiet: .* add up to 0.5"),
        ("train stopping bad -o out", '{"format": 1, "quiet": [NaN], "intrusion": [1]}', "quiet.0: .*finite"),
        ("train stopping bad -o out", '{"format": 1, "quiet": [1], "intrusion": [1, 0]}', "intrusion has 2 entries"),
        ("train stopping bad -o out", '{"format":1,"edges":[0,0],"quiet":[1,0],"intrusion":[1,0]}', "edges must"),
        ("train stopping missing -o out", "", "missing: No such file"),
        pytest.param(f"train stopping model.json -o {'n' * 300}", "", "name too long", id="unwritable"),
        pytest.param(f"evaluate any-alert {'n' * 300}", "", "name too long", id="unreadable"),
        pytest.param(f"train markov {'n' * 300} -o out", "", "name too long", id="unreadable game"),
        pytest.param(f"validate {'n' * 300}", "", "name too long", id="unreadable topology"),
        ("train stopping -o out", "", "name a model file"),
        ("train stopping model.json -o ./model.json", "", "also an input"),
        ("train stopping model.json -o out --set stop=2", "", "stop: no such setting"),
        ("train stopping model.json -o out --set p=2", "", "--set: p: "),
        ("train stopping model.json -o out --set stops=35", "", "without limit"),
        ("train stopping model.json -o out --method guess", "", "has exact, spsa"),
        ("evaluate model.json", "", "not a strategy"),
        ("evaluate timer", "", "need a model"),
        ("evaluate timr --model model.json", "", "not one of any-alert"),
        ("evaluate nowhere:agent --model model.json", "", "cannot be loaded"),
        ("evaluate builtins:len --model model.json", "", "returned 5"),
        ("evaluate builtins:len --model model.json --live --replicas 2", "", "one episode at a time"),
        ("evaluate timer --model model.json --csv model.json", "", "also an input"),
    ],
)
def test_bad_input_names_its_cause(twin, line, content, message):
    Path("bad").write_text(content)
    with pytest.raises(InputError, match=message):
        twin(line)
    assert not Path("out").exists()


def test_ctrl_c_in_a_long_search_writes_a_strategy(twin):
    line = "train stopping model.json -o s.json --method spsa --set iterations=1000000 --json"
    # On a terminal the bar is drawn at once, which tells us that the search has begun.
    process = subprocess.Popen(
        ["env", "TTY_COMPATIBLE=1", sys.executable, "-m", "twin", *line.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    while not re.search(rb"\d\d/1000000", process.stderr.read1()):
        assert process.poll() is None
    process.send_signal(signal.SIGTERM)
    assert json.loads(process.communicate(timeout=60)[0])["interrupted"]
    assert process.returncode == 130
    assert twin("evaluate s.json --episodes 10")["episodes"] == 10


class FailingWorld(SimulatedWorld):
    """Has clients, loses every tenth step, and fails in its tenth episode."""

    def __init__(self, model, failure):
        self.failure, self.episodes, self.steps = failure, 0, 0
        super().__init__(model)

    def step(self, intrusion, stops_left, stops):
        if self.episodes == 9:
            raise self.failure
        self.steps += 1
        return Reading(super().step(intrusion, stops_left, stops).alerts, self.steps % 10 > 0, requests=4, served=3)

    def finish(self, stops_left, stops):
        self.episodes += 1


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), TwinError("the twin has gone")])
def test_finished_live_episodes_outlast_an_interruption(layered, tmp_path, failure):
    world = FailingWorld(layered, failure)
    comparison = compare_with_baselines(train_exact(layered, p=0.1), world=world, live_episodes=50)
    found = comparison.finish().data
    assert comparison.interruption is failure
    assert [each["episodes"] for each in found["strategies"]] == [3, 2, 2, 2]
    assert (found["served"], found["simulated"]["episodes"]) == (0.75, 10_000)
    assert sum(each["incomplete"] for each in found["strategies"]) == world.steps // 10
    assert "Cut short" in comparison.finish().text
    write_scores(tmp_path / "r.html", comparison)
    page = (tmp_path / "r.html").read_text()
    assert "One live episode" in page
    assert "Nothing here was live" not in page


def test_intervals_are_students():
    assert interval([1, 2, 3]).ci95 == pytest.approx([2 - 4.3027 / 3**0.5, 2 + 4.3027 / 3**0.5], abs=1e-4)
    assert interval([1]).ci95 is None
