"""One account for the clock and for work that is counted without it."""

from __future__ import annotations

import math

from automata._shared.clock import Deadline


class Budget:
    """Work is counted in estimated microseconds, from sizes alone, so the count is the same on any machine.

    Each search charges its work before it goes on, and stops when ``spent`` is true.
    """

    def __init__(self, deadline: Deadline, work: float = math.inf, whole: Budget | None = None) -> None:
        self.deadline, self.left, self.used, self._whole = deadline, work, 0.0, whole

    def part(self, work: float) -> Budget:
        """At most this much of what is left. Its charges count here too."""
        return Budget(self.deadline, min(work, self.left), self)

    def share(self, fraction: float) -> Budget:
        """That fraction of both the work and the time that are left."""
        return Budget(self.deadline.share(fraction), self.left * fraction, self)

    def charge(self, work: float) -> None:
        self.left -= work
        self.used += work
        if self._whole is not None:
            self._whole.charge(work)

    @property
    def whole(self) -> Budget:
        return self if self._whole is None else self._whole.whole

    @property
    def spent(self) -> bool:
        return self.left <= 0 or self.deadline.expired
