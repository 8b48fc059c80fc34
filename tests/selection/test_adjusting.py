"""`--adjust`: the user's own score, changed only as the limits need."""

from functools import cache

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import iqr, norm

from fairops.config.pipeline import load_settings
from fairops.errors import CellError, InputError
from fairops.model import file
from fairops.model.points_table import points_table
from fairops.model.reasons import explain
from fairops.population.prepare import prepare
from fairops.report.changes import Changes
from fairops.report.mechanism import directions
from fairops.report.summary import adjustment
from fairops.selection.in_process import select
from fairops.tables.sql.dialects import TESTED
from tests.databases import connected, predicted
from tests.selection.selecting import LOANS, favoured, selection_rates
from tests.support import loans

LIMIT = "demographic_parity_difference<=0.25"
# One ranking on each scale, with the options that describe it.
SCALES = {
    "bureau": (lambda merit: (650 + 30 * merit).round().clip(300, 850), {"cutoff": 650}),
    "chance": (expit, {"cutoff": 0.4817}),
    "risk": (lambda merit: expit(-merit), {"cutoff": 0.5, "lower_is_better": True}),
    "percentile": (lambda merit: np.ceil(100 * norm.cdf(merit / 2.2)), {"approve": 0.4}),
    "five grades": (lambda merit: np.digitize(merit, [-2, -0.5, 0.5, 2]), {"cutoff": 2}),
    "long tail": (lambda merit: 1000 * np.exp(2 * merit), {"cutoff": 1000}),
}


def scored(rows, seed, scale="bureau"):
    """Men's `hours` are longer and say nothing of the outcome. `job` says a little."""
    frame, rng = loans(rows, seed), np.random.default_rng(seed + 1000)
    merit = 1.6 * (frame["income"] - 40_000) / 9_000 - (frame["debts"].fillna(5) - 5) / 1.5
    merit += frame["job"].map({"care": -0.7, "clerk": -0.2, "sales": 0.2, "trade": 0.7})
    repaid = np.where(merit + rng.logistic(size=rows) > 0, "good", "bad")
    return frame.assign(score=SCALES[scale][0](merit), repaid=repaid)


def prepared(frame, **options):
    options = LOANS | {"adjust": "score", "limit": LIMIT, "folds": 3} | options
    settings = load_settings(None, options, has_table=True)
    return prepare(settings, frame), settings


def adjusted(frame, **options):
    card = [{"learner": "scorecard"}]
    return select(*prepared(frame, **options), {"baseline": card, "plugin": card})


@cache
def on_scale(scale):
    return adjusted(scored(4000, 0, scale), **SCALES[scale][1])


@pytest.mark.parametrize("scale", SCALES)
def test_a_score_on_any_scale_is_adjusted_until_it_keeps_the_limit(scale):
    found, options, people = on_scale(scale), SCALES[scale][1], scored(30_000, 9, scale)
    sign = -1 if options.get("lower_is_better") else 1
    cut_off = options.get("cutoff") or people["score"].quantile(0.6)
    before, after = sign * people["score"] >= sign * cut_off, favoured(found, people)
    gap = np.ptp(before.groupby(people["sex"]).mean())
    assert found.certificate.verdict == "certified"
    assert 0.18 < np.ptp(selection_rates(found, people)) <= 0.25 < gap
    assert after.mean() == pytest.approx(before.mean(), abs=0.025)
    assert np.mean(before != after) < gap

    better = people.assign(score=people["score"] + sign * people["score"].std() / 10)
    old, new = (found.model.decisions(each) for each in (people, better))
    assert (new.points >= old.points).all() and (new.score >= old.score).all()
    good = people["repaid"] == "good"
    for part in np.array_split(np.argsort(old.probability), 5):
        assert old.probability[part].mean() == pytest.approx(good.iloc[part].mean(), abs=0.06)


def test_the_points_are_in_the_score_s_own_units_and_reverse_no_column():
    model, people = on_scale("bureau").model, scored(2000, 9)
    table = points_table(model)
    assert (table.score, table.cut_offs) == ("score, rounded down", (650,))
    assert "hours" not in model.columns and "job" in model.columns
    added = model.decisions(people).points - people["score"]
    for changed, sign in (({"income": people["income"] + 3000}, 1), ({"score": 700}, 0)):
        others = people.assign(**changed)
        change = model.decisions(others).points - others["score"] - added
        assert (change >= 0).all() if sign else not change.any()
    assert points_table(on_scale("risk").model).score.endswith("(0.5 minus score), rounded down")


@pytest.mark.parametrize("options", [{}, {"evidence": "sealed"}, {"within": "job"}])
@pytest.mark.parametrize("scale", ["chance", "five grades"])
def test_a_score_that_keeps_the_limit_is_certified_as_it_is(scale, options):
    cutoff, people = SCALES[scale][1]["cutoff"], scored(20_000, 9, scale)
    loose = "demographic_parity_difference<=0.7"
    found = adjusted(scored(3000, 0, scale), cutoff=cutoff, limit=loose, **options)
    assert found.certificate.verdict == "certified" and found.model.columns == ("score",)
    assert np.array_equal(favoured(found, people), people["score"] >= cutoff)
    edge = {"score": [cutoff, np.float32(cutoff), cutoff - 1e-6]}
    assert found.model.predict(edge)[0] == ["good", "good", "bad"]


@pytest.mark.parametrize("outweighs", [False, True])
def test_the_run_says_when_the_points_count_for_more_than_the_score(outweighs):
    found, people = on_scale("bureau"), scored(4000, 0)
    if outweighs:
        found = adjusted(people, cutoff=650, limit="demographic_parity_difference<=0.1")
    added = found.model.decisions(people).points - people["score"]
    assert (iqr(added) > iqr(people["score"])) == outweighs
    remarks = str(list(adjustment(found.model, Changes(found, figures=None, dataset=None))))
    assert ("Those points count for more than score does" in remarks) == outweighs


def test_no_fairer_point_is_offered_where_there_is_no_gap():
    frame = scored(2000, 0)
    frame["repaid"] = frame["repaid"].where(frame["score"] >= 640)
    options = {"limit": "equal_opportunity_difference<=0.15", "unlabelled": "ignore"}
    [point] = adjusted(frame, cutoff=640, **options).certified
    assert point.model.columns == ("score",)


def test_the_score_s_direction_is_the_user_s_and_is_not_called_inferred():
    _, settings = prepared(scored(600, 0), cutoff=650)
    held = directions(on_scale("bureau").model, settings)
    assert [each.column for each in held if each.declared] == ["score"]


def test_a_poor_score_is_not_improved_unasked():
    frame = scored(4000, 0)
    frame["score"] += np.random.default_rng(0).normal(0, 90, len(frame)).round()
    found = adjusted(frame, cutoff=650, limit="demographic_parity_difference<=0.5")
    assert found.model.columns == ("score",)


def test_tiers_and_strata_are_kept():
    people = scored(30_000, 9)
    tiers = adjusted(scored(5000, 0), approve="0.2,0.5").model.decisions(people).tier
    assert [np.mean([t == n for t in tiers]) for n in (1, 2)] == pytest.approx([0.2, 0.3], abs=0.02)

    frame = scored(9000, 0).assign(branch=lambda rows: np.where(rows["debts"] > 5.5, "a", "b"))
    found = adjusted(frame, cutoff=650, within="branch", limit="demographic_parity_difference<=0.3")
    people["branch"] = np.where(people["debts"] > 5.5, "a", "b")
    before = (people["score"] >= 650).groupby(people["branch"]).mean()
    assert found.certificate.verdict == "certified" and np.ptp(before) > 0.15
    assert selection_rates(found, people, "branch").tolist() == pytest.approx(before, abs=0.025)


@pytest.mark.parametrize("dialect", TESTED)
def test_the_query_decides_as_the_stored_model_does(dialect):
    with connected(dialect) as database:
        for scale in ("bureau", "chance", "risk"):
            model = file.loads(file.dumps(on_scale(scale).model))
            people = scored(300, 9, scale)[list(model.columns)]
            people.loc[:100, "score"] = people["score"].round(2)
            assert database.decide(model, people) == predicted(model, people)
        blank = database.decide(model, people[:1].assign(score=np.nan))
        assert all(cells == [None] for cells in blank.values())


def test_a_reason_sends_the_reader_to_the_model_that_made_the_score():
    model, person = on_scale("bureau").model, scored(1, 9).assign(score=480)
    first = explain(model, person, model.inputs(person))[0][0]
    assert (first.code, first.value) == ("see the reasons for score", 480)
    assert "the model that made it must give the reasons" in first.text


@pytest.mark.parametrize("cell", [None, "n/a", "high"])
def test_nobody_is_decided_without_a_score(cell):
    people = scored(3, 9).astype({"score": object})
    people.loc[1, "score"] = cell
    with pytest.raises(CellError, match="Row 2, column 'score'"):
        on_scale("bureau").model.predict(people)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "one of --cutoff"),
        ({"cutoff": 650, "approve": 0.5}, "one of --cutoff"),
        ({"cutoff": 0.5}, "everyone the same decision"),
        ({"cutoff": 650, "lower_is_better": True}, "Leave out --lower-is-better"),
        ({"cutoff": 650, "learners": "lightgbm"}, "leave out --learners"),
        ({"cutoff": 650, "drop": "score"}, "cannot also be dropped"),
        ({"cutoff": 650, "free": "score"}, "No other option"),
        ({"cutoff": 650, "missing": "score=650"}, "'score' is blank.*keep_rows"),
        ({"cutoff": 650, "reasons": {"R": {"columns": "score", "text": "Low"}}}, "is no cause"),
        ({"cutoff": 650, "adjust": "scoer"}, "'score'"),
        ({"cutoff": 650, "adjust": "job"}, "column 'job'"),
    ],
)
def test_what_cannot_be_adjusted_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        prepared(scored(600, 0), **options)
