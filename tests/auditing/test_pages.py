"""What the audit's page and the Local Law 144 summary say."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.report.reading import SCRIPT, text_of
from tests.support import loans

from .helpers import audit, audited, decided, said

# The examples of 6 RCNY 5-301: selected, assessed and the impact ratio.
BY_SEX = {"Male": (667, 1390, "1.000"), "Female": (555, 1181, "0.979")}
BY_RACE = {
    "Hispanic or Latino": (204, 408, "0.97"),
    "White": (412, 797, "1.00"),
    "Black or African American": (170, 390, "0.84"),
    "Native Hawaiian or Pacific Islander": (52, 119, "0.85"),
    "Asian": (302, 616, "0.95"),
    "Native American or Alaska Native": (18, 41, "0.85"),
    "Two or more races": (96, 213, "0.87"),
}


def summary(frame, **options):
    """The page, and each category's cells."""
    audited(frame, local_law_144="summary.html", **options)
    page = Path("summary.html").read_text()
    rows = re.findall(r"<tr><th>([^<]*)(?:<span.*?</span>)?</th>(<td.*)</tr>", page)
    return text_of(page), {text_of(name): text_of(cells).split() for name, cells in rows}


@pytest.mark.parametrize("example", [BY_SEX, BY_RACE])
def test_the_rules_examples_of_selection_rates(example):
    rows = [
        (name, answer, number)
        for name, (selected, assessed, _) in example.items()
        for answer, number in (("yes", selected), ("no", assessed - selected))
    ]
    text, cells = summary(pd.DataFrame(rows, columns=["sex", "given", "n"]), count="n")

    for name, (selected, assessed, ratio) in example.items():
        assert cells[name][:2] == [f"{assessed:,}", f"{selected:,}"]
        assert float(cells[name][3]) == pytest.approx(
            float(ratio), abs=0.51 / 10 ** (len(ratio) - 2)
        )
    assert "This summary is incomplete" in text


def test_the_rules_example_of_scoring_rates():
    frame = decided(Male=(50, 92), Female=(34, 76))
    frame["points"] = (frame["given"] == "yes") * 1000 + frame.index
    text, cells = summary(frame, score="points")

    assert cells == {"Male": ["92", "54.3%", "1.000"], "Female": ["76", "44.7%", "0.823"]}
    assert "Scoring rate The share with a score strictly above the median" in text


def test_the_summary_has_every_intersection_and_leaves_the_auditors_part_blank():
    frame = pd.concat(
        [
            decided(Male=(100, 200), Female=(80, 200), unknown=(1, 7)).assign(race="White"),
            decided(Male=(4, 5)).assign(race="Asian"),
        ]
    )
    text, cells = summary(frame, sensitive=["sex", "race"], reference="race=White")

    # Against the highest, however small, whatever the audit's own reference.
    assert cells["Male & White"] == ["200", "100", "50.0%", "0.625"]
    assert cells["Female & Asian"] == ["0", "0", "undefined", "undefined"]
    assert "Of unknown category 7" in text
    assert text.count("For the auditor to complete") == 6
    assert not re.search("four.fifths|incomplete|complian", text)

    text, cells = summary(frame, sensitive=["sex", "race"], exclude_small=True)
    assert cells["Male & Asian"] == ["5", "4", "80.0%", "left", "out"]
    assert cells["Female & White"][3] == "0.800"
    assert text.count("For the auditor to complete") == 7


def both(frame):
    return said(audit(frame, "--out", "audit.html")), text_of(Path("audit.html").read_text())


def test_a_coded_group_does_not_read_as_a_count():
    for text in both(decided(**{"1": (60, 100), "2": (20, 100)})):
        assert "1 group clearly below four fifths" in text
        assert "The lowest impact ratio is: sex = 2 (0.333)" in text


def test_a_gap_that_rests_on_one_person_is_marked_and_a_ratio_has_one_figure():
    frame = decided(men=(900, 1000), women=(450, 1000), other=(1, 1))
    _, page = both(frame)

    assert "rests on 1 row" in page
    assert "0.500" in page
    assert "0.450" not in page
    limited = said(audit(frame, "--limit", "demographic_parity_ratio>=0.8"))
    assert "45.0% for women and 90.0% for men" in limited


def test_the_summary_for_publication_holds_no_advice():
    frame = decided(Woman=(120, 200), W=(40, 200), Man=(80, 200), X=(1, 3))
    printed = said(audit(frame, "--local-law-144", "summary.html"))
    page = text_of(Path("summary.html").read_text())

    for advice in ("--merge", "--exclude-small", "can reveal"):
        assert advice in printed
        assert advice not in page


def test_the_terminal_fits_one_screen_however_many_groups_there_are():
    frame = loans(4000, groups=[f"group {n}" for n in range(18)])
    options = ("--sensitive", "job", "--target", "repaid", "--target-favourable", "good")
    frame["given"] = np.where(frame["income"] > 40_000, "yes", "no")
    ran = audit(frame, *options, "--limit", "equal_opportunity_difference<=0.1")

    assert len(ran.stdout.splitlines()) <= 30
    for words in ("The true positive rate is", "precision", "bad rate"):
        assert words in said(ran)


def test_a_ratio_just_under_four_fifths_is_not_printed_as_four_fifths():
    for text in both(decided(men=(1000, 1000), women=(3999, 5000))):
        assert "women (0.7998, unsure)" in text
        assert "0.800" not in text


def test_printed_rates_subtract_to_the_printed_gap():
    _, page = both(decided(men=(3923, 5000), women=(3622, 5000)))
    high, low = (float(re.search(rf"\b{n} 5,000 ([\d.]+)%", page)[1]) for n in ("men", "women"))
    gap = float(re.search(r"Highest minus lowest selection rate ([\d.]+)", page)[1])

    assert round((high - low) / 100, 3) == gap == 0.06


def test_long_names_stay_distinct_and_all_names_stay_text():
    stem = "Native Hawaiian or other Pacific Islander, not Hispanic, born "
    frame = decided(**{f"{stem}here": (30, 50), f"{stem}abroad": (10, 50), SCRIPT: (30, 50)})
    for text in both(frame):
        assert f"{stem}abroad (0.333" in text
    audited(frame.assign(points=frame.index), score="points", out="a.html", local_law_144="b.html")
    for path in Path().glob("*.html"):
        assert SCRIPT not in path.read_text()
        assert SCRIPT in text_of(path.read_text())


def test_a_terminal_that_lacks_a_names_letters_still_gets_the_tables():
    decided(Māori=(20, 50), Pākehā=(30, 50)).to_csv("decisions.csv", index=False)
    options = ("--decision", "given", "--favourable", "yes", "--sensitive", "sex")
    printed = subprocess.check_output(
        [sys.executable, "-m", "fairops", "audit", "decisions.csv", *options],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )

    assert rb"M\u0101ori" in printed
