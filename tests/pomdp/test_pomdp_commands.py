import csv
import json
from pathlib import Path

import pytest

from tests.pomdp.conftest import DOORS
from twin.errors import InputError
from twin.training import pomdp
from twin.training.common import Request


def test_training_and_evaluating(twin, written):
    trained = twin("train pomdp -o doors.json", written())
    assert trained["lower"] == trained["value"] <= 19.3714 <= trained["upper"] <= trained["lower"] + 0.001
    written().unlink()
    found = twin("evaluate doors.json despot --episodes 40 --set budget=5000 --csv all.csv --report page.html")
    assert found["ci95"][0] < trained["value"] < found["ci95"][1]
    assert found["strategies"][1]["ci95"][1] > trained["value"]
    assert len(list(csv.reader(Path("all.csv").read_text().splitlines()))) == 81
    assert "despot" in Path("page.html").read_text()


def test_costs_are_minimised(twin, written):
    costs = DOORS.replace("reward", "cost").replace("* 10", "* -10").replace("* -100", "* 100").replace("-1\n", "1\n")
    trained = twin("train pomdp -o doors.json", written(costs))
    assert (trained["value"], trained["cost"]) == pytest.approx((19.3714, -19.3714), abs=0.001)


def test_no_discount_needs_a_horizon(twin, written):
    path = written(DOORS.replace("0.95", "1"))
    with pytest.raises(InputError, match="needs --set horizon"):
        twin("train pomdp -o doors.json", path)
    with pytest.raises(InputError, match="past the limit"):
        twin("train pomdp --set horizon=1000000 -o doors.json", path)
    # Listen twice, and open a door if both agree.
    assert twin("train pomdp --set horizon=3 -o doors.json", path)["value"] == pytest.approx(2.72)
    assert twin("evaluate doors.json --episodes 10")["steps"] == 30


def test_a_planner_is_a_strategy_too(twin, written):
    trained = twin("train pomdp --method despot --set horizon=3 --set gamma=1 -o plan.json", written())
    assert trained["value"] == pytest.approx(twin(f"evaluate plan.json --episodes {trained['episodes']}")["mean"])


@pytest.mark.parametrize("method", pomdp.OPTIONS)
def test_a_strategy_is_not_told_of_the_model_that_it_is_tried_in(twin, written, method):
    sure = DOORS.replace("0.85", "1").replace("0.15", "0")
    twin(f"train pomdp --method {method} --set horizon=2 --set gamma=1 -o doors.json", written(sure))
    lying = written(sure.replace("1 0\n0 1", "0 1\n1 0"))
    found = twin("evaluate doors.json despot --episodes 10 --model", lying)
    assert [each["mean"] for each in found["strategies"]] == [-101, 9]


def test_a_model_with_its_actions_in_another_order_is_refused(twin, written):
    twin("train pomdp -o doors.json", written())
    with pytest.raises(InputError, match="its actions are not those of the model, in the same order"):
        twin("evaluate doors.json --model", written(DOORS.replace("listen go-left", "go-left listen")))


def test_an_interrupted_search_keeps_its_bounds(written):
    def interrupt(done, total):
        raise KeyboardInterrupt

    settings = {"gamma": "0.99999", "precision": "1e-12", "seconds": "2"}
    trained = pomdp.train(Request(written(), "exact", settings, progress=interrupt))
    assert trained.interrupted
    assert trained.strategy.lower < trained.strategy.upper


@pytest.mark.parametrize(
    "place", ["controller.actions", "model.moves.columns", "model.moves.cuts", "model.signals.chances", "model.start"]
)
def test_a_damaged_strategy_is_refused(twin, written, place):
    twin("train pomdp -o doors.json", written())
    part = whole = json.loads(Path("doors.json").read_text())
    for key in place.split("."):
        part = part[key]
    part[1] = 99 if isinstance(part[1], int) else 0.01
    Path("doors.json").write_text(json.dumps(whole))
    with pytest.raises(InputError, match=r"doors\.json"):
        twin("evaluate doors.json")
