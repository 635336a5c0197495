"""The player of the response game. It chooses at every server, and tells of one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, Self

import numpy as np

from learners.arrays import Floats, Ints
from learners.response import players
from learners.response.baselines import baseline
from learners.response.grid import levels
from learners.response.model import COMPROMISED, DISCOVERED, MIGRATE, RESPONSES, WAIT
from learners.response.sensors import SIGN, heard
from learners.response.simulator import TOTALS, board_of, episode_seeds, respond, streams
from learners.response.strategy import Profile
from learners.world import Reading
from twin.console.players import Choice, Curve, Pilot, Player, midpoint, shifted

VERBS = [name.replace("_", "-") for name in RESPONSES]
_STATUSES = ("", "isolated", "redirected", "shut down")


class Server(NamedTuple):
    name: str
    status: str
    alerts: int
    compromised: float
    action: str


@dataclass(frozen=True, eq=False)
class Responder(Player):
    profile: Profile
    compiled: players.Player
    node: int | None = None
    """The server that it tells of. With none, the one that it suspects most."""
    per_node = True
    baselines = ("any-alert", "nothing", "random")

    @classmethod
    def of(cls, name: str, profile: Profile, node: int | None = None) -> Self:
        return cls(name, profile, players.defender(profile), node)

    @cached_property
    def names(self) -> list[str]:
        return [node.name for node in self.profile.parts.game.nodes]

    @property
    def servers(self) -> dict[str, int]:
        return {self.names[node]: int(node) for node in self.profile.parts.servers}

    @property
    def step_seconds(self) -> float | None:
        return self.profile.parts.game.step_seconds

    @property
    def features(self) -> Sequence[str]:
        return ["node"]

    def pilot(self, advising: bool, seed: int, index: int = 0) -> Pilot:
        return _Pilot(self, advising, seed, index)

    def observed(self, reading: Reading) -> int:
        return reading.alerts if self.node is None else (reading.features or {}).get(f"node:{self.names[self.node]}", 0)

    def baseline(self, name: str) -> Player:
        return self.of(name, baseline(name, self.profile.parts.game), self.node)

    def _table(self, node: int) -> Floats:
        """[mode, belief in a compromise, belief in a discovery, response]"""
        pair = self.profile.pairs[int(self.profile.parts.kind[node])]
        return pair.defend.reshape(-1, pair.side, pair.side, len(RESPONSES))

    @property
    def thresholds(self) -> list[float]:
        if self.node is None:
            return []
        table = self._table(self.node)
        return [midpoint(levels(table.shape[1]), 1 - table[0, :, 0, WAIT])]

    def moved(self, thresholds: Mapping[int, float]) -> Self:
        """Servers that share this one's sub-game share its curve."""
        assert self.node is not None
        pairs, kind, table = list(self.profile.pairs), self.profile.parts.kind[self.node], self._table(self.node).copy()
        table[::2] = table[::2, shifted(levels(table.shape[1]), self.thresholds[0], thresholds[1])]
        pairs[kind] = pairs[kind]._replace(defend=table.reshape(pairs[kind].defend.shape))
        return self.of(self.name, replace(self.profile, pairs=pairs), self.node)

    def curve(self, choice: Choice) -> Curve:
        """A cut through the triangle of beliefs, at the present belief in a discovery."""
        assert choice.nodes is not None and self.node is not None
        (mode, _, point, _, _), table = choice.nodes[:, self.node], self._table(self.node)
        return tuple(levels(table.shape[1])), tuple(1 - table[mode, :, point % table.shape[1], WAIT])

    def why(self, choice: Choice) -> str:
        assert choice.nodes is not None
        node = self.told_of(choice.nodes[2])
        mode, status, point, _, _ = choice.nodes[:, node]
        chances, belief = self.compiled.chances[self.compiled.kind[node], mode, point, 0], self.compiled.grid[point]
        odds = ", ".join(f"{verb} {chance:.0%}" for verb, chance in zip(VERBS, chances, strict=True) if chance >= 0.005)
        believed = f"compromised ({belief[COMPROMISED]:.3f}) or discovered ({belief[DISCOVERED]:.3f})"
        return f"{self.names[node]}{', out of service,' * bool(status)} may be {believed}. Its chances there: {odds}."

    def told_of(self, points: Ints) -> int:
        servers = self.profile.parts.servers
        suspected = servers[self.compiled.grid[points[servers], COMPROMISED].argmax()]
        return int(suspected if self.node is None else self.node)

    def overview(self, choice: Choice) -> list[Server]:
        """Those with a response first, and then by suspicion."""
        assert choice.nodes is not None
        rows = []
        for name, node in self.servers.items():
            _, status, point, alerts, response = choice.nodes[:, node]
            compromised = float(self.compiled.grid[point, COMPROMISED])
            rows.append(Server(name, _STATUSES[status], alerts, compromised, VERBS[response] * bool(response)))
        return sorted(rows, key=lambda row: (not row.action, -row.compromised))


def _in_short(responses: Sequence[str]) -> str:
    parts = sorted(response.split()[:2] for response in responses)
    return "; ".join(f"{verb} {', '.join(name for _, name in own)}" for verb, own in groupby(parts, itemgetter(0)))


@lru_cache(32)
def telling_of(player: Responder, node: int) -> Responder:
    return replace(player, node=node)


class _Pilot(Pilot):
    """The defender's half of `Episodes.step`. Its arrays are [node, episode], for one episode."""

    def __init__(self, player: Responder, advising: bool, seed: int, index: int) -> None:
        self._player, self._advising, self._servers = player, advising, player.servers
        self._board, self._coins = board_of(player.profile.parts), streams(episode_seeds(seed, np.array([index])), 1)
        arrays = np.zeros((8, len(player.names), 1), np.int64)
        self._posture, (self._points, self._alerts, self._responses, self._unseen) = np.split(arrays, [4])

    def see(self, reading: Reading, level: int = 0, taken: Sequence[str] = ()) -> None:
        board, modes, counts = self._board, self._posture[0], reading.features or {}
        if self._advising:
            self._responses = np.zeros_like(modes)
            for verb, name in (words[:2] for words in map(str.split, taken) if words[1:]):
                response = MIGRATE if verb == "relocate" else VERBS.index(verb) if verb in VERBS else WAIT
                if name in self._servers and board.may_respond[board.kind[self._servers[name]], response]:
                    self._responses[self._servers[name]] = response
        before = modes.copy()
        respond(board, self._unseen, self._responses, self._posture, np.zeros((len(TOTALS), 1), np.int64))
        self._alerts[:, 0] = heard(self._player.names, counts)
        alerts = self._alerts if reading.complete else np.full_like(modes, -1)
        seen = before, self._responses, modes, alerts, self._unseen
        players.observe(self._player.compiled, self._coins, *seen, self._points)

    def choose(self) -> Choice:
        player, routes, (modes, statuses, places, _) = self._player, self._board.routes, self._posture
        self._responses = players.choose(player.compiled, self._coins, modes, self._points, self._unseen)
        chosen, words = self._responses[:, 0], []
        for node in np.flatnonzero(chosen):
            zone = player.profile.parts.game.zones[routes[node, routes[node, places[node, 0], 1], 0]].name
            name = player.names[node]
            words.append(f"relocate {name} {zone}" if chosen[node] == MIGRATE else f"{VERBS[chosen[node]]} {name}")
        told = player.told_of(self._points[:, 0])
        action = _in_short(words) if player.node is None else VERBS[chosen[told]] * bool(chosen[told])
        belief = float(player.compiled.grid[self._points[told, 0], COMPROMISED])
        nodes = np.hstack([modes, statuses, self._points, self._alerts % SIGN, self._responses]).T
        return Choice(1, action, belief, belief, responses=words, nodes=nodes)
