"""Nobody escapes a limit by having no group or stratum, a new one, or a pooled one."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairops.evidence.assessment import Assessment
from fairops.evidence.certificate import Certificate, Scope
from fairops.evidence.sequential import Retest
from fairops.fairness.counts import count
from fairops.fairness.limits import Limit
from fairops.fairness.objective import Objective
from fairops.fairness.unnamed import count_unnamed
from fairops.model.groups import Attribute
from fairops.model.non_answers import NON_ANSWERS
from fairops.population.attributes import ValueRules
from fairops.population.grouping import assign_groups, divide_rows, divide_strata, with_unnamed
from fairops.tables.parsing import ColumnParser
from fairops.tables.reading import as_table
from tests.report.reading import text_of

from .helpers import FOUR_FIFTHS, audit, audited, by_group, decided, said
from .test_assurance import LIMIT, advised

DOCS = Path(__file__).parents[2] / "docs"


def jobs(**gaps):
    """Each job as (women favoured, men favoured, rows of each). Those in `blank` have none."""
    return pd.concat(
        [
            decided(women=(women, rows), men=(men, rows)).assign(job=job.replace("blank", ""))
            for job, (women, men, rows) in gaps.items()
        ],
        ignore_index=True,
    )


def judged(training, new=None, pool_below=None):
    """A certificate and a check on `new`, whose groups and strata are those of `training`."""
    parser, frame = ColumnParser(as_table(training)), training if new is None else new
    groupings = [divide_rows(parser.table, ["sex"], pool_below=pool_below)[0].grouping]
    strata = None
    if "job" in training:
        strata = divide_strata(parser, ValueRules().group("job"), pool_below, None, None).grouping
    parser = ColumnParser(as_table(frame))
    groups = with_unnamed(assign_groups(parser, groupings, strata), parser, groupings, strata)
    favoured = (frame["given"] == "yes").to_numpy()
    counts, unnamed = (each(favoured, favoured, groups) for each in (count, count_unnamed))
    test = Assessment([Limit.parse(FOUR_FIFTHS)], counts, 0.95)
    scope = Scope(0.95, Objective(), groups.groupings, groups.names, len(frame), 1, "")
    scope = replace(scope, within=strata and "job")
    certificate = Certificate.issue(scope, test.verdict, test.evidence, counts, counts, unnamed)
    return certificate, Retest(certificate, 1, counts, unnamed=unnamed)


EVEN = {"sales": (1000, 1000, 2000), "support": (1000, 1000, 2000)}


def test_many_blanks_are_a_stratum():
    frame = jobs(**EVEN, blank=(100, 700, 1000))
    frame.loc[frame.index[-300:], "job"] = "Prefer not to say"
    result = audited(frame, within="job", limit=FOUR_FIFTHS)

    assert (result["verdict"], result["doubts"]) == ("violated", [])
    parts = {part["stratum"]: part["estimate"] for part in result["limits"][0]["parts"]}
    assert parts == pytest.approx({"(blank)": 1 / 7, "sales": 1, "support": 1})


def test_a_few_blanks_need_not_show_a_limit_but_can_break_it():
    assert audit(jobs(**EVEN, blank=(7, 9, 20)), *LIMIT, "--within", "job").status == 0
    frame = jobs(**EVEN, blank=(5, 35, 50))
    ran = audit(frame, *LIMIT, "--within", "job")
    named = audit(frame, *LIMIT, "--within", "job", *advised(ran, "--keep-group"), "--json")

    assert "Violated." in said(ran)
    assert "As a stratum of their own, those whose job is unknown break" in said(ran)
    assert "10.0% for women and 70.0% for men where job is unknown" in said(ran)
    assert json.loads(named.stdout)["limits"][0]["refuted"]


@pytest.mark.parametrize("pool_below", [None, 0.2])
def test_a_job_that_training_never_saw_breaks_a_limit_even_inside_a_pool(pool_below):
    small = dict.fromkeys("abcd", (400, 400, 800))
    training = jobs(sales=(2000, 2000, 4000), support=(2000, 2000, 4000), **small)
    new = pd.concat([training, jobs(legal=(90, 180, 300))], ignore_index=True)
    certificate, check = judged(training, new, pool_below)

    assert judged(training, pool_below=pool_below)[1].verdict == "certified"
    assert all(each.shown for each in check.evidence)
    assert (certificate.verdict, check.verdict) == ("violated", "violated")
    assert [doubt["value"] for doubt in certificate.doubts] == ["legal"]
    assert "those whose job is 'legal' break" in certificate.in_words()
    assert "To have the limit cover them, tune again on rows that include them" in check.in_words()
    assert Certificate.from_json(certificate.to_json()).doubts == certificate.doubts


@pytest.mark.parametrize("favoured", [10, 95])
@pytest.mark.parametrize(("group", "verdict"), [("new", "violated"), ("Refused", "inconclusive")])
def test_a_new_or_unknown_group_that_refutes_a_limit_stops_a_certificate(group, verdict, favoured):
    training = decided(women=(1000, 2000), men=(1000, 2000))
    new = pd.concat([training, decided(**{group: (favoured, 100)})], ignore_index=True)

    assert [each.verdict for each in judged(training, new)] == [verdict, verdict]


def test_values_of_under_ten_people_are_tested_together_and_never_named():
    training = decided(women=(1000, 2000), men=(1000, 2000))
    rare = decided(**{f"secret{n}": (0, 5) for n in range(10)})
    certificate, check = judged(training, pd.concat([training, rare], ignore_index=True))

    assert certificate.verdict == check.verdict == "violated"
    assert "secret" not in json.dumps(certificate.to_json()) + check.in_words()


def test_a_pools_members_rates_are_shown_and_one_can_break_the_limit():
    frame = decided(men=(2000, 4000), women=(2000, 4000), agender=(50, 200), fluid=(150, 250))
    ran = audit(frame, *LIMIT, "--pool-below", "0.05", "--out", "audit.html")
    members = audited(frame, pool_below=0.05)["groupings"][0]["pool_members"]
    certificate, check = judged(frame, pool_below=0.05)

    assert "fluid (60.00% of 250 rows) and agender (25.00% of 200 rows)" in said(ran)
    assert "those whose sex is 'agender' break" in said(ran).partition("Violated.")[2]
    assert "agender 200 25.00%" in text_of(Path("audit.html").read_text(), "by-1")
    assert {m["group"]: m["selection_rate"] for m in members} == {"fluid": 0.6, "agender": 0.25}
    for words in (certificate.in_words(), check.in_words()):
        assert "the selection rate is 25.0% for agender, 60.0% for fluid" in words
        assert "lower --pool-below" in words


def test_the_stored_rates_of_a_pool_do_not_give_back_those_of_a_few_people():
    members = {"a": (100, 200), "b": (75, 150), "c": (20, 40), "d": (1, 3)}
    certificate, _ = judged(decided(men=(2000, 4000), women=(2000, 4000), **members), None, 0.05)

    assert list(certificate.pools[0]["members"]) == ["a", "b"]


def test_only_a_whole_phrase_of_the_documented_list_is_a_non_answer():
    answer = "A gender not listed here"
    result = audited(decided(men=(560, 1000), women=(560, 1000), **{answer: (9, 100)}))
    listed = re.search(
        r"(?s)non-answers are these.*?\n\n(.*?)\n\n", (DOCS / "limits.md").read_text()
    )

    assert by_group(result)[(answer,)]["selection_rate"] == 0.09
    assert re.findall("`(.*?)`", " ".join(listed[1].split())) == list(NON_ANSWERS)


def test_a_stored_model_reads_non_answers_as_it_did():
    values = ["A gender not listed here", "PREFER NOT TO SAY.", "Woman"]
    former = Attribute("sex", "sex", guesses_non_answers=True)

    assert former.keys(values).tolist() == [None, None, "woman"]
    assert ValueRules().group("sex").keys(values).tolist() == [values[0].lower(), None, "woman"]


@given(st.data())
def test_losing_groups_or_strata_never_turns_a_violated_limit_into_a_kept_one(data):
    """One group is badly off in one job. Any of its rows, and some of the others', lose a value."""
    rng = np.random.default_rng(data.draw(st.integers(0, 10_000)))
    sex, job = rng.choice(["a", "b", "c"], 18_000), rng.choice(["x", "y", "z"], 18_000)
    chance = np.where((sex == "c") & (job == "z"), data.draw(st.sampled_from([0.05, 0.98])), 0.5)
    given = np.where(rng.random(len(sex)) < chance, "yes", "no")
    whole = pd.DataFrame({"sex": sex, "job": job, "given": given})
    frame = whole.copy()
    for column, worst in (("sex", "c"), ("job", "z")):
        of_worst = data.draw(st.sampled_from([0, 0.03, 0.5, 0.97, 1]))
        of_others = data.draw(st.sampled_from([0, 0.001, 0.05]))
        is_lost = rng.random(len(sex)) < np.where(whole[column] == worst, of_worst, of_others)
        frame.loc[is_lost, column] = data.draw(st.sampled_from([None, "Not stated", "other"]))
    pool_below = data.draw(st.sampled_from([None, 0.1]))
    options = {"within": "job", "limit": FOUR_FIFTHS, "pool_below": pool_below}

    assert audited(whole, **options)["verdict"] == "violated"
    assert audited(frame, **options)["verdict"] != "kept"
    for training in (frame, whole[(sex != "c") & (job != "z")]):
        assert "certified" not in [each.verdict for each in judged(training, frame, pool_below)]
