"""Scores, tables of counts and weights."""

from html import unescape

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fairops
from fairops.errors import InputError

from .helpers import FOUR_FIFTHS, audit, audited, by_group, decided, ratios

SCORES = pd.DataFrame({"sex": list("abababab"), "points": [1, 2, 3, 4, 4, 6, 7, None]})


def scored(rows=2000):
    rng = np.random.default_rng(0)
    sex = rng.choice(["men", "women", "others"], rows, p=[0.5, 0.4, 0.1])
    return pd.DataFrame({"sex": sex, "points": rng.normal(0.5 * (sex == "men")).round(3)})


@pytest.mark.parametrize(
    ("options", "cutoff", "selected"),
    [
        ({"cutoff": 4}, 4, [2, 2]),
        ({"cutoff": 4, "lower_is_better": True}, 4, [3, 2]),
        ({}, 4, [1, 1]),
        ({"lower_is_better": True}, 4, [2, 1]),
        ({"approve": 0.3}, 6, [1, 1]),
        ({"approve": 0.5}, 4, [2, 2]),
        ({"approve": 0.15, "lower_is_better": True}, 1, [1, 0]),
        ({"missing": "points=7"}, 3.5, [1, 2]),
        ({"cutoff": 99}, 99, [0, 0]),
    ],
)
def test_a_score_becomes_decisions(options, cutoff, selected):
    result = audited(SCORES, score="points", out="audit.html", **options)

    assert result["score"]["cutoff"] == cutoff
    assert [by_group(result)[(name,)]["selected"] for name in "ab"] == selected
    assert result["missing_decisions"] == 1 + ("missing" in options)


@pytest.mark.parametrize("options", [{}, {"lower_is_better": True}, {"reference": "sex=women"}])
def test_the_ratios_at_each_cutoff_are_a_hand_count(options):
    frame = scored()
    found = fairops.audit(frame, score="points", sensitive="sex", approve=0.333, **options)
    curve = found.cutoffs["sex"]

    assert found.to_json()["metrics"]["selection_rate"] == pytest.approx(0.333, abs=0.001)
    assert 99 <= len(curve) <= 100
    for cutoff, row in curve.iterrows():
        side = frame["points"].le if "lower_is_better" in options else frame["points"].ge
        rates = side(cutoff).groupby(frame["sex"]).mean()
        expected = rates / (rates["women"] if "reference" in options else rates.max())
        assert dict(row) == pytest.approx(dict(expected))
    audited_row = curve.loc[found.to_json()["score"]["cutoff"]]
    assert dict(audited_row) == pytest.approx(ratios(found.to_json()))
    assert unescape(found._repr_html_()).count("<polyline") == 3


def test_a_score_that_runs_backwards_is_pointed_out():
    frame = scored().assign(repaid=lambda rows: rows["points"] < 0)
    options = {"score": "points", "target": "repaid", "target_favourable": True}

    assert "add --lower-is-better" in audited(frame, **options)["notes"][0]
    assert audited(frame, lower_is_better=True, **options)["notes"] == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"score": "sex", "sensitive": "points"}, "takes a column of numbers"),
        ({"score": "same"}, "no cut-off divides it"),
        ({"score": "points", "cutoff": 1, "approve": 0.5}, "leave out --cutoff"),
        ({"score": "points", "approve": 30}, "write 30% as 0.3"),
        ({"score": "points", "favourable": 1}, "--target-favourable"),
        ({"score": "points", "count": "same"}, "give them with --weight"),
        ({"score": "same", "weight": "points"}, "has no value in 1 of 8 rows"),
    ],
)
def test_a_bad_score_count_or_weight_gets_the_mend(options, words):
    with pytest.raises(InputError, match=words):
        audited(SCORES.assign(same=0.5), **options)


@settings(max_examples=15)
@given(
    st.lists(st.integers(1, 40), min_size=12, max_size=12),
    st.sampled_from([{}, {"approve": 0.4}, {"cutoff": 2, "pool_below": 0.2}]),
)
def test_a_table_of_counts_is_the_rows_that_it_stands_for(counts, options):
    table = pd.DataFrame({"sex": list("aaabbbcccddd"), "points": [1, 2, 3] * 4, "n": counts})
    table.loc[len(table)] = ["nobody", 9, 0]
    rows = table.loc[table.index.repeat(table["n"]), ["sex", "points"]]
    options = {"score": "points", "limit": FOUR_FIFTHS, **options}

    assert audited(table, count="n", **options) | {"notes": []} == audited(rows, **options)


def test_weights_give_the_populations_rates_and_the_samples_sizes():
    frame = decided(men=(100, 200), women=(100, 200))
    frame["w"] = np.where((frame["sex"] == "women") & (frame["given"] == "no"), 3000, 1000)
    women = by_group(audited(frame, weight="w"))[("women",)]

    assert (women["selection_rate"], women["impact_ratio"]) == (0.25, 0.5)
    assert (women["rows"], women["selected"]) == (200, 100)
    # Equal weights of any size add no evidence.
    equal, plain = audited(frame.assign(w=1000), weight="w"), audited(frame.drop(columns="w"))
    interval = equal["groups"][0]["selection_rate_interval"]
    assert interval == pytest.approx(plain["groups"][0]["selection_rate_interval"])


def test_the_median_is_the_weighted_populations():
    frame = SCORES.dropna().assign(w=[9, 1, 1, 1, 1, 1, 1])

    assert audited(frame, score="points", weight="w")["score"]["cutoff"] == 1


def test_python_gives_what_the_command_prints_from_any_kind_of_table():
    frame = decided(men=(60, 100), women=(20, 100), unknown=(1, 3))
    printed = audit(frame, "--json").json

    for data in (frame, pl.from_pandas(frame), "decisions.csv"):
        found = fairops.audit(data, decision="given", favourable="yes", sensitive="sex")
        assert found.to_json() == printed
    assert found.groups.set_index("group")["selection_rate"].to_dict() == {"men": 0.6, "women": 0.2}
    assert repr(found) == (
        "Audited(1 group clearly below four fifths, 203 decisions, 3 of unknown group)"
    )
