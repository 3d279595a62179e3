"""Progress, for whoever wants to show it."""

from collections.abc import Sequence

from compatrix.model.row import Row


class Listener:
    """Hears of a run's progress, from several threads. This one ignores it."""

    def planned(self, checks: int) -> None:
        """This many more checks will end."""

    def working(self, titles: Sequence[str]) -> None:
        """These tasks are under way."""

    def ended(self, rows: Sequence[Row], new: bool) -> None:
        """A check has its rows, from this run or from the store."""

    def step(self, text: str) -> None:
        """What a search is trying, or has found."""

    def note(self, text: str) -> None:
        """Something that the user should know, and that is in no row."""
