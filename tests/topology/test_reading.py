"""What a right topology means."""

import json
import time
from collections import Counter

import jsonschema
import pytest
import yaml
from pydantic import TypeAdapter

from tests.topology.samples import BASE, RULE
from twin.controller.plan import Addresses, plan
from twin.shipped import CONFIGS
from twin.topology import units
from twin.topology.drawing import as_svg
from twin.topology.json_schemas import MODELS, schema_text
from twin.topology.loading import load_topology
from twin.topology.responses import Posture

SHORT_FORMS = f"""{BASE}\
  db: &db {{zone: dmz, services: ssh, accounts: {{bob: 007, eve: no}}, link: , vulnerabilities: }}
  copy: {{<<: [{{cpus: 2}}, *db], services: http}}
groups:
firewall: {{from: internet, to: dmz, ports: 80}}
responses: block-gateway
ids: {{rules: '{RULE}'}}
campaign: {{pace: 1/s, moves: {{do: scan}}, passwords: [123456]}}
"""


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        (units.Rate, "10Mbit/s", 1e7),
        (units.Rate, "1.5 Gbps", 1.5e9),
        (units.Rate, "64kbit", 64e3),
        (units.Delay, "250us", 0.00025),
        (units.Delay, "20 ms", 0.02),
        (units.Duration, "2min", 120),
        (units.Share, ".1%", 0.001),
        (units.Frequency, "30/min", 0.5),
        (units.Memory, "1GiB", 2**30),
        (units.Memory, "200MB", 2e8),
    ],
)
def test_a_quantity_is_read_and_written(kind, text, value):
    adapter = TypeAdapter(kind)
    assert adapter.validate_python(text) == value == adapter.validate_json(adapter.dump_json(value))


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        *((units.Rate, text) for text in ("100", "10m", "10MB/s", "10mbps", "1,5Mbit/s", "0bit/s", "11Gbit/s")),
        *((units.Delay, text) for text in ("ms", "-1ms", "3s", "1e999s", "nans")),
        (units.Share, "101%"),
    ],
)
def test_a_doubtful_quantity_is_refused(kind, text):
    with pytest.raises(ValueError, match=r"needs a number and a unit|is outside"):
        TypeAdapter(kind).validate_python(text)


def test_links_are_shaped_by_default(load):
    nodes = load(BASE).nodes
    inside, outside = nodes["web"].link, nodes["attacker"].link
    assert (inside.rate, inside.loss, inside.bursts) == (1e9, 0, None)
    assert (outside.rate, outside.loss, outside.bursts.loss) == (1e8, 0.001, 0.01)


def test_a_node_overrides_its_group_which_overrides_the_defaults(load):
    nodes = load(f"""{BASE}\
  db: {{group: back, cpus: 3, link: {{jitter: 5ms}}}}
defaults: {{cpus: 0.5, memory: 200MB, services: ssh, link: {{delay: 20ms, rate: 1Mbit/s}}}}
groups:
  back: {{zone: dmz, cpus: 2, memory: 300MB, link: {{rate: 2Mbit/s}}}}
""").nodes
    db, web = nodes["db"], nodes["web"]
    assert (db.cpus, db.memory, db.services) == (3, 3e8, ["ssh"])
    assert (db.link.rate, db.link.delay, db.link.jitter) == (2e6, 0.02, 0.005)
    assert (web.cpus, web.services, web.link.rate) == (0.5, ["http"], 1e6)
    assert nodes["attacker"].services == []


def test_counted_nodes_spread_over_counted_switches_and_leave_chosen_addresses_free(load):
    topology = load(f"""{BASE}\
  rack: {{role: switch, zone: dmz, count: 2}}
  db: {{zone: dmz, via: rack, count: 4}}
  fixed: {{zone: dmz, address: 10.0.1.3}}
""")
    assert topology.members("db") == ["db-1", "db-2", "db-3", "db-4"]
    counted = [topology.nodes[name] for name in topology.members("db")]
    assert Counter(node.via for node in counted) == {"rack-1": 2, "rack-2": 2}
    assert [node.address.packed[3] for node in (topology.nodes["web"], *counted)] == [2, 4, 5, 6, 7]


def test_short_forms_mean_what_they_say(load):
    topology = load("\ufeff" + SHORT_FORMS.replace("\n", "\r\n"))
    copy = topology.nodes["copy"]
    assert (copy.cpus, copy.services, copy.accounts) == (2, ["http"], {"bob": "007", "eve": "no"})
    assert [(rule.source, rule.to, rule.ports) for rule in topology.firewall] == [(["internet"], ["dmz"], ["80"])]
    assert (topology.ids.rules, topology.campaign.passwords) == ([RULE], ["123456"])


def test_enterprise_has_the_papers_counts(twin):
    status, output, _ = twin("validate", "enterprise", "--json")
    roles = {"gateway": 3, "switch": 24, "honeypot": 6, "server": 31, "attacker": 1, "clients": 1}
    assert (status, json.loads(output)["roles"]) == (0, roles)
    topology = load_topology("enterprise")
    assert sum(not topology.zones[node.zone or "dmz"].external for node in topology.nodes.values()) == 64
    servers = topology.with_role("server").values()
    assert Counter(node.zone for node in servers) == {"dmz": 4, "apps": 4, "operations": 4, "research": 15, "data": 4}
    assert len({name for node in servers for name in node.vulnerabilities}) == 11
    assert (CONFIGS / "enterprise.yaml").read_text().count("\n") < 200


@pytest.mark.parametrize("shape", ["wide", "deep"])
def test_the_largest_topology_is_read_planned_and_drawn_in_seconds(load, shape):
    chain = "".join(f"  s{n}: {{role: switch, zone: dmz, via: {f's{n - 1}' if n else ''}}}\n" for n in range(253))
    wide = BASE.replace("1.0/24", "2.0/23") + "  db: {zone: dmz, count: 253}\n"
    began = time.process_time()
    topology = load(wide if shape == "wide" else BASE + chain)
    addresses = Addresses("", "", {name: name for name in topology.nodes})
    assert len(plan(topology, Posture(), topology.campaign, addresses)) == 256
    assert as_svg(topology).count('class="node"') == 256
    assert time.process_time() - began < 3


@pytest.mark.parametrize("name", MODELS)
def test_the_json_schemas_are_current(name):
    assert (CONFIGS / name).read_text() == schema_text(MODELS[name]), "run `make schemas`"


def complaints(text, kind="topology"):
    schema = json.loads((CONFIGS / f"{kind}.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    return list(jsonschema.Draft202012Validator(schema).iter_errors(yaml.safe_load(text)))


@pytest.mark.parametrize(
    "path", sorted([*CONFIGS.glob("*.yaml"), *CONFIGS.glob("campaigns/*.yaml")]), ids=lambda path: path.stem
)
def test_shipped_files_pass_their_schema(path):
    assert not complaints(path.read_text(), "campaign" if path.parent.name == "campaigns" else "topology")


def test_the_schema_takes_short_forms_and_finds_mistakes():
    assert not complaints(SHORT_FORMS)
    for mistake in ("step: 1", "stop: 1s", "  db: {role: printer}", "  db: {link: {rate: 10m}}"):
        assert complaints(BASE + mistake)


@pytest.mark.parametrize(("given", "kept"), [("", {}), (", startup: 2min", {"startup": "120s"})])
def test_only_a_chosen_startup_is_stored_so_that_runs_without_one_can_be_resumed(load, given, kept):
    topology = load(f"{BASE}services:\n  own: {{port: 4000, command: serve{given}}}\n")
    stored = topology.model_dump(mode="json", exclude_none=True)["services"]["own"]
    assert stored == {"port": 4000, "command": "serve", "environment": {}} | kept
