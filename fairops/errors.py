"""Expected failures. Each names its cause and the mend, and carries the command's exit status."""

from collections.abc import Iterable
from difflib import get_close_matches


class FairopsError(Exception):
    """A failure that the user can act on without a traceback."""

    status = 1
    outcome = "failed"


class InputError(FairopsError, ValueError):
    """Bad input or usage."""

    status = 2
    outcome = "bad_input"


class CellError(InputError):
    """One value cannot be read. `position` counts the rows passed in, from 0."""

    def __init__(self, position: int, column: str, problem: str) -> None:
        super().__init__(position, column, problem)
        self.position, self.column, self.problem = position, column, problem

    def at(self, place: str) -> str:
        """The message, for a caller that knows the row by another name, such as a line."""
        return f"{place}, column {self.column!r}: {self.problem}"

    def __str__(self) -> str:
        return self.at(f"Row {self.position + 1}")


class GateError(FairopsError):
    """A gate stopped the run."""

    status = 3
    outcome = "gate_stopped"


class NoModelError(FairopsError):
    """There is no model that may be used."""

    status = 4
    outcome = "no_model"


class TrialError(FairopsError):
    """One fit failed or collapsed. A study records the reason and goes on."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    by_folded = {other.casefold(): other for other in known}
    near = get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[near[0]]!r}?" if near else ""
