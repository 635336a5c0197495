"""Steps in which both sides make given moves, and the responses that move a target."""

import json
import re

import pytest

from twin.topology.campaign import Move


def worked(step):
    return [bool(json.loads(outcome)["worked"]) for outcome in step.outcomes]


@pytest.mark.parametrize("do", ["scan", "guess", "exploit"])
def test_a_move_works_only_with_luck_and_a_way_in(lab, do):
    with lab.session() as session:
        unlucky = session.turn(strikes=[Move(do=do, target="web", luck=0)])
        assert (worked(unlucky), unlucky.compromised) == ([False], [])
        assert unlucky.by_node["web"] >= 1
        moves = [Move(do=do, target=node, luck=1) for node in ("web", "files")]
        session.turn(["admit attacker"], seconds=0)
        lucky = session.turn(strikes=moves)
        assert worked(lucky) == [True, True]
        assert lucky.compromised == ([] if do == "scan" else ["files", "web"])
        assert lucky.complete


def test_the_attacker_moves_before_the_defender(lab):
    with lab.session() as session:
        step = session.turn(["recover web"], [Move(do="exploit", target="web", luck=1)], listed=10)
        assert (worked(step), step.compromised, step.by_node["web"]) == ([True], [], 0)
        exploit = next(each for each in step.listed if "CVE-2014-6271" in each.message or "OWN-1" in each.message)
        assert exploit.alert.destination == lab.address("web")
        assert exploit.alert.destination_port in (8080, 4002)
        assert not step.by_hand


def test_a_relocated_node_keeps_its_own_firewall_rules(lab):
    lab.twin.act("relocate files dmz")
    address = lab.address("files")
    assert address.startswith("10.40.1.")
    assert lab.who_answers("attacker", address) == "files"
    assert lab.run("attacker", "nc", "-z", "-w", "1", address, "445").returncode
    lab.twin.act("migrate files dmz")
    assert not lab.run("attacker", "nc", "-z", "-w", "1", address, "445").returncode
    lab.twin.act("relocate web office")
    assert not lab.run("attacker", "nc", "-z", "-w", "1", lab.address("web"), "8080").returncode


def test_a_shuffled_node_answers_at_its_new_address_only(lab):
    before = lab.address("web")
    lab.twin.act("shuffle web")
    after = lab.address("web")
    assert after != before and after.startswith("10.40.1.")
    assert (lab.who_answers("attacker", after), lab.who_answers("attacker", before)) == ("web", None)


def test_another_web_server_takes_over_at_a_rotation(lab):
    script = """#!/bin/sh
        for password in blue-heron-41 wrong; do
            curl -sS -o /dev/null -w '%header{server} %header{x-node} %{http_code}\\n' -u alice:$password $1/account/
        done
    """
    with lab.session(step=1) as session:
        for program in ("lighttpd", "nginx"):
            session.turn(["rotate web"], seconds=0)
            step = session.turn(strikes=[Move(do="script", target="web", script=script)])
            answers = [re.sub(r"/\S*", "", line) for line in json.loads(step.outcomes[0])["worked"]]
            assert answers == [f"{program} web 200", f"{program} web 401"]
            assert (step.hosts["web"].logins, step.hosts["web"].failed_logins) == (1, 1)
