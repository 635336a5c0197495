import json
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from learners.alert_filter import AlertFilter
from learners.observations import ObservationModel
from learners.stopping.episode import Evidence
from learners.stopping.problem import Problem
from learners.stopping.rules import Rule
from learners.stopping.strategy import Strategy
from learners.world import Reading
from twin.errors import InputError
from twin.logs.options import LogOptions
from twin.logs.times import iso
from twin.training.common import read_strategy
from twin.watching.watcher import State, Watcher

T0 = 1_700_000_000
QUIET, INTRUSION = [0.8, 0.19, 0.01], [0.1, 0.3, 0.6]


def strategy(step=10, stops=2, **more):
    model = ObservationModel(format=1, edges=[0, 1, 8], quiet=QUIET, intrusion=INTRUSION, step_seconds=step, **more)
    return Strategy(
        method="by hand", parameters=Problem(stops=stops), rule=Rule.at("belief", [0.3] * stops), model=model
    )


def eve(at, signature="scan", host="10.0.0.2", priority=1):
    alert = {"signature_id": 1, "signature": signature, "severity": priority}
    return (
        json.dumps({"timestamp": iso(round(at * 1e6)), "event_type": "alert", "dest_ip": host, "alert": alert}) + "\n"
    )


def append(path, text):
    with Path(path).open("a") as file:
        file.write(text)


class Watch:
    """A watcher that is told the time, and may be restarted from its saved state before every look."""

    def __init__(self, log, restart):
        log.touch()
        self.log, self.restart, self.said, self.lines = log, restart, [], []
        self.strategy, self.options = strategy(), LogOptions()
        self.start(State(watching=""))

    def start(self, state):
        self.watcher = Watcher(self.strategy, 10**7, self.log, self.options, state, self.said.append)

    def until(self, seconds):
        self.lines += (new := list(self.watcher.advance((T0 + seconds) * 10**6)))
        if self.restart:
            self.watcher.close()
            self.start(State.model_validate_json(self.watcher.state().model_dump_json()))
        return [line["count"] for line in new]


@pytest.fixture(params=[False, True], ids=["running", "restarted"])
def watch(request, tmp_path):
    yield (watch := Watch(tmp_path / "eve.json", request.param))
    watch.watcher.close()


def test_beliefs_follow_bayes_and_stops_name_their_cause_and_rearm(watch):
    counts = [1, 0, 0, 0, 2, 2, 0, 0, 2, 0]
    for step, count in enumerate(counts):
        append(watch.log, eve(T0 + step * 10 + 1, "old" if step == 0 else "scan") * count)
        assert watch.until(step * 10 + 5) == []
        assert watch.until(step * 10 + 10) == [count]
    belief, left = 0, 2
    for count, line in zip(counts, watch.lines, strict=True):
        prior = belief + (1 - belief) * 0.01
        belief = prior * INTRUSION[count] / (prior * INTRUSION[count] + (1 - prior) * QUIET[count])
        left -= belief >= 0.3
        assert (line["belief"], line["action"] == "stop", line["stops_left"]) == (
            pytest.approx(belief),
            belief >= 0.3,
            left,
        )
        belief, left = (belief, left) if left else (0, 2)
    first, second, third = (line for line in watch.lines if line["action"] == "stop")
    assert first["signatures"] == third["signatures"] == [{"signature": "scan", "alerts": 2}]
    assert second["hosts"] == [{"host": "10.0.0.2", "alerts": 4}]


def test_a_record_split_by_rotation_counts_once(watch):
    append(watch.log, eve(T0 + 1) + eve(T0 + 12)[:50])
    assert watch.until(10) == [1]
    watch.log.rename(f"{watch.log}.1")
    append(watch.log, eve(T0 + 12)[50:] + eve(T0 + 13))
    assert watch.until(20) == [2]
    assert watch.said == []


def test_the_renamed_file_is_read_until_the_ids_reopens(watch):
    append(watch.log, eve(T0 + 1))
    assert watch.until(10) == [1]
    watch.log.rename(old := f"{watch.log}.1")
    watch.log.touch()
    assert watch.until(20) == [0]
    append(old, eve(T0 + 21))
    append(watch.log, eve(T0 + 22))
    assert watch.until(30) == [2]


def test_copy_and_truncate_loses_nothing_even_if_the_log_regrows(watch):
    append(watch.log, eve(T0 + 1))
    assert watch.until(10) == [1]
    append(watch.log, eve(T0 + 11))
    shutil.copy(watch.log, f"{watch.log}-20231114")
    watch.log.write_text(eve(T0 + 12) * 3)
    assert watch.until(20) == [4]
    assert all(line["complete"] for line in watch.lines)


def test_steps_whose_alerts_may_be_lost_are_not_read_as_quiet(watch):
    append(watch.log, eve(T0 + 1))
    watch.until(10)
    watch.log.write_text(eve(T0 + 25))
    watch.until(40)
    assert [line["complete"] for line in watch.lines] == [True, False, False, True]
    assert watch.lines[1]["belief"] > watch.lines[0]["belief"]


def test_a_bad_line_is_shown_once_and_a_late_alert_still_counts(watch):
    append(watch.log, eve(T0 + 1) + "oops\n")
    assert watch.until(10) == [1]
    append(watch.log, eve(T0 + 2))
    assert watch.until(30) == [1, 0]
    assert ["eve.json:2: 'oops'" in remark for remark in watch.said] == [True, False]


def test_an_old_log_is_history_and_the_years_since_are_skipped(watch):
    append(watch.log, eve(T0 - 10**8 + 20) + eve(T0 - 10**8) * 2)
    assert watch.until(0) == [2, 0, 1]
    assert watch.until(10) == [0]
    assert [line["live"] for line in watch.lines] == [False, False, False, True]
    assert "--once" in watch.said[0]


def test_a_finished_log_is_read_with_the_strategys_filter_and_step(write, twin):
    file = write(strategy(filter={"exclude": ["noise"]}).model_dump_json(), "strategy.json")
    log = write(eve(T0 + 21) + eve(T0, "noise") + eve(T0 + 22))
    assert [json.loads(line)["alerts"] for line in twin("watch", file, log, "--once").splitlines()] == [0, 0, 8]
    with pytest.raises(InputError, match="steps of 10 s"):
        twin("watch", file, log, "--step", "30s")
    with pytest.raises(InputError, match="not the state of a watch"):
        twin("watch", file, log, "--state", write("mine", "notes.txt"))


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_long_log_in_many_batches_gives_a_plain_count(watch, write, monkeypatch, shuffled):
    for name, value in {"logs.reading.BLOCK": 9000, "watching.following.BLOCK": 9000}.items():
        monkeypatch.setattr(f"twin.{name}", value)
    for name, value in {"_SAMPLED": 5, "_BATCH": 30}.items():
        monkeypatch.setattr(f"twin.watching.backlog.{name}", value)
    draw = np.random.default_rng(3)
    counts = [1, *draw.choice([0, 1, 9], 98, p=[0.5, 0.2, 0.3]).tolist(), 1]
    names = [[(f"s{draw.integers(9)}", f"h{draw.integers(3)}") for _ in range(count)] for count in counts]
    texts = [eve(T0 + step * 10, *alert) for step, alerts in enumerate(names) for alert in alerts]
    append(watch.log, "".join(draw.permutation(texts) if shuffled else texts))
    watch.strategy = strategy(features={"node:h1": 4.0, "priority:1": 0.25, "node:absent": 1.0})
    watch.options = LogOptions(outages=write(f"start,end\n{T0 + 200},{T0 + 300}\n"))
    watch.start(State(watching=""))
    once = list(Watcher(watch.strategy, 10**7, watch.log, watch.options, State(watching=""), print).finished())
    assert watch.until(505) + watch.until(1000) == counts[:58] + [0] * 42, "the future is left out"
    watch.watcher.close()
    watch.start(State(watching=""))
    assert watch.until(1000) == counts
    assert [line | {"live": False} for line in watch.lines[100:]] == once

    evidence, behind = Evidence(watch.strategy.model, watch.strategy.parameters), []
    for step, (alerts, line) in enumerate(zip(names, once, strict=True)):
        complete = not 20 <= step < 30
        behind = behind * (evidence.cusum > 0.5) + alerts * complete
        features = {"node:h1": sum(host == "h1" for _, host in alerts), "priority:1": len(alerts)}
        evidence.update(Reading(4 * len(alerts), complete, features=features))
        assert line["belief"] == evidence.belief
        for place, (name, key) in enumerate([("signatures", "signature"), ("hosts", "host")]):
            ranked = Counter(sorted(alert[place] for alert in behind)).most_common(5 * (line["action"] == "stop"))
            assert line.get(name, []) == [{key: each, "alerts": count} for each, count in ranked]
        evidence.stops_left = line["stops_left"]
        if not evidence.stops_left:
            evidence.rearm()
    assert sum(line["action"] == "stop" for line in once) > 10


def test_steps_before_the_epoch_end_with_the_last_alert(write, twin):
    log = write("time,host\n1970-01-01T00:00:05+01:00,a\n1970-01-01T00:00:25+01:00,a\n")
    lines = twin("watch", write(strategy().model_dump_json(), "strategy.json"), log, "--once").splitlines()
    assert [json.loads(line)["count"] for line in lines] == [1, 0, 1]


def test_a_stop_ranks_many_signatures_exactly(write, twin):
    names = [[f"s{n}" for n in draw] for draw in np.random.default_rng(4).integers(900, size=(2, 700))]
    log = write("".join(eve(T0 + step * 10, name) for step, each in enumerate(names) for name in each))
    last = twin("watch", write(strategy().model_dump_json(), "strategy.json"), log, "--once").splitlines()[1]
    found = [tuple(each.values()) for each in json.loads(last)["signatures"]]
    assert found == Counter(sorted(names[0] + names[1])).most_common(5)


def test_the_command_follows_the_clock_runs_a_program_on_a_stop_and_resumes(write, tmp_path):
    file, log = write(strategy(0.2, stops=1).model_dump_json(), "strategy.json"), write("")
    words = [sys.executable, "-m", "twin", "watch", file, log, "--state", "state.json", "--on-stop", "tee -a stops"]
    hostile, lines = "$(touch hacked); `touch hacked`", []
    for _ in range(2):
        with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
            try:
                lines.append(json.loads(child.stdout.readline()))
                append(log, eve(time.time(), hostile) * 2)
                while lines[-1]["action"] != "stop":
                    lines.append(json.loads(child.stdout.readline()))
                assert any('"stop"' in line for line in child.stderr)
            finally:
                child.terminate()
            lines += map(json.loads, child.stdout)
    assert sum(line["count"] for line in lines) == 4
    assert {line["end"] for line in lines} >= {line["start"] for line in lines[1:]}
    stops = [json.loads(line) for line in (tmp_path / "stops").read_text().splitlines()]
    assert [stop["signatures"] for stop in stops] == [[{"signature": hostile, "alerts": 2}]] * 2
    assert not (tmp_path / "hacked").exists()


def test_a_term_that_matches_nothing_in_the_log_so_far_is_pointed_out_once(watch):
    watch.options = LogOptions(filter=AlertFilter(exclude=["class:mine", "scan"]))
    watch.start(State(watching=""))
    for seconds in (10, 20):
        append(watch.log, eve(T0 + seconds - 1))
        assert watch.until(seconds) == [0]
    assert watch.said == ["The filter's term 'class:mine' matches no alert."]


@pytest.fixture(scope="module", params=["alerts", "priority"])
def trained(request, tmp_path_factory, twin):
    """A strategy fitted to bursty traffic, the log of each of 80 further steps, and what `Evidence` makes of them."""
    folder, draw = tmp_path_factory.mktemp("trained"), np.random.default_rng(1)
    steps = np.arange(1280)
    busy, intrusion = np.cumsum(draw.random(len(steps)) < 0.05) % 2, steps % 200 // 20 == 2
    counts = draw.poisson(0.3 + np.outer(busy, [0.3, 1, 8, 1]) + np.outer(intrusion, [3, 1, 0, 0]))
    counts[[1200, -1], 3] += 1
    texts = [
        "".join(eve(T0 + (step - 1200) * 10 + 1, priority=rank) * count for rank, count in enumerate(row, 1))
        for step, row in enumerate(counts.tolist())
    ]
    log, labels, model, file = (folder / name for name in ("eve.json", "labels.csv", "model.json", "strategy.json"))
    log.write_text("".join(texts[:1200]))
    labels.write_text("start,end\n" + "".join(f"{at},{at + 200}\n" for at in range(T0 - 11_600, T0, 2000)))
    twin("identify", log, "--intrusions", labels, "--step", "10s", "--feature", request.param, "-o", model)
    twin("train", "stopping", model, "--set", "stops=2", "-o", file)
    fitted = read_strategy(file)
    assert len(fitted.model.regimes) > 1
    assert ("priority:1" in (fitted.model.features or {})) == (request.param == "priority")

    evidence, expected = Evidence(fitted.model, fitted.parameters), []
    for row in counts[1200:].tolist():
        alerts = int(np.dot(row, [4, 3, 2, 1]))
        features = {f"priority:{name}": count for name, count in zip((1, 2, 3, "other"), row, strict=True)}
        evidence.update(Reading(alerts, True, features=features | {"alerts": alerts}))
        evidence.stops_left -= fitted.rule.stops_at(evidence.belief, evidence.stops_left)
        expected.append((evidence.belief, evidence.stops_left))
        if not evidence.stops_left:
            evidence.rearm()
    assert {left for _, left in expected} == {0, 1, 2}
    return file, texts[1200:], expected


def test_a_fitted_strategy_follows_a_growing_log_as_evidence_does(trained, watch):
    file, texts, expected = trained
    watch.strategy = read_strategy(file)
    watch.start(State(watching=""))
    for step, text in enumerate(texts, 1):
        append(watch.log, text)
        watch.until(step * 10)
    assert [(line["belief"], line["stops_left"]) for line in watch.lines] == expected


def test_a_fitted_strategy_reads_a_finished_log_as_evidence_does(trained, write, twin):
    file, texts, expected = trained
    lines = map(json.loads, twin("watch", file, write("".join(texts)), "--once").splitlines())
    assert [(line["belief"], line["stops_left"]) for line in lines] == expected
