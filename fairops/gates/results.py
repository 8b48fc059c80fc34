"""What the gates found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Gate:
    name: str
    status: Literal["passed", "warning", "stopped"]
    message: str  # names the group or column, and the mend


@dataclass(frozen=True)
class GateReport:
    gates: tuple[Gate, ...]
    outlook: tuple[str, ...]  # how tight a limit these rows can certify, and the rows needed

    @property
    def stops(self) -> tuple[Gate, ...]:
        return tuple(gate for gate in self.gates if gate.status == "stopped")
