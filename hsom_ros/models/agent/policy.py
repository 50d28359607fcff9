"""One step of the policy: notice events, and on each decide from the active contexts.

Between events an action is held, and reconsidered after 1, 2, 4, 8... steps. A corridor of 10,000
cells is then 14 decisions, and rewards are discounted by decision.
"""

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.core.flags import EPISODE_END, FROZEN, RESET, TRUNCATED
from hsom_ros.models.agent.contexts import activate, list_past_patterns, list_present_patterns
from hsom_ros.models.agent.exploration import break_loop, explore, modelled_action, note_outcome
from hsom_ros.models.agent.loops import detect_stall, successes_stopped
from hsom_ros.models.agent.memory import NONE, note_signals, note_symbol, push
from hsom_ros.models.agent.policy_state import Policy
from hsom_ros.models.agent.searching import best_unused, is_search, note_use
from hsom_ros.models.agent.values import BATCH, evaluate, learn, predict_symbol

# A symbol is fresh again after this many steps away, unless it came during the present hold.
_FORGOTTEN_AFTER = 16
# A rhythm is two rises in the reward within this many steps, while the symbol keeps changing.
_RHYTHM_STEPS = 128
_STILL_AFTER = 4  # Steps with one symbol, which end a rhythm.
# Symbols that history mostly fails to predict are drawn at random, and make no rhythm.
_MOST_MISSES = 0.6


@kernel(inline=True)
def _note_rhythm(policy: Policy, moved: bool, reward: float) -> None:
    """Detect periodic work with regular rewards, such as a gait, where each step's timing counts.

    No action is then held. Discounting by decision would favour long, slow strokes.
    """
    now, counters = policy.now[0], policy.memory.counters[0]
    step = counters["step"]
    if moved:
        now["moved_at"] = step
    if reward > 0 and reward > now["reward"]:
        now["rose_before"], now["rose_at"] = now["rose_at"], step
    rising = now["rose_before"] > max(counters["began"], step - _RHYTHM_STEPS)
    predictable = policy.learner.miss_rates[0]["history"] < _MOST_MISSES
    now["rhythmic"] = rising and predictable and step - now["moved_at"] < _STILL_AFTER
    if now["rhythmic"]:
        now["due"] = step


@kernel(inline=True)
def _evaluate_actions(
    policy: Policy, spikes: Array, row: Array, low: Array, reward: float, flags: int
) -> int:
    """Find the active contexts, apply any updates that are due, and return the best action."""
    now, memory, learner, table = policy.now[0], policy.memory, policy.learner, policy.table
    learning, slot = not flags & FROZEN, now["stored"]
    push(memory.symbols, spikes[0])
    push(memory.actions, now["action"])
    if learning and not flags & RESET:
        predict_symbol(learner, memory)
    count = list_present_patterns(policy.scratch_patterns, memory, spikes, row, low)
    if policy.remember:
        count = list_past_patterns(
            policy.scratch_patterns, count, memory, spikes, now["held_steps"], reward
        )
    clock, active = now["decisions"], learner.active[slot]
    size = activate(table, policy.scratch_patterns, count, active, clock, clock - BATCH, learning)
    best = evaluate(table.weights, active[:size], policy.scratch_values)
    if slot == BATCH or flags & EPISODE_END:
        final = flags & EPISODE_END and not flags & TRUNCATED
        learner.decisions[slot]["symbol"] = spikes[0]
        stopped = successes_stopped(policy.loops)
        learn(learner, table, policy.scratch_values, slot, NONE if final else best, stopped)
        for k in range(size):
            learner.active[0, k] = active[k]
        now["stored"] = 0
        best = evaluate(table.weights, active[:size], policy.scratch_values)
    decision = learner.decisions[now["stored"]]
    decision["size"], decision["symbol"] = size, spikes[0]
    return best


@kernel(inline=True)
def _store(policy: Policy, action: int, best: int) -> None:
    """Add the decision to the batch that awaits an update."""
    now, values = policy.now[0], policy.scratch_values
    decision = policy.learner.decisions[now["stored"]]
    decision["action"], decision["reward"], decision["advantage"] = action, 0.0, values[action]
    for other in range(values.size):
        decision["advantage"] -= values[other] / values.size
    decision["greedy"], decision["rhythmic"] = action == best, now["rhythmic"]
    now["stored"] += 1
    now["decisions"] += 1


@kernel(inline=True)
def _note_step(
    policy: Policy, left: int, fresh: bool, reward: float, flags: int, learning: bool
) -> bool:
    """Take what the last action led to, and return whether a frozen agent must explore."""
    now, counters = policy.now[0], policy.memory.counters[0]
    final = flags & (EPISODE_END | TRUNCATED) == EPISODE_END
    # An end that stops a running cost is a success, although no reward is positive.
    terminal_success = final and now["reward"] < 0 and reward >= now["reward"]
    if flags & RESET or now["action"] == NONE:
        now["action"], now["held_steps"], now["exploring"], now["stored"] = NONE, 0, 0, 0
    else:
        step, began = counters["step"], counters["began"]
        note_use(policy.search, now["action"], step, began, reward > 0, fresh, learning)
        if not learning:
            now["stored"] = 0
        else:
            note_outcome(policy, left, fresh, reward, final)
            if now["stored"]:
                decision = policy.learner.decisions[now["stored"] - 1]
                decision["reward"] += reward
                decision["steady"] = reward != 0 and reward == now["reward"]
        if reward > 0:
            counters["rewarded"] = now["action"]
        if reward != 0 and reward != now["reward"]:
            now["held_steps"] = min(now["held_steps"], 1)
        now["reward"] = reward
    symbol = policy.memory.last_seen[0]
    return detect_stall(policy.loops, now["action"], symbol, reward, terminal_success, learning)


@kernel(inline=True)
def policy_step(
    policy: Policy, spikes: Array, row: Array, low: Array, reward: float, flags: int
) -> int:
    """Take each layer's spike and the last action's reward, and return the next action."""
    now, memory, counters = policy.now[0], policy.memory, policy.memory.counters[0]
    starts, learning = bool(flags & RESET), not flags & FROZEN
    left, symbol, steady = memory.last_seen[0], spikes[0], reward == now["reward"]
    away = note_symbol(memory, symbol, starts, learning)
    note_signals(memory, row, starts, learning)
    step = counters["step"]
    fresh = away == 0 or away > max(_FORGOTTEN_AFTER, now["held_steps"])
    event = fresh or reward != 0 or away > max(1, now["held_steps"] // 2) or not policy.remember
    _note_rhythm(policy, symbol != left, reward)
    forced = _note_step(policy, left, fresh, reward, flags, learning)
    searching = policy.remember and is_search(policy.search)
    modelled = NONE if learning or searching else modelled_action(policy, symbol)
    event |= forced or searching or modelled not in (NONE, now["action"])

    if event or step >= now["due"] or flags & EPISODE_END:
        best = _evaluate_actions(policy, spikes, row, low, reward, flags)
        if flags & EPISODE_END:
            return best
        action = best if modelled == NONE else modelled
        if searching:
            action = best_unused(policy.search, policy.scratch_values, counters["began"], best)
        if forced:
            action = break_loop(policy, action, steady)
        if learning:
            # Under a cost that has never changed, only long holds can find a way out.
            if now["informed_at"] == NONE and reward != 0 and now["exploring"]:
                fresh = False
            action = explore(policy, action, symbol, fresh, step)
            _store(policy, action, best)
        if action != now["action"] or fresh:
            now["held_steps"] = 0
        if now["held_steps"] == 0 or step >= now["due"]:
            now["due"] = step + max(1, now["held_steps"])
        now["action"] = action
    now["held_steps"] += 1
    return now["action"]
