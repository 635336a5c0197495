"""The whole loop, through the commands."""

import csv
import itertools
import json
import os
import subprocess
import sys
import time

import gymnasium
import pytest

import learners.stopping.env  # noqa: F401
from tests.live.lab import running
from twin import client
from twin.engine import lifecycle
from twin.shipped import ROOT
from twin.traces import read_run
from twin.traces.runs import read_run_as
from twin.traces.whole import WholeRow


@pytest.fixture(scope="module")
def small():
    with running("small") as lab:
        yield lab


def test_collect_identify_train_and_evaluate(small, tmp_path):
    run, model, strategy = (tmp_path / name for name in ("run.jsonl", "model.json", "strategy.json"))
    collected = small.ask("collect", "--steps", 150, "--step", "0.2s", "-o", run)
    assert (collected["steps"], collected["incomplete"]) == (150, 0)
    header, rows = read_run(run)
    assert header.ids == small.twin.status().ids
    assert {(row.stops_left, row.level) for row in rows} == {(3, 0), (2, 6), (1, 11)}
    quiet, intrusion = ([row.alerts for row in rows if row.intrusion == state] for state in (False, True))
    assert max(quiet) > min(intrusion)
    assert sum(map(bool, quiet)) > len(quiet) / 3

    fitted = small.ask("identify", run, "-o", model)
    assert fitted["steps"] == {"quiet": len(quiet), "intrusion": len(intrusion)}
    assert fitted["mean"]["intrusion"] > 2 * fitted["mean"]["quiet"]
    trained = small.ask("train", "stopping", model, "--set", "p=0.1", "-o", strategy)
    live = small.ask("evaluate", strategy, "--live", "--episodes", 4)
    assert live["episodes"] == 4
    assert live["simulated"]["mean"] == pytest.approx(trained["value"], abs=0.5)

    small.ask("train", "game", model, "--set", "stops=3", "--set", "gamma=0.8", "-o", game := tmp_path / "game.json")
    played = small.ask("evaluate", game, "--attacker", game, "--live", "--episodes", 4)
    assert (played["episodes"], "simulated" in played) == (4, True)

    again = small.ask("collect", "--steps", 10, "--step", "0.2s", "--defender", strategy, "-o", tmp_path / "own.jsonl")
    assert again["steps"] == 10

    world = client.live_world(name=small.name, step_seconds=0.2)
    env = gymnasium.make("twin/Stopping-v0", model=str(model), world=world)
    env.reset(seed=0)
    assert not env.step(0)[4]["late"]
    time.sleep(0.3)
    assert env.step(0)[4]["late"]
    env.close()


def test_replicas_share_the_episodes_and_are_removed(small, engine, tmp_path):
    run, before = tmp_path / "run.jsonl", lifecycle.names(engine)
    assert small.ask("collect", "--steps", 40, "--step", "0.4s", "--replicas", 2, "-o", run)["steps"] == 40
    rows = read_run_as(run, WholeRow)[1]
    assert len(rows) == 40 and any(a.start < b.start < a.end for a, b in itertools.product(rows, rows))
    assert all(a.episode < b.episode or a.end <= b.start for a, b in itertools.pairwise(rows))

    model = ROOT / "tests" / "data" / "beta_binomial.json"
    options = ["--model", model, "--set", "p=0.3", "--episodes", 4, "--step", "0.3s", "--csv", tmp_path / "table.csv"]
    small.ask("evaluate", "clairvoyant", "timer", "--live", "--replicas", 2, *options)
    # Neither defender looks at alerts, so an episode's return tells that it was kept under its own number.
    returns = {"simulated": {}, "live": {}}
    for row in csv.DictReader((tmp_path / "table.csv").read_text().splitlines()):
        returns[row["world"]][row["strategy"], row["episode"]] = float(row["return"])
    assert len(returns["live"]) == 8
    assert returns["live"] == pytest.approx({key: returns["simulated"][key] for key in returns["live"]})
    assert not [name for name in lifecycle.names(engine) if "-copy-" in name and name not in before]


def test_a_step_whose_traffic_came_late_is_no_evidence(small):
    clients = small.run("clients", "pgrep", "-f", "twin.actors.clients$").stdout.strip()
    with small.session(step=0.3) as world:
        small.shell("clients", f"kill -STOP {clients}; sleep 0.6; kill -CONT {clients}; sleep 0.1", root=True)
        step = world.watch(False, 0)
        assert not step.complete and "too busy" in step.faults[0]
        assert world.watch(False, 0).complete


def test_steps_follow_each_other_without_a_gap_and_clients_are_served(small):
    with small.session(step=0.5) as world:
        steps = [world.watch(False, 0) for _ in range(10)]
        blocked = [world.watch(False, len(small.twin.topology.responses)) for _ in range(3)][1:]
    assert all(later.start == earlier.end or later.late for earlier, later in itertools.pairwise(steps))
    # 8 arrivals a second, each with one request and then 2 a second for 1.5 s.
    requests = sum(step.requests for step in steps)
    assert requests == pytest.approx(5 * 8 * (1 + 2 * 1.5), rel=0.4)
    assert sum(step.served for step in steps) > 0.9 * requests
    assert sum(step.served for step in blocked) == 0 < sum(step.requests for step in blocked)


def test_the_demo_runs_live_from_a_wheel_outside_the_checkout(tmp_path):
    uv, site = [sys.executable, "-m", "uv", "--quiet"], tmp_path / "site"
    subprocess.run([*uv, "build", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    subprocess.run([*uv, "pip", "install", "--no-deps", "--target", site, *tmp_path.glob("*.whl")], check=True)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}, "text": True}
    where = subprocess.check_output([sys.executable, "-c", "import twin.shipped as s; print(s.ROOT)"], **options)
    assert where.startswith(str(site))
    words = [sys.executable, "-m", "twin", "demo", "--steps", "60", "--episodes", "2", "--json"]
    outcome = json.loads(subprocess.check_output(words, **options))
    assert outcome["live"] is True
    assert outcome["episodes"] == 2
    assert "<svg" in (tmp_path / outcome["report"]).read_text()
