"""The joint game of a few servers, solved without any code of the product.

The method is heuristic search value iteration for one-sided games (Horák, Bošanský and Pěchouček, 2017): linear
programs keep vectors below the value and points above it, on beliefs over the joint state.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

TAKES_OUT = {"isolate", "redirect", "shut_down"}


@dataclass
class Instance:
    parents: tuple  # Of each server: another's index, or None for the gateway.
    chances: dict  # By attack, beside wait.
    costs: dict  # By response, beside wait.
    alarms: dict  # By attack, and for "compromised".
    gamma: float
    eta: float = 0.4
    r_compromised: float = 5

    def responses(self, status):
        """Without those that cost something and change nothing."""
        return ["wait", *(name for name in self.costs if name != status and (name, status) != ("restore", "up"))]

    def node_step(self, status, state, attack, response):
        """The next status, and the chances of [alarm, next state]."""
        then = response if response in TAKES_OUT else "up" if response == "restore" else status
        works = status == "up" and (state, attack) in [(0, "scan"), (1, "guess"), (1, "exploit")]
        chance, outcomes = self.chances[attack] if works else 0, np.zeros((2, 3))
        for reached, weight in [(state, 1 - chance), (state + works, chance)]:
            if response in ("recover", "shut_down") or (response == "migrate" and reached == 1):
                reached = 0
            if then == "up":
                alarm = self.alarms["compromised" if reached == 2 else attack if status == "up" else "wait"]
            else:
                alarm = self.alarms[attack] if then == status == "redirect" else 0
            outcomes[:, reached] += weight * (1 - alarm), weight * alarm
        return then, outcomes

    def reward(self, statuses, states, responses):
        def served(node):
            return node is None or (statuses[node] == "up" and served(self.parents[node]))

        exposed = sum(status == "up" and state == 2 for status, state in zip(statuses, states, strict=True))
        paid = sum(self.costs.get(response, 0) for response in responses) + self.r_compromised * exposed
        return self.eta * (1 + sum(map(served, range(len(states))))) - (1 - self.eta) * paid


class Joint:
    def __init__(self, game):
        self.gamma, n = game.gamma, len(game.parents)
        states, attacks = list(product(range(3), repeat=n)), list(product(["wait", *game.chances], repeat=n))
        self.start, self.size, self.rewards, self.branches = ("up",) * n, len(states), {}, {}
        for mode in product(["up", *sorted(TAKES_OUT & set(game.costs))], repeat=n):
            responses = list(product(*map(game.responses, mode)))
            self.rewards[mode] = np.array(
                [[game.reward(mode, state, each) for each in responses] for state in states for _ in attacks]
            )
            self.branches[mode] = []  # Of (response, next mode, the chances of [state and attack, next state]).
            for number, response in enumerate(responses):
                steps = [
                    list(map(game.node_step, mode, *each, response, strict=True)) for each in product(states, attacks)
                ]
                chances = np.array([prod_of([outcomes for _, outcomes in step]) for step in steps])
                then = tuple(status for status, _ in steps[0])
                self.branches[mode] += [(number, then, flow) for flow in chances.swapaxes(0, 1) if flow.any()]
        self.by_state = np.kron(np.eye(self.size), np.ones(len(attacks)))
        rewards = np.concatenate([table.ravel() for table in self.rewards.values()]) / (1 - self.gamma)
        self.vectors = {mode: np.full((1, self.size), rewards.min()) for mode in self.rewards}
        self.points = dict.fromkeys(self.rewards, np.eye(self.size))
        self.heights = {mode: np.full(self.size, rewards.max()) for mode in self.rewards}

    def solve(self, tolerance, trials=1000):
        """Bounds on the value from a healthy start."""
        healthy = np.eye(self.size)[0]
        for trial in range(trials):
            if self.gap(self.start, healthy) <= tolerance:
                break
            if trial % 8 == 0:
                for mode, corner in product(self.rewards, np.eye(self.size)):
                    self.lower_the_points(mode, corner)
            self.explore(self.start, healthy, max(tolerance, self.gap(self.start, healthy) / 2))
        return self.vectors[self.start][:, 0].max(), self.heights[self.start][0]

    def gap(self, mode, belief):
        points, corners = self.points[mode], self.heights[mode][: self.size]
        shares = np.where(points > 0, belief / np.maximum(points, 1e-300), np.inf).min(axis=1)
        sawtooth = belief @ corners + (shares * (self.heights[mode] - points @ corners)).min()
        return sawtooth - (self.vectors[mode] @ belief).max()

    def explore(self, mode, belief, enough):
        attack, defend = self.raise_the_vectors(mode, belief), self.lower_the_points(mode, belief)
        ahead = [(defend[response], then, attack @ flow) for response, then, flow in self.branches[mode]]
        ahead = [(chance * mass.sum(), then, rounded(mass)) for chance, then, mass in ahead if mass.sum() > 1e-9]
        excess = [chance * (self.gap(then, after) - enough / self.gamma) for chance, then, after in ahead]
        if max(excess) > 0:
            self.explore(*ahead[np.argmax(excess)][1:], enough / self.gamma)
            self.raise_the_vectors(mode, belief)
            self.lower_the_points(mode, belief)

    def raise_the_vectors(self, mode, belief):
        """Variables: the new vector, the chance of each response, and in each branch a weight for each old vector."""
        rewards, branches = self.rewards[mode], self.branches[mode]
        ahead = [self.gamma * flow @ self.vectors[then].T for _, then, flow in branches]
        worth = np.hstack([rewards, *ahead])
        chosen = -np.eye(rewards.shape[1])[[response for response, _, _ in branches]]
        sums = sparse.block_diag([sparse.coo_array(np.ones((1, block.shape[1]))) for block in ahead])
        equal = sparse.block_array(
            [[np.zeros((len(chosen), self.size)), chosen, sums], [None, np.ones((1, rewards.shape[1])), None]]
        )
        found = linprog(
            np.r_[-belief - 1e-6, np.zeros(worth.shape[1])],
            np.hstack([self.by_state.T, -worth]),
            np.zeros(len(worth)),
            equal,
            np.r_[np.zeros(len(chosen)), 1],
            [(None, None)] * self.size + [(0, None)] * worth.shape[1],
        )
        vector, old = found.x[: self.size], self.vectors[mode]
        self.vectors[mode] = np.vstack([old[(old > vector + 1e-9).any(axis=1)], vector])
        return -found.ineqlin.marginals

    def lower_the_points(self, mode, belief):
        """Variables: the height, the chance of each state and attack, and in each branch a weight for each point."""
        rewards, branches = self.rewards[mode], self.branches[mode]
        responses = np.eye(rewards.shape[1])
        ahead = [self.gamma * np.outer(responses[response], self.heights[then]) for response, then, _ in branches]
        flows = np.vstack([-flow.T for _, _, flow in branches])
        hulls = sparse.block_diag([sparse.coo_array(self.points[then].T) for _, then, _ in branches])
        equal = sparse.block_array([[np.zeros((len(flows), 1)), flows, hulls], [None, self.by_state, None]])
        found = linprog(
            np.r_[1, np.zeros(equal.shape[1] - 1)],
            np.hstack([-np.ones((len(responses), 1)), rewards.T, *ahead]),
            np.zeros(len(responses)),
            equal,
            np.r_[np.zeros(len(flows)), belief],
            [(None, None)] + [(0, None)] * (equal.shape[1] - 1),
        )
        if len(same := np.flatnonzero(np.abs(self.points[mode] - belief).max(axis=1) < 1e-9)):
            self.heights[mode][same] = found.fun
        else:
            self.points[mode] = np.vstack([self.points[mode], belief])
            self.heights[mode] = np.append(self.heights[mode], found.fun)
        return -found.ineqlin.marginals


def prod_of(tables):
    return tables[0] if len(tables) == 1 else np.kron(tables[0], prod_of(tables[1:]))


def rounded(mass):
    """A belief without the solver's dust, which would make one point of many."""
    belief = (mass / mass.sum()).round(4).clip(0)
    return belief / belief.sum()
