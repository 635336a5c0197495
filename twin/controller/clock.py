"""Steps. One closes when every sensor has reported past its end, and holds the events whose own time is inside it."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from twin.alerts.rules import messages
from twin.controller.network import Network
from twin.controller.plan import all_rules
from twin.controller.tally import list_alerts, tally
from twin.errors import InputError, TwinError
from twin.rpc.controller_pb2 import Step, StrikeRequest, Turn
from twin.rpc.records_pb2 import Sample
from twin.topology.document import unknown
from twin.topology.loading import load_campaign
from twin.topology.schema import Topology

_LONGEST_STEP = 3600
_MOST_LISTED = 10_000
_LEAST_LAG = 0.25


def checked_strikes(topology: Topology, requests: Sequence[StrikeRequest]) -> list[dict[str, Any]]:
    """As the attacker's agent takes them."""
    moves = load_campaign({"pace": "1/s", "moves": [json.loads(each.move) for each in requests]}, topology).moves
    for source in {request.source for request in requests}.difference(topology.nodes, [""]):
        raise InputError(unknown("node", source, list(topology.nodes)))
    return [{"move": move.model_dump(), "source": each.source} for move, each in zip(moves, requests, strict=True)]


class Clock:
    """One caller's sequence of steps. Each begins where the last ended, unless the clock had to wait."""

    def __init__(self, network: Network, wanted: Callable[[], bool]) -> None:
        self._wanted = wanted
        self._network = network
        self._began = self._episode_start = time.time()
        self._end: float | None = None
        self._answered = 0.0
        self._messages = messages(all_rules(network.topology))

    def turn(self, turn: Turn) -> Step:
        network = self._network
        if not 0 <= turn.seconds <= _LONGEST_STEP:
            raise InputError(f"a step lasts from 0 to {_LONGEST_STEP} s")
        if turn.HasField("reset"):
            network.reset(turn.reset.seed, load_campaign(json.loads(turn.reset.campaign), network.topology))
            self._episode_start, self._end = network.traffic_start, None
        now = time.time()
        late = self._end is not None and (now - self._answered > turn.seconds / 2 or now - self._end > turn.seconds)
        if network.advance(turn.level, turn.intrusion) or late:
            self._end = None
        start = self._end or time.time()
        step, owners = Step(level=network.level), network.owners
        # Alerts from before a node's recovery tell of a compromise that the defender knows to be over.
        recoveries, acted = network.posture.recoveries, self._play(turn, step)
        renewed = dict.fromkeys(network.posture.recoveries - recoveries, acted)
        if not turn.seconds:
            self._end = None if acted else self._end
            return step
        # The moves of both sides are inside the step, and at least its last eighth shows their effect.
        step.start, step.end = start, max(start + turn.seconds, acted + turn.seconds / 8)
        step.late = late or step.end > start + turn.seconds
        while (left := step.end - time.time()) > 0:
            if not self._wanted():
                # Closing it would mark a time still to come, and a stream would print the rest as quiet.
                raise TwinError("the caller has left")
            time.sleep(min(left, 0.5))
        samples, faults = network.close_at(step.end)
        self._fill(step, samples)
        events = [entry for entry in network.ledger.take_events(step.end) if entry[1].time >= self._began]
        tally(step, events, owners | network.owners, renewed, self._episode_start)
        list_alerts(step, events, min(turn.listed, _MOST_LISTED), self._messages)
        self._end = step.end
        if faults:
            network.repair()
            self._end = None
        if (lag := max((sample.lag for sample in samples.values()), default=0)) > max(turn.seconds, _LEAST_LAG):
            faults.append(f"the machine is too busy for steps of {turn.seconds:g} s: traffic came {lag:.2f} s late")
        step.faults.extend([*network.take_repairs(), *faults])
        step.complete = not step.faults
        self._answered = time.time()
        return step

    def _play(self, turn: Turn, step: Step) -> float:
        """The attacker's moves and then the defender's. Returns when they ended, or 0 if there were none."""
        network = self._network
        if turn.strikes:
            strikes = checked_strikes(network.topology, turn.strikes)
            try:
                step.outcomes.extend(map(json.dumps, network.agents.strike(network.topology.attacker, strikes)))
            except TwinError as error:
                step.outcomes.extend([json.dumps({"error": str(error)})] * len(strikes))
                step.faults.append(str(error))
        if turn.responses:
            network.respond(turn.responses)
        return time.time() if turn.strikes or turn.responses else 0

    def _fill(self, step: Step, samples: Mapping[str, Sample]) -> None:
        network = self._network
        for node, sample in sorted(samples.items()):
            step.hosts[node].CopyFrom(sample.host)
            step.intrusion |= sample.attacking
            step.compromised.extend([node] * sample.compromised)
        step.by_hand.extend([*network.by_hand, *sorted(network.attacks_by_hand)])
