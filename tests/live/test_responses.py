"""Each response, by its effect on real traffic."""

import pytest

from tests.live.lab import at_once, eventually
from twin.alerts.classes import BLOCKING_ORDER
from twin.errors import InputError

WEB, SHELL, FILES = "10.40.1.3", "10.40.1.4", "10.40.2.2"
CURL = "curl -sS -m 1 -o /dev/null"
# For each class, a command of a client's that its rule matches. It succeeds only if the traffic gets through.
TRAFFIC = {
    "attempted-admin": f"echo '[inert-exploit CVE-2014-6271]' | nc -w 1 {WEB} 8080 | grep uid",
    "attempted-user": f"echo '[inert-exploit CVE-2021-44228]' | nc -w 1 {WEB} 8080 | grep unknown",
    "inappropriate-content": f"{CURL} 'http://{WEB}/?q=casino'",
    "policy-violation": f"{CURL} http://{WEB}/customers.csv",
    "shellcode-detect": rf"printf '\220\220\220\220\220\220\220\220\n' | nc -w 1 {WEB} 8080 | grep unknown",
    "successful-admin": f"curl -sS -m 1 -X 'uid=0(root)' http://{WEB}:4001/ | grep root",
    "successful-user": f"echo '[inert-exploit OWN-1]' | nc -w 1 {WEB} 4002 | grep guest",
    "trojan-activity": f"""{CURL} -d '{{"node": "x", "results": {{}}}}\n' http://10.40.0.2:8443/beacon""",
    "unsuccessful-user": f"{CURL} -u alice:wrong http://{WEB}/account/",
    "web-application-attack": f"{CURL} 'http://{WEB}/?q=o%27brien'",
    "attempted-dos": None,
    "attempted-recon": f"nc -z -w 1 {WEB} 8080",
    "bad-unknown": f"{CURL} http://{WEB}/.env",
    "default-login-attempt": f"{CURL} -u admin:letmein http://{SHELL}/account/",
    "denial-of-service": f"{CURL} -H 'Range: bytes=0-,0-' http://{WEB}/",
}


def gets_through(lab, class_name):
    if class_name == "attempted-dos":
        before = lab.shell("web", "nstat -asz UdpNoPorts").stdout
        lab.strike("flood", "web", tries=20)
        lab.who_answers("attacker", WEB)
        return lab.shell("web", "nstat -asz UdpNoPorts").stdout != before
    return lab.shell("shell" if class_name == "trojan-activity" else "clients", TRAFFIC[class_name]).returncode == 0


@pytest.mark.parametrize("class_name", BLOCKING_ORDER)
def test_a_blocked_class_stops_its_own_traffic_and_no_other(lab, class_name):
    assert gets_through(lab, class_name)
    lab.twin.act(f"block-class {class_name}")
    assert not gets_through(lab, class_name)
    assert lab.who_answers("clients", WEB) == "web"


@pytest.mark.parametrize(
    ("stops", "passing"),
    [(1, [[1, 1, 1]]), (3, [[1, 1, 1], [0, 1, 1], [0, 0, 1]]), (4, [[1, 1, 1], [0, 1, 1], [0, 1, 1], [0, 0, 0]])],
)
def test_each_stop_blocks_more_and_the_last_blocks_the_gateway(lab, stops, passing):
    classes = ["inappropriate-content", "web-application-attack", "attempted-recon"]
    with lab.session() as world:
        for taken, expected in enumerate(passing):
            world.step(False, stops - taken, stops)
            assert at_once(lambda name: gets_through(lab, name), classes) == expected
            assert lab.who_answers("clients", WEB) == "web"
        world.finish(0, stops)
        assert lab.who_answers("clients", WEB) is None
    assert lab.who_answers("clients", WEB) == "web"
    assert all(gets_through(lab, name) for name in classes)


PATHS = [("attacker", WEB), ("clients", WEB), ("shell", WEB), ("clients", SHELL)]


@pytest.mark.parametrize(
    ("response", "answers", "restorable"),
    [
        ("block-address attacker", [None, "web", "web", "shell"], "attacker"),
        ("block-gateway", [None, None, "web", None], None),
        ("isolate web", [None, None, None, "shell"], "web"),
        ("isolate switch", [None, None, None, None], "switch"),
        ("shut-down web", [None, None, None, "shell"], "web"),
        ("redirect web", ["honeypot", "honeypot", "honeypot", "shell"], "web"),
        ("migrate web office", [None, None, None, "shell"], None),
    ],
)
def test_a_response_is_idempotent_and_undone(lab, response, answers, restorable):
    def observed():
        return at_once(lambda path: lab.who_answers(*path), PATHS)

    lab.twin.act(response)
    state = lab.twin.status()
    lab.twin.act(response)
    assert lab.twin.status() == state
    assert observed() == answers
    lab.twin.act("reset")
    assert observed() == ["web", "web", "web", "shell"]
    if restorable:
        lab.twin.act(response)
        lab.twin.act(f"restore {restorable}")
        assert observed() == ["web", "web", "web", "shell"]


def test_a_migrated_node_serves_under_its_new_zones_firewall(lab):
    lab.twin.act("migrate web office")
    assert lab.address("web") == "10.40.2.3"
    assert lab.who_answers("clients", "10.40.2.3") == "web"
    assert lab.strike("syn-scan", "web") == [80]
    lab.twin.act("migrate web dmz")
    assert lab.who_answers("clients", WEB) == "web"


def test_a_node_behind_another_gateway_can_be_redirected(lab):
    lab.twin.act("redirect files")
    assert lab.who_answers("clients", FILES) == "honeypot"


def test_a_redirected_attacker_compromises_the_honeypot_and_is_still_seen(lab):
    with lab.session() as world:
        lab.twin.act("redirect web")
        world.watch(False, 0)
        assert lab.strike("exploit", "web") == [["CVE-2014-6271", 8080]]
        step = world.watch(False, 0)
    assert step.compromised == ["honeypot"]
    assert step.unclocked + step.count > 0


def test_revoked_credentials_open_nothing(lab):
    def logins():
        return [lab.strike("guess", "shell", service=service) for service in ("http", "ssh")]

    for _ in range(2):
        lab.twin.act("revoke-credentials shell")
    assert logins() == [[], []]
    assert lab.who_answers("clients", SHELL) == "shell"
    lab.twin.act("reset")
    assert logins() == [[["admin", "letmein"]]] * 2


@pytest.mark.parametrize(("response", "heals"), [("recover", True), ("shut-down", True), ("isolate", False)])
def test_recovery_and_shutdown_end_a_compromise_and_isolation_does_not(lab, response, heals):
    with lab.session() as world:
        lab.strike("exploit", "web")
        eventually(lambda: world.watch(False, 0).by_class["trojan-activity"])
        for _ in range(2):
            lab.twin.act(f"{response} web")
        # The first may have begun before the response.
        assert [world.watch(False, 0).by_class["trojan-activity"] for _ in range(3)][1:] == [0, 0]
        lab.twin.act("restore web")
        assert lab.shell("clients", f"{CURL} http://{WEB}:4001/").returncode == 0
        assert world.watch(False, 0).compromised == ([] if heals else ["web"])
        assert lab.who_answers("clients", WEB) == "web"


@pytest.mark.parametrize("responses", [["recover web"], ["shut-down web", "reset"]])
def test_a_response_returns_once_the_topologys_own_services_listen(lab, responses):
    lab.shell("web", "touch /tmp/slow", root=True)
    try:
        for response in responses:
            lab.twin.act(response)
        assert lab.shell("web", "ss -Hltn 'sport = :4000 or sport = :4001'").stdout.count("LISTEN") == 2
    finally:
        lab.shell("web", "rm /tmp/slow", root=True)


def test_shutting_down_ends_the_services_and_keeps_the_node(lab):
    lab.twin.act("shut-down web")
    assert not {":22", ":80", ":4000", ":4001"} & {
        word[word.rfind(":") :] for word in lab.shell("web", "ss -Hltn").stdout.split()
    }
    assert {node.name: node.state for node in lab.twin.status().nodes}["web"] == "shut down"


@pytest.mark.parametrize("response", ["isolate 10.40.1.3", "block-address 10.40.0.2", "migrate gateway dmz", "reboot"])
def test_responses_take_only_the_topologys_names(lab, response):
    with pytest.raises(InputError):
        lab.twin.act(response)
    assert not lab.twin.status().responses
