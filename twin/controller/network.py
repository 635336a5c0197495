"""The running twin. Everything that it should be follows from a few values; `_apply` makes it so."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from ipaddress import IPv4Network

from twin.controller.agents import Agents
from twin.controller.consumer import Consumer
from twin.controller.containers import KAFKA, Containers
from twin.controller.ledger import Ledger
from twin.controller.plan import Addresses, plan
from twin.engine.objects import docker_errors, in_parallel
from twin.errors import InputError, TwinError
from twin.rpc.agent_pb2 import Applied, NodeState
from twin.rpc.records_pb2 import Sample
from twin.topology.campaign import Campaign
from twin.topology.responses import Posture
from twin.topology.schema import Topology

_KAFKA_SECONDS = 5
_FLOWS_SECONDS = 60
_LOOK_SECONDS = 5
_REPAIR_SECONDS = 90


class _NotListening(TwinError):
    """A service of the topology's own has not opened its port."""


class Network:
    def __init__(self, topology: Topology, containers: Containers) -> None:
        if topology.campaign is None:
            raise InputError("the topology has no campaign")
        for name, zone in topology.zones.items():
            if zone.subnet.overlaps(IPv4Network(containers.management_subnet)):
                raise InputError(f"zone {name} overlaps the management network, {containers.management_subnet}")
        self.topology = topology
        self.containers = containers
        self.agents = Agents(containers)
        self.ledger = Ledger()
        self.by_hand: list[str] = []
        self.attacks_by_hand: set[str] = set()
        self.level = 0
        self.traffic_start = 0.0
        self._lock = threading.RLock()
        self._consumer = Consumer(self.ledger)
        self._addresses = Addresses("", "", {})
        self._campaign = self._own_campaign = topology.campaign
        self._adopt(Posture())
        self.in_force = self.posture
        """The last posture that has been made real."""
        self._listening: dict[str, int] = {}
        """The nodes whose services need not be awaited, and after which recovery."""
        self._episode = 1
        self._clients_running = self._intrusion = False
        self._repairs: list[str] = []

    def reset(self, seed: int = 0, campaign: Campaign | None = None) -> float:
        """Undo every response and compromise, and restart the traffic. Returns the seconds of IDS reload."""
        with self._lock:
            self._clients_running = self._intrusion = False
            with self._repairing():
                self._apply(only_actors=True)
            self._adopt(Posture(seed=seed))
            self.attacks_by_hand = set()
            self._campaign = campaign or self._own_campaign
            self._episode += 1
            try:
                answers = self._apply_or_repair()
                reload_seconds = max((answer.reload_seconds for answer in answers), default=0)
                # An implant may have got one last exploit through to a node that was already healed.
                while any(answer.was_compromised for answer in answers):
                    self._episode += 1
                    answers = self._apply_or_repair()
            finally:
                self.by_hand, self.level = [], 0
            self._clients_running, self.traffic_start = True, time.time()
            self._apply_or_repair()
            return reload_seconds

    def respond(self, responses: Sequence[str]) -> float:
        """Returns the seconds of IDS reload."""
        with self._lock:
            before = self._running()
            self._adopt(self.posture.after(self.topology, *responses))
            self._listening = before  # It waits only for what it restarts, so a broken service holds up no other.
            return max((answer.reload_seconds for answer in self._apply_or_repair()), default=0)

    def act(self, response: str) -> float:
        """Returns the seconds of IDS reload."""
        with self._lock:
            reload_seconds = self.respond([response])
            self.by_hand = [*(earlier for earlier in self.by_hand if earlier != response), response]
            return reload_seconds

    def advance(self, level: int, intrusion: bool) -> bool:
        """Bring in the topology's responses up to `level`, and start or abort the campaign. Did anything change?"""
        with self._lock:
            if not self.level <= level <= len(self.topology.responses):
                raise InputError(f"the level must be from {self.level} to {len(self.topology.responses)}")
            changed = (level, intrusion) != (self.level, self._intrusion)
            if level > self.level:
                self.respond(self.topology.responses[self.level : level])
                self.level = level
            if intrusion != self._intrusion:
                self._intrusion = intrusion
                self._apply_or_repair()
            return changed

    def close_at(self, mark: float) -> tuple[dict[str, Sample], list[str]]:
        """Wait until every sensor has reported past `mark`. Returns their samples, and every doubt about them."""
        # Not in the middle of a response, when a node is neither as it was nor as it will be.
        with self._lock, docker_errors():
            silent = self.agents.mark(mark)
            stopped = self.containers.stopped_services()
        expected = self.topology.nodes.keys() - silent.keys()
        samples = self.ledger.samples(mark, expected, _KAFKA_SECONDS)
        faults = [*silent.values(), *stopped, *self.ledger.take_faults()]
        if missing := sorted(expected - samples.keys()):
            faults.append(f"nothing came through Kafka within {_KAFKA_SECONDS} s from {', '.join(missing[:5])}")
        return samples, faults

    def take_repairs(self) -> list[str]:
        repairs, self._repairs = self._repairs, []
        return repairs

    def repair(self, patient: bool = True) -> None:
        """Restart what has died, and return once every sensor reports. Unless `patient`, a death is an error."""
        deadline = None
        with self._lock, docker_errors():
            while True:
                deaths: list[str] = []
                try:
                    faults = self._try_repair(deaths)
                except TwinError as error:
                    # No repair helps a service that runs and does not listen.
                    if not patient or (isinstance(error, _NotListening) and not self.close_at(time.time())[1]):
                        raise
                    faults = [str(error)]
                if deaths and not patient:
                    raise TwinError(deaths[0].replace("had died and was restarted", "died"))
                self._repairs = list(dict.fromkeys([*self._repairs, *deaths]))[-20:]
                if not faults:
                    return
                # From the end of the first try, which for a large twin may take longer than all the rest.
                deadline = deadline or time.monotonic() + _REPAIR_SECONDS
                if time.monotonic() > deadline:
                    raise TwinError(f"the twin did not recover: {'; '.join([*deaths, *faults][:4])}")
                time.sleep(0.2)

    def _adopt(self, posture: Posture) -> None:
        self.posture, self.owners = posture, posture.owners(self.topology)
        self._planned: dict[str, NodeState] = {}

    def _try_repair(self, deaths: list[str]) -> list[str]:
        known, (self._addresses, died) = self._addresses, self.containers.ensure_nodes(self.topology, self.agents.token)
        deaths += died
        if known.kafka != self._addresses.kafka or any(death.startswith("Kafka") for death in died):
            self._consumer.connect(self._addresses.kafka)
        self.agents.connect(self._addresses.nodes)
        self.agents.doubt()
        self._planned = {}
        self._apply()
        deaths += self.containers.ensure_sidecars(self.topology, self.posture, check=True)
        if not self._consumer.reading.wait(_KAFKA_SECONDS):
            return [f"Kafka does not answer ({self.containers.last_words(KAFKA)})"]
        if not (faults := self.close_at(time.time())[1]):
            # A new switch drops every frame until its controller has given it the first flows.
            for name in self.topology.with_role("switch"):
                flows = "ovs-ofctl -O OpenFlow13 dump-flows switch | grep FLOOD"
                if not self.agents.comes_to_print(name, flows, _FLOWS_SECONDS):
                    raise TwinError(f"{name} got no flows from its controller within {_FLOWS_SECONDS} s")
            self._listening = {}
            self._settle()
        return faults

    def _settle(self) -> None:
        """Wait for the topology's own services wherever they may be new. The agents wait for the built-in ones."""
        running = self._running()
        restarted = [name for name in running if running[name] != self._listening.get(name)]
        try:
            in_parallel(partial(self._await_services, time.monotonic()), restarted)
        finally:
            self.in_force = self.posture
        self._listening = running

    def _running(self) -> dict[str, int]:
        nodes, posture = self.topology.nodes, self.posture
        return {name: posture.recoveries[name] for name in nodes if posture.out_of_service.get(name) != "shut down"}

    def _await_services(self, since: float, node: str) -> None:
        """Services start side by side, so the waits for them do not add up."""
        for service in sorted(self.topology.services.keys() & set(self.topology.nodes[node].services)):
            port, seconds = self.topology.services[service].port, self.topology.services[service].startup
            left = max(since + seconds - time.monotonic(), min(seconds, _LOOK_SECONDS))
            if not self.agents.comes_to_print(node, f"ss -Hlntu 'sport = :{port}'", left):
                said = self.containers.last_words(f"{node}.{service}") or "no message"
                raise _NotListening(
                    f"service {service} on {node} did not listen on port {port} within {seconds:g} s ({said})"
                )

    @contextmanager
    def _repairing(self) -> Iterator[None]:
        try:
            with docker_errors():
                yield
        except TwinError as error:
            self._repairs.append(str(error))
            self.repair()

    def _apply_or_repair(self) -> list[Applied]:
        with self._repairing():
            answers = self._apply()
            self._repairs += self.containers.ensure_sidecars(self.topology, self.posture, check=False)
            self._settle()
            return answers
        return []

    def _apply(self, only_actors: bool = False) -> list[Applied]:
        self._planned = self._planned or self._plan()
        actors: dict[str, NodeState] = {}
        others: dict[str, NodeState] = {}
        for name, planned in self._planned.items():
            state = NodeState()
            state.CopyFrom(planned)
            if state.HasField("job") or state.HasField("serving"):
                state.episode = self._episode
            if state.HasField("job"):
                state.job.seed = self.posture.seed
                state.job.running = self._intrusion if name == self.topology.attacker else self._clients_running
            (actors if state.HasField("job") else others)[name] = state
        return self.agents.apply(actors if only_actors else others | actors)

    def _plan(self) -> dict[str, NodeState]:
        states = plan(self.topology, self.posture, self._campaign, self._addresses)
        # By default a kernel learns 1024 neighbours for all containers together, too few from 170 nodes on.
        # Fixed entries do not count.
        macs, controller = self.containers.macs, self.containers.own_address
        for state in states.values():
            for address in (controller, state.kafka, state.openflow, *(link.peer for link in state.wiring.links)):
                if address in macs:
                    state.wiring.neighbours[address] = macs[address]
        return states
