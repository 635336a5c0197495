"""A topology's own service that is slow to listen again, or never does."""

import pytest

from tests.live.lab import running
from twin.errors import TwinError

STARTUP = 3
TOPOLOGY = f"""
name: moody
zones:
  internet: {{subnet: 10.41.0.0/24, external: true}}
  dmz: {{subnet: 10.41.1.0/24}}
services:
  moody:
    port: 4000
    startup: {STARTUP}s
    command: |
      echo >> /tmp/starts
      [ -e /tmp/silent ] && exec sleep 600
      for death in /tmp/deaths/*; do rm "$death" && sleep 1 && exit 1; done
      exec nc -lk 4000
nodes:
  attacker: {{role: attacker, zone: internet}}
  gateway: {{role: gateway, serves: [internet, dmz]}}
  web: {{zone: dmz, services: [http, moody]}}
firewall:
  - {{from: internet, to: dmz}}
"""
SILENT = f"moody on web did not listen on port 4000 within {STARTUP} s"


@pytest.fixture(scope="module")
def moody(engine, tmp_path_factory):
    (path := tmp_path_factory.mktemp("moody") / "moody.yaml").write_text(TOPOLOGY)
    with running(path) as lab:
        yield lab


@pytest.fixture
def lab(moody):
    yield moody
    moody.shell("web", "rm -f /tmp/silent /tmp/deaths/*", root=True)
    moody.twin.act("recover web")
    moody.twin.act("reset")


def test_silence_fails_its_own_response_without_endless_repairs_and_holds_up_no_other(lab):
    lab.shell("web", "touch /tmp/silent", root=True)
    with pytest.raises(TwinError, match=f"^service {SILENT}"):
        lab.twin.act("recover web")
    lab.twin.act("isolate web")
    assert {node.name: node.state for node in lab.twin.status().nodes}["web"] == "isolated"


def test_silence_fails_every_reset_which_still_undoes_the_responses(lab):
    lab.twin.act("shut-down web")
    lab.shell("web", "touch /tmp/silent", root=True)
    for _ in range(2):
        with pytest.raises(TwinError, match=SILENT):
            lab.twin.act("reset")
        assert not lab.twin.status().responses
        assert lab.who_answers("attacker", lab.address("web")) == "web"


def test_a_repair_starts_it_again_if_it_dies_before_it_listens(lab):
    lab.shell("web", "mkdir -pm 777 /tmp/deaths; touch /tmp/deaths/1 /tmp/deaths/2; : > /tmp/starts", root=True)
    lab.twin.act("recover web")
    assert lab.shell("web", "cat /tmp/starts").stdout == "\n" * 3
    assert lab.run("attacker", "nc", "-z", lab.address("web"), "4000").returncode == 0
