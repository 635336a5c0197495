"""Each of the attacker's moves, by its effect on real traffic, and what the sensors make of it."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.live.lab import eventually
from twin.topology.campaign import Move
from twin.topology.loading import load_campaign


def during(lab, action):
    """What an action returns, and a step that holds all of it."""
    with lab.session(step=1) as world, ThreadPoolExecutor() as pool:
        world.watch(False, 0)
        outcome, steps = pool.submit(action), []
        while not outcome.done():
            steps.append(world.watch(False, 0))
        steps.append(world.watch(False, 0))
    assert all(step.complete for step in steps)
    return outcome.result(), steps


def total(steps, field):
    return sum((Counter(dict(getattr(step, field))) for step in steps), Counter())


@pytest.mark.parametrize("move", ["scan", "syn-scan"])
def test_a_scan_finds_the_open_ports_that_the_firewall_shows(lab, move):
    found, steps = during(lab, lambda: lab.strike(move, "web"))
    assert found == [22, 80, 4000, 4001, 4002, 8080]
    assert total(steps, "by_class") == {"attempted-recon": 15}
    assert total(steps, "by_node") == {"web": 15}
    assert total(steps, "by_priority") == {2: 15}
    assert sum(step.alerts for step in steps) == 45
    assert lab.strike(move, "files") == [80]


def test_a_probe_reaches_the_web_server_and_raises_its_alerts(lab):
    found, steps = during(lab, lambda: lab.strike("probe", "web"))
    assert found == ["/?id=1%27"]
    expected = {"bad-unknown": 2, "web-application-attack": 1, "policy-violation": 1, "misc-activity": 1}
    assert total(steps, "by_class") == expected


@pytest.mark.parametrize(("service", "compromised"), [("ssh", ["shell"]), ("http", [])])
def test_guessing_finds_the_weak_password_and_the_host_counts_the_logins(lab, service, compromised):
    found, steps = during(lab, lambda: lab.strike("guess", "shell", service=service))
    assert found == [["admin", "letmein"]]
    hosts = [step.hosts["shell"] for step in steps]
    assert (sum(host.failed_logins for host in hosts), sum(host.logins for host in hosts)) == (5, 1)
    beacons = total(steps, "by_class")["trojan-activity"]
    assert sum(host.connections for host in hosts) == pytest.approx(6 + beacons, abs=bool(beacons))
    assert steps[-1].compromised == compromised
    assert lab.strike("guess", "web", service=service) == []


def test_an_exploit_works_only_where_its_vulnerability_is_and_only_if_it_gets_through(lab):
    assert lab.strike("exploit", "shell") == []
    with lab.session() as world:
        for class_name in ("attempted-admin", "misc-attack"):
            lab.twin.act(f"block-class {class_name}")
        assert lab.strike("exploit", "web") == []
        assert world.watch(False, 0).compromised == []
        # Nothing that was blocked may arrive once the block is gone.
        world.reset(1)
        assert not any(world.watch(False, 0).compromised for _ in range(8))
        assert sorted(lab.strike("exploit", "web")) == [["CVE-2014-6271", 8080], ["OWN-1", 4002]]
        assert world.watch(False, 0).compromised == ["web"]
        world.reset(2)
        assert world.watch(False, 0).compromised == []


def test_a_foothold_can_be_used_at_once_and_follows_the_firewall(lab):
    lab.strike("exploit", "web")
    # Before any scan, so it also tries the ports that the firewall silences.
    assert lab.strike("exploit", "files", "web") == [["CVE-2017-7494", 445]]
    lab.strike("guess", "shell")
    assert lab.strike("scan", "files", "shell") == []
    assert lab.strike("script", "web", "files", script="#!/bin/sh\nhostname") == ["files"]


def test_a_pivot_fails_from_a_node_that_is_healthy_or_is_cut_off_meanwhile(lab):
    lab.strike("exploit", "web")
    with ThreadPoolExecutor() as pool:
        healthy = pool.submit(lab.strike, "scan", "files", "shell")
        cut_off = pool.submit(lab.strike, "script", "files", "web", script="#!/bin/sh\nsleep 25")
        eventually(lambda: lab.shell("web", "cat /proc/*/comm").stdout.count("sleep"))
        lab.twin.act("isolate web")
        assert "no beacon from shell" in str(healthy.exception())
        assert "no beacon from web" in str(cut_off.exception())
    lab.twin.act("restore web")
    assert lab.strike("scan", "files", "web") == [445]


def test_a_login_counts_before_the_recovery_that_follows_it(lab):
    guess = Move(do="guess", target="shell", luck=1)
    with lab.session() as world:
        for responses, left in [([], ["shell"]), (["recover shell"], [])] * 3:
            assert world.turn(responses, [guess]).compromised == left


def test_a_flood_arrives_and_every_alert_of_the_burst_is_counted(lab):
    def logged():
        return int(lab.shell("gateway", "cat /ids/*json* | grep -ac attempted-dos", root=True).stdout)

    def arrived():
        return int(lab.shell("honeypot", "nstat -asz UdpNoPorts").stdout.split()[2])

    logged_before, arrived_before = logged(), arrived()
    with lab.session(step=1) as world:
        steps = [world.watch(False, 0)]
        # No switch is on the way there; one in user space drops packets when the machine is busy.
        flood = lab.cli("attack", "flood", "honeypot", "--tries", 20_000)
        while flood.poll() is None:
            steps.append(world.watch(False, 0))
        steps.append(world.watch(False, 0))
    assert flood.communicate()[0].split()[-1] == "20000"
    counted = sum(step.count + step.unclocked for step in steps)
    assert counted == logged() - logged_before
    assert arrived() - arrived_before == pytest.approx(counted, rel=0.05)
    # A busy machine may lose datagrams before the IDS sees them, but not silently in its queue.
    assert counted == 20_000 or not all(step.complete for step in steps)


def test_traffic_that_suricata_has_no_memory_for_spoils_the_step(lab, engine):
    if lab.twin.topology.ids.engine != "suricata":
        pytest.skip("only Suricata reports it")

    tight, server = "memcap: 100kb, prealloc-sessions: 10", lab.address("honeypot")
    script = f"import socket; held = [socket.create_connection(('{server}', 80), 1.5) for _ in range(900)]"

    def restart_with(edit):
        lab.shell("gateway", edit, root=True).check_returncode()
        lab.container(engine, "gateway.ids").kill()
        assert not world.watch(False, 0).complete

    with lab.session() as world:
        try:
            restart_with(f"sed -i.kept 's/midstream: true, memcap: 64mb/{tight}/' /ids/suricata.yaml")
            assert "timed out" in lab.run("clients", "python", "-c", script).stderr
            assert "ran out of memory (stream memcap)" in " ".join(world.watch(False, 0).faults)
        finally:
            restart_with("mv /ids/suricata.yaml.kept /ids/suricata.yaml")


def test_own_scripts_rules_services_and_images(lab):
    script = """#!/bin/sh
        id -un
        nc -w 1 "$1" 4000 </dev/null
        curl -s "http://$1:4001/hostname"
        curl -so /dev/null "$1/own-rule"
    """
    printed, steps = during(lab, lambda: lab.strike("script", "web", script=script))
    assert printed == ["guest", "hello from nobody", "web"]
    assert total(steps, "by_class") == {"string-detect": 1}


def test_every_host_reports_what_it_uses(lab):
    busy = "head -c 60000000 /dev/zero | tail -c 60000000 | timeout 1.5 sh -c 'while :; do :; done'"
    _, steps = during(lab, lambda: lab.shell("files", busy))
    assert all(step.hosts.keys() == lab.twin.topology.nodes.keys() for step in steps)
    loaded, idle = [step.hosts["files"] for step in steps], steps[-1].hosts["files"]
    assert max(host.processes for host in loaded) >= idle.processes + 3
    assert max(host.memory_mib for host in loaded) >= idle.memory_mib + 50
    assert sum(host.cpu for host in loaded) > 0.2 > idle.cpu


def test_a_campaign_runs_only_during_an_intrusion_and_repeats_from_its_seed(lab):
    campaign = {"pace": "20/s", "moves": [{"do": "syn-scan", "technique": "T1595.002"}]}

    def targets(seed):
        with lab.session(campaign=campaign, seed=seed) as world:
            quiet = world.watch(False, 0)
            assert not (quiet.intrusion or quiet.moves or quiet.count)
            moves = []
            while len(moves) < 12:
                step = world.watch(True, 0)
                assert step.intrusion
                moves += step.moves
            world.watch(False, 0)
            aborted = world.watch(False, 0)
            assert not (aborted.intrusion or aborted.moves)
        assert {move.technique for move in moves} == {"T1595.002"}
        return [move.target for move in moves[:12]]

    assert targets(1) == targets(1) != targets(2)


def test_the_shipped_campaigns_go_from_loud_to_stealthy(lab):
    alerts = []
    for name in ("novice", "experienced", "expert"):
        with lab.session(step=0.5, campaign=name) as world:
            steps = [world.watch(True, 0) for _ in range(6)]
        assert all(step.complete for step in steps)
        kinds = {move.do for move in load_campaign(name, lab.twin.topology).moves}
        assert {move.kind for step in steps for move in step.moves} == kinds
        alerts.append(sum(step.alerts for step in steps))
    assert alerts[0] > alerts[1] > alerts[2] > 0
