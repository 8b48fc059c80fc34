"""Run the gates on a dataset."""

from __future__ import annotations

from dataclasses import replace

from ..config.settings import Settings
from ..evidence.outlook import Outlook
from ..model.encoder import MIN_ROWS
from ..population.dataset import Dataset
from ..tables.capacity import MAX_GROUPS
from .engine import evaluate
from .findings import explain
from .outlook import outlook
from .results import Gate, GateReport, Status
from .rows import for_rows
from .suites import Rule, load_rules
from .summaries import ROWS, SUMMARIES

_BETWEEN = "expect_column_values_to_be_between"
# No suite can loosen these: a limit needs two groups, and a model stores its groups' names.
_FLOORS = tuple(
    Rule(f"{name}_floor", suite, _BETWEEN, kwargs, "critical", "", "fairops")
    for name, suite, kwargs in (
        ("group_count", "groupings", {"column": "groups", "min_value": 2, "max_value": MAX_GROUPS}),
        ("group_size", "groups", {"column": "rows", "min_value": MIN_ROWS}),
        ("group_sides", "groups", {"column": "smaller_side_rows", "min_value": 1}),
        ("label_cells", "groups", {"column": "needed_cell_rows", "min_value": 1}),
    )
)


def run_gates(dataset: Dataset, settings: Settings) -> GateReport:
    """Every gate's result. A stop is returned; only a broken gate raises."""
    rules = load_rules(settings)
    is_comparable = all(2 <= len(g.names) <= MAX_GROUPS for g in dataset.schema.groupings)
    # Until the groups are mended, the measures that are taken by group mean nothing.
    suites = {rule.suite for rule in (*rules, *_FLOORS)}
    suites -= set() if is_comparable else {"groups", "features"}
    tables = {name: make(dataset, settings) for name, make in SUMMARIES.items() if name in suites}
    typed = [for_rows(rule, tables[ROWS], settings) for rule in rules if rule.suite == ROWS]
    checks = [(rule, tables.get(rule.suite)) for rule in (*rules, *_FLOORS) if rule.suite != ROWS]
    results = evaluate([*checks, *typed])
    gates: list[Gate] = []
    reported: dict[tuple[str, str], set[int]] = {}

    # Stops first, so that one cause is reported once, by its gravest gate.
    order = list(SUMMARIES)
    ranked = sorted(rules, key=lambda r: (r.severity != "critical", order.index(r.suite)))
    stops = [rule for rule in ranked if rule.severity == "critical"]
    for rule in (*stops, *_FLOORS, *ranked[len(stops) :]):
        result = results.get(rule.name)
        if result is None or (result.success and rule in _FLOORS):
            continue
        if result.success:
            gates.append(Gate(rule.name, "passed", rule.description or f"{rule.type} holds."))
            continue
        subject = (rule.suite, _topic(rule))
        failed = [row for row in result.failed if row not in reported.get(subject, ())]
        if result.failed and not failed:
            continue
        status: Status = "stopped" if rule.severity == "critical" else "warning"
        if status == "stopped":
            reported.setdefault(subject, set()).update(failed)
        named = replace(rule, name=rule.name.removesuffix("_floor"))
        finding = explain(named, tables[rule.suite], failed, dataset, settings)
        gates.append(Gate(rule.name, status, *finding))
    if not is_comparable:
        return GateReport(tuple(gates), ())
    found = Outlook.of(dataset, settings)
    if found.undecidable:
        return GateReport((*gates, Gate("outcomes", "stopped", found.in_words())), ())
    return GateReport(tuple(gates), outlook(found, dataset, settings))


def _topic(rule: Rule) -> str:
    """Gates on one topic fail for one cause: a group is too small, or a feature leaks."""
    column = str(rule.kwargs.get("column"))
    if rule.suite == ROWS:
        return rule.name
    if rule.suite == "groups":
        return "size"
    return "leak" if column in ("label_auc", "label_pinned_share") else column
