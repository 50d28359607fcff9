"""One step of the policy: notice events, and on each decide from the active contexts."""

import math
from typing import NamedTuple

import numpy as np

from hsom_ros.core.arrays import Array, registers
from hsom_ros.core.compiling import kernel
from hsom_ros.core.flags import EPISODE_END, FROZEN, RESET
from hsom_ros.models.agent.config import TRUNCATED, AgentConfig
from hsom_ros.models.agent.table import ABSENT, Table, mix, new_table, visit

_NONE = -1
_BATCH = 32
_WIDTH = 64


class Policy(NamedTuple):
    table: Table
    now: Array
    won_at: Array
    symbols: Array
    actions: Array
    seen: Array
    keys: Array
    chained: Array
    active: Array
    stored: Array
    values: Array
    discount: float
    trace_decay: float
    learning_rate: float
    exploration: float
    curiosity: float
    remember: bool


def new_policy(symbols: int, actions: int, config: AgentConfig, seed: int) -> Policy:
    return Policy(
        table=new_table(config.contexts, actions),
        now=registers(
            step=0,
            began=0,
            run=0,
            due=0,
            action=_NONE,
            exploring=0,
            seen=0,
            stored=0,
            decisions=0,
            draws=0,
            seed=seed,
        ),
        won_at=np.full(symbols + 1, -1, np.int64),
        symbols=np.full(9, _NONE, np.int64),
        actions=np.full(6, _NONE, np.int64),
        seen=np.zeros(16, np.int64),
        keys=np.zeros(_WIDTH, np.int64),
        chained=np.zeros(_WIDTH, np.bool_),
        active=np.zeros((_BATCH + 1, _WIDTH), np.int64),
        stored=np.zeros(_BATCH + 1, [("size", "i8"), ("action", "i8"), ("reward", "f8")]),
        values=np.zeros(actions),
        discount=config.discount,
        trace_decay=config.trace_decay,
        learning_rate=config.learning_rate,
        exploration=config.exploration,
        curiosity=float(config.curiosity),
        remember=config.remember,
    )


@kernel(inline=True)
def _draw(policy: Policy) -> float:
    now = policy.now[0]
    now["draws"] += 1
    return (mix(mix(0, now["seed"]), now["draws"]) & (2**53 - 1)) / 2**53


@kernel(inline=True)
def _push(tape: Array, item: int) -> None:
    for slot in range(tape.size - 1, 0, -1):
        tape[slot] = tape[slot - 1]
    tape[0] = item


@kernel
def _add(keys: Array, chained: Array, count: int, key: int, follows: bool) -> int:
    keys[count], chained[count] = key, follows
    return count + 1


@kernel(inline=True)
def _activate(policy: Policy, spikes: Array, reward: float, learning: bool) -> None:
    now, keys, chained = policy.now[0], policy.keys, policy.chained
    symbol, action = spikes[0], policy.actions[0]
    held = 0
    while now["run"] >> held:
        held += 1
    n = _add(keys, chained, 0, mix(1 << 32, symbol), False)
    for i in range(1, spikes.size):
        key = mix(mix(2 << 32, i), spikes[i])
        n = _add(keys, chained, n, key, False)
        if policy.remember:
            n = _add(keys, chained, n, mix(key, action), False)
    if policy.remember:
        key = mix(mix(3 << 32, action), held)
        n = _add(keys, chained, n, mix(key, symbol), False)
        n = _add(keys, chained, n, mix(mix(key, -1), int(np.sign(reward))), False)
        key = mix(4 << 32, symbol)
        for j in range(1, 5):
            key = mix(mix(key, policy.symbols[j]), policy.actions[j - 1])
            n = _add(keys, chained, n, key, j > 1)
        key = 5 << 32
        for j in range(6):
            key = mix(key, policy.actions[j])
            n = _add(keys, chained, n, key, j > 0)
        for j in range(1, 9):
            n = _add(keys, chained, n, mix(mix(6 << 32, j), policy.symbols[j]), False)
        for j in range(now["seen"]):
            n = _add(keys, chained, n, mix(mix(7 << 32, symbol), policy.seen[j]), False)
        key = mix(8 << 32, symbol)
        for j in range(min(4, now["seen"])):
            key = mix(key, policy.seen[j])
            n = _add(keys, chained, n, key, j > 0)
    size, node = 0, ABSENT
    for k in range(n):
        if chained[k] and (node == ABSENT or policy.table.usage[node]["visits"] <= 16):
            node = ABSENT
            continue
        node = visit(policy.table, keys[k], now["decisions"], now["decisions"] - _BATCH, learning)
        if node != ABSENT:
            policy.active[now["stored"], size] = node
            size += 1
    policy.stored[now["stored"]]["size"] = size


@kernel
def _evaluate(weights: Array, nodes: Array, values: Array) -> int:
    best = 0
    for action in range(values.size):
        total = 0.0
        for node in nodes:
            total += weights[node, action]
        values[action] = total
        if total > values[best]:
            best = action
    return best


@kernel(inline=True)
def _learn(policy: Policy, count: int, value: float) -> None:
    table, values = policy.table, policy.values
    target = value
    for d in range(count - 1, -1, -1):
        decision = policy.stored[d]
        nodes, action = policy.active[d, : decision["size"]], decision["action"]
        target = decision["reward"] + policy.discount * (
            value + policy.trace_decay * (target - value)
        )
        _evaluate(table.weights, nodes, values)
        error = policy.learning_rate * (target - values[action]) / max(1, nodes.size)
        for node in nodes:
            table.lessons[node, action] += 1
            change = error * max(0.05, 1 / math.sqrt(1 + table.lessons[node, action] / 10))
            table.weights[node, action] += change
        value = values[_evaluate(table.weights, nodes, values)]


@kernel(inline=True)
def policy_step(policy: Policy, spikes: Array, row: Array, reward: float, flags: int) -> int:
    """Take each layer's spike and the last action's reward, and return the next action."""
    now, values, learning = policy.now[0], policy.values, not flags & FROZEN
    now["step"] += 1
    step, symbol = now["step"], spikes[0]
    if flags & RESET:
        now["began"] = now["due"] = step
        now["run"] = now["exploring"] = now["seen"] = now["stored"] = 0
        now["action"] = _NONE
        for slot in range(policy.symbols.size):
            policy.symbols[slot] = _NONE
        for slot in range(policy.actions.size):
            policy.actions[slot] = _NONE
    if not learning:
        now["stored"] = 0
    if now["stored"]:
        policy.stored[now["stored"] - 1]["reward"] += reward
    fresh = policy.won_at[symbol + 1] < now["began"]
    if fresh and now["seen"] < policy.seen.size:
        policy.seen[now["seen"]] = symbol
        now["seen"] += 1
    event = fresh or reward != 0 or step - policy.won_at[symbol + 1] > max(1, now["run"] // 2)
    policy.won_at[symbol + 1] = step
    if reward != 0:
        now["run"] = min(now["run"], 1)
    if event or step >= now["due"] or flags & EPISODE_END:
        _push(policy.symbols, symbol)
        _push(policy.actions, now["action"])
        _activate(policy, spikes, reward, learning)
        slot = now["stored"]
        size = policy.stored[slot]["size"]
        nodes = policy.active[slot, :size]
        best = _evaluate(policy.table.weights, nodes, values)
        if slot == _BATCH or flags & EPISODE_END:
            final = flags & EPISODE_END and not flags & TRUNCATED
            _learn(policy, slot, 0.0 if final else values[best])
            now["stored"] = 0
            if flags & EPISODE_END:
                return max(0, now["action"])
            for k in range(size):
                policy.active[0, k] = nodes[k]
            policy.stored[0]["size"] = size
            best = _evaluate(policy.table.weights, nodes, values)
        action = now["action"]
        holding = learning and now["exploring"] and not fresh
        if not (holding and (step < now["due"] or _draw(policy) < 0.5)):
            tied = True
            for other in range(values.size):
                tied &= values[other] == values[best]
            share = policy.curiosity / (1 + policy.curiosity + now["decisions"])
            now["exploring"] = learning and (tied or _draw(policy) < max(policy.exploration, share))
            action = int(_draw(policy) * values.size) if now["exploring"] else best
        if action != now["action"] or fresh:
            now["run"] = 0
        if now["run"] == 0 or step >= now["due"]:
            now["due"] = step + max(1, now["run"])
        now["action"] = action
        if learning:
            decision = policy.stored[now["stored"]]
            decision["action"], decision["reward"] = action, 0.0
            now["stored"] += 1
            now["decisions"] += 1
    now["run"] += 1
    return now["action"]
