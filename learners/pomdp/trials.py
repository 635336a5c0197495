"""Heuristic search value iteration (Smith and Simmons, 2005), on a graph in which equal beliefs are one node.

A trial descends by the action with the highest upper bound and the observation with the most doubt, and backs both
bounds up on its way home. Only actions that could still be best are ever looked at again.

A variable that starts as a constant is passed on through int(), or its callee would be compiled for that value too.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from learners.arrays import Floats, Ints
from learners.pomdp.bounds import Memory, first_upper, lower_upper, publish_upper, raise_lower
from learners.pomdp.compiled import kernel
from learners.pomdp.model import Pomdp
from learners.sampling import stream

RUNNING, SOLVED = -1, -2
_AIM = 0.5
"""A trial tries to leave this share of the gap at the start."""


class Scratch(NamedTuple):
    path: Ints
    known: Ints
    """A hash table of the nodes: [slot] holds a belief's hash and its node, or -1."""
    touched: Ints
    by_observation: Ints
    """All -1 between uses."""
    observations: Ints
    cuts: Ints
    chances: Floats
    states: Ints
    masses: Floats
    bits: Ints
    """`masses` read as integers."""
    fresh: NDArray[np.bool_]


@kernel
def _spread(model: Pomdp, memory: Memory, out: Scratch, index: int, action: int) -> int:
    """Write the beliefs that can follow an action into `out`, always in the same order. Returns their number."""
    node, moves, signals, dense = memory.nodes[index], model.moves, model.signals, memory.dense
    base, touched, count = action * len(dense), 0, 0
    for entry in range(node.first, node.first + node.size):
        row = base + memory.states[entry]
        for move in range(moves.cuts[row], moves.cuts[row + 1]):
            state, mass = moves.columns[move], memory.masses[entry] * moves.chances[move]
            if mass > 1e-200:
                if not dense[state]:
                    out.touched[touched], touched = state, touched + 1
                dense[state] += mass
        memory.counts[0].work += 4 * (moves.cuts[row + 1] - moves.cuts[row])
    # A counting sort by observation. cuts[k + 1] is first a size, then a start, and last an end.
    for state in out.touched[:touched]:
        for signal in range(signals.cuts[base + state], signals.cuts[base + state + 1]):
            seen = signals.columns[signal]
            if out.by_observation[seen] < 0:
                out.by_observation[seen], out.observations[count] = count, seen
                out.cuts[count + 1], out.chances[count], count = 0, 1e-300, count + 1
            out.cuts[out.by_observation[seen] + 1] += 1
            out.chances[out.by_observation[seen]] += dense[state] * signals.chances[signal]
    total = 0
    for child in range(count):
        out.cuts[child + 1], total = total, total + out.cuts[child + 1]
    for state in out.touched[:touched]:
        for signal in range(signals.cuts[base + state], signals.cuts[base + state + 1]):
            child = out.by_observation[signals.columns[signal]]
            place = out.cuts[child + 1]
            out.states[place], out.masses[place] = state, dense[state] * signals.chances[signal] / out.chances[child]
            out.cuts[child + 1] += 1
        dense[state] = 0
    for child in range(count):
        out.by_observation[out.observations[child]] = -1
    memory.counts[0].work += 8 * total + 50
    return count


@kernel
def _child(out: Scratch, child: int) -> tuple[Ints, Floats]:
    return out.states[out.cuts[child] : out.cuts[child + 1]], out.masses[out.cuts[child] : out.cuts[child + 1]]


@kernel
def _node_of(model: Pomdp, memory: Memory, out: Scratch, child: int) -> int:
    """Find or add one of the beliefs in `out`. A false match could misdirect a trial, but never falsify a bound."""
    counts, key = memory.counts[0], 0
    for entry in range(out.cuts[child], out.cuts[child + 1]):
        key ^= stream((out.bits[entry] + 2**13) >> 14, out.states[entry])
    slot = key % len(out.known)
    while out.known[slot, 1] >= 0:
        if out.known[slot, 0] == key:
            return int(out.known[slot, 1])
        slot = (slot + 1) % len(out.known)
    index, (states, masses) = counts.nodes, _child(out, child)
    out.known[slot, 0], out.known[slot, 1] = key, index
    node = memory.nodes[index]
    node.block, node.first, node.size, node.point = memory.block_of[states[0]], counts.masses, len(states), -1
    node.lower, node.upper = -np.inf, first_upper(memory, states, masses)
    for entry in range(node.size):
        memory.states[node.first + entry], memory.masses[node.first + entry] = states[entry], masses[entry]
        for action in range(len(model.rewards)):
            memory.gains[index, action] += masses[entry] * model.rewards[action, states[entry]]
    counts.nodes, counts.masses = index + 1, counts.masses + node.size
    for action in range(len(model.rewards)):
        memory.fans[index, action] = counts.edges
        for each in range(_spread(model, memory, out, index, action)):
            edge, (states, masses) = memory.edges[counts.edges], _child(out, each)
            edge.observation, edge.chance = out.observations[each], out.chances[each]
            edge.lower, edge.upper = -np.inf, first_upper(memory, states, masses)
            counts.edges += 1
    memory.fans[index, len(model.rewards)] = counts.edges
    return int(index)


@kernel
def _hope(model: Pomdp, memory: Memory, index: int, action: int) -> float:
    total = 0.0
    for edge in memory.edges[memory.fans[index, action] : memory.fans[index, action + 1]]:
        total += edge.chance * edge.upper
    return float(memory.gains[index, action] + model.gamma * total)


@kernel
def _back_up_upper(model: Pomdp, memory: Memory, out: Scratch, index: int) -> int:
    """Returns the most hopeful action."""
    for action in range(len(out.fresh)):
        out.fresh[action] = False
    best, top = 0, -np.inf
    for _ in range(len(out.fresh) + 1):
        top = -np.inf
        for action in range(len(out.fresh)):
            hope = _hope(model, memory, index, action)
            if hope > top:
                best, top = action, hope
        if out.fresh[best]:
            break
        for child in range(_spread(model, memory, out, index, int(best))):
            states, masses = _child(out, child)
            lower_upper(memory, memory.edges[memory.fans[index, best] + child], states, masses)
        out.fresh[best] = True
    if top < memory.nodes[index].upper:
        memory.nodes[index].upper = top
        publish_upper(memory, index)
    return best


@kernel
def _assured(model: Pomdp, memory: Memory, out: Scratch, index: int, action: int) -> float:
    total = 0.0
    for child in range(_spread(model, memory, out, index, action)):
        edge, (states, masses) = memory.edges[memory.fans[index, action] + child], _child(out, child)
        raise_lower(memory, edge, states, masses)
        total += edge.chance * edge.lower
    return float(memory.gains[index, action] + model.gamma * total)


@kernel
def _add_plan(model: Pomdp, memory: Memory, out: Scratch, index: int, action: int) -> None:
    """The plan that takes the action and then follows the best plan of each edge."""
    node, counts, moves, signals = memory.nodes[index], memory.counts[0], model.moves, model.signals
    block, plan, base, dense = memory.blocks[node.block], counts.plans, action * len(memory.dense), memory.dense
    # An observation that this belief rules out is followed by repeating the action, which every block has a plan for.
    for seen in range(model.observations):
        memory.sequels[plan, seen] = action
    for edge in memory.edges[memory.fans[index, action] : memory.fans[index, action + 1]]:
        memory.sequels[plan, edge.observation] = edge.plan
    touched, replaces = 0, node.plan >= len(model.rewards)
    for place in range(block.size):
        row, ahead = base + memory.members[block.first + place], 0.0
        for move in range(moves.cuts[row], moves.cuts[row + 1]):
            state = moves.columns[move]
            if not dense[state]:
                target, value = memory.blocks[memory.block_of[state]], 1e-300
                first = target.vectors + memory.places[state] * target.capacity
                for signal in range(signals.cuts[base + state], signals.cuts[base + state + 1]):
                    slot = memory.plans[memory.sequels[plan, signals.columns[signal]]].slot
                    value += signals.chances[signal] * memory.vectors[first + slot]
                out.touched[touched], dense[state], touched = state, value or 1e-300, touched + 1
            ahead += moves.chances[move] * dense[state]
        first = block.vectors + place * block.capacity
        memory.vectors[first + block.count] = value = model.rewards[action, row - base] + model.gamma * ahead
        replaces = replaces and value >= memory.vectors[first + memory.plans[node.plan].slot]
        counts.work += 20 * (1 + moves.cuts[row + 1] - moves.cuts[row])
    for state in out.touched[:touched]:
        dense[state] = 0
    if replaces:
        memory.plans[node.plan].better = plan
    memory.plans[plan].action, memory.plans[plan].slot, memory.plans[plan].better = action, block.count, plan
    memory.owners[block.owners + block.count] = plan
    block.count, counts.plans = block.count + 1, plan + 1


@kernel
def _back_up_lower(model: Pomdp, memory: Memory, out: Scratch, index: int, hopeful: int) -> None:
    node, actions = memory.nodes[index], len(model.rewards)
    states, masses = memory.states[node.first :][: node.size], memory.masses[node.first :][: node.size]
    raise_lower(memory, node, states, masses)
    best, top = -1, node.lower + 1e-14 * abs(node.lower)
    for turn in range(actions):
        action = (hopeful + turn) % actions
        value = _assured(model, memory, out, index, action) if _hope(model, memory, index, action) > top else top
        if value > top:
            best, top = action, value
    if best >= 0:
        _add_plan(model, memory, out, index, int(best))
        raise_lower(memory, node, states, masses)


@kernel
def search(model: Pomdp, memory: Memory, out: Scratch, steps: int, work: int) -> int:
    """Go on with the trials. Returns RUNNING, SOLVED, or a block that has no room for another vector.

    The first call finds the start in `out`. Each step adds at most one node, one point and one plan.
    """
    counts = memory.counts[0]
    counts.work = 0
    if not counts.nodes:
        _node_of(model, memory, out, counts.nodes)
    for _ in range(steps):
        if counts.work > work:
            break
        index = out.path[counts.depth]
        node = memory.nodes[index]
        if memory.blocks[node.block].count == memory.blocks[node.block].capacity:
            return int(node.block)
        action = _back_up_upper(model, memory, out, index)
        if counts.rising:
            _back_up_lower(model, memory, out, index, action)
            if counts.depth:
                counts.depth -= 1
            elif node.upper - node.lower <= counts.precision:
                return SOLVED
            else:
                counts.rising, counts.trials, counts.slack = 0, counts.trials + 1, _AIM * (node.upper - node.lower)
            continue
        _assured(model, memory, out, index, action)
        allowed, child, most = counts.slack / model.gamma ** (counts.depth + 1.0), -1, 0.0
        for each in range(memory.fans[index, action + 1] - memory.fans[index, action]):
            edge = memory.edges[memory.fans[index, action] + each]
            excess = edge.chance * (edge.upper - edge.lower - allowed)
            if excess > most:
                child, most = each, excess
        if child < 0 or counts.depth + 1 == len(out.path):
            counts.rising = 1
        else:
            counts.depth += 1
            out.path[counts.depth] = _node_of(model, memory, out, int(child))
    return RUNNING
