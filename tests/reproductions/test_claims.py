import math

import numpy as np
import pytest

from fairops.fairness.counts import Counts
from fairops.reproductions import reductions, results
from fairops.reproductions.base import Options
from fairops.reproductions.claims import Case, Claim, change
from fairops.reproductions.models import ADVERSARIAL, LEARNER_TITLES, NINE, TUNED
from fairops.reproductions.thesis import Thesis
from fairops.reproductions.transfer import Transfer

EVEN = ((100, 700), (100, 700))


def fold(favoured=EVEN, gaps=(0.0,)):
    """Each group has 1,000 rows of each label, of which `favoured[group][label]` are favoured."""
    table = np.stack([1000 - np.array(favoured), favoured], axis=-1)
    return results.Tested(
        Counts.of(table.sum(axis=0), (table,)), history={"duality_gap": list(gaps)}
    )


def result(*given, **more):
    return results.ModelResult((fold(*given, **more),) * 2)


def marks(claims):
    return {claim.statement: claim.mark for claim in claims}


@pytest.mark.parametrize(
    ("agree", "options", "mark"),
    [
        ([True, True, True, False], {}, "held"),
        ([True, True, False, False], {}, "partly held"),
        ([True, False, False, None], {}, "not held"),
        ([True, None, None, None], {}, "held"),
        ([None], {}, "not tested"),
        ([True, True, True, False], {"needs": 1}, "partly held"),
        ([True, True, True, False], {"denies": True}, "not held"),
        ([True, True, False, False], {"denies": True}, "held"),
    ],
)
def test_the_rule(agree, options, mark):
    assert Claim("", "", "", [Case("", each, 0) for each in agree], **options).mark == mark


def test_a_change_is_paired_by_fold_and_undefined_stays_undefined():
    before = results.ModelResult((fold(((100, 500), (100, 500))), fold()))
    after = results.ModelResult((fold(((100, 540), (100, 500))), fold(((100, 760), (100, 700)))))
    case = change("", before, after, "accuracy")
    assert (case.agrees, case.clear) == (True, True)
    assert (case.value, case.fold_sd) == pytest.approx((1.25, 0.5 / math.sqrt(2)))
    no_false_positives = result(((0, 700), (0, 700)))
    assert change("", before, no_false_positives, "equalized_odds_ratio").agrees is None


def test_figures_by_hand():
    found = results.figures(fold(((100, 600), (300, 700))).counts)
    assert (found["accuracy_0"], found["accuracy_1"]) == pytest.approx((0.75, 0.7))
    assert found["directed_selection_rate_ratio"] == pytest.approx(0.7)
    assert found["directed_false_positive_rate_ratio"] == pytest.approx(1 / 3)
    assert found["bias_score"] == pytest.approx(700 / 1700)
    assert found["joint_loss"] == pytest.approx((0.5 * 1100 + 0.5 * 300) / 4000)
    assert found["mean_violation_by_label"] == pytest.approx((0.1 + 0.05) / 2)
    assert found["largest_violation_by_label"] == pytest.approx(0.1)


def test_the_thesis_s_claims_hold_on_what_it_describes_and_not_on_the_reverse():
    uneven, better = result(((50, 600), (150, 800))), result(((90, 700), (100, 720)))
    extra = [f"{title} decoupled with thresholds" for title in LEARNER_TITLES.values()]
    told = {name: better if "decoupled" in name else uneven for name in (*NINE, *extra)}
    told |= {"covariance at c = 0": result(((100, 690), (100, 690))), TUNED: better}
    told |= {ADVERSARIAL: result(((0, 0), (100, 700)))}
    perfect = dict.fromkeys(NINE, result(((0, 1000), (0, 1000))))
    found = marks(Thesis(Options()).claims({"Loans": told, "Nursery": perfect}))
    assert found.pop("Decoupling does not improve parity reliably") == "not held"
    assert set(found.values()) == {"held"}

    worse = result(((100, 400), (300, 800)))
    reverse = {name: worse if "decoupled" in name else uneven for name in told}
    reverse |= {"covariance at c = 0": worse, ADVERSARIAL: better, TUNED: worse}
    found = marks(Thesis(Options()).claims({"Loans": reverse, "Nursery": told}))
    assert found.pop("Decoupling does not improve parity reliably") == "held"
    assert found.pop("Tuning cures the adversarial model") == "not tested"
    assert set(found.values()) == {"not held"}


@pytest.mark.parametrize(
    ("minority", "majority", "mark"),
    [((300, 600, 610), (700, 700, 690), "held"), ((600, 460, 400), (700, 750, 750), "not held")],
)
def test_the_claims_on_transfer(minority, majority, mark):
    models = {
        f"{title} at θ = {theta}": result(((100, own), (100, other)))
        for title in LEARNER_TITLES.values()
        for theta, own, other in zip((0, 0.35, 0.5), minority, majority, strict=True)
    }
    claims = Transfer(Options(quick=True)).claims({"Bank": models})
    assert {claim.mark for claim in claims} == {mark}


@pytest.mark.parametrize("as_told", [True, False])
def test_the_second_paper_s_claims(as_told):
    def model(learner, notion, epsilon):
        sign, tight = (1 if as_told else -1), epsilon == 0.01
        right = 700 + sign * 40 * (notion is reductions.EQUALIZED_ODDS)
        right += sign * {reductions.NETWORK: -20, reductions.WIDE: 20}.get(learner, 0)
        right += 5 if tight and (learner == reductions.NETWORK) == as_told else 0  # a reversal
        apart = 0 if as_told else 100
        favoured = ((100, right), (100 + apart, right + apart))
        return result(favoured, gaps=[0.1] * (9 if as_told else 10) + [0])

    models = {
        reductions.model_name(learner, notion.title, epsilon): model(learner, notion, epsilon)
        for learner in reductions.LEARNERS
        for notion in reductions.NOTIONS
        for epsilon in (0.01, 0.1)
    }
    found = marks(reductions.ReductionsExperiment(Options()).claims({"Adult": models}))
    assert set(found.values()) == {"held" if as_told else "not held"}, found
