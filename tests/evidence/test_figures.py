"""Every figure is a plain count or absent, and no rate of under ten people can be worked out."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.linalg import null_space

from fairops.evidence.figures import SHOWN_RATES, Figures
from fairops.evidence.withholding import has_small_cell
from fairops.fairness.bounds import bound_limits
from fairops.fairness.counts import Counts, count
from fairops.fairness.groups import Groups
from fairops.fairness.limits import Limit
from fairops.fairness.objective import Objective
from fairops.fairness.rates import PRECISION, SELECTION, TRUE_POSITIVE

PARITY = Limit("demographic_parity_difference", 0.15)
OPPORTUNITY = Limit("equal_opportunity_difference", 0.15)
LIMITS = [PARITY, OPPORTUNITY, Limit("equalized_odds_ratio", 0.7), Limit("bad_rate", 0.3)]


def grouped(*columns, **more):
    names = tuple(tuple(map(str, range(column.max() + 1))) for column in columns)
    return Groups(np.column_stack(columns), ("g",) * len(columns), names, **more)


def ample(rows=900, seed=0):
    """Outcomes, decisions and two groups, with no cell anywhere near ten."""
    rng = np.random.default_rng(seed)
    return rng.integers(2, size=rows), rng.random(rows) < 0.5, rng.integers(2, size=rows)


def readings(counts):
    """Every number of rows in a stored table, and every one that sums and differences leave."""
    cells = Counts.from_json(counts.to_json()).unweighted.cells
    found = [cells, np.diff(cells, axis=0)]
    found += [each[:, :1] - each[:, 1:].sum(axis=1, keepdims=True) for each in found]
    for table in list(found):
        sums = [table[:, :, counts.lines(at)].sum(axis=2) for at in range(len(counts.sizes))]
        found += [table[:, :, 0] - each for each in sums]
    return np.abs(np.concatenate([each.ravel() for each in found]))


def skewed(seed):
    """A table with small groups and strata, and a few people in none."""
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([60, 300, 3000]))

    def column(values, unknown):
        shares = 0.98 * rng.dirichlet(np.full(values, 0.8)) + 0.02 / values
        codes = np.append(rng.choice(values, rows - values, p=shares), np.arange(values))
        codes[: rng.choice([0, 0, 2, 30])] = unknown
        return rng.permutation(codes)

    groups = grouped(*(column(values, -1) for values in [(2,), (4,), (2, 3)][seed % 3]))
    if seed % 4 == 0:
        groups = replace(groups, strata=column(3, -1), stratum_names=("a", "b", "c"))
    decisions = rng.random(rows) < rng.uniform(0.1, 0.9)
    return column(2, 2), decisions, groups, LIMITS[rng.integers(len(LIMITS))]


def places(groups):
    """Each stratum and group, with its rows. Those in no stratum or no group come last."""
    everyone = np.ones(len(groups), bool)
    strata = [(0, everyone)]
    if groups.stratum_names:
        strata += [(code + 1, groups.strata == code) for code in range(3)]
        strata.append((None, groups.strata < 0))
    lines = [(None, 0, everyone)]
    for grouping, codes in enumerate(groups.codes.T):
        lines += [(grouping, code, codes == code) for code in range(groups.sizes[grouping])]
        lines.append((grouping, None, codes < 0))
    for (stratum, inside), (grouping, group, members) in product(strata, lines):
        yield stratum, grouping, group, inside & members


def holds(who, outcomes, decisions):
    has_outcome = True if who.outcome is None else outcomes == who.outcome
    return has_outcome & (True if who.decision is None else decisions == who.decision)


@pytest.mark.parametrize("seeds", [range(60), range(60, 120)])
def test_each_figure_is_a_plain_count_and_none_gives_back_a_rate_of_a_few(seeds):
    """The oracle is linear algebra: a few people's approvals are safe if some change to them
    leaves every figure that is shown as it was."""
    secrets_seen = 0
    for seed in seeds:
        outcomes, decisions, groups, limit = skewed(seed)
        figures = Figures(count(outcomes, decisions, groups), [limit])
        keys = np.column_stack([groups.codes, outcomes, *[groups.strata][: bool(seed % 4 == 0)]])
        _, one_of_each = np.unique(keys, axis=0, return_index=True)
        shown, secrets = [np.zeros(len(outcomes))], []
        for stratum, grouping, group, rows in places(groups):
            cells = [rows, rows & (outcomes == 0), rows & (outcomes == 1)]
            secrets += [cell for cell in cells if 0 < cell.sum() < 10]
            if stratum is None or group is None:
                continue
            for rate in SHOWN_RATES if stratum == 0 else {SELECTION, *limit.rates}:
                if math.isnan(figure := figures.rates(rate, grouping, stratum)[group]):
                    continue
                among = rows & holds(rate.among, outcomes, decisions)
                among &= (outcomes != 2) | (not rate.needs_outcomes)
                assert among.sum() >= 10
                assert figure == pytest.approx(holds(rate.event, outcomes, decisions)[among].mean())
                read = [0, 1] if rate.among.outcome is None else [rate.among.outcome]
                shown += [cells[1 + each] for each in read] if rate.needs_outcomes else [rows]
        if math.isfinite(accuracy := figures.value(Objective())):
            assert accuracy == pytest.approx((outcomes == decisions)[outcomes != 2].mean())
            shown.append(1.0 * (outcomes == 1) - (outcomes == 0))
        changes = null_space(np.array(shown, float)[:, one_of_each])
        for secret in secrets:
            assert np.abs(secret[one_of_each] @ changes).sum() > 1e-6, seed
        secrets_seen += len(secrets)

        (exact,) = bound_limits([limit], figures.counts, 0.95)
        given = figures.evidence(exact)
        assert given.shown == exact.shown
        assert math.isnan(given.estimate) or (given.estimate, given.bound) == (
            exact.estimate,
            exact.bound,
        )
    assert secrets_seen > 100


def test_a_table_with_no_small_cell_is_whole():
    outcomes, decisions, sex = ample()
    counts = count(outcomes, decisions, grouped(sex))
    assert Figures(counts, [PARITY]).is_whole and not has_small_cell(counts)


def test_a_rate_of_34_people_is_exact():
    decisions = np.r_[np.arange(34) < 30, np.arange(400) < 333]
    sex = np.arange(434) >= 34
    figures = Figures(count(np.ones(434, int), decisions, grouped(sex * 1)), [PARITY])
    assert figures.measure(PARITY.metric) == pytest.approx(30 / 34 - 333 / 400)


def test_a_small_outcome_cell_leaves_the_selection_rates_and_the_accuracy():
    outcomes, decisions, sex = ample()
    outcomes[np.flatnonzero((sex == 1) & (outcomes == 1))[3:]] = 0
    figures = Figures(count(outcomes, decisions, grouped(sex)), [PARITY])

    assert figures.rates(SELECTION, 0).tolist() == [decisions[sex == g].mean() for g in (0, 1)]
    assert figures.value(Objective()) == pytest.approx((outcomes == decisions).mean())
    assert figures.overall(PRECISION) == outcomes[decisions].mean()
    assert np.isnan(figures.rates(TRUE_POSITIVE, 0)).all() and figures.withholds(OPPORTUNITY)


@pytest.mark.parametrize("limit", [PARITY, OPPORTUNITY], ids=str)
def test_one_person_of_unknown_group_costs_everyone_s_rates_but_not_the_limit_s(limit):
    outcomes, decisions, sex = ample()
    sex[0], outcomes[0] = -1, 1
    figures = Figures(count(outcomes, decisions, grouped(sex)), [limit])

    assert np.isfinite(list(figures.headline(Objective()).values())).all()
    assert math.isnan(figures.overall(SELECTION)) and math.isnan(figures.outside(SELECTION, 0))


@pytest.mark.parametrize("limit", LIMITS, ids=str)
def test_what_is_withheld_does_not_tell_the_outcome_of_a_person_of_unknown_group(limit):
    outcomes, decisions, sex = ample()
    sex[0] = -1

    def withheld(outcome):
        outcomes[0] = outcome
        figures = Figures(count(outcomes, decisions, grouped(sex)), [limit])
        rates = [[figures.overall(rate), *figures.rates(rate, 0)] for rate in SHOWN_RATES]
        return np.isnan(rates).tolist()

    assert withheld(0) == withheld(1)


def test_a_grouping_that_differs_from_another_by_three_people_is_withheld():
    outcomes, decisions, first = ample()
    second = first.copy()
    second[np.flatnonzero(first == 0)[:3]] = 1
    figures = Figures(count(outcomes, decisions, grouped(first, second)), [PARITY], unlimited=1)

    assert np.isfinite(figures.rates(SELECTION, 0)).all()
    assert np.isnan(figures.rates(SELECTION, 1)).all()


def test_forty_rows_of_one_person_are_one_person():
    outcomes, decisions, sex = ample()
    units = np.arange(900)
    sex[:40], outcomes[:40], decisions[:40], units[:40] = 2, 1, True, 0

    assert Figures(count(outcomes, decisions, grouped(sex)), [PARITY]).is_whole
    assert Figures(count(outcomes, decisions, grouped(sex, units=units))).withholds(PARITY)
