import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

import fairops
from fairops.errors import GateError
from fairops.fairness.limits import Limit
from fairops.fairness.objective import Objective
from fairops.report import front
from fairops.report.axis import Axis
from fairops.report.drivers import find_drivers
from fairops.selection.candidates import Trial
from tests.support import loans

from .reading import RARE, SCRIPT, applicants, counts, rendered, text_of

FIRST, SECOND = SCRIPT, "Female & Black"


def test_the_figures_are_those_of_the_sealed_rows_counted_by_hand(tuned):
    sealed = applicants().iloc[tuned.dataset.sealed.positions]
    decided = np.array(tuned.model.predict({c: sealed[c].to_numpy() for c in sealed})[0])
    page = tuned.report.read_text()

    summary = text_of(page, "summary")
    assert summary.startswith(f"Certified The {len(sealed):,} sealed rows show, with 95%")
    assert f"{(decided == sealed['repaid']).mean():.1%} for this model" in summary
    shares = [(decided[sealed["sex"] == name] == "good").mean() for name in (FIRST, SECOND)]
    assert f"This model: {np.ptp(shares):.3f}" in summary
    for column, name in [("sex", FIRST), ("sex", SECOND), ("origin", "=1+1")]:
        favoured = decided[sealed[column] == name] == "good"
        low, high = binomtest(favoured.sum(), len(favoured)).proportion_ci()
        after = f"{favoured.mean():.1%} {100 * low:.1f}\N{EN DASH}{100 * high:.1f}"
        row = rf"{re.escape(name)} {len(favoured):,} \S+ \S+ {re.escape(after)}"
        assert re.search(row, text_of(page, "groups"))


def test_it_says_so_when_a_limit_is_met_by_levelling_down(tuned):
    before = counts((500, 600, 100, 400), (250, 400, 50, 600))
    after = counts((290, 600, 10, 400), (250, 400, 50, 600))
    summary = text_of(rendered(tuned, unconstrained=before, counts=after), "summary")

    assert "Who gains: no group" in summary
    assert f"Who loses: favourable decisions fall for {FIRST} (60.0% to 30.0%)." in summary
    assert "Fairness cost 6.0 points of accuracy: 74.0% for this model, against 80.0%" in summary


def test_it_says_so_when_a_limit_is_met_by_widening_another_gap(tuned):
    before = counts((480, 600, 40, 400), (320, 400, 60, 600))
    after = counts((420, 600, 30, 400), (380, 400, 70, 600))
    page = rendered(tuned, unconstrained=before, counts=after)

    assert f"rise for {SECOND} (38.0% to 45.0%)" in text_of(page, "summary")
    assert "true positive rate differs by 25.0 points, up from 0.0." in text_of(page, "summary")
    assert f"highest for {SECOND} and lowest for {FIRST}." in text_of(page, "summary")
    assert "lowest true positive rate 0.000 0.250 wider" in text_of(page, "groups")


def test_a_ratio_that_worsens_is_told_though_every_difference_narrows(tuned):
    before = counts((300, 500, 0, 500), (200, 500, 0, 500))
    after = counts((60, 500, 0, 500), (20, 500, 0, 500))
    summary = text_of(rendered(tuned, unconstrained=before, counts=after), "summary")

    assert "the demographic parity ratio (0.667 to 0.333)" in summary


def test_what_is_undefined_stays_so(tuned):
    nobody = counts((0, 90, 0, 500), (0, 300, 0, 200))
    page = rendered(
        tuned,
        verdict="inconclusive",
        limits=(Limit.parse("equalized_odds_ratio>=0.8"),),
        objective=Objective("expected_cost", 2),
        counts=nobody,
        unconstrained=nobody,
    )

    assert "is undefined on these rows" in text_of(page, "summary")
    assert not re.search(r"\bnan\b", page, re.IGNORECASE)


def test_it_holds_no_rare_value_path_or_password(tuned):
    failure = "Cannot open /home/ann/secret/fit.bin at postgresql://ann:hunter2@db/x"
    failed = Trial("adversarial", 0, {}, (), 1.0, failure)
    page = rendered(
        tuned,
        settings={
            "cluster": "tcp://ann:hunter2@scheduler",
            "expectations": "/home/ann/suites",
            "merge": (f"origin={RARE}=>=1+1",),
            "drop_rows": {"origin": {"values": [RARE]}},
        },
        findings={"trials": (*tuned.findings.trials, failed)},
    )

    assert "adversarial, 1 trial: Cannot open fit.bin" in text_of(page)
    assert "Source loans.csv" in text_of(page)
    assert "Drop rows by origin" in text_of(page)
    for private in (RARE, "hunter2", "/home/ann", str(tuned.report.parents[1])):
        assert private.lower() not in page.lower()


def test_the_plot_puts_the_chosen_model_where_its_figures_say(tuned):
    plot, chosen = front.overview(tuned.findings), tuned.findings.chosen
    across = (plot.chosen.x - plot.x.start) / (plot.x.end - plot.x.start)
    up = (plot.chosen.y - plot.y.start) / (plot.y.end - plot.y.start)
    accuracy = np.trace(chosen.counts.overall) / chosen.counts.rows

    assert across * plot.x.high == pytest.approx(chosen.gap, abs=1e-3)
    assert plot.y.low + up * (plot.y.high - plot.y.low) == pytest.approx(accuracy, abs=1e-3)
    assert plot.allowed == 0.15
    assert plot.x(0.15) < plot.unconstrained.x
    assert len(plot.ladder) == len(tuned.findings.ladder)


def test_only_a_column_that_the_model_uses_drives_it(tuned):
    class ByIncome:
        reads_group = False

        def margin(self, inputs):
            return inputs.matrix[:, 0] - np.median(inputs.matrix[:, 0])

    model = replace(tuned.model, rule=ByIncome())
    first, *others = find_drivers(model, tuned.dataset.development).ranked

    assert (first.column, first.changed) == ("income", pytest.approx(0.5, abs=0.04))
    assert {driver.changed for driver in others} == {0}


@pytest.mark.parametrize("largest", [0, 0.003, 0.049, 0.26, 0.71, 1])
def test_an_axis_holds_its_values_under_distinct_labels(largest):
    axis = Axis.from_zero([largest, np.nan])

    assert axis.holds(largest)
    assert len({axis.label(tick) for tick in axis.ticks}) == len(axis.ticks) >= 3


def test_a_stopped_run_says_what_to_mend_and_names_no_tiny_group(store):
    frame = loans(600)
    frame.loc[:2, "sex"] = RARE
    with pytest.raises(GateError):
        fairops.tune(frame, name="loans", target="repaid", favourable="good", sensitive="sex")
    (report,) = (store / "reports").iterdir()
    text = text_of(report.read_text())

    assert "Not certified: stopped by a gate" in text
    assert "Stopped group size" in text
    assert RARE not in text
