"""The gates' definitions. The user's suites override the bundled ones, and the pipeline both."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..config import bundled
from ..config.settings import Settings
from ..config.yamlfile import read_mapping
from ..errors import InputError, did_you_mean
from .summaries import ROWS, SUMMARIES

_SEVERITIES = ("critical", "warning")
_ENTRY_KEYS = ("type", "kwargs", "severity", "description", "meta", "id", "notes")
# Great Expectations evaluates a row condition as code.
_REFUSED = ("row_condition", "condition_parser")


@dataclass(frozen=True)
class GateRule:
    """One gate: an expectation on one of the summary tables."""

    name: str
    suite: str
    type: str
    kwargs: Mapping[str, Any]
    severity: str
    description: str
    origin: str  # where it was last set

    def broken(self, problem: str) -> InputError:
        return InputError(f"The gate {self.name!r} in {self.origin} is broken: {problem}")


def load_rules(settings: Settings) -> list[GateRule]:
    """Every gate that applies to a run. One that is wrongly written raises an `InputError`."""
    folders = [bundled.folder("expectations"), Path("expectations")]
    if settings.expectations:
        folders.append(Path(settings.expectations))
        if not folders[-1].is_dir():
            raise InputError(f"There is no folder of suites {settings.expectations}.")
    rules = {rule.name: rule for folder in folders for rule in _read_folder(folder)}
    for name, changes in settings.gates.items():
        rules[name] = _retuned(name, dict(changes), rules)
    for rule in rules.values():
        if rule.suite not in SUMMARIES:
            raise rule.broken(f"its suite must be one of {', '.join(SUMMARIES)}.")
        if rule.severity not in _SEVERITIES:
            raise rule.broken(f"its severity must be {' or '.join(_SEVERITIES)}.")
        if any(key in rule.kwargs for key in _REFUSED):
            raise rule.broken("a row condition would run as code. Filter with keep_rows instead.")
    return list(rules.values())


def _read_folder(folder: Path) -> Iterator[GateRule]:
    paths = [path for path in folder.glob("[!.]*") if path.suffix in (".yaml", ".yml", ".json")]
    seen = set()
    for path in sorted(paths):
        if path.stem not in SUMMARIES:
            raise InputError(
                f"{path} checks no table that fairops has.{did_you_mean(path.stem, SUMMARIES)} "
                f"Name a suite after one of: {', '.join(SUMMARIES)}."
            )
        entries = read_mapping(path).get("expectations")
        if not isinstance(entries, list):
            raise InputError(f"{path} must hold a list under the key `expectations`.")
        for number, entry in enumerate(entries, 1):
            rule = _rule(entry, path, number)
            if rule.name in seen:
                raise rule.broken("another gate in this folder has its name.")
            seen.add(rule.name)
            yield rule


def _rule(entry: Any, path: Path, number: int) -> GateRule:
    """The gate that one entry of a suite file defines."""
    match entry:
        case {"type": str(kind), "kwargs": dict(kwargs)} if isinstance(entry.get("meta", {}), dict):
            rule = GateRule(
                name=str(entry.get("meta", {}).get("gate", f"{path.stem}_{number}")),
                suite=path.stem,
                type=kind,
                kwargs=kwargs,
                severity=entry.get("severity", "critical"),
                description=str(entry.get("description") or ""),
                origin=str(path),
            )
        case _:
            raise InputError(f"Expectation {number} of {path} needs a `type` and its `kwargs`.")
    for key in entry.keys() - _ENTRY_KEYS:
        raise rule.broken(
            f"{key!r} is no key of an expectation.{did_you_mean(str(key), _ENTRY_KEYS)}"
        )
    return rule


def _retuned(name: str, changes: dict[str, Any], rules: Mapping[str, GateRule]) -> GateRule:
    """The gate with the pipeline's changes, or a new one if those give a `type`."""
    origin = "the pipeline"
    if "type" in changes:
        rule = GateRule(name, ROWS, "", {}, "critical", "", origin)
    elif name in rules:
        rule = rules[name]
    else:
        raise InputError(
            f"The pipeline retunes the gate {name!r}, and there is none."
            f"{did_you_mean(name, rules)} A new gate needs a `type`."
        )
    fields = ("suite", "type", "severity", "description")
    changed = {field: str(changes.pop(field)) for field in fields if field in changes}
    return replace(rule, **changed, kwargs={**rule.kwargs, **changes}, origin=origin)
