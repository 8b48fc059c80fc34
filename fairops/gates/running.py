"""Running the gates on a dataset, and saying what its rows can certify."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ..config.settings import Settings
from ..evidence.feasibility import contradiction
from ..evidence.outlook import Outlook
from ..fairness.counts import count
from ..fairness.groups import Groups
from ..fairness.rates import Ints
from ..model.encoder import MIN_ROWS
from ..population.dataset import Dataset
from ..tables.capacity import MAX_GROUPS
from .engine import Result, evaluate, for_rows
from .findings import explain
from .regrouping import poolings
from .results import Gate, GateReport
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
_WORTH_POOLING = 0.7  # by convention, pooling is suggested if it needs under this share of rows


def run_gates(dataset: Dataset, settings: Settings) -> GateReport:
    """Check the dataset against every gate. A stop is returned; only a broken gate raises."""
    rules = load_rules(settings)
    opposed = _opposed_directions(dataset, settings)
    is_comparable = all(
        2 <= len(grouping.names) <= MAX_GROUPS for grouping in dataset.schema.groupings
    )
    suites = {rule.suite for rule in (*rules, *_FLOORS)}
    if not is_comparable:  # until the groups are mended, measures by group mean nothing
        suites -= {"groups", "strata", "features"}
    with threadpool_limits(1):  # on matrices so small, more threads only spin
        tables = {
            suite: make(dataset, settings) for suite, make in SUMMARIES.items() if suite in suites
        }
    typed = [for_rows(rule, tables[ROWS], settings) for rule in rules if rule.suite == ROWS]
    checks = [(rule, tables.get(rule.suite)) for rule in (*rules, *_FLOORS) if rule.suite != ROWS]
    results = evaluate([*checks, *typed])
    gates = tuple(_gates(rules, results, tables, dataset, settings))
    if not is_comparable:
        return GateReport(gates, ())
    outlook = Outlook.of(dataset, settings)
    if outlook.undecidable:
        return GateReport((*gates, Gate("outcomes", "stopped", outlook.in_words())), ())
    is_stopped = any(gate.status == "stopped" for gate in gates)
    if not is_stopped and (conflict := contradiction(dataset.held_out.truth, settings)):
        return GateReport((*gates, Gate("limits", "stopped", conflict)), ())
    return GateReport((*gates, *opposed), (_outlook_in_words(outlook, dataset, settings),))


def _opposed_directions(dataset: Dataset, settings: Settings) -> list[Gate]:
    """A warning if the rows contradict a declared direction. One that is misnamed raises."""
    if not (settings.increasing or settings.decreasing or settings.free):
        return []
    from ..selection.directions import contradictions  # it loads the learners

    sentences = contradictions(settings, dataset)
    return [Gate("directions", "warning", " ".join(sentences))] if sentences else []


def _gates(
    rules: Sequence[GateRule],
    results: Mapping[str, Result],
    tables: Mapping[str, pd.DataFrame],
    dataset: Dataset,
    settings: Settings,
) -> Iterator[Gate]:
    """The results in words. Stops come first, so that a cause is reported by its gravest gate."""
    suites = list(SUMMARIES)
    ranked = sorted(rules, key=lambda rule: suites.index(rule.suite))
    stops = [rule for rule in ranked if rule.severity == "critical"]
    warnings = [rule for rule in ranked if rule.severity != "critical"]
    stopped_rows: dict[tuple[str, str], set[int]] = {}  # by suite and topic
    for rule in (*stops, *_FLOORS, *warnings):
        result = results.get(rule.name)
        if rule.suite == "strata" and (not dataset.strata or ("groups", "size") in stopped_rows):
            continue  # a group that is too small is so in every stratum, and may not be named
        if result is None or (result.success and rule in _FLOORS):
            continue
        if result.success:
            yield Gate(rule.name, "passed", rule.description or f"{rule.type} holds.")
            continue
        subject = (rule.suite, _topic(rule))
        failed = [row for row in result.failed if row not in stopped_rows.get(subject, ())]
        if result.failed and not failed:
            continue
        named = replace(rule, name=rule.name.removesuffix("_floor"))
        message, private = explain(named, tables[rule.suite], failed, dataset, settings)
        if rule.severity == "critical":
            stopped_rows.setdefault(subject, set()).update(failed)
            yield Gate(rule.name, "stopped", message, private)
        else:
            yield Gate(rule.name, "warning", message, private)


def _topic(rule: GateRule) -> str:
    """The cause that a gate tests for. Several test that a group is small, or a feature leaks."""
    column = str(rule.kwargs.get("column"))
    if rule.suite == ROWS:
        return rule.name
    if rule.suite == "groups":
        return "size"
    return "leak" if column in ("label_auc", "leak_auc", "label_pinned_share") else column


def _outlook_in_words(outlook: Outlook, dataset: Dataset, settings: Settings) -> str:
    """What the rows can certify, and if they are too few, whether pooling would help."""
    if outlook.has_enough_rows or outlook.rows_needed is None:
        return outlook.in_words()
    words = f"{outlook.in_words()} As it is, the verdict may well be inconclusive."
    if dataset.strata:  # the option would pool the strata too
        return f"{words} --pool-below pools the small strata and groups."
    needs = _rows_needed_by_pooling(dataset, settings)
    # The least pooling that is enough, else the one that comes nearest.
    best = min(needs, key=lambda share: max(needs[share], outlook.rows), default=None)
    if best is not None and needs[best] < _WORTH_POOLING * outlook.rows_needed:
        words += (
            f" With --pool-below {best:g} it would take about {needs[best]:,}, and cover the pool, "
            "not its members."
        )
    return words


def _rows_needed_by_pooling(dataset: Dataset, settings: Settings) -> dict[float, float]:
    """The rows that a certificate would take, for each share worth suggesting for --pool-below."""
    rows = dataset.held_out
    new_codes: dict[float, list[Ints]] = {}
    for table in dataset.label_counts():
        for share, codes in poolings(table.sum(axis=(0, 2)), settings):
            new_codes.setdefault(share, []).append(codes)
    needs = {}
    for share, codes_by_grouping in new_codes.items():
        if len(codes_by_grouping) == len(rows.groups.names):
            truth = count(rows.outcomes, rows.labels, _pooled(rows.groups, codes_by_grouping))
            needs[share] = Outlook.of_counts(truth, dataset, settings).rows_needed or np.inf
    return needs


def _pooled(groups: Groups, new_codes: list[Ints]) -> Groups:
    """The groups, with each grouping's codes replaced by those that pooling gives them."""
    columns = zip(groups.codes.T, new_codes, strict=True)
    references = zip(groups.references, new_codes, strict=False)
    return replace(
        groups,
        codes=np.column_stack([np.where(old < 0, old, new[old]) for old, new in columns]),
        names=tuple(("",) * (int(new.max()) + 1) for new in new_codes),
        references=tuple(None if old is None else int(new[old]) for old, new in references),
    )
