import json

import pytest

from learners.web.strategy import Objective, Strategy
from tests.live.lab import running
from twin.evaluation.common import Request
from twin.evaluation.web import evaluate
from twin.files import write_json
from twin.training.web import Plan, learn


@pytest.fixture(scope="module")
def web():
    with running("web") as lab:
        yield lab


def test_the_proxy_beats_never_and_always_and_keeps_what_it_learnt(web, tmp_path):
    trained = learn(Strategy(method="cmabfas"), Plan().load(None, Objective()), 50_000).strategy
    write_json(tmp_path / "web.json", trained)
    names = [str(tmp_path / "web.json"), "never", "always"]
    found = evaluate(Request(names, settings={"sessions": "50"}, episodes=4, live={"name": web.name})).data
    own, never, always = found["strategies"]
    assert own["mean"] > never["mean"] > always["mean"]
    assert own["mean"] == pytest.approx(own["simulated"]["mean"], abs=0.05)
    assert never["hostile_stopped"] == 0 and own["hostile_stopped"] > 0.6 and own["benign_served"] > 0.9
    # With nothing checked, only the IDS and the site tell the proxy of harm.
    assert never["proxy"]["alerted"] > 25
    assert never["proxy"]["observed_reward"] == pytest.approx(never["mean"], abs=0.12)

    def held():
        asked = web.shell("web", "curl -sS --unix-socket /tmp/proxy/control.sock http://proxy/strategy", root=True)
        return json.loads(asked.stdout)["cover"]

    before = held()
    assert len(before["mean"]) >= len(trained.cover.mean) and before["mean"] != trained.cover.mean
    web.twin.act("recover web")
    assert held() == before


def test_visitors_reach_neither_the_site_nor_the_control_socket(web):
    address = web.address("web")
    assert web.shell("visitors", f"curl -sS -m 5 http://{address}/").returncode == 0
    assert web.shell("visitors", f"curl -sS -m 1 http://{address}:8000/").returncode
    assert web.shell("web", "curl -sS --unix-socket /tmp/proxy/control.sock http://proxy/status").returncode
