"""A simulator that `hsom drive` learns to control. Put your own in place of the maze.

In two terminals:

    export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST ROS_DOMAIN_ID=77
    hsom drive --channels 6 --actions 4
    python examples/own_simulator.py
"""

import os
import sys
import time

import numpy as np
import rclpy
from std_msgs.msg import Float64MultiArray, Int32

from hsom_ros.envs.tiger_maze import TigerMaze


def main(episodes=800):
    os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    os.environ.setdefault("ROS_DOMAIN_ID", "77")
    rclpy.init()
    node = rclpy.create_node("simulator")
    observations = node.create_publisher(Float64MultiArray, "/hsom/robot/observation", 10)
    rewards = node.create_publisher(Float64MultiArray, "/hsom/robot/reward", 10)
    actions = []
    node.create_subscription(Int32, "/hsom/robot/action", actions.append, 10)
    while not (observations.get_subscription_count() and rewards.get_subscription_count()):
        time.sleep(0.1)

    def publish(observation, reward=0.0, terminated=False, truncated=False):
        observations.publish(Float64MultiArray(data=observation.astype(float).tolist()))
        rewards.publish(Float64MultiArray(data=[reward, float(terminated), float(truncated)]))

    maze, returns = TigerMaze(stem=2), []
    for episode in range(episodes):
        publish(maze.reset(seed=episode)[0])
        ended = False
        while not ended:
            while not actions:
                rclpy.spin_once(node)
            observation, reward, ended, _, _ = maze.step(actions.pop().data)
            publish(observation, reward, ended)
        returns.append(reward)
    print(f"Right turns in the last 100 episodes: {np.mean(returns[-100:]):.2f}")
    rclpy.shutdown()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
