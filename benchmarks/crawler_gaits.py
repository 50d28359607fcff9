"""Search for the fastest periodic gait of the stock crawler, and of each changed one."""

from functools import cache
from itertools import product

from hsom_ros.envs.crawler import Crawler, gait_speed
from hsom_ros.envs.crawler_config import CHANGES

LONGEST_WAVE, LONGEST_GAIT, CLIMBERS = 12, 24, 12


def square_waves():
    """Each joint is on for one span of the period. All spans and all offsets are tried."""
    for period in range(2, LONGEST_WAVE + 1):
        for shoulder, elbow, offset in product(range(1, period), range(1, period), range(period)):
            yield tuple((t < shoulder) + 2 * ((t - offset) % period < elbow) for t in range(period))


def neighbours(gait):
    """One action is changed, added or dropped, or the cycle starts elsewhere."""
    for at in range(len(gait)):
        yield gait[at:] + gait[:at]
        yield gait[:at] + gait[at + 1 :] or gait
        for action in range(4):
            yield (*gait[:at], action, *gait[at + 1 :])
            yield (*gait[:at], action, *gait[at:])[:LONGEST_GAIT]


def best_gait(body):
    env = Crawler(**body)
    speed = cache(lambda gait: gait_speed(env, gait))

    def first_look(gait):
        env.reset()
        lead_in = len(gait) * (12 // len(gait))
        distances = [env.step(gait[t % len(gait)])[-1]["distance"] for t in range(3 * lead_in)]
        return (distances[-1] - distances[-1 - lead_in]) / lead_in

    def climb(gait):
        while speed(better := max(neighbours(gait), key=speed)) > speed(gait):
            gait = better
        return gait

    promising = sorted(square_waves(), key=first_look)[-CLIMBERS:]
    gait = max(map(climb, promising), key=speed)
    return gait, speed(gait)


if __name__ == "__main__":
    for name, body in {"none": {}, **CHANGES}.items():
        gait, speed = best_gait(body)
        print(f"{name}: {gait} makes {100 * speed:.2f} cm/s", flush=True)
