import json

import numpy as np
import pytest

from twin.errors import InputError
from twin.identification.fitting import bins_of, choose_edges, smooth
from twin.identification.models import identify


def write_run(path, steps, **changes):
    """Each step is (alerts, intrusion, level, complete)."""
    header = {"format": 1, "kind": "run", "step_seconds": 0.5, "responses": 6, "stops": 3, "seed": 1, "defender": "x"}
    header |= {"ids": "ids 1", "campaign": {"name": "novice"}, "topology": {"name": "small"}, **changes}
    keys = ("alerts", "intrusion", "level", "complete")
    rows = [{"episode": 0, "stops_left": 3, **dict(zip(keys, step, strict=True))} for step in steps]
    path.write_text("".join(json.dumps(line) + "\n" for line in [header, *rows]))
    return path


def poisson_steps(count, mean, intrusion, level):
    return [(int(n), intrusion, level, True) for n in np.random.default_rng([mean, level]).poisson(mean, count)]


def test_counts_and_means_come_from_complete_steps_only(twin, tmp_path):
    steps = [(0, False, 0, True), (3, False, 0, True), (8, True, 0, True), (900, False, 0, False), (0, True, 0, False)]
    found = twin("identify -o fit.json", write_run(tmp_path / "run", steps))
    assert found["steps"] == {"quiet": 2, "intrusion": 1}
    assert (found["mean"], found["incomplete"]) == ({"quiet": 1.5, "intrusion": 8}, 2)
    assert twin("train stopping fit.json -o strategy.json")["within_tolerance"]


def test_levels_follow_their_own_data_only_where_it_differs(tmp_path):
    steps = poisson_steps(2000, 3, False, 0) + poisson_steps(20, 3, False, 2)
    steps += poisson_steps(2000, 12, True, 0) + poisson_steps(300, 5, True, 2) + poisson_steps(5, 3, False, 4)
    model = identify([write_run(tmp_path / "run", steps)])
    tables, above = model.tables(3), np.array(model.edges)
    assert tables.min() > 0
    assert tables[3, 1] @ above == pytest.approx(12, abs=0.7)
    assert tables[2, 1] @ above == pytest.approx(5, abs=0.7)
    assert tables[2, 0] == pytest.approx(tables[3, 0], abs=0.03)
    assert tables[1, 1] == pytest.approx(model.intrusion)


@pytest.mark.parametrize(("count", "least", "most", "error"), [(300, 6, 20, 0.15), (10**6, 100, 200, 0.01)])
def test_bins_suit_the_amount_of_data(count, least, most, error):
    random = np.random.default_rng(0)

    def sample(size):
        state = (random.random(size) < 0.3).astype(int)
        return random.negative_binomial(0.3 + state, 0.005), state

    alerts, state = sample(count)
    edges = choose_edges(alerts[state == 0], alerts[state == 1])
    assert least <= len(edges) <= most
    assert list(edges[:2]) == [0, 1]
    fitted = smooth(np.array([np.bincount(bins_of(edges, alerts[state == s]), minlength=len(edges)) for s in (0, 1)]))
    alerts, state = sample(10**6)
    truth = np.histogram(alerts[state == 1], [*edges, np.inf])[0] / state.sum()
    assert abs(fitted[1] - truth).sum() / 2 < error + 0.005


def test_a_run_without_any_alert_still_fits(tmp_path):
    model = identify([write_run(tmp_path / "run", [(0, False, 0, True), (0, True, 0, True)])])
    assert model.quiet == model.intrusion


def test_unlike_or_one_sided_runs_are_refused(tmp_path):
    quiet = write_run(tmp_path / "quiet", poisson_steps(9, 3, False, 0))
    with pytest.raises(InputError, match="9 quiet and 0 under intrusion"):
        identify([quiet])
    with pytest.raises(InputError, match=r"slow: step_seconds is 1\.0, but 0\.5"):
        identify([quiet, write_run(tmp_path / "slow", poisson_steps(9, 3, True, 0), step_seconds=1)])
