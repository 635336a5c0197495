import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import chi2
from typer.testing import CliRunner

from learners.observations import ObservationModel
from learners.stopping.problem import Problem
from learners.world import Reading
from twin.cli import app
from twin.client.session import Session
from twin.errors import InputError
from twin.files import read_json
from twin.identification.checks import autocorrelations, calibration
from twin.identification.sources import read_sources
from twin.logs.options import LogOptions
from twin.rpc.controller_pb2 import Step

START = 1_700_000_010
ATTACKS = [(1000, 1060), (2500, 2560), (3500, 3560)]


def write_log(name, values, noise=0):
    """Steps of 30 s, with `noise` more alerts of another signature and host in each."""
    kinds = (("scan", "web", values), ("chatter", "mail", np.full(len(values), noise)))
    times = START + 30 * np.arange(len(values))
    lines = [f"{time},{signature},{host}\n" for signature, host, counts in kinds for time in times.repeat(counts)]
    Path(name).write_text("".join(["time,signature,host\n", *lines]))


def write_periods(name, steps):
    Path(name).write_text("start,end\n" + "".join(f"{START + 30 * a},{START + 30 * b}\n" for a, b in steps))


def write_run(name, step_seconds=15):
    """The intrusion adds 6 alerts a step on average, and failed logins, which are far more telling."""
    random = np.random.default_rng(0)
    header = {"format": 1, "kind": "run", "step_seconds": step_seconds, "responses": 3, "stops": 3, "seed": 1}
    lines = [header | {"defender": "none", "ids": "ids 1", "campaign": {}, "topology": {}}]
    for step in range(360):
        intrusion = step % 12 >= 8
        counts = random.poisson([60 + 6 * intrusion, 0.2 + 3 * intrusion, 5]).tolist()
        hosts = {"shell": {"failed_logins": counts[1], "logins": counts[2]}}
        row = {"episode": step // 12, "intrusion": intrusion, "stops_left": 3, "level": 0, "complete": True}
        fallen = ["web"] * (step % 12 >= 10)
        nodes = {"compromised": fallen, "by_node": {"web": 1 + step % 2 + 9 * len(fallen)}}
        lines.append(row | {"alerts": counts[0], "hosts": hosts, **nodes})
    Path(name).write_text("".join(json.dumps(line) + "\n" for line in lines))


@pytest.fixture
def logged(twin, traffic):
    values, state = traffic(4000, ATTACKS)
    write_log("log.csv", values, noise=2)
    write_periods("attacks.csv", ATTACKS)
    return values, state


def test_from_a_log_to_a_replay_with_the_filter_and_step_of_the_fit(twin, logged, traffic):
    values, state = logged
    found = twin("identify log.csv --intrusions attacks.csv --exclude chatter -o model.json")
    assert found["steps"] == {"quiet": 3820, "intrusion": 180}
    assert found["mean"] == pytest.approx({"quiet": values[~state].mean(), "intrusion": values[state].mean()})
    trained = twin("train stopping model.json --set stops=1 --set false_stops_per_day=12 -o strategy.json")
    assert trained["false_stops_per_day"] == pytest.approx(12, rel=0.2)
    assert trained["fit_ci95"][0] < trained["value"] < trained["fit_ci95"][1]

    write_log("later.csv", traffic(20_000, ATTACKS, seed=1)[0], noise=5)
    replayed = twin("evaluate strategy.json --replay later.csv --intrusions attacks.csv")
    assert 6 < replayed["false_stops_per_day"] < 24
    assert (replayed["intrusions"], replayed["missed"]) == (3, 0)
    assert replayed["delay_seconds"] <= 120


def test_the_fit_reproduces_bursts_and_its_belief_is_calibrated(twin, logged):
    twin("identify log.csv --intrusions attacks.csv -o model.json")
    model = read_json(Path("model.json"), ObservationModel)
    series = read_sources([Path("log.csv")], 30, LogOptions(intrusions=Path("attacks.csv"))).series
    measured, simulated = autocorrelations(model, series)
    assert measured[0] > 0.5
    assert simulated[:20] == pytest.approx(measured[:20], abs=0.12)
    beliefs, shares = calibration(model, Problem(), series).T
    assert shares[[0, -1]] == pytest.approx(beliefs[[0, -1]], abs=0.02)


def test_a_replay_counts_stops_delays_and_misses_outside_outages(twin):
    write_log("log.csv", np.array([9, 0, 0, 0, 9, 9, 0, 1, 0, 9, 9, 1]))
    write_periods("attacks.csv", [(2, 4), (4, 6), (7, 9)])
    write_periods("outages.csv", [(9, 10)])
    model = {"format": 1, "edges": [0, 5], "quiet": [0.9, 0.1], "intrusion": [0.1, 0.9]}
    rule = {"statistic": "alerts", "switches": [[5]]}
    Path("s.json").write_text(
        json.dumps({"problem": "stopping", "method": "count", "parameters": {"stops": 1}, "rule": rule, "model": model})
    )
    found = twin("evaluate s.json --replay log.csv --intrusions attacks.csv --outages outages.csv --step 30s")
    assert (found["quiet_steps"], found["false_stops"], found["false_stops_per_day"]) == (5, 2, pytest.approx(1152))
    assert (found["delays_seconds"], found["missed"]) == ([90, None], 1)
    assert found["predicted_false_stops"] == pytest.approx(0.5, rel=0.05)
    assert found["false_stops_per_day_ci95"] == pytest.approx([0.2422 * 576, 7.2247 * 576], rel=1e-3)


@pytest.mark.parametrize(("option", "added"), [("--uplift 5", 5), ("--added-from run.jsonl", 12)])
def test_an_assumed_intrusion_adds_its_alerts_to_the_logs_own(twin, option, added):
    write_log("log.csv", np.random.default_rng(0).poisson(4, 2000))
    write_run("run.jsonl")
    assert twin(f"identify log.csv {option} -o model.json")["steps"]["intrusion"] == 0
    model = read_json(Path("model.json"), ObservationModel)
    assert np.subtract(model.intrusion, model.quiet) @ model.edges == pytest.approx(added, rel=0.25)
    assert model.origin.added.mean == pytest.approx(added, rel=0.25)


def test_telling_features_get_the_weight_and_a_better_strategy(twin):
    write_run("run.jsonl")
    twin("identify run.jsonl -o plain.json")
    weights = twin("identify run.jsonl --feature alerts --feature logins -o rich.json")["features"]
    assert weights["logins:failed"] > 5 * max(weights["alerts"], weights["logins:accepted"])
    plain, rich = (twin(f"train stopping {name}.json --set p=0.1 -o s.json") for name in ("plain", "rich"))
    assert rich["fit_ci95"][0] > plain["fit_ci95"][1]
    assert twin("evaluate s.json --replay run.jsonl")["missed"] == 0

    step = Step(alerts=60, hosts={"shell": {"failed_logins": 4}}, intrusion=True, compromised=["shell"])
    model = read_json(Path("rich.json"), ObservationModel)
    assert model.observed(Session.reading(step)) == round(60 * weights["alerts"] + 4 * weights["logins:failed"])
    assert Session.reading(step) == Session.reading(Step(alerts=60, hosts=step.hosts))
    assert model.observed(Reading(7)) == 7


def test_one_nodes_model_ignores_the_others(twin, logged):
    options = "log.csv --intrusions attacks.csv --estimator empirical"
    assert twin(f"identify {options} --feature node:web -o web.json")["separable"]
    assert not twin(f"identify {options} --feature node:mail -o mail.json")["separable"]
    blind = twin("train stopping mail.json --set p=0.1 -o s.json")
    assert not blind["separable"]
    assert blind["value"] == pytest.approx(14.7, abs=0.1)  # the best timer


def test_a_nodes_model_follows_its_compromise_and_reads_a_log_in_the_same_unit(twin):
    write_run("run.jsonl")
    assert twin("identify run.jsonl --node web -o web.json")["steps"] == {"quiet": 300, "intrusion": 60}
    twin("train stopping web.json --set stops=1 -o s.json")
    found = twin("evaluate s.json --replay run.jsonl")
    assert (found["false_stops"], found["missed"], found["delay_seconds"]) == (0, 0, pytest.approx(15, abs=15))
    counts = [2] * 20 + [10] * 3
    lines = [f"{15 * step},1,web\n" * count for step, count in enumerate(counts)]
    Path("log.csv").write_text("".join(["time,priority,host\n", *lines]))
    assert read_sources([Path("log.csv")], 15, LogOptions(), ["node:web"]).features["node:web"].tolist() == counts
    watched = CliRunner().invoke(app, ["watch", "s.json", "log.csv", "--once"]).stdout.splitlines()
    actions = [json.loads(line)["action"] for line in watched]
    assert "stop" in actions[20:]
    assert "stop" not in actions[:20]


def test_runs_of_other_problems_go_to_their_own_fit(twin, logged):
    write_run("run.jsonl")
    Path("other.jsonl").write_text(Path("run.jsonl").read_text().replace('"none"', '"response"'))
    for line, message in {
        "other.jsonl": "steps show `wait`|Field required",
        "other.jsonl run.jsonl": "cannot be mixed",
        "other.jsonl --uplift 3": "--uplift is for logs",
        "other.jsonl --estimator hmm": "--estimator is for logs",
        "log.csv --added-from other.jsonl": "a run of the response problem",
    }.items():
        with pytest.raises(InputError, match=message):
            twin(f"identify {line} -o m")


def test_randomised_training_comes_near_the_optimum(twin):
    write_run("run.jsonl")
    twin("identify run.jsonl -o model.json")
    best, found = (
        twin(f"train stopping model.json --set p=0.1 --method {each} -o s.json") for each in ("exact", "randomised")
    )
    assert 0.97 * best["lower"] < found["value"] < best["upper"] + 0.1


def test_the_report_has_every_figure_and_keeps_names_as_text(twin):
    write_run("<b>run")
    twin("identify <b>run -o model.json --report fit.html --set p=0.1")
    page = Path("fit.html").read_text()
    assert (page.count("<svg"), "<b>run" in page, "&lt;b&gt;run" in page) == (4, False, True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("identify log.csv run.jsonl -o m", "cannot be mixed"),
        ("identify run.jsonl --exclude scan -o m", "for logs"),
        ("identify run.jsonl --step 1s -o m", "last 15 s"),
        ("identify run.jsonl --node mail -o m", "shows the compromise of 'web'"),
        ("identify log.csv --added-from log.csv -o m", "not a run"),
        ("identify log.csv --uplift nan -o m", "above 0"),
        ("identify log.csv --feature logins -o m", "these steps have 'alerts'"),
        ("identify log.csv --intrusions attacks.csv -o attacks.csv", "also an input"),
        ("train stopping model.json --set false_stops_per_day=1e-9 -o s", "least that can be measured"),
        ("train stopping model.json --method randomised -o s", "needs resamples"),
        ("evaluate clairvoyant --model model.json --replay log.csv", "but clairvoyant"),
        ("evaluate any-alert --model model.json --replay run.jsonl", "last 15 s"),
    ],
)
def test_bad_input_is_refused(twin, logged, bursty, line, message):
    write_run("run.jsonl")
    Path("model.json").write_text(bursty.model_dump_json())
    with pytest.raises(InputError, match=message):
        twin(line)


@pytest.mark.parametrize(
    ("name", "fitted", "tested"),
    [("fox", "early", "late"), ("russellmitchell", "early", "late"), ("russellmitchell", "late", "early")],
)
def test_false_stops_on_real_alerts_are_as_the_fit_predicts(twin, ait, name, fitted, tested):
    log, attacks = ait / f"{name}_alerts.csv.gz", ait / f"{name}_intrusions.csv"
    series = read_sources([log], 30, LogOptions(intrusions=attacks)).series
    first = int(np.loadtxt(log, delimiter=",", skiprows=1, usecols=0).min()) // 30
    middle = np.flatnonzero(series.seen(0))[series.seen(0).sum() // 2]
    for half, (start, end) in {"early": (0, middle), "late": (middle, len(series))}.items():
        periods = 30 * (first + series.stretches(0).clip(start, end))
        Path(half).write_text("start,end\n" + "".join(f"{a},{b}\n" for a, b in periods if a < b))
    assert twin(f"identify {log} --intrusions {attacks} --outages {tested} -o model.json")["regimes"] > 1
    twin("train stopping model.json --set p=0.001 --set stops=1 -o strategy.json")
    found = twin(f"evaluate strategy.json --replay {log} --intrusions {attacks} --outages {fitted}")
    seen = found["false_stops"]
    low, high = chi2.ppf([0.025, 0.975], [2 * seen + 1e-9, 2 * seen + 2]) / 2
    assert min(low, seen / 2) <= found["predicted_false_stops"] <= max(high, 2 * seen)


def test_real_alerts_without_an_attack_are_not_guessed_to_hold_one(twin, ait):
    Path("attacks.csv").write_text("start,end\n1642990000,1650000000\n")
    found = twin(f"identify {ait}/russellmitchell_alerts.csv.gz --outages attacks.csv -o model.json --report fit.html")
    assert (found["separable"], found["steps"]["intrusion"]) == (False, 0)


def test_the_game_averages_regimes_and_says_so(twin, bursty):
    Path("bursty.json").write_text(bursty.model_dump_json())
    Path("plain.json").write_text(bursty.model_dump_json(exclude={"regimes"}))
    with_regimes, plain = (twin(f"train game {name}.json --set stops=1 -o s.json") for name in ("bursty", "plain"))
    assert with_regimes["value"] == plain["value"]
    assert "independent steps" in with_regimes["note"]
    assert "note" not in plain
