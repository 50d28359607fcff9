"""How well an agent does in a maze, in memory that does not grow with the run."""

from collections import deque

RECENT_STEPS = 2000
RECENT_EPISODES = 100


class MazeScore:
    """Counts turns. `shortest` is the steps that a perfect episode takes, pauses included.

    The recent steps are the last 2,000, or enough for 50 perfect episodes if that is more.
    """

    def __init__(self, shortest: int) -> None:
        self.shortest = shortest
        self.recent_steps = max(RECENT_STEPS, 50 * shortest)
        self.steps = 0
        self.episodes = 0
        self.learned_at: int | None = None  # The step by which 90 of 100 turns were right.
        self._last_episodes: deque[bool] = deque(maxlen=RECENT_EPISODES)
        self._recent_turns: deque[tuple[int, bool]] = deque()  # Each with its step.

    def record(self, correct: bool | None) -> None:
        """Count one step: a right turn, a wrong one, or None if no episode ended."""
        self.steps += 1
        if self._recent_turns and self._recent_turns[0][0] <= self.steps - self.recent_steps:
            self._recent_turns.popleft()
        if correct is not None:
            self._recent_turns.append((self.steps, correct))
            self.episodes += 1
            self._last_episodes.append(correct)
            if self.learned_at is None and self.episodes >= RECENT_EPISODES and self.correct >= 0.9:
                self.learned_at = self.steps

    @property
    def correct(self) -> float:
        """The share of right turns in the last 100 episodes."""
        return self._last_episodes.count(True) / max(1, len(self._last_episodes))

    @property
    def steps_per_reward(self) -> float | None:
        """Over the recent steps. None if they held no reward."""
        rewards = sum(correct for _, correct in self._recent_turns)
        return min(self.steps, self.recent_steps) / rewards if rewards else None

    @property
    def solved(self) -> bool:
        """Over the recent steps: 85% right turns, in under 1.5 times the fewest steps."""
        right = sum(correct for _, correct in self._recent_turns)
        quick = 1.5 * self.shortest * right > self.recent_steps
        return quick and right >= 0.85 * len(self._recent_turns)
