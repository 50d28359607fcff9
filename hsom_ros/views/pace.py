"""The pace of a simulation that somebody watches.

Unpaced it is a blur, and at a pace that the eye can follow it takes many minutes to learn. So
short slow scenes take turns with fast-forwarding, and the run begins and ends with a scene.
"""

SCENE_SECONDS = 5.0
_LONGEST_LEAP_SECONDS = 10.0
_LEAPS = 10


class Pace:
    """`rate` is the ticks a second in a scene, and `ticks` the length of the run."""

    def __init__(self, rate: float, ticks: int) -> None:
        self._ticks, self._scene = ticks, round(rate * SCENE_SECONDS)
        self._slow = True
        self._since: tuple[int, float] | None = None

    def is_slow(self, tick: int, now: float) -> bool:
        began, began_at = self._since = self._since or (tick, now)
        if self._slow:
            over = tick - began >= self._scene
        else:
            over = _LEAPS * (tick - began) >= self._ticks or now - began_at > _LONGEST_LEAP_SECONDS
        if over:
            self._slow, self._since = not self._slow, (tick, now)
        return self._slow or self._ticks - tick <= self._scene
