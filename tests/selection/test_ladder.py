"""The certificate's promise, by simulation: the real ladder, on models of known true rates."""

import math
from dataclasses import replace

import numpy as np
import pytest

from fairops.errors import NoModelError
from fairops.fairness.constraints import Constraints
from fairops.fairness.counts import Counts
from fairops.fairness.limits import Limit, measure, worst_gap
from fairops.fairness.power import log_chance
from fairops.fairness.rates import divide
from fairops.selection.candidates import Candidate, Trial, front
from fairops.selection.ladder import Ladder, build_ladder, climb
from fairops.selection.plan import promising

DIFFERENCE = Limit("demographic_parity_difference", 0.2)
RATIO = Limit("demographic_parity_ratio", 0.6)
DRAWS = 1000


def counted(hits, sizes):
    table = np.array([[[n - h, 0], [0, h]] for h, n in zip(hits, sizes, strict=True)])
    return Counts.of(table.sum(axis=0), (table,))


def candidate(number, counts, limit, sealed_sizes, method="plugin", barred=None):
    pairs = Constraints.of([limit], [len(sealed_sizes)])
    hits, sizes = pairs.tally(counts)
    gap = worst_gap([limit], counts)
    return Candidate(
        *(method, number, {}, "as fitted", {}, counts, False, False, False),
        loss=0.3 - gap / 10,  # as in life, a wider gap is more accurate
        gain=0.1 + gap / 10,
        gap=gap,
        feasible=limit.admits(measure(limit.metric, counts)),
        log_chance=log_chance(pairs, divide(hits, sizes), sealed_sizes, 0.95, sizes),
        barred=barred,
    )


def ladder_of(candidates):
    return build_ladder([Trial(c.method, c.trial, {}, (c,), 1.0) for c in candidates])


def simulate(limit, true_rates, sizes):
    """Each draw's verdict and chosen model. Model 0 is the baseline.

    Every model is counted on its own draw, which gives many rungs the most separate chances.
    """
    rng, sizes = np.random.default_rng(0), np.array(sizes)
    for draw in range(DRAWS):
        if draw % 20 == 0:
            developed = [counted(rng.binomial(3 * sizes, r), 3 * sizes) for r in true_rates]
            ladder = ladder_of(
                candidate(n, counts, limit, sizes, "plugin" if n else "baseline")
                for n, counts in enumerate(developed)
            )
        sealed = {
            c: counted(rng.binomial(sizes, true_rates[c.trial]), sizes) for c in ladder.members
        }
        _, chosen, verdict = climb(ladder, sealed.__getitem__, [limit], 0.95)
        yield verdict, chosen.trial


@pytest.mark.parametrize("sizes", [(3000, 3000), (30, 30), (25, 2000), (400, 200, 60)])
@pytest.mark.parametrize(("limit", "low"), [(DIFFERENCE, 0.399), (RATIO, 0.359)])
def test_models_just_past_the_limit_are_certified_at_most_one_time_in_twenty(limit, low, sizes):
    true_rates = [(0.6, low, 0.5)[: len(sizes)]] * 25
    certified = np.mean(
        [verdict == "certified" for verdict, _ in simulate(limit, true_rates, sizes)]
    )
    assert certified <= 0.05 + 2 * math.sqrt(0.05 * 0.95 / DRAWS)


def test_a_front_across_the_limit_is_nearly_always_certified_and_rarely_past_it():
    gaps = [0.4, *np.linspace(0.01, 0.25, 13), *[0.201] * 10]
    results = list(simulate(DIFFERENCE, [(0.6, 0.6 - gap) for gap in gaps], (1500, 1500)))
    certified = np.array([gaps[chosen] for verdict, chosen in results if verdict == "certified"])
    assert len(certified) >= 0.99 * DRAWS
    assert np.mean(certified > 0.2) <= 0.05
    assert certified.mean() > 0.14  # it climbs, rather than stay on the safest rung


def models(*hits):
    sizes = np.array([1000, 1000])
    return [candidate(n, counted(h, sizes), DIFFERENCE, sizes) for n, h in enumerate(hits)]


def test_the_fallback_is_never_certified_whatever_its_bound():
    first, fallback, unfair = models((500, 480), (500, 400), (900, 100))
    sealed = {first: unfair.counts, fallback: first.counts}
    _, chosen, verdict = climb(Ladder((first,), fallback, unfair), sealed.get, [DIFFERENCE], 0.95)
    assert (chosen, verdict) == (fallback, "inconclusive")
    sealed[fallback] = unfair.counts
    assert (
        climb(Ladder((first,), fallback, unfair), sealed.get, [DIFFERENCE], 0.95)[2] == "violated"
    )


def test_the_climb_stops_at_the_first_failure():
    rungs = models((500, 480), (500, 450), (900, 100), (500, 500))
    ladder = Ladder(tuple(rungs), rungs[0], rungs[2])
    tested, chosen, verdict = climb(ladder, lambda c: c.counts, [DIFFERENCE], 0.95)
    assert (chosen, verdict) == (rungs[1], "certified")
    assert tested[3].evidence is None


def test_a_near_constant_is_no_rung_however_sure_it_is_to_pass():
    unfair, useful, hardly = models((900, 100), (500, 340), (3, 3))
    baseline, hardly = replace(unfair, method="baseline"), replace(hardly, gain=0.002)
    assert hardly.log_chance > useful.log_chance
    assert ladder_of([baseline, useful, hardly]).rungs == (useful,)


def test_without_an_eligible_candidate_the_reason_is_given():
    sizes = np.array([100, 100])
    constant = candidate(0, counted((1, 1), sizes), DIFFERENCE, sizes, "baseline", "it is constant")
    with pytest.raises(NoModelError, match="it is constant"):
        ladder_of([constant])


def test_the_front_is_what_nothing_beats_on_both_counts():
    rng = np.random.default_rng(1)
    (one,) = models((1, 1))
    points = [Candidate(**vars(one) | {"loss": a, "gap": b}) for a, b in rng.random((60, 2))]
    expected = [p for p in points if not any(q.loss < p.loss and q.gap < p.gap for q in points)]
    assert front(points) == sorted(expected, key=lambda p: p.gap)


def test_an_estimate_of_the_group_must_be_visibly_better_to_win():
    unfair, blind, estimating = models((900, 100), (500, 500), (500, 500))
    for advantage, winner in ((0.001, 1), (0.003, 2)):
        rival = replace(
            estimating, loss=blind.loss - advantage, estimates_group=True, resolution=0.002
        )
        assert (
            ladder_of([replace(unfair, method="baseline"), blind, rival]).rungs[0].trial == winner
        )


def test_further_trials_go_to_the_methods_near_the_best_within_the_limits():
    fair, unfair = (replace(c, resolution=0.002) for c in models((500, 400), (900, 100)))
    own = {
        "baseline": replace(unfair, loss=0.1),
        "plugin": replace(fair, loss=0.2),
        "reductions": replace(fair, loss=0.203),
        "covariance": replace(fair, loss=0.21),
        "decoupled": replace(fair, loss=0.15, barred="it reads the group"),
    }
    trials = [Trial(name, 0, {}, (replace(c, method=name),), 1.0) for name, c in own.items()]
    assert promising(trials, DIFFERENCE.allowed) == {"plugin", "reductions"}
