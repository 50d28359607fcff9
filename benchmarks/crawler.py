"""The crawler's speed after 60,000 steps, as a share of the best gait known, over 20 seeds.

Give row names as arguments to run only those.
"""

import io
import json
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from functools import partial

import numpy as np

from hsom_ros import Agent
from hsom_ros.envs.crawler import Crawler, gait_speed
from hsom_ros.envs.crawler_config import BEST_GAITS, CHANGES, EPISODE_STEPS, RATE
from hsom_ros.graphs.crawler.config import CrawlerConfig
from hsom_ros.graphs.crawler.trial import run_trial

STEPS, SEEDS = 60_000, range(300, 320)


def learn(seed, steps=STEPS, **settings):
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()):
        run_trial(CrawlerConfig(steps=steps, seed=seed, out="", json=True, **settings))
    return {"": json.loads(output.getvalue())["share_of_best"]}


def stop_learning_at_the_change(seed):
    env = Crawler()
    agent = Agent(env.observation_space, env.action_space, seed)
    agent.learn(env, STEPS // 2)
    agent.learning = False
    shares = {}
    for change, body in CHANGES.items():
        speed = agent.learn(Crawler(**body), EPISODE_STEPS)[0] * RATE / EPISODE_STEPS
        shares[f", {change}"] = speed / gait_speed(Crawler(**body), BEST_GAITS[change])
    return shares


ROWS = {
    "default": learn,
    "no_sensors": partial(learn, sensors=False),
    "feed_up": partial(learn, agent="feed_up"),
    "temporal": partial(learn, agent="temporal"),
    "random": partial(learn, agent="random", steps=1),
    "sparse": partial(learn, reward="sparse"),
    **{change: partial(learn, change=change) for change in CHANGES},
    "frozen": stop_learning_at_the_change,
}


def main(names):
    print("| Run | Median | Worst | Best | CPU seconds a run |\n|---|---|---|---|---|")
    for name in names:
        runs, seconds = [], []
        for seed in SEEDS:
            started = time.process_time()
            runs.append(ROWS[name](seed))
            seconds.append(time.process_time() - started)
        for part in runs[0]:
            shares = np.percentile([run[part] for run in runs], [50, 0, 100])
            cells = [name + part, *(f"{s:.0%}" for s in shares), f"{np.median(seconds):.1f}"]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ROWS)
