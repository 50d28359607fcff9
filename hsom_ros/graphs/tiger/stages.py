"""The maze and its agent as stages."""

from hsom_ros.graphs.agent_stages import agent_stages
from hsom_ros.graphs.start import Start
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.graphs.tiger.robot import EventRobot, ThesisRobot
from hsom_ros.graphs.tiger.thesis_stages import thesis_stages
from hsom_ros.graphs.tiger.world import World
from hsom_ros.models.agent.agent import Agent
from hsom_ros.models.phase.agent import PhaseAgent
from hsom_ros.models.thesis_agent.agent import ThesisAgent
from hsom_ros.models.thesis_agent.config import RULES
from hsom_ros.models.thesis_agent.episodes import BLANK_STEPS
from hsom_ros.runtime.stage import Stage

_OBSERVATIONS, _ACTIONS = 6, 4


def build_stages(config: TigerConfig, start: Start | None) -> list[Stage]:
    saved, seed = start.load() if start else None, config.seed
    if config.agent in RULES:
        thesis = saved or ThesisAgent(_OBSERVATIONS, _ACTIONS, config.agent, config.thesis, seed)
        world = World(config, start, pause=BLANK_STEPS)
        return [ThesisRobot(config, world, thesis), *thesis_stages(thesis)]
    world = World(config, start, pause=0)
    kind, settings = (
        (PhaseAgent, config.phase) if config.agent == "phase" else (Agent, config.event)
    )
    agent = saved or kind(world.maze.observation_space, world.maze.action_space, seed, settings)
    return [EventRobot(config, world, agent), *agent_stages(agent)]
