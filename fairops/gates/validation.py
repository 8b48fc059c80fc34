"""How a table was read, and what the gates made of it."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from ..data.dataset import Dataset
from .results import GateReport


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    dataset: Dataset
    gates: GateReport

    @property
    def passed(self) -> bool:
        """Whether `tune` would go on: no gate stopped it."""
        return not self.gates.stops

    @property
    def groups(self) -> dict[str, list[dict[str, Any]]]:
        """For each grouping, each `group` with its `rows` and `favourable_rows`."""
        counts, groups = self.dataset.label_counts(), self.dataset.sealed.groups
        return {
            grouping: [
                {"group": name, "rows": sum(by_label), "favourable_rows": by_label[1]}
                for name, by_label in zip(names, table.sum(axis=0).tolist(), strict=True)
            ]
            for grouping, names, table in zip(groups.groupings, groups.names, counts, strict=True)
        }

    def to_json(self) -> dict[str, Any]:
        """What `fairops validate --json` prints."""
        dataset = self.dataset
        kinds = {column.name: column.kind for column in dataset.schema.features}
        return {
            "passed": self.passed,
            "data_hash": dataset.hash,
            "rows": {
                "total": dataset.total_rows,
                "development": len(dataset.development),
                "sealed": len(dataset.sealed),
            },
            "columns": [asdict(r) | {"kind": kinds.get(r.column)} for r in dataset.readings],
            "groups": self.groups,
            "notes": list(dataset.notes),
            **self.gates.to_json(),
        }
