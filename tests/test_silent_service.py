"""A service that runs and never listens again. The containers are stand-ins, since each real wait takes a minute."""

from collections import defaultdict
from unittest.mock import MagicMock

import pytest

from tests.live.lab import LAB
from twin.controller.network import Network
from twin.controller.plan import Addresses
from twin.errors import TwinError
from twin.topology.loading import load_topology


@pytest.fixture
def network(monkeypatch):
    for name in ("Agents", "Consumer"):
        monkeypatch.setattr(f"twin.controller.network.{name}", MagicMock())
    monkeypatch.setattr("twin.controller.network._REPAIR_SECONDS", 1)
    containers = MagicMock(management_subnet="198.18.0.0/24")
    containers.ensure_nodes.return_value = Addresses("", "", defaultdict(str)), []
    containers.ensure_sidecars.return_value = []
    network = Network(load_topology(LAB), containers)
    network.close_at = MagicMock(return_value=({}, []))
    network.repair(patient=False)
    network.waits = []
    network.agents.comes_to_print = lambda node, command: ":4000" not in command or network.waits.append(node)
    return network


def test_it_fails_its_own_response_after_one_repair_and_holds_up_no_other(network):
    with pytest.raises(TwinError, match="greeter on web did not listen"):
        network.act("recover web")
    assert network.waits == ["web", "web"]
    network.act("isolate web")
    assert (len(network.waits), network.in_force.out_of_service) == (2, {"web": "isolated"})


def test_it_fails_every_reset_which_still_undoes_the_responses(network):
    network.act("shut-down web")
    for _ in range(2):
        with pytest.raises(TwinError, match="greeter on web did not listen"):
            network.reset()
        assert (network.by_hand, network.in_force.out_of_service) == ([], {})


def test_a_repair_tries_again_if_it_has_died_meanwhile(network):
    network.close_at.side_effect = [({}, []), ({}, ["web: service greeter died"]), ({}, [])]
    listens = [False, True]
    network.agents.comes_to_print = lambda node, command: ":4000" not in command or listens.pop(0)
    network.repair()
    assert listens == []
