import copy
import functools
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from hsom_ros import Agent, InputError, load
from hsom_ros.envs.tiger_maze import TigerMaze
from hsom_ros.models.agent.config import AgentConfig

SPACES = [
    spaces.Discrete(5, start=-2),
    spaces.MultiDiscrete([[2, 3], [2, 2]], start=[[1, -1], [0, 0]]),
    spaces.MultiBinary([2, 2]),
    spaces.Box(-np.inf, np.inf, (2, 2)),
    spaces.Box(0, 255, (3,), np.uint8),
    spaces.Box(-1e6, 1e6, ()),
    spaces.Tuple([spaces.Discrete(3), spaces.Box(0, 1e-6, (2,))]),
    spaces.Dict(b=spaces.Discrete(2), a=spaces.Tuple([spaces.MultiBinary(2), spaces.Box(0, 1)])),
]


def new_agent(env, seed=0, **settings):
    return Agent(env.observation_space, env.action_space, seed, AgentConfig(**settings))


def frozen_return(agent, env, steps):
    agent.learning = False
    returns = agent.learn(env, steps)
    agent.learning = True
    return np.mean(returns) if returns else 0.0


def snapshot(agent):
    return {name: array.tobytes() for name, array in agent.arrays().items()}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "options", [{"stem": 50}, {"stem": 10, "longest_stem": 20}, {"stem": 10, "noise": 0.15}]
)
def test_it_carries_a_cue_down_a_corridor_where_the_control_cannot(options, seed):
    env = TigerMaze(**options)
    agent, control = new_agent(env, seed), new_agent(env, seed, remember=False)
    agent.learn(env, 25_000)
    control.learn(env, 25_000)
    agent.learning = control.learning = False
    turns = agent.learn(env, 4000)
    assert np.mean(turns) >= 0.9
    assert sum(control.learn(env, 4000)) < 0.75 * sum(turns)


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_it_tells_two_observations_of_any_space_apart_and_carries_on_when_loaded(space, tmp_path):
    space.seed(1)
    cues = [space.sample(), space.sample()]
    while np.array_equal(*(spaces.flatten(space, cue) for cue in cues)):
        cues[1] = space.sample()
    actions = spaces.MultiDiscrete([2, 3], start=[5, -1])
    wanted = [[5, 1], [6, -1]]
    agent = Agent(space, actions)
    for side in np.random.default_rng(0).integers(2, size=600):
        action = agent.start(cues[side])
        assert action in actions
        agent.step(cues[side], action.tolist() == wanted[side], True, False)
    agent.save(tmp_path / "agent.npz")
    loaded = load(tmp_path / "agent.npz")
    assert (loaded.observation_space, loaded.action_space) == (space, actions)
    loaded.learning = False
    assert [loaded.start(cue).tolist() for cue in cues] == wanted


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40])
def test_the_scale_of_rewards_changes_no_action(scale):
    env = gymnasium.wrappers.TransformReward(TigerMaze(5), lambda reward: 4 * reward - 0.125)
    scaled = gymnasium.wrappers.TransformReward(env, lambda reward: reward * scale)
    returns = np.array(new_agent(env).learn(env, 5000))
    assert np.array_equal(new_agent(env).learn(scaled, 5000), returns * scale)


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e6, -3e8)])
def test_the_units_of_observations_do_not_matter(scale, offset):
    space = spaces.Box(-np.inf, np.inf, (6,), np.float64)
    env = gymnasium.wrappers.TransformObservation(
        TigerMaze(10), lambda bits: bits * scale + offset, space
    )
    agent = new_agent(env)
    agent.learn(env, 15_000)
    assert frozen_return(agent, env, 1000) == 1


@pytest.mark.parametrize(("terminated", "best"), [(True, 0), (False, 1)])
def test_only_a_truncated_episode_keeps_the_value_of_its_last_state(terminated, best):
    agent = Agent(spaces.Discrete(3), spaces.Discrete(2))
    for _ in range(500):
        agent.start(1)
        agent.step(2, 10.0, True, False)
        if agent.start(0) == 0:
            agent.step(2, 1.0, True, False)
        else:
            agent.step(1, 0.0, terminated, not terminated)
    agent.learning = False
    assert agent.start(0) == best


def test_it_learns_the_cues_again_when_they_swap():
    env = TigerMaze(10)
    swapped = gymnasium.wrappers.TransformObservation(
        env, lambda bits: bits[[0, 1, 2, 3, 5, 4]], env.observation_space
    )
    agent = new_agent(env)
    agent.learn(env, 25_000)
    assert frozen_return(agent, swapped, 1000) < 0.1
    agent.learn(swapped, 10_000)
    assert frozen_return(agent, swapped, 1000) > 0.9


def test_a_full_table_makes_room_for_a_new_task():
    env, returns = TigerMaze(5), []
    for seed in range(3):
        agent = new_agent(env, seed, contexts=4096)
        sizes = [array.nbytes for array in agent.arrays().values()]
        agent.start([0] * 6)
        for bits in np.random.default_rng(seed).integers(2, size=(20_000, 6)):
            agent.step(bits, bits[0] - 0.5)
        assert agent.state.policy.table.keys.all()
        agent.learn(env, 30_000)
        returns.append(frozen_return(agent, env, 1000))
        assert [array.nbytes for array in agent.arrays().values()] == sizes
    assert min(returns) > 0.9


def test_a_frozen_agent_learns_nothing_and_repeats_itself():
    env = gymnasium.make("CartPole-v1")
    agent = new_agent(env)
    agent.learn(env, 3000)
    agent.learning = False
    before, observations = snapshot(agent), np.random.default_rng(0).normal(size=(200, 4))

    def play():
        return [agent.start(observations[0]), *(agent.step(row, 1.0) for row in observations)]

    assert play() == play()
    after = snapshot(agent)
    learned = [name for name in before if any(part in name for part in ("table", "map.", "units"))]
    assert [before[name] for name in learned] == [after[name] for name in learned]


def test_a_copy_made_in_mid_episode_carries_on_exactly(tmp_path):
    env = gymnasium.make("CartPole-v1")
    agent = new_agent(env, 3)
    agent.learn(env, 2000)
    agent.start(np.zeros(4))
    agent.save(tmp_path / "agent.npz")
    copies = [agent, load(tmp_path / "agent.npz"), copy.deepcopy(agent)]
    for row in np.random.default_rng(0).normal(0, 0.1, (500, 4)):
        assert len({each.step(row, 1.0) for each in copies}) == 1
    assert snapshot(copies[0]) == snapshot(copies[1]) == snapshot(copies[2])


@pytest.mark.parametrize(
    ("observation", "reward", "named"),
    [
        (
            (3, [0, 0]),
            0,
            "Channel 0 of the observation is 3, but must be a whole number from 0 to 2",
        ),
        ((-1, [0, 0]), 0, "is -1"),
        ((0.5, [0, 0]), 0, "is 0.5"),
        ((0, [0, np.nan]), 0, "Channel 2 of the observation is nan"),
        ((0, [np.inf, 0]), 0, "must be a finite number"),
        ((0, [0]), 0, "is not in Tuple"),
        ("text", 0, "is not in Tuple"),
        ((0, [0, 0]), np.nan, "A reward must be a finite number, not nan"),
        ((0, [0, 0]), None, "not None"),
        ((0, [0, 0]), -np.inf, "finite number, not -inf"),
        ((0, [0, 0]), 1e300, r"must be below 1e\+100 in size"),
        ((0, [-1e300, 0]), 0, r"must be below 1e\+100 in size"),
        ((0, [0, 0], 1), 0, "is not in Tuple"),
        ((0, [0, 1j]), 0, "is not in Tuple"),
    ],
)
def test_a_bad_step_is_named_and_changes_nothing(observation, reward, named):
    agent = Agent(spaces.Tuple([spaces.Discrete(3), spaces.Box(0, 1, (2,))]), spaces.Discrete(2))
    agent.start((0, [0, 0]))
    before = snapshot(agent)
    with pytest.raises(InputError, match=named):
        agent.step(observation, reward)
    assert snapshot(agent) == before


@pytest.mark.parametrize(
    ("observations", "actions", "named"),
    [
        (spaces.Discrete(2), spaces.Box(0, 1), "Discrete or MultiDiscrete actions, not Box"),
        (spaces.Discrete(2), spaces.MultiDiscrete([10] * 20), "the limit is 4096"),
        (spaces.MultiBinary([10**6, 10**6]), spaces.Discrete(2), "1 to 16384 numbers"),
        (spaces.Discrete(2**23), spaces.Discrete(2), "at most 4194304 values"),
        (spaces.Dict({(0, 1): spaces.Discrete(2)}), spaces.Discrete(2), "keys of a Dict"),
        (
            functools.reduce(lambda part, _: spaces.Tuple([part]), range(17), spaces.Discrete(2)),
            spaces.Discrete(2),
            "nested 16 deep",
        ),
        (spaces.Text(5), spaces.Discrete(2), "observations, not Text"),
        (spaces.Box(0, 255, (210, 160, 3)), spaces.Discrete(2), "1 to 16384 numbers"),
    ],
)
def test_a_space_that_it_cannot_take_is_refused(observations, actions, named):
    with pytest.raises(InputError, match=named):
        Agent(observations, actions)


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_only_its_own_spaces_are_accepted(space):
    agent = Agent(space, spaces.Discrete(2))

    def check(observations, actions):
        agent.check_spaces(SimpleNamespace(observation_space=observations, action_space=actions))

    check(copy.deepcopy(space), spaces.Discrete(2))
    with pytest.raises(InputError, match=r"acts in Discrete\(2\), not Discrete\(2, start=1\)"):
        check(space, spaces.Discrete(2, start=1))
    for other in (spaces.Discrete(5), *(each for each in SPACES if each is not space)):
        with pytest.raises(InputError, match="This agent observes"):
            check(other, spaces.Discrete(2))


def test_nested_observations_are_read_in_gymnasium_s_order():
    inner = spaces.Tuple([spaces.Box(0, 1, (2, 3)), spaces.Box(0, 9, (), np.int64)])
    space = spaces.Dict([("z", spaces.Box(0, 1)), ("a", inner)], seed=0)
    sample = space.sample()
    row = Agent(space, spaces.Discrete(2)).observations.read(dict(sorted(sample.items())))
    assert np.array_equal(row, spaces.flatten(space, sample))


@pytest.mark.parametrize("seed", range(3))
def test_values_at_the_limits_leave_it_finite_and_loadable(seed, tmp_path):
    random = np.random.default_rng(seed)
    agent = Agent(spaces.Box(-np.inf, np.inf, (2,), np.float64), spaces.Discrete(3), seed)
    sizes = random.choice([0, 1e-300, 1, 9e99], (8000, 3), p=[0.2, 0.1, 0.69, 0.01])
    agent.start([0, 0])
    for *observation, reward in sizes * random.uniform(-1, 1, sizes.shape):
        agent.step(observation, reward)
    agent.save(tmp_path / "agent.npz")
    for name, array in load(tmp_path / "agent.npz").arrays().items():
        fields = [array[field] for field in array.dtype.names or ()] or [array]
        assert all(np.isfinite(field).all() for field in fields), name


def test_a_step_outside_an_episode_is_refused():
    agent = Agent(spaces.Discrete(2), spaces.Discrete(2))
    agent.start(0)
    agent.step(1, 0.0, False, True)
    with pytest.raises(InputError, match="Call start"):
        agent.step(0, 0.0)
