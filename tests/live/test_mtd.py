"""The attacker loses its progress only to a real move, and the clients pay for that move."""

import json
from contextlib import closing

import pytest

from learners.mtd.chains import periodic
from tests.live.lab import running
from twin.client import Session
from twin.evaluation.common import Request
from twin.evaluation.mtd import Defences
from twin.mtd import recording
from twin.mtd.measuring import Measured
from twin.mtd.models import PAPER, read_model
from twin.mtd.world import Target
from twin.topology.campaign import Move
from twin.traces.runs import read_run_as

STEP = 0.5
"""Longer than the topology's, so that a busy machine keeps it."""


@pytest.fixture(scope="module")
def moving():
    with running("mtd") as lab:
        yield lab


def test_only_a_move_sets_the_attacker_back(moving):
    with closing(Session(moving.twin)) as session:

        def advance(luck, *responses):
            session.turn(responses, seconds=0)
            step = session.turn(strikes=[Move(do="advance", target="web", luck=luck)])
            return json.loads(step.outcomes[0])["worked"][0], list(step.compromised)

        session.reset(0)
        assert advance(0) == ("start", [])
        assert advance(1) == advance(0) == ("launch", [])
        assert advance(1, "rotate web") == ("target-scan", [])
        assert advance(1) == ("launch", [])
        # The same program is back before the attacker looks, so it has lost nothing.
        assert advance(0, "rotate web", "rotate web") == ("launch", [])
        assert advance(1, "shuffle web") == ("start", [])
        assert advance(1) == ("launch", [])
        assert advance(1) == advance(1, "shuffle web") == ("attacked", ["web"])


def test_clients_lose_requests_to_a_rotation(moving):
    with closing(Session(moving.twin)) as session:
        session.reset(1)
        target = Target(session)
        assert sum(target.step("rotate").clients.failed for _ in range(10)) > 0


def test_a_run_holds_phases_and_defences(moving, tmp_path):
    recording.collect(moving.twin, tmp_path / "run.jsonl", 15, seed=2, step_seconds=STEP)
    _, steps = read_run_as(tmp_path / "run.jsonl", Measured)
    assert len(steps) == 15
    assert any(step.defence for step in steps)
    assert any(step.phase and step.by_class for step in steps)


def test_an_attack_lands_on_a_server_that_never_moves(moving):
    model = read_model(PAPER)
    defenders = {"never": periodic(model, 0), "always": periodic(model, 1)}
    campaign = {"pace": "1/s", "moves": [{"do": "advance", "luck": 1}]}
    live = {"name": moving.name, "campaign": campaign, "step_seconds": STEP}
    scores = Defences(Request([], episodes=1, live=live), model, defenders, 5)
    scores.play()
    never, always = scores.finish().data["strategies"]
    assert (never["steps"], never["attacks"], always["attacks"], always["defences"]) == (2, 1, 0, {"rotate": 5})
    assert never["mean"] <= -63.5 * (0.75**2 + 0.75**3 + 0.75**4) + 1e-9
