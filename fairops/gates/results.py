"""What the gates found."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from ..errors import GateError

Status = Literal["passed", "warning", "stopped"]


@dataclass(frozen=True)
class Gate:
    """The result of one gate."""

    name: str
    status: Status
    message: str  # names the group or column, and the mend; quotes nothing of under ten rows
    private: str = field(default="", repr=False)  # the tiny groups' names, for the terminal only

    @property
    def full_message(self) -> str:
        """The message with the tiny groups' names, for the terminal only."""
        return f"{self.message}\n{self.private}".rstrip()


@dataclass(frozen=True)
class GateReport:
    """The results of all gates on one table, and what its rows can certify."""

    gates: tuple[Gate, ...]
    outlook: tuple[str, ...]  # how tight a limit these rows can certify, and the rows needed

    def __repr__(self) -> str:
        flagged = [f"{gate.status}: {gate.name}" for gate in self.gates if gate.status != "passed"]
        passed = f"{len(self.gates) - len(flagged)} passed"
        return f"GateReport({', '.join([passed, *flagged])})"

    @property
    def stops(self) -> tuple[Gate, ...]:
        return tuple(gate for gate in self.gates if gate.status == "stopped")

    def require_passed(self) -> None:
        """Raise if a gate stopped the run. The error may name a tiny group: do not store it."""
        if self.stops:
            messages = (
                f"The gate {gate.name} stopped the run. {gate.full_message}" for gate in self.stops
            )
            raise GateError("\n".join(messages))

    def to_json(self) -> dict[str, Any]:
        """The report without its private parts, so that it may be stored."""
        gates = [
            {"name": gate.name, "status": gate.status, "message": gate.message}
            for gate in self.gates
        ]
        return {"gates": gates, "outlook": list(self.outlook)}
