"""The topology file. `resolve` fills in every node, so that later code meets no defaults, groups or counts."""

from ipaddress import IPv4Address, IPv4Network
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from twin.alerts.classes import BLOCKING_ORDER, PRIORITIES
from twin.alerts.engines import ENGINES
from twin.rpc import LAST_PRIVILEGED_PORT
from twin.topology.campaign import Campaign
from twin.topology.document import Strict, unknown
from twin.topology.traffic import Traffic
from twin.topology.units import Delay, Duration, Memory, Rate, Share, Startup, written

MAX_NODES = 256
NAME_PATTERN = r"^[a-z][a-z0-9-]{0,29}$"
Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Port = Annotated[int, Field(gt=LAST_PRIVILEGED_PORT, le=65535)]
Role = Literal["server", "honeypot", "gateway", "switch", "attacker", "clients"]
SERVING_ROLES = ("server", "honeypot")
Chance = Annotated[float | None, Field(ge=0, le=1)]
Cost = Annotated[float | None, Field(ge=0, le=1e6)]


def _known_class(name: str) -> str:
    if name not in PRIORITIES:
        raise ValueError(unknown("alert class", name, list(PRIORITIES)))
    return name


class Bursts(Strict):
    loss: Share = written("1%", "Loss during a burst")
    every: int = Field(2000, ge=1, description="Mean packets between bursts")
    length: int = Field(100, ge=1, description="Mean packets in a burst")


class Link(Strict):
    """A node's link towards its gateway. Each figure holds in each direction."""

    rate: Rate | None = Field(None, description="By default 1000Mbit/s, or 100Mbit/s in an external zone")
    delay: Delay = written("0ms", "One way")
    jitter: Delay = written("0ms", "The delay varies evenly by this much, up and down")
    loss: Share | None = Field(None, description="By default none, or 0.1% with bursts of 1% in an external zone")
    bursts: Bursts | None = None
    queue: int = Field(1000, ge=1, le=100_000, description="Full-sized packets that may wait for the rate")


class Zone(Strict):
    subnet: IPv4Network
    external: bool = Field(False, description="Outside the defended network")
    exposure: float = Field(
        1, ge=0, le=100, exclude_if=lambda factor: factor == 1, description="Scales the response game's chances here"
    )


class NodeGame(Strict):
    """The response game's constants at a node: the attacker's chances, and the defender's costs."""

    scan: Chance = None
    guess: Chance = None
    exploit: Chance = None
    r_compromised: Cost = None
    recover: Cost = None
    migrate: Cost = None
    isolate: Cost = None
    redirect: Cost = None
    shut_down: Cost = None
    restore: Cost = None


class Game(NodeGame):
    eta: Chance = None
    gamma: float | None = Field(None, gt=0, lt=1)


def _unset(constants: NodeGame) -> bool:
    return not constants.model_dump(exclude_none=True)


class Service(Strict):
    port: Port
    command: str | None = Field(None, description="A shell command; with an image, it replaces the image's own")
    image: str | None = Field(None, description="Run in this image, inside the node's network")
    environment: dict[str, str] = Field({}, description="For an image")
    startup: Startup = written("60s", "The most that it may take to listen", lambda seconds: seconds == 60)


class Vulnerability(Strict):
    port: Port
    class_name: Annotated[str, AfterValidator(_known_class)] = Field("attempted-user", alias="class")


class Node(Strict):
    role: Role = "server"
    group: str | None = Field(None, description="Take unset keys from this group, and then from the defaults")
    count: int | None = Field(None, ge=1, description="Make NAME-1 to NAME-count")
    zone: str | None = None
    serves: list[str] = Field([], description="The zones behind a gateway")
    via: str | None = Field(None, description="The switch, or counted set of them, to plug into")
    address: IPv4Address | None = None
    services: list[str] = []
    vulnerabilities: list[str] = []
    accounts: dict[
        Annotated[str, Field(pattern=r"^[a-z][a-z0-9_.-]{0,31}$")], Annotated[str, Field(pattern=r"^[^\n\r\x00]+$")]
    ] = Field({}, max_length=100, description="Made-up user names and passwords")
    traffic: Traffic | None = None
    ids: bool = Field(True, description="Whether a gateway runs the IDS")
    depends_on: str | None = Field(None, description="In the response game, a server without which this one is useless")
    game: NodeGame = Field(NodeGame(), exclude_if=_unset)
    link: Link = Link()
    cpus: float = Field(1, ge=0.05, le=1024)
    memory: Memory = written("512MiB", "Limit of the node's container, and of each beside it")


class Allow(Strict):
    source: list[str] = Field(alias="from", description="Zones, nodes or counted sets")
    to: list[str]
    ports: list[str] | None = Field(None, description="Services, vulnerabilities, numbers or ping; by default all")


class Ids(Strict):
    engine: Literal["suricata", "snort"] = "suricata"
    image: str | None = Field(None, description="Any image with the engine and a shell in it")
    rules: list[str] = Field([], description="More rules: files, or the rules themselves")


def _named_campaign(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError("expected a campaign")
    return value


BUILT_IN_SERVICES = {"http": Service(port=80), "ssh": Service(port=22)}
BUILT_IN_VULNERABILITIES = {
    name: Vulnerability.model_validate({"port": port, "class": class_name})
    for name, port, class_name in [
        ("CVE-2010-0426", 23, "attempted-admin"),  # sudoedit, reached through a remote shell
        ("CVE-2015-5602", 23, "attempted-admin"),  # sudoedit
        ("CVE-2015-3306", 21, "attempted-user"),  # ProFTPD
        ("CVE-2014-6271", 8080, "attempted-admin"),  # Bash, through CGI
        ("CVE-2016-10033", 8080, "web-application-attack"),  # PHPMailer
        ("CVE-2017-5638", 8080, "web-application-attack"),  # Struts
        ("CVE-2021-44228", 8080, "attempted-user"),  # Log4j
        ("CVE-2015-1427", 9200, "attempted-user"),  # Elasticsearch
        ("CVE-2017-7494", 445, "attempted-admin"),  # Samba
        ("CVE-2012-2122", 3306, "attempted-user"),  # MySQL
        ("CVE-2022-0543", 6379, "shellcode-detect"),  # Redis
    ]
}


class Topology(Strict):
    name: Name
    step: Duration = written("0.5s", "Default length of a step")
    zones: dict[Name, Zone] = Field(min_length=1, max_length=64)
    defaults: Node = Node()
    groups: dict[str, Node] = {}
    nodes: dict[Name, Node]
    services: dict[Name, Service] = Field({}, description="Beside http and ssh")
    vulnerabilities: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,40}$")], Vulnerability] = {}
    firewall: list[Allow] | None = Field(None, max_length=1000, description="What may cross zones; by default all")
    ids: Ids = Ids()
    campaign: Annotated[
        Campaign | None, BeforeValidator(_named_campaign, json_schema_input_type=Campaign | str | None)
    ] = Field(None, description="A shipped name, a file, or the campaign itself; by default experienced")
    responses: list[str] = Field([*BLOCKING_ORDER, "block-gateway"], min_length=1, max_length=1000)
    game: Game = Field(Game(), exclude_if=_unset)

    def service(self, name: str) -> Service:
        return (BUILT_IN_SERVICES | self.services)[name]

    def all_vulnerabilities(self) -> dict[str, Vulnerability]:
        return BUILT_IN_VULNERABILITIES | self.vulnerabilities

    def ports(self) -> dict[str, int]:
        """The port of every service and vulnerability."""
        named: dict[str, Service | Vulnerability] = {**BUILT_IN_SERVICES, **self.services, **self.all_vulnerabilities()}
        return {name: item.port for name, item in named.items()}

    def with_role(self, *roles: str) -> dict[str, Node]:
        return {name: node for name, node in self.nodes.items() if node.role in roles}

    @property
    def attacker(self) -> str:
        return next(iter(self.with_role("attacker")))

    @property
    def ids_image(self) -> str | None:
        """None is the twin's own node image."""
        return self.ids.image or ENGINES[self.ids.engine].image

    def members(self, name: str) -> list[str]:
        """The nodes that a name stands for: one node, or a counted set."""
        if name in self.nodes:
            return [name]
        return [node for node in self.nodes if node.rpartition("-")[0] == name and node.rpartition("-")[2].isdecimal()]

    def gateway_of(self, zone: str) -> str:
        return next(name for name, node in self.nodes.items() if zone in node.serves)

    def router_address(self, zone: str) -> IPv4Address:
        return self.zones[zone].subnet[1]
