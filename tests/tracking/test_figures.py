import numpy as np

from fairops.config.settings import Settings
from fairops.fairness.counts import count
from fairops.fairness.groups import Groups
from fairops.fairness.objective import Objective
from fairops.tracking.figures import figures, rows_of_ten_people
from fairops.tracking.resuming import fingerprint


def counts_of(*sizes):
    """Groups a, b and so on, each with so many unfavourable and favourable labels."""
    cells = np.repeat(np.arange(2 * len(sizes)), np.ravel(sizes))
    groups = Groups(cells[:, None] // 2, ("g",), (tuple("abc"[: len(sizes)]),))
    return count(cells % 2 == 1, np.arange(len(cells)) % 3 == 0, groups), groups


def keys(sizes, *siblings, fewest=10):
    counts, groups = counts_of(*sizes)
    others = [counts_of(*each)[0] for each in siblings]
    return set(figures(counts, groups, Objective(), others, fewest))


def test_a_rate_of_fewer_than_ten_is_withheld_with_all_that_would_give_it_away():
    ample = keys([(50, 50), (10, 10)])
    assert {"true_positive_rate/g/b", "equal_opportunity_difference"} <= ample

    few_favourable = keys([(50, 50), (30, 9)])
    assert not [key for key in few_favourable if "positive" in key or key.startswith("equal")]
    assert {"selection_rate/g/b", "demographic_parity_ratio"} <= few_favourable
    assert keys([(50, 50), (5, 4)]) == {"accuracy", "balanced_accuracy", "selection_rate"}
    assert keys([(50, 50), (10, 10)], [(50, 50), (30, 9)]) == few_favourable


def test_the_floor_counts_people():
    people = np.repeat(np.arange(100), [12] * 5 + [2] * 95)
    assert rows_of_ten_people(people) == 5 * 12 + 4 * 2 + 1
    assert "selection_rate/g/b" not in keys([(200, 200), (30, 30)], fewest=69)


def test_a_setting_added_later_changes_no_fingerprint_while_it_has_its_default():
    class Later(Settings):
        novelty: str = "auto"

    given = {"name": "loans", "target": "repaid", "favourable": "good", "sensitive": "sex"}
    before = fingerprint(Settings(**given), "abc")
    assert fingerprint(Later(**given), "abc") == before
    assert fingerprint(Later(**given, novelty="on"), "abc") != before
