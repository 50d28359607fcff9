"""The joints, the pulse codec and the agent as stages."""

from hsom_ros.graphs.crawler.agents import new_agent
from hsom_ros.graphs.crawler.config import CrawlerConfig
from hsom_ros.graphs.crawler.free_running import free_running_stages
from hsom_ros.graphs.crawler.lockstep import lockstep_stages
from hsom_ros.graphs.start import Start, is_resumed
from hsom_ros.runtime.stage import Stage


def build_stages(config: CrawlerConfig, start: Start | None) -> list[Stage]:
    stages = lockstep_stages if config.simulate else free_running_stages
    return stages(config, new_agent(config, start), is_resumed(start))
