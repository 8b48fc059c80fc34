"""Run the gates on a dataset, and say what its rows can certify."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from ..config.settings import Settings
from ..evidence.outlook import Outlook, contradiction
from ..fairness.counts import count
from ..fairness.groups import Groups
from ..fairness.rates import Ints
from ..model.encoder import MIN_ROWS
from ..population.dataset import Dataset
from ..tables.capacity import MAX_GROUPS
from .engine import evaluate, for_rows
from .findings import explain, poolings
from .results import Gate, GateReport, Status
from .suites import GateRule, load_rules
from .summaries import ROWS, SUMMARIES

_BETWEEN = "expect_column_values_to_be_between"
# No suite can loosen these: a limit needs two groups, and a model stores its groups' names.
_FLOORS = tuple(
    GateRule(f"{name}_floor", suite, _BETWEEN, kwargs, "critical", "", "fairops")
    for name, suite, kwargs in (
        ("group_count", "groupings", {"column": "groups", "min_value": 2, "max_value": MAX_GROUPS}),
        ("group_size", "groups", {"column": "rows", "min_value": MIN_ROWS}),
        ("group_sides", "groups", {"column": "smaller_side_rows", "min_value": 1}),
        ("stratum_groups", "strata", {"column": "measurable_rows", "min_value": 1}),
        ("label_cells", "groups", {"column": "needed_cell_rows", "min_value": 1}),
    )
)
_WORTH_POOLING = 0.7  # of the rows needed without


def run_gates(dataset: Dataset, settings: Settings) -> GateReport:
    """Every gate's result. A stop is returned; only a broken gate raises."""
    rules = load_rules(settings)
    is_comparable = all(2 <= len(g.names) <= MAX_GROUPS for g in dataset.schema.groupings)
    # Until the groups are mended, the measures that are taken by group mean nothing.
    suites = {rule.suite for rule in (*rules, *_FLOORS)}
    suites -= set() if is_comparable else {"groups", "strata", "features"}
    with threadpool_limits(1):  # on matrices so small, more threads only spin
        tables = {n: make(dataset, settings) for n, make in SUMMARIES.items() if n in suites}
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
        if rule.suite == "strata" and (not dataset.strata or ("groups", "size") in reported):
            continue  # a group that is too small is so in every stratum, and may not be named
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
    is_stopped = any(gate.status == "stopped" for gate in gates)
    if not is_stopped and (conflict := contradiction(dataset.held_out.truth, settings)):
        return GateReport((*gates, Gate("limits", "stopped", conflict)), ())
    return GateReport(tuple(gates), _outlook(found, dataset, settings))


def _topic(rule: GateRule) -> str:
    """Gates on one topic fail for one cause: a group is too small, or a feature leaks."""
    column = str(rule.kwargs.get("column"))
    if rule.suite == ROWS:
        return rule.name
    if rule.suite == "groups":
        return "size"
    return "leak" if column in ("label_auc", "leak_auc", "label_pinned_share") else column


def _outlook(found: Outlook, dataset: Dataset, settings: Settings) -> tuple[str, ...]:
    if found.has_enough_rows or found.rows_needed is None:
        return (found.in_words(),)
    words = f"{found.in_words()} As it is, the verdict may well be inconclusive."
    if dataset.strata:  # the option would pool the strata too
        return (f"{words} --pool-below pools the small strata and groups.",)
    rows, options = dataset.held_out, dict[float, list[Ints]]()
    for table in dataset.label_counts():
        for below, codes in poolings(table.sum(axis=(0, 2)), settings):
            options.setdefault(below, []).append(codes)
    needs = {}
    for below, codes_by_grouping in options.items():
        if len(codes_by_grouping) == len(rows.groups.names):
            truth = count(rows.outcomes, rows.labels, _pooled(rows.groups, codes_by_grouping))
            needs[below] = Outlook.of_counts(truth, dataset, settings).rows_needed or np.inf
    # The least pooling that is enough, else the one that comes nearest.
    best = min(needs, key=lambda below: max(needs[below], found.rows), default=None)
    if best is not None and needs[best] < _WORTH_POOLING * found.rows_needed:
        words += (
            f" With --pool-below {best:g} it would take about {needs[best]:,}, and cover the pool, "
            "not its members."
        )
    return (words,)


def _pooled(groups: Groups, new_codes: list[Ints]) -> Groups:
    columns = zip(groups.codes.T, new_codes, strict=True)
    references = zip(groups.references, new_codes, strict=False)
    return replace(
        groups,
        codes=np.column_stack([np.where(old < 0, old, new[old]) for old, new in columns]),
        names=tuple(("",) * (int(new.max()) + 1) for new in new_codes),
        references=tuple(None if old is None else int(new[old]) for old, new in references),
    )
