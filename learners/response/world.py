"""The one interface through which the response game meets a network, simulated or live."""

from dataclasses import dataclass
from typing import Protocol

from learners.arrays import Ints


@dataclass(frozen=True, slots=True)
class Outcome:
    """One step. Each array has an entry for each of the game's nodes, in its order."""

    alerts: Ints
    """Plain counts, plus SIGN where one was a sign of a compromise."""
    state: Ints
    """Indices into STATES, after both sides' moves. Ground truth: for rewards and the attacker only."""
    attacks: Ints
    """Indices into ATTACKS: the moves really made."""
    requests: Ints
    """Client requests begun."""
    served: Ints
    """Client requests answered."""
    complete: bool = True
    """False if a sensor was dead or records were lost. Then `alerts` is no evidence, and filters only predict."""


class ResponseWorld(Protocol):
    def reset(self, seed: int) -> None:
        """Make every node healthy, in service and at home, and reseed the traffic."""

    def step(self, attacks: Ints | None, responses: Ints, zones: Ints) -> Outcome:
        """Carry out the attacker's moves and then the defender's, and watch for one step.

        `attacks` index ATTACKS; None leaves them to the world's own campaign. `responses` index RESPONSES.
        `zones` index the game's zones: where each node is after the step, or -1 for the first gateway.
        """
