import re

import numpy as np

from fairops.config.settings import Settings
from fairops.evidence.figures import Figures
from fairops.fairness.counts import count
from fairops.fairness.groups import Groups
from fairops.fairness.limits import Limit
from fairops.fairness.objective import Objective
from fairops.tracking.figures import all_metrics, fold_metrics
from fairops.tracking.runs import fingerprint

LIMITS = (Limit("demographic_parity_difference", 0.1),)


def counts_of(*sizes):
    """Groups a, b and so on, each with so many unfavourable and favourable labels."""
    cells = np.repeat(np.arange(2 * len(sizes)), np.ravel(sizes))
    groups = Groups(cells[:, None] // 2, ("g",), (tuple("abc"[: len(sizes)]),))
    return count(cells % 2 == 1, np.arange(len(cells)) % 3 == 0, groups), groups


def keys(*sizes):
    counts, groups = counts_of(*sizes)
    return set(all_metrics(Figures(counts, LIMITS), Objective(), groups))


def test_a_rate_of_fewer_than_ten_is_withheld_with_the_gaps_that_are_read_from_it():
    assert {"true_positive_rate/g/b", "equal_opportunity_difference"} <= keys((50, 50), (30, 30))

    few_favourable = keys((50, 50), (30, 9))
    assert not [
        key for key in few_favourable if key.startswith(("true_positive_rate/g/b", "equal"))
    ]
    assert {"selection_rate/g/b", "demographic_parity_ratio"} <= few_favourable
    assert not [key for key in keys((50, 50), (5, 4)) if re.search("/b|parity|equal", key)]


def test_what_one_fold_cannot_give_exactly_no_fold_gives():
    def keys_of_folds(second):
        (first, groups), (other, _) = counts_of((50, 50), (30, 30)), counts_of((50, 50), second)
        one, two = map(set, fold_metrics([first, other], groups, Objective(), LIMITS))
        assert one == two
        return one

    assert "true_positive_rate/g/a" in keys_of_folds((30, 30))
    assert not [key for key in keys_of_folds((30, 9)) if re.search("positive|equal", key)]
    assert "selection_rate/g/a" in keys_of_folds((30, 9))
    assert keys_of_folds((5, 4)) == {"accuracy", "balanced_accuracy", "selection_rate/g/a"}


def test_a_setting_added_later_changes_no_fingerprint_while_it_has_its_default():
    class Later(Settings):
        novelty: str = "auto"

    given = {"name": "loans", "target": "repaid", "favourable": "good", "sensitive": "sex"}
    before = fingerprint(Settings(**given), "abc")
    assert fingerprint(Later(**given), "abc") == before
    assert fingerprint(Later(**given, novelty="on"), "abc") != before
