import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

from fairops.learners.logistic import Logistic
from fairops.methods.baseline import Baseline
from fairops.reproductions import models
from fairops.reproductions.base import Options
from fairops.reproductions.encoding import as_in_thesis
from fairops.reproductions.learners import with_learner
from fairops.reproductions.tables import THESIS, read, whole


@pytest.fixture(scope="module")
def fold():
    source = THESIS["credit"]
    return whole(read("credit", source)[0], source).fold(0, 4, seed=0)


def test_the_exact_kernel_is_scikit_learn_s(fold):
    data = as_in_thesis(fold, with_group=True)
    fit = Baseline().fit(data.train, with_learner({"learner": "svm_exact"}), data.goal())
    both = pd.DataFrame(np.vstack([data.train.features.matrix, data.held_out.features.matrix]))
    spread = pd.get_dummies(both, columns=np.flatnonzero(data.train.features.levels), dtype=float)
    train, held_out = np.split(spread.to_numpy(), [len(data.train)])
    expected = SVC().fit(train, data.train.labels).decision_function(held_out)
    assert fit.rule.margin(data.held_out.inputs) == pytest.approx(expected, abs=1e-6)


def test_remembering_fits_saves_work_and_changes_nothing(fold, monkeypatch):
    calls, real = [], Logistic.fit
    monkeypatch.setattr(Logistic, "fit", lambda *given: calls.append(1) or real(*given))
    settings = {"title": "x", "learner": {"learner": "logistic"}, "inner_folds": 2}
    settings["with_group"] = True

    def fitted():
        calls.clear()
        tested = models.coupled_and_decoupled(fold, settings | {"thetas": [0, 0.1, 0.3]})
        return {name: own.to_json() for name, own in tested.items()}, len(calls)

    remembered, fewer_fits = fitted()
    monkeypatch.setattr(models, "with_learner", dict)
    plain, every_fit = fitted()
    assert remembered == plain and fewer_fits < 0.6 * every_fit


def test_a_collapsed_adversarial_model_is_measured_and_not_dropped(fold):
    # So strong a ridge leaves only the intercept, and most of these loans are good.
    params = models.thesis_game(Options(quick=True)) | {"adversarial_penalty": 1e6}
    counts = models.adversarial(fold, params)[models.ADVERSARIAL].counts
    assert counts.overall.sum(axis=0).tolist() == [0, len(fold.held_out)]
