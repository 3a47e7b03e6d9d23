"""The callback interface for messages and progress. The library itself never prints."""


class Progress:
    """Discards every event. Subclass it to display messages and progress."""

    def say(self, message: str) -> None:
        """Receive an informational message or a warning."""

    def step(self, task: str, done: float, total: float | None) -> None:
        """Receive the progress of `task`: `done` units of `total`, which is None if unknown."""
